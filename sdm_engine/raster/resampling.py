"""Values on one grid from those on another.

A cell's value depends only on its place, never on the tile, and cells without data have no weight.
GDAL's warper offers neither for masks that it does not know of, and does not wrap longitudes.
"""

from collections.abc import Callable

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.data import geodesy
from sdm_engine.raster.grid import GRID_TOLERANCE, Grid, Tile

NEAREST, BILINEAR, AVERAGE, MODE = "nearest", "bilinear", "average", "mode"

# Source cells held at once, over all bands, and weights held at once.
_MOST_VALUES = 2**23
_MOST_WEIGHTS = 2**19
# Across CRSs a cell is summarised from at most this many points each way.
_MOST_POINTS = 64
_EDGE = 1e-7

# Along one axis: source positions and their weights, each (taps, height, width) once broadcast.
_Taps = tuple[np.ndarray, np.ndarray]


def method_between(source: Grid, target: Grid, categorical: bool) -> str:
    """Choose how to resample: summarise finer cells, interpolate others, never blend classes."""
    if source.lines_up_with(target):
        return NEAREST
    finer = _cells_in_one(source, target) > 2
    if categorical:
        return MODE if finer else NEAREST
    return AVERAGE if finer else BILINEAR


def _cells_in_one(source: Grid, target: Grid) -> float:
    if geodesy.same_crs(source.crs, target.crs):
        return target.cell_width * target.cell_height / (source.cell_width * source.cell_height)
    # Compared at one place, since cells in degrees shrink towards the poles.
    for first, second in ((target, source), (source, target)):
        middle = first.centres(np.array([first.height // 2 * first.width + first.width // 2]))
        if (cell := int(second.cells_at(middle)[0])) >= 0:
            ratio = first.middle_area_km2 / second.areas_km2(second.tile_of(cell)).item()
            return ratio if first is target else 1 / ratio
    return target.middle_area_km2 / source.middle_area_km2


def commonest(values: Singles, weights: Floats) -> Singles:
    """The value with most weight along the first axis, ignoring NaN. The lowest wins a tie."""
    weights = np.where(np.isnan(values), 0, weights)
    order = np.argsort(values, axis=0, kind="stable")
    values, weights = np.take_along_axis(values, order, 0), np.take_along_axis(weights, order, 0)
    running = np.cumsum(weights, axis=0)
    starts = np.ones(values.shape, bool)
    starts[1:] = values[1:] != values[:-1]
    totals = running - np.maximum.accumulate(np.where(starts, running - weights, 0), axis=0)
    best = np.argmax(totals >= totals.max(axis=0) * (1 - 1e-6), axis=0)
    return np.where(running[-1] > 0, np.take_along_axis(values, best[None], 0)[0], np.nan)


class Resampler:
    """Resamples `count` bands. `read` gives their values (count, height, width) on `source`."""

    def __init__(
        self, read: Callable[[Tile], Singles], count: int, source: Grid, target: Grid, method: str
    ) -> None:
        self._read, self._count, self._method = read, count, method
        self._source, self._target = source, target
        self._same_crs = geodesy.same_crs(source.crs, target.crs)
        self._cells_in_360 = 360 / source.cell_width if geodesy.in_degrees(source.crs) else 0
        self._spans = target.cell_height / source.cell_height, target.cell_width / source.cell_width
        if method in (NEAREST, BILINEAR):
            self._taps = (1, 1) if method == NEAREST else (2, 2)
        elif self._same_crs:
            self._taps = int(np.ceil(self._spans[0])) + 1, int(np.ceil(self._spans[1])) + 1
        else:
            points = np.ceil(2 * np.sqrt(_cells_in_one(source, target)))
            self._taps = (int(min(points, _MOST_POINTS)),) * 2

    def read(self, tile: Tile) -> Singles:
        cells = tile.height * tile.width
        if cells > 1 and cells * self._taps[0] * self._taps[1] > _MOST_WEIGHTS:
            return self._read_in_halves(tile)
        rows, columns, weights = self._weights(tile)
        used = weights > 0
        if not used.any():
            return np.full((self._count, tile.height, tile.width), np.nan, np.float32)
        window = Tile.around(rows[used], columns[used])
        if cells > 1 and window.height * window.width * self._count > _MOST_VALUES:
            return self._read_in_halves(tile)
        places = np.where(used, (rows - window.row) * window.width + columns - window.column, 0)
        return np.stack([self._combine(band.take(places), weights) for band in self._read(window)])

    def _read_in_halves(self, tile: Tile) -> Singles:
        row, column, height, width = tile
        if height >= width:
            half = height // 2
            parts = Tile(row, column, half, width), Tile(row + half, column, height - half, width)
        else:
            half = width // 2
            parts = Tile(row, column, height, half), Tile(row, column + half, height, width - half)
        return np.concatenate([self.read(part) for part in parts], 1 if height >= width else 2)

    def _combine(self, values: Singles, weights: Floats) -> Singles:
        if self._method == MODE:
            return commonest(values, weights)
        missing = np.isnan(values)
        weights = np.where(missing, 0, weights)
        total = weights.sum(axis=0)
        # Interpolation gives no value to a place whose own cell has none.
        has_value = weights[0] > 0 if self._method == BILINEAR else total > 0
        sums = (np.where(missing, 0, values) * weights).sum(axis=0)
        return (sums / np.where(has_value, total, np.nan)).astype(np.float32)

    def _weights(self, tile: Tile) -> tuple[Integers, Integers, Floats]:
        """The source rows and columns that each cell draws on, and how much: (taps, *tile)."""
        rows, columns = (np.arange(*limits) + 0.5 for limits in tile.ranges)
        summary = self._method in (AVERAGE, MODE)
        if summary and not self._same_crs:
            steps = (np.arange(self._taps[0]) + 0.5) / self._taps[0] - 0.5
            y, x = self._positions(
                rows[:, None] + steps[:, None, None, None], columns + steps[:, None, None]
            )
            y, x, weights = np.floor(y), np.floor(x), np.ones(1)
        else:
            y, x = self._positions(rows[:, None], columns[None])
            (y, down), (x, across) = self._taps_along(y, 0), self._taps_along(x, 1)
            y, x, weights = y[:, None], x[None], down[:, None] * across[None]
        height, width = self._source.height, self._source.width
        if self._cells_in_360:
            x = np.where((x < 0) | (x >= width), np.rint(x - np.sign(x) * self._cells_in_360), x)
        weights = weights * ((y >= 0) & (y < height)) * ((x >= 0) & (x < width))
        arrays = np.broadcast_arrays(y.astype(np.int64), x.astype(np.int64), weights)
        shape = -1, tile.height, tile.width
        return arrays[0].reshape(shape), arrays[1].reshape(shape), arrays[2].reshape(shape)

    def _positions(self, rows: np.ndarray, columns: np.ndarray) -> tuple[Floats, Floats]:
        """Places on the target grid as fractional rows and columns of the source."""
        source = self._source
        if self._same_crs:
            points = self._target.points(rows, columns)
            x, y = points.x, points.y
        else:
            rows, columns = np.broadcast_arrays(rows, columns)
            points = self._target.points(rows.ravel(), columns.ravel()).to(source.crs)
            off = [[source.west], [source.north + 1e3 * source.cell_height]]
            x, y = np.where(points.located, [points.x, points.y], off).reshape(2, *rows.shape)
        east = (x - source.west) / source.cell_width
        if self._cells_in_360:
            east = (east + _EDGE) % self._cells_in_360 - _EDGE
        return np.clip((source.north - y) / source.cell_height, -1e12, 1e12), east.clip(-1e12, 1e12)

    def _taps_along(self, centres: np.ndarray, axis: int) -> _Taps:
        nearest = np.floor(centres + _EDGE)
        if self._method == NEAREST:
            return nearest[None], np.ones((1, *nearest.shape))
        if self._method == BILINEAR:
            away = centres - nearest - 0.5
            weights = np.stack([1 - np.abs(away), np.abs(away)])
            return np.stack([nearest, nearest + np.sign(away)]), weights
        low, high = centres - self._spans[axis] / 2, centres + self._spans[axis] / 2
        cells = np.floor(low) + np.arange(self._taps[axis])[:, None, None]
        overlap = np.minimum(cells + 1, high) - np.maximum(cells, low)
        # A sliver comes from the rounding of the grids' corners.
        return cells, np.where(overlap > GRID_TOLERANCE * min(self._spans[axis], 1), overlap, 0)
