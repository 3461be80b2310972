"""The one basis expansion behind GLM, GAM and Maxent: terms that are products of factors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.kernels.codes import CLASS, LINEAR
from sdm_engine.predictors.predictor import all_finite, all_within, require

_HIGHEST_POWER = 16


class Factor(NamedTuple):
    variable: int
    shape: int = LINEAR
    origin: float = 0.0
    scale: float = 1.0
    power: int = 1


class Term(NamedTuple):
    """A product of factors, held between `low` and `high`."""

    factors: tuple[Factor, ...]
    low: float = -math.inf
    high: float = math.inf


def term(*factors: Factor) -> Term:
    return Term(factors)


@dataclass(frozen=True, eq=False)
class Basis:
    """Terms as arrays: term t has the factors from `starts[t]` up to `starts[t + 1]`."""

    starts: Integers
    variables: Integers
    shapes: Integers
    origins: Floats
    scales: Floats
    powers: Integers
    low: Floats
    high: Floats

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Basis":
        terms = list(terms)
        factors = [factor for item in terms for factor in item.factors]
        return cls(
            np.cumsum([0, *(len(item.factors) for item in terms)], dtype=np.int64),
            np.array([factor.variable for factor in factors], np.int64),
            np.array([factor.shape for factor in factors], np.int64),
            np.array([factor.origin for factor in factors], np.float64),
            np.array([factor.scale for factor in factors], np.float64),
            np.array([factor.power for factor in factors], np.int64),
            np.array([item.low for item in terms], np.float64),
            np.array([item.high for item in terms], np.float64),
        )

    def __len__(self) -> int:
        return len(self.low)

    @property
    def _by_factor(self) -> tuple[np.ndarray, ...]:
        return self.variables, self.shapes, self.origins, self.scales, self.powers

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The basis as kernels take it."""
        return self.starts, *self._by_factor, self.low, self.high

    def expand(self, columns: Singles | Floats) -> Floats:
        """The design matrix, transposed: (terms, rows)."""
        from sdm_engine.kernels.basis import expand

        return expand(self.arrays, columns)

    def moments(self, columns: Singles, weights: Floats) -> Floats:
        """Each term's weighted sum and weighted sum of squares (2, terms)."""
        from sdm_engine.kernels.basis import moments

        return moments(self.arrays, columns, weights)

    def check(self, n_variables: int) -> None:
        require(self.low.ndim == 1 and self.high.shape == self.low.shape, "bounds of terms")
        require(self.starts.shape == (len(self) + 1,) and self.starts[0] == 0, "terms")
        require(all_within(self.starts, self.variables.size + 1), "terms")
        require((np.diff(self.starts) >= 0).all() and (self.low <= self.high).all(), "terms")
        require(all(array.shape == (self.starts[-1],) for array in self._by_factor), "factors")
        require(all_within(self.variables, n_variables), "variables of factors")
        require(all_within(self.shapes, CLASS + 1), "shapes of factors")
        require(all_within(self.powers, _HIGHEST_POWER + 1), "powers of factors")
        require(all_finite(self.origins, self.scales), "factors")
