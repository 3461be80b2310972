"""Multivariate adaptive regression splines (Friedman 1991), refitted as a GLM.

The terms are chosen by least squares and the GLM is fitted to them, as in Leathwick et al. (2005).
"""

import math
from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.regression.hinge_search import backward, forward
from sdm_engine.algorithms.regression.scoring import LINKS, estimate
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import CLASS, HINGE
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.basis import Basis, Factor, Term

# On terms of standardised variables. A hinge often covers only absences, and would go to infinity.
_RIDGE = 0.01


@dataclass(frozen=True)
class Mars(Algorithm):
    """Fit responses made of straight pieces, finding where they bend and which variables matter.

    It suits thresholds and plateaus, and gives an equation that can be read.
    """

    name = "mars"
    title = "MARS (multivariate adaptive regression splines)"
    paper = "Friedman 1991"
    family = REGRESSION
    response_types = tuple(LINKS)
    least_records = 10

    degree: int = option(
        1, "Variables in one term", "1: no interactions; 2: pairs of variables.", low=1, high=3
    )
    most_terms: int = option(
        20, "Most terms", "How far the model grows before pruning.", low=2, high=100, advanced=True
    )
    knot_cost: float = option(
        2.0,
        "Cost of a bend",
        "In degrees of freedom, and one more with interactions. Higher values prune more terms.",
        low=0,
        high=20,
        advanced=True,
    )

    def terms(self, sample: Sample) -> list[Term]:
        """Choose products of hinges or classes, by a forward pass and then pruning."""
        terms = forward(sample, self.degree, self.most_terms)
        terms = backward(sample, terms, self.knot_cost + (self.degree > 1)) if terms else []
        if not terms:
            raise FitError("No term predicts better than the mean; add records or other variables.")
        return terms

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        terms = self.terms(sample)
        basis = Basis.of(terms)
        design = np.vstack([np.ones(len(sample)), basis.expand(sample.columns)])
        fitted = estimate(design, sample, np.r_[0, np.full(len(terms), _RIDGE)])
        intercept, slopes = float(fitted.coefficients[0]), fitted.coefficients[1:].copy()
        predictor = Additive(basis, slopes, intercept, LINKS[sample.response_type])
        notes = () if fitted.converged else ("The fit did not converge; allow fewer terms.",)
        findings = (equation(predictor, terms, sample),)
        return Fit(predictor, notes, findings, degrees_of_freedom=len(terms))


def equation(predictor: Additive, terms: list[Term], sample: Sample) -> Finding:
    """The table of terms and their coefficients, in the variables' own units."""
    rows: list[tuple[str, float]] = [("Intercept", predictor.intercept)]
    for item, coefficient in zip(terms, predictor.coefficients, strict=True):
        text = " × ".join(_factor_text(factor, sample) for factor in item.factors)
        scale = math.prod(abs(factor.scale) for factor in item.factors)
        rows.append((text, float(coefficient * scale)))
    return Finding("Terms", ("Term", f"Coefficient ({predictor.link} link)"), tuple(rows))


def _factor_text(factor: Factor, sample: Sample) -> str:
    variable, origin = sample.variables[factor.variable], factor.origin
    if factor.shape == CLASS:
        return f"({variable.name} = {variable.class_name(origin)})"
    rising = f"{variable.name} {'+' if origin < 0 else '-'} {abs(origin):.6g}"
    if factor.shape != HINGE:
        return f"({rising})"
    return f"max(0, {rising})" if factor.scale > 0 else f"max(0, {origin:.6g} - {variable.name})"
