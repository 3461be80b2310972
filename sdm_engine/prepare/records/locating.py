"""Where a table's rows are: its columns of coordinates, and their CRS."""

import re

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError, listing
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.angles import LATITUDE, LONGITUDE, coordinates, positions
from sdm_engine.prepare.records.fields import Fields

# Usual column names without case, accents and punctuation. An earlier group wins over a later one.
_LONGITUDES = (
    ("decimallongitude",),
    ("longitude", "lon", "long", "lng", "longitud", "langengrad", "lange", "longitudine"),
    ("ddlon", "ddlong", "londd", "longdd", "longitudedd", "xwgs84", "lonwgs84", "longitudewgs84"),
    ("longitudedeg", "longitudedegrees", "longitudee", "gpslongitude", "gpslon", "gpslong"),
)
_LATITUDES = (
    ("decimallatitude",),
    ("latitude", "lat", "latitud", "breitengrad", "breite", "latitudine"),
    ("ddlat", "latdd", "latitudedd", "ywgs84", "latwgs84", "latitudewgs84"),
    ("latitudedeg", "latitudedegrees", "latituden", "gpslatitude", "gpslat"),
)
_EASTINGS = (("x", "pointx", "xcoord", "coordx", "xcoordinate", "easting", "east", "utmx"),)
_NORTHINGS = (("y", "pointy", "ycoord", "coordy", "ycoordinate", "northing", "north", "utmy"),)
_POSITIONS = (
    ("latlon", "latlong", "latlng", "lonlat", "longlat", "latitudelongitude", "longitudelatitude"),
    ("position", "coordinates", "coords", "gps", "wkt", "geometry", "xy"),
)
COORDINATE_NAMES = sum((*_LONGITUDES, *_LATITUDES, *_EASTINGS, *_NORTHINGS, *_POSITIONS), ())


def locate(table: Table, fields: Fields) -> Points | None:
    """Where the rows are, or None if the table does not say.

    Coordinates with no stated CRS are EPSG:4326 if they fit in degrees, and else unknown.
    """
    if table.shapes is not None and not fields.x_field:
        raise InputError(
            f"{table.name} holds polygons, which only the fit tools take, with raster predictors; "
            "give points or a table."
        )
    points = table.geometry
    if points is None or fields.x_field or fields.y_field:
        points = _from_columns(table, fields)
    if points is None:
        return None
    crs = points.crs or fields.crs or None
    x, y = np.abs(points.x[points.located]), np.abs(points.y[points.located])
    # Most rows decide, so that one mistyped or swapped record cannot.
    if crs is None and x.size and np.median(np.maximum(x, y)) <= 360:
        crs = geodesy.LONLAT
    return Points(points.x, points.y, crs)


def coordinate_columns(table: Table, fields: Fields) -> list[int]:
    """The columns of X and Y, or the one that holds both, or nothing."""
    if fields.x_field and fields.x_field == fields.y_field:
        return [table.position(fields.x_field)]
    pairs = [(_LONGITUDES, _LATITUDES), (_EASTINGS, _NORTHINGS)]
    if fields.crs and not geodesy.in_degrees(fields.crs):
        pairs.reverse()
    for xs, ys in pairs:
        x = table.find(fields.x_field, xs, "longitude or X")
        y = table.find(fields.y_field, ys, "latitude or Y")
        if x is not None and y is not None:
            return [x, y]
    both = table.find("", _POSITIONS, "position")
    return [] if both is None else [both]


def _from_columns(table: Table, fields: Fields) -> Points | None:
    columns = coordinate_columns(table, fields)
    if len(columns) == 2:
        x, y = coordinates(table, columns[0], LONGITUDE), coordinates(table, columns[1], LATITUDE)
        # A GPS export may fill either the two columns or the one.
        empty = np.isnan(x) & np.isnan(y)
        both = table.find("", _POSITIONS, "position") if empty.any() else None
        if both is not None and _has_positions(table.only([both]).take(empty), 0):
            x[empty], y[empty] = positions(table.only([both]).take(empty), 0)
        return Points(x, y, None)
    if columns and (fields.x_field or _has_positions(table, columns[0])):
        x, y = positions(table, columns[0])
        return Points(x, y, None)
    return None


def unreadable(table: Table, points: Points, fields: Fields) -> Flags:
    """The rows that have no place, although their coordinates are filled in."""
    rows = ~points.located
    if not rows.any() or (table.geometry is not None and not fields.x_field):
        return np.zeros(len(table), bool)
    cells = table.only(coordinate_columns(table, fields)).take(rows)
    rows[rows] = np.all([cells.texts(k) != "" for k in range(len(cells.columns))], axis=0)
    return rows


def _has_positions(table: Table, column: int) -> bool:
    """Whether a column holds pairs of numbers. A 'position' may be 'upper slope' or a rank."""
    return any(re.search(r"\d[^\d.]+\d", text) for text in table.distinct(column)[1])


def require_points(table: Table, fields: Fields) -> Points:
    """Where the rows are, or an `InputError` if the table does not say."""
    points = locate(table, fields)
    if points is None:
        raise InputError(
            f"{table.name} has no points and no columns of coordinates that we recognise "
            f"(found: {listing(table.columns, 25)}); say which are the X and Y fields."
        )
    return points


def locate_on(table: Table, fields: Fields, crs: str | None) -> Points:
    """Where the rows are, in the CRS of some layers. Rows without a location are NaN."""
    points = require_points(table, fields)
    if points.crs is None and crs is not None and points.located.any():
        first = int(np.argmax(points.located))
        raise InputError(
            f"The coordinates in {table.name}, such as ({points.x[first]:.10g}, "
            f"{points.y[first]:.10g}) in row {table.rows[first]}, are not degrees and have no CRS, "
            f"while the layers are in {geodesy.crs_name(crs)}; set the CRS of the records."
        )
    moved = points.to(crs)
    possible = np.abs(points.y) <= 90 if geodesy.in_degrees(points.crs) else points.located
    failed = possible & points.located & ~moved.located
    if 2 * failed.sum() > points.located.sum():
        raise InputError(
            f"Row {table.rows[failed][0]} of {table.name} cannot be converted from "
            f"{geodesy.crs_name(points.crs)} to {geodesy.crs_name(crs)}; check its coordinates "
            "and the CRS of the records."
        )
    return moved
