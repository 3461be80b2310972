"""`sdm:analysestudy`."""

from qgis.core import (
    Qgis,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
)

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import STUDY, Results, SdmTool


class AnalyseStudy(SdmTool):
    """Find which decisions drive the forecasts and the accuracy of many species' models.

    Give the folder of a study, or long tables from elsewhere. A table of range changes has the
    columns species and rci (future / current − 1), and one for each decision. A table of accuracy
    has species, algorithm, bout, and auc, kappa or tss.

    An analysis that the tables cannot support is left out, and the report says why.
    """

    NAME = "analysestudy"
    TITLE = "Analyse a study's tables"
    GROUP = STUDY

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        kind = Qgis.ProcessingFileParameterBehavior.Folder
        folder = QgsProcessingParameterFile("INPUT", "Folder of a study", kind, optional=True)
        add(parameters.with_help(folder, "It holds results.csv, accuracy.csv and others."))
        files = QgsProcessingParameterMultipleLayers(
            "TABLES", "Tables from elsewhere", Qgis.ProcessingSourceType.File, optional=True
        )
        add(parameters.with_help(files, "Each is recognised by its name or its columns."))
        self.add_settings(sdm.analyse_study)
        output = QgsProcessingParameterFolderDestination("OUTPUT", "Output folder")
        add(parameters.with_help(output, "A CSV for each table and figure; see analyses.csv."))
        add(parameters.with_help(parameters.report_output(), "Every table and figure."))
        self.add_numbers(LEFT_OUT="Analyses left out")

    def execute(self, call: Call) -> Results:
        folder = [call.file("INPUT")] if call.is_set("INPUT") else []
        analysis = sdm.analyse_study(
            folder + call.files("TABLES"),
            call.required_output("OUTPUT"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.analyse_study),
        )
        return {"LEFT_OUT": len(analysis.left_out)}
