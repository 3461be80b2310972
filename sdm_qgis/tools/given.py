"""Tools that make a model from published or typed values, and can map it in the same run."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProcessingParameterFile

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import GIVEN, Results, SdmTool

_MONTHLY = "Monthly tmin, tmax (°C) and prcp (mm): 36 bands with names such as tmin_01."


class PredefinedModelTool(SdmTool):
    GROUP = GIVEN
    FUNCTION: Callable[..., sdm.Model]
    ADVANCED = "RESPONSE_FIELD", "SPECIES_FIELD"
    LAYERS_HELP = "The model's variables."
    THRESHOLD_HELP = "The score from which a place counts as suitable. Range change needs one."

    def add_inputs(self) -> None:
        """Add the inputs that come before the settings."""

    def model(self, call: Call, settings: dict[str, Any]) -> sdm.Model:
        return self.FUNCTION(**settings)

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        self.add_inputs()
        add(
            parameters.rasters_input(
                "PREDICTORS", "Predictor layers", self.LAYERS_HELP, optional=True
            )
        )
        self.add_settings(self.FUNCTION, without=["static"])
        self.add_settings(sdm.project, only=["conversions", "check_units"])
        if not self.parameterDefinition("SPECIES_FIELD"):  # a name to give, not one to pick
            self.parameterDefinition("SPECIES").setMetadata({})
        add(parameters.optional_number("THRESHOLD", "Threshold", self.THRESHOLD_HELP))
        add(parameters.model_output("OUTPUT", "Model"))
        output = parameters.raster_output(
            "MAP",
            "Suitability",
            "The model's score for each cell. It needs predictor layers.",
            optional=True,
        )
        output.setCreateByDefault(True)
        add(output)

    def execute(self, call: Call) -> Results:
        settings = call.settings(self.FUNCTION)
        layers = call.rasters("PREDICTORS")
        if call.is_set("THRESHOLD"):
            settings["threshold"] = call.number("THRESHOLD")
        model = self.model(call, settings)
        sdm.save_model(model, call.outputs.stage(call.required_output("OUTPUT")))
        if layers and call.is_set("MAP"):
            path = call.required_output("MAP")
            matching = call.settings(sdm.project)
            sdm.project(model, layers, path, progress=call.progress, **matching)
        elif call.is_set("MAP"):
            call.progress.log("No predictor layers were given, so no map is written.")
        return {}


class ImportMaxent(PredefinedModelTool):
    """Read a model that the Maxent program fitted, and project it exactly as Maxent would.

    The layers need the names that the variables had in Maxent.
    """

    NAME = "importmaxent"
    TITLE = "Import a Maxent model (.lambdas)"
    FUNCTION = staticmethod(sdm.import_maxent)

    def add_inputs(self) -> None:
        kinds = "Maxent models (*.lambdas);;All files (*.*)"
        file = QgsProcessingParameterFile("INPUT", "Lambdas file", fileFilter=kinds)
        self.addParameter(parameters.with_help(file, "From Maxent's output folder."))

    def model(self, call: Call, settings: dict[str, Any]) -> sdm.Model:
        return sdm.import_maxent(call.file("INPUT"), **settings)


class Climex(PredefinedModelTool):
    """Score places by weekly growth and by cold, heat, dry and wet stress, after CLIMEX.

    You give the species' tolerances; it needs no records. The index runs from 0 to 1, where CLIMEX
    has 0 to 100, and is not equal to that program's.
    """

    NAME = "climex"
    TITLE = "Ecoclimatic index (CLIMEX-style)"
    FUNCTION = staticmethod(sdm.climex)
    LAYERS_HELP = _MONTHLY
    THRESHOLD_HELP = "By default 0.01."


class Stash(PredefinedModelTool):
    """Score places by limits on winter cold, summer warmth, chilling and drought, after STASH.

    You give the species' requirements; it needs no records. The score is 0 beyond any limit.
    """

    NAME = "stash"
    TITLE = "Bioclimatic limits (STASH-style)"
    FUNCTION = staticmethod(sdm.stash)
    LAYERS_HELP = _MONTHLY
    THRESHOLD_HELP = "By default 0.01."


class MatchClimates(PredefinedModelTool):
    """Score places by how closely their months match those of one or more home sites.

    Seasons are aligned between the hemispheres. 1 is the same climate.
    """

    NAME = "matchclimates"
    TITLE = "Match climates (CLIMEX-style)"
    FUNCTION = staticmethod(sdm.match_climates)
    LAYERS_HELP = _MONTHLY
    THRESHOLD_HELP = "By default 0.7."

    def add_inputs(self) -> None:
        help = f"Points or a table, with at most {sdm.MOST_HOMES} different climates."
        self.addParameter(parameters.table_input("OCCURRENCES", "Home sites", help))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)

    def model(self, call: Call, settings: dict[str, Any]) -> sdm.Model:
        homes = call.source("OCCURRENCES").table
        layers = call.rasters("PREDICTORS")
        return sdm.match_climates(homes, layers, progress=call.progress, **settings)


class Florida(PredefinedModelTool):
    """Give 1 to places within limits on temperature, rain and moisture, after the Florida Model.

    The limits are the extremes at your records, or those that you type, or both.
    """

    NAME = "florida"
    TITLE = "Physiological box (Florida Model)"
    FUNCTION = staticmethod(sdm.florida)
    LAYERS_HELP = _MONTHLY
    THRESHOLD_HELP = "By default 0.5."

    def add_inputs(self) -> None:
        help = "Their extremes become the limits."
        self.addParameter(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)

    def model(self, call: Call, settings: dict[str, Any]) -> sdm.Model:
        records = call.table("OCCURRENCES")
        layers = call.rasters("PREDICTORS")
        return sdm.florida(records, layers, progress=call.progress, **settings)
