"""Choosing a GLM's terms step by step, and choosing a step or a penalty by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.algorithms.regression.estimation import Regression, regress
from sdm_engine.algorithms.regression.glm_design import TermInputs, Terms, contains
from sdm_engine.algorithms.regression.likelihoods import GAUSSIAN, POISSON, QUASIPOISSON
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.quantities import deviance
from sdm_engine.prepare.folds.designs import FoldOptions, Split, make_splits

CRITERIA = {"aic": "AIC", "bic": "BIC", "f": "F test", "chi2": "χ² test"}
MOST_CANDIDATES = 100


class SelectionStep(NamedTuple):
    """The model after a `move` such as "+ bio1", and the criterion or P value that chose it."""

    move: str
    terms: Terms
    value: float


@dataclass(frozen=True, eq=False)
class Search:
    """A search among models of the `candidates` terms, which compares their unpenalised fits.

    With `hierarchy`, a term is in a model only with those of its lower terms that are candidates.
    """

    inputs: TermInputs
    candidates: Terms
    family: str
    direction: str
    hierarchy: bool
    _fits: dict[Terms, Regression] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.candidates) > MOST_CANDIDATES:
            raise FitError(
                f"There are {len(self.candidates)} terms to select from; give at most "
                f"{MOST_CANDIDATES}, or use the lasso."
            )

    def fit(self, terms: Terms) -> Regression:
        if terms not in self._fits:
            sample = self.inputs.sample
            matrix = self.inputs.design(terms, full_rank=True)[0].matrix
            if len(sample) <= matrix.shape[1] + 1:
                raise FitError(
                    f"{len(sample)} rows cannot support all the terms at once; select forward."
                )
            self._fits[terms] = regress(matrix, sample.response, self.family, sample.fit_weights)
        return self._fits[terms]

    @property
    def start(self) -> Terms:
        return self.candidates if self.direction == "backward" else ()

    def moves(self, terms: Terms, adding: bool) -> Iterator[tuple[str, Terms]]:
        """The models that have one term more, or one fewer.

        A term brings its lower terms in with it: alone, the slope of a centred hump gains nothing.
        """
        absent = [item for item in self.candidates if item not in terms]
        for item in absent if adding else terms:
            if self.hierarchy and not adding and any(contains(other, item) for other in terms):
                continue
            lower = [other for other in absent if contains(item, other)]
            moved = [*lower, item] if self.hierarchy and adding else [item]
            changed = tuple(t for t in self.candidates if (t in terms) != (t in moved))
            try:
                self.fit(changed)
            except FitError:  # more coefficients than rows
                continue
            sign = "+" if adding else "-"
            yield " ".join(f"{sign} {self.inputs.label(term)}" for term in moved), changed

    def stepwise(self, criterion: str, enter: float, remove: float) -> list[SelectionStep]:
        """Take the best step until none helps. Tests remove before they add (Efroymson 1960)."""
        sample = self.inputs.sample
        if sample.background or (sample.weights != 1).any():
            raise FitError(
                f"Selection by {CRITERIA[criterion]} is not valid with background or weighted "
                "rows; use the selection 'cross', or the lasso."
            )
        by_test = criterion in ("f", "chi2")
        if self.family == QUASIPOISSON and not by_test:
            raise FitError(
                f"A quasi-Poisson model has no {CRITERIA[criterion]}; select by the F test, or "
                "use the negative binomial."
            )
        directions = {"forward": [True], "backward": [False], "both": [False, True]}[self.direction]
        first = self.fit(self.start)
        value = np.nan if by_test else getattr(first, criterion)
        path = [SelectionStep("start", self.start, value)]
        while True:
            current = path[-1]
            seen = {step.terms for step in path}
            options: list[tuple[float, SelectionStep]] = []
            for adding in directions:
                for move, terms in self.moves(current.terms, adding):
                    if by_test:
                        value, statistic = self._test(current.terms, terms, criterion)
                        helps = value < enter if adding else value > remove
                        # Very small P values all round to 0, so the statistic breaks ties.
                        rank = (value or -statistic) if adding else -value
                    else:
                        value = rank = getattr(self.fit(terms), criterion)
                        # A term that only repeats others changes nothing, and may leave.
                        helps = value < current.value + (-1e-7 if adding else 1e-7)
                    if helps and terms not in seen:
                        options.append((rank, SelectionStep(move, terms, value)))
                if by_test and options:
                    break
            if not options:
                return path
            path.append(min(options, key=lambda option: option[0])[1])

    def _test(self, one: Terms, other: Terms, test: str) -> tuple[float, float]:
        """The P value of the terms that two nested models differ by, and its statistic."""
        from scipy.special import chdtrc, fdtrc

        smaller, larger = map(self.fit, sorted((one, other), key=len))
        extra = larger.n_coefficients - smaller.n_coefficients
        gain = _gain(smaller, larger)
        if self.family == QUASIPOISSON or (test == "f" and self.family in (GAUSSIAN, POISSON)):
            gain = (smaller.deviance - larger.deviance) / max(larger.dispersion, 1e-300)
        if extra < 1 or gain <= 0:
            return 1.0, 0.0
        if test == "chi2":
            return float(chdtrc(extra, gain)), gain
        return float(fdtrc(extra, larger.n_rows - larger.n_coefficients, gain / extra)), gain

    def whole_path(self) -> list[SelectionStep]:
        """Add (or remove) every term in turn, by the deviance that each coefficient explains."""
        path = [SelectionStep("start", self.start, np.nan)]
        adding = self.direction != "backward"

        def gain_per_coefficient(option: tuple[str, Terms]) -> float:
            before, after = self.fit(path[-1].terms), self.fit(option[1])
            return _gain(before, after) / max(abs(after.n_coefficients - before.n_coefficients), 1)

        self.fit(self.start)
        while options := list(self.moves(path[-1].terms, adding)):
            path.append(SelectionStep(*max(options, key=gain_per_coefficient), np.nan))
        return path

    def cross_selection(self, splits: Sequence[Split], ridge: float) -> list[SelectionStep]:
        """Score each step of the whole path on held-out rows (Maggini et al. 2006).

        The score is the AUC or, for a quantity, the share of the deviance that is explained.
        """
        sample = self.inputs.sample
        path = []
        for step in self.whole_path():
            matrix = self.inputs.design(step.terms, full_rank=False)[0].matrix
            scored = []
            for split in splits:
                fit = _fold_fit(sample, matrix, split, self.family, (ridge, 0))
                scored.append((split.test, fit.expected(matrix[split.test])))
            if sample.is_quantity:
                null = _deviance(sample, np.arange(len(sample)), sample.response.mean())
                value = 1 - sum(_deviance(sample, *fold) for fold in scored) / null
            else:
                value = float(np.mean([Sweep.of(sample.present[r], s).auc for r, s in scored]))
            path.append(step._replace(value=value))
        return path


def _gain(before: Regression, after: Regression) -> float:
    """Twice the rise in log likelihood, or where there is none the fall in deviance."""
    gain = 2 * (after.log_likelihood - before.log_likelihood)
    return before.deviance - after.deviance if np.isnan(gain) else gain


def inner_splits(sample: Sample, folds: int, rng: np.random.Generator) -> list[Split]:
    """Split the rows into folds, leaving out splits whose training response is constant."""
    splits = make_splits(sample, FoldOptions(folds=folds), rng).splits
    kept = [split for split in splits if np.ptp(sample.response[split.train])]
    if not kept:
        raise FitError("There are too few records to cross-validate; add records.")
    return kept


def _fold_fit(
    sample: Sample,
    matrix: Floats,
    split: Split,
    family: str,
    penalties: tuple[float, float],
    start: Floats | None = None,
) -> Regression:
    """Fit a split's training rows, with the (ridge, lasso) scaled to weigh as in the final fit."""
    rows = split.train
    ridge, lasso = (penalty * (len(rows) / len(sample)) for penalty in penalties)
    data = matrix[rows], sample.response[rows], family, sample.fit_weights[rows]
    return regress(*data, ridge=ridge, lasso=lasso, start=start)


