"""Boxes of longitude and latitude, which never cross the antimeridian and never share a record."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points

# GBIF rounds coordinates to six decimals, so none lies on an edge that ends in half of the sixth.
_HALF_DIGIT = 5e-7
_LEAST_DEGREES = 0.005


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    @property
    def area_km2(self) -> float:
        latitudes = np.array([self.south, self.north])
        return float(geodesy.band_areas_km2(latitudes, self.east - self.west)[0])

    @property
    def can_be_halved(self) -> bool:
        return max(self.east - self.west, self.north - self.south) > _LEAST_DEGREES

    def halves(self) -> tuple["Box", "Box"]:
        """Cut across the side that is longer on the ground."""
        lon = round((self.west + self.east) / 2, 6) + _HALF_DIGIT
        lat = round((self.south + self.north) / 2, 6) + _HALF_DIGIT
        if (self.east - self.west) * np.cos(np.radians(lat)) > self.north - self.south:
            return self._replace(east=lon), self._replace(west=lon)
        return self._replace(north=lat), self._replace(south=lat)

    def lattice(self, side: int) -> Points:
        """Points in rows and columns, from edge to edge."""
        lon, lat = np.meshgrid(
            np.linspace(self.west, self.east, side), np.linspace(self.south, self.north, side)
        )
        return Points(lon.ravel(), lat.ravel(), geodesy.LONLAT)


WORLD = Box(-180, -90, 180, 90)


def covering(touches: Callable[[Box], bool], count: int) -> list[Box]:
    """About `count` boxes that together cover a region."""
    boxes = [WORLD]
    while 0 < len(boxes) < count:
        largest = max(boxes, key=lambda box: box.area_km2)
        if not largest.can_be_halved:
            break
        boxes.remove(largest)
        boxes += filter(touches, largest.halves())
    return boxes
