"""Moran's I with its moments (Cliff & Ord 1981), the correlogram and the semivariogram."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.places import Places

LEAST_POINTS = 4
MOST_POINTS = 250_000
MOST_CLASSES = 50

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Moran:
    """Moran's I (NaN with no pairs), and its mean and deviations without autocorrelation."""

    i: float
    expected: float
    sd_randomisation: float
    sd_normality: float

    @classmethod
    def of(cls, scores: Floats, products: float, squares: float, totals: Floats) -> "Moran":
        """Compute I from standard scores and from sums of symmetric weights w.

        `products` sums w × the product of a pair's scores, and `squares` sums w², each over every
        pair once. `totals` sums w for each row.
        """
        n, s0 = len(scores), float(totals.sum())
        expected = -1 / (n - 1)
        if not s0:
            return cls(np.nan, expected, np.nan, np.nan)
        s1, s2 = 4 * squares / s0**2, 4 * totals @ totals / s0**2
        shuffled = n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3)
        shuffled -= np.mean(scores**4) * ((n * n - n) * s1 - 2 * n * s2 + 6)
        moments = shuffled / ((n - 1) * (n - 2) * (n - 3)), (n * n * s1 - n * s2 + 3) / (n * n - 1)
        # Where all pairs weigh the same I cannot vary, and only rounding is left.
        spreads = [
            math.sqrt(m - expected**2) if m > expected**2 * (1 + 1e-9) else 0.0 for m in moments
        ]
        return cls(float(2 * products / s0), expected, *spreads)

    @property
    def z(self) -> float:
        return (self.i - self.expected) / (self.sd_randomisation or np.nan)

    @property
    def p(self) -> float:
        """The two-sided P value, by the normal approximation to shuffling the values."""
        return math.erfc(abs(self.z) / math.sqrt(2))


@dataclass(frozen=True)
class DistanceClass:
    """The pairs that are more than `from_km` and at most `to_km` apart, all weighing the same."""

    from_km: float
    to_km: float
    mean_km: float
    pairs: int
    moran: Moran
    semivariance: float


@dataclass(frozen=True)
class SpatialStructure:
    """Moran's I under weights of 1 / distance, as they are and summing to 1 for each point."""

    points: int
    variance: float
    plain: Moran
    row_standardised: Moran
    classes: tuple[DistanceClass, ...]


def spatial_structure(
    places: Places,
    values: Floats,
    edges_km: Floats,
    progress: Progress = DEFAULT_PROGRESS,
    threads: int = 0,
) -> SpatialStructure:
    """Compute Moran's I and the correlogram exactly, over every pair of different places.

    `edges_km` rise from 0 or more.
    """
    from sdm_engine.kernels.pairs import class_sums, weight_sums

    check_points(places, values)
    # Strips of neighbours fall in few distance classes.
    order = places.tree.indices
    xyz = places.take(order).xyz
    scores = ((values - values.mean()) / values.std())[order]
    edges = np.abs(edges_km, dtype=float)
    starts = range(0, len(values), _ROWS_AT_ONCE)

    def summed(kernel: Callable, extra: Floats, step: Progress) -> list[np.ndarray]:
        def work(start: int) -> tuple[np.ndarray, ...]:
            return kernel(xyz, places.radius_km, scores, extra, start, start + _ROWS_AT_ONCE)

        with in_parallel(work, starts, step, threads, ahead=1) as parts:
            sums = list(next(parts))
            for part in parts:
                for total, more in zip(sums, part, strict=True):
                    total += more
        return sums

    totals, degrees, (products, lengths) = summed(class_sums, edges, progress.part(0, 0.55))
    # Only the symmetric part of row-standardised weights matters to I and to its moments.
    shared_totals, sums = summed(weight_sums, 0.5 / totals, progress.part(0.55, 1))
    classes = []
    for k, degree in enumerate(degrees):
        pairs = int(degree.sum(dtype=np.int64)) // 2
        squared_gaps = max(degree @ scores**2 - 2 * products[k], 0) * values.var()
        distance_class = DistanceClass(
            from_km=float(edges[k]),
            to_km=float(edges[k + 1]),
            mean_km=float(lengths[k] / (pairs or np.nan)),
            pairs=pairs,
            moran=Moran.of(scores, products[k], pairs, degree.astype(np.float64)),
            semivariance=float(squared_gaps / (2 * pairs or np.nan)),
        )
        classes.append(distance_class)
    return SpatialStructure(
        points=len(values),
        variance=float(values.var(ddof=1)),
        plain=Moran.of(scores, sums[0], sums[1], totals),
        row_standardised=Moran.of(scores, sums[2], sums[3], shared_totals),
        classes=tuple(classes),
    )


def check_points(places: Places, values: Floats) -> None:
    if not LEAST_POINTS <= len(values) <= MOST_POINTS:
        remedy = "add points" if len(values) < LEAST_POINTS else "use a random sample of them"
        raise InputError(
            f"Moran's I takes from {LEAST_POINTS} to {MOST_POINTS:,} points with a location and a "
            f"value, and there are {len(values):,}; {remedy}."
        )
    if not np.ptp(values):
        raise InputError(f"Every value is {values[0]:g}; choose values that vary.")
    if len(places.spread_out(2)) < 2:
        raise InputError("All the points are at one place; check their coordinates.")
