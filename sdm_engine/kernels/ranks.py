"""Where values fall among sorted ones."""

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.kernels.compiler import kernel

_CHUNK = 256


@kernel
def count_below(ranked: Singles, values: Singles) -> Integers:
    """Count the ranked values below each value: `np.searchsorted` without branches, so faster."""
    counts = np.zeros(len(values), np.int64)
    for first in range(0, len(values), _CHUNK):
        below, wanted = counts[first : first + _CHUNK], values[first : first + _CHUNK]
        size = len(ranked)
        while size:
            step = max(size // 2, 1)
            for row in range(len(below)):
                below[row] += step * (ranked[np.uint64(below[row] + step - 1)] < wanted[row])
            size -= step
    return counts
