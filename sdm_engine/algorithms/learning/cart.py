"""One classification or regression tree, pruned by cost and complexity (Breiman et al. 1984).

scikit-learn grows it. Its pruning needs a new fit for each penalty, so ours tries them all at once.
The cost is squared error, which for presences is the Gini index rather than the share
misclassified: a map needs good probabilities, not only the likelier class.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Finding, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.algorithms.learning.rf import export_tree
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import CONTINUOUS, COUNT, PRESENCE, Sample
from sdm_engine.predictors.trees import Recoding, Tree, Trees, recoded

# From the simplest tree on, so that it wins a tie.
_COMPLEXITIES = np.geomspace(0.5, 1e-4, 48)
_MOST_DEPTH = 30


@dataclass(frozen=True)
class Cart(Algorithm):
    """Grow one decision tree, and prune it back to the splits that hold up.

    The report lists its rules. They are easy to read, but less accurate than a forest.
    """

    name = "cart"
    title = "CART (classification and regression tree)"
    remembers_sites = True
    family = MACHINE_LEARNING
    libraries = ("sklearn.tree",)
    response_types = (PRESENCE, COUNT, CONTINUOUS)
    least_records = 10

    complexity: float = option(
        0.0,
        "Complexity penalty",
        "The share of the variation that a split must explain to be kept, such as 0.01. "
        "0 chooses it by cross-validation.",
        low=0,
        high=1,
    )
    leaf_size: int = option(
        7,
        "Fewest rows in a leaf",
        "Lowered to a sixth of the rows, where that is fewer.",
        low=1,
        high=1000,
        advanced=True,
    )
    pruning_folds: int = option(
        5,
        "Folds that choose the penalty",
        "Used only when the complexity penalty is 0.",
        low=2,
        high=20,
        advanced=True,
    )

    def for_testing(self) -> Self:
        return replace(self, pruning_folds=min(self.pruning_folds, 3))

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        complexity = self.complexity or self._best_complexity(sample, rng)
        grown, recodings = self._grow(sample, rng)
        kept = _kept_splits(grown.tree_, np.array([complexity]))[:, 0]
        tree = export_tree(grown, 1.0)
        tree = tree._replace(left=np.where(kept, tree.left, -1))
        sizes = grown.tree_.n_node_samples.tolist()
        rules = tuple(
            (_rule_text(limits, sample, recodings), f"{sizes[leaf]:,}", float(tree.value[leaf]))
            for leaf, limits in _leaves(tree, 0, {})
        )
        findings = (
            Finding("Rules", ("Where", "Rows", "Prediction"), rules),
            Finding("Pruning", ("Complexity penalty", "Leaves"), ((complexity, str(len(rules))),)),
        )
        notes = () if kept[0] else ("No split survived pruning, so every site gets one score.",)
        return Fit(Trees.of([tree], recodings=recodings), notes, findings)

    def _grow(self, sample: Sample, rng: np.random.Generator) -> tuple[Any, list[Recoding]]:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        recodings = class_recodings(sample)
        leaf_size = max(min(self.leaf_size, len(sample) // 6), 1)
        tree = DecisionTreeRegressor(
            max_depth=_MOST_DEPTH,
            min_samples_leaf=leaf_size,
            min_samples_split=3 * leaf_size - 1,
            random_state=library_seed(rng),
        )
        values = recoded(sample.columns, recodings).T
        with config_context(skip_parameter_validation=True):
            tree.fit(values, sample.response, sample.fit_weights, check_input=False)
        return tree, recodings

    def _best_complexity(self, sample: Sample, rng: np.random.Generator) -> float:
        """The penalty with the least held-out error. Every fold gets its share of each response."""
        order = np.lexsort((rng.random(len(sample)), sample.response))
        n_folds = min(self.pruning_folds, sample.n_informative)
        if n_folds < 2:
            return float(_COMPLEXITIES[0])
        weights = sample.fit_weights
        errors = np.zeros(len(_COMPLEXITIES))
        for fold in range(n_folds):
            test = order[fold::n_folds]
            grown, recodings = self._grow(sample.take(np.delete(order, np.s_[fold::n_folds])), rng)
            leaves = grown.apply(recoded(sample.columns[:, test], recodings).T, check_input=False)
            predicted = _pruned_values(grown.tree_, _COMPLEXITIES)[leaves]
            errors += (weights[test, None] * (predicted - sample.response[test, None]) ** 2).sum(0)
        return float(_COMPLEXITIES[errors.argmin()])


def _splits_by_depth(tree: Any) -> list[Integers]:
    """The splits at each depth of a scikit-learn `tree_`."""
    left, right = tree.children_left, tree.children_right
    levels, nodes = [], np.zeros(1, np.int64)
    while (splits := nodes[left[nodes] > 0]).size:
        levels.append(splits)
        nodes = np.concatenate([left[splits], right[splits]])
    return levels


def _kept_splits(tree: Any, complexities: Floats) -> Flags:
    """Whether each node (nodes, complexities) costs less with its best branch than as a leaf."""
    errors = tree.impurity * tree.weighted_n_node_samples
    costs = errors[:, None] + errors[0] * complexities
    kept = np.zeros(costs.shape, bool)
    for splits in reversed(_splits_by_depth(tree)):
        branch = costs[tree.children_left[splits]] + costs[tree.children_right[splits]]
        kept[splits] = branch < costs[splits]
        costs[splits] = np.minimum(branch, costs[splits])
    return kept


def _pruned_values(tree: Any, complexities: Floats) -> Floats:
    """What the pruned tree predicts (nodes, complexities) for rows that end in each node."""
    kept = _kept_splits(tree, complexities)
    values = np.repeat(tree.value[:, 0], len(complexities), axis=1)
    for splits in _splits_by_depth(tree):
        for children in (tree.children_left[splits], tree.children_right[splits]):
            values[children] = np.where(kept[splits], values[children], values[splits])
            kept[children] &= kept[splits]
    return values


# By variable, the (low, high) for which low < value <= high.
_Limits = dict[int, tuple[float, float]]


def _leaves(tree: Tree, node: int, limits: _Limits) -> Iterator[tuple[int, _Limits]]:
    if tree.left[node] <= 0:
        yield node, limits
        return
    variable, threshold = int(tree.variable[node]), float(tree.threshold[node])
    low, high = limits.get(variable, (-np.inf, np.inf))
    yield from _leaves(tree, tree.left[node], limits | {variable: (low, threshold)})
    yield from _leaves(tree, tree.right[node], limits | {variable: (threshold, high)})


def _rule_text(limits: _Limits, sample: Sample, recodings: Sequence[Recoding]) -> str:
    recoding_of = {item.variable: item for item in recodings}
    parts = []
    for index, (low, high) in limits.items():
        variable = sample.variables[index]
        if recoding := recoding_of.get(index):
            numbers = recoding.numbers[:-1].astype(np.float64)
            classes = recoding.classes[(numbers > low) & (numbers <= high)].tolist()
            parts.append(f"{variable.name} in ({', '.join(map(variable.class_name, classes))})")
        elif high == np.inf:
            parts.append(f"{variable.name} > {low:.7g}")
        else:
            above = f"{low:.7g} < " if low > -np.inf else ""
            parts.append(f"{above}{variable.name} ≤ {high:.7g}")
    return " and ".join(parts) or "everywhere"
