"""A fitted GLM as tables: its coefficients in original units, its equation and its fit."""

from itertools import pairwise

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.algorithms.regression.estimation import SCALED_FAMILIES, Regression, regress
from sdm_engine.algorithms.regression.glm_design import ModelMatrix, TermInputs
from sdm_engine.algorithms.regression.likelihoods import GAUSSIAN, LINKS, ExponentialFamily
from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample


def in_original_units(design: ModelMatrix, fit: Regression) -> tuple[Floats, Floats]:
    """The coefficients and their covariance, for variables that are neither centred nor scaled."""
    count = fit.n_intercepts
    one_intercept = design.to_original_units()
    change = np.eye(len(fit.coefficients))
    change[:count, count:], change[count:, count:] = one_intercept[0, 1:], one_intercept[1:, 1:]
    return change @ fit.coefficients, change @ fit.covariance @ change.T


def coefficient_findings(inputs: TermInputs, design: ModelMatrix, fit: Regression) -> list[Finding]:
    """The tables of coefficients and, except for ordered classes, of the equation."""
    estimates, covariance = in_original_units(design, fit)
    labels = [inputs.label(column, classes=True) for column in design.columns]
    findings = []
    if fit.classes.size:
        # Cutpoints, as in logit P(class <= j) = cutpoint - slopes · x.
        estimates[: fit.n_intercepts] *= -1
        intercepts = [f"Cutpoint {low:g}|{high:g}" for low, high in pairwise(fit.classes)]
    else:
        intercepts = ["Intercept"]
        text = f"{estimates[0]:.12g}" + "".join(
            f" {'-' if value < 0 else '+'} {abs(value):.12g} * {label}"
            for value, label in zip(estimates[1:], labels, strict=True)
            if value
        )
        findings.append(Finding("Equation", ("Link", "Equation"), ((LINKS[fit.family], text),)))
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.diag(covariance))
        ratios = estimates / errors
    numbers = np.column_stack([estimates, errors, ratios, fit.p_values(ratios)]).tolist()
    rows = tuple((label, *row) for label, row in zip(intercepts + labels, numbers, strict=True))
    error = "Nominal standard error" if inputs.sample.background else "Standard error"
    header = ("Term", "Estimate", error, "t" if fit.family in SCALED_FAMILIES else "z", "P")
    return [Finding("Coefficients", header, rows), *findings]


def fit_finding(sample: Sample, fit: Regression, ridge: float, lasso: float) -> Finding:
    """The table of goodness of fit, without the measures that are not valid for this fit."""
    null = _null_deviance(sample, fit)
    measures = {
        "Deviance": fit.deviance,
        "Null deviance": null,
        "Share of deviance explained": 1 - fit.deviance / null,
        "Effective coefficients" if ridge or lasso else "Coefficients": fit.n_coefficients,
        f"{sample.informative_rows.capitalize()} for each coefficient": (
            sample.n_informative / fit.n_coefficients
        ),
        "Ridge penalty": ridge or np.nan,
        "Lasso penalty": lasso or np.nan,
        "Theta": fit.theta,
    }
    if fit.family == GAUSSIAN:
        measures["Residual standard deviation"] = fit.dispersion**0.5
    elif LINKS[fit.family] == "log":
        measures["Dispersion"] = fit.dispersion
    if not sample.background:
        measures["Log likelihood"] = fit.log_likelihood
        measures |= {"AIC": fit.aic, "AICc": fit.aicc, "BIC": fit.bic}
    rows = [(name, float(value)) for name, value in measures.items() if np.isfinite(value)]
    return Finding("Fit", ("Measure", "Value"), (("Family", fit.family.replace("_", " ")), *rows))


def _null_deviance(sample: Sample, fit: Regression) -> float:
    """The deviance of the intercept alone, with the fit's own θ."""
    data = np.empty((len(sample), 0)), sample.response
    if fit.classes.size:
        return regress(*data, fit.family, sample.fit_weights).deviance
    null = ExponentialFamily(*data, sample.fit_weights, fit.family, fit.theta)
    return null.deviance(null.intercepts())
