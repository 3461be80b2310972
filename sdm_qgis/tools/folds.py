"""`sdm:folds`."""

from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool


class Folds(SdmTool):
    """Show the rows of a fit as points, with the fold that tested each and its held-out score.

    Every algorithm of the model had these same folds.
    """

    NAME = "folds"
    TITLE = "Show a model's rows and folds"
    GROUP = EVALUATE
    SYMBOLS: ClassVar = {"OUTPUT": symbols.folds}

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.addParameter(parameters.model_input())
        help = "Fold 0 was never tested. Row 0 is drawn background."
        self.addParameter(parameters.table_output("OUTPUT", "Rows and folds", help))

    def execute(self, call: Call) -> Results:
        model = call.file("MODEL")
        return {"OUTPUT": call.sink("OUTPUT").write_columns(*sdm.folds(model))}
