"""The fuzzy envelope (Skov & Svenning 2004)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.envelope.limits import box_fit, presence_values
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.box import Box


@dataclass(frozen=True)
class FuzzyEnvelope(EnvelopeAlgorithm):
    """Give 1 to the core of the presences' range, fading to 0 at its ends.

    The least favourable variable sets the score. It suits a few variables that are known to limit
    the species.
    """

    name = "fuzzy"
    title = "a fuzzy envelope"

    quantile: float = option(
        0.1,
        "Share of the presences on each slope",
        "The score fades from 1 to 0 over this share of the presences at each end of a "
        "variable's range.",
        low=0,
        high=0.5,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        shares = [0, self.quantile, 1 - self.quantile, 1]
        box = Box(np.ascontiguousarray(np.quantile(presence_values(sample), shares, axis=1).T))
        return box_fit(box, sample, "fuzzy membership")
