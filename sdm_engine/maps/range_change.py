"""What a range loses, keeps and gains between two periods, and how far its centre moves."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.maps.tally import Summable
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.writer import MapClass

ABSENT, LOST, GAINED, KEPT, ELSEWHERE, OUT_OF_REACH = range(6)
CHANGE_CLASSES = (
    MapClass(ABSENT, "Unsuitable in both", "#ebebeb"),
    MapClass(LOST, "Lost", "#d55e00"),
    MapClass(GAINED, "Gained", "#0072b2"),
    MapClass(KEPT, "Kept", "#e6c84a"),
    MapClass(ELSEWHERE, "Suitable elsewhere", "#b8b8a8"),
    MapClass(OUT_OF_REACH, "Newly suitable, out of reach", "#c3dcec"),
)
BINARY_CLASSES = (MapClass(0, "Unsuitable", "#ebebeb"), MapClass(1, "Suitable", "#1b7837"))

_MOST_UNCOVERED = 0.2


def binary(scores: Singles, threshold: float) -> Singles:
    """1 where score >= threshold in float32, else 0, and NaN where there is no score."""
    return np.where(np.isnan(scores), scores, scores >= np.float32(threshold))


def change_classes(current: Singles, future: Singles) -> Singles:
    """The class of each cell of two binary maps; NaN unless both have data."""
    return current * LOST + future * GAINED


def with_elsewhere(classes: Singles, suitable: Singles) -> Singles:
    """Mark the cells outside both ranges that are suitable now, or later, in binaries (2, ...)."""
    outside = np.where(suitable[0] == 1, ELSEWHERE, suitable[1] * OUT_OF_REACH)
    return np.where(classes == ABSENT, outside, classes).astype(np.float32)


class Cells(NamedTuple):
    """Some cells' `places` in a flattened tile, their areas, and each area times its direction."""

    places: Integers
    areas_km2: Floats
    moments: Floats

    @classmethod
    def with_data(cls, values: Singles, grid: Grid, tile: Tile) -> "Cells":
        """The cells where any of the values (bands, height, width) is known."""
        places = np.flatnonzero(~np.isnan(values).all(axis=0))
        if not places.size:
            return cls(places, np.empty(0), np.empty((0, 3)))
        areas = grid.areas_km2(tile).ravel()[places]
        return cls(places, areas, grid.directions(tile)[places] * areas[:, None])

    def pick(self, values: Singles) -> Singles:
        """Turn a tile's values (bands, height, width) into (bands, cells)."""
        return values.reshape(len(values), -1)[:, self.places]


