"""Sums over the rows beyond each knot, from which any hinge's products follow."""

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.kernels.compiler import kernel


@kernel
def hinge_sums(values: Floats, bins: Integers, knots: Floats, weights: Floats) -> Floats:
    """Σ weight × (value - knot)^p over the rows at or beyond each knot, for p = 0, 1 and 2.

    `values` and `bins`, the last knot that each has reached, are (variables, rows). The result is
    (3, variables, knots), by the updates of Friedman (1991, equation 52).
    """
    out = np.zeros((3, *knots.shape))
    for variable in range(len(values)):
        at, count = knots[variable], out[0, variable]
        first, second = out[1, variable], out[2, variable]
        for row in range(len(weights)):
            knot = bins[variable, row]
            beyond = values[variable, row] - at[knot]
            count[knot] += weights[row]
            first[knot] += weights[row] * beyond
            second[knot] += weights[row] * beyond * beyond
        for knot in range(len(at) - 1, 0, -1):
            gap = at[knot] - at[knot - 1]
            second[knot - 1] += second[knot] + gap * (2 * first[knot] + gap * count[knot])
            first[knot - 1] += first[knot] + gap * count[knot]
            count[knot - 1] += count[knot]
    return out
