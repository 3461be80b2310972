"""The records' extent of occurrence and area of occupancy, as the IUCN Red List defines them."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.outlines import hull_area_km2

_CELL_KM = 2
# The grid is tried at this many positions along each axis.
_SHIFTS = 4
# More than the quarter cells across the whole Earth, so that a row and a column make one key.
_KEY = 2**20


@dataclass(frozen=True)
class OccupiedArea:
    """What some `records` cover. `eoo_km2` is NaN if they span more than a hemisphere."""

    records: int
    eoo_km2: float
    aoo_km2: float

    @classmethod
    def of(cls, presences: Points | None) -> "OccupiedArea | None":
        """Measure the presences; None if they are not on the globe."""
        if presences is None or presences.crs is None:
            return None
        points = presences.to(geodesy.LONLAT)
        points = points.take(points.located & (np.abs(points.y) <= 90))
        if not len(points):
            return None
        aoo = float(_fewest_cells(points) * _CELL_KM**2)
        # By definition the extent holds the occupied area, though a hull may be a line.
        return cls(len(points), float(np.maximum(hull_area_km2(points), aoo)), aoo)


def _fewest_cells(lonlat: Points) -> int:
    """Count the occupied cells of an equal-area grid around the points, where it gives fewest."""
    lon, lat = geodesy.lonlat_of(lonlat.in_space().sum(axis=0))
    flat = lonlat.to(f"+proj=laea +lon_0={lon:.0f} +lat_0={lat:.0f} +datum=WGS84")
    flat = flat.take(flat.located)
    parts = np.floor(np.array([flat.x, flat.y]) * _SHIFTS / (1000 * _CELL_KM)) + _KEY // 2
    x, y = np.divmod(np.unique((parts[0] * _KEY + parts[1]).astype(np.int64)), _KEY)
    return min(
        len(np.unique((x + east) // _SHIFTS * _KEY + (y + north) // _SHIFTS))
        for east, north in product(range(_SHIFTS), repeat=2)
    )
