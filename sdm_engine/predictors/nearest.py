"""A score from the distance to the most similar presence."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import Predictor, all_finite, require


@dataclass(frozen=True, eq=False)
class Nearest(Predictor):
    """1 minus the least sum of scaled absolute differences to any of `sites` (variables, sites)."""

    form = "nearest"

    sites: Singles
    scales: Floats

    def linear(self, columns: Singles) -> Floats:
        return 1 - least_distances(self.sites, self.scales, columns, squared=False)

    def predict(self, columns: Singles) -> Floats:
        return np.maximum(self.linear(columns), 0)

    def check(self, n_variables: int) -> None:
        require(self.sites.ndim == 2 and len(self.sites) == n_variables, "sites")
        require(self.sites.size > 0 and self.scales.shape == (n_variables,), "sites")
        require(all_finite(self.sites, self.scales), "sites")


def least_distances(
    sites: np.ndarray, scales: Floats, columns: np.ndarray, squared: bool
) -> Floats:
    """For each row, the least sum of scaled differences, absolute or squared, to any site."""
    from sdm_engine.kernels.nearest import nearest_distance
    from sdm_engine.kernels.order import similar_order

    order = similar_order(columns.astype(np.float32, copy=False), scales)
    rows = columns.take(order, axis=1).astype(np.float64)
    distances = np.empty(columns.shape[1])
    distances[order] = nearest_distance(sites.astype(np.float64), scales, squared, rows)
    return distances
