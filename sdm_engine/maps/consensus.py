"""Combining members' scores (members, rows), for held-out rows, tiles and rasters alike.

A member with NaN in a row is left out of that row, and the others' weights grow to fill its place.
"""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import Options, option

METHODS = {
    "mean": "the plain mean",
    "weighted": "the mean, weighted by held-out TSS",
    "median": "the median",
    "frequency": "the share of members above the cut-off",
}
VOTE_SCALE = "share of members"


@dataclass(frozen=True)
class Consensus(Options):
    method: str = option(
        "mean",
        "Consensus",
        "; ".join(f"{name}: {meaning}" for name, meaning in METHODS.items()) + ".",
        choices=METHODS,
    )
    cutoff: float = option(
        0.5,
        "Cut-off, for the consensus 'frequency'",
        "A member votes for a place where its score is above this.",
        advanced=True,
    )


def combine(scores: Singles, options: Consensus, weights: Floats | None = None) -> Singles:
    """One score for each row. Only the weighted mean uses `weights`."""
    if options.method == "median":
        return _median(scores)
    if options.method == "frequency":
        scores = np.where(np.isnan(scores), scores, scores > scores.dtype.type(options.cutoff))
    return _mean(scores, weights if options.method == "weighted" else None).astype(scores.dtype)


def spread(scores: Singles) -> Singles:
    """The members' standard deviation, dividing by n - 1. It is 0 for a single member."""
    count = np.sum(~np.isnan(scores), axis=0)
    variance = _mean((scores - _mean(scores)) ** 2) * count / np.maximum(count - 1, 1)
    return np.sqrt(variance).astype(scores.dtype)


def skill_weights(tss: Floats) -> Floats:
    """Weights in proportion to skill. A member with none gets none, unless no member has any."""
    skill = np.fmax(tss, 0)
    return skill / skill.sum() if skill.any() else np.full(len(tss), 1 / len(tss))


def _mean(scores: np.ndarray, weights: Floats | None = None) -> Floats:
    """The mean, added member by member in float64 so that no row depends on its neighbours."""
    total, weight = np.zeros(scores.shape[1]), np.zeros(scores.shape[1])
    shares = np.ones(len(scores)) if weights is None else weights
    for row, share in zip(scores, shares, strict=True):
        missing = np.isnan(row)
        if missing.any():
            row, share = np.where(missing, 0, row), share * ~missing
        total += np.multiply(row, share, dtype=np.float64)
        weight += share
    with np.errstate(invalid="ignore"):
        return total / weight


def _median(scores: Singles) -> Singles:
    ranked = np.sort(scores, axis=0)
    count, rows = np.sum(~np.isnan(scores), axis=0), np.arange(scores.shape[1])
    return ranked[(count - 1) // 2, rows] / 2 + ranked[count // 2, rows] / 2
