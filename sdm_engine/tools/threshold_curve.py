"""What each threshold gives on a finished map: the range's area, and the held-out rates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import read_table
from sdm_engine.maps.linkage import RangeRule
from sdm_engine.maps.presence import RangeFinder
from sdm_engine.maps.reach import ANYWHERE, Reach
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.projection.forecast import CONSENSUS
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack, stack_of
from sdm_engine.scenarios.labels import Labels
from sdm_engine.scenarios.map_tags import climate_of
from sdm_engine.tools.scenario_run import BASELINE, SCENARIO_TOTALS

_STEPS = 1000
# Reach is worked out afresh at the map's threshold, and at one step in so many.
_STEPS_FOR_REACH = 50


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """Rising `thresholds`, each with the area that it gives and the held-out rates.

    With `is_range` the areas are the range's, as a forecast totals it, and otherwise those of all
    suitable cells. `own` is the place of the map's threshold, if it has one. What cannot be known
    is NaN: areas without a CRS, and rates without records. With `background`, specificity is the
    share of it that is left out.
    """

    thresholds: Singles
    areas_km2: Floats
    sensitivity: Floats
    specificity: Floats
    own: int | None
    background: bool
    is_range: bool

    __repr__ = short_repr


@takes()
def threshold_curve(
    model: ModelLike, suitability: LayerLike, *, progress: Progress = DEFAULT_PROGRESS
) -> ThresholdCurve:
    """Areas and rates at a thousand even steps and at the map's own threshold."""
    fitted = as_model(model)
    band = suitability_band(fitted, suitability)
    stack = stack_of([band], progress)
    cuts = np.linspace(*_score_range(stack, progress), _STEPS + 1).astype(np.float32)
    coarse, position = cuts[::_STEPS_FOR_REACH], None
    stated = tags.number(band.tags, tags.THRESHOLD)
    if np.isfinite(cut := np.float32(fitted.threshold if stated is None else stated)):
        cuts, coarse = np.union1d(cuts, [cut]), np.union1d(coarse, [cut])
        position = int(np.searchsorted(cuts, cut))
    pairs = _forecast_pairs(band, progress)
    # A future map alone does not say where the range starts from.
    is_range = bool(band.tags.get(tags.SITES) and (pairs or not climate_of(band).emissions))
    finder = RangeFinder(Reach() if is_range else Reach(ANYWHERE), progress)
    curves = [_areas(stack_of(pair, progress), cuts, coarse, finder) for pair in pairs or [[band]]]
    unknown = np.full(len(cuts), np.nan)
    counts = fitted.tested_rows().ranking.at(cuts) if fitted.sample.has_range else None
    return ThresholdCurve(
        thresholds=cuts,
        areas_km2=np.median(curves, axis=0) if stack.grid.crs else unknown,
        sensitivity=counts.sensitivity if counts else unknown,
        specificity=counts.specificity if counts else unknown,
        own=position,
        background=fitted.sample.background,
        is_range=is_range,
    )


def suitability_band(model: Model, suitability: LayerLike) -> Band:
    """Open a map, and check that it holds this model's scores."""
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


def _areas(stack: Stack, cuts: Singles, coarse: Singles, finder: RangeFinder) -> Floats:
    """The area at each cut on the stack's last map. The first is its baseline, or itself."""
    linkage, rules = finder.linkage(stack.bands[0], stack.grid), []
    if linkage and len(stack.bands) > 1:
        reach_km = finder.reach_km(stack.bands[1])
        rules = [RangeRule(linkage, cut, reach_km) for cut in coarse.tolist()]

    def tally(tile: Tile, values: Singles) -> Floats:
        places = np.flatnonzero(~np.isnan(values).any(axis=0))
        now, later = values.reshape(len(values), -1)[[0, -1]][:, places]
        areas = stack.grid.areas_km2(tile).ravel()[places]

        def binned(scores: Singles) -> Floats:
            return np.bincount(np.searchsorted(cuts, scores, side="right"), areas, len(cuts) + 1)

        if linkage is None:
            return binned(later)
        kept = np.minimum(np.minimum(now, later), linkage.levels_at(tile, places))
        # A cell is a gain at the cuts above its present score, while it is suitable and in reach.
        gained, rising = now.copy(), np.flatnonzero(later > now)
        for rule in rules:
            rising = rising[rule.reaches(tile, places[rising])]
            gained[rising] = np.clip(np.float32(rule.threshold), now[rising], later[rising])
            rising = rising[later[rising] > rule.threshold]
        return binned(kept) + (binned(gained) - binned(now))

    with stack.each_tile(tally, finder.progress) as tallies:
        areas = np.cumsum(sum(tallies, np.zeros(len(cuts) + 1))[::-1])[::-1][1:]
    return np.maximum(areas, 0)


def _forecast_pairs(band: Band, progress: Progress) -> list[list[Band]]:
    """For a future map in a forecast's folder, the baseline and future of each of its scenarios."""
    folder, labels = Path(band.layer.path).parent.parent, Labels.in_tags(band.tags)
    if tags.REACH_KM not in band.tags or not (folder / SCENARIO_TOTALS).is_file():
        return []
    table = read_table(folder / SCENARIO_TOTALS, progress)
    pooled = band.tags.get(tags.KIND) == CONSENSUS
    columns = "gcm", "emissions", "period", BASELINE, "scenario"
    rows = zip(*(table.texts(table.position(name)) for name in columns), strict=True)
    return [
        [single_band(folder / SUITABILITY / f"{name}.tif") for name in files]
        for gcm, emissions, period, *files in rows
        if Labels("" if pooled else gcm, emissions, period) == labels
    ]


def _score_range(stack: Stack, progress: Progress) -> tuple[float, float]:
    """0 to 1, unless the map's values go beyond that."""

    def ends(tile: Tile, values: Singles) -> tuple[np.float32, np.float32]:
        finite = np.isfinite(values)
        return values.min(initial=0, where=finite), values.max(initial=1, where=finite)

    with stack.each_tile(ends, progress.part(0, 0)) as extremes:
        lows, highs = zip(*extremes, strict=True)
    return float(min(lows)), float(max(highs))
