"""The decision function of a support vector machine with a radial kernel."""

from dataclasses import dataclass

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.predictor import MOST_COLUMNS, LogOdds, all_finite, require


@dataclass(frozen=True, eq=False)
class SupportVectors(LogOdds):
    """`intercept + Σ weight · exp(-|scale · terms - vector|²)`, for `vectors` (vectors, terms)."""

    form = "support_vectors"

    basis: Basis
    scale: float
    vectors: Floats
    weights: Floats
    intercept: float

    def linear(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.radial import radial_sum

        inputs = self.basis.expand(columns)
        inputs *= self.scale
        return radial_sum(self.vectors, self.weights, inputs) + self.intercept

    def check(self, n_variables: int) -> None:
        self.basis.check(n_variables)
        require(self.weights.ndim == 1 and len(self.basis) <= MOST_COLUMNS, "support vectors")
        require(self.vectors.shape == (len(self.weights), len(self.basis)), "support vectors")
        numbers = self.scale, self.vectors, self.weights, self.intercept
        require(all_finite(*numbers), "support vectors")
