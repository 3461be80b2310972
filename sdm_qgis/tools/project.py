"""`sdm:project`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import MAP, Results, SdmTool

_OPTIONAL_MAPS = {
    "BINARY": ("Suitable range", "1 where the score reaches the model's threshold."),
    "UNCERTAINTY": ("Spread among members", "Their standard deviation: where they disagree."),
    "NOVELTY": (
        "Similarity to the training data (MESS)",
        "Negative where a variable is beyond the training range, so that the model extrapolates.",
    ),
    "MEMBERS": ("Members' scores", "One band for each member."),
}


class Project(SdmTool):
    """Map a model under the present climate, a future one or a past one.

    Variables are matched by name, so bio1, BIO_01 and wc2.1_10m_bio_1 are the same, and their
    order does not matter. Layers in other units than the training data are refused.
    """

    NAME = "project"
    TITLE = "Project a model onto layers"
    GROUP = MAP

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input())
        help = "The model's variables, for one period. Other bands are ignored."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help))
        self.add_settings(sdm.project)
        add(parameters.baseline_input())
        add(parameters.raster_output("OUTPUT", "Suitability", "The model's score for each cell."))
        for name, (label, help) in _OPTIONAL_MAPS.items():
            add(parameters.raster_output(name, label, help, optional=True))

    def execute(self, call: Call) -> Results:
        sdm.project(
            call.file("MODEL"),
            call.rasters("PREDICTORS"),
            call.required_output("OUTPUT"),
            baseline=call.rasters("BASELINE"),
            binary=call.output("BINARY"),
            uncertainty=call.output("UNCERTAINTY"),
            novelty=call.output("NOVELTY"),
            members=call.output("MEMBERS"),
            progress=call.progress,
            **call.settings(sdm.project),
        )
        return {}
