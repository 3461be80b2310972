"""Suitability as closeness to the niche's centre or the nearest record (Farber & Kadmon 2003)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.envelope.domain import gower_scales
from sdm_engine.algorithms.envelope.limits import presence_values
from sdm_engine.base.errors import FitError, listing
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample, as_columns
from sdm_engine.numerics.whitening import independent_variables, on_all_variables, whitening
from sdm_engine.predictors.ellipsoids import Ellipsoids
from sdm_engine.predictors.nearest import Nearest


@dataclass(frozen=True)
class Distance(EnvelopeAlgorithm):
    """Score each place by its distance in climate from the presences.

    The default fits an ellipsoid, and gives the share of the niche that lies further from its
    centre. It uses neither absences nor background.
    """

    name = "distance"
    title = "a distance (Mahalanobis, Euclidean, Gower)"
    libraries = ("scipy.special",)
    memorises = True

    metric: str = option(
        "mahalanobis",
        "Distance",
        "mahalanobis: allows for correlations; euclidean: in standard deviations of the presences; "
        "gower: the mean difference, in ranges of the presences.",
        choices=("mahalanobis", "euclidean", "gower"),
    )
    target: str = option(
        "centroid",
        "Distance to",
        "centroid: the presences' mean; nearest: the most similar presence.",
        choices=("centroid", "nearest"),
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        values = presence_values(sample)
        n_variables, n_presences = values.shape
        centre = values.mean(axis=1)
        sites = as_columns(np.unique(values.T, axis=0)) if self.target == "nearest" else None
        scale = f"{self.metric.capitalize()} similarity"
        if self.metric == "gower":
            sites = as_columns(centre[None]) if sites is None else sites
            return Fit(Nearest(sites, gower_scales(sample)), scale=scale)
        if n_presences <= (n_variables if self.metric == "mahalanobis" else 1):
            raise FitError(
                f"{n_presences} presences cannot support this distance on {n_variables} variables; "
                "add records, drop variables or use the Gower distance."
            )
        covariance = np.atleast_2d(np.cov(values))
        if self.metric == "euclidean":
            covariance = np.diag(np.diag(covariance))
        kept = independent_variables(covariance)
        if not kept:
            raise FitError("The presences all have the same values; add records from other places.")
        axes = on_all_variables(whitening(covariance[np.ix_(kept, kept)]), kept, n_variables)
        return Fit(Ellipsoids(axes, centre, sites), dependence_note(sample, kept), scale=scale)


def dependence_note(sample: Sample, kept: list[int]) -> tuple[str, ...]:
    dropped = [name for index, name in enumerate(sample.names) if index not in kept]
    note = f"It left out {listing(dropped)}: constant, or determined by the other variables."
    return (note,) if dropped else ()
