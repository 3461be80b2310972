"""Gathering what a forecast's report and brief show, from its maps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.maps.range_change import GAINED, KEPT, LOST
from sdm_engine.projection.forecast_maps import map_file
from sdm_engine.projection.projector import EXTRAPOLATION, SUITABILITY
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.thumbnails import Thumbnail, thumbnail
from sdm_engine.report.forecast_pictures import ForecastMaps
from sdm_engine.tools.range_change import CHANGE
from sdm_engine.tools.scenario_run import BASELINE, ForecastRun


def forecast_maps(run: ForecastRun, has_extrapolation: bool) -> ForecastMaps:
    """Read the whole baseline, and every map around the ranges."""

    def read(kind: str, name: str, window: Tile | None = None) -> Thumbnail:
        return thumbnail(run.folder.stage(map_file(kind, name)), window)

    names = [*run.pathways, *(run.files[index] for index in run.futures)]
    window = _around_ranges([read(CHANGE, name) for name in names])
    beyond = {}
    for name, climates in run.pathways.items() if has_extrapolation else ():
        maps = [read(EXTRAPOLATION, run.files[index], window) for index in climates]
        codes = np.array([item.values for item in maps])
        known = (~np.isnan(codes)).sum(axis=0)
        shares = (codes > 0).sum(axis=0) / np.where(known, known, np.nan)
        beyond[name] = replace(maps[0], values=shares.astype(np.float32))
    return ForecastMaps(
        whole=read(SUITABILITY, BASELINE),
        baseline=read(SUITABILITY, BASELINE, window),
        changes={name: read(CHANGE, name, window) for name in names},
        extrapolation=beyond,
    )


def _around_ranges(changes: Sequence[Thumbnail]) -> Tile:
    """The cells that hold every range, with a margin that its longer side sets."""
    ranges = np.any([np.isin(item.values, (LOST, GAINED, KEPT)) for item in changes], axis=0)
    rows, columns = np.nonzero(ranges if ranges.any() else ~ranges)
    sizes = np.array([np.ptp(rows), np.ptp(columns)])
    # A narrow range gets more ground beside it, so that the reader can tell where it lies.
    margins = np.maximum(max(sizes.max() // 8, 4), (sizes.max() - sizes) // 4)
    starts = np.maximum([rows.min(), columns.min()] - margins, 0)
    stops = np.minimum([rows.max(), columns.max()] + margins + 1, ranges.shape)
    return Tile(*(np.r_[starts, stops - starts] * changes[0].step).tolist())
