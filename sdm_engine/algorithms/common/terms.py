"""Terms that several regression methods build from a sample."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import CLASS, LINEAR
from sdm_engine.predictors.basis import Factor, Term, term


def mean_and_sd(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, weights=weights))


def class_terms(sample: Sample) -> list[Term]:
    """One term for each class of each categorical variable."""
    return [
        term(Factor(int(variable), CLASS, code))
        for variable in np.flatnonzero(sample.categorical)
        for code in np.unique(sample.values[:, variable])
    ]


def polynomial_terms(sample: Sample, degree: int = 1) -> list[Term]:
    """The powers of each standardised continuous variable, then the `class_terms`."""
    terms = []
    for variable in np.flatnonzero(~sample.categorical).tolist():
        mean, sd = mean_and_sd(sample.values[:, variable], sample.fit_weights)
        terms += [term(Factor(variable, LINEAR, mean, 1 / sd, p)) for p in range(1, degree + 1)]
    return terms + class_terms(sample)
