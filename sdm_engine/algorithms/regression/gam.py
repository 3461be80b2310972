"""Generalised additive models (Hastie & Tibshirani 1990; Wood 2017)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.regression.scoring import LINKS, PenalisedFit, estimate
from sdm_engine.algorithms.regression.smoothness import (
    bruto,
    by_degrees_of_freedom,
    by_marginal_likelihood,
    coefficient_slices,
    penalties_at,
)
from sdm_engine.algorithms.regression.smooths import (
    Smooth,
    class_effects,
    natural_spline,
    penalised_spline,
)
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.basis import Basis

# A probability within 1e-13 of 0 or 1.
_CERTAIN_LINK = 30.0


@dataclass(frozen=True)
class Gam(Algorithm):
    """Fit a smooth curve of any shape to each variable, and add the curves up.

    It follows skewed responses and plateaus that a GLM cannot.
    """

    name = "gam"
    title = "GAM (generalised additive model)"
    paper = "Wood 2017"
    family = REGRESSION
    libraries = ("pygam", "scipy.linalg")
    response_types = tuple(LINKS)
    least_records = 10

    smoothness: str = option(
        "automatic",
        "Smoothness",
        "automatic: each curve bends as much as the data support. fixed: smoothing splines with "
        "the degrees of freedom below. bruto: each variable is left out, straight or curved, by "
        "generalised cross-validation. unpenalised: natural splines with the degrees of freedom "
        "below, as in a GLM.",
        choices=("automatic", "fixed", "bruto", "unpenalised"),
    )
    degrees_of_freedom: int = option(
        3,
        "Degrees of freedom of each curve",
        "For fixed and unpenalised smoothness. 1 is a straight line.",
        low=1,
        high=20,
    )
    splines: int = option(
        10,
        "Splines for each variable",
        "A curve has fewer degrees of freedom than splines.",
        low=5,
        high=40,
        advanced=True,
    )
    smoothing: float = option(
        0.1,
        "Smoothing",
        "What automatic smoothness assumes where the data say little. Higher values give "
        "straighter curves.",
        low=1e-4,
        high=1e6,
        advanced=True,
    )
    ridge: float = option(
        0.01,
        "Ridge penalty",
        "Keeps penalised curves finite where variables are collinear or separate the classes.",
        low=1e-6,
        high=1000,
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothness == "fixed" and self.degrees_of_freedom > self.splines - 2:
            raise InputError(
                f"{self.splines} splines are too few for {self.degrees_of_freedom} degrees of "
                f"freedom; use at least {self.degrees_of_freedom + 2}."
            )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        smooths = [self._smooth(sample, variable) for variable in range(len(sample.variables))]
        dfs = [float(self.degrees_of_freedom)] * len(smooths)
        design, means = _design(smooths, sample)
        if self.smoothness == "bruto":
            dfs = bruto(smooths, design, sample.response, sample.fit_weights)
            if not any(dfs):
                raise FitError("BRUTO left out every variable; add records or other variables.")
            smooths = [smooth for smooth, df in zip(smooths, dfs, strict=True) if df]
            dfs = [df for df in dfs if df]
            design, means = _design(smooths, sample)
        start = penalties_at(smooths, [self.smoothing] * len(smooths))
        notes = []
        if self.smoothness == "unpenalised":
            if len(design) >= len(sample):
                raise FitError(
                    f"{len(sample)} rows cannot support {len(design)} coefficients; "
                    "use automatic smoothness or fewer variables."
                )
            fitted = estimate(design, sample, start, tolerance=1e-9)
            largest_link = np.abs(fitted.coefficients @ design).max()
            if not sample.is_quantity and largest_link > _CERTAIN_LINK:
                notes.append(
                    "Some fitted probabilities are 0 or 1, so the curves may be arbitrarily steep; "
                    "use automatic smoothness."
                )
        elif self.smoothness == "automatic":
            retune = by_marginal_likelihood(smooths, self.smoothing)
            fitted = estimate(design, sample, start, retune, tolerance=1e-3)
        else:
            fitted = estimate(design, sample, start, by_degrees_of_freedom(smooths, dfs))
        if not fitted.converged:
            notes.append("The fit did not converge; use smoother curves or fewer variables.")
        return Fit(
            _exported(smooths, means, fitted, LINKS[sample.response_type]),
            tuple(notes),
            (self._finding(sample, smooths, dfs, fitted),),
            degrees_of_freedom=float(fitted.degrees_of_freedom[1:].sum()),
        )

    def _smooth(self, sample: Sample, variable: int) -> Smooth:
        penalised = self.smoothness != "unpenalised"
        if sample.variables[variable].categorical:
            return class_effects(sample, variable, penalised)
        if penalised:
            return penalised_spline(sample, variable, self.splines, self.ridge)
        return natural_spline(sample, variable, self.degrees_of_freedom)

    def _finding(
        self, sample: Sample, smooths: list[Smooth], dfs: list[float], fitted: PenalisedFit
    ) -> Finding:
        """Tabulate the df. Effective df fall short where correlated variables share a shape."""
        shares = fitted.degrees_of_freedom
        table = np.zeros((len(sample.variables), 2))
        for smooth, columns, df in zip(smooths, coefficient_slices(smooths), dfs, strict=True):
            given = df if smooth.roughness.any() else len(smooth.terms) - 1
            table[smooth.variable] = shares[columns].sum(), given
        width = 2 if self.smoothness in ("fixed", "bruto") else 1
        rows = zip(sample.names, table[:, :width].tolist(), strict=True)
        return Finding(
            "Degrees of freedom",
            ("Variable", "Effective df", "Df given")[: width + 1],
            tuple((name, *values) for name, values in rows),
        )


def _design(smooths: list[Smooth], sample: Sample) -> tuple[Floats, Floats]:
    """The centred design (coefficients, rows) with an intercept, and the means subtracted."""
    columns = np.vstack([np.ones(len(sample)), *(smooth.columns(sample) for smooth in smooths)])
    means = np.r_[0, columns[1:] @ sample.fit_weights / sample.fit_weights.sum()]
    columns -= means[:, None]
    return columns, means


def _exported(smooths: list[Smooth], means: Floats, fitted: PenalisedFit, link: str) -> Additive:
    from scipy.linalg import block_diag

    to_terms = block_diag(1, *(smooth.transform.T for smooth in smooths))
    to_terms[0] -= means
    coefficients = to_terms @ fitted.coefficients
    basis = Basis.of(item for smooth in smooths for item in smooth.terms)
    covariance = to_terms @ fitted.covariance @ to_terms.T
    return Additive(basis, coefficients[1:].copy(), float(coefficients[0]), link, covariance)
