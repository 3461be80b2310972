"""The species, variables or columns that a tool's inputs hold, for the lists in its dialog."""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from sdm_engine import Fields, load_model, open_bands, species_in
from sdm_engine.data.delimited import read_table
from sdm_engine.data.tables import Table

from .call import Call
from .columns import chosen_columns
from .parameters import Offer, Parameter, listing_of


def offered_names(
    parameter: Parameter, values: dict[str, Any], context: QgsProcessingContext
) -> list[str]:
    """List the names for a parameter, reading the dialog's inputs as a run would read them."""
    call = Call(parameter.algorithm(), values, context, QgsProcessingFeedback())
    offer = listing_of(parameter).offer
    if offer is Offer.VARIABLES:
        return _variables(call)
    is_second = parameter.name() == "SECOND_SPECIES" and call.is_set("SECOND_OCCURRENCES")
    table = call.table("SECOND_OCCURRENCES") if is_second else _records(call)
    if table is None:
        return []
    if offer is Offer.COLUMNS:
        return list(dict.fromkeys([*table.columns, *_variables(call)]))
    return sorted(species_in(table, **call.settings(Fields)))


def _records(call: Call) -> Table | None:
    name = "OCCURRENCES" if call.tool.parameterDefinition("OCCURRENCES") else "INPUT"
    if call.is_set(name) and call.tool.parameterDefinition(name).type() == "file":
        return read_table(call.file(name), call.progress)
    return call.table(name)


def _variables(call: Call) -> list[str]:
    if call.is_set("MODEL"):
        return list(load_model(call.file("MODEL")).sample.names)
    if columns := chosen_columns(call, "PREDICTOR_FIELDS", None):
        return columns
    for parameter in call.tool.parameterDefinitions():
        if parameter.type() == "multilayer" and (layers := call.rasters(parameter.name())):
            return [band.name for band in open_bands(layers)]
    return []
