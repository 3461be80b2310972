"""Linear discriminant analysis (Fisher 1936), and its flexible form (Hastie et al. 1994).

With two classes, optimal scoring by a regression is the same as LDA on the regression's terms.
"""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Fit
from sdm_engine.algorithms.regression.discriminant import Sphered, terms_of, terms_option
from sdm_engine.algorithms.regression.mars import equation
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample


@dataclass(frozen=True)
class Lda(Algorithm):
    """Find the combination of terms that best separates presences from the other sites.

    It takes both groups to be normal, with the same spread.
    """

    name = "lda"
    title = "Linear and flexible discriminant analysis"
    family = REGRESSION
    least_records = 5

    expansion: str = terms_option("squares")
    unbiased: bool = option(
        True,
        "Unbiased covariance",
        "Divide by the number of rows less 2, as R's lda does, rather than by the number of rows, "
        "as its fda does.",
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        terms = terms_of(sample, self.expansion)
        space = Sphered(sample, terms)
        inflation = len(sample) / (len(sample) - 2) if self.unbiased else 1.0
        classes = np.array([sample.present, ~sample.present], np.float64)
        slopes, intercepts = space.discriminants(classes, inflation)
        predictor = space.exported(slopes[0] - slopes[1], intercepts[0] - intercepts[1])
        return Fit(predictor, findings=(equation(predictor, terms, sample),))
