"""Regression of a measurement whose errors are correlated in space."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import ERRORS_TITLE, REGRESSION, Algorithm, Finding, Fit
from sdm_engine.algorithms.regression.estimation import Regression
from sdm_engine.algorithms.regression.glm import Glm
from sdm_engine.algorithms.regression.glm_design import TermInputs, terms_within, typed_terms
from sdm_engine.algorithms.regression.glm_findings import coefficient_findings
from sdm_engine.algorithms.regression.likelihoods import GAUSSIAN
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.data.places import Places
from sdm_engine.data.sample import CONTINUOUS, Sample
from sdm_engine.predictors.additive import Additive

_DEGREE, _TERMS = Glm.settings()["degree"], Glm.settings()["terms"]
_SPARE_ROWS = 5


class Whitened(NamedTuple):
    """A least-squares fit to data whose errors were made independent.

    `root` is the triangular factor of (design, response). `log_determinant` is that of the
    errors' covariance for a variance of 1.
    """

    root: Floats
    log_determinant: float
    n_rows: int

    @classmethod
    def of(cls, data: Floats, log_determinant: float) -> "Whitened":
        return cls(np.linalg.qr(data, mode="r"), float(log_determinant), len(data))

    @property
    def squares(self) -> float:
        return max(float(self.root[-1, -1] ** 2), 1e-300)

    def deviance(self, restricted: bool = False) -> float:
        """-2 × the log likelihood at the best coefficients and variance."""
        count = self.n_rows - restricted * (len(self.root) - 1)
        design = 2 * np.log(np.abs(np.diag(self.root)[:-1])).sum() if restricted else 0.0
        fit = count * (np.log(2 * np.pi * self.squares / count) + 1)
        return float(fit + self.log_determinant + design)


class ErrorStructure(NamedTuple):
    """The best error structure, with the rows of its table and any notes."""

    whitened: Whitened
    measures: dict[str, float]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CorrelatedErrors(Algorithm):
    """A regression whose estimates allow for correlated errors. Scores take the errors as 0."""

    family = REGRESSION
    response_types = (CONTINUOUS,)
    least_records = 20
    most_rows: ClassVar[int]
    beyond_limit: ClassVar[str]

    degree: int = option(_DEGREE.default, _DEGREE.label, _DEGREE.help, low=1, high=_DEGREE.high)
    terms: str = option("", _TERMS.label, _TERMS.help)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.terms.strip():
            typed_terms(self.terms)

    def limited_to(self, variables: list[str], kept: Flags) -> Self:
        return replace(self, terms=terms_within(self.terms, variables, kept))

    @abstractmethod
    def errors(self, places: Places, data: Floats) -> ErrorStructure:
        """Fit the errors' structure. `data` has the columns: ones, the terms, the response."""

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        places = self._places(sample)
        inputs = TermInputs(sample)
        terms = inputs.typed(self.terms) if self.terms.strip() else inputs.polynomial(self.degree)
        design, aliased = inputs.design(terms, full_rank=True)
        count = len(design.columns) + 1
        if (residual_df := len(sample) - count) < _SPARE_ROWS:
            raise FitError(
                f"{len(sample)} rows cannot support {count} coefficients and their errors; add "
                "records or use fewer terms."
            )
        data = np.column_stack([np.ones(len(sample)), design.matrix, sample.response])
        whitened, measures, notes = self.errors(places, data)
        inverse = np.linalg.inv(whitened.root[:-1, :-1])
        variance = whitened.squares / residual_df
        fit = Regression(
            family=GAUSSIAN,
            coefficients=inverse @ whitened.root[:-1, -1],
            covariance=variance * inverse @ inverse.T,
            log_likelihood=-whitened.deviance() / 2,
            deviance=whitened.squares,
            n_rows=len(sample),
            n_coefficients=count,
            dispersion=variance,
            theta=np.nan,
            converged=True,
            escape=np.empty(0),
        )
        rows = (*measures.items(), ("Standard deviation", variance**0.5))
        table = Finding(ERRORS_TITLE, ("Measure", "Value"), rows)
        if aliased:
            notes += (inputs.aliased_note(aliased),)
        intercept, slopes = float(fit.coefficients[0]), fit.slopes.copy()
        derived = tuple(inputs.derived)
        predictor = Additive(design.basis, slopes, intercept, "identity", fit.covariance, derived)
        findings = (*coefficient_findings(inputs, design, fit), table)
        return Fit(predictor, notes, findings, degrees_of_freedom=count - 1)

    def _places(self, sample: Sample) -> Places:
        if len(sample) > self.most_rows:
            raise FitError(
                f"It takes at most {self.most_rows:,} rows, and there are {len(sample):,}; "
                f"{self.beyond_limit}."
            )
        places = None if sample.points is None else Places.of(sample.points)
        if places is None or not places.known.all() or len(places.spread_out(3)) < 3:
            raise FitError(
                "It needs coordinates for every row, at 3 places or more; add them, or use glm."
            )
        return places
