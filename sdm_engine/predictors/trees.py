"""The one tree ensemble behind forests and boosting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Floats, Indices, Singles
from sdm_engine.numerics.links import INVERSE_LINKS
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require

_SPLIT = np.dtype([("variable", "u4"), ("threshold", "f4"), ("link", "u4", 2), ("value", "i4", 2)])
# From this size on, sorting the rows into similar groups saves more time than it takes.
_SORTED_FROM_SPLITS = 20_000


class Tree(NamedTuple):
    """One tree as libraries store it: node 0 is the root, and a leaf has `left` of 0 or less."""

    variable: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@dataclass(frozen=True, eq=False)
class Recoding:
    """Numbers that stand for the classes of one variable; the last is for any other class."""

    variable: int
    classes: Singles
    numbers: Singles

    def apply(self, codes: Singles) -> Singles:
        index = np.minimum(np.searchsorted(self.classes, codes), len(self.classes) - 1)
        return self.numbers[np.where(self.classes[index] == codes, index, -1)]

    def check(self, n_variables: int) -> None:
        require(0 <= self.variable < n_variables and self.classes.ndim == 1, "classes")
        require(self.classes.size > 0 and all_finite(self.numbers), "classes")
        require(self.numbers.shape == (self.classes.size + 1,), "classes")


def recoded(columns: Singles, recodings: Sequence[Recoding]) -> Singles:
    columns = columns.copy() if recodings else columns
    for recoding in recodings:
        columns[recoding.variable] = recoding.apply(columns[recoding.variable])
    return columns


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """The sum of one leaf from each tree, plus the intercept, through an inverse link.

    Nodes are listed level by level across all trees, so the children of the k-th split are nodes
    `n_trees + 2k` and the next. A leaf has variable -1. A row goes left if value <= threshold.
    """

    form = "trees"

    n_trees: int
    variables: Indices
    thresholds: Singles
    values: Floats
    intercept: float
    link: str
    recodings: tuple[Recoding, ...] = ()

    @classmethod
    def of(
        cls,
        trees: Sequence[Tree],
        intercept: float = 0,
        link: str = "identity",
        recodings: Sequence[Recoding] = (),
    ) -> "Trees":
        sizes = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        joined = Tree(*map(np.concatenate, zip(*trees, strict=True)))
        splits = joined.left > 0
        children = np.column_stack([joined.left, joined.right]) + np.repeat(roots, sizes)[:, None]
        levels = [roots]
        while levels[-1].size:
            levels.append(children[levels[-1][splits[levels[-1]]]].ravel())
        order = np.concatenate(levels)
        splits = splits[order]
        return cls(
            len(trees),
            np.where(splits, joined.variable[order], -1).astype(np.int32),
            _rounded_down(np.where(splits, joined.threshold[order], 0.0)),
            np.where(splits, 0.0, joined.value[order]),
            float(intercept),
            link,
            tuple(recodings),
        )

    @cached_property
    def _unit(self) -> float:
        """The value of 1 in the kernel's integer leaves: the least with which no sum overflows."""
        level, owners = slice(0, self.n_trees), np.arange(self.n_trees)
        largest = np.zeros(self.n_trees)
        while owners.size:
            np.maximum.at(largest, owners, np.abs(self.values[level]))
            owners = np.repeat(owners[self.variables[level] >= 0], 2)
            level = slice(level.stop, level.stop + owners.size)
        return (largest.sum() or 1.0) / (2**31 - 1 - self.n_trees)

    @cached_property
    def _splits(self) -> np.ndarray:
        """The trees as the kernel takes them, without those that are a single leaf."""
        inner = self.variables >= 0
        splits = np.zeros(inner.sum() + 1, _SPLIT)
        splits["variable"][1:] = self.variables[inner]
        splits["threshold"][1:] = self.thresholds[inner]
        leaves = np.where(inner, 0, np.round(self.values / self._unit))
        splits["link"][1:] = (np.cumsum(inner) * inner)[self.n_trees :].reshape(-1, 2)
        splits["value"][1:] = leaves[self.n_trees :].reshape(-1, 2)
        return splits

    @cached_property
    def _densities(self) -> Floats:
        """About how many thresholds a unit of each variable holds."""
        cuts = [self.thresholds[self.variables == v] for v in range(self.variables.max() + 1)]
        return np.array([len(t) / (t.std(dtype=float) or np.inf) if len(t) else 0.0 for t in cuts])

    def predict(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.order import similar_order
        from sdm_engine.kernels.trees import sum_leaves

        columns = recoded(columns, self.recodings)
        only_leaf = self.variables[: self.n_trees] < 0
        n_trees = self.n_trees - int(only_leaf.sum())
        if len(self._splits) < _SORTED_FROM_SPLITS:
            sums = sum_leaves(self._splits, n_trees, columns)
        else:
            order = similar_order(columns[: len(self._densities)], self._densities)
            sums = np.empty(len(order), np.int32)
            sums[order] = sum_leaves(self._splits, n_trees, columns.take(order, axis=1))
        constant = self.intercept + self.values[: self.n_trees][only_leaf].sum()
        return INVERSE_LINKS[self.link](sums * self._unit + constant)

    def check(self, n_variables: int) -> None:
        splits = self.variables >= 0
        shape = (self.n_trees + 2 * int(splits.sum()),)
        arrays = self.variables, self.thresholds, self.values
        require(self.n_trees > 0 and all(array.shape == shape for array in arrays), "tree sizes")
        require(all_within(self.variables[splits], n_variables), "variables of trees")
        left = self.n_trees + 2 * (np.cumsum(splits) - 1)
        require((left > np.arange(len(splits)))[splits].all(), "order of nodes")
        require(all_finite(self.thresholds, self.values, self.intercept), "values of trees")
        require(self.link in INVERSE_LINKS, "link")
        for item in self.recodings:
            item.check(n_variables)


def _rounded_down(thresholds: Floats) -> Singles:
    """Round down to float32, so that float32 values compare as with the float64 thresholds."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
