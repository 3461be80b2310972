"""Environmental space, its division into strata, and sampling them evenly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import option
from sdm_engine.prepare.background.cells import Background
from sdm_engine.raster.stack import Stack

MOST_CLASSES = 500
POOL_CELLS = 20_000

_CHUNK_ROWS = 8192


def strata_option() -> int:
    return option(
        20,
        "Environmental strata",
        "Groups of cells with similar conditions, each of which gets an equal number of points.",
        low=2,
        high=500,
        advanced=True,
    )


def check_classes(name: str, count: int) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"'{name}' has {count:,} classes and the limit is {MOST_CLASSES}; "
            "merge classes, or treat it as continuous."
        )


@dataclass(frozen=True, eq=False)
class Space:
    """Environmental space, in a region's standard deviations. Two classes lie 2 apart.

    `variables` are the bands that vary, in the order of their names. For each, `classes` has its
    codes, or None if it is continuous.
    """

    variables: list[int]
    means: Floats
    spreads: Floats
    classes: list[np.ndarray | None]

    @classmethod
    def of(cls, stack: Stack, pool: Background) -> "Space":
        values = pool.values.astype(np.float64)
        varying = np.flatnonzero(np.ptp(values, axis=0)).tolist()
        if not varying:
            raise InputError("No variable varies between the cells; add other predictors.")
        varying.sort(key=lambda index: names.natural_order(stack.names[index]))
        classes = [np.unique(values[:, i]) if stack.bands[i].categorical else None for i in varying]
        for index, codes in zip(varying, classes, strict=True):
            check_classes(stack.names[index], 0 if codes is None else len(codes))
        means = np.average(values, axis=0, weights=pool.weights)
        spreads = np.sqrt(np.average((values - means) ** 2, axis=0, weights=pool.weights))
        return cls(varying, means, spreads, classes)

    def place(self, values: np.ndarray) -> Floats:
        """Coordinates (rows, axes) for values (rows, bands)."""
        return np.column_stack(
            [
                (values[:, i] - self.means[i]) / self.spreads[i]
                if codes is None
                else np.sqrt(2) * (values[:, i, None] == codes)
                for i, codes in zip(self.variables, self.classes, strict=True)
            ]
        )

    def chunks(self, values: np.ndarray) -> Iterator[Floats]:
        """The coordinates a few rows at a time, as many classes make many axes."""
        return map(self.place, np.array_split(values, len(values) // _CHUNK_ROWS + 1))


@dataclass(frozen=True, eq=False)
class Strata:
    """The k-means clusters of a region's conditions, with their centres (strata, axes)."""

    space: Space
    centres: Floats

    @classmethod
    def of(cls, stack: Stack, pool: Background, count: int, rng: np.random.Generator) -> "Strata":
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        space = Space.of(stack, pool)
        rows = rng.permutation(len(pool.cells))[:POOL_CELLS]
        places, inverse = np.unique(space.place(pool.values[rows]), axis=0, return_inverse=True)
        weights = np.bincount(inverse.ravel(), pool.weights[rows])
        kmeans = KMeans(min(count, len(places)), n_init=1, random_state=seeds.library_seed(rng))
        # Sums on several threads would make the result depend on the machine.
        with threadpool_limits(1):
            return cls(space, kmeans.fit(places, sample_weight=weights).cluster_centers_)

    def assign(self, values: np.ndarray) -> Integers:
        """The stratum of each row of values (rows, bands)."""
        from scipy.spatial.distance import cdist

        chunks = self.space.chunks(values)
        return np.concatenate([cdist(chunk, self.centres).argmin(axis=1) for chunk in chunks])


def choose_evenly(
    strata: Integers, weights: Floats, count: int, existing: Integers, rng: np.random.Generator
) -> Integers:
    """Choose rows in turn, each at random from the stratum with the fewest so far.

    `existing` are the strata of sites that count already. A stratum that runs out is passed over.
    """
    order = np.lexsort((rng.exponential(size=len(strata)) / weights, strata))
    ranked, size = strata[order], strata.max() + 1
    turns = np.arange(len(order)) - np.searchsorted(ranked, ranked)
    turns += np.bincount(existing, minlength=size)[ranked]
    return order[np.lexsort((rng.permutation(size)[ranked], turns))[:count]]
