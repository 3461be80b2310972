"""How alike maps (maps, cells) are, and what several species' maps add up to."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.reprs import short_repr
from sdm_engine.evaluation.confusion import Confusion
from sdm_engine.maps.pooling import Moments
from sdm_engine.maps.tally import Summable
from sdm_engine.raster.writer import MapClass


@dataclass(frozen=True, eq=False)
class Similarity(Summable):
    """Sums over the cells that every map has, and those that any calls present. Tiles' add up.

    `overlay_km2` is the area on which 0, 1, 2... of the maps agree that the species is present.
    """

    scores: Moments
    present_scores: Moments
    binaries: Moments
    overlay: Integers
    overlay_km2: Floats
    masses: Floats

    __repr__ = short_repr

    @classmethod
    def of(cls, scores: Singles, binaries: Singles, areas: Floats) -> "Similarity":
        complete = ~np.isnan(scores).any(axis=0)
        scores, binaries, areas = scores[:, complete], binaries[:, complete], areas[complete]
        votes = binaries.sum(axis=0).astype(np.intp)
        return cls(
            scores=Moments.of(scores),
            present_scores=Moments.of(scores[:, votes > 0]),
            binaries=Moments.of(binaries),
            overlay=np.bincount(votes, minlength=len(scores) + 1),
            overlay_km2=np.bincount(votes, areas, len(scores) + 1),
            masses=scores @ areas,
        )

    @property
    def incongruent_share(self) -> float:
        """Of the area that any map calls present, the share on which they do not all agree."""
        return float(self.overlay_km2[1:-1].sum() / (self.overlay_km2[1:].sum() or np.nan))

    @property
    def incongruent_ratio(self) -> float:
        """Zhang et al.'s (2015) area of disagreement over the area of full agreement."""
        return float(self.overlay_km2[1:-1].sum() / (self.overlay_km2[-1] or np.nan))

    def pairs(self) -> list[dict[str, float]]:
        """Pearson's r and kappa, cell by cell, in the order of `combinations`."""
        whole, present = self.scores.correlations, self.present_scores.correlations
        rows = []
        for first, second in combinations(range(len(whole)), 2):
            both = self.binaries.products[first, second]
            only = self.binaries.sums[[first, second]] - both
            kappas = [
                float(Confusion(both, only[0], only[1], cells - both - only.sum()).kappa)
                for cells in (self.scores.count, self.present_scores.count)
            ]
            values = whole[first, second], kappas[0], present[first, second], kappas[1]
            names = "pearson", "kappa", "pearson_any_present", "kappa_any_present"
            rows.append(dict(zip(names, map(float, values), strict=True)))
        return rows


def overlaps(scores: Singles, areas: Floats, masses: Floats) -> Floats:
    """These cells' part of Schoener's D for each pair, given each map's area-weighted total."""
    complete = ~np.isnan(scores).any(axis=0)
    scores, areas = scores[:, complete], areas[complete]
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = np.where(scores < 0, np.nan, scores) * areas / masses[:, None]
    return np.array([np.minimum(first, second).sum() for first, second in combinations(shares, 2)])


RICHNESS_BANDS = ("richness", "future richness", "gain", "loss", "turnover")


def richness(current: Singles, future: Singles | None) -> Singles:
    """The `RICHNESS_BANDS`, or only the first, from binaries or probabilities (species, cells).

    A species with no data in a cell counts as absent, and is left out of both periods. Turnover is
    (gain + loss) / (richness + gain), after Thuiller et al. (2005).
    """
    known = ~np.isnan(current if future is None else current + future)
    parts = [current]
    if future is not None:
        parts += [future, np.maximum(future - current, 0), np.maximum(current - future, 0)]
    sums = [sum(np.where(known, part, 0), np.zeros(known.shape[1])) for part in parts]
    if future is not None:
        pool = sums[0] + sums[2]
        sums.append((sums[2] + sums[3]) / np.where(pool > 0, pool, np.nan))
    return np.where(known.any(axis=0), sums, np.nan).astype(np.float32)


def overlay_classes(count: int) -> list[MapClass]:
    def colour(votes: int) -> str:
        if votes in (0, count):
            return "#009e73" if votes else "#ebebeb"
        return "#d55e00" if 2 * votes <= count else "#0072b2"

    return [MapClass(votes, f"{votes} of {count}", colour(votes)) for votes in range(count + 1)]
