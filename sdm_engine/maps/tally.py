"""Totals that are added up a tile at a time."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers


class Summable:
    """A dataclass of totals, which add up field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: part + vars(other)[name] for name, part in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Tally:
    """Amounts, such as areas, summed by whole-number key."""

    keys: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    sums: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, keys: np.ndarray, amounts: Floats) -> "Tally":
        """Sum the amounts by their keys, which are rounded. NaN keys are left out."""
        known = ~np.isnan(keys)
        distinct, places = np.unique(np.rint(keys[known]).astype(np.int64), return_inverse=True)
        return cls(distinct, np.bincount(places, amounts[known], len(distinct)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally.of(np.r_[self.keys, other.keys], np.r_[self.sums, other.sums])

    def quantile(self, share: float) -> float:
        """The lowest key at which this share of the total is reached."""
        if not self.keys.size:
            return np.nan
        running = np.cumsum(self.sums)
        return float(self.keys[np.searchsorted(running, share * running[-1] * (1 - 1e-12))])
