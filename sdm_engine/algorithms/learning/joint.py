"""What the joint algorithms are fitted to: the species and its target group, site by site."""

from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.data.sample import Sample

ALONE = "It had no other species to learn from; give a target group with a column that names them."


def joint_sites(sample: Sample, keep_random: bool) -> tuple[Sample, Flags, tuple[str, ...]]:
    """The rows with a record of any species, their records (rows, species), and any note.

    With `keep_random`, random points stay as sites with no record. The modelled species comes
    first; without other species, it is alone in all the rows.
    """
    others = sample.community
    if others is None or not others[~sample.present].any():
        return sample, sample.present[:, None], (ALONE,)
    rows = sample.present | others.any(axis=1) | (keep_random & (sample.ids == 0))
    records = np.column_stack([sample.present, others])[rows]
    return replace(sample.take(rows), community=None), records[:, records.any(axis=0)], ()


def subsample_rows(present: Flags, most: int, rng: np.random.Generator) -> Integers:
    """Draw at most `most` rows. Presences are dropped last, so a rare species keeps them all."""
    if len(present) <= most:
        return np.arange(len(present))
    presences, others = np.flatnonzero(present), np.flatnonzero(~present)
    count = min(len(presences), max(most // 2, most - len(others)))
    return np.r_[rng.choice(presences, count, False), rng.choice(others, most - count, False)]
