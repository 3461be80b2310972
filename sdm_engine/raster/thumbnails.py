"""A map file made small enough for a figure."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.outputs import PathLike
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.stack import open_bands, stack_of

_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Thumbnail:
    values: Singles
    grid: Grid


def thumbnail(path: PathLike) -> Thumbnail:
    stack = stack_of(open_bands(path)[:1])
    grid = stack.grid
    step = int(np.ceil(np.sqrt(grid.width * grid.height / _CELLS)))
    rows, columns = np.arange(0, grid.height, step), np.arange(0, grid.width, step)
    values = stack.at_cells((rows[:, None] * grid.width + columns).ravel()).reshape(len(rows), -1)
    sizes = grid.cell_width * step, grid.cell_height * step
    return Thumbnail(values, Grid(grid.west, grid.north, *sizes, len(columns), len(rows), grid.crs))
