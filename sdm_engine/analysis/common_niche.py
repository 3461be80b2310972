"""One niche that two sets of records might share, and how far records cluster beyond it."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.analysis.niche_space import Conditions, NicheSpace
from sdm_engine.base.arrays import Floats

_MOST_PAIRED = 10
# Weak: it only keeps the fit finite where the records cannot fix a term.
_RIDGE = 0.01
_RECORDS_PER_BLOCK = 4
# Blocks cut clusters, and the fitted niche absorbs some, so the excess that shows is too small.
_HIDDEN_EXCESS = 2


def common_niche(sets: Sequence[Conditions], space: NicheSpace) -> list[Floats]:
    """Each region row's share of its set's records, if both sets have one niche.

    The niche is a log-quadratic Poisson process with an intercept for each region. It takes all
    the components, because regions also differ along those that are not shown.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp, softmax

    def terms_of(values: Floats) -> Floats:
        scores = space.scores(values)
        one, two = np.triu_indices(min(scores.shape[1], _MOST_PAIRED))
        return np.c_[scores, scores[:, one] * scores[:, two], scores[:, _MOST_PAIRED:] ** 2]

    parts = [(len(item.records), terms_of(item.region), np.log(item.weights)) for item in sets]
    totals = np.sum([terms_of(item.records).sum(axis=0) for item in sets], axis=0)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        value, gradient = (_RIDGE / 2 * slopes - totals) @ slopes, _RIDGE * slopes - totals
        for count, terms, offset in parts:
            link = terms @ slopes + offset
            value += count * logsumexp(link)
            gradient += count * softmax(link) @ terms
        return value, gradient

    def curvature(slopes: Floats) -> Floats:
        matrix = _RIDGE * np.eye(len(slopes))
        for count, terms, offset in parts:
            shares = softmax(terms @ slopes + offset)
            centred = (terms - shares @ terms) * np.sqrt(shares)[:, None]
            matrix += count * centred.T @ centred
        return matrix

    start, limits = np.zeros(len(totals)), {"gtol": 1e-2, "maxiter": 100}
    slopes = minimize(loss, start, method="trust-exact", jac=True, hess=curvature, options=limits).x
    return [softmax(terms @ slopes + offset) for _, terms, offset in parts]


def clustering(conditions: Conditions, shares: Floats, rng: np.random.Generator) -> float:
    """How many records count as one: Pearson's dispersion of their numbers in small blocks.

    `shares` are those expected of the region's rows. Without places it is 1.
    """
    from scipy.spatial import KDTree

    if conditions.places is None:
        return 1.0
    records, region = conditions.places
    count = max(len(records) // _RECORDS_PER_BLOCK, 5)
    centres = KDTree(region[np.unique(rng.choice(len(region), count, p=shares))])
    found = np.bincount(centres.query(records)[1], minlength=centres.n)
    expected = len(records) * np.bincount(centres.query(region)[1], shares, centres.n)
    # At least 1, so that a single record where few are expected is no cluster.
    pearson = ((found - expected) ** 2 / np.maximum(expected, 1)).sum()
    return 1 + _HIDDEN_EXCESS * max(float(pearson) / max(centres.n - 1, 1) - 1, 0)
