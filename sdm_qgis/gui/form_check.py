"""Reading the form's inputs before a run, as the tools will."""

from typing import Any

from sdm_engine import Fields, InputError, column_roles, inspect_inputs, open_bands, species_in
from sdm_engine.base.errors import RecordsLost

from ..call import Call
from .plan import Choices


def inspect_form(choices: Choices, call: Call, answers: dict[str, Any]) -> None:
    """Read the inputs into `answers`.

    The form's lists come first, so that an error later on still leaves them.
    """
    layers = call.rasters("PREDICTORS")
    answers["variables"] = [band.name for band in open_bands(layers)] if layers else []
    if (table := call.table("OCCURRENCES")) is None:
        return
    reading = choices.for_reading()
    answers["columns"] = column_roles(table, Fields(**reading), answers["variables"])
    answers["species"] = species = species_in(table, **reading)
    if choices.all_species and species:
        reading["species"] = max(species, key=species.__getitem__)
    if not layers or (len(species) > 1 and reading.get("species") not in species):
        return
    target_group = call.table("TARGET_GROUP")
    try:
        answers["summary"] = inspect_inputs(
            table,
            layers,
            target_group=target_group,
            study_area=call.table("STUDY_AREA"),
            scenarios=choices.futures,
            progress=call.progress,
            **reading,
            categorical=",".join(x for x in choices.used_classes if x in answers["variables"]),
            unused_variables=",".join(x for x in choices.unused if x in answers["variables"]),
        )
    except InputError as error:
        answers["loses_most"] = isinstance(error, RecordsLost)
        locations = [call.locate(item) for item in (table, target_group) if item is not None]
        answers["lacks_crs"] = any(
            points is not None and points.crs is None for points in locations
        )
        raise
