"""Any table of records in one form: a row for each record, with its species and coordinates."""

from dataclasses import replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table, check_has_records, check_size
from sdm_engine.prepare.records import locating
from sdm_engine.prepare.records import species as records
from sdm_engine.prepare.records.columns import holds_variables
from sdm_engine.prepare.records.dates import DateOptions, date_columns, dates_of, years_of
from sdm_engine.prepare.records.faults import Faults
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.response import ask_about_responses, presence_in
from sdm_engine.prepare.records.taxa import Taxa


def tidied(table: Table, fields: Fields, dating: DateOptions, progress: Progress) -> Table:
    """The located records, with `species`, `year` and decimal coordinates beside their columns."""
    check_has_records(table)
    points = locating.require_points(table, fields)
    if not points.located.any():
        raise InputError(f"No row of {table.name} has coordinates; check the X and Y fields.")
    if not points.located.all():
        reason = "no coordinates that can be read"
        progress.warn(str(Dropped.rows("records", reason, table.rows[~points.located])))
    if points.crs is None:
        progress.warn(f"The coordinates in {table.name} are not degrees; set their CRS if known.")
    used = locating.coordinate_columns(table, fields)
    table = replace(table, geometry=points).only(_other_columns(table, used)).take(points.located)
    wide = records.wide_columns(table, replace(fields, x_field="", y_field=""))
    if wide:
        progress.log(f"These columns are species: {listing(table.columns[i] for i in wide)}.")
        table = _wide_to_long(table, wide, fields.species)
    table = _with_species(table, fields, progress)
    column, response = presence_in(table, fields, lenient=True)
    if fields.response_field:
        table = _with_column(table, "presence", response)
    if column is not None:
        progress.log(f"{(response == 0).sum():,} of the records are absences, and stay so.")
    return with_coordinates(_with_dates(table, dating, progress))


def _with_dates(table: Table, dating: DateOptions, progress: Progress) -> Table:
    source, date_field = table, dating.date_field
    if not date_columns(table, date_field):
        return table
    try:
        table = _with_column(table, "year", years_of(source, date_field), replacing=not date_field)
        if date_field or not names.positions_named(("month",), table.columns):
            months = dates_of(source, dating)[:, 1]
            table = table if np.isnan(months).all() else _with_column(table, "month", months)
    except InputError as error:
        if date_field and table is source:
            raise
        progress.warn(f"No {'years' if table is source else 'months'} were added. {error}")
    return table


def with_coordinates(table: Table) -> Table:
    """The table with its points in two columns too, the only ones that are named as coordinates."""
    points = known(table.geometry)
    x, y = ("longitude", "latitude") if geodesy.in_degrees(points.crs) else ("x", "y")
    if table.columns[-2:] == [x, y]:
        stated = [table.parsed(column)[0] for column in (-2, -1)]
        if np.array_equal(stated, [points.x, points.y], equal_nan=True):
            return table
    labels = [
        f"verbatim_{name}" if names.plain(name) in locating.COORDINATE_NAMES else name
        for name in table.columns
    ]
    frame = table.frame.set_axis(labels, axis=1)
    frame[x], frame[y] = points.x, points.y
    return replace(table, frame=frame)


def species_and_response(
    table: Table, fields: Fields, progress: Progress
) -> tuple[Integers, np.ndarray]:
    """A number for each row's species, and its response: 1, 0, or -1 where that is unknown."""
    column = records.species_column(table, fields)
    species = np.zeros(len(table), np.int64)
    if column is not None:
        taxa = Taxa.of(table, column)
        taxa.report(progress)
        if len(taxa.named) > 1:
            species = taxa.of_rows
    response = presence_in(table, fields, lenient=True)[1]
    return species, np.nan_to_num(response, nan=-1).astype(np.int64)


def ask_about_columns(table: Table, fields: Fields) -> None:
    """Refuse a long table with a column that could be its species or its response."""
    faults = Faults()
    if records.species_column(table, fields) is None:
        with faults.noting():
            records.ask_about_species(table, fields)
    if not records.wide_columns(table, fields) and not holds_variables(table, fields):
        with faults.noting():
            ask_about_responses(table, fields, presence_in(table, fields, lenient=True)[0])
    faults.refuse_any()


def of_species(table: Table, fields: Fields) -> Flags:
    """The rows of the chosen species, or all if none is chosen."""
    if not fields.species:
        return np.ones(len(table), bool)
    numbered = replace(table, frame=table.frame.reset_index(drop=True))
    quiet = Progress().quiet()
    return np.isin(numbered.rows, records.of_one_species(numbered, fields, "", quiet)[0].rows)


def _other_columns(table: Table, columns: list[int]) -> list[int]:
    return [index for index in range(len(table.columns)) if index not in columns]


def _wide_to_long(table: Table, wide: list[int], wanted: str) -> Table:
    """A row for each site and species. An empty cell is no record."""
    check_size(table.name, len(table) * (1 if wanted else len(wide)))
    labels = np.array(table.columns, object)[wide]
    chosen = names.positions_named((names.plain(wanted),), list(labels)) or list(range(len(wide)))
    counts = np.array([table.numbers(wide[index]) for index in chosen])
    species, sites = np.nonzero(~np.isnan(counts))
    values = counts[species, sites].astype(np.int64)
    long = table.only(_other_columns(table, wide)).take(sites)
    long = _with_column(long, "presence", np.sign(values))
    if (values > 1).any():
        long = _with_column(long, "count", values)
    return _with_column(long, "species", labels[chosen][species])


def _with_species(table: Table, fields: Fields, progress: Progress) -> Table:
    column = records.species_column(table, fields)
    if fields.species:
        table, name = records.of_one_species(table, fields, "", progress)
        return _with_column(table, "species", np.full(len(table), name, object))
    if column is None:
        return table
    taxa = Taxa.of(table, column)
    taxa.report(progress)
    progress.log(f"{len(taxa.named):,} species: {listing(taxa.named)}.")
    return _with_column(table, "species", np.array(taxa.species, object)[taxa.of_rows])


def _with_column(table: Table, name: str, values: np.ndarray, replacing: bool = False) -> Table:
    """Put a column first. One of that name which says something else stays as `verbatim_`."""
    import pandas as pd

    labels, same = table.columns, []
    for column in names.positions_named((name,), labels):
        if replacing or (table.frame.iloc[:, column].to_numpy(object) == values).all():
            same.append(column)
        labels[column] = f"verbatim_{labels[column]}"
    renamed = replace(table, frame=table.frame.set_axis(labels, axis=1))
    rest = renamed.only(_other_columns(table, same))
    rest.frame.insert(0, name, pd.Series(values, rest.frame.index, values.dtype))
    return rest
