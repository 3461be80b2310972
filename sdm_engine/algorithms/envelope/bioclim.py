"""BIOCLIM: a box around the presences' climate (Nix 1986; Busby 1991)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.envelope.limits import box_fit, presence_values
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.percentiles import Percentiles


@dataclass(frozen=True)
class Bioclim(EnvelopeAlgorithm):
    """Score each place by its most extreme variable, as a percentile of the presences.

    1 is the median of every variable, and 0 is outside the range of any. It is simple to explain,
    and uses neither absences nor background.
    """

    name = "bioclim"
    title = "BIOCLIM"
    paper = "Busby 1991"

    envelope: str = option(
        "percentile",
        "Envelope",
        "percentile: graded scores; deviation: 1 within the mean ± some standard deviations of "
        "every variable, and 0 outside.",
        choices=("percentile", "deviation"),
    )
    deviations: float = option(
        2.0,
        "Standard deviations, for 'deviation'",
        "A multiplier, not a share of the records: a box of 1 holds far fewer than 68% of them.",
        low=0.01,
        high=100,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        values = presence_values(sample)
        if self.envelope == "percentile":
            ranked = np.sort(values, axis=1).astype(np.float32)
            return Fit(Percentiles(ranked), scale="BIOCLIM percentile score")
        half_width = self.deviations * values.std(axis=1, ddof=min(values.shape[1] - 1, 1))
        box = Box.sharp(values.mean(axis=1) - half_width, values.mean(axis=1) + half_width)
        return box_fit(box, sample)
