"""The columns that are read as response and species, and those in doubt, for a form to show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import DEFAULT_PROGRESS
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records import columns, response, species
from sdm_engine.prepare.records.fields import Fields


class ColumnRole(NamedTuple):
    """The column that is taken unasked, if any, and all the `candidates`, that one included."""

    found: str = ""
    candidates: tuple[str, ...] = ()


def column_roles(
    table: Table, fields: Fields, variables: Sequence[str] = ()
) -> tuple[ColumnRole, ColumnRole]:
    """The response's and the species' columns, as they are before the user answers.

    The response is judged on the rows of the species that the `fields` choose.
    """
    unanswered = response.beside_variables(Fields(), variables)
    of_response, of_species = ColumnRole(), ColumnRole()
    with suppress(InputError):
        found = columns.named_species(table, unanswered)
        of_species = _role(table, found, species.doubtful_species(table, unanswered))
    with suppress(InputError):
        table = species.of_one_species(table, fields, "", DEFAULT_PROGRESS.quiet())[0]
    unanswered = replace(unanswered, species_field=fields.species_field)
    with suppress(InputError):
        if not species.wide_columns(table, unanswered):
            found = response.presence_in(table, unanswered, lenient=True)[0]
            of_response = _role(table, found, response.doubtful_responses(table, unanswered, found))
    return of_response, of_species


def _role(table: Table, found: int | None, doubtful: list[int]) -> ColumnRole:
    labels = tuple(table.columns[index] for index in (found, *doubtful) if index is not None)
    return ColumnRole("" if doubtful or found is None else labels[0], labels)
