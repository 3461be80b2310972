"""Records that lie far from the country that they name."""

import os
import re
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table

_MARGIN_DEGREES = 1.0
# EPSG's areas with these codes are the countries. Others are named as in "Peru - east of 73°W".
_COUNTRY_CODES = range(1024, 1262)
_AREAS = """SELECT code, name, west_lon, south_lat, east_lon, north_lat FROM extent
WHERE auth_name = 'EPSG' AND west_lon IS NOT NULL"""
# Records from distant territories often bear these names, or they have stood for other borders.
_NOT_JUDGED = {
    *("australia", "denmark", "france", "netherlands", "newzealand", "norway", "uk", "usa"),
    *("china", "congo", "georgia", "guinea", "micronesia", "solomonislands", "sudan", "yugoslavia"),
}


def outside_own_country(table: Table, column: int, points: Points) -> Flags:
    """The rows beyond every box that PROJ's database has for the country in a column.

    If most rows are, the fault lies with the whole table's CRS or axes, and none is marked.
    """
    codes, texts = table.distinct(column)
    lonlat, boxes = points.to(geodesy.LONLAT), _country_boxes()
    outside, judged = np.zeros(len(table), bool), 0
    for code, country in enumerate(map(names.plain, texts)):
        if country in boxes:
            rows = np.flatnonzero((codes == code) & lonlat.located)
            judged += len(rows)
            for box in boxes[country]:
                rows = rows[~_within(box, lonlat.x[rows], lonlat.y[rows])]
            outside[rows] = True
    return outside & (2 * outside.sum() <= judged)


def _within(box: tuple[float, ...], lon: Floats, lat: Floats) -> Flags:
    west, south, east, north = np.add(box, _MARGIN_DEGREES * np.array([-1, -1, 1, 1]))
    width = east - west + 360 * (box[2] < box[0])
    return ((lon - west) % 360 <= width) & (lat >= south) & (lat <= north)


@cache
def _country_boxes() -> dict[str, list[tuple[float, ...]]]:
    """West, south, east and north of each country, and of its parts."""
    import sqlite3

    from pyproj.datadir import get_data_dir

    database = Path(get_data_dir().split(os.pathsep)[0], "proj.db").resolve()
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            areas = connection.execute(_AREAS).fetchall()
    except sqlite3.Error:  # PROJ does not promise to keep this table, and no fit depends on it
        return {}
    boxes, countries = defaultdict(list), set()
    for code, name, *box in areas:
        country = names.plain(re.split(r" - | \(", name)[0])
        boxes[country].append(tuple(box))
        if int(code) in _COUNTRY_CODES:
            countries.add(country)
    return {country: boxes[country] for country in countries - _NOT_JUDGED}
