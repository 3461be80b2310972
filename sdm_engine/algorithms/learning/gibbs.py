"""The L1-penalised Gibbs distribution of highest likelihood (Dudík et al. 2004).

Proximal Newton steps run on a small working set of features, which grows by those whose gradient
exceeds their penalty. Only that set is ever held as a matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.numerics import newton
from sdm_engine.numerics.links import log_sum_exp
from sdm_engine.predictors.basis import Basis, Term

_MOST_STEPS = 200
_NEW_FEATURES = 80
# In mean log likelihood. Maxent itself stops at 1e-5.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Gibbs:
    """A fit: the `chosen` features, their coefficients, and each background row's log density."""

    chosen: Integers
    coefficients: Floats
    log_normaliser: float
    log_density: Floats
    converged: bool


def fit_gibbs(
    terms: Sequence[Term], targets: Floats, penalties: Floats, background: Singles, prior: Floats
) -> Gibbs:
    """Match the features' means over the background to `targets`, each within its penalty."""
    from sdm_engine.kernels.lasso import descend

    basis = Basis.of(terms)
    # The weights and then each row's link, which a step moves together.
    count = len(terms)
    point = np.zeros(count + len(prior))

    def objective(point: Floats) -> float:
        weights, link = point[:count], point[count:]
        return log_sum_exp(link, prior) + float(penalties @ np.abs(weights) - targets @ weights)

    current = objective(point)
    converged = True
    for _ in range(_MOST_STEPS):
        weights, link = point[:count], point[count:]
        shares = prior * np.exp(link - log_sum_exp(link, prior))
        means, squares = basis.moments(background, shares)
        gradient = means - targets
        excess = (np.abs(gradient) - penalties) / np.sqrt(np.maximum(squares - means**2, 1e-12))
        entering = _new_features(np.where(weights == 0, excess, 0))
        working = np.union1d(np.flatnonzero(weights), entering)
        if not working.size:
            break
        design = Basis.of(terms[index] for index in working.tolist()).expand(background)
        design -= means[working, None]
        # The Hessian only steers the step, so single precision is enough.
        scaled = np.multiply(design, np.sqrt(np.maximum(shares, 1e-20)), dtype=np.float32)
        hessian = (scaled @ scaled.T).astype(np.float64)
        hessian[np.diag_indices(len(working))] *= 1 + 1e-5
        hessian[np.diag_indices(len(working))] += 1e-10
        step = np.zeros(len(terms))
        start = weights[working]
        solution = descend(hessian, gradient[working], start, penalties[working], 1e-11, 3000)
        step[working] = solution - start
        change = np.r_[step, step[working] @ design + step @ means]
        if (accepted := newton.line_search(objective, point, change, current)) is None:
            break
        before = current
        point, current, length = accepted
        if before - current < _TOLERANCE and (length == 1 or before == current):
            break
    else:
        converged = False
    weights, link = point[:count], point[count:]
    chosen = np.flatnonzero(weights)
    normaliser = log_sum_exp(link, prior)
    return Gibbs(chosen, weights[chosen], normaliser, link - normaliser, converged)


def _new_features(excess: Floats) -> Integers:
    """The features of greatest excess. Neighbouring knots are nearly alike, so peaks go first."""
    padded = np.r_[0, excess, 0]
    peak = (excess >= padded[:-2]) & (excess >= padded[2:])
    order = np.lexsort((-excess, ~peak))
    return order[excess[order] > 0][:_NEW_FEATURES]
