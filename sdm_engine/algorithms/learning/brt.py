"""Boosted regression trees (Friedman 2001; Elith et al. 2008), by scikit-learn's histograms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.algorithms.regression.scoring import LINKS
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import CONTINUOUS, COUNT, PRESENCE, Sample
from sdm_engine.predictors.trees import Tree, Trees, recoded

_LOSSES = {PRESENCE: "log_loss", COUNT: "poisson", CONTINUOUS: "squared_error"}
# The most that scikit-learn takes.
_BINS = 255


@dataclass(frozen=True)
class BoostedTrees(Algorithm):
    """Add up many small decision trees, each correcting the errors of those before it.

    It finds thresholds and interactions, and does best with a hundred records or more.
    """

    name = "brt"
    title = "BRT (boosted regression trees)"
    paper = "Elith et al. 2008"
    remembers_sites = True
    family = MACHINE_LEARNING
    libraries = ("sklearn.ensemble",)
    response_types = (PRESENCE, COUNT, CONTINUOUS)
    least_records = 15

    trees: int = option(
        250,
        "Trees",
        "More trees fit finer detail, and need a lower learning rate.",
        low=1,
        high=20_000,
    )
    learning_rate: float = option(
        0.04, "Learning rate", "Lower rates need more trees.", low=1e-4, high=1
    )
    splits: int = option(
        4,
        "Splits in a tree",
        "Also called tree complexity. 1 allows no interactions.",
        low=1,
        high=63,
    )
    leaf_size: int = option(
        10,
        "Fewest rows in a leaf",
        "Larger leaves give smoother responses that follow single records less.",
        low=1,
        high=1000,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        recodings = class_recodings(sample)
        booster = self.grow(sample, recoded(sample.columns, recodings), rng)
        return Fit(Trees.of(*export_trees(booster), LINKS[sample.response_type], recodings))

    def grow(self, sample: Sample, columns: Singles, rng: np.random.Generator) -> Any:
        """Fit scikit-learn's booster. It has no bagging, so each split tries half the variables."""
        from sklearn.ensemble import HistGradientBoostingClassifier as Classifier
        from sklearn.ensemble import HistGradientBoostingRegressor as Regressor

        booster = (Regressor if sample.is_quantity else Classifier)(
            loss=_LOSSES[sample.response_type],
            max_iter=self.trees,
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.splits + 1,
            min_samples_leaf=max(min(self.leaf_size, len(sample) // 6), 1),
            l2_regularization=1.0,
            max_features=0.5,
            early_stopping=False,
            random_state=library_seed(rng),
        )
        weights = sample.fit_weights
        values = np.array([_binned(column, weights) for column in columns])
        return booster.fit(values.T, sample.response, weights)


def _binned(values: Singles, weights: Floats) -> Floats:
    """Each value moved to the nearest of 255 weighted quantiles.

    scikit-learn then cuts midway between those, and skips its own slow search for quantiles.
    """
    distinct, inverse = np.unique(values.astype(np.float64), return_inverse=True)
    if len(distinct) <= _BINS:
        return distinct[inverse]
    cumulative = np.cumsum(np.bincount(inverse, weights))
    shares = (np.arange(_BINS) + 0.5) / _BINS
    centres = np.unique(distinct[np.searchsorted(cumulative, shares * cumulative[-1])])
    return centres[np.searchsorted((centres[:-1] + centres[1:]) / 2, distinct)][inverse]


def export_trees(booster: Any) -> tuple[list[Tree], float]:
    """Read a booster's trees and intercept, of which scikit-learn has no public view."""
    keys = "feature_idx", "num_threshold", "left", "right", "value"
    trees = [Tree(*(stage[0].nodes[key] for key in keys)) for stage in booster._predictors]
    return trees, booster._baseline_prediction.item()
