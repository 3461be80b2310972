"""Terms that several regression methods build from a sample."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import CLASS, LINEAR
from sdm_engine.predictors.basis import Factor, Term, term


def mean_and_spread(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))


def standardised(sample: Sample, variable: int, power: int = 1) -> Factor:
    """The variable in standard deviations from its mean, under the weights of the fit."""
    mean, spread = mean_and_spread(sample.values[:, variable], sample.fit_weights)
    return Factor(int(variable), LINEAR, mean, 1 / spread, power)


def class_terms(sample: Sample, drop_first: bool = False) -> list[Term]:
    """One term for each class of each categorical variable."""
    return [
        term(Factor(int(variable), CLASS, code))
        for variable in np.flatnonzero(sample.categorical)
        for code in np.unique(sample.values[:, variable])[int(drop_first) :]
    ]
