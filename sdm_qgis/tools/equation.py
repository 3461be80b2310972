"""`sdm:equation`."""

from typing import Any

from qgis.core import QgsProcessingParameterString

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from .given import PredefinedModelTool


class Equation(PredefinedModelTool):
    """Turn a published equation into a model, and map it. No records are needed.

    For example: logistic(-10.48 + 2.204 * log10(catchment) + 2.037 * palms). Name the variables as
    their layers are named, in double quotes if a name has spaces. log is the natural logarithm,
    and (soil == 3) is 1 in that class and 0 elsewhere.

    The layers must be in the units of the publication, which cannot be checked. Values are never
    clamped, and a cell where the equation is undefined, such as by the log of 0, is left empty.
    """

    NAME = "equation"
    TITLE = "Map a published equation"
    FUNCTION = staticmethod(sdm.equation)

    def add_inputs(self) -> None:
        text = QgsProcessingParameterString("EQUATION", "Equation", multiLine=True)
        help = "Numbers, variables, + - * / ^, comparisons and functions."
        self.addParameter(parameters.with_help(text, help))

    def model(self, call: Call, settings: dict[str, Any]) -> sdm.Model:
        return sdm.equation(call.text("EQUATION"), **settings)
