"""`sdm:partition` and `sdm:pathanalysis`."""

from typing import Any

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..columns import chosen_columns, columns_input
from ..tool import EVALUATE, Results, SdmTool


class _SampleAnalysis(SdmTool):
    GROUP = EVALUATE
    ADVANCED = "PREDICTOR_FIELDS", "RESPONSE_TYPE", "SPECIES_FIELD", "DEGREE", "ADJUSTED"

    def add_inputs(self) -> None:
        add = self.addParameter
        help = "Points or a table. Or give a model below, to use its rows."
        add(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        help = "Each band is one variable. Without layers, the names that you type are columns."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        help = "Columns that hold the variables."
        add(columns_input("PREDICTOR_FIELDS", "Predictor fields, instead of layers", help))
        self.add_fields("OCCURRENCES")
        model = parameters.model_input(optional=True)
        add(parameters.with_help(model, "Instead of occurrences: only its rows are used."))

    def inputs(self, call: Call) -> dict[str, Any]:
        table = call.table("OCCURRENCES")
        return {
            "occurrences": table,
            "predictors": call.rasters("PREDICTORS"),
            "predictor_fields": chosen_columns(call, "PREDICTOR_FIELDS", table),
            "model": call.optional_file("MODEL"),
            "progress": call.progress,
        }


class Partition(_SampleAnalysis):
    """Share out what correlated variables explain, into independent and joint parts.

    Hierarchical partitioning fits a GLM to every subset of up to 12 variables. Name two or three
    groups, such as climate and soil, for variation partitioning too: what each explains alone, and
    what they share.
    """

    NAME = "partition"
    TITLE = "Partition the explained deviance"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        self.add_inputs()
        self.add_settings(sdm.partition)
        add(parameters.table_output("OUTPUT", "Hierarchical partition", "A row for each variable."))
        help = "A row for each fraction. It needs groups."
        add(parameters.table_output("VARIATION", "Variation partition", help, optional=True))
        add(parameters.with_help(parameters.report_output(), "Both partitions, with figures."))
        self.add_numbers(EXPLAINED="Share of deviance explained")

    def execute(self, call: Call) -> Results:
        inputs = self.inputs(call)
        sink = call.sink("OUTPUT")
        variation = (
            call.sink("VARIATION") if call.is_set("VARIATION") and call.is_set("GROUPS") else None
        )
        shares = sdm.partition(
            **inputs, report=call.output("REPORT"), **call.settings(sdm.partition)
        )
        results = {"OUTPUT": sink.write_columns(shares.hierarchical), "EXPLAINED": shares.explained}
        return results | (
            {"VARIATION": variation.write_columns(shares.variation)} if variation else {}
        )


class PathAnalysis(_SampleAnalysis):
    """Measure the direct and indirect effects in a causal diagram, and test the diagram.

    Type arrows such as: elevation -> bio1; bio1 -> presence. Each path is a straight line, in
    standard deviations. Shipley's test asks whether the arrows that you left out are really absent:
    a small P rejects the diagram, but a large one does not prove it.
    """

    NAME = "pathanalysis"
    TITLE = "Path analysis"
    REQUIRED = ("DIAGRAM",)

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        self.add_inputs()
        self.add_settings(sdm.path_analysis)
        add(
            parameters.table_output(
                "OUTPUT", "Effects along paths", "Direct, indirect and total, with limits."
            )
        )
        add(parameters.with_help(parameters.report_output(), "The drawing, effects and tests."))
        self.add_numbers(FISHER_C="Fisher's C", DF="Degrees of freedom", P="P of the diagram")

    def execute(self, call: Call) -> Results:
        inputs = self.inputs(call)
        sink = call.sink("OUTPUT")
        analysis = sdm.path_analysis(
            **inputs, report=call.output("REPORT"), **call.settings(sdm.path_analysis)
        )
        test = {"FISHER_C": analysis.fisher_c, "DF": analysis.degrees_of_freedom, "P": analysis.p}
        return {"OUTPUT": sink.write_columns(analysis.effects), **test}
