"""Writing maps tile by tile, for every tool with raster outputs."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.writer import Content, raster_writer
from sdm_engine.scenarios.map_tags import subject_tags
from sdm_engine.version import VERSION

Totals = TypeVar("Totals")


def write_maps(
    stack: Stack,
    maps: Mapping[str, tuple[Path, Content]],
    work: Callable[[Tile, Singles], tuple[Mapping[str, Singles], Totals]],
    progress: Progress,
    threads: int = 0,
    margin: int = 0,
) -> list[Totals]:
    """Write each kind of map in one pass. `work` gives a tile of each, and totals to keep.

    Its values reach `margin` cells beyond the tile on every side.
    """

    def located(tile: Tile, values: Singles) -> tuple[Tile, Mapping[str, Singles], Totals]:
        return tile, *work(tile, values)

    working_bands = len(stack.bands) + 4 * sum(len(content.bands) for _, content in maps.values())
    subject = subject_tags(stack.bands)
    totals = []
    with ExitStack() as files:
        tiles = stack.each_tile(located, progress, threads, None, working_bands, margin)
        results = files.enter_context(tiles)
        writers = {}
        for kind, (path, content) in maps.items():
            common = {tags.KIND: kind, tags.SOFTWARE: f"sdm-engine {VERSION}"}
            file_tags = {**common, **({} if kind == tags.VARIABLES else subject), **content.tags}
            content = replace(content, tags=file_tags)
            writer = raster_writer(path, stack.grid, content, stack.tile_shape)
            writers[kind] = files.enter_context(writer)
        for tile, products, total in results:
            for kind, write in writers.items():
                write(tile, products[kind])
            totals.append(total)
    return totals


def write_variables(
    stack: Stack,
    path: Path,
    content: Content,
    work: Callable[[Tile, Singles], tuple[Singles, Totals]],
    progress: Progress,
    threads: int = 0,
    margin: int = 0,
) -> list[Totals]:
    """Write one file of predictors, which must have a cell with data."""

    def counted(tile: Tile, values: Singles) -> tuple[dict[str, Singles], tuple[bool, Totals]]:
        bands, totals = work(tile, values)
        return {tags.VARIABLES: bands}, (any(not np.isnan(band).all() for band in bands), totals)

    tiles = write_maps(stack, {tags.VARIABLES: (path, content)}, counted, progress, threads, margin)
    if not any(has_data for has_data, _ in tiles):
        raise InputError(
            "No cell has data in every layer; check that the layers and any mask cover the same "
            "area and have the right CRS."
        )
    return [totals for _, totals in tiles]
