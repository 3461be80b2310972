"""A weighted sum of bell-shaped bumps, as a support vector machine has."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.kernels.compiler import kernel

# Rows that stay in the fastest cache.
_ROWS = 128
# Beyond this squared distance a bump is under 1e-13.
_FARTHEST = 32.0


@kernel
def radial_sum(centres: Floats, weights: Floats, inputs: Floats) -> Floats:
    """The sum of `weight * exp(-|x - centre|²)` for each row of `inputs` (terms, rows)."""
    n_terms, n_rows = inputs.shape
    out = np.empty(n_rows)
    values = np.zeros((n_terms, _ROWS))
    distances, total = np.empty(_ROWS), np.empty(_ROWS)
    for first in range(0, n_rows, _ROWS):
        count = min(_ROWS, n_rows - first)
        for term in range(n_terms):
            for row in range(count):
                values[term, row] = inputs[term, np.uint64(first + row)]
        total[:] = 0.0
        for centre in range(len(centres)):
            distances[:] = 0.0
            for term in range(n_terms):
                place = centres[centre, term]
                for row in range(_ROWS):
                    gap = values[term, row] - place
                    distances[row] += gap * gap
            weight = weights[centre]
            for row in range(_ROWS):
                # exp(-d) as exp(-d / 64) ** 64 by its series, to 1e-8: `exp` does not vectorise.
                x = (distances[row] if distances[row] < _FARTHEST else _FARTHEST) * (-1 / 64)
                bump = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
                for _ in range(6):
                    bump *= bump
                total[row] += weight * bump
        for row in range(count):
            out[np.uint64(first + row)] = total[row]
    return out
