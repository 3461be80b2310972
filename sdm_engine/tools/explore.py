"""Questions about a finished map: what each threshold gives, and why a place has its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdm_engine.analysis.attribution import ContributionOptions, contributions_of
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Variable, as_columns
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.projection.forecast import CONSENSUS
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands
from sdm_engine.raster.stack import Stack, stack_of
from sdm_engine.scenarios.files import find_scenarios
from sdm_engine.scenarios.labels import Labels
from sdm_engine.scenarios.matching import Matching, lacking_in, scenario_stack, training_bands

_STEPS = 1000
_SAME_SCORE = 1e-4


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """Rising `thresholds`, each with the map's area at or above it and the held-out rates.

    `own` is the place of the model's threshold, if it has one. What cannot be known is NaN: areas
    without a CRS, and rates without records. With `background`, specificity is the share of it
    that is left out.
    """

    thresholds: Singles
    areas_km2: Floats
    sensitivity: Floats
    specificity: Floats
    own: int | None
    background: bool


@dataclass(frozen=True)
class Driver:
    """A variable's value at a place, and how much it adds to the score of the average place."""

    variable: Variable
    value: float
    contribution: float
    novel: bool


@dataclass(frozen=True)
class Place:
    """A place's score by the model and as `mapped`, with its `drivers`, the strongest first.

    Under several `climates`, as on a period's consensus, all but `mapped` are means over them.
    """

    mapped: float
    score: float
    average: float
    members: dict[str, float]
    drivers: tuple[Driver, ...]
    climates: int

    @property
    def matches_map(self) -> bool:
        return bool(np.isclose(self.score, self.mapped, _SAME_SCORE, _SAME_SCORE))


def threshold_curve(
    model: ModelLike, suitability: LayerLike, *, progress: Progress = DEFAULT_PROGRESS
) -> ThresholdCurve:
    """Exact areas and rates at a thousand even steps and at the model's own threshold."""
    fitted = as_model(model)
    stack = stack_of([_suitability_band(fitted, suitability)], progress)
    cuts = np.linspace(*_score_range(stack, progress), _STEPS + 1).astype(np.float32)
    position = None
    if np.isfinite(cut := np.float32(fitted.threshold)):
        cuts = np.union1d(cuts, [cut])
        position = int(np.searchsorted(cuts, cut))

    def tally(tile: Tile, values: Singles) -> Floats:
        known = ~np.isnan(values[0])
        reached = np.searchsorted(cuts, values[0][known], side="right")
        return np.bincount(reached, stack.grid.areas_km2(tile)[known], len(cuts) + 1)

    with stack.each_tile(tally, progress) as tallies:
        areas = np.cumsum(sum(tallies, np.zeros(len(cuts) + 1))[::-1])[::-1][1:]
    unknown = np.full(len(cuts), np.nan)
    counts = fitted.evidence().ranking.at(cuts) if fitted.sample.has_range else None
    return ThresholdCurve(
        thresholds=cuts,
        areas_km2=areas if stack.grid.crs else unknown,
        sensitivity=counts.sensitivity if counts else unknown,
        specificity=counts.specificity if counts else unknown,
        own=position,
        background=fitted.sample.background,
    )


def _suitability_band(model: Model, suitability: LayerLike) -> Band:
    band = single_band(suitability)
    kind, species = band.tags.get(tags.KIND, SUITABILITY), band.tags.get(tags.SPECIES)
    if kind not in (SUITABILITY, CONSENSUS) or tags.CLASSES in band.tags:
        raise InputError(f"{band.file_name} is a map of {kind}; choose a map of suitability.")
    if species and model.species and species != model.species:
        raise InputError(
            f"{band.file_name} is a map of {species}, and the model is of {model.species}; choose "
            "the model that made the map."
        )
    return band


def _score_range(stack: Stack, progress: Progress) -> tuple[float, float]:
    """0 to 1, unless the map's values go beyond that."""

    def ends(tile: Tile, values: Singles) -> tuple[np.float32, np.float32]:
        finite = np.isfinite(values)
        return values.min(initial=0, where=finite), values.max(initial=1, where=finite)

    with stack.each_tile(ends, progress.part(0, 0)) as extremes:
        lows, highs = zip(*extremes, strict=True)
    return float(min(lows)), float(max(highs))


