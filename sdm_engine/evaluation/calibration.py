"""Logistic regression of presence on a score: to calibrate it (Platt 1999), or to test it."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.numerics import newton
from sdm_engine.numerics.links import logistic, logit

NORMAL_95 = 1.959964

# A weak prior on the slope per standard deviation keeps it finite where the classes separate.
_RIDGE = 0.02
# A calibration may flatten a useless score, but never reverses it.
_LEAST_SLOPE = 0.01
_EPSILON = 1e-6


@dataclass(frozen=True)
class Calibration:
    intercept: float
    slope: float

    def apply(self, scores: Floats) -> Floats:
        return logistic(self.intercept + self.slope * scores)


@dataclass(frozen=True)
class Miller:
    """Miller et al.'s (1991) calibration line. `p` tests for an intercept of 0 and a slope of 1."""

    intercept: float = np.nan
    slope: float = np.nan
    intercept_se: float = np.nan
    slope_se: float = np.nan
    intercept_at_slope_1: float = np.nan
    chi2: float = np.nan
    p: float = np.nan


def calibrate(
    present: Flags, scores: Floats, weights: Floats, least_slope: float = 0.0
) -> Calibration:
    """The weighted logistic regression of presence on the score."""
    centre = np.average(scores, weights=weights)
    spread = np.sqrt(np.average((scores - centre) ** 2, weights=weights))
    spread = spread if spread > 1e-9 else 1.0
    design = np.array([np.ones(len(scores)), (scores - centre) / spread])
    intercept, slope = _regress(design, present, weights, ridge=_RIDGE)[0]
    if slope < (least := max(_LEAST_SLOPE, least_slope * spread)):
        slope = least
        (intercept,) = _regress(design[:1], present, weights, slope * design[1])[0]
    return Calibration(float(intercept - slope * centre / spread), float(slope / spread))


def fit_level(present: Flags, links: Floats, covariate: Floats | None) -> tuple[Floats, float]:
    """Add to some logits the constant, and any covariate's effect, that fit best; and its slope."""
    ones = np.ones(len(links))
    design = np.array([ones] if covariate is None else [ones, covariate - covariate.mean()])
    line = _regress(design, present, ones, links, _RIDGE)[0]
    return links + line @ design, float(line[1:].sum())


def miller(present: Flags, probabilities: np.ndarray) -> Miller:
    """Fit the calibration line; undefined if the scores are constant or separate the classes."""
    link = logits(probabilities)
    presences, others = link[present], link[~present]
    if not (presences.size and others.size):
        return Miller()
    if presences.min() >= others.max() or presences.max() <= others.min():
        return Miller()
    ones = np.ones(len(link))
    design = np.array([ones, link])
    line, information = _regress(design, present, ones)
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    (intercept_at_slope_1,) = _regress(design[:1], present, ones, link)[0]
    chi2 = 2 * float((log_loss(present, link) - log_loss(present, line @ design)).sum())
    return Miller(*map(float, (*line, *errors, intercept_at_slope_1, chi2, np.exp(-chi2 / 2))))


def logits(probabilities: np.ndarray) -> Floats:
    """The logits of probabilities, which are first kept a millionth away from 0 and 1."""
    return logit(np.clip(probabilities.astype(np.float64), _EPSILON, 1 - _EPSILON))


def log_loss(present: Flags, link: Floats) -> Floats:
    return np.logaddexp(0, link) - present * link


def _regress(
    design: Floats,
    present: Flags,
    weights: Floats,
    offset: Floats | float = 0.0,
    ridge: float = 0.0,
) -> tuple[Floats, Floats]:
    """Fit an intercept and perhaps a slope, and give them with their information matrix."""
    penalty = np.array([0, ridge])[: len(design)]

    def loss(line: Floats) -> float:
        return float(weights @ log_loss(present, line @ design + offset) + penalty @ line**2 / 2)

    def derivatives(line: Floats) -> tuple[Floats, Floats]:
        chance = logistic(line @ design + offset)
        information = (design * weights * chance * (1 - chance)) @ design.T
        gradient = design @ (weights * (chance - present)) + penalty * line
        return gradient, information + np.diag(penalty + 1e-12)

    for step in newton.steps(loss, derivatives, np.zeros(len(design))):
        if step.gain < 1e-10:
            return step.end, step.curvature
    return step.at, step.curvature


def reliability(present: Flags, probabilities: np.ndarray) -> dict[str, Floats]:
    """The share of presences in each decile of the scores, with Wilson's 95% interval."""
    edges = np.unique(np.quantile(probabilities, np.arange(1, 10) / 10))
    groups = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    rows = np.bincount(groups).astype(np.float64)
    observed = np.bincount(groups, present) / rows
    shrink = NORMAL_95**2 / rows
    margin = np.sqrt(shrink * observed * (1 - observed) + shrink**2 / 4)
    low, high = ((observed + shrink / 2 + sign * margin) / (1 + shrink) for sign in (-1, 1))
    predicted = np.bincount(groups, probabilities) / rows
    return {"predicted": predicted, "observed": observed, "low": low, "high": high, "rows": rows}
