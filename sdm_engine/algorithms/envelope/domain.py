"""DOMAIN: Gower similarity to the most similar presence (Carpenter et al. 1993)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.envelope.limits import presence_values
from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample, as_columns
from sdm_engine.predictors.nearest import Nearest


@dataclass(frozen=True)
class Domain(EnvelopeAlgorithm):
    """Score each place by how much it resembles the most similar presence.

    Differences are divided by each variable's range over the presences, and averaged. 1 is a
    perfect match. It suits few records, and uses neither absences nor background.
    """

    name = "domain"
    title = "DOMAIN"
    memorises = True

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        sites = as_columns(np.unique(sample.values[sample.present], axis=0))
        return Fit(Nearest(sites, gower_scales(sample)), scale="DOMAIN similarity")


def gower_scales(sample: Sample) -> Floats:
    """The factors that turn a sum of differences into their mean, in ranges of the presences."""
    ranges = np.ptp(presence_values(sample), axis=1)
    # Where the presences do not vary, the whole sample gives the range.
    ranges = np.where(ranges > 0, ranges, np.ptp(sample.values, axis=0))
    return 1 / (ranges * len(ranges))
