"""Evaluating terms that are products of simple functions of one variable each."""

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.kernels.codes import CLASS, HINGE, LINEAR, STEP
from sdm_engine.kernels.compiler import kernel, reducing_kernel

# Rows handled at once: few enough to stay in the processor's first cache.
_CHUNK_ROWS = 512


@kernel
def _fill_term(basis: tuple, term: int, columns: Singles, first: int, out: Floats) -> None:
    """Fill `out` with one term's values, from row `first` on."""
    starts, variables, shapes, origins, scales, powers, low, high = basis
    out[:] = 1.0
    for factor in range(starts[term], starts[term + 1]):
        x = columns[variables[factor], first : first + len(out)]
        shape, origin, scale = shapes[factor], origins[factor], scales[factor]
        for _ in range(powers[factor]):
            if shape == LINEAR:
                for row in range(len(out)):
                    out[row] *= (x[row] - origin) * scale
            elif shape == HINGE:
                for row in range(len(out)):
                    value = (x[row] - origin) * scale
                    out[row] *= value if value > 0 else 0.0
            elif shape == STEP:
                for row in range(len(out)):
                    out[row] *= x[row] > origin
            elif shape == CLASS:
                for row in range(len(out)):
                    out[row] *= np.float32(x[row]) == np.float32(origin)
    least, most = low[term], high[term]
    if least > -np.inf or most < np.inf:
        for row in range(len(out)):
            value = out[row] if out[row] > least else least
            out[row] = value if value < most else most


@kernel
def expand(basis: tuple, columns: Singles) -> Floats:
    """Every term's values (terms, rows)."""
    out = np.empty((len(basis[0]) - 1, columns.shape[1]))
    for term in range(len(out)):
        for first in range(0, columns.shape[1], _CHUNK_ROWS):
            _fill_term(basis, term, columns, first, out[term, first : first + _CHUNK_ROWS])
    return out


@kernel
def combine(basis: tuple, coefficients: Floats, intercept: float, columns: Singles) -> Floats:
    """The weighted sum of the terms for each row, without a design matrix."""
    out = np.full(columns.shape[1], intercept)
    buffer = np.empty(_CHUNK_ROWS)
    for first in range(0, len(out), _CHUNK_ROWS):
        sums = out[first : first + _CHUNK_ROWS]
        values = buffer[: len(sums)]
        for term in range(len(coefficients)):
            _fill_term(basis, term, columns, first, values)
            coefficient = coefficients[term]
            for row in range(len(sums)):
                sums[row] += coefficient * values[row]
    return out


@kernel
def variances(basis: tuple, covariance: Floats, columns: Singles) -> Floats:
    """The variance of `combine` for each row, given that of (intercept, coefficients)."""
    out = np.zeros(columns.shape[1])
    design = np.ones((len(covariance), _CHUNK_ROWS))
    for first in range(0, len(out), _CHUNK_ROWS):
        sums = out[first : first + _CHUNK_ROWS]
        for term in range(len(design)):
            values = design[term, : len(sums)]
            if term:
                _fill_term(basis, term - 1, columns, first, values)
            for other in range(term + 1):
                weight = covariance[term, other] * (1 if other == term else 2)
                for row in range(len(sums)):
                    sums[row] += weight * values[row] * design[other, row]
    return out


@reducing_kernel
def moments(basis: tuple, columns: Singles, weights: Floats) -> Floats:
    """Each term's weighted sum and weighted sum of squares (2, terms), without a design matrix."""
    out = np.zeros((2, len(basis[0]) - 1))
    buffer = np.empty(_CHUNK_ROWS)
    for first in range(0, len(weights), _CHUNK_ROWS):
        shares = weights[first : first + _CHUNK_ROWS]
        values = buffer[: len(shares)]
        for term in range(out.shape[1]):
            _fill_term(basis, term, columns, first, values)
            total = squares = 0.0
            for row in range(len(shares)):
                total += shares[row] * values[row]
                squares += shares[row] * values[row] * values[row]
            out[0, term] += total
            out[1, term] += squares
    return out
