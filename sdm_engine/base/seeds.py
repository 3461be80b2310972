"""Random streams that depend on what they are for, never on the order of the work."""

import hashlib

import numpy as np

from sdm_engine.base.arrays import Floats, Integers


def generator(seed: int, *labels: str | int) -> np.random.Generator:
    """The stream of one named piece of work, such as `generator(0, "rf", "fold", 2)`."""
    digest = hashlib.sha256("\0".join(map(str, (seed, *labels))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest, "little"))


def library_seed(rng: np.random.Generator) -> int:
    """A seed in the range that scikit-learn accepts."""
    return int(rng.integers(2**31 - 1))


def cell_uniform(cells: Integers, salt: np.uint64) -> Floats:
    """A number in (0, 1) for each cell, by the SplitMix64 generator (Steele et al. 2014)."""
    state = cells.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state >> np.uint64(12)) + 0.5) / 2**52
