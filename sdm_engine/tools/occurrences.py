"""Importing, cleaning and thinning records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table, check_has_records
from sdm_engine.prepare.records import thinning
from sdm_engine.prepare.records.cleaning import Cleaning, reasons_to_reject
from sdm_engine.prepare.records.dates import DateOptions
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on, require_points
from sdm_engine.prepare.records.response import beside_variables
from sdm_engine.prepare.records.screening import counted
from sdm_engine.prepare.records.thinning import Thinning
from sdm_engine.prepare.records.tidy import (
    ask_about_columns,
    of_species,
    species_and_response,
    tidied,
    with_coordinates,
)
from sdm_engine.prepare.training import mark_categorical
from sdm_engine.raster.band import Band
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import Stack, stack_of


@dataclass(frozen=True, eq=False)
class Selection:
    """A table's rows, their places, and why each is rejected ("" for one that is kept)."""

    table: Table
    points: Points
    reasons: np.ndarray

    __repr__ = short_repr

    @property
    def keep(self) -> Flags:
        return self.reasons == ""

    @property
    def kept(self) -> Table:
        return replace(self.table, geometry=self.points).take(self.keep)


@takes(Fields, DateOptions)
def import_occurrences(
    source: TableLike,
    output: PathLike | None = None,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Table:
    """Any file of records as a table of points, a row for each record that has coordinates."""
    fields, dating = Fields.among(settings), DateOptions.among(settings)
    with Outputs(paths_of(source)) as outputs:
        path = _staged(outputs, output)
        table = as_table(source, "the occurrences", progress)
        table = tidied(table, fields, dating, progress)
        progress.log(f"Read {len(table):,} records from {table.name}.")
        if path:
            write_table(path, table.as_columns({}))
    return table


@takes(Fields, DateOptions, Cleaning)
def clean_occurrences(
    occurrences: TableLike,
    predictors: Layers | None = None,
    output: PathLike | None = None,
    *,
    rejected: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Selection:
    """Find faulty records, species by species. No record is changed."""
    fields, options = Fields.among(settings), Cleaning.among(settings)
    date_field, bands = DateOptions.among(settings).date_field, optional_bands(predictors)

    def judge(table: Table, points: Points, stack: Stack | None) -> np.ndarray:
        return reasons_to_reject(table, points, stack, fields, date_field, options, progress)

    targets = output, rejected
    return _select(occurrences, bands, options.categorical, fields, judge, targets, progress)


@takes(Fields, Thinning)
def thin_occurrences(
    occurrences: TableLike,
    predictors: Layers | None = None,
    output: PathLike | None = None,
    *,
    rejected: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Selection:
    """Thin each species' presences, and apart from them its absences."""
    fields, options = Fields.among(settings), Thinning.among(settings)
    bands = [] if options.method == "distance" else optional_bands(predictors)
    if options.method != "distance" and not bands:
        raise InputError(f"Thinning by {options.method} needs rasters; give predictor layers.")

    def judge(table: Table, points: Points, stack: Stack | None) -> np.ndarray:
        ask_about_columns(table, beside_variables(fields, (band.name for band in bands)))
        species, response = species_and_response(table, fields, progress)
        return _reasons_to_thin(points, species, response, stack, options, progress)

    targets = output, rejected
    return _select(occurrences, bands, options.categorical, fields, judge, targets, progress)


def _reasons_to_thin(
    points: Points,
    species: np.ndarray,
    response: np.ndarray,
    stack: Stack | None,
    options: Thinning,
    progress: Progress,
) -> np.ndarray:
    groups = 3 * species + response
    if stack is None:
        lonlat = points.to(points.crs and geodesy.LONLAT)
        rows = lonlat.located & ((np.abs(lonlat.y) <= 90) | (points.crs is None))
        fault, crowded = "out of range", f"within {options.distance_km:g} km of a kept record"
        if points.crs is None:
            progress.warn("The records have no CRS, so their coordinates are taken as metres.")
        placed = lonlat.take(rows)
        kept = thinning.thin_by_distance(placed, groups[rows], options.distance_km, progress)
    elif options.method == "cell":
        cells = stack.grid.cells_at(points)
        rows, fault, crowded = cells >= 0, "outside the layers", "in the cell of a kept record"
        kept = thinning.thin_by_cell(cells[rows], groups[rows])
    else:
        values = stack.at(points, progress.part(0, 0.5)).astype(np.float64)
        rows, fault = ~np.isnan(values).any(axis=1), "on no cell with data"
        crowded, classes = "like a kept record", np.array([b.categorical for b in stack.bands])
        keys = np.column_stack([groups, values[:, classes]])[rows]
        kept = thinning.thin_by_environment(
            np.where(classes, 0, values[rows]),
            species[rows],
            np.unique(keys, axis=0, return_inverse=True)[1].ravel(),
            options.distance_sd,
            progress.part(0.5, 1),
        )
    reasons = np.full(len(points), "no coordinates", object)
    reasons[points.located] = fault
    reasons[rows] = crowded
    reasons[np.flatnonzero(rows)[kept]] = ""
    return reasons


def _staged(outputs: Outputs, target: PathLike | None) -> Path | None:
    if target and Path(target).suffix.lower() != ".csv":
        raise InputError(f"The output {target} is written as CSV; end its name with .csv.")
    return outputs.stage(target) if target else None


def _select(
    occurrences: TableLike,
    bands: Sequence[Band],
    categorical: str,
    fields: Fields,
    judge: Callable[[Table, Points, Stack | None], np.ndarray],
    targets: tuple[PathLike | None, PathLike | None],
    progress: Progress,
) -> Selection:
    """Read records, let `judge` give reasons to reject them, and write the kept and the rest."""
    with Outputs(paths_of(occurrences, bands)) as outputs:
        kept_path, rejected_path = (_staged(outputs, target) for target in targets)
        table = as_table(occurrences, "the occurrences", progress)
        stack = None
        if bands:
            stack = stack_of(mark_categorical(bands, categorical, "the predictors"), progress)
        check_has_records(table)
        points = require_points(table, fields)
        if stack is not None and points.crs is None:
            points = locate_on(table, fields, stack.grid.crs)
        reasons = judge(table, points, stack)
        reasons[~of_species(table, fields)] = "another species"
        for item in counted("records", table, reasons):
            progress.log(str(item))
        keep = reasons == ""
        say = progress.log if 2 * keep.sum() >= len(keep) else progress.warn
        say(f"Kept {keep.sum():,} of the {len(keep):,} records.")
        if kept_path:
            _write_records(kept_path, table.take(keep))
        if rejected_path:
            _write_records(rejected_path, table.take(~keep), reason=reasons[~keep])
        progress.update(1)
    return Selection(table, points, reasons)


def _write_records(path: Path, table: Table, **added: np.ndarray) -> None:
    table = table if table.geometry is None else with_coordinates(table)
    write_table(path, table.as_columns(added))
