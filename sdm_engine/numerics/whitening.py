"""Axes on which a cloud of points has unit variance and no correlation."""

import numpy as np

from sdm_engine.base.arrays import Floats

# The share of a variable's variance that the others must leave unexplained.
_INDEPENDENT = 1e-7


def independent_variables(*covariances: Floats) -> list[int]:
    """The indices of the variables that earlier ones do not determine in any of the matrices."""
    kept: list[int] = []
    for index in range(len(covariances[0])):
        if all(_unexplained_share(matrix, kept, index) > _INDEPENDENT for matrix in covariances):
            kept.append(index)
    return kept


def _unexplained_share(covariance: Floats, others: list[int], index: int) -> float:
    if covariance[index, index] <= 0:
        return 0.0
    shared = whitening(covariance[np.ix_(others, others)]) @ covariance[others, index]
    return float(1 - shared @ shared / covariance[index, index])


def whitening(covariance: Floats) -> Floats:
    """The matrix W for which |W (x - mean)|² is the Mahalanobis distance."""
    sd = np.sqrt(np.diag(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance / np.outer(sd, sd))) / sd


def on_all_variables(axes: Floats, kept: list[int], n_variables: int) -> Floats:
    """Widen axes on the `kept` variables to all the variables, with zeros for the rest."""
    full = np.zeros((len(axes), n_variables))
    full[:, kept] = axes
    return full
