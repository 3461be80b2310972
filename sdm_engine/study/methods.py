"""A study's Methods. What can differ between species is read from the tables of the run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from sdm_engine.base.errors import listing
from sdm_engine.base.output_record import Tables
from sdm_engine.data.rows import Row, rows_of
from sdm_engine.data.sample import CONTINUOUS, PRESENCE
from sdm_engine.evaluation.thresholds import RANGE, RULES, Thresholding
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.pooling import POOLS, Pooling
from sdm_engine.prepare.background.options import ENVELOPE, RANDOM, STRATIFIED
from sdm_engine.prepare.training import Sampling
from sdm_engine.report.odmap import REDUCTIONS, SPATIAL_TERMS
from sdm_engine.scenarios.labels import PRESENT
from sdm_engine.study.analyses.map_names import ALL
from sdm_engine.study.design import folding_of
from sdm_engine.study.model_rows import DRAWN, GIVEN, RANGE_MAP, RECORDS, SEPARATOR, TARGET_GROUP
from sdm_engine.study.spec import Study
from sdm_engine.version import VERSION

Rows = Sequence[Row]

_ORIGINS = {
    RECORDS: "that came with the records",
    RANGE_MAP: "taken from outside the range maps",
    GIVEN: "from the background file",
    TARGET_GROUP: "based on the target group's sites",
}
_STRATEGIES = {
    RANDOM: "drawn at random",
    ENVELOPE: "drawn outside the presences' envelope",
    STRATIFIED: "drawn equally from each kind of environment",
}
# The threshold rules that take no notice of `threshold_rows`.
_OWN_ROWS = "fixed", RANGE, "mtp", "p10"


def methods_of(study: Study, tables: Tables, failed: Mapping[str, str]) -> list[str]:
    """Paragraphs on the data, models, tests, ensembles and forecasts of the finished species."""
    models, results = rows_of(tables["models"]), rows_of(tables.get("results", {}))
    paragraphs = (
        _data(study, models, failed),
        _models(study, models),
        _tests(study, models, "resurveys" in tables),
        _ensembles(study, models),
        _forecasts(study, models, results),
    )
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def _joined(items: Iterable[object], word: str = "and") -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} {word} {last}" if first else last


def _span(values: Iterable[float]) -> str:
    low, *_, high = sorted([*values] * 2)
    return f"{low:,.0f}" if round(low) == round(high) else f"{low:,.0f} to {high:,.0f}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _species(rows: Rows) -> list[str]:
    return list(dict.fromkeys(row["species"] for row in rows))


def _whose(rows: Rows, models: Rows) -> str:
    """Name the species of some rows, unless they are all."""
    some = _species(rows)
    return "" if len(some) == len(_species(models)) else f" for {listing(some, 4)}"


def _grouped(models: Rows, keys: Callable[[Row], Iterable[str]]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in models:
        for key in filter(None, keys(row)):
            groups.setdefault(key, []).append(row)
    return groups


def _each(models: Rows, column: str) -> list[str]:
    """Each item of a column, with its species unless all have it."""
    groups = _grouped(models, lambda row: row[column].split(SEPARATOR))
    return [f"{item}{_whose(rows, models)}" for item, rows in groups.items()]


def _data(study: Study, models: Rows, failed: Mapping[str, str]) -> Iterator[str]:
    seed, count = Fitting.among(study.settings).seed, len(_species(models))
    yield f"We modelled {count:,} species in sdm-engine {VERSION}, with the random seed {seed}."
    yield from (f"{species} failed and is left out: {reason}" for species, reason in failed.items())
    kinds = _grouped(models, lambda row: [f"{row['others_are']} {row['others_from']}"])
    for rows in kinds.values():
        yield f"The models{_whose(rows, models)} were fitted to {_fitted_rows(study, rows)}."
    sampling = Sampling.among(study.settings)
    if any(row["others_from"] not in (RECORDS, RANGE_MAP) for row in models):
        if sampling.background_strategy == ENVELOPE:
            yield "Keeping these points outside the envelope inflates accuracy."
        if km := sampling.least_distance_km:
            yield f"None lay within {km:g} km of a presence, which inflates accuracy."
    if any(lost := [row["records_left_out"] for row in models]):
        yield f"Screening had left out {_span(lost)} of a species' records."
    if area := study.inputs.study_area:
        yield f"All rows lay within {area.name}."
    if dated := [row for row in models if row["dated"]]:
        yield f"Each row{_whose(dated, models)} had the conditions of its own years."


def _fitted_rows(study: Study, rows: Rows) -> str:
    first, sampling = rows[0], Sampling.among(study.settings)
    if first["response"] != PRESENCE:
        sizes = _span(row["presences"] + row["others"] for row in rows)
        return f"{sizes} rows with a {first['response']} response"
    presences, others = (_span(row[name] for row in rows) for name in ("presences", "others"))
    origin = _ORIGINS.get(first["others_from"]) or _STRATEGIES[sampling.background_strategy]
    if reaches := [row["region_km"] for row in rows if row["region_km"] > 0]:
        origin += f" within {_span(reaches)} km of a presence"
    if first["others_from"] == DRAWN and study.inputs.bias:
        origin += f", in proportion to the effort in {study.inputs.bias.name}"
    if first["others_from"] == DRAWN and sampling.draws > 1:
        origin += f", in each of {sampling.draws} draws"
    return f"{presences} presences and {others} {first['others_are']} {origin}"


def _models(study: Study, models: Rows) -> Iterator[str]:
    decisions, fitting = study.decisions, Fitting.among(study.settings)
    sets = {name: _joined(variables) for name, variables in decisions.predictors.items()}
    if len(sets) == 1:
        yield f"The predictors were {_joined(sets.values())}."
    else:
        named = _joined(f"{name} ({variables})" for name, variables in sets.items())
        yield f"We compared {len(sets)} sets of predictors on the same rows: {named}."
    if decisions.resolutions != (1,):
        yield f"Cells were {_joined(decisions.resolutions)} times as wide as the predictors'."
    for name, level in decisions.collinearity.items():
        options = Fitting.among({**study.settings, **level})
        text = REDUCTIONS.get(options.collinearity, "").format(**vars(options))
        text = (
            f"{text}, on each fit's own rows"
            if text
            else "No variable was dropped for collinearity"
        )
        several = len(decisions.collinearity) > 1
        yield f"{text} (collinearity level '{name}')." if several else f"{text}."
    yield f"The algorithms were: {'; '.join(_each(models, 'algorithms'))}."
    if fitting.tune:
        yield f"Within each fit's own rows, settings were chosen from: {fitting.tune}."
    yield "Settings that are not named here had their defaults."
    if failures := _each(models, "failed"):
        yield f"These could not be fitted: {'; '.join(failures)}."
    if fitting.small_models:
        yield "Each member averages small models on pairs of variables."
    if spatial := sum(row["spatial"] for row in models):
        terms = SPATIAL_TERMS.get(fitting.spatial_terms, "Spatial terms").format(**vars(fitting))
        yield f"{terms} entered {_count(spatial, 'member')}."


def _tests(study: Study, models: Rows, has_resurvey: bool) -> Iterator[str]:
    draws = max(row["draw"] for row in models)
    again = f" This was done {draws} times, with other random numbers." * (draws > 1)
    yield f"The test was by {listing(_each(models, 'test_design'), 6)}.{again}"
    if any(row["response"] != CONTINUOUS for row in models):
        cuts = "the threshold of highest TSS on the test rows that are not the split's own"
        if study.options.judges_on_training:
            cuts = "the thresholds that maximised them on the split's training rows"
        elif folding_of(study.settings).design in ("resubstitution", "bootstrap"):
            cuts = "the threshold of highest TSS on the rows that it was fitted to"
        yield f"An algorithm's kappa and TSS were measured on a split's test rows, at {cuts}."
    if field := study.options.holdout_field:
        rows = f"Rows whose {field} is {study.settings['holdout']}"
        if tested := [row for row in models if row["withheld"]]:
            yield f"{rows} were never fitted to, and tested extrapolation{_whose(tested, models)}."
        else:
            yield f"{rows} could not test extrapolation for any species."
    if has_resurvey and study.inputs.resurvey:
        yield f"Forecasts of change were tested on the resurvey in {study.inputs.resurvey.name}."


def _ensembles(study: Study, models: Rows) -> Iterator[str]:
    replicates = Fitting.among(study.settings).replicates
    if study.options.members == "splits":
        yield "The fit of every split was a member of the ensemble."
    elif replicates > 1:
        yield f"Each algorithm gave {replicates} members, fitted to random 70% shares of the rows."
    else:
        yield "Each algorithm was then refitted to all the rows, as a member of the ensemble."
    fitted, kept, calibrated = (
        sum(row[name] for row in models)
        for name in ("members_fitted", "members_kept", "calibrated")
    )
    first = study.poolings[0]
    limits = {"AUC": first.min_auc, "TSS": first.min_tss, "kappa": first.min_kappa}
    if under := [f"{name} was under {limit:g}" for name, limit in limits.items() if limit]:
        yield f"A member was left out of the maps if its test {_joined(under, 'or')}."
        yield f"Over all ensembles, {kept:,} of {_count(fitted, 'member')} were kept."
    if calibrated:
        yield f"Logistic regression calibrated the scores of {calibrated:,} of {kept:,} members."
    is_quantity = models[0]["response"] != PRESENCE
    rules = [f"by {_consensus(rule, is_quantity)}" for rule in study.poolings]
    yield f"Members were pooled {_joined(rules)}."
    has_classes = models[0]["response"] != CONTINUOUS
    if thresholds := [rule for rule in study.thresholds if has_classes or rule.rule == "fixed"]:
        yield f"Scores were cut at: {'; '.join(map(_threshold, thresholds))}."
    if chosen := [rule.rule for rule in thresholds if rule.rule not in _OWN_ROWS]:
        untested = folding_of(study.settings).design == "resubstitution"
        rows = "training" if untested or study.options.threshold_rows == "training" else "held-out"
        yield f"The ensemble's {rows} scores chose {_joined(chosen)}."


def _consensus(rule: Pooling, is_quantity: bool) -> str:
    words = POOLS | {"frequency": f"the share of members that score above {rule.cutoff:g}"}
    if is_quantity:
        words["weighted"] = "the mean, weighted by the held-out share explained"
    return f"{words[rule.method]} ('{rule.method}')"


def _threshold(rule: Thresholding) -> str:
    words = {
        "fixed": f"a score of {rule.value:g}",
        "sensitivity": f"a sensitivity of {rule.sensitivity:g}",
    }
    return f"{words.get(rule.rule, RULES[rule.rule].meaning)} ('{rule.rule}')"


def _forecasts(study: Study, models: Rows, results: Rows) -> Iterator[str]:
    if not results:
        return
    single = [item for item in study.comparisons if item.labels.gcm != ALL]
    parts = {"climate model": "gcm", "pathway": "emissions", "period": "period"}
    levels = [
        f"the {noun}{'s' * (len(found) > 1)} {_joined(found)}"
        for noun, name in parts.items()
        if (found := sorted({getattr(item.labels, name) for item in single} - {""}))
    ]
    scenarios = _count(len(single), "scenario") + f" ({'; '.join(levels)})" * bool(levels)
    yield f"We projected to {scenarios}, with the same thresholds for every climate."
    baselines = [_baseline(study, item.before[0]) for item in single]
    words = [
        text + f" for {baselines.count(text)}" * (len(set(baselines)) > 1)
        for text in dict.fromkeys(baselines)
    ]
    yield f"The baseline of a scenario was {_joined(words)}."
    clamped, kept = (sum(row[name] for row in models) for name in ("clamped", "members_kept"))
    if clamped and study.settings.get("clamp", True):
        yield f"Values beyond the training range were clamped in {clamped:,} of {kept:,} members."
    else:
        yield "Values beyond the training range were not clamped."
    if reaches := [row["reach_km"] for row in results if not np.isnan(row["reach_km"])]:
        yield (
            "The range was the suitable ground that links to the records, and gains counted "
            f"within {_span(reaches)} km of it."
        )
    else:
        yield "Every suitable cell counted as range."
    yield "Areas are of the cells that both climates have."
    weight = "area and score" if study.options.centroid == "suitability" else "area"
    yield f"Shifts north and east are of the range's centre, weighted by {weight}."
    if len(single) > 1 and study.pooled:
        if study.options.pool_pathways:
            yield "A pooled result measures one consensus map of all a period's scenarios."
        else:
            yield "A pooled result is the median over the climate models of a pathway and period."


def _baseline(study: Study, index: int) -> str:
    if not index:
        return "the training climate"
    if study.climates[index] != PRESENT:
        return "its climate model's hindcast"
    return "the present-day climate among the scenarios"
