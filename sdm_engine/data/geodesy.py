"""Coordinates, areas and distances on the WGS84 ellipsoid, in any CRS.

Every use of a pyproj CRS goes through `on_python_thread`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.reprs import short_repr
from sdm_engine.base.threads import on_python_thread

if TYPE_CHECKING:
    import pyproj

LONLAT = "EPSG:4326"
MEAN_RADIUS_KM = 6371.0088

_EQUATOR_RADIUS_KM = 6378.137
_FLATTENING = 1 / 298.257223563
_ECCENTRICITY_2 = _FLATTENING * (2 - _FLATTENING)


@lru_cache(maxsize=64)
def _parsed(crs: str) -> "pyproj.CRS":
    import pyproj

    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"'{crs[:60]}' is not a CRS; give a code such as EPSG:4326.") from error


@on_python_thread
def crs_text(crs: object) -> str | None:
    """A CRS in any form that pyproj takes, such as 4326 or an object, as text."""
    if crs is None or isinstance(crs, str):
        return crs
    import pyproj

    try:
        return pyproj.CRS.from_user_input(crs).to_string()
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{crs!r:.60} is not a CRS; give a code such as EPSG:4326.") from error


@on_python_thread
def crs_name(crs: str | None) -> str:
    return "no CRS" if crs is None else _parsed(crs).name


@lru_cache(maxsize=64)
@on_python_thread
def in_degrees(crs: str | None) -> bool:
    """Whether coordinates are longitude and latitude in degrees."""
    if crs is None or not _parsed(crs).is_geographic:
        return False
    return bool(np.isclose(_parsed(crs).axis_info[0].unit_conversion_factor, np.pi / 180))


@lru_cache(maxsize=64)
@on_python_thread
def same_crs(first: str | None, second: str | None) -> bool:
    if first == second or first is None or second is None:
        return first == second
    return _parsed(first).equals(_parsed(second), ignore_axis_order=True)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> "pyproj.Transformer":
    import pyproj

    try:
        return pyproj.Transformer.from_crs(_parsed(source), _parsed(target), always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"Coordinates cannot be converted from {crs_name(source)} to {crs_name(target)}; "
            "assign each layer the CRS that it really has."
        ) from error


@dataclass(frozen=True, eq=False)
class Points:
    """Locations, east then north. NaN is a missing location; a CRS of None is unknown."""

    x: Floats
    y: Floats
    crs: str | None

    __repr__ = short_repr

    def __len__(self) -> int:
        return len(self.x)

    @property
    def located(self) -> Flags:
        return np.isfinite(self.x) & np.isfinite(self.y)

    def take(self, rows: Flags | Integers) -> "Points":
        return Points(self.x[rows], self.y[rows], self.crs)

    @on_python_thread
    def to(self, crs: str | None) -> "Points":
        """The same places in another CRS; infinite where that CRS cannot hold them.

        Where either CRS is unknown, the coordinates are taken to agree.
        """
        if self.crs is None or crs is None or same_crs(self.crs, crs):
            return Points(self.x, self.y, crs or self.crs)
        # pyproj mistakes an array of one element for a number.
        pairs = (self.x.tolist(), self.y.tolist()) if self.x.size == 1 else (self.x, self.y)
        x, y = (np.asarray(part) for part in _transformer(self.crs, crs).transform(*pairs))
        return Points(np.where(self.located, x, np.nan), np.where(self.located, y, np.nan), crs)

    def in_space(self) -> Floats:
        """Unit vectors (rows, 3), whose chords rank distances with no seam; (x, y, 0) if no CRS."""
        if self.crs is None:
            return np.column_stack([self.x, self.y, np.zeros(len(self))])
        lonlat = self.to(LONLAT)
        return directions(lonlat.x, lonlat.y)


def directions(lon: Floats, lat: Floats) -> Floats:
    """Unit vectors (..., 3) of the vertical at each place."""
    lon, lat = np.radians(lon), np.radians(lat)
    parts = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def lonlat_of(direction: Floats) -> tuple[float, float]:
    """Where a vector of any length points: the centroid, if it is a sum of `directions`."""
    x, y, z = direction
    return float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y))))


def distance_and_bearing(
    start: tuple[float, float], end: tuple[float, float]
) -> tuple[float, float]:
    """The geodesic's length in km, and its first bearing in degrees clockwise from north."""
    import pyproj

    bearing, _, metres = pyproj.Geod(ellps="WGS84").inv(*start, *end)
    return metres / 1000, bearing % 360


