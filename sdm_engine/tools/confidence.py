"""A model's confidence limits and the decisions that they allow, as maps or at rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.analysis.intervals import (
    Batch,
    BootstrapIntervals,
    ConfidenceOptions,
    Intervals,
    LinkIntervals,
    intervals_of,
)
from sdm_engine.analysis.uncertain_maps import (
    ClampOptions,
    on_cells,
    require_scores,
    threshold_of,
    warn_of_spatial_steps,
)
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import as_columns
from sdm_engine.maps.decision import DECISION_CLASSES, HABITAT_CLASSES, BurdenOfProof, decisions
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.range_change import binary
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.projection.contents import range_tags
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import Stack, open_bands
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.matching import Matching, scenario_sites, scenario_stack

if TYPE_CHECKING:
    import pandas as pd

LOWER, UPPER, DECISION, HABITAT = "lower", "upper", "decision", "habitat"

# From a tile, the number of a chunk of its cells and their columns, to limits (2, rows).
_Limits = Callable[[Tile, int, Singles], Singles]


@dataclass(frozen=True)
class DecisionAreas:
    """Areas by decision, and that which counts as habitat. All are NaN with no threshold."""

    threshold: float
    unsuitable_km2: float
    uncertain_km2: float
    suitable_km2: float
    habitat_km2: float

    @property
    def columns(self) -> dict[str, list[float]]:
        return {name: [value] for name, value in asdict(self).items()}


@takes(ConfidenceOptions, BurdenOfProof, Matching, ClampOptions)
def confidence(
    model: ModelLike,
    predictors: Layers,
    output: PathLike | None = None,
    *,
    lower: PathLike | None = None,
    upper: PathLike | None = None,
    habitat: PathLike | None = None,
    table: PathLike | None = None,
    threshold: float | None = None,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> DecisionAreas:
    """Map the decision (`output`), the limits, and what is `habitat` under the burden of proof."""
    options, least = ConfidenceOptions.among(settings), BurdenOfProof.among(settings).least_class
    matching, clamp = Matching.among(settings), ClampOptions.among(settings).clamp
    fitted, bands, static = as_model(model), open_bands(predictors), optional_bands(baseline)
    cut = threshold_of(fitted, threshold, bool(output or habitat or table))
    intervals = intervals_of(fitted, options, progress)
    stack = scenario_stack(fitted.training, bands, static, matching, progress, options.threads)
    warn_of_spatial_steps(fitted, progress)
    targets = {DECISION: output, LOWER: lower, UPPER: upper, HABITAT: habitat}
    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        contents = _contents(intervals, cut)
        table_path = outputs.stage(table) if table else None
        maps = {k: (outputs.stage(path), contents[k]) for k, path in targets.items() if path}
        folder = next((path.parent for path, _ in maps.values()), None)

        def work(limits: _Limits, tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
            ends = on_cells(values, 2, partial(limits, tile))
            classes, areas = decisions(ends, cut), stack.grid.areas_km2(tile)
            products = {LOWER: ends[0], UPPER: ends[1], DECISION: classes}
            totals = [areas.sum(where=classes == item.code) for item in DECISION_CLASSES]
            return products | {HABITAT: binary(classes, least)}, np.array(totals)

        with _tile_limits(intervals, stack, clamp, folder, progress) as (limits, step):
            areas = np.sum(write_maps(stack, maps, partial(work, limits), step, options.threads), 0)
        require_scores(areas.sum())
        areas = np.where(np.isnan(cut), np.nan, areas)
        decided = DecisionAreas(cut, *np.r_[areas, areas[least:].sum()].tolist())
        if table_path:
            write_table(table_path, decided.columns)
    _log_method(intervals, progress)
    if not np.isnan(cut):
        progress.log(
            f"At the threshold {cut:.4g}, {decided.suitable_km2:,.0f} km² are surely suitable, "
            f"{decided.uncertain_km2:,.0f} uncertain and {decided.unsuitable_km2:,.0f} surely "
            f"unsuitable; {decided.habitat_km2:,.0f} km² count as habitat."
        )
    return decided


@contextmanager
def _tile_limits(
    intervals: Intervals, stack: Stack, clamp: bool, folder: Path | None, progress: Progress
) -> Iterator[tuple[_Limits, Progress]]:
    """Give the function that finds the limits in the last pass, and that pass's progress.

    Refits that do not fit in memory together take a pass for each batch, and the tails of each
    chunk wait on disk, in `folder`.
    """
    if not isinstance(intervals, BootstrapIntervals):
        yield (lambda tile, number, columns: intervals.limits(columns, clamp)), progress
        return
    with TemporaryDirectory(prefix="sdm-tails-", dir=folder) as waiting:

        def advance(batch: Batch, tile: Tile, number: int, columns: Singles) -> Singles:
            path = Path(waiting, f"{tile.row}-{tile.column}-{number}.npy")
            before = np.load(path, allow_pickle=False) if path.exists() else None
            tails = intervals.tails(batch, columns, before, clamp)
            if batch.last:
                return intervals.limits_of(batch, tails, columns, clamp)
            np.save(path, tails, allow_pickle=False)
            return columns[:0]

        def on_tile(batch: Batch, tile: Tile, values: Singles) -> None:
            on_cells(values, 0, partial(advance, batch, tile))

        for batch in intervals.batches():
            if batch.last:
                yield partial(advance, batch), batch.progress
                return
            threads = intervals.options.threads
            with stack.each_tile(partial(on_tile, batch), batch.progress, threads) as done:
                list(done)
            del batch, done


def _contents(intervals: Intervals, threshold: float) -> dict[str, Content]:
    species = {tags.SPECIES: intervals.model.species}
    scores = range_tags(intervals.model) | {tags.SCALE: intervals.model.scale}
    scores[tags.THRESHOLD] = repr(threshold)
    level = f"{100 * intervals.level:g}%"
    return {
        **{end: Content([f"{end} {level} limit"], tags=scores) for end in (LOWER, UPPER)},
        DECISION: Content([f"decision at {level}"], DECISION_CLASSES, species),
        HABITAT: Content([HABITAT], HABITAT_CLASSES, species),
    }


def _log_method(intervals: Intervals, progress: Progress) -> None:
    progress.log(
        f"{100 * intervals.level:g}% limits of the {intervals.model.scale}, from "
        f"{intervals.description}. They cover sampling error only, not a wrong model, biased "
        "records or errors in the variables."
    )


@takes(Fields, ConfidenceOptions, BurdenOfProof, Matching, ClampOptions)
def confidence_at(
    model: ModelLike,
    sites: TableLike,
    predictors: Layers | None = None,
    *,
    output: PathLike | None = None,
    threshold: float | None = None,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> "pd.DataFrame":
    """New columns for the table's rows, in their order, NaN where a row lacks a value.

    They are `suitability`, `lower` and `upper`; `link_se` for limits on the link scale; and with a
    threshold, `decision` and `habitat`. `output` is a CSV of them, by row number.
    """
    options, least = ConfidenceOptions.among(settings), BurdenOfProof.among(settings).least_class
    fitted, table = as_model(model), as_table(sites, "the sites")
    bands, static = optional_bands(predictors), optional_bands(baseline)
    cut = threshold_of(fitted, threshold, needed=False)
    clamp = ClampOptions.among(settings).clamp
    intervals = intervals_of(fitted, options, progress.part(0.1, 1))
    with Outputs(paths_of(model, table, bands, static)) as outputs:
        path = outputs.stage(output) if output else None
        fields, matching = Fields.among(settings), Matching.among(settings)
        step = progress.part(0, 0.1)
        located = scenario_sites(
            fitted.training, table, fields, bands, static, matching, step, options.threads
        )
        located.log_losses("rows", fitted.sample.names, progress.warn)
        columns = as_columns(located.values[located.complete])
        limits = intervals.limits(columns, clamp)
        known = {SUITABILITY: fitted.scores(columns, clamp), LOWER: limits[0], UPPER: limits[1]}
        if isinstance(intervals, LinkIntervals):
            known["link_se"] = intervals.link_and_error(columns, clamp)[1].astype(np.float32)
        if not np.isnan(cut):
            known[DECISION] = decisions(limits, cut)
            known[HABITAT] = binary(known[DECISION], least)
        added = {name: np.full(len(table), np.nan, np.float32) for name in known}
        for name, values in known.items():
            added[name][located.complete] = values
        if path:
            write_table(path, {"row": range(1, len(table) + 1), **added})
        progress.update(1)
    _log_method(intervals, progress)
    return frame_of_table(added, sites)
