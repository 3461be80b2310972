"""`sdm:consensus`."""

from qgis.core import QgsProcessingParameterBoolean, QgsProcessingParameterString

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import MAP, Results, SdmTool


class Consensus(SdmTool):
    """Combine suitability maps, such as those of several climate models for one period.

    Every band counts as a map. They should be on one scale. If they all carry thresholds, the
    result carries one too, ready for 'Measure range change'.
    """

    NAME = "consensus"
    TITLE = "Combine maps into a consensus"
    GROUP = MAP

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("INPUT", "Suitability maps", "The maps to combine."))
        self.add_settings(sdm.consensus)
        mixed = QgsProcessingParameterBoolean("ACROSS_PERIODS", "Mix periods and pathways", False)
        help = "Otherwise, maps of different periods or emissions pathways are refused."
        self.addParameter(parameters.with_help(mixed, help, advanced=True))
        weights = QgsProcessingParameterString("WEIGHTS", "Weights, for 'weighted'", optional=True)
        help = (
            "One for each map, such as 0.5, 1, 2. By default, the held-out TSS that each carries."
        )
        add(parameters.with_help(weights, help))
        add(parameters.raster_output("OUTPUT", "Consensus suitability", "One score for each cell."))
        help = "Their standard deviation."
        add(parameters.raster_output("UNCERTAINTY", "Spread among maps", help, optional=True))
        help = "For the method 'cluster': a band for each cluster, named with its share."
        add(parameters.raster_output("CLUSTER_MAPS", "Each cluster's mean", help, optional=True))
        self.add_numbers(THRESHOLD="Threshold")

    def execute(self, call: Call) -> Results:
        threshold = sdm.consensus(
            call.rasters("INPUT"),
            call.required_output("OUTPUT"),
            weights=call.numbers("WEIGHTS"),
            uncertainty=call.output("UNCERTAINTY"),
            clusters_output=call.output("CLUSTER_MAPS"),
            across_periods=call.flag("ACROSS_PERIODS"),
            progress=call.progress,
            **call.settings(sdm.consensus),
        )
        return {"THRESHOLD": threshold}
