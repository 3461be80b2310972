"""Logistic regression of presence on a score: to calibrate it (Platt 1999), or to test it."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.numerics import newton
from sdm_engine.numerics.links import logistic, logit

# A weak prior on the slope per standard deviation keeps it finite where the classes separate.
_RIDGE = 0.02
# A calibration may flatten a useless score, but never reverses it.
_LEAST_SLOPE = 0.01
_SUREST = 1e-6


@dataclass(frozen=True)
class Calibration:
    intercept: float
    slope: float

    def apply(self, scores: Floats) -> Floats:
        return logistic(self.intercept + self.slope * scores)


@dataclass(frozen=True)
class Miller:
    """Miller et al. (1991): a calibrated model has intercept 0 and slope 1, which `p` tests."""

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


def miller(present: Flags, probabilities: np.ndarray) -> Miller:
    """Undefined where the scores are constant or separate the classes."""
    link = logits(probabilities)
    ours, others = link[present], link[~present]
    if not (ours.size and others.size) or ours.min() >= others.max() or ours.max() <= others.min():
        return Miller()
    design, ones = np.array([np.ones(len(link)), link]), np.ones(len(link))
    line, information = _regress(design, present, ones)
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    (level,) = _regress(design[:1], present, ones, link)[0]
    chi2 = 2 * float((log_loss(present, link) - log_loss(present, line @ design)).sum())
    return Miller(*map(float, (*line, *errors, level, chi2, np.exp(-chi2 / 2))))


def logits(probabilities: np.ndarray) -> Floats:
    """No score counts as surer than one in a million."""
    return logit(np.clip(probabilities.astype(np.float64), _SUREST, 1 - _SUREST))


def log_loss(present: Flags, link: Floats) -> Floats:
    return np.logaddexp(0, link) - present * link


def _regress(
    design: Floats,
    present: Flags,
    weights: Floats,
    offset: Floats | float = 0.0,
    ridge: float = 0.0,
) -> tuple[Floats, Floats]:
    """An intercept and perhaps a slope, and their information."""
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


def reliability(present: Flags, probabilities: np.ndarray, groups: int = 10) -> dict[str, Floats]:
    """Groups of rows with like scores: the share present, with Wilson's 95% interval."""
    edges = np.unique(np.quantile(probabilities, np.arange(1, groups) / groups))
    members = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    rows = np.bincount(members).astype(np.float64)
    observed, pull = np.bincount(members, present) / rows, 1.959964**2 / rows
    reach = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4)
    low, high = ((observed + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    predicted = np.bincount(members, probabilities) / rows
    return {"predicted": predicted, "observed": observed, "low": low, "high": high, "rows": rows}
