"""Accuracy by algorithm (Zhang et al. 2015), and in extrapolation (Steen et al. 2017)."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.errors import FitError, listing
from sdm_engine.models.assessment import skill_word
from sdm_engine.numerics.links import logit
from sdm_engine.report import study_figures as draw
from sdm_engine.report.page import Text
from sdm_engine.study.analyses.linear import Row, anova, compare_means
from sdm_engine.study.analyses.mixed import MixedModel, level_effects
from sdm_engine.study.analyses.ranges import box_statistics
from sdm_engine.study.analyses.tables import (
    METRICS,
    AnalysisOutput,
    ResultTable,
    StudyTables,
    present,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_CLIP = 0.001


def _scores(tables: StudyTables, test: str, ensemble: bool) -> "DataFrame":
    """One test's rows of accuracy: the ensemble's or its members', if the table has both."""
    frame = tables.table("accuracy")
    tests = frame["test"] if "test" in frame else np.full(len(frame), "random")
    if (frame := frame[tests == test]).empty:
        raise FitError(f"The table of accuracy has no rows whose test is '{test}'.")
    wanted = (frame["algorithm"] == "ensemble") == ensemble if "algorithm" in frame else np.False_
    return frame[wanted] if wanted.any() else frame


def member_scores(tables: StudyTables) -> tuple["DataFrame", list[str]]:
    """A row for each species, bout and algorithm: the mean over any other decisions."""
    frame = _scores(tables, "random", ensemble=False)
    metrics = present(frame, METRICS[:3])
    keys = [name for name in ("species", "bout", "algorithm") if name in frame]
    return frame.groupby(keys, as_index=False)[metrics].mean(), metrics


def _design(tables: StudyTables) -> str:
    """How the rows were split. The test 'random' stands for splits of every kind."""
    designs = _scores(tables, "random", ensemble=False).get("test_design")
    return "the test splits" + ("" if designs is None else f" ({listing(designs.unique(), 3)})")


def _training_cuts(tables: StudyTables) -> AnalysisOutput:
    """Warn that thresholds from training rows count against the methods that fit those best."""
    frame = _scores(tables, "random", ensemble=False)
    if "cut_rows" in frame and (frame["cut_rows"] == "training").any():
        yield Text(
            "Kappa and TSS are at thresholds chosen on the training rows. That understates them "
            "for methods that all but memorise those rows, as forests do, here and in any filter "
            "of the splits' fits. AUC needs no threshold, and is the fairer comparison.",
            "caution",
        )


def accuracy(tables: StudyTables) -> AnalysisOutput:
    tables.table("accuracy", "algorithm")
    frame, metrics = member_scores(tables)
    yield from _training_cuts(tables)
    for name, source in (("algorithm", "Fig. 2"), ("species", "S1 Fig.")):
        yield ResultTable(
            f"accuracy_by_{name}",
            f"Accuracy by {name} (Zhang {source}), on {_design(tables)}. {draw.BOXES}",
            [{"panel": m} | row for m in metrics for row in box_statistics(frame, name, m)],
            draw.boxes,
        )
    means = frame.groupby("algorithm", as_index=False)[metrics].mean()
    for metric in metrics:
        means[f"{metric}_band"] = [skill_word(metric.upper(), x) for x in means[metric]]
    yield ResultTable("accuracy_means", "Mean accuracy", means)


def _repeated_scores(tables: StudyTables) -> tuple["DataFrame", list[str]]:
    tables.table("accuracy", "algorithm", "bout")
    frame, metrics = member_scores(tables)
    if frame["bout"].nunique() < 2:
        raise FitError("There is only one split of the data.")
    return frame, metrics


def bouts(tables: StudyTables) -> AnalysisOutput:
    frame, metrics = _repeated_scores(tables)
    species = tables.options.example_species or frame["species"].iloc[0]
    yield ResultTable(
        "accuracy_by_bout",
        f"Accuracy for {species}, with a line for each bout (Zhang Fig. 1).",
        frame[frame["species"] == species].drop(columns="species"),
        draw.bout_lines,
    )
    grouped = frame.groupby(["species", "algorithm"])[metrics]
    variation = 100 * grouped.std() / grouped.mean().where(lambda x: x > 0)
    caption = "Coefficient of variation across bouts, in percent (Zhang S2 Table)"
    yield ResultTable("accuracy_variation", caption, variation.reset_index())


