"""A parameter that picks several columns of the occurrences."""

from sdm_engine.base import names
from sdm_engine.data.tables import Table

from .call import Call
from .parameters import Parameter, field_input


def columns_input(name: str, label: str, help: str) -> Parameter:
    return field_input(name, label, help, table="OCCURRENCES", several=True)


def chosen_columns(call: Call, name: str, table: Table | None) -> list[str]:
    """Read the chosen columns, which on a command line may come as one text with commas."""
    known = [] if table is None else table.columns
    lists = ([text] if text in known else names.split_list(text) for text in call.texts(name))
    return [column for columns in lists for column in columns]
