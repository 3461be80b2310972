"""`sdm:summariseyears`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class SummariseYears(SdmTool):
    """Make means and variability over years from yearly or monthly layers.

    Each layer's date comes from its time axis or from a name such as ndvi_2005 or prcp_2005_01.
    The means of monthly layers are normals, ready for 'Climate variables from monthly layers'.
    """

    NAME = "summariseyears"
    TITLE = "Multi-year means and variability"
    GROUP = PREPARE

    def initAlgorithm(self, config: dict | None = None) -> None:
        help = "A band for each year or month, of one variable or several."
        self.addParameter(parameters.rasters_input("INPUT", "Yearly or monthly layers", help))
        self.add_settings(sdm.summarise_years)
        help = "A band for each variable and statistic."
        self.addParameter(parameters.raster_output("OUTPUT", "Multi-year variables", help))

    def execute(self, call: Call) -> Results:
        layers = call.rasters("INPUT")
        output = call.required_output("OUTPUT")
        sdm.summarise_years(
            layers,
            output,
            progress=call.progress,
            **call.settings(sdm.summarise_years),
        )
        return {}
