"""One regression on a design matrix: coefficients, their covariance and the likelihood.

The families are statsmodels'. The Newton steps are ours, because its own neither combine a penalty
with a covariance nor shorten a step that overshoots.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sdm_engine.algorithms.common.likelihood import FitLikelihood
from sdm_engine.algorithms.regression.likelihoods import (
    BINOMIAL,
    GAUSSIAN,
    LINKS,
    NEGATIVE_BINOMIAL,
    POISSON,
    PROPORTIONAL_ODDS,
    QUASIPOISSON,
    ExponentialFamily,
    Likelihood,
    ProportionalOdds,
)
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.numerics import newton
from sdm_engine.numerics.links import INVERSE_LINKS, expected_class

MOST_CLASSES = 30
# Their covariance is scaled by an estimated dispersion.
SCALED_FAMILIES = GAUSSIAN, QUASIPOISSON

_MOST_ROUNDS = 100
_LOG_THETAS = (-9.0, 13.0)


@dataclass(frozen=True, eq=False)
class Regression:
    """A fitted regression. `coefficients` are the intercepts, then the slopes.

    Only ordered `classes` have several intercepts. `covariance` is NaN under a lasso.
    `n_coefficients` is the effective number under a penalty. `dispersion` is Pearson's χ² for each
    residual degree of freedom. `escape` is the direction in which the slopes grow without end if
    the likelihood has no maximum, and is otherwise empty.
    """

    family: str
    coefficients: Floats
    covariance: Floats
    log_likelihood: float
    deviance: float
    n_rows: int
    n_coefficients: float
    dispersion: float
    theta: float
    converged: bool
    escape: Floats
    classes: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def n_intercepts(self) -> int:
        return max(len(self.classes) - 1, 1)

    @property
    def slopes(self) -> Floats:
        return self.coefficients[self.n_intercepts :]

    @property
    def separated(self) -> bool:
        return bool(self.escape.size)

    @property
    def n_parameters(self) -> float:
        return self.n_coefficients + (self.family in (GAUSSIAN, NEGATIVE_BINOMIAL))

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def likelihood(self) -> FitLikelihood:
        return FitLikelihood(self.log_likelihood, self.n_parameters, self.n_rows)

    @property
    def aicc(self) -> float:
        return self.likelihood.aicc

    @property
    def bic(self) -> float:
        return float(np.log(self.n_rows) * self.n_parameters - 2 * self.log_likelihood)

    def p_values(self, ratios: Floats) -> Floats:
        """Two-sided P values of estimates over their standard errors, by a t test or a z test."""
        from scipy.special import ndtr, stdtr

        if self.family in SCALED_FAMILIES:
            return 2 * stdtr(self.n_rows - self.n_coefficients, -np.abs(ratios))
        return 2 * ndtr(-np.abs(ratios))

    def expected(self, matrix: Floats) -> Floats:
        """The mean response for rows of a design matrix."""
        link = self.coefficients[0] + matrix @ self.slopes
        if self.classes.size:
            offsets = self.coefficients[: self.n_intercepts] - self.coefficients[0]
            return expected_class(link, offsets, self.classes)
        return INVERSE_LINKS[LINKS[self.family]](link)


def regress(
    matrix: Floats,
    response: Floats,
    family: str = BINOMIAL,
    weights: Floats | None = None,
    *,
    ridge: float = 0.0,
    lasso: float = 0.0,
    start: Floats | None = None,
) -> Regression:
    """Minimise deviance / 2 + ridge × Σ slope² / 2 + lasso × Σ |slope|.

    `matrix` is (rows, columns) without an intercept, and without a penalty its columns must be
    independent. The log likelihood, and so AIC and BIC, is NaN for a quasi-Poisson fit and for
    weights other than 1, which are not counts of observations.
    """
    if family not in LINKS:
        raise InputError(f"There is no family '{family}'; use one of {listing(LINKS)}.")
    n_rows, n_columns = matrix.shape
    weights = np.ones(n_rows) if weights is None else weights
    if not (ridge or lasso) and n_rows <= n_columns + 1:
        raise FitError(
            f"{n_rows} rows cannot support {n_columns + 1} coefficients; "
            "use a ridge penalty or fewer variables."
        )
    classes = np.unique(response) if family == PROPORTIONAL_ODDS else np.empty(0)
    if not np.ptp(response):
        raise FitError("The response does not vary; add records.")
    if len(classes) > MOST_CLASSES:
        raise FitError(
            f"The response has {len(classes):,} ordered classes; merge them into at most "
            f"{MOST_CLASSES}, or treat it as a count or as continuous."
        )
    model: Likelihood
    if classes.size:
        model = ProportionalOdds(matrix, np.searchsorted(classes, response), weights)
    else:
        first = POISSON if family == NEGATIVE_BINOMIAL else family
        model = ExponentialFamily(matrix, response, weights, first)
    is_slope = np.r_[np.zeros(model.n_intercepts), np.ones(n_columns)]
    if start is None:
        start = np.r_[model.intercepts(), np.zeros(n_columns)]
    with np.errstate(all="ignore"):
        minimum = _minimise(model, start, ridge * is_slope, lasso * is_slope)
        if family == NEGATIVE_BINOMIAL and isinstance(model, ExponentialFamily):
            model, minimum = _fit_theta(model, minimum[0], ridge * is_slope, lasso * is_slope)
        coefficients, converged, escape = minimum
        used = (coefficients != 0) | (is_slope == 0) | (not lasso)
        information = model.information(coefficients)[np.ix_(used, used)]
        inverse = _inverse(information + np.diag(ridge * is_slope[used]))
        count = float(used.sum() - ridge * is_slope[used] @ np.diag(inverse))
        dispersion = np.nan
        if isinstance(model, ExponentialFamily) and n_rows > count:
            dispersion = model.pearson(coefficients) / (n_rows - count)
        has_likelihood = family != QUASIPOISSON and (weights == 1).all()
        log_likelihood = model.log_likelihood(coefficients) if has_likelihood else np.nan
        deviance = model.deviance(coefficients)
    covariance = inverse * (dispersion if family in SCALED_FAMILIES else 1)
    return Regression(
        family=family,
        coefficients=coefficients,
        covariance=np.full((len(is_slope), len(is_slope)), np.nan) if lasso else covariance,
        log_likelihood=log_likelihood,
        deviance=deviance,
        n_rows=n_rows,
        n_coefficients=count,
        dispersion=dispersion,
        theta=getattr(model, "theta", np.inf),
        converged=converged,
        escape=escape,
        classes=classes,
    )


_Minimum = tuple[Floats, bool, Floats]


def _minimise(model: Likelihood, start: Floats, ridge: Floats, lasso: Floats) -> _Minimum:
    """Run Newton's method, for the coefficients, whether they converged, and any `escape`.

    Under separation every Newton step moves some row's link by 1 or more, however little it gains
    (a shorter step would prove that a maximum exists), which tells it from slow convergence.
    """

    def objective(at: Floats) -> float:
        return float(model.deviance(at) / 2 + ridge @ at**2 / 2 + lasso @ np.abs(at))

    def derivatives(at: Floats) -> tuple[Floats, Floats]:
        gradient, information = model.derivatives(at)
        return gradient + ridge * at, information + np.diag(ridge + 1e-10 * lasso.any())

    def propose(at: Floats, gradient: Floats, information: Floats) -> Floats:
        if not lasso.any():
            return -_inverse(information) @ gradient
        from sdm_engine.kernels.lasso import descend

        return descend(information, gradient, at, lasso, 1e-16 * size, 5000) - at

    is_gaussian = getattr(model, "name", "") == GAUSSIAN
    can_separate = not (is_gaussian or ridge.any() or lasso.any())
    # Gains are relative to the size. A measurement's deviance has units, and can fall to 0.
    size = least = objective(start) if is_gaussian else 1.0
    for step in newton.steps(objective, derivatives, start, propose=propose, least_size=least):
        size = max(step.value, least)
        slopes = step.change[model.n_intercepts :]
        is_flat = step.gain < max(1e-8, 1e-12 * size)
        if can_separate and is_flat and np.ptp(model.matrix @ slopes) > 0.5:
            return step.at, False, slopes
        if step.gain <= 1e-13 * size:
            return step.end, True, np.empty(0)
    return step.at, step.gain < 1e-7 * size, np.empty(0)


def _inverse(information: Floats) -> Floats:
    """Invert after scaling, so that the units of the columns do not matter."""
    scale = 1 / np.sqrt(np.maximum(np.diag(information), 1e-300))
    scales = np.outer(scale, scale)
    return np.linalg.pinv(information * scales, 1e-15, hermitian=True) * scales


def _fit_theta(
    poisson: ExponentialFamily, at: Floats, ridge: Floats, lasso: Floats
) -> tuple[ExponentialFamily, _Minimum]:
    """Estimate θ and the coefficients in turn (Venables & Ripley 2002, section 7.4)."""
    from scipy.optimize import minimize_scalar

    def model_at(log_theta: float) -> ExponentialFamily:
        return replace(poisson, name=NEGATIVE_BINOMIAL, theta=np.exp(log_theta))

    def loss(log_theta: float, coefficients: Floats) -> float:
        return -model_at(log_theta).log_likelihood(coefficients)

    for _ in range(_MOST_ROUNDS):
        best = minimize_scalar(loss, bounds=_LOG_THETAS, args=(at,), options={"xatol": 1e-7})
        at, converged, escape = _minimise(model_at(best.x), at, ridge, lasso)
        if abs(best.fun - loss(best.x, at)) < 1e-9 * (1 + abs(best.fun)):
            return model_at(best.x), (at, converged, escape)
    return model_at(best.x), (at, False, escape)
