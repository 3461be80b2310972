"""`sdm:autocorrelation`."""

from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool


class Autocorrelation(SdmTool):
    """Test whether a model's residuals, or any values at points, are alike at nearby places.

    If residuals are, a variable or a process such as dispersal is missing, and standard errors are
    too small. The remedies are the setting 'Spatial terms' of the fit tools and, for measurements,
    the algorithms GLS and SAR.
    """

    NAME = "autocorrelation"
    TITLE = "Test for spatial autocorrelation"
    GROUP = EVALUATE
    SYMBOLS: ClassVar = {"RESIDUALS": symbols.residuals}
    ADVANCED = "CLASSES", "REACH_KM"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input(optional=True))
        help = "Points, or a table with columns of coordinates."
        add(parameters.table_input("INPUT", "Points, instead of a model", help, optional=True))
        add(parameters.field_input("FIELD", "Their field", "The numbers to test.", table="INPUT"))
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        self.add_settings(sdm.autocorrelation)
        help = "Moran's I and the semivariance in each."
        add(parameters.table_output("OUTPUT", "Distance classes", help))
        help = "The points that were tested. Above 0, the model expected too little."
        add(parameters.table_output("RESIDUALS", "Residuals", help, optional=True))
        help = "A map, the correlogram and the semivariogram."
        add(parameters.with_help(parameters.report_output(), help))
        self.add_numbers(
            MORAN_I="Moran's I, with row-standardised inverse distances",
            EXPECTED="Its value without autocorrelation",
            SD="Its standard deviation under randomisation",
            P="Its two-sided P",
            PLAIN_I="Moran's I, with plain inverse distances",
            PLAIN_SD="The plain I's standard deviation under randomisation",
            PLAIN_P="The plain I's two-sided P",
        )

    def execute(self, call: Call) -> Results:
        model = call.optional_file("MODEL")
        table = call.table("INPUT")
        classes = call.sink("OUTPUT")
        residuals = call.optional_sink("RESIDUALS")
        result = sdm.autocorrelation(
            model,
            table,
            field=call.text("FIELD"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.autocorrelation),
        )
        standardised = result.structure.row_standardised
        plain = result.structure.plain
        return {
            "OUTPUT": classes.write_columns(result.classes),
            **(
                {"RESIDUALS": residuals.write_columns(result.rows, result.points)}
                if residuals
                else {}
            ),
            "MORAN_I": standardised.i,
            "EXPECTED": standardised.expected,
            "SD": standardised.sd_randomisation,
            "P": standardised.p,
            "PLAIN_I": plain.i,
            "PLAIN_SD": plain.sd_randomisation,
            "PLAIN_P": plain.p,
        }
