"""The base classes of fitted functions, and checks of their arrays."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.numerics.links import logistic

# The most values that a predictor may work out for each row, which bounds its memory.
MOST_COLUMNS = 5000


class Predictor(ABC):
    """A fitted function, as a frozen dataclass of arrays. `form` names it in model files."""

    form: ClassVar[str]

    @abstractmethod
    def predict(self, columns: Singles) -> Floats:
        """A score for each row of finite, contiguous float32 values (variables, rows)."""

    @abstractmethod
    def check(self, n_variables: int) -> None:
        """Raise an `InputError` unless the arrays fit together. Kernels do not check bounds."""

    def linear(self, columns: Singles) -> Floats:
        """The score before it is mapped into 0-1, which is what calibration starts from."""
        return self.predict(columns)

    def unclamped(self) -> Self:
        """The same function without any limits of its own on extrapolation."""
        return self

    @property
    def reach(self) -> int:
        """How many cells away a map's cells can change each other's scores, by `in_context`."""
        return 0

    def in_context(self, scores: Singles, row: int, column: int) -> Singles:
        """Revise a piece of a map (height, width), NaN where empty, by each cell's surroundings.

        Its first cell is at `row` and `column` of the grid, which may be negative. Cells that are
        at least `reach` from its edges must come out the same for any piece.
        """
        return scores


class LogOdds(Predictor):
    """A predictor whose `linear` gives log odds, and must be overridden."""

    def predict(self, columns: Singles) -> Floats:
        return logistic(self.linear(columns))


def require(condition: bool | np.bool_, what: str) -> None:
    if not condition:
        raise InputError(f"inconsistent {what}")


def all_within(indices: np.ndarray, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def all_finite(*arrays: np.ndarray | float) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
