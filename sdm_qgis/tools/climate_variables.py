"""`sdm:climatevariables`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class ClimateVariables(SdmTool):
    """Make bioclimatic variables, degree-days, evapotranspiration and seasons from monthly layers.

    Bands or files are known by names such as tmin_01, tasmax_12 or wc2.1_10m_prec_7. Run it with
    the same settings for the present and for each scenario, and the names will match.
    """

    NAME = "climatevariables"
    TITLE = "Climate variables from monthly layers"
    GROUP = PREPARE

    def initAlgorithm(self, config: dict | None = None) -> None:
        help = (
            "Twelve months of minimum and maximum temperature and of precipitation. Mean "
            "temperature will do for all but the bioclimatic variables and evapotranspiration."
        )
        self.addParameter(parameters.rasters_input("INPUT", "Monthly layers", help))
        self.add_settings(sdm.climate_variables)
        help = "A band for each variable."
        self.addParameter(parameters.raster_output("OUTPUT", "Climate variables", help))

    def execute(self, call: Call) -> Results:
        layers = call.rasters("INPUT")
        output = call.required_output("OUTPUT")
        sdm.climate_variables(
            layers,
            output,
            progress=call.progress,
            **call.settings(sdm.climate_variables),
        )
        return {}
