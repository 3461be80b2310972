"""The posterior of presence from a mixture of normal distributions for each class."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import MOST_COLUMNS, LogOdds, all_finite, require
from sdm_engine.predictors.segmentation import Segmentation


@dataclass(frozen=True, eq=False)
class Mixture:
    """Components with `means` (components, variables) and `heights`, their log weighted peaks.

    `whiteners` (components, variables, variables) invert the covariances' Cholesky factors.
    """

    means: Floats
    whiteners: Floats
    heights: Floats

    def log_density(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.gaussians import log_densities

        parts = log_densities(self.means, self.whiteners, self.heights, columns)
        largest = parts.max(axis=0)
        # Row by row, because numpy would add up a lone column in another order.
        return largest + np.log(sum(np.exp(part - largest) for part in parts))

    def check(self, n_variables: int) -> None:
        count = self.heights.size
        require(0 < count <= MOST_COLUMNS and self.heights.ndim == 1, "components")
        require(self.means.shape == (count, n_variables), "components")
        require(self.whiteners.shape == (count, n_variables, n_variables), "components")
        require(all_finite(self.means, self.whiteners, self.heights), "components")


@dataclass(frozen=True, eq=False)
class Mixtures(LogOdds):
    """Bayes' rule with the `prior` chance of presence. Maps are then segmented."""

    form = "mixtures"

    presence: Mixture
    absence: Mixture
    prior: float
    segmentation: Segmentation

    def linear(self, columns: Singles) -> Floats:
        ratio = self.presence.log_density(columns) - self.absence.log_density(columns)
        return ratio + np.log(self.prior / (1 - self.prior))

    @property
    def reach(self) -> int:
        return self.segmentation.reach

    def in_context(self, scores: Singles, row: int, column: int) -> Singles:
        return self.segmentation.revised(scores, self.prior, row, column)

    def check(self, n_variables: int) -> None:
        self.presence.check(n_variables)
        self.absence.check(n_variables)
        self.segmentation.check()
        require(0 < self.prior < 1, "prior")
