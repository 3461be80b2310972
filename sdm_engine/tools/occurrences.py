"""Importing, cleaning and thinning records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value, takes
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records import thinning
from sdm_engine.prepare.records.cleaning import Cleaning, reasons_to_reject
from sdm_engine.prepare.records.dates import DateOptions
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on, require_points
from sdm_engine.prepare.records.thinning import Thinning
from sdm_engine.prepare.records.tidy import kinds_of, of_species, tidied, with_coordinates
from sdm_engine.raster.band import Band
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import Stack, stack_of


@dataclass(frozen=True, eq=False)
class Selection:
    """A table's rows, their places, and why each is rejected ("" for one that is kept)."""

    table: Table
    points: Points
    reasons: np.ndarray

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
    with Outputs(paths_of(occurrences, bands)) as outputs:
        paths = _staged(outputs, output), _staged(outputs, rejected)
        table = as_table(occurrences, "the occurrences", progress)
        stack = _stack(bands, options.categorical, progress)
        points = _points(table, fields, stack)
        reasons = reasons_to_reject(table, points, stack, fields, date_field, options, progress)
        return _finished(Selection(table, points, reasons), fields, *paths, progress)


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
    with Outputs(paths_of(occurrences, bands)) as outputs:
        paths = _staged(outputs, output), _staged(outputs, rejected)
        table = as_table(occurrences, "the occurrences", progress)
        stack = _stack(bands, options.categorical, progress)
        points = _points(table, fields, stack)
        reasons = _thinned(points, *kinds_of(table, fields, progress), stack, options, progress)
        return _finished(Selection(table, points, reasons), fields, *paths, progress)


def _thinned(
    points: Points,
    species: np.ndarray,
    response: np.ndarray,
    stack: Stack | None,
    options: Thinning,
    progress: Progress,
) -> np.ndarray:
    groups, reasons = 3 * species + response, np.full(len(points), "no coordinates", object)
    if stack is None:
        lonlat = points.to(points.crs and geodesy.LONLAT)
        rows = lonlat.located & ((np.abs(lonlat.y) <= 90) | (points.crs is None))
        fault, crowded = "out of range", f"within {options.distance_km:g} km of a kept record"
        if points.crs is None:
            progress.warn("The records have no CRS, so their coordinates are taken as metres.")
        kept = thinning.thin_by_distance(
            lonlat.take(rows), groups[rows], options.distance_km, progress
        )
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
    reasons[points.located] = fault
    reasons[rows] = crowded
    reasons[np.flatnonzero(rows)[kept]] = ""
    return reasons


def _staged(outputs: Outputs, target: PathLike | None) -> Path | None:
    if target and Path(target).suffix.lower() != ".csv":
        raise InputError(f"The output {target} is written as CSV; end its name with .csv.")
    return outputs.stage(target) if target else None


def _stack(bands: Sequence[Band], categorical: str, progress: Progress) -> Stack | None:
    if not bands:
        return None
    labels = [band.name for band in bands]
    classes = {names.require(n, labels, "the predictors") for n in names.split_list(categorical)}
    return stack_of([replace(b, categorical=i in classes) for i, b in enumerate(bands)], progress)


def _points(table: Table, fields: Fields, stack: Stack | None) -> Points:
    if not len(table):
        raise InputError(f"{table.name} has no records; check the file, its filter or selection.")
    points = require_points(table, fields)
    if stack is not None and points.crs is None:
        return locate_on(table, fields, stack.grid.crs)
    return points


def _finished(
    found: Selection, fields: Fields, kept: Path | None, rejected: Path | None, progress: Progress
) -> Selection:
    import pandas as pd

    table, reasons = found.table, found.reasons
    reasons[~of_species(table, fields)] = "another species"
    for reason in filter(None, pd.unique(reasons)):
        progress.log(str(Dropped.rows("records", reason, table.rows[reasons == reason])))
    keep = found.keep
    say = progress.log if 2 * keep.sum() >= len(keep) else progress.warn
    say(f"Kept {keep.sum():,} of the {len(keep):,} records.")
    added: Mapping[str, np.ndarray]
    for path, rows, added in ((kept, keep, {}), (rejected, ~keep, {"reason": reasons[~keep]})):
        if path:
            part = table.take(rows)
            part = part if part.geometry is None else with_coordinates(part)
            write_table(path, part.as_columns(added))
    progress.update(1)
    return found
