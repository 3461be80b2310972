"""Summing the leaves of many trees, fast where successive rows are alike.

Trees are first pruned against the range of a chunk of rows; what is left is walked by 64 rows at
once. Both walks are queues without branches, because a processor cannot predict a tree.
Leaves are integers, so the sum does not depend on the order of adding.

A split is a record of `variable`, `threshold` and, for its left and right side, a `link` to the
next split and a `value`. A side that ends in a leaf has link 0; any other has value 0. Split 0 is
unused, and the roots follow it.
"""

import numpy as np

from sdm_engine.base.arrays import Indices, Singles
from sdm_engine.kernels.blocks import box_of, in_blocks
from sdm_engine.kernels.compiler import kernel
from sdm_engine.kernels.lanes import LANES, add_either, at_most, store, totals_of

# Blocks of 64 rows that one pruning serves.
_CHUNK_BLOCKS = 32
# Unsigned indices spare numba's test for negative ones.
_u = np.uint64
_LOW_HALF = _u(0xFFFFFFFF)


@kernel
def _prune(
    splits: np.ndarray, box: Singles, pruned: np.ndarray, roots: np.ndarray, queue: np.ndarray
) -> tuple[int, int]:
    """Copy the trees without the splits that all rows in the box pass the same way.

    Fills `roots` with those of the copies. Returns their number, and the sum of the trees that
    shrank to one leaf. A queue entry holds a split and, above it, the side to link to its copy.
    """
    n_trees = len(roots)
    # The left sides of the first few splits stand in as the parents of the roots.
    for tree in range(n_trees):
        queue[tree] = _u(2 * tree + 2) << _u(32) | _u(tree + 1)
    head, tail, free = _u(0), _u(n_trees), _u(n_trees + 1)
    lowest, highest = box[0], box[1]
    while head < tail:
        entry = queue[head]
        head += _u(1)
        split, side = splits[entry & _LOW_HALF], entry >> _u(32)
        variable, threshold = split.variable, split.threshold
        way = _u(lowest[variable] > threshold)
        divides = _u(highest[variable] > threshold) - way
        link, right, value = _u(split.link[way]), _u(split.link[1]), split.value[way]
        # What is written in vain here is overwritten later.
        pruned[free] = split
        parent = pruned[side >> _u(1)]
        parent.link[side & _u(1)] = free * divides
        parent.value[side & _u(1)] = value * np.int64(_u(1) - divides)
        queue[tail] = (side + (free + free - side) * divides) << _u(32) | link
        tail += _u(link != 0)
        queue[tail] = (free + free + _u(1)) << _u(32) | right
        tail += _u(right != 0) & divides
        free += divides
    count, constant = 0, 0
    for tree in range(1, n_trees + 1):
        constant += pruned[tree].value[0]
        roots[_u(count)] = pruned[tree].link[0]
        count += pruned[tree].link[0] != 0
    return count, constant


@kernel
def _walk(
    splits: np.ndarray,
    roots: np.ndarray,
    constant: int,
    values: Singles,
    queues: np.ndarray,
    out: Indices,
    block: int,
) -> None:
    """Sum the trees for one block (variables, 64), a level of all trees at a time."""
    links, masks, next_links, next_masks = queues[0], queues[1], queues[2], queues[3]
    count = len(roots)
    for tree in range(count):
        links[tree], masks[tree] = roots[tree], ~_u(0)
    totals = totals_of(constant)
    while count:
        for index in range(count):
            split, rows = splits[links[index]], masks[index]
            left, right = split.link[0], split.link[1]
            below = at_most(values, split.variable, split.threshold)
            totals = add_either(totals, rows, below, split.value[0], split.value[1])
            next_links[_u(2 * index)], next_links[_u(2 * index + 1)] = left, right
            next_masks[_u(2 * index)] = rows & below & (_u(0) - _u(left != 0))
            next_masks[_u(2 * index + 1)] = rows & ~below & (_u(0) - _u(right != 0))
        tail = _u(0)
        for index in range(2 * count):
            rows = next_masks[index]
            links[tail], masks[tail] = next_links[index], rows
            tail += _u(rows != 0)
        count = int(np.int64(tail))
    store(out, block, totals)


@kernel
def sum_leaves(splits: np.ndarray, n_trees: int, columns: Singles) -> Indices:
    """The sum of the leaves that each row of `columns` (variables, rows) reaches."""
    blocks, low, high = in_blocks(columns)
    out = np.empty((len(blocks), LANES), np.int32)
    pruned = np.empty(len(splits) + n_trees + 1, splits.dtype)
    roots = np.empty(n_trees, np.uint32)
    queue = np.empty(len(splits) + 2, np.uint64)
    # A level of a tree has at most one split for each row.
    queues = np.empty((4, 2 * min(LANES * n_trees, len(splits)) + 8), np.uint64)
    box = np.empty((2, len(columns)), np.float32)
    for first in range(0, len(blocks), _CHUNK_BLOCKS):
        box_of(low, high, first, _CHUNK_BLOCKS, box)
        count, constant = _prune(splits, box, pruned, roots, queue)
        for block in range(first, min(first + _CHUNK_BLOCKS, len(blocks))):
            _walk(pruned, roots[:count], constant, blocks[block], queues, out, block)
    return out.reshape(-1)[: columns.shape[1]]
