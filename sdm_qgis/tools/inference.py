"""`sdm:fitcandidates`, `sdm:learningcurve` and `sdm:nullmodels`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool
from .fit import FitAlgorithm

_TABLES = {
    "TABLE": ("Candidates and their weights", "A row for each model, best first."),
    "VARIABLES": ("Weights summed by variable", "Over the models that hold each variable."),
}
_NULL_NUMBERS = {
    "AUC": "Held-out AUC of the real records",
    "P": "P value",
    "NULL_MEAN": "Mean AUC of the null models",
    "NULL_95": "AUC that 95% of the null models are below",
    "EFFECT_SIZE": "Lead over the null models, in their standard deviations",
}


class FitCandidates(FitAlgorithm):
    def __init__(self) -> None:
        super().__init__(type(sdm.algorithm("candidates")))
        self.ADVANCED = (*self.ADVANCED, "MOST_TERMS")

    def createInstance(self) -> "FitCandidates":
        return FitCandidates()

    def initAlgorithm(self, config: dict | None = None) -> None:
        super().initAlgorithm(config)
        for name, (label, help) in _TABLES.items():
            self.addParameter(parameters.table_output(name, label, help, optional=True))

    def execute(self, call: Call) -> Results:
        sinks = {name: call.sink(name) for name in _TABLES if call.is_set(name)}
        results = super().execute(call)
        tables = dict(zip(_TABLES, sdm.candidate_weights(call.destinations["OUTPUT"]), strict=True))
        return results | {name: sink.write_columns(tables[name]) for name, sink in sinks.items()}


class LearningCurve(SdmTool):
    """Show whether more records would help, by refitting the model to fewer.

    For each sample size it gives the held-out score, and the standard error of the model's scores.
    Give a standard error to aim for, and it estimates the records that this takes.
    """

    NAME = "learningcurve"
    TITLE = "Learning curve"
    GROUP = EVALUATE

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.addParameter(parameters.model_input())
        self.add_settings(sdm.learning_curve)
        self.addParameter(
            parameters.table_output("OUTPUT", "Learning curve", "A row for each size.")
        )
        self.addParameter(parameters.with_help(parameters.report_output(), "The two curves."))
        self.add_numbers(
            STANDARD_ERROR="Standard error of a score, with all the records",
            NEEDED="Records that the target error takes",
        )

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        sink = call.sink("OUTPUT")
        curve = sdm.learning_curve(
            model,
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.learning_curve),
        )
        table = sink.write_columns(curve.columns)
        return {"OUTPUT": table, "STANDARD_ERROR": curve.errors[-1], "NEEDED": curve.needed}


class NullModels(SdmTool):
    """Test whether a model's AUC beats that of the same model fitted to random records.

    With presences only, no fixed AUC means 'good'. The random records come from the model's own
    background, so a target group or a bias layer also corrects this test for where people looked.
    """

    NAME = "nullmodels"
    TITLE = "Test against null models"
    GROUP = EVALUATE

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        self.add_settings(sdm.null_models)
        add(
            parameters.table_output(
                "OUTPUT", "Null models' AUCs", "The real records', then each null model's."
            )
        )
        add(parameters.with_help(parameters.report_output(), "The real AUC among the null ones."))
        self.add_numbers(**_NULL_NUMBERS)

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        sink = call.sink("OUTPUT")
        test = sdm.null_models(
            model,
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.null_models),
        )
        numbers = {name: getattr(test, name.lower()) for name in _NULL_NUMBERS}
        return numbers | {"OUTPUT": sink.write_columns(test.columns)}
