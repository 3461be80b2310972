"""Consensus rules that use the members' skill, or the correlations between their maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.base.options import Options, option
from sdm_engine.evaluation.metrics import Metrics
from sdm_engine.maps.consensus import METHODS, Consensus, combine, skill_weights
from sdm_engine.maps.tally import Summable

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
    """The held-out scores and threshold of one member or map; NaN where they are unknown.

    The members of one `run` compete in 'pca'.
    """

    label: str
    run: str = ""
    auc: float = np.nan
    tss: float = np.nan
    kappa: float = np.nan
    threshold: float = np.nan

    @classmethod
    def of(cls, label: str, run: str, metrics: Metrics, threshold: float) -> "MemberSkill":
        return cls(label, run, metrics.auc, metrics.tss, metrics.kappa, threshold)


class WeakMember(NamedTuple):
    label: str
    reason: str

    def __str__(self) -> str:
        return f"{self.label} is left out: {self.reason}"


def passing(skills: Sequence[MemberSkill], options: Filter) -> tuple[Flags, list[WeakMember]]:
    """Find the members that reach every limit, and say why each of the others does not."""
    keep, weak = np.ones(len(skills), bool), []
    limits = {"AUC": options.min_auc, "TSS": options.min_tss, "kappa": options.min_kappa}
    for metric, limit in limits.items():
        if not limit:
            continue
        scores = _required(skills, metric.lower())
        if not (keep & (scores >= limit)).any():
            best = int(np.argmax(np.where(keep, scores, -np.inf)))
            raise InputError(
                f"No member reaches a held-out {metric} of {limit:g} (the best is "
                f"{skills[best].label}, with {scores[best]:.3f}); lower the limit or improve "
                "the models."
            )
        weak += [
            WeakMember(skills[i].label, f"its {metric} of {scores[i]:.3f} is under {limit:g}.")
            for i in np.flatnonzero(keep & (scores < limit)).tolist()
        ]
        keep &= scores >= limit
    return keep, weak


def _required(skills: Sequence[MemberSkill], field: str) -> Floats:
    for skill in skills:
        if np.isnan(getattr(skill, field)):
            what = "threshold" if field == "threshold" else f"held-out {field.upper()}"
            raise InputError(
                f"{skill.label} carries no {what}; use maps of fitted models, or a consensus "
                "that does not need it, such as the mean or your own weights."
            )
    return np.array([getattr(skill, field) for skill in skills])


@dataclass(frozen=True, eq=False)
class Moments(Summable):
    """Sums over the rows that every member scores, from which their correlations follow."""

    count: int
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, scores: np.ndarray) -> "Moments":
        complete = scores[:, ~np.isnan(scores).any(axis=0)].astype(np.float64)
        return cls(complete.shape[1], complete.sum(axis=1), complete @ complete.T)

    @property
    def correlations(self) -> Floats:
        """Pearson's correlations between the members; NaN for one that does not vary."""
        scatter = self.products - np.outer(self.sums, self.sums) / max(self.count, 1)
        varies = np.diag(scatter) > 1e-12 * np.diag(self.products)
        spread = np.sqrt(np.where(varies, np.diag(scatter), np.nan))
        return scatter / np.outer(spread, spread)


@dataclass(frozen=True, eq=False)
class Pool:
    """A consensus rule, set up for some members. `given_weights` replace those by TSS."""

    options: Pooling
    skills: Sequence[MemberSkill]
    correlations: Floats | None = None
    given_weights: Floats | None = None

    @property
    def _correlations(self) -> Floats:
        return np.nan_to_num(known(self.correlations))

    @cached_property
    def weights(self) -> Floats:
        """Each member's share of the result; 0 for one that the rule does not use."""
        method = self.options.method
        weights: np.ndarray = np.ones(len(self.skills))
        if method == "weighted" and self.given_weights is not None:
            weights = self.given_weights
        elif method == "weighted":
            weights = skill_weights(_required(self.skills, "tss"))
        elif method == "best":
            weights = (scores := _required(self.skills, "auc")) == scores.max()
        elif method == "pcaweighted":
            weights = skill_weights(first_component(self._correlations))
        elif method == "pca":
            weights = np.isin(np.arange(len(weights)), self._most_typical())
        elif method == "cluster":
            weights = self.clusters == 0
        return weights / weights.sum()

    def _most_typical(self) -> list[int]:
        """The member of each run that is most correlated with the run's first component."""
        runs = np.array([skill.run for skill in self.skills])
        picks = []
        for run in np.unique(runs):
            among = np.flatnonzero(runs == run)
            closeness = first_component(self._correlations[np.ix_(among, among)])
            # Two members always tie.
            tied = among[closeness >= closeness.max() - _TIE].tolist()
            picks.append(max(tied, key=lambda index: np.nan_to_num(self.skills[index].auc)))
        return picks

    @cached_property
    def clusters(self) -> Integers:
        """Each member's cluster by average linkage on 1 - correlation; 0 is the largest."""
        from scipy.cluster.hierarchy import fcluster, linkage

        count = len(self.skills)
        if count < 2:
            return np.zeros(count, np.int64)
        gaps = np.maximum(1 - self._correlations[np.triu_indices(count, 1)], 0)
        flat = fcluster(linkage(gaps, "average"), self.options.clusters, "maxclust")
        _, first, members = np.unique(flat, return_index=True, return_inverse=True)
        return np.argsort(np.lexsort((first, -np.bincount(members))))[members]

    def combine(self, scores: Singles) -> Singles:
        """Pool scores (members, rows) into one for each row."""
        method, used = self.options.method, self.weights > 0
        if method == "committee":
            cuts = _required(self.skills, "threshold").astype(scores.dtype)[:, None]
            scores = np.where(np.isnan(scores), scores, scores >= cuts)
        basic = {"pca": "median", "pcaweighted": "weighted"}.get(method, method)
        rule = Consensus(basic if basic in METHODS else "mean", self.options.cutoff)
        return combine(scores if used.all() else scores[used], rule, self.weights[used])

    def by_cluster(self, scores: Singles) -> Singles:
        """Each cluster's mean (clusters, rows)."""
        numbers = range(self.clusters.max() + 1)
        return np.stack([combine(scores[self.clusters == k], Consensus()) for k in numbers])

    def threshold(self) -> float:
        """The pooled threshold: a strict majority of votes, or else the members' own, pooled."""
        if self.options.method in VOTES:
            return float(np.nextafter(np.float32(0.5), np.float32(1)))
        cuts = np.array([skill.threshold for skill in self.skills], np.float32)
        return np.nan if np.isnan(cuts).any() else self.combine(cuts[:, None]).item()

    def among(self, members: Integers) -> "Pool":
        """The same rule, set up for some of the members."""
        correlations, weights = self.correlations, self.given_weights
        return Pool(
            self.options,
            [self.skills[index] for index in members.tolist()],
            None if correlations is None else correlations[np.ix_(members, members)],
            None if weights is None else weights[members],
        )

    def choices(self) -> list[str]:
        """What the rule picked, for the log."""
        labels = np.array([skill.label for skill in self.skills])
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
