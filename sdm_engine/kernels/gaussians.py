"""The log densities of several normal distributions, each with its own covariance."""

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.kernels.compiler import kernel

# Rows that stay in the fastest cache.
_ROWS = 128


@kernel
def log_densities(means: Floats, whiteners: Floats, heights: Floats, columns: Singles) -> Floats:
    """`height - |whitener @ (x - mean)|² / 2` (components, rows). Whiteners are lower triangles."""
    n_variables, n_rows = columns.shape
    out = np.empty((len(means), n_rows))
    values = np.zeros((n_variables, _ROWS))
    axis, total = np.empty(_ROWS), np.empty(_ROWS)
    for first in range(0, n_rows, _ROWS):
        count = min(_ROWS, n_rows - first)
        for variable in range(n_variables):
            for row in range(count):
                values[variable, row] = columns[variable, np.uint64(first + row)]
        for component in range(len(means)):
            total[:] = 0.0
            for line in range(n_variables):
                axis[:] = 0.0
                for variable in range(line + 1):
                    factor, mean = whiteners[component, line, variable], means[component, variable]
                    for row in range(_ROWS):
                        axis[row] += factor * (values[variable, row] - mean)
                for row in range(_ROWS):
                    total[row] += axis[row] * axis[row]
            for row in range(count):
                out[component, np.uint64(first + row)] = heights[component] - total[row] / 2
    return out
