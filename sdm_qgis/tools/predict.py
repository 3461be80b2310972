"""`sdm:predict`."""

from contextlib import suppress
from typing import ClassVar

import sdm_engine as sdm
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate

from .. import marks, parameters
from ..call import Call
from ..tool import MAP, Results, SdmTool


class Predict(SdmTool):
    """Add a model's score to each point or row, in a field named suitability.

    The rows keep their order. One that lacks a value, or lies off the layers, gets an empty score.
    """

    NAME = "predict"
    TITLE = "Predict at points or rows"
    GROUP = MAP
    MARKS: ClassVar = {"OUTPUT": marks.scores}

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        add(parameters.table_input("INPUT", "Points or table", "The places to score."))
        help = "Not needed if the table has a column for each variable."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        for parameter in parameters.field_parameters("INPUT", "x_field", "y_field", "crs"):
            add(parameter)
        self.add_options(*(kind for kind in sdm.options_of(sdm.predict) if kind is not Fields))
        add(parameters.baseline_input())
        add(parameters.table_output("OUTPUT", "Predictions", "The same rows, with their scores."))

    def execute(self, call: Call) -> Results:
        model, source, settings = (
            call.file("MODEL"),
            call.source("INPUT"),
            call.settings(sdm.options_of(sdm.predict)),
        )
        sink = call.sink("OUTPUT")
        scores = sdm.predict(
            model,
            source.table,
            call.rasters("PREDICTORS"),
            baseline=call.rasters("BASELINE"),
            progress=call.progress,
            **settings,
        )
        points = None
        # A table with the variables in its columns needs no readable coordinates.
        with suppress(sdm.InputError):
            points = locate(source.table, Fields.among(settings))
        return {"OUTPUT": sink.write_extended(source, scores, points)}
