"""Candidate GLMs, weighted by an information criterion (Burnham & Anderson 2002)."""

import re
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.regression.estimation import Regression
from sdm_engine.algorithms.regression.glm import Glm, fitted_terms, predictor_of
from sdm_engine.algorithms.regression.glm_design import (
    Product,
    TermInputs,
    Terms,
    contains,
    typed_terms,
)
from sdm_engine.algorithms.regression.glm_findings import coefficient_findings
from sdm_engine.algorithms.regression.likelihoods import NEGATIVE_BINOMIAL, POISSON
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import option
from sdm_engine.data.sample import RESPONSE_TYPES, Sample
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.blend import Blend, Part
from sdm_engine.predictors.expression import VARIABLE

MOST_MODELS = 1024
MODELS_TITLE, VARIABLES_TITLE = "Candidate models", "Summed weights"

_CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}
_INTERCEPT = "1"
# Models that together weigh less than this cannot move a float32 probability, and are not stored.
_NEGLIGIBLE = 1e-8

_ByCriterion = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class _Candidate:
    label: str
    variables: set[int]
    predictor: Additive
    fit: Regression
    terms: Terms


@dataclass(frozen=True)
class Candidates(Algorithm):
    """Compare several GLMs by AIC, AICc and BIC, and average their predictions by the weights.

    Use it when you are unsure which variables belong, instead of stepwise selection. It needs
    absences, counts or measurements. Each test fold estimates the weights again.
    """

    name = "candidates"
    title = "candidate GLMs and their average"
    family = REGRESSION
    libraries = Glm.libraries
    response_types = RESPONSE_TYPES
    least_records = Glm.least_records

    models: str = option(
        "",
        "Candidate models",
        "The terms of each, as for a GLM, separated by semicolons. 1 is the model with no terms. "
        "Such as: bio1 + bio1^2; bio1 + log10(bio12); 1",
    )
    subsets: str = option(
        "",
        "Or every subset of these terms",
        "Such as: bio1 + bio1^2 + bio12. A power or an interaction comes only with those of its "
        "lower terms that are listed. With neither setting, each variable is one term.",
    )
    most_terms: int = option(0, "Most terms in a subset", "0 sets no limit.", low=0, high=100)
    criterion: str = option(
        "aicc",
        "Criterion of the average",
        "aicc is aic corrected for small samples; bic favours fewer terms.",
        choices=_CRITERIA,
    )
    counts: str = option(
        "auto",
        "Distribution of counts",
        "auto: negative binomial if the counts are overdispersed with all the terms, else Poisson.",
        choices=("auto", POISSON, NEGATIVE_BINOMIAL),
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._typed and (self.subsets.strip() or self.most_terms):
            raise InputError("Both candidate models and subsets are set; give one or the other.")
        if len(self._typed) > MOST_MODELS:
            raise InputError(f"There are {len(self._typed):,} models; give at most {MOST_MODELS}.")
        for text in (*self._typed, self.subsets.strip()):
            if text not in ("", _INTERCEPT):
                typed_terms(text)

    @property
    def _typed(self) -> list[str]:
        """The text of each model. A semicolon within quotes is part of a name."""
        texts = re.findall(r"""(?:"[^"]*"|'[^']*'|`[^`]*`|[^;\n])+""", self.models)
        return [text.strip() for text in texts if text.strip()]

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        if sample.background or (sample.weights != 1).any():
            raise FitError(
                "AIC and BIC are not valid with background or weighted rows; give absences, or "
                "compare GLMs by their held-out scores."
            )
        inputs = TermInputs(sample)
        sets = self._term_sets(inputs)
        notes: list[str] = []
        findings: list[Finding] = []
        all_terms = tuple(dict.fromkeys(item for terms in sets for item in terms))
        # One family for all, or their likelihoods would differ by more than their terms.
        family = Glm(counts=self.counts).choose_family(inputs, all_terms, notes, findings)
        models = self._fit_each(inputs, sets, family, notes)
        values = {k: np.array([getattr(item.fit, k) for item in models]) for k in _CRITERIA}
        weights = {k: criterion_weights(column) for k, column in values.items()}
        shares = weights[self.criterion]
        order = np.argsort(values[self.criterion], kind="stable")
        kept = order[np.cumsum(shares[order][::-1])[::-1] > _NEGLIGIBLE]
        everything = np.arange(len(sample.variables), dtype=np.int64)
        parts = tuple(Part(models[i].predictor, everything, None, float(shares[i])) for i in kept)
        best = models[order[0]]
        design = fitted_terms(inputs, best.terms, family, notes=[])[0]
        tables = [
            self._models_finding(models, values, weights),
            _weights_finding(sample.names, models, weights),
        ]
        for table in coefficient_findings(inputs, design, best.fit):
            tables.append(replace(table, title=f"{table.title} of the best candidate alone"))
        largest = max(item.fit.n_coefficients - item.fit.n_intercepts for item in models)
        average = Blend(parts, rivals=True)
        return Fit(average, tuple(notes), (*tables, *findings), degrees_of_freedom=largest)

    def _term_sets(self, inputs: TermInputs) -> list[Terms]:
        if not self._typed:
            terms = inputs.typed(self.subsets) if self.subsets.strip() else inputs.polynomial(1)
            return _subsets(terms, self.most_terms or len(terms))
        sets: dict[frozenset[Product], Terms] = {}
        for text in self._typed:
            typed = () if text == _INTERCEPT else tuple(inputs.typed(text))
            if frozenset(typed) in sets:
                raise FitError(
                    f"The model '{text}' is given twice, which would double its weight; remove one."
                )
            sets[frozenset(typed)] = typed
        return list(sets.values())

    def _fit_each(
        self, inputs: TermInputs, sets: list[Terms], family: str, notes: list[str]
    ) -> list[_Candidate]:
        models, troubles = [], []
        for terms in sets:
            label = " + ".join(map(inputs.label, terms)) or _INTERCEPT
            messages: list[str] = []
            try:
                design, fit, _ = fitted_terms(inputs, terms, family, messages)
                if not np.isfinite(getattr(fit, self.criterion)):
                    raise FitError("The rows are too few for its criterion; use fewer terms.")
            except FitError as error:
                messages = [f"It is left out. {error}"]
            else:
                predictor = predictor_of(inputs, design, fit)
                variables = _variables_used(inputs, terms)
                models.append(_Candidate(label, variables, predictor, fit, terms))
            troubles += [f"'{label}': {text}" for text in messages[:1]]
        if not models:
            raise FitError(f"No candidate could be fitted, such as {troubles[0]}")
        if troubles:
            notes.append(
                f"{len(troubles)} of the {len(sets)} candidates had trouble, such as {troubles[0]}"
            )
        return models

    def _models_finding(
        self, models: list[_Candidate], values: _ByCriterion, weights: _ByCriterion
    ) -> Finding:
        chosen = values[self.criterion]
        columns = {
            "Parameters": np.array([item.fit.n_parameters for item in models]),
            "Log likelihood": np.array([item.fit.log_likelihood for item in models]),
            **{name: values[key] for key, name in _CRITERIA.items()},
            f"Delta {_CRITERIA[self.criterion]}": chosen - chosen.min(),
            **{f"{name} weight": weights[key] for key, name in _CRITERIA.items()},
        }
        numbers = np.column_stack(list(columns.values())).tolist()
        rows = tuple((models[i].label, *numbers[i]) for i in np.argsort(chosen, kind="stable"))
        return Finding(MODELS_TITLE, ("Terms", *columns), rows)


def criterion_weights(values: Floats) -> Floats:
    """Akaike weights: exp(-Δ / 2), scaled to sum to 1. A model with no value has no weight."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(values), np.nan)
    support = np.exp((values[known].min() - np.where(known, values, np.inf)) / 2)
    return support / support.sum()


def _subsets(terms: list[Product], most: int) -> list[Terms]:
    """List the hierarchical subsets, lowest terms first, so that too many are noticed early."""
    sets: list[Terms] = [()]
    for item in sorted(terms, key=lambda product: sum(factor.power for factor in product)):
        needed = {lower for lower in terms if contains(item, lower)}
        sets += [(*old, item) for old in sets if len(old) < most and needed.issubset(old)]
        if len(sets) > MOST_MODELS:
            raise FitError(
                f"The {len(terms)} terms have more than {MOST_MODELS:,} subsets; give fewer "
                "terms, or set the most terms in a subset."
            )
    return [tuple(sorted(subset, key=terms.index)) for subset in sets]


def _variables_used(inputs: TermInputs, terms: Terms) -> set[int]:
    """The variables that the terms use, also inside logarithms and other derived values."""
    count = len(inputs.sample.variables)
    used = {factor.variable for item in terms for factor in item}
    for derived in [inputs.derived[index - count] for index in used if index >= count]:
        steps = zip(derived.steps, derived.values, strict=True)
        used |= {int(value) for step, value in steps if step == VARIABLE}
    return used


def _weights_finding(names: list[str], models: list[_Candidate], weights: _ByCriterion) -> Finding:
    rows: list[tuple[str | float, ...]] = []
    for index, name in enumerate(names):
        uses = np.array([index in item.variables for item in models])
        rows.append((name, float(uses.sum()), *(float(w[uses].sum()) for w in weights.values())))
    header = ("Variable", "Models", *(f"{name} weight" for name in _CRITERIA.values()))
    return Finding(VARIABLES_TITLE, header, tuple(rows))
