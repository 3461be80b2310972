"""Two niches on the first two principal components of their regions (Broennimann et al. 2012).

It departs from the paper in two ways. Each region weighs the same in the components. A region is
smoothed with the kernel of its records, so that their ratio cannot explode at the margins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.folds.blocks import places_km

CELLS = 100

# Of each axis, on both sides, so that the grid holds the kernels' tails.
_PADDING = 0.1


@dataclass(frozen=True, eq=False)
class Conditions:
    """The values (rows, variables) at some records, and at rows that stand for their region.

    The `weights` of the region's rows add up to 1. `places` are those of both, in km.
    """

    records: Floats
    region: Floats
    weights: Floats
    places: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, sample: Sample) -> "Conditions":
        """The region is the background, or with absences every site."""
        rows = ~sample.present if sample.background else np.ones(len(sample), bool)
        rows &= sample.weights > 0
        weights, places = sample.weights[rows] / sample.weights[rows].sum(), None
        if sample.points is not None and sample.points.located.all():
            every = places_km(sample.points)
            places = every[sample.present], every[rows]
        return cls(sample.values[sample.present], sample.values[rows], weights, places)


@dataclass(frozen=True, eq=False)
class NicheSpace:
    """The components, and a grid on the first two. `shares` are those of the variance."""

    mean: Floats
    sd: Floats
    vectors: Floats
    shares: Floats
    low: Floats
    step: Floats

    @classmethod
    def of(cls, sets: Sequence[Conditions]) -> "NicheSpace":
        region = np.vstack([item.region for item in sets])
        weights = np.concatenate([item.weights for item in sets]) / len(sets)
        mean = weights @ region
        sd = np.sqrt(weights @ (region - mean) ** 2)
        standard = (region - mean) / sd
        variances, vectors = np.linalg.eigh(standard.T @ (standard * weights[:, None]))
        shares, vectors = variances[::-1] / variances.sum(), vectors[:, ::-1]
        if shares[1] < 1e-9:
            raise InputError("The variables all say the same; add one that differs from them.")
        # An eigenvector's sign is arbitrary. Rounding settles ties in one way on every machine.
        largest = np.abs(vectors).round(9).argmax(axis=0)
        vectors = vectors * np.sign(vectors[largest, np.arange(len(vectors))])
        records = (np.vstack([item.records for item in sets]) - mean) / sd
        scores = np.vstack([standard, records]) @ vectors[:, :2]
        width = np.ptp(scores, axis=0)
        low, step = scores.min(axis=0) - _PADDING * width, width * (1 + 2 * _PADDING) / CELLS
        return cls(mean, sd, vectors, shares, low, step)

    @property
    def centres(self) -> Floats:
        """The cells' middles (2, CELLS) along each component."""
        return self.low[:, None] + self.step[:, None] * (np.arange(CELLS) + 0.5)

    @property
    def correlations(self) -> Floats:
        """Of each variable with the two components."""
        return self.vectors[:, :2] * np.sqrt(self.shares[:2] * len(self.shares))

    def scores(self, values: Floats) -> Floats:
        return (values - self.mean) / self.sd @ self.vectors

    def cells_of(self, values: Floats) -> Integers:
        """Each row's cell (rows, 2)."""
        return ((self.scores(values)[:, :2] - self.low) / self.step).astype(np.int64)


def counts_of(cells: Integers, weights: Floats | None = None) -> Floats:
    flat = np.bincount(cells[:, 0] * CELLS + cells[:, 1], weights, CELLS**2)
    return flat.reshape(CELLS, CELLS).astype(np.float64)


