"""Random forest (Breiman 2001), down-sampled for presence-only data (Valavi et al. 2021)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import CONTINUOUS, COUNT, PRESENCE, Sample
from sdm_engine.predictors.trees import Tree, Trees, recoded

# The fewest rows that are split for a quantity, as Breiman and Geurts et al. advise.
_QUANTITY_SPLIT_ROWS = 5
# More trees only average out chance, which lowers a score over many rows by about 0.001 of AUC.
_TESTED_TREES = 100


@dataclass(frozen=True)
class RandomForest(Algorithm):
    """Average many deep decision trees, each grown on a random part of the data.

    With background points, each tree sees as many of them as presences. It finds interactions by
    itself, and is among the most accurate methods within the sampled conditions.
    """

    name = "rf"
    title = "Random forest"
    paper = "Breiman 2001"
    remembers_sites = True
    family = MACHINE_LEARNING
    libraries = ("sklearn.tree",)
    response_types = (PRESENCE, COUNT, CONTINUOUS)
    least_records = 5
    # How scikit-learn places a variable's threshold.
    splitter: ClassVar[str] = "best"
    # The share of the variables that a split tries for a quantity.
    quantity_share: ClassVar[float] = 1 / 3

    trees: int = option(
        0,
        "Trees",
        "0 takes 250, or 500 with background points, of which each tree sees few.",
        low=0,
        high=5000,
    )
    leaf_size: int = option(
        1,
        "Fewest rows in a leaf",
        "Larger leaves give smoother responses that follow single records less.",
        low=1,
        high=1000,
        advanced=True,
    )
    tried_variables: int = option(
        0,
        "Variables tried at each split",
        "0 takes the square root of their number. For counts and measurements it takes a third "
        "in a random forest, and all in extra trees.",
        low=0,
        high=1000,
        advanced=True,
    )
    tree_rows: int = option(
        0,
        "Most rows drawn for a tree",
        "0 takes 2,000, or 1,000 with background points. Trees draw different rows, so the forest "
        "still sees them all.",
        low=0,
        high=1_000_000,
        advanced=True,
    )

    def for_testing(self) -> Self:
        return replace(self, trees=min(self.trees or _TESTED_TREES, _TESTED_TREES))

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        recodings = class_recodings(sample)
        grown = self.grow(sample, recoded(sample.columns, recodings), rng)
        trees = [export_tree(tree, 1 / len(grown)) for tree in grown]
        return Fit(Trees.of(trees, recodings=recodings))

    def grow(self, sample: Sample, columns: Singles, rng: np.random.Generator) -> list[Any]:
        """Grow scikit-learn's regression trees. On 0 and 1 they split as the Gini index does."""
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        usual = len(columns) * self.quantity_share if sample.is_quantity else len(columns) ** 0.5
        tried = min(self.tried_variables or max(int(usual), 1), len(columns))
        state = np.random.RandomState(library_seed(rng))
        grown = []
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for drawn in self._bootstraps(sample, rng):
                rows, counts = np.unique(drawn, return_counts=True)
                tree = DecisionTreeRegressor(
                    splitter=self.splitter,
                    max_features=tried,
                    min_samples_leaf=self.leaf_size,
                    min_samples_split=_QUANTITY_SPLIT_ROWS if sample.is_quantity else 2,
                    random_state=state,
                )
                values = columns.take(rows, axis=1).T
                grown.append(tree.fit(values, sample.response[rows], counts, check_input=False))
        return grown

    def _bootstraps(self, sample: Sample, rng: np.random.Generator) -> Integers:
        """The rows (trees, draws) of each tree."""
        groups, size = [np.arange(len(sample))], len(sample)
        if sample.background:
            groups = [np.flatnonzero(sample.present), np.flatnonzero(~sample.present)]
            size = min(map(len, groups))
        n_trees = self.trees or (500 if sample.background else 250)
        most = self.tree_rows or (1000 if sample.background else 2000)
        shape = n_trees, min(size, max(most // len(groups), 2))
        draws = []
        for rows in groups:
            weights = sample.weights[rows]
            even = np.ptp(weights) < 0.05 * weights.mean()
            draws.append(rng.choice(rows, shape, p=None if even else weights / weights.sum()))
        return np.hstack(draws)


def export_tree(estimator: Any, weight: float) -> Tree:
    """A scikit-learn regression tree, with its leaves multiplied by `weight`."""
    tree = estimator.tree_
    values = tree.value[:, 0, 0] * weight
    return Tree(tree.feature, tree.threshold, tree.children_left, tree.children_right, values)
