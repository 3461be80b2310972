"""The base class of predictors that pass transformed columns to another."""

from abc import abstractmethod

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import Predictor


class Nested(Predictor):
    """A wrapper around the predictor `inner`, which a subclass declares among its own fields."""

    inner: Predictor

    @abstractmethod
    def inputs(self, columns: Singles) -> Singles:
        """The columns (variables, rows) that `inner` takes."""

    def predict(self, columns: Singles) -> Floats:
        return self.inner.predict(self.inputs(columns))

    def linear(self, columns: Singles) -> Floats:
        return self.inner.linear(self.inputs(columns))

    @property
    def reach(self) -> int:
        return self.inner.reach

    def in_context(self, scores: Singles, row: int, column: int) -> Singles:
        return self.inner.in_context(scores, row, column)
