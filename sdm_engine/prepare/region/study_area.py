"""The polygons within which a model looks, in any CRS and across the antimeridian."""

import json
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError, OutputError
from sdm_engine.base.reprs import short_repr
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import read_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.rows import Row
from sdm_engine.data.tables import Table

MOST_VERTICES = 20_000_000

# A `StudyArea`, a table of polygons, a vector file, or one or several shapely geometries.
AreaLike = Any

_GEOJSON = (".geojson", ".json")
# About a centimetre. A record that is a corner of a hull must survive a change of CRS.
_EDGE_DEGREES, _EDGE_METRES = 1e-7, 0.01


@dataclass(frozen=True, eq=False)
class StudyArea:
    """Shapely polygons, which may overlap. A CRS of None agrees with that of any points.

    Places are moved into the polygons' CRS, so that no edge is bent by reprojection.
    """

    polygons: np.ndarray
    crs: str | None
    name: str = "the study area"
    path: str = ""
    # A prepared geometry builds its index as it is used, so threads cannot share it.
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)
    _merged: list[Any] = field(default_factory=list, repr=False)

    __repr__ = short_repr

    @property
    def shape(self) -> Any:
        """All the polygons as one geometry."""
        import shapely

        with self._lock:
            if not self._merged:
                self._merged.append(shapely.union_all(self.polygons))
                shapely.prepare(self._merged[0])
        return self._merged[0]

    @property
    def _turns(self) -> tuple[int, ...]:
        return (0, -360, 360) if geodesy.in_degrees(self.crs) else (0,)

    def covers(self, points: Points) -> Flags:
        """Which points lie inside or on an edge."""
        import shapely

        points, shape = points.to(self.crs), self.shape
        west, south, east, north = shape.bounds
        inside, y = np.zeros(len(points), bool), points.y
        for x in (points.x + turn for turn in self._turns):
            near = np.flatnonzero((x >= west) & (x <= east) & (y >= south) & (y <= north))
            with self._lock:
                inside[near] |= shapely.intersects_xy(shape, x[near], y[near])
        return inside

    def holds(self, records: Points) -> Flags:
        """Which records lie inside, allowing for the rounding of one that is meant for an edge."""
        inside = self.covers(records)
        rest = np.flatnonzero(~inside & records.to(self.crs).located)
        inside[rest] = self.meets(self._boxes(records.take(rest)))
        return inside

    def meets(self, boxes: Floats) -> Flags:
        """Which boxes (rows of west, south, east and north, in this CRS) touch the area."""
        import shapely

        shape, touching = self.shape, np.zeros(len(boxes), bool)
        limits = np.array(shape.bounds)
        for moved in (boxes + np.array([turn, 0, turn, 0]) for turn in self._turns):
            near = ((moved[:, :2] <= limits[2:]) & (moved[:, 2:] >= limits[:2])).all(axis=1)
            with self._lock:
                touching[near] |= shapely.intersects(shape, shapely.box(*moved[near].T))
        return touching

    def holding(self, records: Points) -> "StudyArea":
        """Only the polygons that hold one of these records."""
        import shapely

        boxes = self._boxes(records.take(records.to(self.crs).located))
        moved = np.vstack([boxes + np.array([turn, 0, turn, 0]) for turn in self._turns])
        pairs = shapely.STRtree(shapely.box(*moved.T)).query(self.polygons, "intersects")
        if not pairs.size:
            raise InputError(
                f"No polygon of {self.name} holds a record; check the CRS of both layers."
            )
        return StudyArea(self.polygons[np.unique(pairs[0])], self.crs)

    def _boxes(self, points: Points) -> Floats:
        points = points.to(self.crs)
        edge = _EDGE_DEGREES if geodesy.in_degrees(self.crs) else _EDGE_METRES
        return np.column_stack([points.x - edge, points.y - edge, points.x + edge, points.y + edge])

    @property
    def vertices(self) -> Points:
        import shapely

        x, y = shapely.get_coordinates(self.shape).T
        return Points(x, y, self.crs)

    @property
    def area_km2(self) -> float:
        """The area on the ellipsoid. Without a CRS, map units count as metres."""
        import shapely

        if self.crs is None:
            return float(self.shape.area / 1e6)
        total = 0.0
        for polygon in shapely.get_parts(self.shape):
            # An edge is straight on the map, which a long geodesic is not.
            polygon = shapely.segmentize(polygon, polygon.length / 4000)
            for index, ring in enumerate(shapely.get_rings(polygon)):
                x, y = shapely.get_coordinates(ring)[:: 1 if ring.is_ccw else -1].T
                total += geodesy.ring_area_km2(Points(x, y, self.crs)) * (-1 if index else 1)
        return total


