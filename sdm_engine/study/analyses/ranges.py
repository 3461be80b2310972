"""How projected range change depends on decisions (Steen et al. 2017; Zhang et al. 2015)."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.errors import FitError, listing
from sdm_engine.report import study_figures as draw
from sdm_engine.report.page import Text
from sdm_engine.study.analyses import support
from sdm_engine.study.analyses.linear import Row, anova, deviance_shares
from sdm_engine.study.analyses.mixed import level_effects
from sdm_engine.study.analyses.tables import (
    AnalysisOutput,
    ResultTable,
    StudyTables,
    by_pathway,
    present,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_CLASSES = (-0.2, "low"), (-0.4, "moderate"), (-0.6, "high"), (-np.inf, "very high")
_CHANGES = (
    "change_percent",
    "new_percent",
    "lost_percent",
    "north_km",
    "east_km",
    "shift_km",
    "weighted_shift_km",
)


def _rows_of_kind(tables: StudyTables, pooled: bool) -> "DataFrame":
    """The rows that pool a period's scenarios or the others, if the table has both."""
    frame = tables.table("results", "rci")
    wanted = (frame["gcm"] == "all") == pooled if "gcm" in frame else np.False_
    return frame[wanted] if wanted.any() else frame


def _results(tables: StudyTables, pooled: bool) -> "DataFrame":
    frame = _rows_of_kind(tables, pooled).dropna(subset="rci")
    if frame.empty:
        raise FitError("No species has a current range, so range change is undefined.")
    return frame


def _outcomes(tables: StudyTables) -> tuple["DataFrame", list[str], list[Text]]:
    """Rows with `log_ratio`, the decisions that vary, and what the reader should know."""
    frame, notes = _results(tables, pooled=False), []
    ratio = frame["rci"] + 1
    if (lost := ratio <= 0).any():
        if {"cell_km2", "current_km2"} <= set(frame):
            floor, kept = frame["cell_km2"] / 2 / frame["current_km2"], "half a cell"
        else:
            floor, kept = ratio[~lost].min() / 2, "half the smallest share that any other keeps"
        ratio = ratio.mask(lost, floor)
        text = f"{lost.sum():,} outcomes lose the whole range. For the logarithm they keep {kept}."
        notes.append(Text(text, "caution"))
    frame = frame.assign(log_ratio=np.log(ratio)).dropna(subset="log_ratio")
    if not (decisions := tables.decisions(frame)):
        raise FitError("No decision has more than one level.")
    return frame, decisions, notes


def spread(tables: StudyTables) -> AnalysisOutput:
    frame = _results(tables, pooled=False)
    if undefined := _rows_of_kind(tables, pooled=False)["rci"].isna().sum():
        text = f"{undefined:,} rows have no range change, as with no current range, and are unused."
        yield Text(text, "caution")
    losing, median = (frame["rci"] < 0).mean(), frame["rci"].median()
    text = f"The range shrinks in {losing:.0%} of {len(frame):,} outcomes"
    yield Text(f"{text}; the median change is {median:+.0%}.", "verdict")
    for name in ("species", *tables.decisions(frame)):
        source = "Fig. 3" if name == "species" else "Figs S3-S7"
        caption = f"Range change by {name} (Steen {source}). {draw.BOXES} {draw.EXTREMES}"
        boxes = box_statistics(frame, name, "rci")
        if name == "species" and support.has_support(frame):
            words = {species: support.in_words(rows) for species, rows in frame.groupby(name)}
            boxes = [box | {"rests_on": words[box["level"]]} for box in boxes]
        yield ResultTable(f"rci_by_{name}", caption, boxes, draw.change_boxes)
        if name == "species":
            yield from support.evidence(tables)


def box_statistics(frame: "DataFrame", factor: str, response: str) -> list[Row]:
    """What a box plot shows, for each level in order of median."""
    from matplotlib.cbook import boxplot_stats

    rows = []
    for level, values in frame.dropna(subset=response).groupby(factor)[response]:
        box = boxplot_stats(values.to_numpy())[0]
        row = {"level": level, "n": len(values), "min": values.min(), "max": values.max()}
        rows.append(row | {name: box[key] for key, name in draw.BOX_COLUMNS.items()})
    return sorted(rows, key=lambda row: row["median"])


