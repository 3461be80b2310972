"""A score from limits on each variable, sharp or fuzzy."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import Predictor, require


def trapezoid(values: np.ndarray, corners: tuple[float, ...] | Floats) -> np.ndarray:
    """A membership of 1 between the middle corners, falling to 0 at the first and the fourth.

    Where two corners meet the edge is sharp, and belongs to the inside.
    """
    start, low, high, end = (values.dtype.type(corner) for corner in corners)
    rising = (values - start) / (low - start) if start < low else values >= low
    falling = (end - values) / (end - high) if high < end else values <= high
    return np.clip(np.minimum(rising, falling, dtype=values.dtype), 0, 1)


@dataclass(frozen=True, eq=False)
class Box(Predictor):
    """The lowest trapezoid, of `corners` (variables, 4). A sharp edge may be infinite."""

    form = "box"

    corners: Floats

    @classmethod
    def sharp(cls, low: Floats, high: Floats) -> "Box":
        return cls(np.column_stack([low, low, high, high]).astype(np.float64))

    def predict(self, columns: Singles) -> Floats:
        score = np.ones(columns.shape[1])
        for values, corners in zip(columns, self.corners, strict=True):
            np.minimum(score, trapezoid(values, corners), out=score)
        return score

    def check(self, n_variables: int) -> None:
        require(self.corners.shape == (n_variables, 4), "limits")
        require((self.corners[:, :-1] <= self.corners[:, 1:]).all(), "limits")
        sloped = self.corners[:, [0, 2]] < self.corners[:, [1, 3]]
        require(np.isfinite(self.corners.reshape(-1, 2, 2)[sloped]).all(), "limits")
