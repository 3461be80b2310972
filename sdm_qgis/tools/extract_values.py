"""`sdm:extractvalues`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class ExtractValues(SdmTool):
    """Add the values of layers to points or rows, in each record's own year if you wish.

    Layers are dated by their time axis or by names such as 2014, landcover_2014 or
    bio1_1981-2010. Layers with no date serve every row. The rows keep their order, and the new
    fields can be the predictor fields of a fit.
    """

    NAME = "extractvalues"
    TITLE = "Extract values to points or rows"
    GROUP = PREPARE

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.table_input("INPUT", "Points or table", "The places to look up."))
        add(parameters.rasters_input("PREDICTORS", "Layers", "Each is read on its own grid."))
        self.add_column_setting(sdm.extract_values, "date_field", "INPUT")
        self.add_settings(sdm.extract_values)
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        add(
            parameters.table_output(
                "OUTPUT", "Points with values", "The same rows, with the values."
            )
        )

    def execute(self, call: Call) -> Results:
        source = call.source("INPUT")
        layers = call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        settings = call.settings(sdm.extract_values)
        values = sdm.extract_values(source.table, layers, progress=call.progress, **settings)
        return {"OUTPUT": sink.write_extended(source, values, call.locate(source.table))}
