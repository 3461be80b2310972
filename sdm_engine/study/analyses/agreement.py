"""Agreement between consensus maps, and what species' traits explain (Zhang et al. 2015)."""

from typing import TYPE_CHECKING

from sdm_engine.base.errors import FitError, listing
from sdm_engine.report import study_figures as draw
from sdm_engine.report.page import Text
from sdm_engine.study.analyses.accuracy import member_scores
from sdm_engine.study.analyses.linear import anova, compare_means, regression, stepwise
from sdm_engine.study.analyses.tables import (
    AnalysisOutput,
    ResultTable,
    StudyTables,
    by_pathway,
    present,
)

if TYPE_CHECKING:
    from pandas import DataFrame

_MEASURES = "pearson", "kappa", "pearson_any_present", "kappa_any_present"
_FEWEST_SPECIES = 5
_NONE_ENTERED = {"variable": "(none entered)"}


def similarity(tables: StudyTables) -> AnalysisOutput:
    frame = by_pathway(tables.table("similarity", "period", "first", "second"))
    measures = present(frame, _MEASURES)
    frame = frame.assign(pair=frame["first"] + " / " + frame["second"])
    frame = frame.groupby(["species", "period", "pair"], as_index=False)[measures].mean()
    means, tests, pairs = [], [], []
    for measure in measures:
        for period, rows in frame.dropna(subset=measure).groupby("period"):
            key = {"panel": measure, "period": period}
            try:
                _, test, error = anova(rows, measure, ["species", "pair"])
            except FitError:
                plain = rows.groupby("pair")[measure].agg(mean="mean", se="sem").assign(letters="")
                means += [key | r for r in plain.reset_index(names="level").to_dict("records")]
                continue
            levels, compared = compare_means(rows, measure, "pair", error)
            means += [key | row for row in levels]
            key = {"measure": measure, "period": period}
            pairs += [key | row for row in compared]
            statistics = {name: test[name] for name in ("df", "F", "p")}
            tests.append(key | {"residual_df": error["df"]} | statistics)
    for name, cells, panels in (
        ("map_similarity", "all cells", _MEASURES[:2]),
        ("map_similarity_in_range", "the cells that any rule calls suitable", _MEASURES[2:]),
    ):
        yield ResultTable(
            name,
            f"Similarity of each pair of consensus maps on {cells}: mean and standard error over "
            "species (Zhang Fig. 4). Within a period, pairs that share no letter differ (LSD, 5%).",
            [row for row in means if row["panel"] in panels],
            draw.lettered_means,
        )
    if not tests:
        yield Text("There is no ANOVA: it needs two species and three rules that differ.", "note")
    yield ResultTable("similarity_anova", "Two-way ANOVA: the pair, with species as blocks", tests)
    yield ResultTable("similarity_lsd", "Which pairs of rules differ in similarity (LSD)", pairs)


def congruence(tables: StudyTables) -> AnalysisOutput:
    frame = by_pathway(tables.table("similarity", "period", "incongruent_ratio"))
    wide = frame.pivot_table("incongruent_ratio", "species", "period")
    caption = "Area that only some rules call suitable, over the area that all do (Zhang S4 Table)"
    wide = wide[draw.in_time_order(wide.columns)]
    yield ResultTable("incongruent_area", caption, wide.reset_index())


def _traits(tables: StudyTables) -> "DataFrame":
    traits = tables.table("traits").set_index("species").select_dtypes("number")
    if len(traits := traits.groupby("species").mean()) < _FEWEST_SPECIES:
        raise FitError(f"It needs {_FEWEST_SPECIES} species, and there are {len(traits)}.")
    return traits


def _mean_accuracy(tables: StudyTables) -> "DataFrame":
    frame, metrics = member_scores(tables)
    return frame.groupby("species")[metrics].mean()


def traits_and_accuracy(tables: StudyTables) -> AnalysisOutput:
    traits, scores, rows = _traits(tables), _mean_accuracy(tables), []
    for trait in traits:
        for metric in scores:
            both = traits[trait].to_frame("x").assign(y=scores[metric]).dropna()
            if len(both) >= _FEWEST_SPECIES and both.std().min() > 1e-12:
                [row] = regression(both["y"].to_numpy(), {trait: both["x"].to_numpy()})
                rows.append({"metric": metric} | row)
    if not rows:
        raise FitError(f"No trait varies among {_FEWEST_SPECIES} species that have an accuracy.")
    yield ResultTable("traits_accuracy", "Mean accuracy on each trait alone (Zhang Table 2)", rows)
    yield Text("P values are not corrected for the number of tests.", "note")


def traits_and_agreement(tables: StudyTables) -> AnalysisOutput:
    frame, candidates = tables.table("similarity", "period"), _traits(tables)
    # It all but repeats the thermal range, so the two would only displace each other.
    candidates = candidates.drop(columns="thermal_range_pc1", errors="ignore")
    if "accuracy" in tables.frames:
        candidates = candidates.join(_mean_accuracy(tables).add_prefix("mean_"), rsuffix="_test")
    frame = frame.assign(time=frame["period"].where(frame["period"] == "baseline", "future"))
    rows, unused, by_aic = [], set(), tables.options.stepwise == "aic"
    for measure in present(frame, _MEASURES[:2]):
        for time, maps in frame.groupby("time"):
            y = maps.groupby("species")[measure].mean().reindex(candidates.index).dropna()
            if len(y) < _FEWEST_SPECIES or y.std() < 1e-12:
                continue
            values = candidates.loc[y.index].dropna(axis=1)
            usable = {name: x.to_numpy() for name, x in values.items() if x.std() > 1e-12}
            unused |= set(candidates) - set(usable)
            chosen = {name: usable[name] for name in stepwise(y.to_numpy(), usable, by_aic)}
            slopes = regression(y.to_numpy(), chosen) if chosen else [_NONE_ENTERED]
            rows += [{"measure": measure, "time": time} | row for row in slopes]
    if not rows:
        raise FitError(f"Map similarity does not vary among {_FEWEST_SPECIES} species with traits.")
    caption = "Stepwise regression of map similarity on accuracy and traits (Zhang Table 4)"
    yield ResultTable("traits_agreement", caption, rows)
    text = f"Choosing among {candidates.shape[1]} candidates with {len(candidates)} species is"
    yield Text(f"{text} exploratory: the P values are too small and R² too large.", "caution")
    if unused:
        yield Text(f"Not offered, being constant or incomplete: {listing(sorted(unused))}.", "note")