def as_study_area(source: AreaLike, crs: str = "") -> StudyArea:
    """Read polygons. With no stated CRS they are EPSG:4326 if they fit in degrees, else `crs`."""
    import shapely

    if isinstance(source, StudyArea):
        return source
    name, path = "the study area", ""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() not in _GEOJSON:
        source = read_table(source)
    if isinstance(source, Table):
        name, path, stated = source.name, source.path, source.shapes and source.shapes.crs
        shapes = list(shapely.from_wkb(source.shapes.wkb)) if source.shapes else []
    elif isinstance(source, str | os.PathLike):
        name, path = Path(source).name, os.fspath(source)
        shapes, stated = _read_geojson(Path(source))
    else:
        # A GeoDataFrame keeps its shapes and their CRS under these names.
        stated, source = getattr(source, "crs", None), getattr(source, "geometry", source)
        shapes = list(source) if isinstance(source, Iterable) else [source]
    polygons = np.array([item for item in shapes if isinstance(item, shapely.Geometry)], object)
    if (count := shapely.get_num_coordinates(polygons).sum()) > MOST_VERTICES:
        raise InputError(
            f"{name} has {count:,} vertices and the limit is {MOST_VERTICES:,}; simplify it."
        )
    if not np.isfinite(shapely.get_coordinates(polygons)).all():
        raise InputError(f"{name} has a vertex with no finite coordinates; repair or redraw it.")
    polygons = np.array([only_polygons(item) for item in shapely.make_valid(polygons)], object)
    polygons = polygons[shapely.area(polygons) > 0]
    if not polygons.size:
        raise InputError(f"There is no polygon in {name}; give polygons, and check any filter.")
    if not stated and np.abs(shapely.total_bounds(polygons)).max() <= 360:
        stated = geodesy.LONLAT
    return StudyArea(polygons, str(stated or crs) or None, name, path)


def only_polygons(shape: Any) -> Any:
    """Drop the lines and points that repairing or cutting a polygon can leave."""
    import shapely

    if shape.geom_type in ("Polygon", "MultiPolygon"):
        return shape
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _read_geojson(path: Path) -> tuple[list[Any], str | None]:
    from shapely.errors import ShapelyError
    from shapely.geometry import shape

    try:
        content = json.loads(path.read_bytes())
        items = [item.get("geometry", item) for item in content.get("features", [content])]
        crs = (content.get("crs") or {}).get("properties", {}).get("name")
        return [shape(item) for item in items if item], crs
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except (ValueError, TypeError, LookupError, AttributeError, ShapelyError) as error:
        raise InputError(f"{path.name} is not valid GeoJSON; export it again.") from error


def check_geojson_name(path: Path) -> None:
    if path.suffix.lower() not in _GEOJSON:
        raise OutputError(f"Polygons are written as GeoJSON; end '{path.name}' in .geojson.")


def write_geojson(path: Path, area: StudyArea) -> None:
    write_features(path, [(area.shape, {"area_km2": area.area_km2})], area.crs)


def write_features(path: Path, features: Iterable[tuple[Any, Row]], crs: str | None) -> None:
    """Write shapes and their values. A CRS other than EPSG:4326 is named as GDAL reads it."""
    items = [
        {"type": "Feature", "properties": row, "geometry": shape.__geo_interface__}
        for shape, row in features
    ]
    content: dict[str, object] = {"type": "FeatureCollection", "features": items}
    if crs and not geodesy.same_crs(crs, geodesy.LONLAT):
        content["crs"] = {"type": "name", "properties": {"name": crs}}
    path.write_text(json.dumps(content), encoding="utf-8")
