"""More about a range's change: its weighted centre, its edges, and how much is extrapolated."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.data import geodesy
from sdm_engine.maps.range_change import (
    RangeChange,
)
from sdm_engine.maps.tally import Tally
from sdm_engine.raster.grid import Grid, Tile

_AREAS = "current_km2", "future_km2", "lost_km2", "kept_km2", "gained_km2"

# The edges of a range leave this share of its area beyond them, so that no stray cell sets one.
EDGE_SHARE = 0.05

_STEPS_PER_DEGREE = 1000


@dataclass(frozen=True, eq=False)
class Extent:
    """One period's range.

    `moment` is weighted by score as well as by area. Tiles' extents add up.
    """

    moment: Floats
    latitudes: Tally
    elevations: Tally

    @classmethod
    def nothing(cls) -> "Extent":
        return cls(np.zeros(3), Tally(), Tally())

    @classmethod
    def of(
        cls, areas: Floats, scores: Singles, heights: Singles | None, grid: Grid, tile: Tile
    ) -> "Extent":
        """`areas` (height, width) is 0 outside the range."""
        inside = areas > 0
        if not inside.any():
            return cls.nothing()
        latitudes = grid.lonlat(tile)[1] * _STEPS_PER_DEGREE
        if latitudes.shape[1] == 1:
            filled = inside.any(axis=1)
            by_latitude = Tally.of(latitudes[filled, 0], areas.sum(axis=1)[filled])
        else:
            by_latitude = Tally.of(latitudes[inside], areas[inside])
        return cls(
            grid.moments(tile, [np.where(inside, areas * np.maximum(scores, 0), 0)])[0],
            by_latitude,
            Tally() if heights is None else Tally.of(heights[inside], areas[inside]),
        )

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(
            self.moment + other.moment,
            self.latitudes + other.latitudes,
            self.elevations + other.elevations,
        )

    @property
    def edges(self) -> dict[str, float]:
        low, high = EDGE_SHARE, 1 - EDGE_SHARE
        return {
            "south_edge": self.latitudes.quantile(low) / _STEPS_PER_DEGREE,
            "north_edge": self.latitudes.quantile(high) / _STEPS_PER_DEGREE,
            "lower_edge": self.elevations.quantile(low),
            "upper_edge": self.elevations.quantile(high),
        }


def shifts(current: Extent, future: Extent) -> dict[str, float]:
    """Signed towards north, east and uphill. NaN where a range is empty or has no elevations."""
    found = dict.fromkeys(
        ("weighted_shift_km", "weighted_shift_bearing", "north_km", "east_km"), np.nan
    )
    if current.moment.any() and future.moment.any():
        centres = geodesy.lonlat_of(current.moment), geodesy.lonlat_of(future.moment)
        km, bearing = geodesy.distance_and_bearing(*centres)
        parts = km * np.cos(np.radians(bearing)), km * np.sin(np.radians(bearing))
        found = dict(
            zip(found, (km, bearing if km > 1e-9 else np.nan, *map(float, parts)), strict=True)
        )
    before, after = current.edges, future.edges
    for edge in ("south_edge", "north_edge"):
        km = np.nan
        if not np.isnan(before[edge] + after[edge]):
            km = geodesy.distance_and_bearing((0, before[edge]), (0, after[edge]))[0]
        found[f"{edge}_shift_km"] = float(np.copysign(km, after[edge] - before[edge]))
    return found | {
        f"{edge}_shift_m": after[edge] - before[edge] for edge in ("lower_edge", "upper_edge")
    }


@dataclass(frozen=True, eq=False)
class Change(RangeChange):
    """A range's change with its details. Tiles' changes add up.

    `by_zone` is keyed by 4 × zone + class. `novel` holds the future range, and in the keys above 10
    all land, by code of extrapolation.
    """

    current: Extent = Extent.nothing()  # noqa: RUF009 (it is frozen)
    future: Extent = Extent.nothing()  # noqa: RUF009
    by_zone: Tally = Tally()  # noqa: RUF009
    novel: Tally = Tally()  # noqa: RUF009
    zone_names: tuple[str, ...] = ()

    def __add__(self, other: RangeChange) -> "Change":
        assert isinstance(other, Change)
        details = {
            k: getattr(self, k) + getattr(other, k)
            for k in ("current", "future", "by_zone", "novel")
        }
        return replace(self, **vars(super().__add__(other)), **details)

    def row(self) -> dict[str, float]:
        """The future range assumes unlimited dispersal; with none, it is the kept area."""
        row = {name: getattr(self, name) for name in (*_AREAS, "rci")}
        row["rci_no_dispersal"] = (
            self.kept_km2 / self.current_km2 - 1 if self.current_km2 else np.nan
        )
        if self.novel.keys.size:
            keys, areas = self.novel.keys, self.novel.sums
            beyond = float(areas[(keys == 1) | (keys == 2)].sum())
            row["extrapolated_share"] = beyond / self.future_km2 if self.future_km2 else np.nan
            row["novel_class_km2"] = float(areas[keys == 12].sum())
        row |= {name: getattr(self, name) for name in ("left_out_km2", "shift_km", "shift_bearing")}
        return row | shifts(self.current, self.future)

    def zone_rows(self) -> list[dict[str, str | float]]:
        zones, classes = np.divmod(self.by_zone.keys, 4)
        distinct, places = np.unique(zones, return_inverse=True)
        areas = np.zeros((len(distinct), 4))
        areas[places, classes] = self.by_zone.sums
        rows: list[dict[str, str | float]] = []
        for zone, own in zip(distinct.tolist(), areas, strict=True):
            change, name = (
                RangeChange(own, np.zeros((4, 3))),
                self.zone_names[zone] if self.zone_names else str(zone),
            )
            rows.append(
                {"zone": name, "zone_km2": float(own.sum())}
                | {k: getattr(change, k) for k in (*_AREAS, "rci")}
            )
        return rows
