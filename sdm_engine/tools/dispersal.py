"""Limiting a forecast range by dispersal distance, barriers and land cover."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.rows import frame_of_table
from sdm_engine.maps.dispersal import (
    DISPERSAL_CLASSES,
    OCCUPIED,
    DispersalOptions,
    check_size,
    disperse,
)
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.presence import MapThresholds, RangeFinder, measured_stack
from sdm_engine.maps.reach import RangeExtent, Reach
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands, stack_of, stack_on
from sdm_engine.raster.writer import Content, raster_writer
from sdm_engine.scenarios.labels import labels_of, middle_year
from sdm_engine.scenarios.map_tags import subject_tags

if TYPE_CHECKING:
    import pandas as pd


@takes(DispersalOptions, RangeExtent)
def dispersal(
    current: LayerLike,
    futures: Layers,
    output: PathLike,
    *,
    years: Sequence[float] = (),
    barriers: LayerLike | None = None,
    threshold: float | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> "pd.DataFrame":
    """Step a range through futures, in order of year: a band and a row of totals for each.

    `years` default to the middle of each map's period. Barriers are cells above 0.
    """
    options, later = DispersalOptions.among(settings), open_bands(futures)
    steps = _maps_by_year(later, years, options.baseline_year)
    thresholds = MapThresholds([single_band(current), *(band for _, band in steps)], threshold)
    obstacles = [replace(single_band(barriers), categorical=True)] if barriers else []
    stack = measured_stack(thresholds.bands, obstacles, progress)
    grid, rows = stack.grid, []
    check_size(grid)

    def read_band(index: int) -> Singles:
        single = Stack(stack.bands[index : index + 1], grid)
        step = progress.part(0, 0)
        with single.each_tile(lambda tile, values: values, step, 1, [grid.whole]) as read:
            return next(read)[0]

    with Outputs(paths_of(stack.bands)) as outputs:
        start = thresholds.one(0, read_band(0))
        finder = RangeFinder(Reach(RangeExtent.among(settings).reach), progress)
        if rule := finder.rule(stack, thresholds, 0, 1):
            start = rule.present(start, grid.whole)
        areas = grid.areas_km2(grid.whole)
        blocked = read_band(len(thresholds.bands)) > 0 if obstacles else np.zeros_like(start, bool)
        spans = np.diff([options.baseline_year, *(year for year, _ in steps)]).tolist()
        maps = ((span, thresholds.one(i, read_band(i))) for i, span in enumerate(spans, 1))
        by_year = np.empty((len(steps), *start.shape), np.float16)
        for index, classes in enumerate(disperse(start, maps, blocked, grid, options)):
            progress.update(index / len(steps))
            by_year[index] = classes
            known = ~np.isnan(classes + start)
            before = float(areas.sum(where=known & (start == 1)))
            after = float(areas.sum(where=known & (classes == OCCUPIED)))
            year, change = steps[index][0], after / before - 1 if before else np.nan
            rows.append({"year": year, "occupied_km2": after, "rci_limited": change})
            progress.log(f"By {int(year)} the species occupies {after:,.0f} km².")
        metadata = subject_tags(later) | {tags.KIND: tags.DISPERSAL}
        names = [str(int(year)) for year, _ in steps]
        if len(set(names)) < len(names):  # two steps within one year
            names = [f"{year:g}" for year, _ in steps]
        content = Content(names, DISPERSAL_CLASSES, metadata)
        with raster_writer(outputs.stage(output), grid, content, (16, grid.width)) as write:
            write(grid.whole, by_year)
    return frame_of_table(rows)


def _maps_by_year(
    bands: Sequence[Band], years: Sequence[float], start: float
) -> list[tuple[float, Band]]:
    if years and len(years) != len(bands):
        raise InputError(f"There are {len(years)} years for {len(bands)} maps; give one for each.")
    steps: list[tuple[float, Band]] = []
    for index, band in enumerate(bands):
        period = band.tags.get(tags.PERIOD) or labels_of(PurePath(band.file_name)).period
        year = years[index] if years else middle_year(period)
        if year is None or not start < year < np.inf or year in (known for known, _ in steps):
            raise InputError(
                f"Dispersal needs a year of its own after {start:g} for {band.file_name}; give the "
                "years, and one map for each."
            )
        steps.append((year, band))
    return sorted(steps, key=lambda step: step[0])


@takes(HabitatFilter)
def filter_by_habitat(
    suitability: LayerLike,
    habitat: LayerLike,
    output: PathLike,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> None:
    """Lay land cover over climatic suitability, on the suitability's grid. The threshold stays."""
    options, band = HabitatFilter.among(settings), single_band(suitability)
    cover = replace(single_band(habitat), categorical=True)
    stack = stack_on(stack_of([band], progress).grid, band.file_name, [band, cover], progress)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
        return {SUITABILITY: options.filter(values[0], values[1])}, None

    metadata = {k: v for k, v in band.tags.items() if k.startswith("SDM_") and k != tags.CLASSES}
    content = Content([band.name], tags=metadata)
    with Outputs(paths_of(stack.bands)) as outputs:
        write_maps(stack, {SUITABILITY: (outputs.stage(output), content)}, work, progress)
