"""Geodesic buffers and hulls of records, as polygons in longitude and latitude."""

from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.study_area import StudyArea, only_polygons

MOST_CIRCLES = 500_000

# So that a hull has an area, and holds its corners, even if the records lie in a line.
_LEAST_MARGIN_KM = 0.01
_EDGE_STEP_KM = 5
# In degrees of bearing. A chord of 5° falls 0.1% short of its circle.
_ARC_STEP = 5
_KM_PER_DEGREE = 111.2
_BATCH = 1000


def buffer_of(records: Points, distance_km: float, progress: Progress) -> StudyArea:
    """Everywhere within a distance of a record, to within 1% of that distance."""
    import shapely

    lonlat = records.to(geodesy.LONLAT)
    # Records this close share a circle. Sorting them also puts neighbours in one batch.
    boxes = np.floor(geodesy.positions_km(lonlat) / (distance_km / 200))
    lonlat = lonlat.take(np.unique(boxes, axis=0, return_index=True)[1])
    if len(lonlat) > MOST_CIRCLES:
        raise InputError(
            f"The buffer needs {len(lonlat):,} circles and the limit is {MOST_CIRCLES:,}; thin "
            "the records, or use a hull."
        )
    parts = []
    for start in range(0, len(lonlat), _BATCH):
        progress.update(start / len(lonlat))
        centres = zip(lonlat.x[start:][:_BATCH], lonlat.y[start:][:_BATCH], strict=True)
        parts.append(shapely.union_all([_circle(*centre, distance_km) for centre in centres]))
    return StudyArea(np.array([shapely.union_all(parts)], object), geodesy.LONLAT)


def hull_of(records: Points, margin_km: float) -> StudyArea:
    """The convex hull on the globe, whose edges are great circles, with a geodesic margin."""
    import shapely

    lonlat, margin_km = records.to(geodesy.LONLAT), max(margin_km, _LEAST_MARGIN_KM)
    corners = _corners(lonlat.in_space())
    if len(corners) == 1:
        shape = _circle(lonlat.x[0], lonlat.y[0], margin_km)
    else:
        shape = _polygon(*_offset(_points_along(corners), margin_km))
    # Beside a pole, an edge that is straight in degrees can cut a record off.
    missed = lonlat.take(~StudyArea(np.array([shape], object), geodesy.LONLAT).covers(lonlat))
    circles = [_circle(*centre, margin_km) for centre in zip(missed.x, missed.y, strict=True)]
    return StudyArea(np.array([shapely.union_all([shape, *circles])], object), geodesy.LONLAT)


def hull_area_km2(records: Points) -> float:
    """The area of the convex hull on the ellipsoid; NaN if the records span over a hemisphere."""
    try:
        corners = _corners(records.in_space())
    except InputError:
        return np.nan
    if len(corners) < 3:
        return 0.0
    lon, lat = np.transpose([geodesy.lonlat_of(corner) for corner in corners[::-1]])
    area = geodesy.ring_area_km2(Points(lon, lat, geodesy.LONLAT))
    # On the ellipsoid a sliver can turn inside out, and no hull holds most of the Earth.
    earth = geodesy.band_areas_km2(np.array([-90.0, 90.0]), 360).item()
    return min(area, earth - area)


def _corners(directions: Floats) -> Floats:
    """The hull's corners, clockwise. The gnomonic projection makes great circles straight."""
    import shapely
    from scipy.optimize import nnls

    # The point of the vectors' hull that is nearest the origin is the centre of the least cap.
    system = np.vstack([directions.T, np.ones(len(directions))])
    centre = nnls(system, np.array([0, 0, 0, 1.0]))[0] @ directions
    if np.linalg.norm(centre) < 1e-3:
        raise InputError(
            "The records span more than a hemisphere, so they have no hull; use a buffer, or "
            "the polygons that hold them."
        )
    centre /= np.linalg.norm(centre)
    right = np.cross(np.eye(3)[np.argmin(np.abs(centre))], centre)
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(centre, right)])
    flat = np.round(directions @ axes.T / (directions @ centre)[:, None], 9)
    hull = shapely.convex_hull(shapely.multipoints(flat))
    ring = shapely.get_coordinates(hull)
    if hull.geom_type == "Polygon":
        ring = ring[:-1][:: -1 if hull.exterior.is_ccw else 1]
    corners = centre + ring @ axes
    return corners / np.linalg.norm(corners, axis=1, keepdims=True)


def _points_along(corners: Floats) -> tuple[Floats, Floats]:
    """Longitudes and latitudes at short steps along the great circles between corners."""
    parts = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        angle = 2 * np.arcsin(np.linalg.norm(end - start) / 2)
        count = int(np.degrees(angle) * _KM_PER_DEGREE / _EDGE_STEP_KM) + 1
        angles = angle * np.arange(count)[:, None] / count
        parts.append(np.sin(angle - angles) * start + np.sin(angles) * end)
    x, y, z = np.vstack(parts).T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def _offset(ring: tuple[Floats, Floats], distance_km: float) -> tuple[Floats, Floats]:
    """The line at a distance outside a convex clockwise ring, with an arc at each corner."""
    import pyproj

    lon, lat = ring
    out, back, _ = pyproj.Geod(ellps="WGS84").inv(lon, lat, np.roll(lon, -1), np.roll(lat, -1))
    arriving = np.roll(back, 1) + 180
    turns = (out - arriving + 90) % 360 - 90
    counts = np.where(turns > 0.1, np.ceil(turns) + 1, 1).astype(np.int64)
    owners = np.repeat(np.arange(len(lon)), counts)
    shares = np.concatenate([np.linspace(0, 1, count) for count in counts])
    bearings = arriving[owners] - 90 + shares * turns[owners]
    return geodesy.destinations(lon[owners], lat[owners], bearings, distance_km)


def _circle(lon: float, lat: float, radius_km: float) -> Any:
    # Lines that are straight in degrees bend sharply near a pole.
    near_pole = (90 - abs(lat)) * _KM_PER_DEGREE < 3 * radius_km
    bearings = np.arange(0.0, 360, _ARC_STEP / 10 if near_pole else _ARC_STEP)
    centre = np.full(len(bearings), lon), np.full(len(bearings), lat)
    return _polygon(*geodesy.destinations(*centre, bearings, radius_km))


def _polygon(lon: Floats, lat: Floats) -> Any:
    """The inside of a clockwise ring, cut at the antimeridian and closed over any pole."""
    import shapely

    lon, lat = np.unwrap(np.r_[lon, lon[0]], period=360), np.r_[lat, lat[0]]
    winding = round((lon[-1] - lon[0]) / 360)
    # Whole turns must add exactly, so that the two ends meet with no gap between them.
    lon = np.round(lon * 2**30) / 2**30
    lon[-1] = lon[0] + 360 * winding
    # A ring that runs anticlockwise on the map has the rest of the world inside it.
    holds_both_poles = not winding and np.diff(lon) @ (lat[1:] + lat[:-1] - 2 * lat[0]) < 0
    if winding:
        lon, lat = np.r_[lon, lon[-1], lon[0]], np.r_[lat, -90 * winding, -90 * winding]
    shape = only_polygons(shapely.make_valid(shapely.polygons(np.column_stack([lon, lat]))))
    if holds_both_poles or np.abs(lon).max() > 180:
        world = shapely.box(-180, -90, 180, 90)
        copies = [shapely.transform(shape, np.array([turn, 0]).__add__) for turn in (-360, 0, 360)]
        shape = shapely.union_all(copies)
        shape = only_polygons(world - shape if holds_both_poles else world & shape)
    return shape
