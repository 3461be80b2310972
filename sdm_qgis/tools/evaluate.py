"""`sdm:evaluate`."""

from typing import Any

from qgis.core import QgsProcessingParameterFile

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool

_TABLES = {
    "FOLD_SCORES": ("Scores in each fold", "A row for each fold of the model and of each member."),
    "TUNING": (
        "Settings tried",
        "For a tuned model: AUC, AUC difference, 10% omission, Boyce index, coefficients and AICc.",
    ),
    "COMPARISON": (
        "Comparison with the other model",
        "For each held-out score, this model's less the other's, with a 95% interval.",
    ),
}


class Evaluate(SdmTool):
    """Give AUC, TSS, kappa, sensitivity and specificity for a model and each of its members.

    The held-out scores are always listed. Add independent records, such as a survey, for a
    stricter test; the numbers that the tool returns are then theirs. Thresholds come from the
    training data, never from the test.

    It can also write the scores of each fold and the table of the settings that were tried, and
    test whether another model does better in the same folds.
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
        models = self.parameterDefinition("MODEL").fileFilter()
        other = QgsProcessingParameterFile(
            "OTHER_MODEL", "Another model, to compare with", fileFilter=models, optional=True
        )
        help = "Fitted with the same records, background, test design and seed."
        add(parameters.with_help(other, help))
        add(parameters.table_output("OUTPUT", "Scores", "A row for the model and for each member."))
        for name, (label, help) in _TABLES.items():
            table = parameters.table_output(name, label, help, optional=True)
            table.setCreateByDefault(False)
            add(table)
        add(parameters.report_output())
        self.add_numbers(AUC="AUC", TSS="TSS", KAPPA="Kappa", **parameters.QUANTITY_SCORES)
        self.add_numbers(
            DIFFERENCE="Held-out AUC, or RMSE, less the other model's",
            DIFFERENCE_LOW="Lower 95% limit of the difference",
            DIFFERENCE_HIGH="Upper 95% limit of the difference",
        )

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        records = call.table("OCCURRENCES")
        layers = call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        extras = self._held_out_tables(call, model)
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
        return results | parameters.quantity_scores(assessments[0].overall_errors) | extras

    def _held_out_tables(self, call: Call, model: str) -> Results:
        sinks = {name: call.sink(name) for name in _TABLES if call.is_set(name)}
        tables: dict[str, Any] = {}
        results: Results = {}
        if other := call.optional_file("OTHER_MODEL"):
            comparison = sdm.compare_models(model, other)
            call.progress.log(str(comparison))
            tables["COMPARISON"] = comparison.table
            results = {
                "DIFFERENCE": comparison.difference,
                "DIFFERENCE_LOW": comparison.low,
                "DIFFERENCE_HIGH": comparison.high,
            }
        elif "COMPARISON" in sinks:
            raise sdm.InputError("A comparison needs two models; choose the other (OTHER_MODEL).")
        for name, table_of in (("FOLD_SCORES", sdm.fold_scores), ("TUNING", sdm.tuning_table)):
            if name in sinks:
                tables[name] = table_of(model)
        for name, sink in sinks.items():
            columns = {key: column.to_numpy() for key, column in tables[name].items()}
            flags = {key: x.astype(int) for key, x in columns.items() if x.dtype == bool}
            results[name] = sink.write_columns(columns | flags)
        return results
