"""Faults that arise when a label's words are turned into coordinates, as in museums' records."""

from collections.abc import Iterator

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.countries import outside_own_country

_WRONG_COUNTRY = "not in the stated country"
_NEAR_CENTROID_M = 1000
# A place this precise was measured there, and was not looked up.
_MEASURED_M = 100
_LEAST_PILED_ROWS, _LEAST_PILED_SETS = 5, 3
# With more, the piles are the squares of an atlas.
_MOST_PILED_SHARE = 0.2


def georeferencing_faults(
    table: Table, points: Points, uncertainty_m: Floats
) -> Iterator[tuple[str, Flags]]:
    """Each test runs only on a table that has the columns for it."""
    issues, country = _column(table, "issue", "issues"), _column(table, "country")
    if issues is not None and _column(table, "gbifid", "datasetkey") is not None:
        # GBIF has compared each record with real borders.
        codes, texts = table.distinct(issues)
        flagged = ["COUNTRY_COORDINATE_MISMATCH" in text for text in texts]
        yield _WRONG_COUNTRY, np.array(flagged, bool)[codes]
    elif country is not None and points.crs is not None:
        yield _WRONG_COUNTRY, outside_own_country(table, country, points)
    if (distance := _column(table, "distancefromcentroidinmeters")) is not None:
        near = table.parsed(distance)[0] <= _NEAR_CENTROID_M
        yield "at a country's centroid", near & ~(uncertainty_m <= _MEASURED_M)
    yield "at a likely centroid", _piled(table, points, np.isnan(uncertainty_m))


def _piled(table: Table, points: Points, unmeasured: Flags) -> Flags:
    """The specimens that name at most a province, where many of them share a coordinate.

    Separate collections agree to the last digit only if they looked the place up in one gazetteer.
    """
    import pandas as pd

    sets, locality, basis = (_column(table, n) for n in ("datasetkey", "locality", "basisofrecord"))
    piled = np.zeros(len(table), bool)
    if sets is None or locality is None or basis is None:
        return piled
    place = _plain(table, locality)
    vague = place == ""
    for column in names.positions_named(("stateprovince", "country"), table.columns):
        vague |= place == _plain(table, column)
    codes, bases = table.distinct(basis)
    specimens = np.array(["specimen" in text.casefold() for text in bases], bool)[codes]
    rows = np.flatnonzero(specimens & vague & unmeasured & points.located)
    frame = pd.DataFrame({"x": points.x, "y": points.y, "set": table.distinct(sets)[0]})
    sites = frame.iloc[rows].groupby(["x", "y"])["set"]
    many = sites.transform("size") >= _LEAST_PILED_ROWS
    piled[rows] = many & (sites.transform("nunique") >= _LEAST_PILED_SETS)
    if piled.any():
        places = frame[["x", "y"]]
        piles = len(places[piled].drop_duplicates())
        piled &= piles <= _MOST_PILED_SHARE * len(places.drop_duplicates())
    return piled


def _column(table: Table, *usual: str) -> int | None:
    return next(iter(names.positions_named(usual, table.columns)), None)


def _plain(table: Table, column: int) -> np.ndarray:
    codes, texts = table.distinct(column)
    return np.array(list(map(names.plain, texts)), object)[codes]
