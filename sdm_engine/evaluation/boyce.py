"""The continuous Boyce index (Hirzel et al. 2006)."""

import numpy as np

from sdm_engine.base.arrays import Floats

_WINDOWS = 101
_EDGE = 1e-12


def boyce_curve(presences: np.ndarray, everything: np.ndarray) -> tuple[Floats, Floats]:
    """The middles of closed windows, a tenth of the scores' range wide, and their P/E ratios.

    Windows with no rows are left out, and repeated ratios are kept.
    """
    presences, everything = (np.sort(part.astype(np.float64)) for part in (presences, everything))
    width = (everything[-1] - everything[0]) / 10
    starts = np.linspace(everything[0], everything[-1] - width, _WINDOWS)
    lows, highs = starts - _EDGE, starts + width + _EDGE
    predicted, expected = (
        (np.searchsorted(scores, highs, "right") - np.searchsorted(scores, lows)) / len(scores)
        for scores in (presences, everything)
    )
    filled = expected > 0
    return starts[filled] + width / 2, np.round(predicted[filled] / expected[filled], 10)


def boyce_index(presences: np.ndarray, everything: np.ndarray) -> float:
    """Spearman's correlation of the ratios with the score. It needs two presences."""
    if len(presences) < 2 or not np.ptp(everything):
        return np.nan
    ratios = boyce_curve(presences, everything)[1]
    ranked = np.sort(ratios)
    ranks = np.searchsorted(ranked, ratios) + np.searchsorted(ranked, ratios, "right")
    return float(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) if np.ptp(ranks) else np.nan
