"""Mixture discriminant analysis (Hastie & Tibshirani 1996), fitted by EM.

Subclasses are found on the continuous variables, then told apart on the chosen terms.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.regression.discriminant import Sphered, terms_of, terms_option
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.discriminants import Discriminants

# The change in any row's memberships, averaged over the rows, at which EM stops.
_TOLERANCE = 1e-4
_LEAST_ROWS_A_SUBCLASS = 3


@dataclass(frozen=True)
class Mda(Algorithm):
    """Describe presences and the other sites each as a few clusters with the same spread.

    Unlike linear discriminant analysis, it can place absences on both sides of a niche.
    """

    name = "mda"
    title = "MDA (mixture discriminant analysis)"
    family = REGRESSION
    libraries = ("scipy.cluster.vq",)
    least_records = 10

    subclasses: int = option(
        3, "Subclasses", "Clusters of presences, and as many of the other sites.", low=1, high=20
    )
    expansion: str = terms_option("mars")
    iterations: int = option(
        50, "Most iterations", "Rounds of refining the clusters.", low=1, high=1000, advanced=True
    )
    standardise: bool = option(
        True,
        "Standardise for the first clusters",
        "Otherwise the result depends on the variables' units, as it does in R's mda.",
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        space = Sphered(sample, terms_of(sample, self.expansion))
        # Clusters of hinges or classes would gather where one is constant, and describe no niche.
        numeric = sample.select(np.flatnonzero(~sample.categorical))
        starts = [self._initial_memberships(numeric, c) for c in (sample.present, ~sample.present)]
        memberships = np.vstack(starts)
        count = len(starts[0])
        if len(memberships) > 2:
            memberships = self._run_em(numeric, memberships, count)
        parts = tuple(map(space.exported, *space.discriminants(memberships)))
        predictor = Discriminants(parts[:count], parts[count:])
        return Fit(predictor, findings=(_centres_finding(numeric, memberships, count),))

    def _initial_memberships(self, sample: Sample, rows: Flags) -> Floats:
        """Memberships (subclasses, rows): k-means, from slices along the first principal axis."""
        from scipy.cluster.vq import ClusterError, kmeans2

        count = min(self.subclasses, int(rows.sum()) // _LEAST_ROWS_A_SUBCLASS)
        if count < 2 or not sample.variables:
            return rows[None].astype(np.float64)
        values = sample.values[rows] - sample.values[rows].mean(axis=0)
        if self.standardise:
            values /= sample.values.std(axis=0)
        along = values @ np.linalg.eigh(values.T @ values)[1][:, -1]
        labels = np.argsort(np.argsort(along, kind="stable")) * count // len(values)
        centres = np.array([values[labels == label].mean(axis=0) for label in range(count)])
        with suppress(ClusterError):  # too few distinct rows, for which the slices will do
            labels = kmeans2(values, centres, minit="matrix", missing="raise")[1]
        memberships = np.zeros((count, len(rows)))
        memberships[labels, np.flatnonzero(rows)] = 1
        return memberships

    def _run_em(self, sample: Sample, memberships: Floats, count: int) -> Floats:
        """Refine the memberships by EM. The first `count` subclasses share the presences."""
        space = Sphered(sample, terms_of(sample, "linear"))
        other_class = (np.arange(len(memberships)) < count)[:, None] != sample.present
        excluded = np.where(other_class, -np.inf, 0)
        for _ in range(self.iterations):
            slopes, intercepts = space.discriminants(memberships)
            scores = slopes @ space.values + intercepts[:, None] + excluded
            # The floor keeps a subclass that loses every row from having no mean.
            updated = np.exp(np.maximum(scores - scores.max(axis=0), -100))
            updated /= updated.sum(axis=0)
            change = np.abs(updated - memberships).max(axis=0) @ space.weights
            memberships = updated
            if change < _TOLERANCE:
                break
        return memberships


def _centres_finding(sample: Sample, memberships: Floats, count: int) -> Finding:
    weights = memberships * sample.fit_weights
    totals = weights.sum(axis=1)
    means = weights @ sample.values / totals[:, None]
    others = "Background" if sample.background else "Absence"
    groups = {"Presence": slice(count), others: slice(count, None)}
    rows = tuple(
        (f"{label} {number + 1}", float(total / totals[part].sum()), *mean.tolist())
        for label, part in groups.items()
        for number, (total, mean) in enumerate(zip(totals[part], means[part], strict=True))
    )
    header = ("Subclass", "Share", *sample.names)
    return Finding("Centres of the subclasses", header, rows)
