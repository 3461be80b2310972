"""Where a raster's cells lie, and how large they are."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points

# In cells. It absorbs the rounding of a coordinate that is meant to lie on an edge.
_EDGE_TOLERANCE = 1e-7
# In cells. Files state one grid with different numbers of digits.
GRID_TOLERANCE = 0.01
_MOST_CACHED_CELLS = 2**20

Result = TypeVar("Result")


class Tile(NamedTuple):
    """A rectangle of cells."""

    row: int
    column: int
    height: int
    width: int

    @classmethod
    def around(cls, rows: Integers, columns: Integers) -> "Tile":
        top, left = int(rows.min()), int(columns.min())
        return cls(top, left, int(rows.max()) - top + 1, int(columns.max()) - left + 1)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.row, self.row + self.height), (self.column, self.column + self.width)


def _cache_last_tile(method: Callable[["Grid", Tile], Result]) -> Callable[["Grid", Tile], Result]:
    """Cache each thread's last result, as projecting a tile costs more than most work on it."""
    last = threading.local()

    @wraps(method)
    def cached(grid: "Grid", tile: Tile) -> Result:
        if tile.height * tile.width > _MOST_CACHED_CELLS:
            return method(grid, tile)
        if getattr(last, "key", None) != (grid, tile):
            last.result, last.key = method(grid, tile), (grid, tile)
        return last.result

    return cached


