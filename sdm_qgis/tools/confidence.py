"""`sdm:confidence`, `sdm:confidenceatpoints` and `sdm:sensitivity`."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import MAP, Results, SdmTool


def _threshold_input() -> parameters.Parameter:
    return parameters.optional_number("THRESHOLD", "Threshold", "By default, the model's own.")


class _MapsWithTotals(SdmTool):
    """The base of tools that turn a model and layers into maps and a row of totals."""

    GROUP = MAP
    FUNCTION: Callable[..., Any]
    # The label and help of each, and whether it is made only on request.
    MAPS: ClassVar[Mapping[str, tuple[str, str, bool]]]
    NUMBERS: ClassVar[Mapping[str, str]]

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", "The model's variables."))
        self.add_settings(self.FUNCTION)
        add(_threshold_input())
        add(parameters.baseline_input())
        for name, (label, help, optional) in self.MAPS.items():
            add(parameters.raster_output(name, label, help, optional=optional))
        add(parameters.table_output("TABLE", "Areas by class", "One row of totals.", optional=True))
        self.add_numbers(**self.NUMBERS)

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        layers = call.rasters("PREDICTORS")
        baseline = call.rasters("BASELINE")
        sink = call.optional_sink("TABLE")
        totals = self.FUNCTION(
            model,
            layers,
            threshold=call.number("THRESHOLD"),
            baseline=baseline,
            progress=call.progress,
            **{name.lower(): call.output(name) for name in self.MAPS},
            **call.settings(self.FUNCTION),
        )
        numbers = {name: getattr(totals, name.lower()) for name in self.NUMBERS}
        return numbers | ({"TABLE": sink.write_columns(totals.columns)} if sink else {})


class Confidence(_MapsWithTotals):
    """Map where a species is surely suited, surely not, and where the records cannot tell.

    Limits come from the standard errors of a GLM or GAM, or else from refitting the model to
    resamples, which takes much longer. They cover sampling error only: not a wrong model, biased
    records or a wrong climate.
    """

    NAME = "confidence"
    TITLE = "Confidence and decision maps"
    ADVANCED = "METHOD", "THRESHOLD"
    FUNCTION = staticmethod(sdm.confidence)
    MAPS: ClassVar = {
        "OUTPUT": (
            "Confidence in suitability",
            "0 surely unsuitable, 1 uncertain, 2 surely suitable.",
            False,
        ),
        "LOWER": ("Lower limit", "Of the confidence interval of each cell's score.", True),
        "UPPER": ("Upper limit", "Of the confidence interval of each cell's score.", True),
        "HABITAT": (
            "Habitat",
            "1 where a cell counts as habitat, given what must be proved.",
            True,
        ),
    }
    NUMBERS: ClassVar = {
        "SUITABLE_KM2": "Surely suitable (km²)",
        "UNCERTAIN_KM2": "Uncertain (km²)",
        "UNSUITABLE_KM2": "Surely unsuitable (km²)",
        "HABITAT_KM2": "Counted as habitat (km²)",
    }


class Sensitivity(_MapsWithTotals):
    """Map how far a model's scores move if the predictor layers have the errors that you state.

    Errors are normal, and independent between variables. The model is not refitted, so they are
    errors in these layers and not in the training data.
    """

    NAME = "sensitivity"
    TITLE = "Sensitivity to errors in the predictors"
    REQUIRED = ("ERRORS",)
    FUNCTION = staticmethod(sdm.sensitivity)
    MAPS: ClassVar = {
        "OUTPUT": ("Spread under errors", "Of each cell's score under the errors.", False),
        "CHANCE": ("Chance of changing class", "That a cell crosses the threshold.", True),
    }
    NUMBERS: ClassVar = {
        "MEAN_SD": "Mean standard deviation",
        "SUITABLE_KM2": "Suitable without errors (km²)",
        "LOST_KM2": "Expected to turn unsuitable (km²)",
        "GAINED_KM2": "Expected to turn suitable (km²)",
        "CHANGED_KM2": "Expected to change class (km²)",
    }


class ConfidenceAtPoints(SdmTool):
    """Add a model's score, its confidence limits and the decision to each point or row.

    The decision is 0 for surely unsuitable, 1 for uncertain and 2 for surely suitable. The limits
    are those of 'Confidence and decision maps', and cover sampling error only.
    """

    NAME = "confidenceatpoints"
    TITLE = "Confidence at points or rows"
    GROUP = MAP
    SYMBOLS: ClassVar = {"OUTPUT": symbols.decisions}
    ADVANCED = "METHOD", "THRESHOLD"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.table_input("INPUT", "Points or table", "The places to give limits for."))
        help = "Or else the table's own columns."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        add(_threshold_input())
        add(parameters.baseline_input())
        self.add_settings(sdm.confidence_at)
        add(parameters.table_output("OUTPUT", "Confidence at points", "The same rows, extended."))

    def execute(self, call: Call) -> Results:
        source = call.source("INPUT")
        model = call.file("MODEL")
        layers = call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        columns = sdm.confidence_at(
            model,
            source.table,
            layers,
            threshold=call.number("THRESHOLD"),
            baseline=call.rasters("BASELINE"),
            progress=call.progress,
            **call.settings(sdm.confidence_at),
        )
        return {"OUTPUT": sink.write_extended(source, columns, call.locate(source.table))}
