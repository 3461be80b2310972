"""Gaussian mixtures with multiscale segmentation (Gavin & Hu 2005; Bouman & Shapiro 1994)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Finding, Fit
from sdm_engine.base.arrays import Floats
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.mixtures import Mixture, Mixtures
from sdm_engine.predictors.segmentation import MOST_LEVELS, Segmentation

_MOST_ROWS = 5000
# Far more than EM takes, so that scikit-learn has no cause to warn.
_MOST_ITERATIONS = 10_000


@dataclass(frozen=True)
class GmSmap(Algorithm):
    """Describe the presences and the other sites as clusters in climate, then map coherent patches.

    On a map, each cell's score also depends on the cells around it, which removes speckle. Points
    and test scores come from the clusters alone.
    """

    name = "gmsmap"
    title = "GM-SMAP (Gaussian mixtures with segmentation)"
    family = MACHINE_LEARNING
    libraries = ("sklearn.mixture",)
    accepts_categorical = False
    least_records = 15

    components: int = option(
        5, "Most clusters in a class", "BIC chooses their number, up to this.", low=1, high=30
    )
    levels: int = option(
        3,
        "Levels of segmentation",
        "Each doubles the width of the blocks that inform a cell: 3 gives 8 cells. "
        "0 turns the spatial step off.",
        low=0,
        high=MOST_LEVELS,
    )
    coherence: float = option(
        0.9,
        "Spatial coherence",
        "The chance that a cell takes its class from the blocks around it.",
        low=0,
        high=0.999,
        advanced=True,
    )
    added_variance: float = option(
        0.01,
        "Variance added to each cluster",
        "As a share of each variable's variance. It keeps clusters from shrinking onto few sites.",
        low=1e-6,
        high=10,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        centre, sd = sample.values.mean(axis=0), sample.values.std(axis=0)
        mixtures = []
        for rows in (sample.present, ~sample.present):
            values = _repeated_by_weight(sample.values[rows], sample.weights[rows])
            best = self._best_mixture((values - centre) / sd, rng)
            mixtures.append(_exported(best, centre, sd))
        presence, absence = mixtures
        prior = float(np.average(sample.present, weights=sample.fit_weights))
        counts = (
            ("presences", str(len(presence.means))),
            ("background" if sample.background else "absences", str(len(absence.means))),
        )
        return Fit(
            Mixtures(presence, absence, prior, Segmentation(self.levels, self.coherence)),
            findings=(Finding("Mixtures", ("Class", "Clusters"), counts),),
        )

    def _best_mixture(self, values: Floats, rng: np.random.Generator) -> Any:
        """The mixture with the least BIC, among those with more rows than variables a cluster."""
        from sklearn.mixture import GaussianMixture

        supported = len(np.unique(values, axis=0)) // (values.shape[1] + 1)
        mixtures = [
            GaussianMixture(
                count,
                reg_covar=self.added_variance,
                max_iter=_MOST_ITERATIONS,
                init_params="k-means++",
                random_state=library_seed(rng),
            ).fit(values)
            for count in range(1, max(min(self.components, supported), 1) + 1)
        ]
        return min(mixtures, key=lambda mixture: mixture.bic(values))


def _repeated_by_weight(values: Floats, weights: Floats) -> Floats:
    """Repeat rows in proportion to their weights, which scikit-learn's mixtures do not take.

    They are picked evenly from the sorted rows, so equal weights give each row once.
    """
    order = np.lexsort(values.T)
    count = min(max(len(weights), 2), _MOST_ROWS)
    below = np.cumsum(weights[order])
    return values[order[np.searchsorted(below, (np.arange(count) + 0.5) / count * below[-1])]]


def _exported(mixture: Any, centre: Floats, sd: Floats) -> Mixture:
    """Convert a mixture to the variables' units. Its heights omit a constant common to all."""
    factors = mixture.precisions_cholesky_
    heights = np.log(mixture.weights_) + np.log(np.diagonal(factors, 0, 1, 2)).sum(axis=1)
    whiteners = np.ascontiguousarray(factors.transpose(0, 2, 1) / sd)
    return Mixture(centre + mixture.means_ * sd, whiteners, heights)
