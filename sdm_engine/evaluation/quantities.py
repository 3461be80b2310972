"""How close scores come to counts, ordered classes or measurements."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import COUNT


@dataclass(frozen=True)
class Errors:
    """Prediction errors. `explained` is a share of variance, or for counts of Poisson deviance."""

    correlation: float = np.nan
    rmse: float = np.nan
    mae: float = np.nan
    explained: float = np.nan


def errors_of(observed: Floats, scores: np.ndarray, response_type: str) -> Errors:
    """Compare the rows that have a score, against a model that gives them all their mean."""
    observed, scores = observed[~np.isnan(scores)], scores[~np.isnan(scores)].astype(np.float64)
    if not observed.size:
        return Errors()
    varied = np.ptp(observed) > 0
    both_vary = varied and np.ptp(scores) > 0
    null = deviance(observed, np.full(len(observed), observed.mean()), response_type)
    return Errors(
        correlation=float(np.corrcoef(observed, scores)[0, 1]) if both_vary else np.nan,
        rmse=float(np.sqrt(np.mean((observed - scores) ** 2))),
        mae=float(np.mean(np.abs(observed - scores))),
        explained=1 - deviance(observed, scores, response_type) / null if varied else np.nan,
    )


def deviance(observed: Floats, expected: Floats, response_type: str) -> float:
    if response_type != COUNT:
        return float(np.sum((observed - expected) ** 2))
    # A tree can expect exactly none, which one individual would make infinitely wrong.
    expected = np.maximum(expected, 1e-3 * observed.mean() or 1e-9)
    ratios = np.where(observed > 0, observed, 1) / expected
    return float(2 * np.sum(observed * np.log(ratios) - observed + expected))
