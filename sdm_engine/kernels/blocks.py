"""Arranging rows so that neighbours, which have similar values, are handled together."""

import numpy as np

from sdm_engine.base.arrays import Indices, Singles
from sdm_engine.kernels.compiler import kernel
from sdm_engine.kernels.lanes import LANES, extremes

# The cells of an 8 × 8 square, and the squares of a patch, in Z order.
_PATCH = 16
_Z = np.arange(_PATCH * _PATCH)
_Z_COLUMNS = np.sum([(_Z >> 2 * bit & 1) << bit for bit in range(4)], axis=0)
_Z_ROWS = np.sum([(_Z >> 2 * bit + 1 & 1) << bit for bit in range(4)], axis=0)


@kernel
def pack(values: Singles) -> tuple[Indices, Singles]:
    """Gather the cells of a tile (bands, height, width) with every band, neighbours together.

    Returns their positions in the flattened tile, and their values (bands, cells).
    """
    n_bands, height, width = values.shape
    flat = values.reshape(n_bands, height * width)
    valid = np.ones(height * width, np.uint8)
    for band in range(n_bands):
        for cell in range(height * width):
            valid[cell] &= flat[band, cell] == flat[band, cell]
    cells = np.empty(height * width + 1, np.int32)
    count = 0
    for top in range(0, height, 8 * _PATCH):
        for left in range(0, width, 8 * _PATCH):
            for square in range(_PATCH * _PATCH):
                row, column = top + 8 * _Z_ROWS[square], left + 8 * _Z_COLUMNS[square]
                for y in range(row, min(row + 8, height)):
                    for cell in range(y * width + column, y * width + min(column + 8, width)):
                        cells[np.uint64(count)] = cell
                        count += valid[np.uint64(cell)]
    columns = np.empty((n_bands, count), np.float32)
    for band in range(n_bands):
        for index in range(count):
            columns[band, index] = flat[band, np.uint32(cells[index])]
    return cells[:count], columns


@kernel
def in_blocks(columns: Singles) -> tuple[Singles, Singles, Singles]:
    """Cut (variables, rows) into (blocks, variables, 64), repeating the last row to fill up.

    Also returns each block's lowest and highest values (blocks, variables).
    """
    n_variables, n_rows = columns.shape
    n_blocks = (n_rows + LANES - 1) // LANES
    size = n_blocks * n_variables * LANES
    # A vector that straddles two cache lines costs two loads.
    memory = np.empty(size + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    blocks = memory[start : start + size].reshape(n_blocks, n_variables, LANES)
    low = np.empty((n_blocks, n_variables), np.float32)
    high = np.empty((n_blocks, n_variables), np.float32)
    for block in range(n_blocks):
        first = block * LANES
        filled = min(LANES, n_rows - first)
        for variable in range(n_variables):
            for lane in range(filled):
                blocks[block, variable, lane] = columns[variable, np.uint64(first + lane)]
            for lane in range(filled, LANES):
                blocks[block, variable, lane] = columns[variable, n_rows - 1]
            low[block, variable], high[block, variable] = extremes(
                blocks, block * n_variables + variable
            )
    return blocks, low, high


@kernel
def box_of(low: Singles, high: Singles, first: int, count: int, box: Singles) -> None:
    """Fill `box` (2, variables) with the lowest and highest values of a run of blocks."""
    for variable in range(low.shape[1]):
        least, most = low[first, variable], high[first, variable]
        for block in range(first + 1, min(first + count, len(low))):
            least, most = min(least, low[block, variable]), max(most, high[block, variable])
        box[0, variable], box[1, variable] = least, most
