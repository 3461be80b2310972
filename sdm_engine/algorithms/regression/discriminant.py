"""Normal subclasses with one covariance, which linear and mixture discriminant analysis share."""

from typing import Any

import numpy as np

from sdm_engine.algorithms.common.terms import polynomial_terms
from sdm_engine.algorithms.regression.mars import Mars
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.basis import Basis, Term

# As a share of the total variance. It keeps the fit finite where subclasses do not overlap.
_LEAST_VARIANCE = 1e-10


def terms_option(default: str) -> Any:
    return option(
        default,
        "Terms",
        "linear: the variables alone, as in the classical method. squares: also their squares, "
        "which describe an optimum. mars: the hinges that MARS chooses, as in flexible "
        "discriminant analysis (FDA).",
        choices=("linear", "squares", "mars"),
    )


def terms_of(sample: Sample, kind: str) -> list[Term]:
    if kind == "mars":
        return Mars().terms(sample)
    return polynomial_terms(sample, degree=2 if kind == "squares" else 1)


class Sphered:
    """Terms turned into uncorrelated `values` (axes, rows) of mean 0 and variance 1.

    Collinear terms give fewer axes. The `weights` sum to 1.
    """

    def __init__(self, sample: Sample, terms: list[Term]) -> None:
        self.basis = Basis.of(terms)
        self.weights = sample.fit_weights / sample.fit_weights.sum()
        design = self.basis.expand(sample.columns)
        self.centre = design @ self.weights
        design -= self.centre[:, None]
        variances, axes = np.linalg.eigh((design * self.weights) @ design.T)
        kept = variances > _LEAST_VARIANCE * variances[-1]
        self.axes = (axes[:, kept] / np.sqrt(variances[kept])).T
        self.values = self.axes @ design
        if len(self.values) + 2 > len(sample):
            raise FitError(
                f"{len(sample)} rows cannot support the covariance of {len(terms)} terms; "
                "add records or drop variables."
            )

    def discriminants(self, memberships: Floats, inflation: float = 1.0) -> tuple[Floats, Floats]:
        """Slopes (subclasses, axes) and intercepts, from each row's share in each subclass."""
        shares = memberships @ self.weights
        means = (memberships * self.weights) @ self.values.T / shares[:, None]
        within = (1 + _LEAST_VARIANCE) * np.eye(len(self.values)) - (means.T * shares) @ means
        variances, axes = np.linalg.eigh(inflation * within)
        slopes = (means @ axes / np.maximum(variances, _LEAST_VARIANCE)) @ axes.T
        return slopes, np.log(shares) - (slopes * means).sum(axis=1) / 2

    def exported(self, slopes: Floats, intercept: float) -> Additive:
        """Turn a linear function of the axes into a predictor on the terms."""
        coefficients = slopes @ self.axes
        constant = float(intercept - coefficients @ self.centre)
        return Additive(self.basis, coefficients, constant, "logit")
