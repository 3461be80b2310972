"""What a table's response says of each row, and whether its absences make it a survey."""

from collections.abc import Iterable

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError, listing
from sdm_engine.data.delimited import is_download
from sdm_engine.data.sample import CONTINUOUS
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records import columns
from sdm_engine.prepare.records.faults import are_slips
from sdm_engine.prepare.records.fields import Fields

RESPONSES = (
    ("occurrencestatus",),
    ("pa", "presence", "present", "presenceabsence", "presabs", "prab", "occ", "occurrence"),
    ("detected", "observed", "speciesobserved"),
)
_PORTAL_COUNTS = ("individualcount", "observationcount", "organismquantity")
_OWN_COUNTS = ("count", "abundance")
USUAL_RESPONSES = sum(RESPONSES, (*_PORTAL_COUNTS, *_OWN_COUNTS))
_SOURCES = ("datasetkey", "datasetid", "datasetname")
# Fewer absences than this, or than one in twenty rows, do not make a survey of a set of records.
_LEAST_ABSENCES, _LEAST_SHARE = 10, 0.05
# A portal pools many sources. Its absences are strays below one share, and a survey from the other.
_STRAY_SHARE, _SURVEY_SHARE = 0.2, 1 / 3


def beside_variables(fields: Fields, variables: Iterable[str]) -> Fields:
    """Ignore columns that repeat the layers' values. A layer named `pa` cannot hide a response."""
    return fields.ignoring(*(v for v in variables if names.plain(v) not in USUAL_RESPONSES))


def presence_in(table: Table, fields: Fields, lenient: bool = False) -> tuple[int | None, Floats]:
    """The column that tells presence from absence, if any, and each row's 1, 0 or NaN.

    If `lenient`, a few cells that cannot be read are NaN.
    """
    # Whatever else is ignored, a row that a portal marks absent is never a presence.
    column = table.find(fields.response_field, RESPONSES[:1], "response")
    if column is None:
        column = columns.usual_column(table, fields, "", RESPONSES[1:], "response")
    response, unread = np.ones(len(table)), np.zeros(len(table), bool)
    if column is not None:
        stated, wrong = columns.presence_of(table, column)
        if not fields.response_field and np.isnan(stated).all():
            column = None
        elif wrong.any() and not (lenient and are_slips(wrong)):
            raise InputError(
                f"{table.cell(column, wrong)}; use 1 or a count for a presence, and 0 for an "
                "absence."
            )
        else:
            response, unread = stated, wrong
    if fields.response_field or (column is not None and not _is_status_or_count(table, column)):
        return column, response
    response = np.where(unread, np.nan, np.nan_to_num(response, nan=1))
    counts = (*_PORTAL_COUNTS, *(name for name in _OWN_COUNTS if not fields.ignores(name)))
    for count in names.positions_named(counts, table.columns):
        none = table.parsed(count)[0] == 0
        response[none] = 0
        column = count if column is None and none.any() else column
    if response.all():
        plain = columns.plain_response(table, fields, columns.possible_responses(table, fields))
        if plain is not None:
            return plain, columns.presence_of(table, plain)[0]
    return column, response


def _is_status_or_count(table: Table, column: int) -> bool:
    """Whether it is a column in which an empty cell is a presence."""
    return names.plain(table.columns[column]) in (*RESPONSES[0], *_PORTAL_COUNTS, *_OWN_COUNTS)


def gaps_are_background(table: Table, column: int, response: Floats) -> bool:
    """Whether a response has many empty cells in place of absences, as biomod2 writes them."""
    gaps, absences = np.isnan(response).mean(), (response == 0).sum()
    few = absences < min(_LEAST_ABSENCES, _LEAST_SHARE * len(table))
    return bool(few and _STRAY_SHARE <= gaps < 1 and not _is_status_or_count(table, column))


def is_survey(table: Table, column: int, absent: Flags, fields: Fields) -> bool:
    """Whether the absences of a column that nobody chose are more than strays among records."""
    name, share = table.columns[column], absent.mean()
    if not _is_status_or_count(table, column):
        _refuse_ones_and_twos(table, column)
        return bool(absent.sum() >= min(_LEAST_ABSENCES, _LEAST_SHARE * len(table)))
    if names.plain(name) in _OWN_COUNTS and not is_download(table.columns):
        return bool(share >= _LEAST_SHARE)
    if fields.ignores(name) or share < _STRAY_SHARE:
        return False
    for source in names.positions_named(_SOURCES, table.columns)[:1]:
        codes = table.distinct(source)[0]
        # Most presences come from sources that would never have recorded an absence.
        if 2 * np.isin(codes[~absent], codes[absent]).sum() < (~absent).sum():
            return False
    if share < _SURVEY_SHARE:
        raise InputError(
            f"'{name}' in {table.name} marks {absent.sum():,} of {len(table):,} rows absent. If "
            f"they come from one survey with the presences, choose '{name}' as the response "
            "field; if not, list it in the ignored fields, and those rows are left out."
        )
    return True


def _refuse_ones_and_twos(table: Table, column: int) -> None:
    """Refuse the codes that R gives to a factor, since either may be the absence."""
    numbers = table.parsed(column)[0]
    coded = set(np.unique(numbers[~np.isnan(numbers)])) == {1, 2}
    if coded and not is_download(table.columns) and table.shapes is None:
        raise InputError(
            f"'{table.columns[column]}' in {table.name} holds 1 and 2. If one of them is an "
            "absence, change it to 0; if every row is a presence, list the column in the ignored "
            "fields."
        )


def doubtful_responses(table: Table, fields: Fields, column: int | None) -> list[int]:
    """The columns to ask about, given the `column` that `presence_in` found."""
    if fields.response_field or (column is not None and not _is_status_or_count(table, column)):
        return []
    if column is not None and not presence_in(table, fields, lenient=True)[1].all():
        return []
    return columns.possible_responses(table, fields)


def ask_about_responses(table: Table, fields: Fields, column: int | None) -> None:
    if doubtful := doubtful_responses(table, fields, column):
        quoted = listing(f"'{table.columns[index]}'" for index in doubtful)
        one, every = ("it", "it") if len(doubtful) == 1 else ("one", "them")
        raise InputError(
            f"In {table.name}, {quoted} could tell presences from absences. If {one} does, choose "
            f"it as the response field; if every row is a presence, list {every} in the ignored "
            "fields."
        )


def quantity_in(table: Table, fields: Fields) -> Floats:
    """Each row's count, class or measurement. A few cells that are no numbers are NaN."""
    if not fields.response_field:
        raise InputError(
            f"A {fields.response_type} response needs a column; choose the response field."
        )
    column = table.position(fields.response_field)
    numbers, unread = table.parsed(column)
    if not are_slips(unread):
        numbers = table.numbers(column)
    wrong = (numbers < 0) | (numbers % 1 > 0)
    if fields.response_type != CONTINUOUS and wrong.any():
        raise InputError(
            f"{table.cell(column, wrong)}, but a response of the type '{fields.response_type}' is "
            "a whole number from 0 up; correct it, or choose the type 'continuous'."
        )
    return numbers
