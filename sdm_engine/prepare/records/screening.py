"""The cleaning that records pass on their way to any fit or test: the safe rules only."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.by_hand import BY_HAND, at_listed_places
from sdm_engine.prepare.records.cleaning import (
    NO_COORDINATES,
    USUAL_UNCERTAINTY_M,
    Cleaning,
    faults_of_rows,
    first_reasons,
    location_faults,
    missing_places,
)
from sdm_engine.prepare.records.faults import are_slips
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.losses import check_losses
from sdm_engine.prepare.records.species import Records
from sdm_engine.raster.grid import Grid

# The usual limit of uncertainty holds while it is between these numbers of cells.
_LEAST_CELLS, _MOST_CELLS = 1.5, 15
# Never stricter than a hand-held GPS under trees.
_LEAST_LIMIT_M = 100


def reasons_to_leave_out(
    table: Table, points: Points | None, grid: Grid | None, fields: Fields
) -> np.ndarray:
    """Why each row is left out, or "" to keep it. `points` are in the table's own CRS.

    Repeats and rows off the layers are left to the steps that look up cells.
    """
    reasons = _faults(table, points, grid, fields)
    if points is not None:
        reasons[at_listed_places(points, fields.left_out_places)] = BY_HAND
    return reasons


def _faults(table: Table, points: Points | None, grid: Grid | None, fields: Fields) -> np.ndarray:
    if not fields.clean:
        if points is None:
            return first_reasons(len(table), [])
        nowhere = *missing_places(table, points, fields), *location_faults(points, None, None)
        return first_reasons(len(table), nowhere)
    limit_m = fields.uncertainty_limit_m or USUAL_UNCERTAINTY_M
    if grid is not None and points is not None and not fields.uncertainty_limit_m:
        cell_m = 1000 * grid.cell_km_at(points)
        limit_m = min(max(limit_m, _LEAST_CELLS * cell_m), _MOST_CELLS * cell_m)
        limit_m = float(f"{max(limit_m, _LEAST_LIMIT_M):.2g}")
    options, species = Cleaning(max_uncertainty_m=limit_m), np.zeros(len(table), np.int64)
    faults = faults_of_rows(table, points, species, fields, options, on_map=grid is not None)
    reasons = first_reasons(len(table), faults)
    reasons[reasons == "imprecise"] = f"imprecise, by over {limit_m:,.0f} m"
    return reasons


def counted(what: str, table: Table, reasons: np.ndarray) -> list[Dropped]:
    return [
        Dropped.rows(what, reason, table.rows[reasons == reason])
        for reason in dict.fromkeys(reasons[reasons != ""])
    ]


def screened(records: Records, points: Points | None, grid: Grid | None, fields: Fields) -> Records:
    """The records that pass, where no layers are looked up afterwards. Most must."""
    table = records.table
    reasons = reasons_to_leave_out(table, points, grid, fields)
    placed = reasons != NO_COORDINATES
    dropped = counted("records", table, reasons)
    check_losses(table.take(placed), reasons[placed] != "", dropped, fields)
    return records.take(reasons == "", dropped)


def places_for_folds(table: Table, points: Points | None, needed: bool) -> Points | None:
    """The places of a table of values, or None if it has too few to use and none are `needed`."""
    if points is None or not points.located.any():
        return None
    if 2 * points.located.sum() >= len(points):
        return points
    if needed:
        raise InputError(
            f"Only {points.located.sum():,} of the {len(points):,} rows of {table.name} have "
            "coordinates, which the test needs; fill them in, or choose the test design 'random'."
        )
    return None


def without_bad_cells(records: Records, numeric: Sequence[str], labels: Sequence[str]) -> Records:
    """Leave out the few rows with no number in a `numeric` column, or an empty one of `labels`."""
    for name in (*numeric, *labels):
        table = records.table
        column = table.position(name)
        bad: Flags = table.parsed(column)[1]
        reason = f"no number in {name}"
        if name in labels:
            bad, reason = (table.texts(column) == "").to_numpy(bool), f"no {name}"
        if bad.any() and are_slips(bad):
            records = records.take(~bad, [Dropped.rows("records", reason, table.rows[bad])])
    return records