def repeated_measures(tables: StudyTables) -> AnalysisOutput:
    frame, metrics = _repeated_scores(tables)
    terms = [name for name in ("algorithm", "species") if frame[name].nunique() > 1]
    if "algorithm" not in terms:
        raise FitError("There is only one algorithm.")
    frame["unit"] = frame.groupby(["species", "bout"]).ngroup()
    group = "unit" if tables.options.bouts_within_species else "bout"
    tests, levels = [], []
    for metric in metrics:
        rows = frame.dropna(subset=metric)
        model = MixedModel(rows, metric, terms, group)
        fit = model.fit()
        f_tests = model.tests(fit)
        tests += [{"metric": metric} | row for row in f_tests]
        error = {"ms": fit.var_residual, "df": f_tests[0]["den_df"]}
        means = compare_means(rows, metric, "algorithm", error)[0]
        levels += [{"metric": metric} | row for row in means]
    yield from _training_cuts(tables)
    random = "each species' bouts" if group == "unit" else "bouts"
    caption = f"Repeated-measures ANOVA, with {random} as a random effect (Zhang Table 1)"
    yield ResultTable("accuracy_anova", caption, tests)
    caption = "Algorithms that share no letter differ (LSD, 5%)"
    yield ResultTable("accuracy_letters", caption, levels)


def interaction(tables: StudyTables) -> AnalysisOutput:
    frame, metrics = _repeated_scores(tables)
    if min(frame["species"].nunique(), frame["algorithm"].nunique()) < 2:
        raise FitError("It needs two species and two algorithms.")
    terms = ["algorithm", "species", "algorithm:species"]
    rows = [{"metric": m} | row for m in metrics for row in anova(frame.dropna(subset=m), m, terms)]
    yield ResultTable("accuracy_two_way", "Two-way ANOVA, with bouts as replicates", rows)


def _mean_by_decisions(
    tables: StudyTables, test: str, metric: str
) -> tuple["DataFrame", list[str]]:
    """The mean over bouts for each species and combination of decisions, and its `logit`."""
    frame = _scores(tables, test, ensemble=True).dropna(subset=metric)
    # AUC is the same under every threshold, whose rows would count it many times.
    decisions = [k for k in tables.decisions(frame) if (k, metric) != ("threshold", "auc")]
    frame = frame.groupby(["species", *decisions], as_index=False)[metric].mean()
    rescale = tables.options.logit == "rescale" and metric in ("kappa", "tss")
    values = (frame[metric] + 1) / 2 if rescale else frame[metric]
    inside = values.clip(_CLIP, 1 - _CLIP)
    return frame.assign(logit=logit(inside), clipped=inside != values), decisions


def _direction(row: Row) -> str:
    return "positive" if row["lower"] > 0 else "negative" if row["upper"] < 0 else "intermediate"


def tendency(directions: Sequence[str]) -> str:
    """The direction that all the metrics show, or most of them."""
    word, count = Counter(directions).most_common(1)[0]
    if count == len(directions):
        return word
    return f"{word} (tendency)" if 2 * count > len(directions) else "mixed"


def extrapolation(tables: StudyTables) -> AnalysisOutput:
    means = []
    for metric in present(_scores(tables, "holdout", ensemble=True), METRICS):
        for test in sorted({"holdout", "random"} & set(tables.table("accuracy")["test"])):
            rows = _mean_by_decisions(tables, test, metric)[0]
            boxes = box_statistics(rows.assign(t=test), "t", metric)
            means += [{"panel": metric} | box for box in boxes]
    caption = f"Accuracy on the held-out rows and on the test splits. {draw.BOXES}"
    yield ResultTable("accuracy_by_test", caption, means, draw.boxes_by_test)


