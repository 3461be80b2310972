"""Comparing two niches: their overlap, and its tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.analysis.niche_space import (
    Conditions,
    Niche,
    NicheSpace,
    kernels_for,
    overlap_of,
    schoener_d,
    smoothed,
)
from sdm_engine.analysis.niche_tests import (
    OverlapTest,
    pooled_equivalency,
    similarity,
    simulated_equivalency,
)
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.seeds import generator
from sdm_engine.base.threads import in_parallel


@dataclass(frozen=True)
class OverlapOptions(Options):
    correct_availability: bool = option(
        True,
        "Allow for how common conditions are",
        "D and I then compare the records' density over their region's. Otherwise they compare "
        "the densities themselves.",
        advanced=True,
    )
    margin: float = option(
        0.0,
        "Share of marginal records left out",
        "Such as 0.05. A niche then leaves out that share of its records, in its least used "
        "conditions, so that a few odd records cannot set its edge.",
        low=0,
        high=0.5,
        advanced=True,
    )
    equivalency: str = option(
        "simulated",
        "Equivalency test",
        "simulated: records of one common niche are drawn from each region; pooled: the published "
        "shuffle, which often rejects equal niches if the regions differ or records cluster.",
        choices=("simulated", "pooled"),
        advanced=True,
    )
    repeats: int = option(
        999,
        "Repeats of each test",
        "The smallest possible P is 1 / (repeats + 1).",
        low=19,
        high=99_999,
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class NicheComparison:
    """The `tests` are equivalency, and similarity with the second or the first niche moved."""

    space: NicheSpace
    niches: tuple[Niche, Niche]
    measures: dict[str, float]
    tests: dict[str, OverlapTest]
    options: OverlapOptions

    @property
    def p_values(self) -> dict[str, float]:
        """Similarity must show in both directions, since either alone rejects too often."""
        equivalency, *moved = (test.p for test in self.tests.values())
        return {"equivalency": equivalency, "similarity": max(moved)}

    @property
    def regions_overlap(self) -> float:
        """Schoener's D of the regions' own conditions."""
        kernels = kernels_for(np.vstack([niche.cells for niche in self.niches]))
        return schoener_d(*(smoothed(niche.counts, kernels) for niche in self.niches))


def compare_niches(
    sets: Sequence[Conditions], options: OverlapOptions, progress: Progress
) -> NicheComparison:
    import scipy.optimize  # noqa: F401  (its BLAS must be loaded to be held to one thread)

    def work(_: int) -> NicheComparison:
        return _compared(sets, options, progress.quiet())

    # Thousands of small products are slower on several threads, and their sums would differ.
    with in_parallel(work, [0], progress, threads=1) as results:
        (comparison,) = results
    return comparison


def _compared(
    sets: Sequence[Conditions], options: OverlapOptions, progress: Progress
) -> NicheComparison:
    space, corrected = NicheSpace.of(sets), options.correct_availability
    first, second = niches = [Niche.of(item, space, options.margin) for item in sets]
    run = options.repeats, generator(options.seed, "equivalency"), progress
    if options.equivalency == "simulated":
        tests = {"equivalency": simulated_equivalency(sets, space, niches, *run)}
    else:
        tests = {"equivalency": pooled_equivalency(niches, corrected, *run)}
    moves = ("similarity_of_second", first, second), ("similarity_of_first", second, first)
    for name, fixed, moved in moves:
        run = options.repeats, generator(options.seed, name), progress
        tests[name] = similarity(fixed, moved, corrected, *run)
    measures = overlap_of(first, second, corrected)
    return NicheComparison(space, (first, second), measures, tests, options)
