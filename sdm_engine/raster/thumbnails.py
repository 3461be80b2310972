"""A map file made small enough for a figure."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.outputs import PathLike
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.stack import open_bands, stack_of

_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """One in every `step` of a map's rows and columns."""

    values: Singles
    grid: Grid
    step: int = 1


def thumbnail(path: PathLike, window: Tile | None = None) -> Thumbnail:
    """Shrink a map, or the part of it in a `window`, which may run over its south and east."""
    stack = stack_of(open_bands(path)[:1])
    whole, window = stack.grid, window or stack.grid.whole
    step = int(np.ceil(np.sqrt(window.width * window.height / _CELLS)))
    rows, columns = (
        np.arange(start, min(stop, size), step)
        for (start, stop), size in zip(window.ranges, (whole.height, whole.width), strict=True)
    )
    values = stack.at_cells((rows[:, None] * whole.width + columns).ravel()).reshape(len(rows), -1)
    corner, sizes = whole.cropped(window), (whole.cell_width * step, whole.cell_height * step)
    grid = Grid(corner.west, corner.north, *sizes, len(columns), len(rows), whole.crs)
    return Thumbnail(values, grid, step)
