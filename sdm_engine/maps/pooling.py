"""Consensus rules that first learn from the members: their skill, or how alike their maps are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, option
from sdm_engine.maps.consensus import METHODS, Consensus, combine, skill_weights

POOLS = METHODS | {
    "committee": "the share of members at or above their own thresholds",
    "best": "the member of highest held-out AUC",
    "pca": "the median of the most typical member of each run (Zhang et al. 2015)",
    "pcaweighted": "the mean, weighted by each member's loading on the first principal component",
    "cluster": "the mean of the largest cluster of like maps",
}
VOTES = ("frequency", "committee")
POOL_HELP = "; ".join(f"{name}: {meaning}" for name, meaning in POOLS.items()) + "."

_TIE = 1e-9


@dataclass(frozen=True)
class Filter(Options):
    min_auc: float = option(
        0.0, "Least held-out AUC of a member", "0 keeps all.", low=0, high=1, advanced=True
    )
    min_tss: float = option(0.0, "Least held-out TSS", "0 keeps all.", low=0, high=1, advanced=True)
    min_kappa: float = option(
        0.0, "Least held-out kappa", "0 keeps all.", low=0, high=1, advanced=True
    )


@dataclass(frozen=True)
class Pooling(Filter, Consensus):
    method: str = option("mean", "Consensus", POOL_HELP, choices=POOLS)
    clusters: int = option(
        3,
        "Clusters, for the consensus 'cluster'",
        "How many groups of similar maps to form.",
        low=2,
        high=20,
        advanced=True,
    )

    @property
    def needs_correlations(self) -> bool:
        return self.method in ("pca", "pcaweighted", "cluster")


@dataclass(frozen=True)
class MemberSkill:
    """What is known of one map in a pool; NaN where nothing is.

    Maps of one `run` compete in 'pca'.
    """

    label: str
    run: str = ""
    auc: float = np.nan
    tss: float = np.nan
    kappa: float = np.nan
    threshold: float = np.nan


def passing(voices: Sequence[MemberSkill], options: Filter) -> tuple[Flags, list[str]]:
    """Who meets every limit, where equality passes, and why each of the others does not."""
    keep, reasons = np.ones(len(voices), bool), []
    limits = {"auc": options.min_auc, "tss": options.min_tss, "kappa": options.min_kappa}
    for metric, limit in limits.items():
        if not limit:
            continue
        scores, name = _known(voices, metric), metric.upper().replace("KAPPA", "kappa")
        if not (keep & (scores >= limit)).any():
            best = int(np.argmax(np.where(keep, scores, -np.inf)))
            raise InputError(
                f"No member reaches a held-out {name} of {limit:g} (the best is "
                f"{voices[best].label}, with {scores[best]:.3f}); lower the limit or improve "
                "the models."
            )
        reasons += [
            f"{voices[index].label} is left out: its {name} of {scores[index]:.3f} is under "
            f"{limit:g}."
            for index in np.flatnonzero(keep & (scores < limit)).tolist()
        ]
        keep &= scores >= limit
    return keep, reasons


def _known(voices: Sequence[MemberSkill], field: str) -> Floats:
    for voice in voices:
        if np.isnan(getattr(voice, field)):
            what = "threshold" if field == "threshold" else f"held-out {field.upper()}"
            raise InputError(
                f"{voice.label} carries no {what}; use maps of fitted models, or a consensus "
                "that does not need it, such as the mean or your own weights."
            )
    return np.array([getattr(voice, field) for voice in voices])


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over the rows that every member scores, from which correlations follow. They add up."""

    count: int
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, scores: np.ndarray) -> "Moments":
        complete = scores[:, ~np.isnan(scores).any(axis=0)].astype(np.float64)
        return cls(complete.shape[1], complete.sum(axis=1), complete @ complete.T)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count, self.sums + other.sums, self.products + other.products
        )

    @property
    def correlations(self) -> Floats:
        """NaN for a member that does not vary."""
        scatter = self.products - np.outer(self.sums, self.sums) / max(self.count, 1)
        varies = np.diag(scatter) > 1e-12 * np.diag(self.products)
        spread = np.sqrt(np.where(varies, np.diag(scatter), np.nan))
        return scatter / np.outer(spread, spread)


