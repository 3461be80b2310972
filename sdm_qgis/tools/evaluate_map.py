"""`sdm:evaluatemap`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool


class EvaluateMap(SdmTool):
    """Test a suitability map from any program against records.

    The scores are honest only if the records were not used to make the map. Presences alone are
    compared with random cells of the map.
    """

    NAME = "evaluatemap"
    TITLE = "Evaluate a map"
    GROUP = EVALUATE
    ADVANCED = "SPECIES_FIELD", "RESPONSE_TYPE"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.raster_input("INPUT", "Suitability map", "One band; higher is better."))
        add(parameters.table_input("OCCURRENCES", "Independent records", "Points or a table."))
        self.add_fields("OCCURRENCES")
        help = "By default the map's own, or else one that is chosen without the rows that it cuts."
        add(parameters.optional_number("THRESHOLD", "Threshold", help))
        self.add_settings(sdm.evaluate_map)
        add(parameters.table_output("OUTPUT", "Scores", "One row of metrics."))
        add(parameters.with_help(parameters.report_output(), "The scores and their figures."))
        self.add_numbers(AUC="AUC", TSS="TSS", KAPPA="Kappa", BOYCE="Boyce index")

    def execute(self, call: Call) -> Results:
        suitability = call.required_raster("INPUT")
        records = call.source("OCCURRENCES").table
        sink = call.sink("OUTPUT")
        assessment = sdm.evaluate_map(
            suitability,
            records,
            threshold=call.number("THRESHOLD"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.evaluate_map),
        )
        numbers = {
            name: getattr(assessment.overall, name.lower())
            for name in ("AUC", "TSS", "KAPPA", "BOYCE")
        }
        return {"OUTPUT": sink.write_columns(sdm.score_table([assessment])), **numbers}
