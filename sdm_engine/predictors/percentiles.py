"""A score from where each value lies among the presences' values."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import Predictor, all_finite, require


@dataclass(frozen=True, eq=False)
class Percentiles(Predictor):
    """BIOCLIM's score: 1 at every variable's median, falling to 0 outside the range of any.

    `ranked` holds each variable's values at the presences in order (variables, presences).
    """

    form = "percentiles"

    ranked: Singles

    def predict(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.ranks import count_below

        count = self.ranked.shape[1]
        tail = np.full(columns.shape[1], count)
        for ranked, values in zip(self.ranked, columns, strict=True):
            # Twice the number of presences below, ties counting half.
            below = count_below(ranked, values) + count - count_below(-ranked[::-1], -values)
            tail = np.minimum(tail, np.minimum(below, 2 * count - below))
        return tail / count

    def check(self, n_variables: int) -> None:
        require(self.ranked.ndim == 2 and len(self.ranked) == n_variables, "envelope")
        require(self.ranked.size > 0 and all_finite(self.ranked), "envelope")
