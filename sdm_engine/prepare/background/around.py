"""The region around a species' records, and whether the layers hold all of its range."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import known
from sdm_engine.base.progress import Progress
from sdm_engine.prepare.background.options import RANDOM, BackgroundOptions
from sdm_engine.prepare.background.sources import BackgroundSources, PreparationLog
from sdm_engine.prepare.region.spread import RecordSpread
from sdm_engine.prepare.values.extraction import Sites
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.stack import Stack

AnyOptions = TypeVar("AnyOptions", bound=BackgroundOptions)

AT_EDGE = (
    "The records run to the edge of the layers. If the species also lives beyond them, its niche "
    "is cut off, and a forecast may overstate its loss; use layers and records that cover its "
    "whole range."
)
# Of the records' extent.
_EDGE_WIDTH = 0.02
_LEAST_AT_EDGE, _SHARE_AT_EDGE, _SHARE_OFF_DATA = 3, 0.02, 0.25


def takes_region(sources: BackgroundSources, options: BackgroundOptions) -> bool:
    """Whether the region comes from the records, because the user has not set it another way."""
    given = sources.random_table or (sources.points_table and not sources.points_table.distinct)
    has_band = options.least_distance_km or options.most_distance_km
    replaced = given or has_band or sources.area or options.background_strategy != RANDOM
    return options.region == "records" and not replaced


def region_around(
    presences: Sites, grid: Grid, options: AnyOptions, log: PreparationLog
) -> tuple[Flags, AnyOptions]:
    """The presences that are no strays, and the options that keep background around them."""
    cells, cell_of_row = np.unique(known(presences.cells), return_inverse=True)
    if len(cells) < 2:
        return np.ones(len(cell_of_row), bool), options
    cell_km = grid.cell_km_at(known(presences.points))
    spread = RecordSpread.of(grid.centres(cells), cell_km)
    strays = spread.strays[cell_of_row]
    reason = "far from all the others (the region 'layers' keeps such records)"
    log.drop("records", reason, presences.ids[strays])
    return ~strays, replace(options, most_distance_km=min(spread.region_km(cell_km), 20_000))


def runs_off_layers(presences: Sites, stack: Stack, progress: Progress, threads: int) -> bool:
    """Whether many presences lie off the layers, or where the layers' edge cuts through land."""
    grid, located = stack.grid, known(presences.points).located
    cells = np.unique(known(presences.cells)[presences.complete])
    if not cells.size:
        return False
    rows, columns = np.divmod(cells, grid.width)
    margin = _EDGE_WIDTH * max(np.ptp(rows), np.ptp(columns))
    edges = [columns[rows <= margin]]
    edges.append((grid.height - 1) * grid.width + columns[grid.height - 1 - rows <= margin])
    if not grid.circles_globe:
        edges.append(rows[columns <= margin] * grid.width)
        edges.append((rows[grid.width - 1 - columns <= margin] + 1) * grid.width - 1)
    values = stack.at_cells(np.concatenate(edges), progress, threads)
    at_edge = (~np.isnan(values).any(axis=1)).sum() / len(cells)
    share = at_edge + (located & (known(presences.cells) < 0)).sum() / located.sum()
    # Layers that are masked to a country lose records inside their bounds.
    masked = (located & np.isnan(presences.values).all(axis=1)).sum() / located.sum()
    enough = max(_SHARE_AT_EDGE, _LEAST_AT_EDGE / len(cells))
    return bool(share >= enough or masked >= max(_SHARE_OFF_DATA, enough))
