"""Numbers that stand for nodata in a band whose file does not say so."""

import math
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Singles

_DIGITS = [
    float(f"{digit * whole}.{digit * decimals}0")
    for digit in "89"
    for whole in range(2, 11)
    for decimals in range(4)
]
# Satellite products use the last few values of an integer type for their kinds of nodata.
_TYPE_LIMITS = [2.0**bits - less for bits in (8, 15, 16, 31, 32) for less in range(8)]
_SIZES = np.sort([*_DIGITS, *_TYPE_LIMITS, 127, 128, *10.0 ** np.arange(6, 31)])
# Values pass through float32, with a scale and an offset.
_TOLERANCE = 4e-6


def looks_like_code(values: np.ndarray) -> Flags:
    """Which values are a run of nines or eights, the limit of a type, or a huge power of ten."""
    sizes = np.abs(values.astype(np.float64))
    above = np.searchsorted(_SIZES, sizes * (1 - _TOLERANCE)).clip(max=len(_SIZES) - 1)
    return np.isclose(sizes, _SIZES[above], rtol=_TOLERANCE, atol=0)


@dataclass(frozen=True)
class Codes:
    """The stored values that were `found` to be codes in a sample of a band's cells.

    A sample misses rare ones, so whatever looks like a code below `low` or above `high` is one too.
    """

    found: tuple[float, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    def clear(self, values: Singles, least: float, most: float) -> None:
        """Put NaN for the codes among values that run from `least` to `most`."""
        for code in self.found:
            margin = _TOLERANCE * max(abs(code), 100)
            values[(values >= code - margin) & (values <= code + margin)] = np.nan
        if least < self.low or most > self.high:
            beyond = np.flatnonzero((values < self.low) | (values > self.high))
            values[beyond[looks_like_code(values[beyond])]] = np.nan