@dataclass(frozen=True)
class Grid:
    """A north-up grid. Cells are numbered from 0, row by row from the north-west."""

    west: float
    north: float
    cell_width: float
    cell_height: float
    width: int
    height: int
    crs: str | None

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        east = self.west + self.width * self.cell_width
        return self.west, self.north - self.height * self.cell_height, east, self.north

    @property
    def transform(self) -> Any:
        from affine import Affine

        return Affine(self.cell_width, 0, self.west, 0, -self.cell_height, self.north)

    @property
    def middle_area_km2(self) -> float:
        return self.areas_km2(Tile(self.height // 2, self.width // 2, 1, 1)).item()

    def cell_km_at(self, points: Points) -> float:
        """The side of a square as large as the cell at the middle one of some points."""
        cells = np.sort(self.cells_at(points))
        cells = cells[cells >= 0]
        if not cells.size:
            return self.middle_area_km2**0.5
        return self.areas_km2(self.tile_of(int(cells[len(cells) // 2]))).item() ** 0.5

    @property
    def circles_globe(self) -> bool:
        """Whether the last column lies beside the first."""
        spans = abs(self.width * self.cell_width - 360) < self.cell_width / 2
        return spans and geodesy.in_degrees(self.crs)

    @property
    def whole(self) -> Tile:
        return Tile(0, 0, self.height, self.width)

    def tiles(self, height: int, width: int) -> list[Tile]:
        return [
            Tile(row, column, min(height, self.height - row), min(width, self.width - column))
            for row in range(0, self.height, height)
            for column in range(0, self.width, width)
        ]

    def transects(self) -> Integers:
        """Some cells along a few rows: a sample of the whole grid that is cheap to read."""
        rows = np.unique(((np.arange(8) + 0.5) / 8 * self.height).astype(np.int64))
        columns = np.unique(np.linspace(0, self.width - 1, 200).astype(np.int64))
        return (rows[:, None] * self.width + columns).ravel()

    def beside_transects(self, cells: Integers, most: int) -> Integers:
        """The places of the cells nearest the transects, whose blocks are read anyway."""
        covered, rows = np.flatnonzero(cells >= 0), np.unique(self.transects() // self.width)
        offsets = np.abs(cells[covered, None] // self.width - rows).min(axis=1)
        return covered[np.argsort(offsets, kind="stable")[:most]]

    def coarsened(self, factor: int) -> "Grid":
        """A grid from the same corner, with cells `factor` times as wide and as high."""
        return replace(
            self,
            cell_width=self.cell_width * factor,
            cell_height=self.cell_height * factor,
            width=-(-self.width // factor),
            height=-(-self.height // factor),
        )

    def matches(self, other: "Grid") -> bool:
        """Whether the two have the same cells. An unknown CRS agrees with any."""
        tolerance = GRID_TOLERANCE * min(self.cell_width, self.cell_height)
        return (
            self.whole == other.whole
            and np.allclose(self.bounds, other.bounds, rtol=0, atol=tolerance)
            and (None in (self.crs, other.crs) or geodesy.same_crs(self.crs, other.crs))
        )

    def overlaps(self, other: "Grid") -> bool:
        """Whether the two share any area, judged on a lattice of 65 × 65 points of each."""
        rows, columns = np.indices((65, 65)).reshape(2, -1) / 64
        return self.matches(other) or any(
            (outer.cells_at(inner.points(rows * inner.height, columns * inner.width)) >= 0).any()
            for inner, outer in ((self, other), (other, self))
        )

    def lines_up_with(self, other: "Grid") -> bool:
        """Whether the two are cut from one lattice, as a crop or a shift by 360° is."""
        if not geodesy.same_crs(self.crs, other.crs):
            return False
        sizes, other_sizes = (np.array([g.cell_width, g.cell_height]) for g in (self, other))
        east = other.west - self.west
        east = (east + 180) % 360 - 180 if geodesy.in_degrees(self.crs) else east
        shift = np.array([east, other.north - self.north]) / sizes
        drift = (other_sizes / sizes - 1) * [other.width, other.height]
        return bool(np.abs([shift - np.rint(shift), drift]).max() < GRID_TOLERANCE)

    @property
    def fits_in_degrees(self) -> bool:
        west, south, east, north = self.bounds
        margin = self.cell_height
        across = west >= -180 - margin and east <= 360 + margin
        return across and max(-south, north) <= 90 + margin and self.cell_width <= 5

    def tile_of(self, cell: int) -> Tile:
        return Tile(cell // self.width, cell % self.width, 1, 1)

    def cropped(self, tile: Tile) -> "Grid":
        west = self.west + tile.column * self.cell_width
        north = self.north - tile.row * self.cell_height
        return replace(self, west=west, north=north, width=tile.width, height=tile.height)

    def cells_at(self, points: Points) -> Integers:
        """The cell under each point, or -1. An edge belongs to the cell east or south of it."""
        points = points.to(self.crs)
        east = np.where(points.located, points.x - self.west, np.nan)
        if geodesy.in_degrees(self.crs):
            margin = _EDGE_TOLERANCE * self.cell_width
            east = np.where(np.abs(points.x) <= 360, (east + margin) % 360 - margin, np.nan)
        columns = _cell_index(east / self.cell_width, self.width)
        rows = _cell_index((self.north - points.y) / self.cell_height, self.height)
        return np.where((rows < 0) | (columns < 0), -1, rows * self.width + columns)

    def cells_in(self, tile: Tile, rows: Integers, columns: Integers) -> Integers:
        """The numbers of the cells at these rows and columns of a tile."""
        return (rows + tile.row) * self.width + columns + tile.column

    def centres(self, cells: Integers) -> Points:
        rows, columns = np.divmod(cells, self.width)
        return self.points(rows + 0.5, columns + 0.5)

    def points(self, rows: np.ndarray, columns: np.ndarray) -> Points:
        """The places at fractional rows and columns, counted from the north-west corner."""
        x, y = self.west + columns * self.cell_width, self.north - rows * self.cell_height
        return Points(x, y, self.crs)

    @_cache_last_tile
    def lonlat(self, tile: Tile) -> tuple[Floats, Floats]:
        """The longitudes and latitudes of a tile's cells, each broadcasting to (height, width)."""
        rows, columns = (np.arange(*limits) + 0.5 for limits in tile.ranges)
        if self.crs is None:
            raise InputError("The layers have no CRS, so latitudes are unknown; assign them one.")
        if geodesy.in_degrees(self.crs):
            axes = self.points(rows, columns)
            return (axes.x[None] + 180) % 360 - 180, axes.y[:, None]
        mesh = (axis.ravel() for axis in np.meshgrid(rows, columns, indexing="ij"))
        points = self.points(*mesh).to(geodesy.LONLAT)
        both = np.where(points.located, [points.x, points.y], np.nan).reshape(2, *tile[2:])
        both.flags.writeable = False
        return both[0], both[1]

    @_cache_last_tile
    def areas_km2(self, tile: Tile) -> Floats:
        """Cell areas (height, width). Without a CRS, map units count as metres."""
        shape = tile.height, tile.width
        if self.crs is None:
            return np.broadcast_to(self._nominal_km2, shape)
        rows = np.arange(tile.row, tile.row + tile.height + 1.0)
        if geodesy.in_degrees(self.crs):
            areas = geodesy.band_areas_km2(self.north - rows * self.cell_height, self.cell_width)
            return np.broadcast_to(areas[:, None], shape)
        columns = np.arange(tile.column, tile.column + tile.width + 1.0)
        return np.broadcast_to(self._areas_between(rows[:, None], columns), shape)

    def areas_at(self, tile: Tile, rows: Integers, columns: Integers) -> Floats:
        """`areas_km2(tile)[rows, columns]`, but quicker for a few cells, as on islands."""
        few = 0 < 6 * len(rows) < tile.height * tile.width
        if not few or self.crs is None or geodesy.in_degrees(self.crs):
            return self.areas_km2(tile)[rows, columns]
        sides = np.array([[0.0], [1.0]])
        corners = tile.row + rows + sides[:, None], tile.column + columns + sides
        return self._areas_between(*corners).ravel()

    def _areas_between(self, rows: Floats, columns: Floats) -> Floats:
        """The areas of cells whose corners' rows and columns broadcast to a mesh on two axes."""
        rows, columns = np.broadcast_arrays(rows, columns)
        corners = self.points(rows.ravel(), columns.ravel())
        with np.errstate(invalid="ignore"):
            areas = geodesy.mesh_areas_km2(corners.in_space().reshape(*rows.shape, 3))
        # On the rim of a world projection a corner can lie off the globe.
        return np.where(np.isfinite(areas), areas, self._nominal_km2)

    @property
    def _nominal_km2(self) -> float:
        return self.cell_width * self.cell_height / 1e6

    @_cache_last_tile
    def directions(self, tile: Tile) -> Floats:
        """The vertical (cells, 3) at a tile's cells. A weighted sum points at a centroid."""
        return geodesy.directions(*map(np.nan_to_num, self.lonlat(tile))).reshape(-1, 3)


def _cell_index(position: Floats, size: int) -> Integers:
    inside = (position >= -_EDGE_TOLERANCE) & (position <= size + _EDGE_TOLERANCE)
    index = np.minimum(np.floor(position + _EDGE_TOLERANCE), size - 1)
    return np.where(inside, index, -1).astype(np.int64)
