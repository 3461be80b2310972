"""`sdm:threshold`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool


class Threshold(SdmTool):
    """Choose the score from which a place counts as suitable, and cut a map at it.

    The rules use the model's held-out scores, except range, mtp and p10, which use the final
    model's own. The choice can change a range's area severalfold.
    """

    NAME = "threshold"
    TITLE = "Choose a threshold"
    GROUP = EVALUATE

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        self.add_settings(sdm.threshold)
        help = "A map of this model's scores."
        add(parameters.raster_input("INPUT", "Suitability map to cut", help, optional=True))
        help = "1 where the score is at or above the threshold. It needs a suitability map."
        output = parameters.raster_output("OUTPUT", "Suitable cells", help, optional=True)
        output.setCreateByDefault(True)
        add(output)
        add(parameters.model_output("OUTPUT_MODEL", "Model with this threshold", optional=True))
        self.add_numbers(THRESHOLD="Threshold")

    def execute(self, call: Call) -> Results:
        suitability = call.raster("INPUT")
        if not suitability and call.is_set("OUTPUT"):
            call.progress.log("No suitability map was given, so no binary map is written.")
        threshold = sdm.threshold(
            call.file("MODEL"),
            suitability,
            call.output("OUTPUT") if suitability else None,
            output_model=call.output("OUTPUT_MODEL"),
            progress=call.progress,
            **call.settings(sdm.threshold),
        )
        return {"THRESHOLD": threshold}
