"""The box of longitudes and latitudes that a forecast needs."""

import math
from typing import NamedTuple

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.raster.grid import Grid

# The Earth's least radius of curvature, so that no margin falls short.
_RADIUS_KM = 6335.4
# A gap in longitude that is narrower than this is not worth a seam.
_LEAST_GAP_DEGREES = 10


class Extent(NamedTuple):
    """In degrees. Across the antimeridian, `east` is above 180."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, points: Points, margin_km: float) -> "Extent":
        """The smallest box that holds everything within a distance of some points in degrees."""
        angle = margin_km / _RADIUS_KM
        south, north = points.y.min() - math.degrees(angle), points.y.max() + math.degrees(angle)
        if south <= -90 or north >= 90:
            return cls(-180, max(south, -90), 180, min(north, 90))
        half = np.degrees(np.arcsin(math.sin(angle) / np.cos(np.radians(points.y))))
        starts = (points.x - half + 180) % 360 - 180
        order = np.argsort(starts)
        starts, stops = starts[order], (starts + 2 * half)[order]
        # How far east the earlier points cover, counting those that come round the globe.
        covered = np.maximum.accumulate(np.r_[stops.max() - 360, stops[:-1]])
        first = int(np.argmax(starts - covered))
        if starts[first] - covered[first] < _LEAST_GAP_DEGREES:
            return cls(-180, south, 180, north)
        return cls(starts[first], south, covered[first] + 360, north)

    def cells(self, cell_degrees: float) -> float:
        return (self.east - self.west) * (self.north - self.south) / cell_degrees**2

    def on(self, lattice: Grid) -> Grid:
        """The cells of a lattice that the box touches. It goes on beyond a lattice's own edges."""
        size = lattice.cell_width
        left = math.floor((self.west - lattice.west) / size)
        top = math.floor((lattice.north - self.north) / size)
        width = min(math.ceil((self.east - lattice.west) / size) - left, round(360 / size))
        height = math.ceil((lattice.north - self.south) / size) - top
        west, north = lattice.west + left * size, lattice.north - top * size
        return Grid(west, north, size, size, max(width, 1), max(height, 1), geodesy.LONLAT)

    def __str__(self) -> str:
        west, east = (lon - 360 * (lon > 180.01) for lon in (self.west, self.east))
        across = [f"{abs(lon):.1f}° {'WE'[int(lon >= 0)]}" for lon in (west, east)]
        up = [f"{abs(lat):.1f}° {'SN'[int(lat >= 0)]}" for lat in (self.south, self.north)]
        return f"{' to '.join(across)} and {' to '.join(up)}"


def outline_of(area: StudyArea) -> Points:
    """Points in degrees along an area's edges, and any pole that it holds."""
    import shapely

    if area.crs is None:
        raise InputError(f"The coordinates of {area.name} have no CRS; set their CRS.")
    west, south, east, north = area.shape.bounds
    edges = shapely.segmentize(area.shape, max(east - west, north - south) / 500)
    x, y = shapely.get_coordinates(edges).T
    points = Points(x, y, area.crs).to(geodesy.LONLAT)
    points = points.take(points.located & (np.abs(points.y) <= 90.1))
    if not len(points):
        raise InputError(f"No part of {area.name} lies on the globe; check its CRS.")
    poles = Points(np.zeros(2), np.array([-90.0, 90.0]), geodesy.LONLAT)
    poles = poles.take(area.covers(poles))
    return Points(np.r_[points.x, poles.x], np.r_[points.y, poles.y], geodesy.LONLAT)
