"""Why a place on a finished map has its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdm_engine.analysis.attribution import ContributionOptions, contributions_of
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.pairing import read_pairs
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.data.geodesy import Points, crs_text
from sdm_engine.data.sample import Variable, as_columns
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.projection.forecast import CONSENSUS
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike
from sdm_engine.raster.inputs import Layers, optional_bands
from sdm_engine.raster.stack import Stack, stack_of
from sdm_engine.scenarios.band_names import lacking_in
from sdm_engine.scenarios.files import find_climates
from sdm_engine.scenarios.labels import Labels
from sdm_engine.scenarios.matching import Matching, scenario_stack
from sdm_engine.scenarios.values import training_bands
from sdm_engine.tools.scenario_run import BASELINE
from sdm_engine.tools.threshold_curve import suitability_band

_SAME_SCORE = 1e-4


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


@dataclass(frozen=True, eq=False)
class Explainer:
    """A model, one of its maps, and the climates that the map was made from."""

    model: Model
    map: Stack
    climates: tuple[Stack, ...]

    __repr__ = short_repr

    def at(
        self, x: float, y: float, crs: str | None = None, progress: Progress = DEFAULT_PROGRESS
    ) -> Place:
        """The members' scores and the variables' Shapley values in the map's cell at a point."""
        model, sample = self.model, self.model.sample
        cell = self.map.grid.cells_at(
            Points(np.array([x], float), np.array([y], float), crs_text(crs))
        )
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


@takes()
def explainer(
    model: ModelLike,
    suitability: LayerLike,
    predictors: Layers | None = None,
    *,
    name_pairs: str = "",
    progress: Progress = DEFAULT_PROGRESS,
) -> Explainer:
    """Prepare to explain places on a map that was made from `predictors`.

    By default they are the map's scenarios, if it lies in a forecast's folder, and otherwise the
    training layers. Those also supply any variable that the others lack. `name_pairs` is as in
    `project`.
    """
    fitted = as_model(model)
    band = suitability_band(fitted, suitability)
    present = training_bands(fitted.training)
    chosen = optional_bands(predictors)
    climates = (
        [chosen] if chosen else _scenarios_of(band, fitted, name_pairs, progress) or [present]
    )
    if not climates[0]:
        raise InputError(
            "The layers that the model was fitted to are not at hand; give the layers that the "
            "map was made from."
        )
    scores, stacks = stack_of([band], progress), []
    variables = fitted.sample.names
    for bands in climates:
        pairs = "" if bands is present else name_pairs
        static = lacking_in(bands, variables, read_pairs(pairs, variables)) if present else []
        matching = Matching(static=",".join(static), name_pairs=pairs)
        onto = scores if scores.grid.crs else None
        stacks.append(scenario_stack(fitted.training, bands, present, matching, progress, 0, onto))
    return Explainer(fitted, scores, tuple(stacks))


def _scenarios_of(
    band: Band, model: Model, name_pairs: str, progress: Progress
) -> list[Sequence[Band]]:
    """The climates behind a map in a forecast's folder, by the table that is written there."""
    table = Path(band.layer.path).parent.parent / "scenarios.csv"
    labels = Labels.in_tags(band.tags)
    pooled = band.tags.get(tags.KIND) == CONSENSUS
    is_baseline = labels == Labels() and not pooled
    if not table.is_file() or (is_baseline and Path(band.file_name).stem != BASELINE):
        return []
    found = find_climates([table], model.sample.names, (), progress, name_pairs)
    if is_baseline:
        return [found.present] if found.present else []
    return [
        item.bands
        for item in found.scenarios
        if item.labels == labels or (pooled and _pooled_in(item.labels, labels))
    ]


def _pooled_in(scenario: Labels, pooled: Labels) -> bool:
    same_pathway = pooled.emissions in ("", scenario.emissions)
    return same_pathway and scenario.period == pooled.period and not scenario.is_hindcast
