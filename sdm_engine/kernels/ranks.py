"""Where values fall among sorted ones."""

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.kernels.compiler import kernel

_RUN = 256


@kernel
def count_below(ranked: Singles, values: Singles) -> Integers:
    """As `np.searchsorted`, but many searches advance together, with no branch to mispredict."""
    counts = np.zeros(len(values), np.int64)
    for first in range(0, len(values), _RUN):
        places, wanted = counts[first : first + _RUN], values[first : first + _RUN]
        size = len(ranked)
        while size:
            step = max(size // 2, 1)
            for row in range(len(places)):
                places[row] += step * (ranked[np.uint64(places[row] + step - 1)] < wanted[row])
            size -= step
    return counts
