"""Linear functions of rows. Unlike BLAS, a row's result does not depend on where it stands."""

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.kernels.compiler import kernel

_CHUNK_ROWS = 512


@kernel
def _fill_axis(weights: Floats, centre: Floats, columns: Singles, first: int, out: Floats) -> None:
    out[:] = 0.0
    for variable in range(len(weights)):
        values, weight, middle = columns[variable, first:], weights[variable], centre[variable]
        for row in range(len(out)):
            out[row] += weight * (values[row] - middle)


@kernel
def transform(matrix: Floats, centre: Floats, columns: Singles) -> Floats:
    """`matrix` (axes, variables) times each row's difference from `centre`: (axes, rows)."""
    out = np.empty((len(matrix), columns.shape[1]))
    for first in range(0, columns.shape[1], _CHUNK_ROWS):
        for axis in range(len(matrix)):
            _fill_axis(matrix[axis], centre, columns, first, out[axis, first : first + _CHUNK_ROWS])
    return out


@kernel
def largest(matrix: Floats, centre: Floats, offsets: Floats, columns: Singles) -> Floats:
    """For each row, the largest of its transformed values plus their offsets."""
    out, buffer = np.full(columns.shape[1], -np.inf), np.empty(_CHUNK_ROWS)
    for first in range(0, len(out), _CHUNK_ROWS):
        best = out[first : first + _CHUNK_ROWS]
        for axis in range(len(matrix)):
            _fill_axis(matrix[axis], centre, columns, first, buffer[: len(best)])
            for row in range(len(best)):
                value = buffer[row] + offsets[axis]
                best[row] = value if value > best[row] else best[row]
    return out


@kernel
def layer_of(weights: Singles, biases: Singles, floor: np.float32, inputs: Singles) -> Singles:
    """A network's units (units, rows) from its inputs (inputs, rows), no lower than `floor`."""
    out = np.empty((len(biases), inputs.shape[1]), np.float32)
    whole = len(inputs) // 4 * 4
    for unit in range(len(biases)):
        sums = out[unit]
        sums[:] = biases[unit]
        # Four inputs at a time, so that the sums are loaded and stored less often.
        for i in range(0, whole, 4):
            a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
            p, q, r, s = weights[i : i + 4, unit]
            for row in range(len(sums)):
                sums[row] += (p * a[row] + q * b[row]) + (r * c[row] + s * d[row])
        for i in range(whole, len(inputs)):
            a, p = inputs[i], weights[i, unit]
            for row in range(len(sums)):
                sums[row] += p * a[row]
        for row in range(len(sums)):
            sums[row] = floor if sums[row] < floor else sums[row]
    return out
