"""`sdm:extractvalues`."""

from qgis.core import QgsProcessingParameterField

import sdm_engine as sdm
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.tools.extract_values import ExtractOptions, extract_values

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
        setting = ExtractOptions.settings()["date_field"]
        field = QgsProcessingParameterField(
            "DATE_FIELD", setting.label, None, "INPUT", optional=True
        )
        add(parameters.described(field, setting.help))
        self.add_options(ExtractOptions)
        for parameter in parameters.field_parameters("INPUT", "x_field", "y_field", "crs"):
            add(parameter)
        add(
            parameters.table_output(
                "OUTPUT", "Points with values", "The same rows, with the values."
            )
        )

    def execute(self, call: Call) -> Results:
        source, settings = call.source("INPUT"), call.settings(sdm.options_of(sdm.extract_values))
        layers, sink = call.rasters("PREDICTORS"), call.sink("OUTPUT")
        values = extract_values(source.table, layers, progress=call.progress, **settings)
        points = locate(source.table, Fields.among(settings))
        return {"OUTPUT": sink.write_extended(source, values, points)}
