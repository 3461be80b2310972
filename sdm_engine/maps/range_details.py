"""More about a range's change: its edges, its zones, and how much of it is extrapolated."""

from dataclasses import dataclass, field

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.reprs import repr_of
from sdm_engine.data import geodesy
from sdm_engine.data.rows import Row
from sdm_engine.maps.range_change import RangeChange
from sdm_engine.maps.tally import Summable, Tally
from sdm_engine.raster.grid import Grid, Tile

# The edges of a range leave this share of its area beyond them, so that no stray cell sets one.
EDGE_SHARE = 0.05

_STEPS_PER_DEGREE = 1000


@dataclass(frozen=True, eq=False)
class Extent(Summable):
    """A range's area by latitude and by elevation. Tiles' extents add up."""

    latitudes: Tally = field(default_factory=Tally)
    elevations: Tally = field(default_factory=Tally)

    @classmethod
    def of(cls, areas: Floats, heights: Singles | None, grid: Grid, tile: Tile) -> "Extent":
        """Tally a tile's `areas` (height, width), which are 0 outside the range."""
        inside = areas > 0
        if not inside.any():
            return cls()
        latitudes = grid.lonlat(tile)[1] * _STEPS_PER_DEGREE
        if latitudes.shape[1] == 1:
            filled = inside.any(axis=1)
            by_latitude = Tally.of(latitudes[filled, 0], areas.sum(axis=1)[filled])
        else:
            by_latitude = Tally.of(latitudes[inside], areas[inside])
        by_height = Tally() if heights is None else Tally.of(heights[inside], areas[inside])
        return cls(by_latitude, by_height)

    def shifts_to(self, future: "Extent") -> dict[str, float]:
        """How far each edge moves north or uphill; NaN without a range or its elevations."""
        shares = EDGE_SHARE, 1 - EDGE_SHARE
        shifts = {}
        for edge, share in zip(("south", "north"), shares, strict=True):
            before = self.latitudes.quantile(share) / _STEPS_PER_DEGREE
            after = future.latitudes.quantile(share) / _STEPS_PER_DEGREE
            known = not np.isnan(before + after)
            km = geodesy.distance_and_bearing((0, before), (0, after))[0] if known else np.nan
            shifts[f"{edge}_edge_shift_km"] = float(np.copysign(km, after - before))
        for edge, share in zip(("lower", "upper"), shares, strict=True):
            before, after = (extent.elevations.quantile(share) for extent in (self, future))
            shifts[f"{edge}_edge_shift_m"] = after - before
        return shifts


@dataclass(frozen=True, eq=False)
class Change(RangeChange):
    """A range's change with its details. Tiles' changes add up.

    `by_zone` is keyed by 4 × zone + class. `novel_range` and `novel_land` hold the lost, kept and
    gained range, and all land, by their code of extrapolation, if that is known. `reach_km` is NaN
    where every suitable cell counts.
    """

    current: Extent = field(default_factory=Extent)
    future: Extent = field(default_factory=Extent)
    by_zone: Tally = field(default_factory=Tally)
    novel_range: Tally = field(default_factory=Tally)
    novel_land: Tally = field(default_factory=Tally)
    zone_names: tuple[str, ...] = ()
    reach_km: float = np.nan

    def __repr__(self) -> str:
        return repr_of(self, self.row())

    def row(self) -> dict[str, float]:
        return super().row() | self.current.shifts_to(self.future) | {"reach_km": self.reach_km}

    def _novelty(self) -> dict[str, float]:
        if not self.novel_land.keys.size:
            return {}
        beyond = float(self.novel_range.sums[np.isin(self.novel_range.keys, (1, 2))].sum())
        either = self.current_km2 + self.gained_km2
        return {
            "extrapolated_share": beyond / either if either else np.nan,
            "novel_class_km2": float(self.novel_land.sums[self.novel_land.keys == 2].sum()),
        }

    def zone_rows(self) -> list[Row]:
        zones, classes = np.divmod(self.by_zone.keys, 4)
        distinct, places = np.unique(zones, return_inverse=True)
        areas = np.zeros((len(distinct), 4))
        areas[places, classes] = self.by_zone.sums
        names = [self.zone_names[zone] if self.zone_names else str(zone) for zone in distinct]
        return [
            {"zone": name, "zone_km2": float(sizes.sum())} | RangeChange(sizes).sizes()
            for name, sizes in zip(names, areas, strict=True)
        ]
