"""Linear models of a study's tables: ANOVA, shares of deviance, LSD letters, stepwise selection."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError

if TYPE_CHECKING:
    from pandas import DataFrame

ALPHA = 0.05
MOST_DESIGN_CELLS = 100_000_000
Row = dict[str, Any]

_REMOVE = 0.10
# A residual sum of squares below this share of the total is rounding error.
EXACT = 1e-11


def check_design(rows: int, columns: int) -> None:
    if rows * columns > MOST_DESIGN_CELLS:
        raise FitError(
            f"A model of {rows:,} rows and {columns:,} terms is over the limit of "
            f"{MOST_DESIGN_CELLS:,} values; analyse fewer species or decisions at once."
        )


def indicators(values: Any, reference: str | None = None) -> tuple[list[str], Floats]:
    """The levels other than the reference (by default the first), and a 0/1 column for each."""
    import pandas as pd

    codes, levels = pd.factorize(values, sort=True)
    check_design(len(codes), len(levels))
    others = np.delete(np.arange(len(levels)), list(levels).index(reference) if reference else 0)
    return [levels[index] for index in others], (codes[:, None] == others).astype(np.float64)


def _residual(y: Floats, blocks: Sequence[Floats]) -> tuple[float, int]:
    """The residual sum of squares and degrees of freedom, with an intercept."""
    check_design(len(y), sum(block.shape[1] for block in blocks))
    design = np.column_stack([np.ones(len(y)), *blocks])
    solution, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-10)
    return float(np.sum((y - design @ solution) ** 2)), len(y) - int(rank)


def anova(frame: "DataFrame", response: str, terms: Sequence[str]) -> list[Row]:
    """Sequential F tests of factors, then the residual's row. `a:b` is an interaction."""
    from scipy import stats

    y = frame[response].to_numpy(np.float64)
    if not len(y):
        raise FitError(f"There are no values of {response}.")
    blocks = [indicators(frame.groupby(term.split(":")).ngroup())[1] for term in terms]
    fits = [_residual(y, blocks[:count]) for count in range(len(terms) + 1)]
    error, error_df = fits[-1]
    if error_df < 1 or np.ptp(y) == 0 or error <= EXACT * fits[0][0]:
        raise FitError(f"No variation in {response} is left to test against; add species or rows.")
    rows = []
    for term, before, after in zip(terms, fits, fits[1:], strict=False):
        ss, df = max(before[0] - after[0], 0.0), before[1] - after[1]
        ms = ss / df if df else np.nan
        ratio = ms / (error / error_df)
        p = float(stats.f.sf(ratio, df, error_df))
        rows.append({"term": term, "df": df, "ss": ss, "ms": ms, "F": ratio, "p": p})
    last = {"term": "residual", "df": error_df, "ss": error, "ms": error / error_df}
    return [*rows, last | {"F": np.nan, "p": np.nan}]


def deviance_shares(frame: "DataFrame", response: str, factors: Sequence[str]) -> dict[str, float]:
    """What dropping each main effect adds to the deviance, over the null deviance."""
    y = frame[response].to_numpy(np.float64)
    blocks = {name: indicators(frame[name])[1] for name in factors}
    null, full = _residual(y, [])[0], _residual(y, list(blocks.values()))[0]
    added = {
        name: _residual(y, [block for key, block in blocks.items() if key != name])[0] - full
        for name in factors
    }
    scale = 1 / null if np.ptp(y) > 1e-12 else np.nan
    return {name: max(value, 0.0) * scale for name, value in (added | {"remainder": full}).items()}


def compare_means(
    frame: "DataFrame", response: str, factor: str, residual: Row
) -> tuple[list[Row], list[Row]]:
    """Fisher's LSD from an ANOVA's error: the levels' means and letters, and the pairs' tests."""
    from scipy import stats

    means = frame.groupby(factor)[response].agg(["mean", "sem", "size"])
    pairs = []
    for first, second in combinations(means.index, 2):
        one, other = means.loc[first], means.loc[second]
        se = np.sqrt(residual["ms"] * (1 / one["size"] + 1 / other["size"]))
        difference = one["mean"] - other["mean"]
        pairs.append(
            {
                "first": first,
                "second": second,
                "difference": difference,
                "lsd": stats.t.isf(ALPHA / 2, residual["df"]) * se,
                "p": 2 * stats.t.sf(abs(difference) / se, residual["df"]),
            }
        )
    order = list(means.sort_values("mean", ascending=False, kind="stable").index)
    marks = letters(order, [(row["first"], row["second"]) for row in pairs if row["p"] < ALPHA])
    levels = [
        {"level": level, "mean": mean, "se": se, "letters": marks[level]}
        for level, mean, se, _ in means.itertuples()
    ]
    return levels, pairs


def letters(levels: Sequence[str], different: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Letters that two levels share exactly if they do not differ, by splitting and absorbing."""
    groups = {frozenset(levels)}
    for pair in different:
        split = {group for group in groups if group.issuperset(pair)}
        groups = (groups - split) | {group - {level} for group in split for level in pair}
        groups = {group for group in groups if not any(group < other for other in groups)}
    ordered = sorted(groups, key=lambda group: sorted(map(levels.index, group)))
    marks = [chr(97 + index % 26) + str(index // 26 or "") for index in range(len(ordered))]
    return {
        level: "".join(mark for mark, group in zip(marks, ordered, strict=True) if level in group)
        for level in levels
    }


def regression(y: Floats, variables: Mapping[str, Floats]) -> list[Row]:
    """Each variable's slope and t test in one least-squares fit, with the fit's R²."""
    from statsmodels.regression.linear_model import OLS

    values = np.column_stack(list(variables.values()))
    # Areas in km² stand beside shares, so the fit is on standard scores.
    scales = values.std(axis=0)
    fit = OLS(y, np.column_stack([np.ones(len(y)), (values - values.mean(axis=0)) / scales])).fit()
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = variables, fit.params[1:] / scales, fit.bse[1:] / scales, fit.pvalues[1:]
    return [
        {"variable": name, "slope": slope, "se": se, "p": p, "r2": fit.rsquared, "n": len(y)}
        for name, slope, se, p in zip(*columns, strict=True)
    ]


def stepwise(y: Floats, candidates: Mapping[str, Floats], by_aic: bool = False) -> list[str]:
    """The variables left by entering at P < 0.05 and removing at P > 0.10, or by AIC."""
    from scipy import stats

    scaled = {name: ((x - x.mean()) / x.std())[:, None] for name, x in candidates.items()}
    floor = EXACT * _residual(y, [])[0]

    def gain(name: str, others: Sequence[str], level: float) -> float:
        """Above 0 if the variable is worth having beside the others."""
        before, df_before = _residual(y, [scaled[key] for key in others])
        after, df = _residual(y, [scaled[key] for key in (*others, name)])
        if df == df_before or df < 2:
            return -np.inf
        ratio = max(before, floor) / max(after, floor)
        if by_aic:
            return float(len(y) * np.log(ratio) - 2)
        return float((ratio - 1) * df - stats.f.isf(level, 1, df))

    chosen: list[str] = []
    seen = set()
    while frozenset(chosen) not in seen:
        seen.add(frozenset(chosen))
        inside = {k: gain(k, [o for o in chosen if o != k], _REMOVE) for k in chosen}
        outside = {k: gain(k, chosen, ALPHA) for k in scaled if k not in chosen}
        if min(inside.values(), default=0) < 0:
            chosen.remove(min(inside, key=inside.__getitem__))
        elif max(outside.values(), default=0) > 0:
            chosen.append(max(outside, key=outside.__getitem__))
    return chosen