@dataclass(frozen=True, eq=False)
class Explainer:
    """A model, one of its maps, and the climates that the map was made from."""

    model: Model
    map: Stack
    climates: tuple[Stack, ...]

    def at(
        self, x: float, y: float, crs: str | None = None, progress: Progress = DEFAULT_PROGRESS
    ) -> Place:
        """The members' scores and the variables' Shapley values in the map's cell at a point."""
        model, sample = self.model, self.model.sample
        cell = self.map.grid.cells_at(Points(np.array([x], float), np.array([y], float), crs))
        mapped = float(self.map.at_cells(cell, progress, 1)[0, 0])
        if np.isnan(mapped):
            raise InputError("The map has no score at this place; choose a coloured cell.")
        centre = self.map.grid.centres(cell)
        columns = as_columns(np.vstack([stack.at(centre, progress, 1) for stack in self.climates]))
        if (lacking := np.isnan(columns).any(axis=1)).any():
            raise InputError(
                f"The layers have no {listing(np.array(sample.names)[lacking])} at this place; "
                "give the layers that the map was made from."
            )
        members = model.member_scores(columns)
        means = members.mean(axis=1).tolist()
        drivers, average = self._drivers(columns, progress) if len(sample) else ((), np.nan)
        return Place(
            mapped=mapped,
            score=float(model.combined(members).mean()),
            average=average,
            members={m.label: mean for m, mean in zip(model.members, means, strict=True)},
            drivers=drivers,
            climates=len(self.climates),
        )

    def _drivers(self, columns: Singles, progress: Progress) -> tuple[tuple[Driver, ...], float]:
        sample, options = self.model.sample, ContributionOptions()
        shares, average = contributions_of(self.model, columns, options, progress)
        drivers = []
        for variable, here, seen, share in zip(
            sample.variables, columns, sample.columns, shares.mean(axis=1), strict=True
        ):
            if variable.categorical:
                value, novel = here[0], not np.isin(here, seen).all()
            else:
                value, novel = here.mean(), here.min() < seen.min() or here.max() > seen.max()
            drivers.append(Driver(variable, float(value), float(share), bool(novel)))
        return tuple(sorted(drivers, key=lambda item: -abs(item.contribution))), average


def explainer(
    model: ModelLike,
    suitability: LayerLike,
    predictors: Layers | None = None,
    *,
    progress: Progress = DEFAULT_PROGRESS,
) -> Explainer:
    """Prepare to explain places on a map that was made from `predictors`.

    By default they are the map's scenarios, if it lies in a forecast's folder, and otherwise the
    training layers. Those also supply any variable that the others lack.
    """
    fitted = as_model(model)
    band = _suitability_band(fitted, suitability)
    present = training_bands(fitted.training)
    chosen = optional_bands(predictors)
    climates = [chosen] if chosen else _scenarios_of(band, fitted, progress) or [present]
    if not climates[0]:
        raise InputError(
            "The layers that the model was fitted to are not at hand; give the layers that the "
            "map was made from."
        )
    scores, stacks = stack_of([band], progress), []
    for bands in climates:
        static = lacking_in(bands, [item.name for item in present])
        matching = Matching(static=",".join(n for n in static if n in fitted.sample.names))
        onto = scores if scores.grid.crs else None
        stacks.append(scenario_stack(fitted.training, bands, present, matching, progress, 0, onto))
    return Explainer(fitted, scores, tuple(stacks))


def _scenarios_of(band: Band, model: Model, progress: Progress) -> list[Sequence[Band]]:
    """The climates behind a map in a forecast's folder, by the table that is written there."""
    table = Path(band.layer.path).parent.parent / "scenarios.csv"
    labels = Labels.in_tags(band.tags)
    pooled = band.tags.get(tags.KIND) == CONSENSUS
    if not table.is_file() or (labels == Labels() and not pooled):
        return []
    return [
        item.bands
        for item in find_scenarios([table], model.sample.names, (), progress)
        if item.labels == labels
        or (pooled and item.labels.period == labels.period and not item.labels.is_hindcast)
    ]
