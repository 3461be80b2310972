"""Penalised likelihood by Fisher scoring, for methods that retune the penalty as they go."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import CONTINUOUS, COUNT, PRESENCE, Sample
from sdm_engine.numerics import newton
from sdm_engine.numerics.links import INVERSE_LINKS

LINKS = {PRESENCE: "logit", COUNT: "log", CONTINUOUS: "identity"}

_LEAST_DISPERSION = 1e-6

# From the information matrix, the working response's products and the penalties, to new penalties.
Retune = Callable[[Floats, Floats, Floats], Floats]


@dataclass(frozen=True, eq=False)
class PenalisedFit:
    """Coefficients, with the information and the penalties that they were estimated under."""

    coefficients: Floats
    information: Floats
    penalties: Floats
    converged: bool

    @property
    def covariance(self) -> Floats:
        """The Bayesian covariance, which allows for the bias of the penalty (Wood 2017, 6.10)."""
        return np.linalg.inv(self.information + np.diag(self.penalties))

    @property
    def degrees_of_freedom(self) -> Floats:
        """Each coefficient's share of the trace of the hat matrix."""
        return 1 - self.penalties * np.diag(self.covariance)


def estimate(
    design: Floats,
    sample: Sample,
    penalties: Floats,
    retune: Retune | None = None,
    tolerance: float = 1e-4,
) -> PenalisedFit:
    """Minimise deviance / dispersion + Σ penalty × coefficient².

    `design` is (coefficients, rows) and starts with a row of ones. A measurement is fitted in
    standard deviations, so that penalties have no units. Counts may be overdispersed.
    """
    link = LINKS[sample.response_type]
    weights = sample.fit_weights
    unit = float(sample.response.std()) if link == "identity" else 1.0
    response = sample.response / unit
    average = np.average(response, weights=weights)
    start = np.zeros(len(design))
    start[0] = average if link == "identity" else np.log(average)
    if link == "logit":
        start[0] -= np.log1p(-average)
    fit = _Scoring(design, response, weights, link, penalties, retune)
    for step in newton.steps(fit.objective, fit.derivatives, start, retuned=True):
        if converged := step.gain < tolerance:
            break
        if link != "logit":
            fit.model_df = np.trace(np.linalg.solve(step.curvature, fit.information))
    coefficients = step.end if converged else step.at
    information, penalties = fit.information / unit**2, fit.penalties / unit**2
    return PenalisedFit(coefficients * unit, information, penalties, converged)


@dataclass(eq=False)
class _Scoring:
    """An objective whose dispersion and penalties are revised whenever derivatives are taken.

    `model_df` is the effective number of coefficients, which the dispersion allows for.
    """

    design: Floats
    response: Floats
    weights: Floats
    link: str
    penalties: Floats
    retune: Retune | None
    model_df: float = 1.0
    information: Floats = field(init=False)
    _scaled_weights: Floats = field(init=False)
    _last: tuple[Floats, Floats, Floats] | None = None

    def _rows(self, at: Floats) -> tuple[Floats, Floats]:
        """Each row's link and loss, which are kept because a point is asked for three times."""
        if self._last is None or self._last[0] is not at:
            linear = at @ self.design
            self._last = at, linear, _loss(self.link, self.response, linear)
        return self._last[1:]

    def objective(self, at: Floats) -> float:
        return float(self._scaled_weights @ self._rows(at)[1] + self.penalties @ at**2) / 2

    def derivatives(self, at: Floats) -> tuple[Floats, Floats]:
        link, mean = self.link, INVERSE_LINKS[self.link](self._rows(at)[0])
        variance = mean * (1 - mean) if link == "logit" else mean if link == "log" else 1.0
        dispersion = _dispersion(link, self.response, mean, self.weights, self.model_df)
        self._scaled_weights = self.weights / dispersion
        rooted = self.design * np.sqrt(self._scaled_weights * variance)
        self.information = rooted @ rooted.T
        score = self.design @ (self._scaled_weights * (self.response - mean))
        if self.retune is not None:
            products = self.information @ at + score
            self.penalties = self.retune(self.information, products, self.penalties)
        return self.penalties * at - score, self.information + np.diag(self.penalties)


def _loss(link: str, response: Floats, linear: Floats) -> Floats:
    """Each row's deviance, but for a constant."""
    if link == "identity":
        return (response - linear) ** 2
    cumulant = np.logaddexp(0, linear) if link == "logit" else INVERSE_LINKS[link](linear)
    return 2 * (cumulant - response * linear)


def _dispersion(link: str, response: Floats, mean: Floats, weights: Floats, df: float) -> float:
    """Estimate the dispersion from the deviance: one unlikely count would inflate Pearson's."""
    if link == "logit":
        return 1.0
    residual_df = max(float(weights.sum() - df), 1.0)
    if link == "identity":
        return max(float(weights @ (response - mean) ** 2) / residual_df, _LEAST_DISPERSION)
    ratios = np.where(response > 0, response / np.maximum(mean, 1e-100), 1)
    deviance = 2 * float(weights @ (response * np.log(ratios) - response + mean))
    return max(deviance / residual_df, 1.0)


def effective_rows(weights: Floats) -> float:
    """The number of equally weighted rows that would be as informative (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def gcv(error: float, parameters: float, rows: float) -> float:
    """Generalised cross-validation (Craven & Wahba 1979) of a mean squared error."""
    return error / (1 - parameters / rows) ** 2 if parameters < rows else np.inf