@dataclass(frozen=True, eq=False)
class Pool:
    """A rule that is ready for these voices. `given` weights replace those by TSS."""

    options: Pooling
    voices: Sequence[MemberSkill]
    correlations: Floats | None = None
    given: Floats | None = None

    @property
    def _likeness(self) -> Floats:
        assert self.correlations is not None
        return np.nan_to_num(self.correlations)

    @cached_property
    def weights(self) -> Floats:
        """Each voice's part in the result; 0 for one that is not heard."""
        method = self.options.method
        weights: np.ndarray = np.ones(len(self.voices))
        if method == "weighted":
            weights = (
                skill_weights(_known(self.voices, "tss")) if self.given is None else self.given
            )
        elif method == "best":
            weights = (scores := _known(self.voices, "auc")) == scores.max()
        elif method == "pcaweighted":
            weights = skill_weights(first_component(self._likeness))
        elif method == "pca":
            weights = np.isin(np.arange(len(weights)), self._picks())
        elif method == "cluster":
            weights = self.clusters == 0
        return weights / weights.sum()

    def _picks(self) -> list[int]:
        runs, picks = np.array([voice.run for voice in self.voices]), []
        for run in np.unique(runs):
            among = np.flatnonzero(runs == run)
            closeness = first_component(self._likeness[np.ix_(among, among)])
            # Two members always tie.
            tied = among[closeness >= closeness.max() - _TIE].tolist()
            picks.append(max(tied, key=lambda index: np.nan_to_num(self.voices[index].auc)))
        return picks

    @cached_property
    def clusters(self) -> Integers:
        """Each voice's cluster by average linkage on 1 - correlation; 0 is the largest."""
        from scipy.cluster.hierarchy import fcluster, linkage

        count = len(self.voices)
        if count < 2:
            return np.zeros(count, np.int64)
        gaps = np.maximum(1 - self._likeness[np.triu_indices(count, 1)], 0)
        found = fcluster(linkage(gaps, "average"), self.options.clusters, "maxclust")
        _, first, members, sizes = np.unique(
            found, return_index=True, return_inverse=True, return_counts=True
        )
        return np.argsort(np.lexsort((first, -sizes)))[members]

    def combine(self, scores: Singles) -> Singles:
        """One score for each row of (voices, rows)."""
        method, heard = self.options.method, self.weights > 0
        if method == "committee":
            cuts = _known(self.voices, "threshold").astype(scores.dtype)[:, None]
            scores = np.where(np.isnan(scores), scores, scores >= cuts)
        basic = {"pca": "median", "pcaweighted": "weighted"}.get(method, method)
        rule = Consensus(basic if basic in METHODS else "mean", self.options.cutoff)
        return combine(scores if heard.all() else scores[heard], rule, self.weights[heard])

    def by_cluster(self, scores: Singles) -> Singles:
        """Each cluster's mean (clusters, rows)."""
        numbers = range(self.clusters.max() + 1)
        return np.stack(
            [combine(scores[self.clusters == number], Consensus()) for number in numbers]
        )

    def threshold(self) -> float:
        """A strict majority for votes; otherwise the voices' own, combined as their maps are."""
        if self.options.method in VOTES:
            return float(np.nextafter(np.float32(0.5), np.float32(1)))
        cuts = np.array([voice.threshold for voice in self.voices], np.float32)
        return np.nan if np.isnan(cuts).any() else self.combine(cuts[:, None]).item()

    def among(self, voices: Integers) -> "Pool":
        likeness = None if self.correlations is None else self.correlations[np.ix_(voices, voices)]
        given = None if self.given is None else self.given[voices]
        return replace(
            self,
            voices=[self.voices[i] for i in voices.tolist()],
            correlations=likeness,
            given=given,
        )

    def choices(self) -> list[str]:
        """What the rule picked, for the log."""
        labels = np.array([voice.label for voice in self.voices])
        if self.options.method in ("best", "pca"):
            return [f"Picked {label}." for label in labels[self.weights > 0]]
        if self.options.method != "cluster":
            return []
        groups = [labels[self.clusters == number] for number in range(self.clusters.max() + 1)]
        return [
            f"Cluster {number} holds {len(group) / len(labels):.0%} of the maps: {listing(group)}."
            for number, group in enumerate(groups, 1)
        ]


def first_component(correlations: Floats) -> Floats:
    """The size of each member's correlation with the first principal component."""
    sizes, vectors = np.linalg.eigh(correlations)
    return np.abs(vectors[:, -1]) * np.sqrt(max(sizes[-1], 0))


def cluster_names(pool: Pool) -> list[str]:
    shares = np.bincount(pool.clusters) / len(pool.clusters)
    return [f"cluster {number} ({share:.0%})" for number, share in enumerate(shares, 1)]
