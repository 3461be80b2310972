"""A parameter that picks several columns of the occurrences."""

from qgis.core import QgsProcessingParameterField

from sdm_engine.base import names
from sdm_engine.data.tables import Table

from .call import Call
from .parameters import Parameter, described


def columns_input(name: str, label: str, help: str) -> Parameter:
    parameter = QgsProcessingParameterField(
        name, label, parentLayerParameterName="OCCURRENCES", allowMultiple=True, optional=True
    )
    return described(parameter, help)


def chosen_columns(call: Call, name: str, table: Table | None) -> list[str]:
    """On a command line they may come as one text, with commas."""
    known = [] if table is None else table.columns
    lists = ([text] if text in known else names.split_list(text) for text in call.texts(name))
    return [column for columns in lists for column in columns]