def deviance(tables: StudyTables) -> AnalysisOutput:
    import pandas as pd

    frame, decisions, notes = _outcomes(tables)
    shares = pd.DataFrame(
        {"species": species, **deviance_shares(rows, "log_ratio", decisions)}
        for species, rows in frame.groupby("species")
    )
    long = shares.melt("species", var_name="source", value_name="share").dropna()
    if long.empty:
        raise FitError("No species' range change differs between decisions.")
    medians = shares[decisions].median()
    if len(sources := medians.drop("period", errors="ignore")):
        alike = frame.groupby([name for name in ("species", "period") if name in frame])["rci"]
        yield Text(
            f"The largest source of uncertainty is {sources.idxmax()}, with a median "
            f"{sources.max():.0%} of the deviance. For one species and period, outcomes span a "
            f"median of {(alike.max() - alike.min()).median():.1%} of the current range.",
            "verdict",
        )
    if "period" in medians:
        text = f"The period takes {medians['period']:.0%} of the deviance. That is change over time"
        yield Text(f"{text}, and not uncertainty.", "note" if len(sources) else "verdict")
    yield from notes
    totals = long.groupby("species")["share"].sum()
    if len(uneven := totals[(totals - 1).abs() > 1e-6]):
        text = f"The design is unbalanced for {listing(uneven.index)}, so their shares sum to"
        yield Text(f"{text} {uneven.min():.2f}-{uneven.max():.2f}, not 1.", "caution")
    yield ResultTable(
        "deviance_by_source",
        "Each source's share of the null deviance of log(future / current), over species (Steen "
        f"Fig. 4). The remainder is interactions. {draw.BOXES}",
        box_statistics(long, "source", "share"),
        partial(draw.boxes, label="Share of deviance"),
    )
    yield ResultTable("deviance_shares", "Shares of deviance for each species", shares)


def effect_class(row: Row) -> str:
    if row["reference"]:
        return "none (reference)"
    if row["upper"] >= 0:
        return "none"
    return next(name for limit, name in _CLASSES if row["estimate"] >= limit)


def effects(tables: StudyTables) -> AnalysisOutput:
    frame, decisions, notes = _outcomes(tables)
    model, fit, rows = level_effects(frame, "log_ratio", decisions, median=False)
    yield from notes
    yield ResultTable(
        "range_effects",
        "Effects on log(future / current) against the level with least loss (open circle), with "
        "species as a random effect (Steen Fig. S5). Outcomes share data and models, so the 95% "
        "intervals are too narrow.",
        rows,
        partial(draw.intervals, label="Effect on log(future / current)"),
    )
    medians = {name: frame.groupby(name)["rci"].median() for name in decisions}
    base = {row["term"]: medians[row["term"]][row["level"]] for row in rows if row["reference"]}
    classes = []
    for row in rows:
        median, reference = medians[row["term"]][row["level"]], base[row["term"]]
        more = 100 * (median / reference - 1) if reference < 0 else np.nan
        classes.append(
            {"decision": row["term"], "level": row["level"], "estimate": row["estimate"]}
            | {"added_loss": effect_class(row), "median_rci": median, "more_loss_percent": more}
        )
    yield ResultTable("effect_classes", "Effects on range loss (Steen Table 1)", classes)
    variances = {"var_species": fit.var_group, "var_residual": fit.var_residual}
    whole = {"rows": len(frame), "intercept": fit.fixed[0], **variances}
    yield ResultTable("range_model", "Variances of the mixed model of range change", [whole])
    if len(model.groups) > 2:
        caption = "Influential species: relative change in each variance without the species"
        yield ResultTable("influence", caption, model.influence(fit))
    else:
        yield Text("The influence of each species is left out: it needs three species.", "note")


def ranks(tables: StudyTables) -> AnalysisOutput:
    frame = _results(tables, pooled=False)
    count = frame["species"].nunique()
    keys = tables.decisions(frame) or np.zeros(len(frame))
    grouped = frame.groupby(keys)
    species = grouped["species"]
    whole = (species.transform("nunique") == count) & (species.transform("size") == count)
    if count < 2 or not whole.any():
        raise FitError("Ranks need two species or more, each once in a combination of decisions.")
    if not whole.all():
        text = f"{(~whole).sum():,} rows are not ranked: their combination lacks or repeats a"
        yield Text(f"{text} species.", "caution")
    frame = frame.assign(rank=grouped["rci"].rank(method="min").astype(int))[whole]
    yield from support.reminder(tables)
    yield ResultTable(
        "vulnerability_ranks",
        "How often each species has each rank, over the combinations of decisions (Steen Fig. 5). "
        "Rank 1 is the greatest loss.",
        frame.groupby(["species", "rank"]).size().reset_index(name="count"),
        draw.rank_grid,
    )


