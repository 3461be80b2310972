"""Stopping when most records would be lost, and finding the likely cause."""

from collections.abc import Iterator, Sequence

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import RecordsLost, listing
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import coordinate_columns, locate, require_points
from sdm_engine.raster.stack import Stack

_MOST_TRIED = 300
# Of the rows that miss the layers, the share that a correction must bring onto them.
_MOST_MENDED, _NEARLY_ALL_MENDED = 0.7, 0.95
_MANY_LOST = 1 / 3
_GO_ON = "If the loss is meant, turn on 'Go on when most records are left out' (allow_loss)."


def check_losses(
    table: Table,
    lost: Flags,
    dropped: Sequence[Dropped],
    fields: Fields,
    stack: Stack | None = None,
    missed: Flags | None = None,
    present: Flags | None = None,
) -> None:
    """Refuse to lose most rows or most presences. `missed` rows lie on no data of the `stack`."""
    if fields.allow_loss or not lost.any():
        return
    rows, what = np.ones(len(lost), bool), "records"
    if lost.mean() <= 0.5 and present is not None and 2 * (lost & present).sum() > present.sum():
        rows, what = present, "presences"
    if lost[rows].mean() <= 0.5:
        if stack is not None and missed is not None:
            check_placing(table, missed, fields, stack)
        return
    reasons = listing(f"{item.count:,} {item.reason}" for item in dropped)
    cause = "Correct those rows, or take out a predictor that most of them lack"
    if stack is not None and missed is not None and 2 * missed[rows].sum() >= lost[rows].sum():
        cause = f"They miss the layers: {why_missed(stack, table.take(missed), fields)}"
    elif fields.clean:
        cause += ". To keep vague or captive records, raise the uncertainty limit or turn off clean"
    raise RecordsLost(
        f"{lost[rows].sum():,} of the {rows.sum():,} {what} in {table.name} would be left out "
        f"({reasons}). {cause}. {_GO_ON}"
    )


def check_placing(table: Table, missed: Flags, fields: Fields, stack: Stack) -> None:
    """Refuse a table of which many rows miss the layers, if one slip explains nearly all."""
    if fields.allow_loss or not missed.any() or missed.mean() < _MANY_LOST:
        return
    slips = _slips(stack, table.take(missed), fields, _NEARLY_ALL_MENDED)
    if slips and _lie_apart(require_points(table, fields), missed):
        raise RecordsLost(
            f"{missed.sum():,} of the {len(table):,} rows of {table.name} miss the layers: "
            f"{slips}. {_GO_ON}"
        )


def _lie_apart(points: Points, missed: Flags) -> bool:
    """Whether the missed rows lie far from the rest, unlike those beyond a coast or an edge."""
    from scipy.spatial import KDTree

    places = np.column_stack([points.x, points.y])
    lost, kept = places[missed & points.located], places[~missed & points.located]
    if not len(kept):
        return True
    gaps = KDTree(kept).query(lost[:: len(lost) // _MOST_TRIED + 1])[0]
    between = np.linalg.norm(np.median(lost, axis=0) - np.median(kept, axis=0))
    return bool(np.quantile(gaps, 0.1) > between / 3)


def why_missed(stack: Stack, table: Table, fields: Fields) -> str:
    """The likely reason that these rows lie on no cell with data, and its remedy."""
    if not len(table):
        return "it has no rows, so check the file, its filter or selection"
    points = locate(table, fields)
    if points is None or not points.located.any():
        return "its coordinates are all empty"
    west, south, east, north = stack.grid.bounds
    first = int(np.argmax(points.located))
    return _slips(stack, table, fields, _MOST_MENDED) or (
        f"the layers span X {west:.7g} to {east:.7g} and Y {south:.7g} to {north:.7g} "
        f"({geodesy.crs_name(stack.grid.crs)}) and row {table.rows[first]} is at "
        f"({points.x[first]:.7g}, {points.y[first]:.7g}) ({geodesy.crs_name(points.crs)}), "
        "so check the coordinates and their CRS"
    )


def _slips(stack: Stack, table: Table, fields: Fields, least_share: float) -> str:
    """Describe each correction that brings this share of the rows onto data."""
    table = table.take(np.arange(0, len(table), len(table) // _MOST_TRIED + 1))
    points = locate(table, fields)
    if points is None or not points.located.any():
        return ""
    return "; or ".join(
        f"they fit when {remedy}"
        for remedy, moved in _corrections(table, fields, points.take(points.located), stack)
        if (~np.isnan(stack.at(moved)).any(axis=1)).mean() >= least_share
    )


def _corrections(
    table: Table, fields: Fields, points: Points, stack: Stack
) -> Iterator[tuple[str, Points]]:
    x, y, crs = points.x, points.y, points.crs
    how = "use QGIS's 'Swap X and Y coordinates'"
    if table.geometry is None or fields.x_field:
        used = [table.columns[index] for index in coordinate_columns(table, fields)]
        how = "exchange the two"
        if len(used) == 2:
            how += f" fields (X field '{used[1]}', Y field '{used[0]}')"
    yield f"X and Y are swapped, so {how}", Points(y, x, crs)
    if geodesy.in_degrees(crs):
        yield "the longitudes change sign, so make only west negative", Points(-x, y, crs)
        yield "the latitudes change sign, so make only south negative", Points(x, -y, crs)
        if (x > 0).all() and (y > 0).all():
            yield "both change sign, so make west and south negative", Points(-x, -y, crs)
    if stack.grid.crs is not None and not geodesy.same_crs(crs, stack.grid.crs):
        name = geodesy.crs_name(stack.grid.crs)
        yield f"their CRS is the layers' own, so set it to {name}", Points(x, y, stack.grid.crs)