@dataclass(frozen=True, eq=False)
class RangeChange(Summable):
    """Totals over the cells with data in both periods. Tiles' totals add up.

    `moments` (4, 3) holds each class's area-weighted sum of directions from the Earth's centre, and
    `weighted_moments` (2, 3) those of the two ranges, weighted by score too. `left_out_km2` is the
    area with data in one period only, and `range_left_out_km2` its part in the range.
    `uncovered_km2` is the present range that the future has no data for.
    `outside_km2` is the suitable area outside the range, now and later.
    """

    areas_km2: Floats
    moments: Floats = field(default_factory=lambda: np.zeros((4, 3)))
    weighted_moments: Floats = field(default_factory=lambda: np.zeros((2, 3)))
    left_out_km2: float = 0.0
    range_left_out_km2: float = 0.0
    uncovered_km2: float = 0.0
    outside_km2: Floats = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def of(cls, binaries: Singles, suitable: Singles, scores: Singles, cells: Cells) -> Self:
        """Total the current and future ranges (2, cells), within what `scores` call `suitable`."""
        classes, areas = change_classes(*binaries), cells.areas_km2
        inside = np.flatnonzero(classes > ABSENT)
        codes, moments = classes[inside], cells.moments[inside]
        ranges = binaries[:, inside] * np.maximum(scores[:, inside], 0)
        one_period = np.flatnonzero(np.isnan(binaries[0]) != np.isnan(binaries[1]))
        in_range = [areas[inside][codes == code].sum() for code in (LOST, GAINED, KEPT)]
        return cls(
            areas_km2=np.array([areas @ (classes == ABSENT), *in_range]),
            moments=np.array([(codes == code) @ moments for code in range(4)]),
            weighted_moments=np.array([weights @ moments for weights in ranges]),
            left_out_km2=float(areas[one_period].sum()),
            range_left_out_km2=float(areas[one_period] @ (np.fmax(*binaries[:, one_period]) == 1)),
            uncovered_km2=float(areas[one_period] @ (binaries[0, one_period] == 1)),
            outside_km2=((suitable > binaries) & ~np.isnan(classes)) @ areas,
        )

    @property
    def lost_km2(self) -> float:
        return float(self.areas_km2[LOST])

    @property
    def gained_km2(self) -> float:
        return float(self.areas_km2[GAINED])

    @property
    def kept_km2(self) -> float:
        return float(self.areas_km2[KEPT])

    @property
    def current_km2(self) -> float:
        return self.kept_km2 + self.lost_km2

    @property
    def future_km2(self) -> float:
        return self.kept_km2 + self.gained_km2

    @property
    def elsewhere_km2(self) -> float:
        return float(self.outside_km2[0])

    @property
    def lost_share(self) -> float:
        return self.lost_km2 / self.current_km2 if self.current_km2 else np.nan

    @property
    def rci(self) -> float:
        """The range change index, future / current - 1. NaN if there is no current range."""
        return self.future_km2 / self.current_km2 - 1 if self.current_km2 else np.nan

    @property
    def centroids(self) -> tuple[tuple[float, float], tuple[float, float]] | None:
        """Longitude and latitude of the current and future centres, unless a range is empty."""
        if not (self.current_km2 and self.future_km2):
            return None
        current, future = self.moments[KEPT] + self.moments[[LOST, GAINED]]
        return geodesy.lonlat_of(current), geodesy.lonlat_of(future)

    @property
    def shift_km(self) -> float:
        return self.shifts()["shift_km"]

    @property
    def shift_bearing(self) -> float:
        """Degrees clockwise from north. NaN if the centre does not move."""
        return self.shifts()["shift_bearing"]

    def sizes(self) -> dict[str, float]:
        """The areas, the index and the share lost."""
        names = "current_km2", "future_km2", "lost_km2", "kept_km2", "gained_km2", "rci"
        return {name: getattr(self, name) for name in (*names, "lost_share")}

    def shifts(self, by_score: bool = True) -> dict[str, float]:
        """How far the centre moves. `by_score` weights the centres of `north_km` and `east_km`."""
        plain = geodesy.shift_between(self.moments[KEPT] + self.moments[[LOST, GAINED]])
        weighted = geodesy.shift_between(self.weighted_moments)
        names = "shift_km", "shift_bearing", "weighted_shift_km", "weighted_shift_bearing"
        values = *plain[:2], *weighted[:2], *(weighted if by_score else plain)[2:]
        return dict(zip((*names, "north_km", "east_km"), values, strict=True))

    def row(self) -> dict[str, float]:
        """The columns of a table of range changes."""
        row = self.sizes() | {"rci_no_dispersal": 0 - self.lost_share} | self._novelty()
        row |= zip(
            ("elsewhere_km2", "future_elsewhere_km2"), self.outside_km2.tolist(), strict=True
        )
        return (
            row
            | {"left_out_km2": self.left_out_km2, "uncovered_km2": self.uncovered_km2}
            | self.shifts()
        )

    def _novelty(self) -> dict[str, float]:
        return {}


def check_cover(change: RangeChange, future: str) -> None:
    """Refuse a future that lacks so much of the present range that its totals would mislead."""
    whole = change.current_km2 + change.uncovered_km2
    if change.uncovered_km2 > _MOST_UNCOVERED * whole:
        raise InputError(
            f"{future} has no data for {change.uncovered_km2 / whole:.0%} of the present range. It "
            "may be cropped, masked or on a coarser coast; use a future that covers the range, "
            "downscale it, or give a baseline that is masked to the same cells."
        )