def extrapolation_effects(tables: StudyTables) -> AnalysisOutput:
    effects, influence = [], []
    models: list[Row] = []
    directions: dict[tuple[str, str], dict[str, str]] = {}
    for metric in present(_scores(tables, "holdout", ensemble=True), METRICS):
        frame, decisions = _mean_by_decisions(tables, "holdout", metric)
        try:
            if not decisions:
                raise FitError("No decision that affects it has more than one level.")
            model, fit, rows = level_effects(frame, "logit", decisions, median=True)
        except FitError as reason:
            yield Text(f"No model of {metric}: {reason}", "note")
            continue
        effects += [{"panel": metric} | row for row in rows]
        influence += [{"metric": metric} | row for row in model.influence(fit)]
        models.append(
            {"metric": metric, "rows": len(frame), "clipped": int(frame["clipped"].sum())}
            | {"var_species": fit.var_group, "var_residual": fit.var_residual}
        )
        for row in rows:
            directions.setdefault((row["term"], row["level"]), {})[metric] = _direction(row)
    if not effects:
        raise FitError("No metric varies with a decision across two species or more.")
    yield ResultTable(
        "extrapolation_effects",
        "Effects on the logit of each held-out metric against the level of median effect (open "
        "circle), with species as a random effect and 95% intervals (Steen Fig. S8).",
        effects,
        partial(draw.intervals, label="Effect on the logit"),
    )
    classes = [
        {"decision": term, "level": level}
        | {row["metric"]: by_metric.get(row["metric"], "") for row in models}
        | {"overall": tendency(list(by_metric.values()))}
        for (term, level), by_metric in sorted(directions.items())
    ]
    yield ResultTable("extrapolation_classes", "Effects on extrapolation (Steen Table 1)", classes)
    text = "For thresholds, read TSS as accuracy of location, and prevalence match as that of"
    yield Text(f"{text} prevalence, taken here as 1 − |predicted − observed prevalence|.", "note")
    yield ResultTable("extrapolation_models", "The models, and the values clipped for them", models)
    caption = "Influential species: relative change in each variance without the species"
    yield ResultTable("extrapolation_influence", caption, influence)


def _spearman(first: Any, second: Any) -> float:
    # Rounding keeps ties that centring would break by chance.
    one, other = first.round(12).rank(), second.round(12).rank()
    return float(one.corr(other)) if min(one.nunique(), other.nunique()) > 1 else np.nan


def transferability(tables: StudyTables) -> AnalysisOutput:
    import pandas as pd

    rows, points, reasons = [], [], []
    for metric in present(_scores(tables, "holdout", ensemble=True), METRICS):
        held, decisions = _mean_by_decisions(tables, "holdout", metric)
        random, others = _mean_by_decisions(tables, "random", metric)
        keys = ["species", *(name for name in decisions if name in others)]
        pairs = held.merge(random, on=keys, suffixes=("", "_random"))
        try:
            model = MixedModel(pairs, "logit", ["logit_random"])
            fit = model.fit()
        except FitError as reason:
            reasons.append(f"No model of {metric}: {reason}")
            continue
        y, x = pairs["logit"], pairs["logit_random"]
        mean_y, mean_x = (v.groupby(pairs["species"]).transform("mean") for v in (y, x))
        slope = model.coefficients(fit)[1]
        rows.append(
            {"metric": metric, "slope": slope["estimate"]}
            | {name: slope[name] for name in ("lower", "upper")}
            | {
                "rho_fitted": _spearman(y, pd.Series(model.fitted(fit))),
                "rho_species_only": _spearman(y, mean_y),
                "rho_raw": _spearman(y, x),
                "rho_within_species": _spearman(y - mean_y, x - mean_x),
            }
        )
        scores = {"random": pairs[f"{metric}_random"], "holdout": pairs[metric]}
        points.append(pairs[keys].assign(panel=metric, **scores))
    if not rows:
        raise FitError(reasons[0])
    yield from (Text(reason, "note") for reason in reasons)
    caption = "Held-out accuracy on that of the test splits: the slope of logits, and Spearman's ρ"
    yield ResultTable("transferability", caption, rows)
    yield Text(
        "rho_fitted is Steen et al.'s. Its fitted values include the species' effects, so it is "
        "high whenever species differ (compare rho_species_only). rho_within_species says whether "
        "the test splits pick the decisions that extrapolate best.",
        "note",
    )
    caption = "A point for each species and combination of decisions. On the line, the tests agree."
    yield ResultTable("transferability_points", caption, pd.concat(points), draw.holdout_points)
