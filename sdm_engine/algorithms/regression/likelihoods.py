"""The deviance of a regression and its derivatives, for each family of errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.data.sample import CONTINUOUS, COUNT, ORDINAL, PRESENCE
from sdm_engine.numerics.links import logistic

BINOMIAL = "binomial"
POISSON = "poisson"
QUASIPOISSON = "quasipoisson"
NEGATIVE_BINOMIAL = "negative_binomial"
GAUSSIAN = "gaussian"
PROPORTIONAL_ODDS = "proportional_odds"
# The usual family for each type of response.
FAMILIES = {PRESENCE: BINOMIAL, COUNT: POISSON, ORDINAL: PROPORTIONAL_ODDS, CONTINUOUS: GAUSSIAN}
LINKS = {
    BINOMIAL: "logit",
    POISSON: "log",
    QUASIPOISSON: "log",
    NEGATIVE_BINOMIAL: "log",
    GAUSSIAN: "identity",
    PROPORTIONAL_ODDS: "logit",
}

# Beyond this link, a probability or a mean is lost to rounding.
_LARGEST_LINK = 30.0


@dataclass(frozen=True, eq=False)
class ExponentialFamily:
    """The likelihood of a statsmodels family. Coefficients are the intercept, then the slopes."""

    matrix: Floats
    response: Floats
    weights: Floats
    name: str
    theta: float = np.inf

    n_intercepts = 1

    @cached_property
    def family(self) -> Any:
        from statsmodels.genmod import families

        if self.name == NEGATIVE_BINOMIAL:
            return families.NegativeBinomial(alpha=1 / self.theta)
        kinds = {BINOMIAL: families.Binomial, GAUSSIAN: families.Gaussian}
        return kinds.get(self.name, families.Poisson)()

    def intercepts(self) -> Floats:
        """The intercept of the model without terms."""
        return np.atleast_1d(self.family.link(np.average(self.response, weights=self.weights)))

    def _fitted(self, coefficients: Floats) -> tuple[Floats, float]:
        """The means, and the log likelihood that badly fitted rows lose beyond the largest link."""
        link = coefficients[0] + self.matrix @ coefficients[1:]
        clipped = link if self.name == GAUSSIAN else np.clip(link, -_LARGEST_LINK, _LARGEST_LINK)
        mean = self.family.fitted(clipped)
        far = np.flatnonzero(clipped != link)
        slopes = (mean[far] - self.response[far]) / (1 + mean[far] / self.theta)
        return mean, float(self.weights[far] @ np.maximum(slopes * (link - clipped)[far], 0))

    def deviance(self, coefficients: Floats) -> float:
        mean, lost = self._fitted(coefficients)
        return float(self.family.deviance(self.response, mean, self.weights)) + 2 * lost

    def log_likelihood(self, coefficients: Floats) -> float:
        if self.name == BINOMIAL:
            return -self.deviance(coefficients) / 2
        scale = self.deviance(coefficients) / len(self.response) if self.name == GAUSSIAN else 1.0
        mean, lost = self._fitted(coefficients)
        value = self.family.loglike(self.response, mean, self.weights, scale=scale or 1e-300)
        return float(value) - lost

    def pearson(self, coefficients: Floats) -> float:
        mean = self._fitted(coefficients)[0]
        return float(self.weights @ ((self.response - mean) ** 2 / self.family.variance(mean)))

    def information(self, coefficients: Floats) -> Floats:
        """The expected information, from which R too takes standard errors."""
        return self.derivatives(coefficients, observed=False)[1]

    def derivatives(self, coefficients: Floats, observed: bool = True) -> tuple[Floats, Floats]:
        """The first and second derivatives of half the deviance."""
        mean = self._fitted(coefficients)[0]
        curvature = self.weights * self.family.weights(mean)
        slope = curvature * (mean - self.response) * self.family.link.deriv(mean)
        if observed and self.name == NEGATIVE_BINOMIAL:  # the only link that is not canonical
            curvature *= (self.response + self.theta) / (mean + self.theta)
        information = np.empty((len(coefficients), len(coefficients)))
        rooted = self.matrix * np.sqrt(curvature)[:, None]
        information[1:, 1:] = rooted.T @ rooted
        information[0] = information[:, 0] = np.r_[curvature.sum(), curvature @ self.matrix]
        return np.r_[slope.sum(), slope @ self.matrix], information


@dataclass(frozen=True, eq=False)
class ProportionalOdds:
    """logit P(class > j) = intercept j + slopes · x (McCullagh 1980), for `ranks` from 0 up.

    statsmodels' OrderedModel takes no weights and has no exact second derivatives.
    """

    matrix: Floats
    ranks: Integers
    weights: Floats

    @property
    def n_intercepts(self) -> int:
        return int(self.ranks.max())

    def intercepts(self) -> Floats:
        totals = np.cumsum(np.bincount(self.ranks, self.weights))
        return np.log(totals[-1] / totals[:-1] - 1)

    def _tails(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities of at least each row's class, of a higher one, and of that class."""
        link = self.matrix @ coefficients[self.n_intercepts :]
        edges = np.r_[np.inf, coefficients[: self.n_intercepts], -np.inf]
        upper, lower = edges[self.ranks] + link, edges[self.ranks + 1] + link
        at_least = logistic(upper)
        return at_least, logistic(lower), at_least * logistic(-lower) * -np.expm1(lower - upper)

    def deviance(self, coefficients: Floats) -> float:
        """The deviance, which is NaN if the intercepts are out of order."""
        return float(-2 * self.weights @ np.log(self._tails(coefficients)[2]))

    def log_likelihood(self, coefficients: Floats) -> float:
        return -self.deviance(coefficients) / 2

    def information(self, coefficients: Floats) -> Floats:
        return self.derivatives(coefficients)[1]

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of half the deviance."""
        at_least, higher, exactly = self._tails(coefficients)
        edges = np.eye(self.n_intercepts + 2)[:, 1:-1]
        scores = np.zeros((len(exactly), len(coefficients)))
        information = np.zeros((len(coefficients), len(coefficients)))
        for tail, edge, sign in ((at_least, self.ranks, 1), (higher, self.ranks + 1, -1)):
            rows = np.hstack([edges[edge], self.matrix])
            share = sign * tail * (1 - tail) / exactly
            scores += rows * share[:, None]
            information -= (rows.T * (self.weights * share * (1 - 2 * tail))) @ rows
        weighted = scores.T * self.weights
        return -weighted.sum(axis=1), information + weighted @ scores


Likelihood = ExponentialFamily | ProportionalOdds
