"""`sdm:predict`."""

from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import MAP, Results, SdmTool


class Predict(SdmTool):
    """Add a model's score to each point or row, in a field named suitability.

    The rows keep their order. One that lacks a value, or lies off the layers, gets an empty score.
    """

    NAME = "predict"
    TITLE = "Predict at points or rows"
    GROUP = MAP
    SYMBOLS: ClassVar = {"OUTPUT": symbols.scores}

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.table_input("INPUT", "Points or table", "The places to score."))
        help = "Not needed if the table has a column for each variable."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        self.add_settings(sdm.predict)
        add(parameters.baseline_input())
        add(parameters.table_output("OUTPUT", "Predictions", "The same rows, with their scores."))

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        source = call.source("INPUT")
        sink = call.sink("OUTPUT")
        scores = sdm.predict(
            model,
            source.table,
            call.rasters("PREDICTORS"),
            baseline=call.rasters("BASELINE"),
            progress=call.progress,
            **call.settings(sdm.predict),
        )
        return {"OUTPUT": sink.write_extended(source, scores, call.locate(source.table))}
