"""`sdm:explain`, `sdm:limitingfactor` and `sdm:contributions`."""

from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import EVALUATE, MAP, Results, SdmTool


class Explain(SdmTool):
    """Show which variables a model relies on, and how it responds to them.

    Importance is the held-out skill that is lost when a variable is shuffled or left out. Read it
    beside the correlations: variables that stand in for each other can each seem unimportant.

    The jackknife and the bands refit the model many times. Turn them off for a quick look at an
    ensemble.
    """

    NAME = "explain"
    TITLE = "Explain a model"
    GROUP = EVALUATE
    ADVANCED = "LEVEL", "METHOD"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        self.add_settings(sdm.explain)
        add(
            parameters.table_output("OUTPUT", "Importance of variables", "A row for each variable.")
        )
        add(
            parameters.table_output(
                "CURVES", "Response curves", "With their limits.", optional=True
            )
        )
        help = "Importance, correlations, response curves and surfaces."
        add(parameters.with_help(parameters.report_output(), help))

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        sink = call.sink("OUTPUT")
        curves = call.optional_sink("CURVES")
        explanation = sdm.explain(
            model,
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.explain),
        )
        results = (
            {"CURVES": curves.write_columns(sdm.response_table(explanation.responses))}
            if curves
            else {}
        )
        return {"OUTPUT": sink.write_columns(explanation.table), **results}


class LimitingFactor(SdmTool):
    """Map the variable that holds the score down most in each cell (Elith et al. 2010).

    Each variable in turn is set to its mean at the presences, or their commonest class. The one
    that raises the score most is limiting. Where the rise is tiny, the class means little.
    """

    NAME = "limitingfactor"
    TITLE = "Map the limiting variable"
    GROUP = MAP

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", "Of any one period."))
        self.add_settings(sdm.limiting_factor)
        add(parameters.baseline_input())
        add(parameters.raster_output("OUTPUT", "Limiting variable", "A class for each variable."))
        help = "How much the score would rise without that limit."
        add(parameters.raster_output("RISE", "Rise in score", help, optional=True))

    def execute(self, call: Call) -> Results:
        sdm.limiting_factor(
            call.file("MODEL"),
            call.rasters("PREDICTORS"),
            call.required_output("OUTPUT"),
            rise=call.output("RISE"),
            baseline=call.rasters("BASELINE"),
            progress=call.progress,
            **call.settings(sdm.limiting_factor),
        )
        return {}


class Contributions(SdmTool):
    """Split the score at each point into a Shapley contribution from each variable.

    The fields named from_ and a variable add up to the point's score less that of the average
    place. They are exact for up to eight variables, and sampled for more.
    """

    NAME = "contributions"
    TITLE = "Contributions of variables at points"
    GROUP = EVALUATE
    SYMBOLS: ClassVar = {"OUTPUT": symbols.scores}

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.table_input("INPUT", "Points or table", "The places to explain."))
        help = "Leave them out if the table has a column for each variable."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        self.add_settings(sdm.contributions)
        add(parameters.baseline_input())
        add(parameters.table_output("OUTPUT", "Contributions", "The same rows, with new fields."))

    def execute(self, call: Call) -> Results:
        source = call.source("INPUT")
        model = call.file("MODEL")
        layers = call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        columns = sdm.contributions(
            model,
            source.table,
            layers,
            baseline=call.rasters("BASELINE"),
            progress=call.progress,
            **call.settings(sdm.contributions),
        )
        return {"OUTPUT": sink.write_extended(source, columns, call.locate(source.table))}
