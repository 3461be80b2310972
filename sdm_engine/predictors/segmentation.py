"""Sequential maximum a posteriori (SMAP) segmentation into two classes (Bouman & Shapiro 1994).

Evidence is pooled up a pyramid of blocks of 2 by 2. Classes are then chosen from the top down, each
in the light of the three nearest blocks above it. The paper estimates how often a block keeps its
class from the whole image. Here that is given, so that a cell depends only on its surroundings.
"""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import require

MOST_LEVELS = 6


@dataclass(frozen=True)
class Segmentation:
    """SMAP's settings. A block inherits its class with the chance `coherence`, or is random."""

    levels: int
    coherence: float

    @property
    def reach(self) -> int:
        """The distance in cells that covers a cell's top block and those that touch it."""
        return 2 ** (self.levels + 1) if self.levels else 0

    def check(self) -> None:
        require(0 <= self.levels <= MOST_LEVELS and 0 <= self.coherence < 1, "segmentation")

    def revised(self, posterior: Singles, prior: float, row: int, column: int) -> Singles:
        """Probabilities (height, width) given the classes of the blocks above each cell.

        SMAP's class is presence where they exceed `prior`. Blocks are counted from the grid's
        corner, in which the first cell is at `row` and `column`. NaN is no evidence.
        """
        size = 2**self.levels
        height, width = posterior.shape
        top, left = row % size, column % size
        padding = (top, -(top + height) % size), (left, -(left + width) % size)
        cells = np.pad(posterior.astype(np.float64), padding, constant_values=np.nan)
        pyramid = [_multiply_odds(cells, 1 - prior)]
        for _ in range(self.levels):
            pyramid.append(self._pooled(pyramid[-1]))
        context = np.full(pyramid[-1].shape, 0.5)
        for evidence in pyramid[:0:-1]:
            context = self._inherited(np.nan_to_num(np.sign(evidence + context - 1)))
        revised = _multiply_odds(cells, context)
        return revised[top : top + height, left : left + width].astype(np.float32)

    def _pooled(self, evidence: Floats) -> Floats:
        """The chance of presence in each block, from its four parts and even odds."""
        empty = np.isnan(evidence)
        passed = np.where(empty, 0.5, 0.5 + self.coherence * (evidence - 0.5))
        halves = _multiply_odds(passed[::2], passed[1::2])
        void = empty[::2] & empty[1::2]
        pooled = _multiply_odds(halves[:, ::2], halves[:, 1::2])
        return np.where(void[:, ::2] & void[:, 1::2], np.nan, pooled)

    def _inherited(self, classes: Floats) -> Floats:
        """The chance of presence one level down, from classes of 1, -1, or 0 for no data."""
        height, width = classes.shape
        around = np.pad(classes, 1)
        votes = np.empty((2 * height, 2 * width))
        for down in (0, 1):
            for across in (0, 1):
                vertical = around[2 * down : 2 * down + height, 1:-1]
                horizontal = around[1:-1, 2 * across : 2 * across + width]
                votes[down::2, across::2] = 3 * classes + 2 * (vertical + horizontal)
        return 0.5 + self.coherence / 14 * votes


def _multiply_odds(chance: Floats, other: Floats | float) -> Floats:
    both = chance * other
    return both / (both + (1 - chance) * (1 - other))
