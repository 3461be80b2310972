"""Ordered sets of GARP's rules, and the share of them that predict presence."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Indices, Singles
from sdm_engine.kernels.codes import KINDS, TOP_LEVEL
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require
from sdm_engine.predictors.trees import Recoding, recoded


@dataclass(frozen=True, eq=False)
class Levels:
    """The coding of values as GARP's levels: (value - `low`) × `scale`, after any recoding."""

    low: Floats
    scale: Floats
    recodings: tuple[Recoding, ...]

    def of(self, columns: Singles) -> Singles:
        levels = (recoded(columns, self.recodings) - self.low[:, None]) * self.scale[:, None]
        return np.rint(np.clip(levels, 0, TOP_LEVEL, out=levels).astype(np.float32, order="C"))


@dataclass(frozen=True, eq=False)
class RuleSets(Predictor):
    """Sets of `sizes` rules each. In a set the first rule that applies decides; none means absent.

    `genes` are (rules, variables + 1, 2). An atomic or range rule applies where every level is
    above its first gene and at most its second, and a negated rule everywhere else. A logit rule
    has a slope and a curvature for each level scaled from -1 to 1, then an intercept, and applies
    where their sum is positive.
    """

    form = "rule_sets"

    levels: Levels
    sizes: Indices
    kinds: Indices
    present: Flags
    genes: Singles

    def predict(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.rules import votes

        counts = votes(self.sizes, self.kinds, self.present, self.genes, self.levels.of(columns))
        return counts / len(self.sizes)

    def check(self, n_variables: int) -> None:
        levels = self.levels
        count = int(self.sizes.sum(dtype=np.int64))
        require(levels.low.shape == levels.scale.shape == (n_variables,), "levels")
        require(self.sizes.ndim == 1 and self.sizes.size > 0, "sets of rules")
        require((self.sizes >= 0).all(), "sets of rules")
        require(self.kinds.shape == self.present.shape == (count,), "rules")
        require(self.genes.shape == (count, n_variables + 1, 2), "rules")
        require(all_within(self.kinds, len(KINDS)), "kinds of rules")
        require(all_finite(self.genes, levels.low, levels.scale), "values of rules")
        for recoding in levels.recodings:
            recoding.check(n_variables)
