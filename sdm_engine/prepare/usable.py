"""The records that a fit can use: those in its area that pass cleaning and have every value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Variable
from sdm_engine.prepare.background.around import AT_EDGE, runs_off_layers
from sdm_engine.prepare.background.sources import PreparationLog
from sdm_engine.prepare.records.cleaning import NO_COORDINATES
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate, locate_on
from sdm_engine.prepare.records.losses import check_losses
from sdm_engine.prepare.records.screening import counted, places_for_folds, reasons_to_leave_out
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.prepare.values.extraction import Sites, sites_in, sites_on
from sdm_engine.raster.stack import Stack


def usable_records(
    stack: Stack,
    records: Records,
    area: StudyArea | None,
    fields: Fields,
    log: PreparationLog,
    progress: Progress,
    threads: int = 0,
) -> tuple[Sites, Floats]:
    """The usable records with the layers' values, and their response."""
    if area is not None:
        records = _records_within(area, records, fields, stack.grid.crs, log)
    sites = sites_on(stack, records.table, fields, progress, threads)
    reasons = reasons_to_leave_out(records.table, locate(records.table, fields), stack.grid, fields)
    sites, response = _passing(records, sites, reasons, stack.names, stack, fields, log)
    if runs_off_layers(sites.take(response > 0), stack, progress.part(1, 1), threads):
        log.cautions.append(AT_EDGE)
    return sites.take(sites.complete), response[sites.complete]


def usable_rows(
    variables: Sequence[Variable],
    records: Records,
    area: StudyArea | None,
    fields: Fields,
    log: PreparationLog,
    needs_places: bool,
) -> tuple[Sites, Floats]:
    """The usable records with the values in their own columns, and their response."""
    if area is not None:
        records = _records_within(area, records, fields, None, log)
    table, labels = records.table, [variable.name for variable in variables]
    points = locate(table, fields)
    if area is None:
        points = places_for_folds(table, points, needs_places)
    sites = replace(sites_in(table, variables), points=points)
    reasons = reasons_to_leave_out(table, points, None, fields)
    sites, response = _passing(records, sites, reasons, labels, None, fields, log)
    return sites.take(sites.complete), response[sites.complete]


def _passing(
    records: Records,
    sites: Sites,
    reasons: np.ndarray,
    labels: Sequence[str],
    stack: Stack | None,
    fields: Fields,
    log: PreparationLog,
) -> tuple[Sites, Floats]:
    """The sites with no reason against them. Most must be complete, and the rest are logged."""
    table, passed = records.table, reasons == ""
    response = np.ones(len(table)) if records.response is None else records.response
    dropped = counted("records", table, reasons) + sites.take(passed).losses("records", labels)
    log.dropped.extend(dropped)
    # Downloads often lack coordinates in most rows, which is no sign of a mistake.
    placed, missed = reasons != NO_COORDINATES, ~sites.complete
    check_losses(
        table.take(placed),
        (missed | ~passed)[placed],
        [item for item in dropped if item.reason != NO_COORDINATES],
        fields,
        stack,
        missed=missed[placed],
        present=response[placed] > 0,
    )
    return sites.take(passed), response[passed]


def _records_within(
    area: StudyArea, records: Records, fields: Fields, crs: str | None, log: PreparationLog
) -> Records:
    """Drop the records outside the area. Those with no location stay, to be dropped for that."""
    points = locate_on(records.table, fields, crs)
    inside = area.holds(points)
    if not inside.any():
        raise InputError(
            f"No row of {records.table.name} lies in {area.name}; check the CRS of both, and that "
            "X and Y are not swapped."
        )
    outside = points.located & ~inside
    log.drop("records", "outside the study area", records.table.rows[outside])
    log.notes.append(f"The study area covers {area.area_km2:,.0f} km².")
    return records.take(~outside)
