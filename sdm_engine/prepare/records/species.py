"""What a table says of a species: which rows, and whether present or absent."""

import re
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import CONTINUOUS, PRESENCE, Dropped
from sdm_engine.data.tables import Table, check_has_records
from sdm_engine.prepare.records.dates import years_of
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import COORDINATE_NAMES
from sdm_engine.prepare.records.taxa import Taxa

_SPECIES = (
    ("species",),
    ("scientificname", "speciesname", "taxon", "taxonname", "sp", "spp", "spid"),
    ("espece", "especie", "specie"),
)
_RESPONSES = (
    ("occurrencestatus",),
    ("pa", "presence", "present", "presenceabsence", "presabs", "prab", "occ", "occurrence"),
    ("detected", "observed", "speciesobserved"),
)
_COUNTS = ("individualcount", "observationcount", "count", "abundance")
_PRESENT = ("x", "present", "presence", "p", "yes", "y", "true", "t", "detected")
_ABSENT = ("absent", "absence", "a", "no", "n", "false", "f", "not detected", "background")
# Fewer absences than this, or than one in twenty rows, do not make a survey of a set of records.
_LEAST_ABSENCES = 10


@dataclass(frozen=True, eq=False)
class Records:
    """The rows of one species. `response` is None where every row is a presence."""

    table: Table
    species: str
    response: Floats | None
    dropped: tuple[Dropped, ...]

    def years(self, date_field: str = "") -> Floats:
        """Each row's year, NaN where it has none."""
        return years_of(self.table, date_field)


def read_records(table: Table, fields: Fields, progress: Progress, expected: str = "") -> Records:
    """Read one species' records. If the table has several and none is chosen, it is `expected`."""
    check_has_records(table)
    table, species = of_one_species(table, fields, expected, progress)
    fields = _with_species_column(table, fields, expected)
    if fields.response_type != PRESENCE:
        return _with_response(table, species or fields.response_field, _quantity(table, fields))
    column, response = presence_in(table, fields)
    if column is None:
        return Records(table, species, None, ())
    absent, least = response == 0, len(table) / 20
    if not _is_portal_column(table, column):
        least = min(_LEAST_ABSENCES, least)
    if fields.response_field:
        species = species or table.columns[column]
    elif absent.sum() < least:
        dropped = Dropped.rows("records", "marked absent, among presences", table.rows[absent])
        return Records(table.take(~absent), species, None, (dropped,) if absent.any() else ())
    progress.log(f"Presence is read from '{table.columns[column]}': any value above 0.")
    return _with_response(table, species, response)


def presence_in(table: Table, fields: Fields) -> tuple[int | None, Floats]:
    """The column that tells presence from absence, if any, and each row's 1, 0 or NaN."""
    column = table.find(fields.response_field, _RESPONSES, "response")
    response = np.ones(len(table))
    if column is not None:
        stated, unread = _presence(table, column)
        if not fields.response_field and np.isnan(stated).all():
            column = None
        elif unread.any():
            raise InputError(
                f"{table.cell(column, unread)}; use 1 or a count for a presence, and 0 for an "
                "absence."
            )
        else:
            response = stated
    if fields.response_field:
        return column, response
    if column is None or _is_portal_column(table, column):
        response = np.nan_to_num(response, nan=1)
        for count in names.positions_named(_COUNTS, table.columns)[:1]:
            none = table.parsed(count)[0] == 0
            response[none] = 0
            column = count if column is None and none.any() else column
    return column, response


def _is_portal_column(table: Table, column: int) -> bool:
    """Whether it is a portal's status or count, where empty is present and absences are strays."""
    return names.plain(table.columns[column]) in (*_RESPONSES[0], *_COUNTS)


def species_column(table: Table, fields: Fields) -> int | None:
    return table.find(fields.species_field, _SPECIES, "species")


def wide_columns(table: Table, fields: Fields) -> list[int]:
    """The species of a table that has a column for each, and otherwise nothing.

    They hold 0 and 1, or counts under a two-word name, and are at least half of the columns.
    """
    if fields.response_field or species_column(table, fields) is not None:
        return []
    if table.find("", _RESPONSES, "response") is not None:
        return []
    known = (*COORDINATE_NAMES, names.plain(fields.x_field), names.plain(fields.y_field))
    others = [i for i, name in enumerate(table.columns) if names.plain(name) not in known]
    species = []
    for column in others:
        numbers, unread = table.parsed(column)
        values = numbers[~np.isnan(numbers)]
        is_name = re.match(r"[A-Z][a-z]+([ ._][a-z]|[A-Z])[a-z]{2}", table.columns[column])
        counts = not (unread.any() or (values < 0).any() or (values % 1).any())
        if counts and values.size and (values.max() <= 1 or (is_name and values.min() == 0)):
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
            "if every row is a presence, add a column named 'species'."
        )
    return fields


def _with_response(table: Table, species: str, response: Floats) -> Records:
    known = ~np.isnan(response)
    dropped = Dropped.rows("records", "no response", table.rows[~known])
    return Records(table.take(known), species, response[known], () if known.all() else (dropped,))


def _quantity(table: Table, fields: Fields) -> Floats:
    if not fields.response_field:
        raise InputError(
            f"A {fields.response_type} response needs a column; choose the response field."
        )
    column = table.position(fields.response_field)
    numbers = table.numbers(column)
    wrong = (numbers < 0) | (numbers % 1 > 0)
    if fields.response_type != CONTINUOUS and wrong.any():
        raise InputError(
            f"{table.cell(column, wrong)}, but a response of the type '{fields.response_type}' is "
            "a whole number from 0 up; correct it, or choose the type 'continuous'."
        )
    return numbers


def _presence(table: Table, column: int) -> tuple[Floats, Flags]:
    """1, 0 or NaN for each row, and the rows that are neither empty nor understood."""
    numbers, unread = table.parsed(column)
    response = np.where(numbers >= 0, numbers > 0, np.nan)
    if unread.any():
        words = table.texts(column).str.casefold()
        response[words.isin(_PRESENT).to_numpy(bool)] = 1
        response[words.isin(_ABSENT).to_numpy(bool)] = 0
    return response, (unread | (numbers < 0)) & np.isnan(response)


def of_one_species(
    table: Table, fields: Fields, expected: str, progress: Progress
) -> tuple[Table, str]:
    """The rows of the chosen or only species in a long table, and its name."""
    column = species_column(table, fields)
    if column is None:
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
