"""What a range loses, keeps and gains between two periods, and how far its centre moves."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.data import geodesy
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.writer import MapClass

ABSENT, LOST, GAINED, KEPT = range(4)
CHANGE_CLASSES = (
    MapClass(ABSENT, "Unsuitable in both", "#ebebeb"),
    MapClass(LOST, "Lost", "#d55e00"),
    MapClass(GAINED, "Gained", "#0072b2"),
    MapClass(KEPT, "Kept", "#e6c84a"),
)
BINARY_CLASSES = (MapClass(0, "Unsuitable", "#ebebeb"), MapClass(1, "Suitable", "#1b7837"))


def binary(scores: Singles, threshold: float) -> Singles:
    """1 where score >= threshold in float32, else 0, and NaN where there is no score."""
    return np.where(np.isnan(scores), scores, scores >= np.float32(threshold))


def change_classes(current: Singles, future: Singles) -> Singles:
    """The class of each cell of two binary maps; NaN unless both have data."""
    return current * LOST + future * GAINED


@dataclass(frozen=True, eq=False)
class RangeChange:
    """Totals over the cells with data in both periods. Tiles' totals add up.

    `moments` (4, 3) holds each class's area-weighted sum of directions from the Earth's centre.
    `left_out_km2` is the area with data in one period only, `range_left_out_km2` its suitable part.
    """

    areas_km2: Floats
    moments: Floats
    left_out_km2: float = 0.0
    range_left_out_km2: float = 0.0

    @classmethod
    def nothing(cls) -> "RangeChange":
        return cls(np.zeros(4), np.zeros((4, 3)))

    @classmethod
    def of(cls, current: Singles, future: Singles, grid: Grid, tile: Tile) -> "RangeChange":
        """The totals of one tile of two binary maps (height, width)."""
        if np.isnan(current).all() and np.isnan(future).all():
            return cls.nothing()
        classes, areas = change_classes(current, future), grid.areas_km2(tile)
        totals = np.array([areas.sum(where=classes == code) for code in range(4)])
        moments = np.zeros((4, 3))
        codes = [code for code in (LOST, GAINED, KEPT) if totals[code]]
        if codes:
            moments[codes] = grid.moments(tile, [areas * (classes == code) for code in codes])
        lone = np.isnan(current) != np.isnan(future)
        suitable = lone & (np.fmax(current, future) == 1)
        return cls(totals, moments, float(areas.sum(where=lone)), float(areas.sum(where=suitable)))

    def __add__(self, other: "RangeChange") -> "RangeChange":
        return RangeChange(
            self.areas_km2 + other.areas_km2,
            self.moments + other.moments,
            self.left_out_km2 + other.left_out_km2,
            self.range_left_out_km2 + other.range_left_out_km2,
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
    def rci(self) -> float:
        """The range change index, future / current - 1. NaN if there is no current range."""
        return self.future_km2 / self.current_km2 - 1 if self.current_km2 else np.nan

    @property
    def centroids(self) -> tuple[tuple[float, float], tuple[float, float]] | None:
        """Longitude and latitude of the current and future centres, unless a range is empty."""
        if not (self.current_km2 and self.future_km2):
            return None
        kept = self.moments[KEPT]
        return geodesy.lonlat_of(kept + self.moments[LOST]), geodesy.lonlat_of(
            kept + self.moments[GAINED]
        )

    @property
    def shift_km(self) -> float:
        return geodesy.distance_and_bearing(*self.centroids)[0] if self.centroids else np.nan

    @property
    def shift_bearing(self) -> float:
        """Degrees clockwise from north. NaN if the centre does not move."""
        if self.centroids is None or self.shift_km < 1e-9:
            return np.nan
        return geodesy.distance_and_bearing(*self.centroids)[1]
