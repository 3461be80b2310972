"""What a table says of a species: which rows, and whether present or absent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import is_download
from sdm_engine.data.sample import PRESENCE, Dropped
from sdm_engine.data.tables import Table, as_seen, check_has_records
from sdm_engine.prepare.records import columns
from sdm_engine.prepare.records.dates import years_of
from sdm_engine.prepare.records.faults import Faults
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import COORDINATE_NAMES
from sdm_engine.prepare.records.response import (
    RESPONSES,
    USUAL_RESPONSES,
    ask_about_responses,
    gaps_are_background,
    is_survey,
    presence_in,
    quantity_in,
)
from sdm_engine.prepare.records.taxa import Taxa


@dataclass(frozen=True, eq=False)
class Records:
    """The rows of one species. `response` is None where every row is a presence.

    `background` says that the zeros of the response are no absences. `are_points` is false if the
    rows stand for the cells of a range map.
    """

    table: Table
    species: str
    response: Floats | None
    dropped: tuple[Dropped, ...]
    background: bool = False
    are_points: bool = True

    def take(self, rows: Flags, dropped: Sequence[Dropped] = ()) -> "Records":
        """Keep some rows, and add the account of the others."""
        response = None if self.response is None else self.response[rows]
        table = self.table if rows.all() else self.table.take(rows)
        return replace(self, table=table, response=response, dropped=(*self.dropped, *dropped))

    def years(self, date_field: str = "") -> Floats:
        """Each row's year, NaN where it has none."""
        return years_of(self.table, date_field)


def read_records(table: Table, fields: Fields, progress: Progress, expected: str = "") -> Records:
    """Read one species' records. If the table has several and none is chosen, it is `expected`."""
    check_has_records(table)
    faults, species = Faults(), ""
    with faults.noting():
        table, species = of_one_species(table, fields, expected, progress)
    with faults.noting():
        records = _records(table, species, _with_species_column(table, fields, expected), progress)
    faults.refuse_any()
    return records


def _records(table: Table, species: str, fields: Fields, progress: Progress) -> Records:
    if fields.response_type != PRESENCE:
        return _with_response(table, species or fields.response_field, quantity_in(table, fields))
    column, response = presence_in(table, fields, lenient=True)
    ask_about_responses(table, fields, column)
    if column is None:
        return Records(table, species, None, ())
    name, absent = table.columns[column], response == 0
    if fields.response_field or names.plain(name) not in USUAL_RESPONSES:
        species = species or name
    if gaps_are_background(table, column, response):
        progress.log(f"Presence is read from '{name}', whose empty rows are background.")
        return Records(table, species, np.nan_to_num(response), (), background=True)
    records = _with_response(table, species, response)
    if not fields.response_field and not is_survey(table, column, absent, fields):
        strays = Dropped.rows("records", "marked absent, among presences", table.rows[absent])
        records = records.take(~absent[~np.isnan(response)], [strays] * bool(absent.any()))
        return replace(records, response=None)
    progress.log(f"Presence is read from '{name}': any value above 0.")
    return records


def species_column(table: Table, fields: Fields) -> int | None:
    """The column of species: by its name, or else the doubtful one that holds the chosen one."""
    column = columns.named_species(table, fields)
    if column is None and fields.species:
        doubtful = doubtful_species(table, fields)
        return next(
            (i for i in doubtful if Taxa.of(table, i).rows_of(fields.species)[0].any()), None
        )
    return column


def doubtful_species(table: Table, fields: Fields) -> list[int]:
    """The columns that could hold the species, in a table where no name says which does."""
    if columns.named_species(table, fields) is not None or wide_columns(table, fields):
        return []
    if names.positions_named((names.plain(fields.species),), table.columns):
        return []
    return columns.possible_species(table, fields, columns.possible_responses(table, fields))


def ask_about_species(table: Table, fields: Fields) -> None:
    if doubtful := doubtful_species(table, fields):
        shown = listing(
            f"'{table.columns[i]}' ({listing(Taxa.of(table, i).named, 3)})" for i in doubtful
        )
        raise InputError(
            f"In {table.name}, {shown} could name several species. If so, choose it as the species "
            "field and say which species to model; if not, list it in the ignored fields."
        )


def wide_columns(table: Table, fields: Fields) -> list[int]:
    """The species of a table that has a column for each, and otherwise nothing.

    They hold 0 and 1, or counts under a two-word name, and are at least half of the columns.
    """
    if fields.response_field or columns.named_species(table, fields) is not None:
        return []
    if columns.usual_column(table, fields, "", RESPONSES, "response") is not None:
        return []
    known = (*COORDINATE_NAMES, names.plain(fields.x_field), names.plain(fields.y_field))
    others = [i for i, name in enumerate(table.columns) if names.plain(name) not in known]
    species = []
    for column in (column for column in others if not fields.ignores(table.columns[column])):
        numbers, unread = table.parsed(column)
        values = numbers[~np.isnan(numbers)]
        is_name = re.match(r"[A-Z][a-z]+([ ._][a-z]|[A-Z])[a-z]{2}", as_seen(table.columns[column]))
        counts = not (unread.any() or (values < 0).any() or (values % 1).any())
        # A portal's flags hold 0 and 1 too.
        is_binary = (values <= 1).all() and (is_name or not is_download(table.columns))
        if counts and values.size and (is_binary or (is_name and values.min() == 0)):
            species.append(column)
    return species if len(species) >= max(2, len(others) / 2) else []


def _with_species_column(table: Table, fields: Fields, expected: str) -> Fields:
    """The fields, with the species' own column as the response if the table is wide."""
    if fields.response_field or species_column(table, fields) is not None:
        return fields
    for column in names.positions_named((names.plain(fields.species or expected),), table.columns)[
        :1
    ]:
        return replace(fields, response_field=table.columns[column])
    if wide := wide_columns(table, fields):
        raise InputError(
            f"{table.name} seems to have a column for each species "
            f"({listing(table.columns[column] for column in wide)}); give one as the species, or "
            "if every row is a presence, list them in the ignored fields."
        )
    return fields


def _with_response(table: Table, species: str, response: Floats) -> Records:
    known = ~np.isnan(response)
    dropped = Dropped.rows("records", "no response", table.rows[~known])
    return Records(table.take(known), species, response[known], () if known.all() else (dropped,))


def of_one_species(
    table: Table, fields: Fields, expected: str, progress: Progress
) -> tuple[Table, str]:
    """The rows of the chosen or only species in a long table, and its name."""
    column = species_column(table, fields)
    if column is None:
        ask_about_species(table, fields)
        return table, fields.species
    taxa = Taxa.of(table, column)
    rows, species = taxa.rows_of(fields.species or expected)
    if not fields.species and (len(taxa.named) < 2 or not rows.any()):
        if len(taxa.named) > 1:
            raise InputError(
                f"'{table.columns[column]}' in {table.name} names {len(taxa.named)} species "
                f"({listing(taxa.named)}); give the one to model as the species."
            )
        taxa.report(progress)
        if taxa.named and "" in taxa.species:
            count = (taxa.of_rows == taxa.species.index("")).sum()
            progress.warn(f"Rows with no name ({count:,}) are taken to be {taxa.named[0]}.")
        return table, "".join(taxa.named)
    if not rows.any():
        raise InputError(
            f"{table.name} has no record of '{fields.species}'; it names {listing(taxa.named)}."
        )
    taxa.report(progress, rows)
    progress.log(f"{rows.sum():,} of the {len(table):,} rows are of {species}.")
    return table.take(rows), species
