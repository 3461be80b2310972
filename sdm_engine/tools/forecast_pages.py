"""Gathering what a forecast's report and brief show, from its maps."""

from dataclasses import replace

import numpy as np

from sdm_engine.projection.forecast_maps import map_file
from sdm_engine.projection.projector import EXTRAPOLATION, SUITABILITY
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.thumbnails import Thumbnail, thumbnail
from sdm_engine.report.forecast_pictures import ForecastMaps, around_ranges
from sdm_engine.tools.range_change import CHANGE
from sdm_engine.tools.scenario_run import BASELINE, ForecastRun


def forecast_maps(run: ForecastRun, has_extrapolation: bool) -> ForecastMaps:
    """Read the whole baseline, and every map around the ranges."""

    def read(kind: str, name: str, window: Tile | None = None) -> Thumbnail:
        return thumbnail(run.folder.stage(map_file(kind, name)), window)

    names = [*run.pathways, *(run.files[index] for index in run.futures)]
    window = around_ranges([read(CHANGE, name) for name in names])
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
