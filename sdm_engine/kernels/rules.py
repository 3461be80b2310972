"""GARP's rules, tested on 64 rows at once. A mask has a bit for each row.

Values are whole levels from 0 to 253. `predictors.rules` describes the genes.
"""

import numpy as np

from sdm_engine.base.arrays import Flags, Indices, Integers, Singles
from sdm_engine.kernels.blocks import in_blocks
from sdm_engine.kernels.codes import LOGIT, NEGATED, TOP_LEVEL
from sdm_engine.kernels.compiler import kernel
from sdm_engine.kernels.lanes import LANES, at_most

_u = np.uint64


@kernel
def _count_bits(mask: np.uint64) -> int:
    """Count the set bits. The compiler makes one instruction of this."""
    count = 0
    while mask:
        mask &= mask - _u(1)
        count += 1
    return count


@kernel
def _scratch() -> Singles:
    """A block of one variable, aligned as `at_most` needs it."""
    return in_blocks(np.zeros((1, LANES), np.float32))[0][0]


@kernel
def _applies(kind: int, genes: Singles, block: Singles, link: Singles) -> np.uint64:
    """The rows of a block (variables, 64) that meet a rule's condition."""
    n_variables = len(block)
    if kind == LOGIT:
        for lane in range(LANES):
            link[0, lane] = genes[n_variables, 0]
        for variable in range(n_variables):
            slope, curve = genes[variable, 0], genes[variable, 1]
            for lane in range(LANES):
                value = block[variable, lane] * np.float32(2 / TOP_LEVEL) - np.float32(1)
                link[0, lane] += value * (slope + curve * value)
        return ~at_most(link, np.uint32(0), np.float32(0))
    inside = ~_u(0)
    for variable in range(n_variables):
        low, high, index = genes[variable, 0], genes[variable, 1], np.uint32(variable)
        inside &= at_most(block, index, high) & ~at_most(block, index, low)
    return ~inside if kind == NEGATED else inside


@kernel
def coverage(kinds: Indices, genes: Singles, blocks: Singles) -> tuple[np.ndarray, Integers]:
    """Test each run's rules (runs, rules, ...) on its own equal share of the blocks.

    Returns masks (runs, rules, blocks), and the rows met in each half of a share (runs, rules, 2).
    """
    n_runs, n_rules = genes.shape[:2]
    share, link = len(blocks) // n_runs, _scratch()
    masks = np.empty((n_runs, n_rules, share), np.uint64)
    counts = np.zeros((n_runs, n_rules, 2), np.int64)
    for run in range(n_runs):
        for index in range(share):
            block, half = blocks[run * share + index], 2 * index // share
            for rule in range(n_rules):
                mask = _applies(kinds[rule], genes[run, rule], block, link)
                masks[run, rule, index] = mask
                counts[run, rule, half] += _count_bits(mask)
    return masks, counts


@kernel
def votes(
    sizes: Indices, kinds: Indices, present: Flags, genes: Singles, levels: Singles
) -> Indices:
    """For each row of `levels` (variables, rows), how many sets first meet a rule for presence."""
    blocks, link = in_blocks(levels)[0], _scratch()
    out = np.zeros((len(blocks), LANES), np.int32)
    for index in range(len(blocks)):
        block, first = blocks[index], 0
        for size in sizes:
            undecided, says_present = ~_u(0), _u(0)
            for rule in range(first, first + size):
                met = undecided & _applies(kinds[rule], genes[rule], block, link)
                if present[rule]:
                    says_present |= met
                undecided &= ~met
                if not undecided:
                    break
            first += size
            for lane in range(LANES):
                out[index, lane] += np.int32(says_present >> _u(lane) & _u(1))
    return out.reshape(-1)[: levels.shape[1]]
