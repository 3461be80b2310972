"""The tests of niche equivalency and similarity (Warren et al. 2008; Broennimann et al. 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.analysis.common_niche import clustering, common_niche
from sdm_engine.analysis.niche_space import (
    CELLS,
    Conditions,
    Niche,
    NicheSpace,
    counts_of,
    kernels_for,
    schoener_d,
    smoothed,
)
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.progress import Progress

# Records of each set in conditions that both regions have.
_LEAST = 5
# Of a moved niche, relative to where it fits best. `benchmarks/overlap.py` measures the effect.
_LEAST_INSIDE = 0.9


@dataclass(frozen=True, eq=False)
class OverlapTest:
    """An observed D, and those of the null. `lower` says that a low D counts against the null.

    There are no `nulls` if the test cannot be made.
    """

    observed: float
    nulls: Floats
    lower: bool
    independent_records: tuple[int, ...] = ()

    @property
    def p(self) -> float:
        if not len(self.nulls):
            return np.nan
        excess = (self.nulls - self.observed) * (-1 if self.lower else 1)
        return float((1 + (excess >= -1e-12).sum()) / (1 + len(excess)))


def simulated_equivalency(
    sets: Sequence[Conditions],
    space: NicheSpace,
    niches: Sequence[Niche],
    repeats: int,
    rng: np.random.Generator,
    progress: Progress,
) -> OverlapTest:
    """Test that one niche explains both sets, by drawing its records from each region.

    D is taken with each record weighted by the other region's share of its conditions. If the
    niches are equal, both densities then estimate about the same surface.
    """
    cells = np.vstack([niche.cells for niche in niches])
    kernels = kernels_for(cells)
    offered = np.array([smoothed(niche.counts, kernels) * niche.available for niche in niches])
    total = offered.sum(axis=0)
    weights = offered[::-1] / np.where(total > 0, total, 1)
    found = [counts_of(niche.cells) for niche in niches]
    if min((own * (weight > 0)).sum() for own, weight in zip(found, weights, strict=True)) < _LEAST:
        return OverlapTest(np.nan, np.empty(0), lower=True)

    def overlap(counts: Sequence[Floats]) -> float:
        return schoener_d(*(smoothed(item, kernels) for item in weights * counts))

    draws = []
    for item, shares in zip(sets, common_niche(sets, space), strict=True):
        count = max(round(len(item.records) / clustering(item, shares, rng)), 1)
        draws.append((space.cells_of(item.region), np.cumsum(shares), count))
    nulls = np.empty(repeats)
    for done in range(repeats):
        progress.check()
        nulls[done] = overlap(
            [
                counts_of(region[np.searchsorted(sums, rng.random(count) * sums[-1])])
                for region, sums, count in draws
            ]
        )
    sizes = tuple(count for *_, count in draws)
    return OverlapTest(overlap(found), nulls, lower=True, independent_records=sizes)


def pooled_equivalency(
    niches: Sequence[Niche],
    corrected: bool,
    repeats: int,
    rng: np.random.Generator,
    progress: Progress,
) -> OverlapTest:
    """The published test: any record is as likely in one set as in the other."""
    cells, count = np.vstack([niche.cells for niche in niches]), len(niches[0].cells)

    def overlap(first: Flags) -> float:
        dealt = []
        for niche, own in zip(niches, (cells[first], cells[~first]), strict=True):
            available = niche.available | (counts_of(own) > 0)
            dealt.append(replace(niche, cells=own, available=available).surface(corrected))
        return schoener_d(*dealt)

    is_first, nulls = np.arange(len(cells)) < count, np.empty(repeats)
    for done in range(repeats):
        progress.check()
        nulls[done] = overlap(rng.permutation(is_first))
    return OverlapTest(overlap(is_first), nulls, lower=True)


def similarity(
    fixed: Niche,
    moved: Niche,
    corrected: bool,
    repeats: int,
    rng: np.random.Generator,
    progress: Progress,
) -> OverlapTest:
    """Test that `moved` lies no nearer to `fixed` than if it lay anywhere in its own region.

    Its centre goes to conditions drawn by area. Unlike in the paper, most of the niche must still
    fit in the region there, or any two broad niches would seem alike.
    """
    from scipy.signal import fftconvolve

    target, surface = fixed.surface(corrected), moved.surface(corrected)
    centre = np.rint([surface.sum(axis=1 - axis) @ np.arange(CELLS) for axis in (0, 1)])
    padded = np.pad(surface, CELLS)
    row, column = (CELLS - 1 - centre).astype(np.int64)
    inside = fftconvolve(moved.available.astype(np.float64), surface[::-1, ::-1])
    inside = inside[row : row + CELLS, column : column + CELLS] * (moved.counts > 0)
    chances = (moved.counts * (inside >= _LEAST_INSIDE * inside.max())).ravel()
    places = rng.choice(CELLS**2, repeats, p=chances / chances.sum())
    corners = (CELLS + centre - np.c_[np.divmod(places, CELLS)]).astype(np.int64)
    nulls = np.empty(repeats)
    for done, (row, column) in enumerate(corners.tolist()):
        progress.check()
        shifted = padded[row : row + CELLS, column : column + CELLS]
        nulls[done] = schoener_d(target, shifted * moved.available)
    return OverlapTest(schoener_d(target, surface), nulls, lower=False)
