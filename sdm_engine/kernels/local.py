"""Locally weighted linear fits, and interpolation between them."""

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.kernels.compiler import kernel, reducing_kernel

_MOST_HALVINGS = 80
# Relative to the squared radius. It levels the plane along any axis on which neighbours agree.
_RIDGE = 1e-10


@reducing_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total


@reducing_kernel
def _squared_radius(squares: Floats, weights: Floats, wanted: float, tolerance: float) -> float:
    """Just over the least squared distance that takes in the wanted weight, by bisection."""
    low, high = 0.0, np.sqrt(_dot(squares, squares))
    for _ in range(_MOST_HALVINGS):
        middle, inside = (low + high) / 2, 0.0
        for row in range(len(squares)):
            inside += weights[row] * (squares[row] <= middle)
        low, high = (low, middle) if inside >= wanted else (middle, high)
        if high - low <= tolerance * high:
            break
    return high * (1 + 1e-9) + 1e-100


@kernel
def _intercept(normal: Floats) -> float:
    """The first unknown of positive definite equations (unknowns, unknowns + 1)."""
    for last in range(len(normal) - 1, 0, -1):
        for row in range(last):
            ratio = normal[row, last] / normal[last, last]
            for column in range(normal.shape[1]):
                normal[row, column] -= ratio * normal[last, column]
    return normal[0, -1] / normal[0, 0]


@kernel
def local_fits(
    sites: Floats,
    response: Floats,
    weights: Floats,
    span: float,
    tolerance: float,
    targets: Floats,
    left_out: Integers,
) -> Floats:
    """A tricube-weighted plane's height at each target, from the nearest `span` of the weight.

    `sites` and `targets` are (variables, rows). `left_out` is empty, or a site for each target.
    """
    size, rows = sites.shape
    out, weights = np.empty(targets.shape[1]), weights.copy()
    wanted = weights.sum() * (max(np.floor(rows * span + 1e-5), 1) / rows - 1e-10)
    design, normal = np.ones((size + 2, rows)), np.empty((size + 1, size + 2))
    design[-1] = response
    squares, tricube, product = np.empty(rows), np.empty(rows), np.empty(rows)
    for target in range(len(out)):
        left_out_weight = 0.0
        if len(left_out):
            left_out_weight = weights[left_out[target]]
            weights[left_out[target]] = 0.0
        squares[:] = 0.0
        for axis in range(size):
            at, along, offsets = targets[axis, target], sites[axis], design[axis + 1]
            for row in range(rows):
                offsets[row] = along[row] - at
                squares[row] += offsets[row] * offsets[row]
        radius2 = _squared_radius(squares, weights, wanted, tolerance)
        inverse = 1 / radius2
        for row in range(rows):
            share = squares[row] * inverse
            closeness = max(1 - share * np.sqrt(share), 0.0)
            tricube[row] = weights[row] * closeness * closeness * closeness
        for first in range(size + 1):
            offsets = design[first]
            for row in range(rows):
                product[row] = tricube[row] * offsets[row]
            for second in range(first, size + 2):
                normal[first, second] = _dot(product, design[second])
                if second <= size:
                    normal[second, first] = normal[first, second]
        for axis in range(1, size + 1):
            normal[axis, axis] += _RIDGE * radius2 * normal[0, 0]
        out[target] = _intercept(normal)
        if len(left_out):
            weights[left_out[target]] = left_out_weight
    return out


@kernel
def interpolate(variables: Integers, axes: Floats, heights: Floats, columns: Singles) -> Floats:
    """Multilinear interpolation in a flattened lattice, level beyond its edges."""
    size, count = axes.shape
    out, corners = np.empty(columns.shape[1]), np.empty(1 << size)
    shares, cells = np.empty(size), np.zeros(size, np.int64)
    offsets = np.zeros(1 << size, np.int64)
    for corner in range(len(offsets)):
        for axis in range(size):
            offsets[corner] = offsets[corner] * count + (corner >> axis & 1)
    for row in range(len(out)):
        first = 0
        for axis in range(size):
            # Neighbouring rows are mostly in the same cell, so the search starts from the last.
            x, cell = columns[variables[axis], row], cells[axis]
            while cell > 0 and x < axes[axis, cell]:
                cell -= 1
            while cell < count - 2 and x >= axes[axis, cell + 1]:
                cell += 1
            share = (x - axes[axis, cell]) / (axes[axis, cell + 1] - axes[axis, cell])
            shares[axis], cells[axis] = min(max(share, 0.0), 1.0), cell
            first = first * count + cell
        for corner in range(len(corners)):
            corners[corner] = heights[first + offsets[corner]]
        for axis in range(size - 1, -1, -1):
            for corner in range(1 << axis):
                corners[corner] += shares[axis] * (corners[corner + (1 << axis)] - corners[corner])
        out[row] = corners[0]
    return out
