"""`sdm:evaluatechange`."""

from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool

_NUMBERS = {
    "SKILL": "Skill over no change (0 is none, 1 is perfect)",
    "SKILL_LOW": "Its lower 95% limit",
    "SKILL_HIGH": "Its upper 95% limit",
    "BRIER": "Brier score of the forecast",
    "BRIER_NO_CHANGE": "Brier score of no change",
    "AUC": "AUC of the forecast",
    "AUC_NO_CHANGE": "AUC of no change",
    "GAINS_CAUGHT": "Share of the gains that was forecast",
    "LOSSES_CAUGHT": "Share of the losses that was forecast",
    "PREDICTED_CHANGE": "Predicted change in range",
    "OBSERVED_CHANGE": "Observed change in range",
}


class EvaluateChange(SdmTool):
    """Test a forecast against a survey and its resurvey: does it beat a map that never changes?

    A good AUC in a later survey proves little, since most species stay where they were. Give a
    model that was fitted without the resurvey, or two maps from any program. Name the effort field
    if you have one, because more recording looks like a spreading range.
    """

    NAME = "evaluatechange"
    TITLE = "Test a forecast against a resurvey"
    GROUP = EVALUATE
    ADVANCED = "SPECIES_FIELD", "SITE_FIELD", "STATIC", "RESPONSE_FIELD"
    SYMBOLS: ClassVar = {"SITES": symbols.outcomes}

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.table_input("SURVEY", "Survey", "Presences and absences at the first time."))
        add(parameters.table_input("RESURVEY", "Resurvey", "The same sites later, laid out alike."))
        add(parameters.model_input(optional=True))
        help = "For a model. Not needed if the tables have a column for each variable."
        add(parameters.rasters_input("PREDICTORS", "Layers at the survey", help, optional=True))
        label = "Layers at the resurvey"
        add(parameters.rasters_input("LATER_PREDICTORS", label, help, optional=True))
        help = "In place of a model: suitability on any scale, or 1 and 0."
        add(parameters.raster_input("CURRENT", "Map for the survey", help, optional=True))
        add(parameters.raster_input("FUTURE", "Map for the resurvey", help, optional=True))
        self.add_fields("SURVEY", parameters.RECORD_FIELDS)
        for name in "effort_field", "site_field":
            self.add_column_setting(sdm.evaluate_change, name, "SURVEY")
        self.add_settings(sdm.evaluate_change)
        add(parameters.table_output("OUTPUT", "Scores", "A row for each kind of forecast."))
        help = "Each site, with what happened there and whether it was forecast."
        add(parameters.table_output("SITES", "Hits and misses", help, optional=True))
        self.add_numbers(**_NUMBERS)

    def execute(self, call: Call) -> Results:
        surveys = call.source("SURVEY").table, call.source("RESURVEY").table
        sinks = {name: call.sink(name) for name in ("OUTPUT", "SITES") if call.is_set(name)}
        test = sdm.evaluate_change(
            *surveys,
            call.file("MODEL") if call.is_set("MODEL") else None,
            predictors=call.rasters("PREDICTORS"),
            later_predictors=call.rasters("LATER_PREDICTORS"),
            current=call.raster("CURRENT"),
            future=call.raster("FUTURE"),
            progress=call.progress,
            **call.settings(sdm.evaluate_change),
        )
        results: Results = {name: getattr(test.main, name.lower()) for name in _NUMBERS}
        if "OUTPUT" in sinks:
            results["OUTPUT"] = sinks["OUTPUT"].write_columns(test.columns)
        if "SITES" in sinks:
            results["SITES"] = sinks["SITES"].write_columns(test.sites.columns, test.sites.points)
        return results
