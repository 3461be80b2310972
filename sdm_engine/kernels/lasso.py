"""Minimising a quadratic with a penalty on the absolute size of each coefficient."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.kernels.compiler import kernel


@kernel
def descend(
    hessian: Floats,
    gradient: Floats,
    start: Floats,
    penalties: Floats,
    tolerance: float,
    sweeps: int,
) -> Floats:
    """Minimise a quadratic centred on `start` by coordinate descent (Friedman et al. 2010).

    It stops when no coefficient's step lowers the objective by more than `tolerance`.
    """
    coefficients, slope = start.copy(), gradient.copy()
    for _ in range(sweeps):
        largest = 0.0
        for term in range(len(start)):
            curvature = hessian[term, term]
            unpenalised = curvature * coefficients[term] - slope[term]
            step = np.sign(unpenalised) * max(abs(unpenalised) - penalties[term], 0.0) / curvature
            step -= coefficients[term]
            if step != 0:
                coefficients[term] += step
                for other in range(len(start)):
                    slope[other] += step * hessian[term, other]
                largest = max(largest, curvature * step * step)
        if largest < tolerance:
            break
    return coefficients