def _changes(tables: StudyTables) -> tuple["DataFrame", list[str]]:
    """A row for each species, period and consensus rule: the mean over any other decisions."""
    frame = _results(tables, pooled=True)
    if "gcm" in frame and (frame["gcm"] == "all").all():
        frame = by_pathway(frame)
    frame = frame.assign(change_percent=100 * frame["rci"])
    for name, area in (("new_percent", "gained_km2"), ("lost_percent", "lost_km2")):
        if {area, "current_km2"} <= set(frame):
            frame[name] = 100 * frame[area] / frame["current_km2"]
    keys = [name for name in ("species", "period", "consensus") if name in frame]
    responses = present(frame, _CHANGES)
    groups = frame.groupby(keys, as_index=False)
    means = groups[responses].mean()
    if support.has_support(frame):
        means["rests_on"] = [support.in_words(rows) for _, rows in groups]
    return means, responses


def changes(tables: StudyTables) -> AnalysisOutput:
    frame, responses = _changes(tables)
    if {"north_km", "east_km"} <= set(responses):
        east, north = frame["east_km"], frame["north_km"]
        bearing = np.degrees(np.arctan2(east, north)) % 360
        frame["bearing"] = bearing.where((east != 0) | (north != 0))
    yield from support.reminder(tables)
    caption = "Change and shift of each range, as means over other decisions (Zhang S3 Table)"
    yield ResultTable("change_and_shift", caption, frame)


def consensus_rules(tables: StudyTables) -> AnalysisOutput:
    frame, responses = _changes(tables)
    if "consensus" not in frame or frame["consensus"].nunique() < 2:
        raise FitError("There are not two consensus rules to compare.")
    frame = frame if "period" in frame else frame.assign(period="all")
    signed = [name for name in responses if name in ("change_percent", "north_km", "east_km")]
    agree = frame.groupby(["species", "period"])[signed].agg(
        lambda x: "" if x.count() < 2 else "yes" if np.sign(x).nunique() == 1 else "no"
    )
    steady = (agree["change_percent"] == "yes").groupby("species").all()
    text = f"The rules agree on whether the range grows or shrinks for {steady.sum()} of"
    yield Text(f"{text} {len(steady)} species, in every period.", "verdict")
    tests, untested = [], []
    for period, rows in frame.groupby("period"):
        for response in responses:
            known = rows.dropna(subset=response)
            try:
                _, test, error = anova(known, response, ["species", "consensus"])
            except FitError:
                untested.append(f"{response} in {period}")
                continue
            row = {"period": period, "response": response, "df": test["df"]}
            tests.append(row | {"residual_df": error["df"], "F": test["F"], "p": test["p"]})
    caption = "Two-way ANOVA: the consensus rule, with species as blocks (Zhang Table 3)"
    yield ResultTable("consensus_anova", caption, tests)
    if tests:
        yield Text("A large P does not show that the rules agree.", "note")
    if untested:
        text = "Too few species, or too little variation, for an ANOVA of"
        yield Text(f"{text} {listing(untested, 6)}.", "note")
    caption = "Whether the rules agree on the direction of change and shift (Zhang S3 Table)"
    yield ResultTable("consensus_signs", caption, agree.reset_index())


def climates(tables: StudyTables) -> AnalysisOutput:
    frame = tables.table("climates", "gcm", "variable", "mean_change")
    keys = [name for name in ("gcm", "emissions", "period") if name in frame]
    wide = frame.pivot_table("mean_change", keys, "variable")
    heat = wide.filter(regex=r"(?i)^(bio_?0?1|mat)$|temp|tmean|tas|tavg").columns
    rain = wide.filter(regex=r"(?i)^(bio_?12|map|pr)$|prec|prcp|ppt|rain").columns
    axes = list(dict.fromkeys([*heat[:1], *rain[:1], *wide.columns]))[:2]
    if len(axes) == 2:
        yield ResultTable(
            "climate_plane",
            "The scenarios by their mean change in two variables (Steen Fig. S2).",
            wide[axes].reset_index(),
            draw.climate_plane,
        )
    yield ResultTable("climate_changes", "Mean change of each variable", wide.reset_index())


def variables(tables: StudyTables) -> AnalysisOutput:
    frame = tables.table("variables", "variable", "kept")
    kept = frame["kept"].str.lower().isin(["true", "1", "1.0", "yes"]).astype(float)
    rows = [name for name in ("predictors", "variable") if name in frame]
    levels = ["collinearity"] if "collinearity" in frame else []
    shares = frame.assign(kept=kept).pivot_table("kept", rows, levels).reset_index()
    caption = "Share of species that keep a variable at each collinearity level (Steen Table S2)"
    yield ResultTable("variables_kept", caption, shares)
