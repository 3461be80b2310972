"""A predictor on new axes, such as principal components, which carry over to any climate."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.predictors.nested import Nested
from sdm_engine.predictors.predictor import MOST_COLUMNS, Predictor, all_finite, all_within, require


@dataclass(frozen=True, eq=False)
class Rotation:
    """New variables: `axes` (axes, variables) × (values - `centre`), then the `kept` ones."""

    axes: Floats
    centre: Floats
    kept: Integers

    def __len__(self) -> int:
        return len(self.axes) + len(self.kept)

    def apply(self, columns: Singles) -> Singles:
        from sdm_engine.kernels.affine import transform

        rotated = transform(self.axes, self.centre, np.ascontiguousarray(columns))
        return np.vstack([np.clip(rotated, -1e30, 1e30), columns[self.kept]], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Rotated(Nested):
    """A predictor on some `variables` of a rotation, clamped between `low` and `high`."""

    form = "rotated"

    rotation: Rotation
    variables: Integers
    low: Singles
    high: Singles
    inner: Predictor

    def inputs(self, columns: Singles) -> Singles:
        rotated = self.rotation.apply(columns)[self.variables]
        return np.clip(rotated, self.low[:, None], self.high[:, None])

    def unclamped(self) -> Self:
        unbounded = np.full_like(self.low, np.inf)
        return replace(self, low=-unbounded, high=unbounded, inner=self.inner.unclamped())

    def check(self, n_variables: int) -> None:
        turn = self.rotation
        require(turn.axes.shape[1:] == turn.centre.shape == (n_variables,), "axes")
        require(turn.kept.ndim == 1 and all_within(turn.kept, n_variables), "axes")
        require(self.variables.ndim == 1 and all_within(self.variables, len(turn)), "axes")
        require(self.variables.size <= len(turn) <= max(n_variables, MOST_COLUMNS), "axes")
        require(self.low.shape == self.high.shape == self.variables.shape, "limits of axes")
        require((self.low <= self.high).all() and all_finite(turn.axes, turn.centre), "axes")
        self.inner.check(len(self.variables))
