"""The ground from which records are fetched: a study area, or the surroundings of some records."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import NearestSites, Points
from sdm_engine.prepare.region.spread import RecordSpread
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.sources.gbif.boxes import Box, covering

_BOXES = 32
_LATTICE = 9
_KM_PER_DEGREE = 111.7
# The layers are not known yet, and a fit widens its region by some cells. These cells are coarse.
_CELLS_IN_SPREAD, _LEAST_CELL_KM = 20, 5


class Region(Protocol):
    def holds(self, points: Points) -> Flags: ...

    def touches(self, box: Box) -> bool:
        """Whether some of a box may be in the region."""


def boxes_of(region: Region) -> list[Box]:
    return covering(region.touches, _BOXES)


@dataclass(frozen=True, eq=False)
class Surroundings:
    sites: NearestSites
    km: float

    @classmethod
    def of(cls, records: Points) -> "Surroundings":
        spread = RecordSpread.of(records)
        cell_km = max(spread.km / _CELLS_IN_SPREAD, _LEAST_CELL_KM)
        return cls(NearestSites(records.take(~spread.strays)), spread.region_km(cell_km))

    def holds(self, points: Points) -> Flags:
        return self.sites.distances_km(points) <= self.km

    def touches(self, box: Box) -> bool:
        # No place in the box is further than this from its lattice.
        step = np.hypot(box.east - box.west, box.north - box.south) / (_LATTICE - 1)
        reach_km = self.km + _KM_PER_DEGREE * step / 2
        return bool(self.sites.distances_km(box.lattice(_LATTICE)).min() <= reach_km)


@dataclass(frozen=True, eq=False)
class Polygons:
    """A study area, and a copy in degrees that is a little larger."""

    area: StudyArea
    in_degrees: StudyArea

    @classmethod
    def of(cls, area: StudyArea) -> "Polygons":
        if area.crs is None:
            raise InputError(f"{area.name} has no CRS; assign it the one that it really has.")
        if geodesy.same_crs(area.crs, geodesy.LONLAT):
            return cls(area, area)
        return cls(area, StudyArea(_boxes_in_degrees(area), geodesy.LONLAT))

    def holds(self, points: Points) -> Flags:
        return self.area.holds(points)

    def touches(self, box: Box) -> bool:
        return bool(self.in_degrees.meets(np.array([box], np.float64))[0])


def _boxes_in_degrees(area: StudyArea) -> np.ndarray:
    """Cover a projected area with small tiles, since a tile is easy to carry over a seam."""
    import shapely

    west, south, east, north = area.shape.bounds
    x, y = np.meshgrid(np.linspace(west, east, 65), np.linspace(south, north, 65))
    tiles = np.stack([x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]], -1).reshape(-1, 4)
    tiles = tiles[area.meets(tiles)]
    corners = Points(tiles[:, [0, 0, 2, 2]].ravel(), tiles[:, [1, 3, 1, 3]].ravel(), area.crs)
    corners = corners.to(geodesy.LONLAT)
    on_earth = corners.located.reshape(-1, 4).all(axis=1)
    if not on_earth.all():
        return np.array([shapely.box(-180, -90, 180, 90)])
    lon, lat = corners.x.reshape(-1, 4), corners.y.reshape(-1, 4)
    lon = lon[:, :1] + (lon - lon[:, :1] + 180) % 360 - 180
    # Half a tile more on each side allows for bent edges, and takes in a pole.
    wide, high = np.ptp(lon, axis=1) / 2, np.ptp(lat, axis=1) / 2
    return np.asarray(
        shapely.box(lon.min(1) - wide, lat.min(1) - high, lon.max(1) + wide, lat.max(1) + high)
    )
