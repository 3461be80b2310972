"""Ordering rows so that those with similar values follow each other, as in a k-d tree."""

import numpy as np

from sdm_engine.base.arrays import Floats, Indices, Singles
from sdm_engine.kernels.compiler import kernel
from sdm_engine.kernels.lanes import LANES

_u = np.uint64
_ROW_BITS = _u(0xFFFFFFFF)
_PROBES = 24


@kernel
def similar_order(columns: Singles, weights: Floats) -> Indices:
    """Order rows by halving them at the median of their widest variable, down to blocks of 64.

    `weights` say how much a unit of each variable matters.
    """
    n_rows, bits = columns.shape[1], columns.view(np.int32)
    # A key holds a value in its upper half and a row in its lower half.
    keys = np.arange(n_rows, dtype=np.uint64)
    size = LANES
    while size < n_rows:
        size *= 2
    while size > LANES:
        for start in range(0, n_rows - size // 2, size):
            part = keys[start : start + size]
            values = bits[_widest(columns, weights, part)]
            for index in range(len(part)):
                row = part[index] & _ROW_BITS
                value = np.int64(values[row])
                # Flipping bits makes floats of either sign sort as unsigned integers.
                part[index] = _u(value ^ (value >> 31 | 0x80000000)) << _u(32) | row
            _select(part, size // 2)
        size //= 2
    return (keys & _ROW_BITS).astype(np.int32)


@kernel
def _widest(columns: Singles, weights: Floats, keys: np.ndarray) -> int:
    step = len(keys) // _PROBES + 1
    widest, most = 0, -1.0
    for variable in range(len(columns)):
        centre = np.float64(columns[variable, keys[0] & _ROW_BITS])
        count = total = squares = 0.0
        for index in range(0, len(keys), step):
            value = columns[variable, keys[_u(index)] & _ROW_BITS] - centre
            count, total, squares = count + 1, total + value, squares + value * value
        width = (squares - total * total / count) * weights[variable] ** 2
        if width > most:
            widest, most = variable, width
    return widest


@kernel
def _select(keys: np.ndarray, count: int) -> None:
    """Move the `count` lowest of distinct keys to the front, by a quickselect without branches."""
    low, high, state = 0, len(keys), 1
    while low < count < high:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        span = high - low
        a, b, c = keys[low + state % span], keys[low + (state >> 8) % span], keys[low + span // 2]
        pivot = max(min(a, b), min(max(a, b), c))
        front = _u(low)
        for index in range(low, high):
            key = keys[_u(index)]
            keys[_u(index)] = keys[front]
            keys[front] = key
            front += _u(key <= pivot)
        if np.int64(front) <= count:
            low = int(np.int64(front))
        else:
            high = int(np.int64(front))
