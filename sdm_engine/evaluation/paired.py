"""The mean of differences that were measured on the same folds, with its interval."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats


@dataclass(frozen=True)
class PairedDifference:
    """A mean difference, its 95% interval and its two-sided P. One fold gives only the first."""

    difference: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def paired_difference(differences: Floats, weights: Floats, test_share: float) -> PairedDifference:
    """The corrected resampled t test (Nadeau & Bengio 2003), with weights for the folds.

    The fold is the unit, so rows that resemble their neighbours do not narrow the interval. Folds
    share training rows, which the ratio of test to training rows allows for.
    """
    from scipy.special import stdtr, stdtrit

    shares = weights / weights.sum()
    mean, degrees = float(shares @ differences), len(differences) - 1
    if not degrees:
        return PairedDifference(mean)
    overlap = shares @ shares
    variance = shares @ (differences - mean) ** 2 / (1 - overlap)
    error = float(np.sqrt(variance * (overlap + test_share / (1 - test_share))))
    margin = float(stdtrit(degrees, 0.975)) * error
    p = float(2 * stdtr(degrees, -abs(mean) / error)) if error else float(mean == 0)
    return PairedDifference(mean, mean - margin, mean + margin, p)
