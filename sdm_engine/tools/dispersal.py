"""What keeps a species from climate that suits it: distance, barriers and land cover."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value, takes
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.maps.dispersal import (
    DISPERSAL_CLASSES,
    OCCUPIED,
    DispersalOptions,
    check_size,
    disperse,
)
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.presence import MapThresholds, measured_stack
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands, stack_of, stack_on
from sdm_engine.raster.writer import Content, raster_writer
from sdm_engine.scenarios.labels import labels_of, middle_year
from sdm_engine.scenarios.map_tags import subject_tags


@takes(DispersalOptions)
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
) -> list[dict[str, float]]:
    """Step a range through futures, in order of year: a band and a row of totals for each.

    `years` default to the middle of each map's period. Barriers are cells above 0.
    """
    options, later = DispersalOptions.among(settings), open_bands(futures)
    steps = _steps(later, years, options.baseline_year)
    cuts = MapThresholds([single_band(current), *(band for _, band in steps)], threshold)
    walls = [replace(single_band(barriers), categorical=True)] if barriers else []
    stack = measured_stack(cuts.bands, walls, progress)
    grid, rows = stack.grid, []
    check_size(grid)

    def whole(index: int) -> Singles:
        own = Stack(stack.bands[index : index + 1], grid)
        with own.each_tile(
            lambda tile, values: values, progress.part(0, 0), 1, [grid.whole]
        ) as tiles:
            return next(tiles)[0]

    def present(index: int) -> Singles:
        return cuts.one(index, whole(index))

    with Outputs(paths_of(stack.bands)) as outputs:
        start, areas = present(0), grid.areas_km2(grid.whole)
        blocked = whole(len(cuts.bands)) > 0 if walls else np.zeros(start.shape, bool)
        spans = np.diff([options.baseline_year, *(year for year, _ in steps)]).tolist()
        maps = ((span, present(index)) for index, span in enumerate(spans, 1))
        found = np.empty((len(steps), *start.shape), np.float16)
        for index, classes in enumerate(disperse(start, maps, blocked, grid, options)):
            progress.update(index / len(steps))
            found[index], both = classes, ~np.isnan(classes + start)
            before, after = (
                float(areas.sum(where=both & cells)) for cells in (start == 1, classes == OCCUPIED)
            )
            rows.append(
                {
                    "year": steps[index][0],
                    "occupied_km2": after,
                    "rci_limited": after / before - 1 if before else np.nan,
                }
            )
            progress.log(f"By {steps[index][0]:g} the species occupies {after:,.0f} km².")
        about = subject_tags(later) | {tags.KIND: tags.DISPERSAL}
        content = Content([f"{year:g}" for year, _ in steps], DISPERSAL_CLASSES, about)
        with raster_writer(outputs.stage(output), grid, content, (16, grid.width)) as write:
            write(grid.whole, found)
    return rows


def _steps(bands: Sequence[Band], years: Sequence[float], start: float) -> list[tuple[float, Band]]:
    if years and len(years) != len(bands):
        raise InputError(f"There are {len(years)} years for {len(bands)} maps; give one for each.")
    steps: list[tuple[float, Band]] = []
    for index, band in enumerate(bands):
        period = band.tags.get(tags.PERIOD) or labels_of(PurePath(band.file_name))[0].period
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

    about = {
        key: text
        for key, text in band.tags.items()
        if key.startswith("SDM_") and key != "SDM_CLASSES"
    }
    with Outputs(paths_of(stack.bands)) as outputs:
        write_maps(
            stack,
            {SUITABILITY: (outputs.stage(output), Content([band.name], tags=about))},
            work,
            progress,
        )
