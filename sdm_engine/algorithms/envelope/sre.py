"""The surface range envelope: a box between percentiles of the presences (Busby 1991)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Fit
from sdm_engine.algorithms.envelope.limits import box_fit, presence_values, with_typed_limits
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample


@dataclass(frozen=True)
class SurfaceRange(EnvelopeAlgorithm):
    """Give 1 to places within the presences' range of every variable, and 0 to the rest.

    You can replace any limit by a known tolerance of the species.
    """

    name = "sre"
    title = "SRE (surface range envelope)"

    quantile: float = option(
        0.025,
        "Share cut from each end",
        "0 keeps every presence inside. Each variable cuts its own, so the losses add up.",
        low=0,
        high=0.49,
    )
    limits: str = option(
        "", "Your own limits", "Separated by commas, such as: bio6 >= -5, bio12 = 600 to 2000"
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        low, high = np.quantile(presence_values(sample), [self.quantile, 1 - self.quantile], axis=1)
        box = with_typed_limits(low, high, self.limits, sample.names)
        return box_fit(box, sample)
