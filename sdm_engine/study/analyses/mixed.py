"""A linear mixed model with one random intercept.

The likelihood depends on the rows only through each group's means and cross-products, and is
profiled down to the ratio of the two variances. So the rows are read once, and a refit without a
group costs next to nothing. statsmodels' MixedLM passes over every row at every step.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import FitError
from sdm_engine.study.analyses.linear import ALPHA, EXACT, Row, check_design, indicators

if TYPE_CHECKING:
    from pandas import DataFrame

INTERCEPT = "intercept"
_LOG_RATIOS = np.arange(-24.0, 25.0, 2.0)


@dataclass(frozen=True, eq=False)
class Estimates:
    """A fit. `effects` are the groups' intercepts, and `squares` each column's sequential F."""

    fixed: Floats
    se: Floats
    effects: Floats
    squares: Floats
    var_group: float
    var_residual: float
    minus2loglik: float


class MixedModel:
    """`response ~ terms + (1 | group)`. A term of text is a factor, and one of numbers a slope."""

    def __init__(
        self,
        frame: "DataFrame",
        response: str,
        terms: Sequence[str],
        group: str = "species",
        references: Mapping[str, str] | None = None,
    ) -> None:
        import pandas as pd

        self._codes, self.groups = pd.factorize(frame[group], sort=True)
        if len(self.groups) < 2:
            raise FitError(f"A random effect of {group} needs at least two; add more.")
        self.labels, blocks = [(INTERCEPT, "")], [np.ones((len(frame), 1))]
        for term in terms:
            if frame[term].dtype.kind == "f":
                levels, block = [""], frame[[term]].to_numpy()
            else:
                levels, block = indicators(frame[term], (references or {}).get(term))
            self.labels += [(term, level) for level in levels]
            blocks.append(block)
        check_design(max(len(frame), len(self.groups) * len(self.labels)), len(self.labels))
        self._values = np.column_stack([*blocks, frame[response].to_numpy(np.float64)])
        self._sizes = np.bincount(self._codes)
        parts = np.split(self._values[np.argsort(self._codes)], np.cumsum(self._sizes)[:-1])
        self._means = np.array([part.mean(axis=0) for part in parts])
        centred = (part - mean for part, mean in zip(parts, self._means, strict=True))
        self._within = np.array([part.T @ part for part in centred])

    def fit(self, reml: bool = True, without: int | None = None) -> Estimates:
        """Fit to every group, or to all but the one at this place in `groups`."""
        from scipy.optimize import minimize_scalar

        kept = np.arange(len(self.groups)) != without
        sizes, means, within = self._sizes[kept], self._means[kept], self._within[kept].sum(axis=0)
        self._check(sizes, means, within)
        df = sizes.sum() - reml * len(self.labels)

        def factor(ratio: float) -> Floats:
            products = within + (means.T * (sizes / (1 + sizes * ratio))) @ means
            return np.asarray(np.linalg.cholesky(products), np.float64)

        def deviance(log_ratio: float) -> float:
            logs = 2 * np.log(np.diag(factor(np.exp(log_ratio))))
            determinants = np.log1p(sizes * np.exp(log_ratio)).sum() + reml * logs[:-1].sum()
            return float(determinants + df * (1 + np.log(2 * np.pi / df) + logs[-1]))

        try:
            start = min(_LOG_RATIOS, key=deviance)
            best = minimize_scalar(deviance, bounds=(start - 2, start + 2), options={"xatol": 1e-9})
        except np.linalg.LinAlgError:
            raise FitError("The mixed model's terms are confounded; leave one out.") from None
        at_zero = deviance(-np.inf) <= best.fun + 1e-9
        ratio = 0.0 if at_zero else float(np.exp(best.x))
        lower = factor(ratio)
        inverse = np.linalg.inv(lower[:-1, :-1])
        variance = float(lower[-1, -1] ** 2 / df)
        fixed = lower[-1, :-1] @ inverse
        return Estimates(
            fixed=fixed,
            se=np.sqrt(variance * (inverse**2).sum(axis=0)),
            effects=(means[:, -1] - means[:, :-1] @ fixed) * sizes * ratio / (1 + sizes * ratio),
            squares=lower[-1, :-1] ** 2 / variance,
            var_group=ratio * variance,
            var_residual=variance,
            minus2loglik=float(best.fun),
        )

    def _check(self, sizes: Integers, means: Floats, within: Floats) -> None:
        total = within + (means.T * sizes) @ means
        x, xy = within[:-1, :-1], within[:-1, -1]
        left = within[-1, -1] - xy @ np.linalg.lstsq(x, xy, rcond=1e-12)[0]
        if len(sizes) < 2 or left <= EXACT * total[-1, -1]:
            raise FitError("No variation is left for a mixed model; add species or decisions.")
        if np.linalg.matrix_rank(total[:-1, :-1], hermitian=True) < len(self.labels):
            term = next(
                term
                for end, (term, _) in enumerate(self.labels, 1)
                if np.linalg.matrix_rank(total[:end, :end], hermitian=True) < end
            )
            raise FitError(
                f"The effect of {term} cannot be told from those of the other terms; cross it "
                "with them, or name the decisions to analyse."
            )

    def fitted(self, fit: Estimates) -> Floats:
        """Each row's fitted value, including its group's effect."""
        return self._values[:, :-1] @ fit.fixed + fit.effects[self._codes]

    def coefficients(self, fit: Estimates) -> list[Row]:
        """The fixed effects, with 95% Wald intervals."""
        from scipy.stats import norm

        z = norm.isf(ALPHA / 2)
        return [
            {"term": term, "level": level, "estimate": value, "se": se}
            | {"lower": value - z * se, "upper": value + z * se}
            for (term, level), value, se in zip(self.labels, fit.fixed, fit.se, strict=True)
        ]

    def tests(self, fit: Estimates) -> list[Row]:
        """Sequential F tests. A term that is constant within groups is tested between them."""
        from scipy import stats

        terms = np.array([term for term, _ in self.labels])
        inner = np.isin(terms, terms[np.diag(self._within.sum(axis=0))[:-1] > 1e-9])
        within_df = len(self._codes) - len(self.groups) - int(inner.sum())
        rows = []
        for term in dict.fromkeys(terms[1:].tolist()):
            columns = terms == term
            df = within_df if inner[columns][0] else len(self.groups) - int((~inner).sum())
            count, ratio = int(columns.sum()), float(fit.squares[columns].mean())
            p = float(stats.f.sf(ratio, count, df))
            rows.append({"term": term, "num_df": count, "den_df": df, "F": ratio, "p": p})
        return rows

    def influence(self, fit: Estimates) -> list[Row]:
        """Each variance without a group over that with all, minus 1; NaN if it has no fit."""
        rows = []
        for index, name in enumerate(self.groups):
            try:
                refit = self.fit(without=index)
                group = refit.var_group / fit.var_group - 1 if fit.var_group else np.nan
                residual = refit.var_residual / fit.var_residual - 1
            except FitError:
                group = residual = np.nan
            rows.append({"species": name, "rvc_species": group, "rvc_residual": residual})
        return rows


def level_effects(
    frame: "DataFrame", response: str, factors: Sequence[str], median: bool
) -> tuple[MixedModel, Estimates, list[Row]]:
    """Each level against its factor's level of highest effect, or of (lower) median effect."""
    first = MixedModel(frame, response, factors)
    effects = dict(zip(first.labels, first.fit().fixed, strict=True))
    references = {}
    for name in factors:
        ranked = sorted((effects.get((name, level), 0.0), level) for level in frame[name].unique())
        references[name] = ranked[(len(ranked) - 1) // 2 if median else -1][1]
    model = MixedModel(frame, response, factors, references=references)
    fit = model.fit()
    rows = [row | {"reference": False} for row in model.coefficients(fit)[1:]]
    zero = {"estimate": 0.0, "se": np.nan, "lower": np.nan, "upper": np.nan, "reference": True}
    rows += [{"term": name, "level": level} | zero for name, level in references.items()]
    rows.sort(key=lambda row: (factors.index(row["term"]), -row["estimate"]))
    return model, fit, rows
