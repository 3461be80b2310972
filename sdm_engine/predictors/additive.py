"""A weighted sum of basis terms, passed through an inverse link."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.numerics.links import INVERSE_LINKS, expected_class, logistic
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.expression import Expression
from sdm_engine.predictors.predictor import MOST_COLUMNS, Predictor, all_finite, require


@dataclass(frozen=True, eq=False)
class Additive(Predictor):
    """A linear model on a basis, with any `covariance` of (intercept, coefficients).

    The basis numbers the `derived` values after the variables; where one is undefined the score is
    NaN. With ordered `classes`, logit P(class > classes[j]) is the link plus `offsets[j]`, and the
    score is the expected class.
    """

    form = "additive"

    basis: Basis
    coefficients: Floats
    intercept: float
    link: str
    covariance: Floats = field(default_factory=lambda: np.empty((0, 0)))
    derived: tuple[Expression, ...] = ()
    classes: Floats = field(default_factory=lambda: np.empty(0))
    offsets: Floats = field(default_factory=lambda: np.empty(0))

    def _where_defined(self, columns: Singles, compute: Callable[[np.ndarray], Floats]) -> Floats:
        if not self.derived:
            return compute(columns)
        inputs = np.vstack([columns, *(item.evaluate(columns) for item in self.derived)])
        # A derived value that selection left unused must not cost a row its score.
        undefined = np.isnan(inputs[np.unique(self.basis.variables)]).any(axis=0)
        return np.where(undefined, np.nan, compute(inputs))

    def linear(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.basis import combine

        terms = self.basis.arrays, self.coefficients, self.intercept
        return self._where_defined(columns, lambda inputs: combine(*terms, inputs))

    def predict(self, columns: Singles) -> Floats:
        if self.classes.size:
            return expected_class(self.linear(columns), self.offsets, self.classes)
        return INVERSE_LINKS[self.link](self.linear(columns))

    def standard_errors(self, columns: Singles) -> Floats:
        """The standard error of `linear` for each row; NaN if the fit has no covariance."""
        from sdm_engine.kernels.basis import variances

        if not self.covariance.size:
            return np.full(columns.shape[1], np.nan)
        terms = self.basis.arrays, self.covariance
        variance = self._where_defined(columns, lambda inputs: variances(*terms, inputs))
        return np.sqrt(np.maximum(variance, 0))

    def class_probabilities(self, columns: Singles) -> Floats:
        """The probability of each of the ordered classes (classes, rows)."""
        if not self.classes.size:
            raise InputError("The model has no ordered classes; fit it to an ordinal response.")
        higher = logistic(self.linear(columns) + self.offsets[:, None])
        return -np.diff(higher, axis=0, prepend=1, append=0)

    def unclamped(self) -> Self:
        unbounded = np.full(len(self.basis), np.inf)
        return replace(self, basis=replace(self.basis, low=-unbounded, high=unbounded))

    def check(self, n_variables: int) -> None:
        require(len(self.derived) <= MOST_COLUMNS, "derived values")
        for item in self.derived:
            item.check(n_variables)
        self.basis.check(n_variables + len(self.derived))
        require(self.coefficients.shape == (len(self.basis),), "coefficients")
        require(all_finite(self.coefficients, self.intercept), "coefficients")
        require(self.link in INVERSE_LINKS, "link")
        require(self.covariance.shape in ((0, 0), (len(self.basis) + 1,) * 2), "covariance")
        require(all_finite(self.covariance, self.classes, self.offsets), "covariance or classes")
        require(self.classes.ndim == 1 and self.offsets.shape == self.classes[1:].shape, "classes")
        require((np.diff(self.classes) > 0).all() and (np.diff(self.offsets) <= 0).all(), "classes")
