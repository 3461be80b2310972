"""A user's fitted scikit-learn classifier: the one predictor that no model file can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import FitError
from sdm_engine.numerics.links import logistic, logit
from sdm_engine.predictors.predictor import Predictor, require
from sdm_engine.predictors.trees import Recoding, recoded

# Forests and neighbours give exactly 0 and 1, whose logits would dominate a calibration.
_MARGIN = 0.005


@dataclass(frozen=True, eq=False)
class Estimator(Predictor):
    """A classifier of 0 and 1 that takes a DataFrame of `names`, with its classes recoded."""

    classifier: Any
    names: tuple[str, ...]
    recodings: tuple[Recoding, ...]

    def frame(self, columns: Singles) -> Any:
        import pandas as pd

        values = recoded(columns, self.recodings).T.astype(np.float64)
        return pd.DataFrame(values, columns=list(self.names))

    @property
    def _method(self) -> str:
        methods = "predict_proba", "decision_function"
        return next((name for name in methods if hasattr(self.classifier, name)), "predict")

    def _output(self, columns: Singles) -> Floats:
        if not columns.shape[1]:
            return np.empty(0)
        try:
            output = getattr(self.classifier, self._method)(self.frame(columns))
            return np.asarray(output, np.float64).reshape(columns.shape[1], -1)[:, -1]
        except Exception as error:  # the user's own code can raise anything
            raise failure_of("predict", error) from error

    def predict(self, columns: Singles) -> Floats:
        output = self._output(columns)
        return logistic(output) if self._method == "decision_function" else output

    def linear(self, columns: Singles) -> Floats:
        output = self._output(columns)
        if self._method == "decision_function":
            return output
        return logit(_MARGIN + (1 - 2 * _MARGIN) * output)

    def check(self, n_variables: int) -> None:
        require(len(self.names) == n_variables, "variables of a classifier")


def failure_of(action: str, error: Exception) -> FitError:
    cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"
    return FitError(f"The classifier could not {action} ({cause}); change its parameters.")
