"""How much maps (maps, rows) disagree in each row, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import Options, option
from sdm_engine.maps.consensus import spread
from sdm_engine.raster.writer import MapClass

INTERACTIONS = "interactions"

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")


@dataclass(frozen=True)
class Quantiles(Options):
    quantile: float = option(
        0.05, "Lower quantile", "The upper one mirrors it.", low=0, high=0.5, advanced=True
    )

    @property
    def bands(self) -> list[str]:
        quantiles = self.quantile, 1 - self.quantile
        return ["standard deviation", "range", *(f"quantile {q:g}" for q in quantiles)]


def dispersion(scores: Singles, options: Quantiles) -> Singles:
    """The standard deviation, range and two quantiles of the maps that have each row."""
    ranked = np.sort(np.ascontiguousarray(scores.T), axis=1)
    rows, last = np.arange(len(ranked)), np.maximum(np.sum(~np.isnan(ranked), axis=1) - 1, 0)
    bands = [spread(scores), ranked[rows, last] - ranked[:, 0]]
    for share in (options.quantile, 1 - options.quantile):
        below, part = np.divmod(share * last, 1)
        low, high = (ranked[rows, np.minimum(below.astype(np.intp) + up, last)] for up in (0, 1))
        bands.append((low + part * (high - low)).astype(np.float32))
    return np.stack(bands)


@dataclass(frozen=True, eq=False)
class VariancePartition:
    """Shares of variance by source, from each source's level for every map.

    A source's share is what it adds to the main effects of the others. What no main effect explains
    is interactions. With holes in the design the sources overlap, and the overlap is left out.
    """

    levels: Mapping[str, Sequence[str]]

    @cached_property
    def _indicators(self) -> dict[str, Floats]:
        codes = {k: np.unique(items, return_inverse=True)[1] for k, items in self.levels.items()}
        return {name: np.eye(code.max() + 1)[code] for name, code in codes.items() if code.max()}

    @property
    def sources(self) -> list[str]:
        """The sources that have several levels, and then the interactions."""
        return [*self._indicators, INTERACTIONS]

    @property
    def classes(self) -> list[MapClass]:
        colours = [*_COLOURS[: len(self._indicators)], "#999999"]
        return [MapClass(code, name, colours[code]) for code, name in enumerate(self.sources)]

    @property
    def holes(self) -> str:
        """A note on why the design is not a full, balanced factorial; empty if it is one."""
        rows = list(zip(*(self.levels[name] for name in self._indicators), strict=True))
        wanted = int(np.prod([part.shape[1] for part in self._indicators.values()]))
        counts = np.unique(rows, axis=0, return_counts=True)[1] if rows else np.ones(1)
        if len(counts) == wanted and not np.ptp(counts):
            return ""
        lack = "repeats some combinations"
        if len(counts) < wanted:
            lack = f"lacks {wanted - len(counts):,} of the {wanted:,} combinations"
        return (
            f"The design {lack} of {', '.join(self._indicators)}, so the sources overlap; each "
            "share is what only that source explains."
        )

    @cached_property
    def _axes(self) -> list[Floats]:
        """Orthonormal contrasts (axes, maps): each source's own, then those of all together."""
        parts = list(self._indicators.values())
        ones = np.ones((len(next(iter(self.levels.values()))), 1))
        unique = [
            _added_axes(part, np.hstack([ones, *parts[:i], *parts[i + 1 :]]))
            for i, part in enumerate(parts)
        ]
        return [*unique, _added_axes(np.hstack(parts), ones)] if self.holes else unique

    def squares(self, scores: Singles) -> Floats:
        """Sums of squares (sources, rows); NaN where any map lacks the row."""
        from sdm_engine.kernels.affine import transform

        scores, origin = np.ascontiguousarray(scores), np.zeros(len(scores))
        zeros = np.zeros(scores.shape[1])
        parts = [sum(transform(axes, origin, scores) ** 2, zeros) for axes in self._axes]
        explained = parts.pop() if len(parts) > len(self._indicators) else sum(parts, zeros)
        mean = transform(np.full((1, len(scores)), 1 / len(scores)), origin, scores)[0]
        total = sum(((row - mean) ** 2 for row in scores), zeros)
        # Below this, the maps differ by no more than their rounding.
        total = np.where(total > 1e-13 * len(scores) * mean**2, total, 0 * total)
        return np.stack([*parts, np.maximum(total - explained, 0)]) * (total > 0)


def _added_axes(columns: Floats, others: Floats) -> Floats:
    """Orthonormal rows that span what the `columns` add to the `others`."""
    rest = columns - others @ np.linalg.lstsq(others, columns, rcond=1e-9)[0]
    vectors, sizes, _ = np.linalg.svd(rest, full_matrices=False)
    return np.ascontiguousarray(vectors[:, sizes > 1e-7].T)


def shares_and_dominant(squares: Floats) -> tuple[Singles, Singles]:
    """Each source's share of the variance, and the largest source; NaN where the maps agree."""
    total = sum(squares, np.zeros(squares.shape[1]))
    shares = squares / np.where(total > 0, total, np.nan)
    dominant = np.where(total > 0, np.argmax(squares, axis=0), np.nan)
    return shares.astype(np.float32), dominant.astype(np.float32)


AGREEMENT_BANDS = ("share that gain", "share that lose", "share that keep")
REFUGIA_CLASSES = (
    MapClass(0, "Unsuitable now", "#ebebeb"),
    MapClass(1, "At risk", "#e69f00"),
    MapClass(2, "Refugium", "#0072b2"),
)


def agreement(current: Singles, futures: Singles) -> Singles:
    """The `AGREEMENT_BANDS` of binary maps (scenarios, rows), over the pairs that have each row."""
    known = (~np.isnan(current + futures)).sum(axis=0)
    events = futures > current, futures < current, futures + current == 2
    return (np.sum(events, axis=1) / np.where(known, known, np.nan)).astype(np.float32)


def refugia(shares: Singles, least: float) -> Singles:
    """The `REFUGIA_CLASSES`. A refugium stays suitable in at least this share of the scenarios."""
    _, lose, keep = shares
    classes = np.where(keep >= np.float32(least), 2, lose + keep > 0)
    return np.where(np.isnan(keep), np.nan, classes).astype(np.float32)


def overall_shares(partition: VariancePartition, squares: Floats) -> dict[str, float]:
    shares = squares / squares.sum() if squares.any() else np.full(len(squares), np.nan)
    return dict(zip(partition.sources, shares.tolist(), strict=True))
