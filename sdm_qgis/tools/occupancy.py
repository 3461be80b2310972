"""`sdm:occupancy`."""

from qgis.core import QgsProcessingParameterString

import sdm_engine as sdm
from sdm_engine.base import names

from .. import parameters
from ..call import Call
from ..columns import chosen_columns, columns_input
from ..tool import FIT, Results, SdmTool


class Occupancy(SdmTool):
    """Fit where a species lives from repeat visits, allowing for the times that it was missed.

    Give a row for each visit with a site field and a response field, or a row for each site with a
    column for each visit. Leave a missed visit empty, never 0. Visits must fall within one season,
    in which no site gains or loses the species.

    The model file maps occupancy like any other, with confidence limits.
    """

    NAME = "occupancy"
    TITLE = "Fit occupancy to repeat visits"
    GROUP = FIT
    ADVANCED = "PREDICTOR_FIELDS", "SPECIES_FIELD", "DEGREE", "TERMS"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.table_input("OCCURRENCES", "Visits", "With those that found nothing."))
        help = "For a row for each visit: the column that names the site."
        add(parameters.field_input("SITE_FIELD", "Site field", help, table="OCCURRENCES"))
        help = "For a row for each site: a column for each visit, with 1, 0 or nothing."
        add(columns_input("VISIT_FIELDS", "Visit fields, instead of a site field", help))
        help = "The variables of occupancy."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        add(columns_input("PREDICTOR_FIELDS", "Predictor fields, instead of layers", help))
        help = (
            "Columns or predictor layers, separated by commas. With visit fields, wind stands for "
            "the columns wind1, wind2 and so on, and visit gives each visit its own detection."
        )
        covariates = QgsProcessingParameterString(
            "DETECTION_COVARIATES", "Covariates of detection", optional=True
        )
        add(parameters.with_help(covariates, help))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)
        self.add_settings(sdm.occupancy)
        add(parameters.model_output("OUTPUT", "Model"))
        help = "Occupancy and detection with standard errors, a map and response curves."
        add(parameters.with_help(parameters.report_output(), help))
        self.add_numbers(
            OCCUPANCY="Mean occupancy",
            OCCUPANCY_SE="Standard error of occupancy",
            DETECTION="Mean detection on one visit",
            DETECTION_SE="Standard error of detection",
            AUC="Held-out AUC against detections",
            THRESHOLD="Threshold",
        )

    def execute(self, call: Call) -> Results:
        table = call.source("OCCURRENCES").table
        fitted = sdm.occupancy(
            table,
            call.rasters("PREDICTORS"),
            predictor_fields=chosen_columns(call, "PREDICTOR_FIELDS", table),
            visit_fields=chosen_columns(call, "VISIT_FIELDS", table),
            detection_covariates=names.split_list(call.text("DETECTION_COVARIATES")),
            output=call.required_output("OUTPUT"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.occupancy),
        )
        return {
            "OCCUPANCY": fitted.occupancy.value,
            "OCCUPANCY_SE": fitted.occupancy.se,
            "DETECTION": fitted.detection.value,
            "DETECTION_SE": fitted.detection.se,
            "AUC": fitted.auc,
            "THRESHOLD": fitted.model.threshold,
        }
