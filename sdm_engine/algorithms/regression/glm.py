"""Generalised linear models (McCullagh & Nelder 1989), with terms that the user may choose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.common.likelihood import FitLikelihood, presence_likelihood
from sdm_engine.algorithms.regression.estimation import Regression, regress
from sdm_engine.algorithms.regression.glm_design import (
    ModelMatrix,
    TermInputs,
    Terms,
    independent,
    terms_within,
    typed_terms,
)
from sdm_engine.algorithms.regression.glm_findings import coefficient_findings, fit_finding
from sdm_engine.algorithms.regression.glm_selection import (
    CRITERIA,
    Search,
    inner_splits,
    tuned_penalty,
)
from sdm_engine.algorithms.regression.likelihoods import (
    FAMILIES,
    GAUSSIAN,
    LINKS,
    NEGATIVE_BINOMIAL,
    POISSON,
    QUASIPOISSON,
)
from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import option
from sdm_engine.data.sample import COUNT, RESPONSE_TYPES, Sample
from sdm_engine.predictors.additive import Additive
from sdm_engine.prepare.folds.designs import Split

_WEAK_RIDGE = 0.05
# Twice the gain in log likelihood at P = 0.05, for one parameter on its boundary.
_OVERDISPERSED = 2.7055


@dataclass(frozen=True)
class Glm(Algorithm):
    """Fit a regression with a hump-shaped response to each variable, or with your own terms.

    Its smooth responses transfer well to other climates. It takes presences, counts, ordered
    classes and measurements, and the report gives its equation with standard errors.
    """

    name = "glm"
    title = "GLM (generalised linear model)"
    paper = "McCullagh & Nelder 1989"
    family = REGRESSION
    libraries = ("statsmodels.genmod.families", "scipy.special")
    response_types = RESPONSE_TYPES
    least_records = 5
    has_likelihood = True

    degree: int = option(
        2, "Degree", "1: straight lines; 2: humps; 3: skewed humps.", low=1, high=3
    )
    ridge: float = option(
        _WEAK_RIDGE,
        "Ridge penalty",
        "Keeps the fit finite where variables are collinear or separate the classes. 0 gives the "
        "plain maximum-likelihood fit.",
        low=0,
        high=1000,
        advanced=True,
    )
    terms: str = option(
        "",
        "Terms, instead of the degree",
        "Such as: bio1 + bio1^2 + log10(bio12) + bio1:bio12 + factor(soil). a * b is a + b + a:b. "
        "Put other arithmetic in I(), and a name with spaces in double quotes.",
    )
    counts: str = option(
        "auto",
        "Distribution of counts",
        "auto: negative binomial if the counts are overdispersed, else Poisson.",
        choices=("auto", POISSON, QUASIPOISSON, NEGATIVE_BINOMIAL),
        advanced=True,
    )
    selection: str = option(
        "none",
        "Selection of terms",
        "aic, bic, f, chi2: stepwise, which needs absences and overstates the evidence for the "
        "terms that it keeps; cross: the step that predicts best in cross-validation.",
        choices=("none", *CRITERIA, "cross"),
        advanced=True,
    )
    direction: str = option(
        "both",
        "Direction of selection",
        "backward starts with every term; forward and both start with none.",
        choices=("both", "forward", "backward"),
        advanced=True,
    )
    hierarchy: bool = option(
        True,
        "Keep the hierarchy of terms",
        "A power or an interaction is selected only together with its lower terms.",
        advanced=True,
    )
    p_enter: float = option(
        0.05,
        "P to enter, in tests",
        "When terms are selected by tests, one is added if its P is below this.",
        low=0,
        high=1,
        advanced=True,
    )
    p_remove: float = option(
        0.1,
        "P to remove, in tests",
        "When terms are selected by tests, one is dropped if its P is above this.",
        low=0,
        high=1,
        advanced=True,
    )
    lasso: float = option(
        0.0,
        "Lasso penalty",
        "Shrinks weak terms to exactly 0. The fit then has no standard errors.",
        low=0,
        high=1_000_000,
        advanced=True,
    )
    choose_penalty: str = option(
        "none",
        "Choose a penalty by cross-validation",
        "The chosen size replaces the one that is set for that penalty.",
        choices=("none", "ridge", "lasso"),
        advanced=True,
    )
    inner_folds: int = option(
        5,
        "Folds for choosing terms or a penalty",
        "They divide the training rows only, so the held-out scores stay honest.",
        low=2,
        high=20,
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.terms.strip():
            typed_terms(self.terms)
        by_tests = self.selection in ("f", "chi2") and self.direction == "both"
        if by_tests and self.p_enter > self.p_remove:
            raise InputError(
                f"P to enter ({self.p_enter}) is above P to remove ({self.p_remove}), so a "
                "term could enter and leave for ever; lower it."
            )

    def limited_to(self, variables: list[str], kept: Flags) -> Self:
        return replace(self, terms=terms_within(self.terms, variables, kept))

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        inputs = TermInputs(sample)
        typed = self.terms.strip()
        terms = tuple(inputs.typed(self.terms) if typed else inputs.polynomial(self.degree))
        notes: list[str] = []
        findings: list[Finding] = []
        splits: list[Split] = []
        if self.selection == "cross" or self.choose_penalty != "none":
            splits = inner_splits(sample, self.inner_folds, rng)
        if self.selection != "none":
            terms, note, finding = self._select_terms(inputs, terms, splits)
            notes, findings = [note], [finding]
        family = self.choose_family(inputs, terms, notes, findings)
        # A lasso on a measurement is in its standard deviations, so that its units do not matter.
        unit = float(sample.response.std()) if family == GAUSSIAN else 1.0
        ridge, lasso = self.ridge, self.lasso * unit
        if self.choose_penalty != "none":
            matrix = inputs.design(terms, full_rank=False)[0].matrix
            ridge, lasso, finding = tuned_penalty(
                sample, matrix, family, splits, self.choose_penalty, (ridge, lasso), lasso_unit=unit
            )
            findings.append(finding)
        design, fit, ridge = fitted_terms(inputs, terms, family, notes, ridge, lasso)
        tables = coefficient_findings(inputs, design, fit)
        tables += [fit_finding(sample, fit, ridge, lasso / unit), *findings]
        predictor = predictor_of(inputs, design, fit)
        n_slopes = fit.n_coefficients - fit.n_intercepts

        def likelihood() -> FitLikelihood:
            if sample.background:
                return presence_likelihood(sample, predictor, n_slopes)
            return fit.likelihood

        return Fit(
            predictor,
            tuple(notes),
            tuple(tables),
            degrees_of_freedom=n_slopes,
            likelihood=likelihood,
        )

    def choose_family(
        self, inputs: TermInputs, terms: Terms, notes: list[str], findings: list[Finding]
    ) -> str:
        """Choose the error family; for counts, by a likelihood-ratio test of overdispersion."""
        sample = inputs.sample
        if sample.response_type != COUNT:
            return FAMILIES[sample.response_type]
        if self.counts not in ("auto", POISSON):
            return self.counts
        matrix = inputs.design(terms, full_rank=False)[0].matrix
        poisson, negative_binomial = (
            regress(matrix, sample.response, family, ridge=_WEAK_RIDGE)
            for family in (POISSON, NEGATIVE_BINOMIAL)
        )
        ratio = max(2 * (negative_binomial.log_likelihood - poisson.log_likelihood), 0.0)
        rows = (
            ("Dispersion of the Poisson model", poisson.dispersion),
            (f"Likelihood ratio (overdispersed above {_OVERDISPERSED:.2f})", ratio),
        )
        findings.append(Finding("Overdispersion", ("Measure", "Value"), rows))
        if ratio <= _OVERDISPERSED:
            return POISSON
        message = f"The counts are overdispersed (dispersion {poisson.dispersion:.3g})"
        if self.counts == POISSON:
            notes.append(f"{message}, so the standard errors are too small; use negative_binomial.")
            return POISSON
        notes.append(f"{message}, so the model is negative binomial.")
        return NEGATIVE_BINOMIAL

    def _select_terms(
        self, inputs: TermInputs, terms: Terms, splits: list[Split]
    ) -> tuple[Terms, str, Finding]:
        family = self.choose_family(inputs, terms, notes=[], findings=[])
        search = Search(inputs, terms, family, self.direction, self.hierarchy)
        if self.selection == "cross":
            path = search.cross_selection(splits, self.ridge or _WEAK_RIDGE)
            chosen = max(path, key=lambda step: (step.value, -len(step.terms)))
            title = "Cross-selection"
            measure = "Held-out share explained" if inputs.sample.is_quantity else "Held-out AUC"
        else:
            path = search.stepwise(self.selection, self.p_enter, self.p_remove)
            chosen = path[-1]
            title, measure = "Stepwise selection", CRITERIA[self.selection]
            measure = f"P of the {measure}" if self.selection in ("f", "chi2") else measure
        rows = tuple((step.move, step.value, "chosen" if step is chosen else "") for step in path)
        note = (
            f"{title} kept {len(chosen.terms)} of {len(terms)} terms, so the coefficients are "
            "biased away from 0 and their standard errors and P values are too small; prefer "
            "terms chosen from the species' ecology."
        )
        return chosen.terms, note, Finding(title, ("Step", measure, ""), rows)


def fitted_terms(
    inputs: TermInputs,
    terms: Terms,
    family: str,
    notes: list[str],
    ridge: float = 0,
    lasso: float = 0,
) -> tuple[ModelMatrix, Regression, float]:
    """Fit terms, and return the design, the fit and the ridge, which separation can turn on."""
    sample = inputs.sample
    data = sample.response, family, sample.fit_weights
    design, aliased = inputs.design(terms, full_rank=not (ridge or lasso))
    fit = regress(design.matrix, *data, ridge=ridge, lasso=lasso)
    if separating := _separating_terms(inputs, design, fit, penalised=bool(ridge or lasso)):
        if not (ridge or lasso):
            ridge, aliased = _WEAK_RIDGE, []
            design = inputs.design(terms, full_rank=False)[0]
            fit = regress(design.matrix, *data, ridge=ridge)
        penalty = "the lasso" if lasso else f"a ridge penalty of {ridge:.3g}"
        notes.append(
            f"Separation: some rows are predicted perfectly by {listing(separating)}, so only "
            f"{penalty} keeps the coefficients finite; to interpret them, merge rare classes or "
            "use fewer terms."
        )
    if aliased:
        notes.append(inputs.aliased_note(aliased))
    if not fit.converged:
        notes.append("The fit did not converge; raise the ridge penalty.")
    return design, fit, ridge


def _separating_terms(
    inputs: TermInputs, design: ModelMatrix, fit: Regression, penalised: bool
) -> list[str]:
    """The terms whose coefficients would be infinite without a penalty."""
    sample = inputs.sample
    kept = np.ones(len(design.columns), bool)
    if fit.family == GAUSSIAN:
        return []
    if penalised:
        kept = independent(design.matrix)
        if len(sample) <= kept.sum() + 1:
            return ["as many coefficients as there are rows"]
        family = POISSON if sample.response_type == COUNT else fit.family
        start = fit.coefficients if kept.all() and family == fit.family else None
        data = design.matrix[:, kept], sample.response, family, sample.fit_weights
        fit = regress(*data, start=start)
    if not fit.separated:
        return []
    growth = np.abs(fit.escape) * np.ptp(design.matrix[:, kept], axis=0)
    columns = np.flatnonzero(kept)[growth > 0.01 * growth.max()]
    return list(dict.fromkeys(inputs.label(design.terms[index]) for index in columns))


def predictor_of(inputs: TermInputs, design: ModelMatrix, fit: Regression) -> Additive:
    intercepts = fit.coefficients[: fit.n_intercepts]
    of_link = np.r_[0, fit.n_intercepts : len(fit.coefficients)]
    covariance = fit.covariance[np.ix_(of_link, of_link)]
    return Additive(
        basis=design.basis,
        coefficients=fit.slopes.copy(),
        intercept=float(intercepts[0]),
        link=LINKS[fit.family],
        covariance=covariance if np.isfinite(covariance).all() else np.empty((0, 0)),
        derived=tuple(inputs.derived),
        classes=fit.classes,
        offsets=intercepts - intercepts[0] if fit.classes.size else np.empty(0),
    )
