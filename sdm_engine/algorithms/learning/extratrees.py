"""Extremely randomised trees (Geurts et al. 2006), on the random forest's draws of rows."""

from dataclasses import dataclass

from sdm_engine.algorithms.learning.rf import RandomForest


@dataclass(frozen=True)
class ExtraTrees(RandomForest):
    """Average many deep decision trees whose thresholds are drawn at random.

    Its responses are smoother than a random forest's, which helps with few or noisy records. With
    background points, each tree sees as many of them as presences.
    """

    name = "extratrees"
    title = "Extra trees"
    paper = "Geurts et al. 2006"
    splitter = "random"
    quantity_share = 1.0
