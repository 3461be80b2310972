"""`sdm:collinearity`."""

from qgis.core import QgsProcessingOutputString

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class Collinearity(SdmTool):
    """Plot the correlations between variables, and drop or combine those that repeat each other.

    To keep test scores honest, prefer the same setting in a fit tool, which repeats the choice in
    each fold and carries it to every scenario by itself.
    """

    NAME = "collinearity"
    TITLE = "Check correlated variables"
    GROUP = PREPARE
    ADVANCED = "SCENARIO", "STATIC"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "Judged on 10,000 cells drawn by area."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        add(
            parameters.table_input(
                "INPUT", "Table, instead of layers", "One row for each site.", optional=True
            )
        )
        help = "Columns of the table."
        add(
            parameters.field_input(
                "PREDICTOR_FIELDS", "Its variables", help, table="INPUT", several=True
            )
        )
        help = "Another period, to give the same variables or axes."
        add(parameters.rasters_input("SCENARIO", "Scenario layers", help, optional=True))
        self.add_settings(sdm.collinearity)
        add(
            parameters.table_output(
                "OUTPUT", "Correlated variables", "Each with its variance inflation."
            )
        )
        add(parameters.with_help(parameters.report_output(), "The plot of correlations."))
        help = "The kept variables, or the new ones."
        add(parameters.raster_output("LAYERS", "Reduced layers", help, optional=True))
        add(parameters.raster_output("SCENARIO_LAYERS", "Reduced scenario", help, optional=True))
        self.addOutput(QgsProcessingOutputString("KEPT", "Variables that are kept"))

    def execute(self, call: Call) -> Results:
        layers = call.rasters("PREDICTORS")
        table = call.table("INPUT")
        scenario = call.rasters("SCENARIO")
        sink = call.sink("OUTPUT")
        columns = sdm.collinearity(
            layers,
            table,
            predictor_fields=call.texts("PREDICTOR_FIELDS"),
            scenario=scenario,
            report=call.output("REPORT"),
            layers=call.output("LAYERS"),
            scenario_layers=call.output("SCENARIO_LAYERS"),
            progress=call.progress,
            **call.settings(sdm.collinearity),
        )
        kept = [
            name
            for name, is_kept in zip(columns["variable"], columns["kept"], strict=True)
            if is_kept == "yes"
        ]
        return {"OUTPUT": sink.write_columns(columns), "KEPT": ",".join(kept)}
