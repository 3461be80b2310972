"""`sdm:downscale`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class Downscale(SdmTool):
    """Lay a coarse climate model's change over a fine baseline.

    The change from the model's own baseline to its scenario is interpolated, then added to
    temperatures and multiplied with precipitation. This takes out the model's bias, but assumes
    that local patterns stay as they are. The result has the fine baseline's names and units.
    """

    NAME = "downscale"
    TITLE = "Downscale a scenario"
    GROUP = PREPARE

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("BASELINE", "Fine baseline", "The observed climate."))
        help = "The same climate model as the scenario, in the period of the fine baseline."
        add(parameters.rasters_input("COARSE_BASELINE", "Coarse baseline", help))
        add(parameters.rasters_input("SCENARIO", "Coarse scenario", "A future or past period."))
        self.add_settings(sdm.downscale)
        add(parameters.raster_output("OUTPUT", "Downscaled scenario", "A band for each variable."))

    def execute(self, call: Call) -> Results:
        sdm.downscale(
            call.rasters("BASELINE"),
            call.rasters("COARSE_BASELINE"),
            call.rasters("SCENARIO"),
            call.required_output("OUTPUT"),
            progress=call.progress,
            **call.settings(sdm.downscale),
        )
        return {}
