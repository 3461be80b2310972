"""Which cells background may come from, and how likely each is."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.stack import Stack

_BLOCKS = 16_384
_RUN = 16


@dataclass(frozen=True, eq=False)
class DistanceBand:
    """Places between two geodesic distances from the nearest presence. 0 sets no limit."""

    presences: geodesy.NearestSites
    least_km: float
    most_km: float

    def covers(self, points: Points) -> Flags:
        # Cells come row by row, so one distance settles those beside it, unless a limit is near.
        anchors = np.arange(len(points)) // _RUN
        first = points.take(np.arange(0, len(points), _RUN))
        distances = self.presences.distances_km(first)[anchors]
        places = geodesy.positions_km(points)
        slack = 1.6 * np.linalg.norm(places - places[::_RUN][anchors], axis=1)
        limits = [km for km in (self.least_km, self.most_km) if km]
        unsure = ~np.all([np.abs(distances - km) > slack for km in limits], axis=0)
        distances[unsure] = self.presences.distances_km(points.take(unsure), max(limits))
        return (distances >= self.least_km) & (distances <= (self.most_km or np.inf))


@dataclass(frozen=True, eq=False)
class Region:
    """Limits on a stack's cells. With none set, it is every cell with data.

    `held` cells hold a record, so they stay wherever their centres lie; `barred` cells never count.
    `envelope` is the lowest and highest value (2, bands) of the conditions that are left out.
    """

    area: StudyArea | None = None
    band: DistanceBand | None = None
    envelope: Floats | None = None
    bias: Band | None = None
    held: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    barred: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def is_bounded(self) -> bool:
        return self.area is not None or self.band is not None or self.barred.size > 0

    def with_bias(self, stack: Stack) -> Stack:
        """The stack to read: any bias comes last."""
        return stack if self.bias is None else stack.with_mask(self.bias)

    def refusals(self, points: Points, cells: Integers) -> dict[str, Flags]:
        """For each limit on place, the points that it leaves out and no earlier one did."""
        refused, out, held = {}, np.zeros(len(cells), bool), np.isin(cells, self.held)
        for reason, limit in (
            ("outside the study area", self.area),
            ("too near to the presences or too far from them", self.band),
        ):
            if limit is not None:
                rows = np.flatnonzero(~out & ~held)
                refused[reason] = np.zeros(len(cells), bool)
                refused[reason][rows] = ~limit.covers(points.take(rows))
                out |= refused[reason]
        return refused | {"in a cell with a presence": np.isin(cells, self.barred) & ~out}

    def admits(self, grid: Grid, cells: Integers) -> Flags:
        """Which cells lie in the region, by their centres."""
        return ~np.any(list(self.refusals(grid.centres(cells), cells).values()), axis=0)

    def in_envelope(self, columns: np.ndarray) -> Flags:
        """Which cells of these values (bands, cells) lie within the envelope."""
        if self.envelope is None:
            return np.zeros(columns.shape[1], bool)
        low, high = self.envelope[:, :, None]
        return ((columns >= low) & (columns <= high)).all(axis=0)

    def effort(self, bias: Singles) -> Singles:
        """The bias layer's values, with 0 for nodata."""
        if self.bias is not None and (bias < 0).any():
            raise InputError(
                f"The bias layer {self.bias.file_name} holds {np.nanmin(bias):g}; give sampling "
                "effort from 0 up, and declare any other value as nodata."
            )
        return np.nan_to_num(bias)


@dataclass(frozen=True, eq=False)
class Blocks:
    """A grid cut into squares of cells, to find the parts that a region reaches without reading.

    They depend on the grid alone, and not on how its files are laid out.
    """

    grid: Grid
    region: Region

    @property
    def side(self) -> int:
        return int(np.ceil(np.sqrt(self.grid.width * self.grid.height / _BLOCKS)))

    @cached_property
    def reached(self) -> Flags:
        """The blocks (rows, columns) that may hold a cell of the region."""
        grid, area, band = self.grid, self.region.area, self.region.band
        reached = np.ones((-(-grid.height // self.side), -(-grid.width // self.side)), bool)
        certain = [self.region.held]
        if area is not None:
            reached &= self._touching_area(area).reshape(reached.shape)
            certain.append(grid.cells_at(area.vertices))
        if band is not None and band.most_km:
            reached &= self._near_presences(band).reshape(reached.shape)
        cells = np.concatenate(certain)
        rows, columns = np.divmod(cells[cells >= 0], grid.width)
        reached[rows // self.side, columns // self.side] = True
        return reached

    @cached_property
    def _lattice(self) -> Points:
        """Nine points of each block in turn: its corners, the middles of its sides, its centre."""
        grid, side = self.grid, self.side
        rows, columns = (
            np.minimum(np.arange(0, size, side)[:, None] + np.array([0, 0.5, 1]) * side, size)
            for size in (grid.height, grid.width)
        )
        rows, columns = np.broadcast_arrays(rows[:, None, :, None], columns[None, :, None, :])
        return grid.points(rows.ravel(), columns.ravel())

    def _touching_area(self, area: StudyArea) -> Flags:
        moved = self._lattice.to(area.crs)
        places, known = np.c_[moved.x, moved.y].reshape(-1, 9, 2), moved.located.reshape(-1, 9)
        whole = known.all(axis=1)
        low, high = places[whole].min(axis=1), places[whole].max(axis=1)
        # A block's sides can bulge in another CRS, and one on that CRS's rim can reach anywhere.
        touching, bulge = known.any(axis=1), (high - low) / 4
        touching[whole] = area.meets(np.hstack([low - bulge, high + bulge]))
        return touching

    def _near_presences(self, band: DistanceBand) -> Flags:
        places = geodesy.positions_km(self._lattice).reshape(-1, 9, 3)
        reach = band.most_km + 1.5 * np.linalg.norm(places - places[:, 4:5], axis=2).max(axis=1)
        centres = self._lattice.take(np.arange(4, len(self._lattice), 9))
        return np.isnan(reach) | (band.presences.distances_km(centres) <= reach)

    @property
    def cell_count(self) -> int:
        return min(int(self.reached.sum()) * self.side**2, self.grid.width * self.grid.height)

    def tiles(self, shape: tuple[int, int]) -> list[Tile]:
        """The tiles that the region reaches, each cut down to the part that it does."""
        tiles, side = [], self.side
        for tile in self.grid.tiles(*shape):
            (top, bottom), (left, right) = tile.ranges
            part = self.reached[top // side : -(-bottom // side), left // side : -(-right // side)]
            if part.any():
                ranges = [
                    np.clip((start // side + np.array([at.min(), at.max() + 1])) * side, start, end)
                    for (start, end), at in zip(tile.ranges, np.nonzero(part), strict=True)
                ]
                (top, bottom), (left, right) = np.array(ranges).tolist()
                tiles.append(Tile(top, left, bottom - top, right - left))
        return tiles

    def random_cells(self, count: int, rng: np.random.Generator) -> Integers:
        """Up to `count` cells of the reached blocks, all equally likely, with replacement."""
        blocks = np.argwhere(self.reached)
        corners = blocks[rng.integers(len(blocks), size=count)] * self.side
        rows, columns = (corners + rng.integers(self.side, size=(count, 2))).T
        on_grid = (rows < self.grid.height) & (columns < self.grid.width)
        return (rows * self.grid.width + columns)[on_grid]
