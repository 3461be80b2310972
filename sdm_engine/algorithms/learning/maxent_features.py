"""Maxent's features and their default regularisation (Phillips & Dudík 2008)."""

from itertools import combinations

import numpy as np

from sdm_engine.algorithms.common.terms import class_terms
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import HINGE, LINEAR, STEP
from sdm_engine.predictors.basis import Basis, Factor, Term, term

# The presences from which each class is used by default. Thresholds are used only on request.
_FROM_PRESENCES = {"l": 0, "q": 10, "h": 15, "p": 80}
# Regularisation by number of presences. Linear and quadratic features follow the richest of the
# first three classes that is in use.
_TUNED = {
    "l": ((10, 30, 100), (1.0, 0.2, 0.05)),
    "q": ((0, 10, 17, 30, 100), (1.3, 0.8, 0.5, 0.25, 0.05)),
    "p": ((0, 10, 17, 30, 100), (2.6, 1.6, 0.9, 0.55, 0.05)),
    "h": ((0,), (0.5,)),
    "t": ((0, 100), (2.0, 1.0)),
    "c": ((0, 10, 17), (0.65, 0.5, 0.25)),
}
_LEAST_PENALTY = 0.001


def default_classes(n_presences: int) -> str:
    return "".join(name for name, least in _FROM_PRESENCES.items() if n_presences >= least)


def features(sample: Sample, classes: str, n_knots: int) -> tuple[list[Term], np.ndarray]:
    """Every candidate feature, spanning a range of 1 over the sample, and its class letter."""
    values = sample.columns.astype(np.float64)
    continuous = [int(index) for index in np.flatnonzero(~sample.categorical)]
    groups: dict[str, list[Term]] = {name: [] for name in "lqpht"}
    for index in continuous:
        low, high = values[index].min(), values[index].max()
        groups["l"].append(term(Factor(index, LINEAR, low, 1 / (high - low))))
        groups["q"] += _product(values, index, index)
        knots = _knots(values[index], sample, n_knots)
        groups["h"] += [term(Factor(index, HINGE, k, 1 / (high - k))) for k in knots[:-1]]
        groups["h"] += [term(Factor(index, HINGE, k, 1 / (low - k))) for k in knots[1:]]
        groups["t"] += [term(Factor(index, STEP, k)) for k in knots[:-1]]
    if "p" in classes:
        groups["p"] = [t for pair in combinations(continuous, 2) for t in _product(values, *pair)]
    chosen = {name: group for name, group in groups.items() if name in classes}
    # As in the program. A term for a class with no presence would rule it out on no evidence.
    chosen["c"] = class_terms(sample.take(sample.present))
    letters = np.array([name for name, group in chosen.items() for _ in group], str)
    return [item for group in chosen.values() for item in group], letters


def _product(values: Floats, first: int, second: int) -> list[Term]:
    """The product of two variables as a feature, which is itself clamped, as in Maxent."""
    product = values[first] * values[second]
    low, high = product.min(), product.max()
    if low == high:
        return []
    factors = Factor(first, LINEAR, 0, 1 / (high - low)), Factor(second)
    return [Term(factors, low / (high - low), high / (high - low))]


def _knots(values: Floats, sample: Sample, count: int) -> Floats:
    """Place knots, half evenly and half at quantiles of the presences, where detail is needed."""
    even = np.linspace(values.min(), values.max(), count // 2)
    shares = np.linspace(0, 1, count - count // 2)
    dense = np.quantile(values[sample.present], shares, method="nearest")
    return np.unique(np.r_[even, dense].astype(np.float32)).astype(np.float64)


def means_and_penalties(
    basis: Basis, letters: np.ndarray, presences: Singles
) -> tuple[Floats, Floats]:
    """Each feature's mean over the presences, and how far the model may stray from it."""
    count = presences.shape[1]
    means, squares = basis.moments(presences, np.full(count, 1 / count))
    sds = np.sqrt(np.maximum(squares - means**2, 0) * count / max(count - 1, 1))
    richest = next((name for name in "pq" if name in letters), "l")
    tuned = {name: np.interp(count, *_TUNED[richest if name in "lqp" else name]) for name in _TUNED}
    sds = np.where(letters == "h", np.maximum(sds, 1 / np.sqrt(count)), sds)
    penalties = np.array([tuned[name] for name in letters]) * sds / np.sqrt(count)
    # A threshold that all presences are on one side of would otherwise cost nothing.
    penalties[(letters == "t") & (sds < 1e-6)] = 1
    return means, np.maximum(penalties, _LEAST_PENALTY)
