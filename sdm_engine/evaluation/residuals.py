"""How far each observation lies from its expected value (McCullagh & Nelder 1989, section 2.4)."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.data.sample import CONTINUOUS, ORDINAL, PRESENCE

KINDS = ("response", "pearson", "deviance")

# Scores are float32, so a probability any nearer to 1 is 1.
_LEAST_MEAN = 1e-7


def residuals_of(observed: Floats, expected: Floats, response_type: str, kind: str) -> Floats:
    """Binomial residuals of presences, Poisson ones of counts, or a measurement's differences."""
    from scipy.special import xlogy

    if kind == "response" or response_type == CONTINUOUS:
        return observed - expected
    if response_type == ORDINAL:
        raise InputError(f"Ordered classes have no {kind} residuals; use 'response'.")
    binary = response_type == PRESENCE
    mean = np.clip(expected, _LEAST_MEAN, 1 - _LEAST_MEAN if binary else np.inf)
    gaps = observed - mean
    if kind == "pearson":
        return gaps / np.sqrt(mean * (1 - mean) if binary else mean)
    rest = xlogy(1 - observed, (1 - observed) / (1 - mean)) if binary else -gaps
    return np.sign(gaps) * np.sqrt(2 * np.maximum(xlogy(observed, observed / mean) + rest, 0))