def _deviance(sample: Sample, rows: np.ndarray, expected: Floats | float) -> float:
    observed, expected = sample.response[rows], np.broadcast_to(expected, len(rows))
    if sample.is_quantity:
        return deviance(observed, expected, sample.response_type)
    right = np.where(observed > 0, expected, 1 - expected)
    return float(-2 * sample.fit_weights[rows] @ np.log(np.maximum(right, 1e-12)))


def tuned_penalty(
    sample: Sample,
    matrix: Floats,
    family: str,
    splits: Sequence[Split],
    kind: str,
    penalties: tuple[float, float],
    lasso_unit: float,
) -> tuple[float, float, Finding]:
    """Replace one of the (ridge, lasso) `penalties` by the size of least held-out deviance.

    The sizes fall from one that flattens the model, each fit starting from the last.
    """
    weights, response = sample.fit_weights, sample.response
    if kind == "lasso":
        residuals = weights * (response - np.average(response, weights=weights))
        sizes = np.abs(residuals @ matrix).max(initial=1e-9) * np.geomspace(1, 1e-4, 25)
        grid = [(penalties[0], float(size)) for size in sizes]
        sizes = sizes / lasso_unit
    else:
        sizes = np.geomspace(10 * weights.sum(), 0.01, 25)
        grid = [(float(size), penalties[1]) for size in sizes]
    losses = np.zeros(len(sizes))
    for split in splits:
        start = None
        for index, trial in enumerate(grid):
            fit = _fold_fit(sample, matrix, split, family, trial, start)
            losses[index] += _deviance(sample, split.test, fit.expected(matrix[split.test]))
            start = fit.coefficients
    best = int(np.argmin(losses))
    rows = tuple(
        (float(size), float(loss), "chosen" if index == best else "")
        for index, (size, loss) in enumerate(zip(sizes, losses, strict=True))
    )
    header = ("Penalty", "Held-out deviance", "")
    return *grid[best], Finding(f"Choice of the {kind} penalty", header, rows)
