"""The likelihood of a fit, from which its AICc follows."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.data.sample import Sample
from sdm_engine.numerics.links import log_sum_exp
from sdm_engine.predictors.predictor import Predictor


@dataclass(frozen=True)
class FitLikelihood:
    log_likelihood: float
    n_parameters: float
    n_rows: int

    @property
    def aicc(self) -> float:
        """Undefined unless the rows outnumber the parameters by more than one."""
        count, spare = self.n_parameters, self.n_rows - self.n_parameters - 1
        aic = 2 * count - 2 * self.log_likelihood
        return aic + 2 * count * (count + 1) / spare if spare > 0 else np.nan


def presence_likelihood(sample: Sample, predictor: Predictor, n_parameters: float) -> FitLikelihood:
    """That of the presences, once exp(link) sums to 1 over the background (Warren & Seifert 2011).

    They sum over every cell of the map, which a fit does not have.
    """
    link, rows = predictor.linear(sample.columns), background_rows(sample)
    log_shares = link[sample.present] - log_sum_exp(link[rows], sample.weights[rows])
    return FitLikelihood(float(log_shares.sum()), n_parameters, sample.n_presences)


def background_rows(sample: Sample) -> Flags:
    """The background, and the presences that match none of it. Every surveyed site counts."""
    if not sample.background:
        return np.ones(len(sample), bool)
    values = np.ascontiguousarray(sample.values)
    rows = values.view(f"V{values.itemsize * values.shape[1]}").ravel().tolist()
    known = {row for row, present in zip(rows, sample.present, strict=True) if not present}
    return ~sample.present | np.array([row not in known for row in rows])
