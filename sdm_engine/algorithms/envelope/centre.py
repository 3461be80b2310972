"""Suitability that falls with distance from the presences' mean, however they were collected."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.common.terms import mean_and_sd
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.calibration import calibrate
from sdm_engine.predictors.blend import Blend, Part
from sdm_engine.predictors.ellipsoids import Ellipsoids


@dataclass(frozen=True)
class NicheCentre(EnvelopeAlgorithm):
    """Score each place by how close its conditions are to the mean of the presences.

    Alone it is crude. It steadies an ensemble, because it needs few records and the background
    does not decide where its peak lies.
    """

    name = "centre"
    title = "Niche centre"
    calibrated = True

    widening: float = option(
        0.5,
        "Widening",
        "This share of each variable's variance in the whole sample is added to its variance "
        "among the presences, which few records understate.",
        low=0.001,
        high=100,
        advanced=True,
    )
    least_slope: float = option(
        3.0,
        "Least steepness",
        "The log odds fall by at least this much over the sample's typical distance from the "
        "centre, and by more where the records support it.",
        low=0.01,
        high=100,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        weights = sample.fit_weights
        presences = sample.take(sample.present)
        centre, sds = np.transpose([mean_and_sd(v, presences.weights) for v in presences.values.T])
        sample_sds = np.array([mean_and_sd(values, weights)[1] for values in sample.values.T])
        axes = np.diag((sds**2 + self.widening * sample_sds**2) ** -0.5)
        distances = Ellipsoids(axes, centre.copy())
        links = distances.linear(sample.columns)
        typical = np.sqrt(np.average(links**2, weights=weights))
        calibration = calibrate(sample.present, links, weights, self.least_slope / typical)
        return Fit(Blend((Part(distances, np.arange(len(axes)), calibration, weight=1.0),)))