def shift_between(moments: Floats) -> tuple[float, float, float, float]:
    """The km and bearing between two sums of `directions` (2, 3), and the km north and east."""
    if not moments.any(axis=1).all():
        return np.nan, np.nan, np.nan, np.nan
    km, bearing = distance_and_bearing(*map(lonlat_of, moments))
    north, east = km * np.cos(np.radians(bearing)), km * np.sin(np.radians(bearing))
    return km, bearing if km > 1e-9 else np.nan, float(north), float(east)


def band_areas_km2(latitudes: Floats, width_degrees: float) -> Floats:
    """The exact areas between successive parallels, over a stretch of longitude."""
    sine = np.sin(np.radians(np.clip(latitudes, -90, 90)))
    eccentricity = np.sqrt(_ECCENTRICITY_2)
    zone = sine / (1 - _ECCENTRICITY_2 * sine**2) + np.arctanh(eccentricity * sine) / eccentricity
    scale = _EQUATOR_RADIUS_KM**2 * (1 - _ECCENTRICITY_2) * np.radians(abs(width_degrees)) / 2
    return scale * np.abs(np.diff(zone))


def mesh_areas_km2(corners: Floats) -> Floats:
    """The areas of cells, from the `directions` (rows + 1, columns + 1, 3) of their corners.

    Each cell counts as flat, which is within 0.01% up to 100 km across.
    """
    places = _on_ellipsoid(corners)
    normals = np.cross(places[1:, 1:] - places[:-1, :-1], places[1:, :-1] - places[:-1, 1:])
    return np.linalg.norm(normals, axis=-1) / 2


def _on_ellipsoid(verticals: Floats) -> Floats:
    radius = _EQUATOR_RADIUS_KM / np.sqrt(1 - _ECCENTRICITY_2 * verticals[..., 2:] ** 2)
    return radius * verticals * np.array([1, 1, 1 - _ECCENTRICITY_2])


def positions_km(points: Points) -> Floats:
    """Places (rows, 3) from the Earth's centre, NaN if unknown. With no CRS, units are metres."""
    with np.errstate(invalid="ignore"):
        places = points.in_space()
    return places / 1000 if points.crs is None else _on_ellipsoid(places)


def destinations(
    lon: Floats, lat: Floats, bearings: Floats, distance_km: float
) -> tuple[Floats, Floats]:
    """Where geodesics of one length end."""
    import pyproj

    metres = np.full(len(lon), 1000 * distance_km)
    return pyproj.Geod(ellps="WGS84").fwd(lon, lat, bearings, metres)[:2]


def ring_area_km2(ring: Points) -> float:
    """The area inside an anticlockwise ring of geodesics, even if it is most of the Earth."""
    import pyproj

    ring = ring.to(LONLAT)
    area = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(ring.x, ring.y)[0] / 1e6
    earth = band_areas_km2(np.array([-90.0, 90.0]), 360).item()
    # Areas wrap at half of the Earth's, so a ring around all of it gives 0, as a sliver does.
    if abs(area) < 1e-3:
        return earth if np.ptp(ring.y) > 179 else abs(area)
    return area % earth


class NearestSites:
    """Geodesic distances to the nearest of some sites."""

    def __init__(self, sites: Points) -> None:
        from scipy.spatial import KDTree

        self._sites = sites.to(LONLAT) if sites.crs else sites
        self._tree = KDTree(positions_km(self._sites))

    def distances_km(self, points: Points, reach_km: float = np.inf) -> Floats:
        """Each point's distance. Infinite for an unknown place, and perhaps beyond `reach_km`."""
        import pyproj

        points = points.to(self._sites.crs)
        distances = np.full(len(points), np.inf)
        known = np.flatnonzero(points.located)
        # A chord is never longer than its geodesic.
        distances[known], nearest = self._tree.query(
            positions_km(points.take(known)), distance_upper_bound=reach_km
        )
        reached = np.isfinite(distances[known])
        if self._sites.crs is not None:
            start, end = points.take(known[reached]), self._sites.take(nearest[reached])
            # pyproj mistakes an array of one element for a number.
            ends = (np.r_[axis, 0, 0] for axis in (start.x, start.y, end.x, end.y))
            distances[known[reached]] = pyproj.Geod(ellps="WGS84").inv(*ends)[2][:-2] / 1000
        return distances
