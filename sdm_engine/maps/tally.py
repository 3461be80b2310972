"""Areas added up by whole-number key, a tile at a time."""

from dataclasses import dataclass, field

import numpy as np

from sdm_engine.base.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Tally:
    keys: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    sums: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, keys: np.ndarray, amounts: Floats) -> "Tally":
        """Keys are rounded, and NaN keys left out."""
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