def kernels_for(cells: Integers, weights: Floats | None = None) -> Floats:
    """Gaussian smoothers (2, CELLS, CELLS), as wide as Silverman's rule says, or else one cell."""
    weights = np.ones(len(cells)) if weights is None else weights
    shares = weights / weights.sum()
    sd = np.sqrt(shares @ (cells - shares @ cells) ** 2)
    widths = np.maximum(sd * (shares @ shares) ** (1 / 6), 1)
    steps = np.arange(CELLS)
    distances = steps / widths[:, None]
    # Cut off, because the subnormal numbers of the far tail are slow.
    curves = np.exp(-0.5 * distances**2) * (distances < 8)
    return curves[:, np.abs(steps[:, None] - steps)]


def smoothed(counts: Floats, kernels: Floats) -> Floats:
    return kernels[0] @ counts @ kernels[1]


def _extent(density: Floats, counts: Floats, margin: float) -> Flags:
    """The densest cells that hold all the counts but for the share `margin`."""
    held = counts > 0
    order = np.argsort(density[held])
    below = np.cumsum(counts[held][order]) / counts.sum()
    return density >= density[held][order][np.searchsorted(below, margin, side="right")]


@dataclass(frozen=True, eq=False)
class Niche:
    """The `cells` of some records, the `counts` of their region, and the cells `available` there.

    `margin` is the share of the records, in the rarest conditions, that the niche leaves out.
    """

    cells: Integers
    counts: Floats
    available: Flags
    margin: float

    @classmethod
    def of(cls, conditions: Conditions, space: NicheSpace, margin: float) -> "Niche":
        cells, region = space.cells_of(conditions.records), space.cells_of(conditions.region)
        counts = counts_of(region, conditions.weights)
        density = smoothed(counts, kernels_for(region, conditions.weights))
        available = _extent(density, counts, 0) | (counts_of(cells) > 0)
        return cls(cells, counts, available, margin)

    @cached_property
    def _kernels(self) -> Floats:
        return kernels_for(self.cells)

    @cached_property
    def density(self) -> Floats:
        """The records' density within the niche, adding up to 1, and 0 beyond it."""
        counts = counts_of(self.cells)
        density = smoothed(counts, self._kernels)
        density *= _extent(density, counts, self.margin) & self.available
        return density / density.sum()

    @cached_property
    def occupancy(self) -> Floats:
        """The density over that of the region, adding up to 1."""
        # Records are part of the region, though its sample may have missed their conditions.
        counts = np.maximum(self.counts, (counts_of(self.cells) > 0) * self._least_count)
        offered = smoothed(counts, self._kernels)
        ratio = np.divide(self.density, offered, np.zeros_like(offered), where=self.density > 0)
        return ratio / ratio.sum()

    @property
    def _least_count(self) -> float:
        return float(self.counts[self.counts > 0].min())

    def surface(self, corrected: bool) -> Floats:
        return self.occupancy if corrected else self.density


def schoener_d(first: Floats, second: Floats) -> float:
    """Schoener's (1968) overlap of two surfaces of any scale. It is 0 if one is empty."""
    if not (first.any() and second.any()):
        return 0.0
    return float(np.minimum(first / first.sum(), second / second.sum()).sum())


def overlap_of(first: Niche, second: Niche, corrected: bool) -> dict[str, float]:
    """D, Warren's (2008) I, and the shares of Petitpierre et al. (2012) and Guisan et al. (2014).

    Expansion, stability and unfilling count only conditions that both regions have.
    """
    one, two = first.surface(corrected), second.surface(corrected)
    shared = first.available & second.available

    def share_beyond(own: Niche, other: Niche) -> float:
        total = own.density[shared].sum()
        return float(own.density[shared & (other.density == 0)].sum() / total) if total else np.nan

    expansion = share_beyond(second, first)
    return {
        "schoener_d": schoener_d(one, two),
        "warren_i": float(np.sqrt(one * two).sum()),
        "expansion": expansion,
        "stability": 1 - expansion,
        "unfilling": share_beyond(first, second),
        "first_unshared": float(first.density[~shared].sum()),
        "second_unshared": float(second.density[~shared].sum()),
    }
