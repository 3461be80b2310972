"""`sdm:evaluate`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool


class Evaluate(SdmTool):
    """Give AUC, TSS, kappa, sensitivity and specificity for a model and each of its members.

    The held-out scores are always listed. Add independent records, such as a survey, for a
    stricter test; the numbers that the tool returns are then theirs. Thresholds come from the
    training data, never from the test.
    """

    NAME = "evaluate"
    TITLE = "Evaluate a model"
    GROUP = EVALUATE
    ADVANCED = ("SPECIES_FIELD",)

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        help = "Not those of the fit. Presences alone are compared with the model's background."
        add(parameters.table_input("OCCURRENCES", "Independent records", help, optional=True))
        help = "Not needed if the records have a column for each variable."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)
        self.add_settings(sdm.evaluate, without=["static"])
        add(parameters.table_output("OUTPUT", "Scores", "A row for the model and for each member."))
        add(parameters.report_output())
        self.add_numbers(AUC="AUC", TSS="TSS", KAPPA="Kappa", **parameters.QUANTITY_SCORES)

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        records = call.table("OCCURRENCES")
        layers = call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        assessments = sdm.evaluate(
            model,
            records,
            layers,
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.evaluate),
        )
        scores = assessments[0].overall
        table = sink.write_columns(sdm.score_table(assessments))
        results = {"OUTPUT": table, "AUC": scores.auc, "TSS": scores.tss, "KAPPA": scores.kappa}
        return results | parameters.quantity_scores(assessments[0].overall_errors)
