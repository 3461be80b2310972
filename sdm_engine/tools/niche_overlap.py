"""Comparing two sets of records in environmental space."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.analysis.niche_comparison import NicheComparison, OverlapOptions, compare_niches
from sdm_engine.analysis.niche_space import Conditions
from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import variable_labels, with_name
from sdm_engine.data.delimited import TableLike, write_table
from sdm_engine.fitting.assembly import FitInputs, background_paths, open_background_sources
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions, open_occurrences
from sdm_engine.prepare.region.study_area import AreaLike
from sdm_engine.prepare.training import Sampling, Training
from sdm_engine.prepare.values.choice import VariableChoice
from sdm_engine.prepare.values.dating import Dating
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.report.niches import draw_niches, draw_test, verdict, write_overlap
from sdm_engine.report.on_axes import axes_for, check_kind

if TYPE_CHECKING:
    import pandas as pd

_LEAST_RECORDS = 5
_ORDINALS = "first", "second"


@dataclass(frozen=True)
class SecondSpecies(Options):
    second_species: str = option(
        "", "Second species", "Which one the second set is. By default it is the same species."
    )


@dataclass(frozen=True, eq=False)
class NicheOverlap:
    """Two niches compared. `table` has one row, of every measure and P.

    `tests` has a row for each test, and `components` each variable's correlations with the axes.
    """

    titles: tuple[str, str]
    summary: str
    table: "pd.DataFrame" = field(repr=False)
    tests: "pd.DataFrame" = field(repr=False)
    components: "pd.DataFrame" = field(repr=False)
    comparison: NicheComparison = field(repr=False)

    def plot(self, kind: str = "niches", ax: Any = None) -> Any:
        """Draw the "niches", or the null of one of the `tests` by its name."""
        tests = {name: test for name, test in self.comparison.tests.items() if len(test.nulls)}
        check_kind(kind, ("niches", *tests), "This overlap")
        axes = axes_for(ax)
        if kind == "niches":
            draw_niches(axes, self.comparison, self.titles)
        else:
            draw_test(axes, tests[kind])
        return axes


@takes(Fields, SecondSpecies, OverlapOptions, Sampling, RangeOptions, Dating, VariableChoice)
def niche_overlap(
    first: TableLike | ModelLike,
    second: TableLike | ModelLike | None = None,
    predictors: Layers | None = None,
    *,
    second_predictors: Layers | None = None,
    study_area: AreaLike | None = None,
    second_study_area: AreaLike | None = None,
    target_group: TableLike | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> NicheOverlap:
    """Measure and test the overlap of two niches: of two species, or a native and an invaded range.

    Each set is records, which are cleaned and given a region as for `fit`, or a fitted model,
    which brings its own. Without `second`, the second set is the `second_species` of the first's
    records, or their part in `second_study_area`. Give the native range first.
    """
    import pandas as pd

    options, species = OverlapOptions.among(settings), SecondSpecies.among(settings).second_species
    if second is None and (_is_model(first) or not (species or second_study_area is not None)):
        raise InputError(
            "There is nothing to compare with; give second records, a second model, a second "
            "species or a second study area."
        )
    own = settings | ({"species": species} if species else {})
    layers = predictors if second_predictors is None else second_predictors
    sides = (
        (first, predictors, study_area, settings),
        (first if second is None else second, layers, second_study_area, own),
    )
    with Outputs() as outputs:
        trainings = []
        for place, side in enumerate(sides):
            step = progress.part(0.2 * place, 0.2 * place + 0.2)
            try:
                trainings.append(_training(*side, target_group, outputs, step))
            except InputError as error:
                raise InputError(f"In the {_ORDINALS[place]} set: {error}") from error
        table_path, report_path = outputs.stage_optional(output, report)
        titles = _titles(trainings)
        trainings, left_out = _on_common_variables(trainings)
        sets = [Conditions.of(training.sample) for training in trainings]
        comparison = compare_niches(sets, options, progress.part(0.4, 0.95))
        sample, tests = trainings[0].sample, comparison.tests
        labels, correlations = variable_labels(sample), comparison.space.correlations
        components = {"component_1": correlations[:, 0], "component_2": correlations[:, 1]}
        row: dict[str, Any] = dict(zip(_ORDINALS, titles, strict=True))
        row |= {f"{k}_records": len(x.records) for k, x in zip(_ORDINALS, sets, strict=True)}
        row |= comparison.measures | {f"{name}_p": p for name, p in comparison.p_values.items()}
        notes = [*_notes(trainings, titles, comparison), *left_out]
        cautions, summary = _cautions(comparison, titles), verdict(comparison)
        for text in (*notes, summary):
            progress.log(text)
        for text in cautions:
            progress.warn(text)
        if table_path:
            write_table(table_path, {name: [value] for name, value in row.items()})
        if report_path:
            worded = {"variable": np.array([with_name(name, labels) for name in sample.names])}
            worded |= components
            write_overlap(report_path, comparison, titles, worded, notes, cautions)
        progress.update(1)
    test_rows = [{"test": name, "d": test.observed, "p": test.p} for name, test in tests.items()]
    tables = [row], test_rows, {"variable": sample.names, **components}
    table, tested, correlated = map(pd.DataFrame, tables)
    return NicheOverlap(titles, summary, table, tested, correlated, comparison)


def _is_model(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return isinstance(source, Model) or (is_path and str(source).lower().endswith(".sdmz"))


def _training(
    source: Any,
    predictors: Layers | None,
    area: AreaLike | None,
    settings: dict[str, Value],
    target_group: TableLike | None,
    outputs: Outputs,
    progress: Progress,
) -> Training:
    """One set's sample. Its files are protected from the `outputs`."""
    if _is_model(source):
        if area is not None:
            raise InputError("A model brings its own region; leave out its study area.")
        training, paths = as_model(source).training, paths_of(source)
    else:
        table, bands = open_occurrences(source), optional_bands(predictors)
        if not bands:
            raise InputError("Records need predictor layers; give those, or a fitted model.")
        sources = open_background_sources(None, target_group, area, None, Fields.among(settings))
        inputs = FitInputs.read(table, bands, (), sources, settings, progress)
        training = inputs.assemble(settings, (), progress)
        table_name = inputs.records.table.name
        training = replace(training, species=training.species or Path(table_name).stem)
        paths = paths_of(table, bands, background_paths(sources))
    for path in paths:
        outputs.protect(path)
    count = training.sample.n_presences if training.sample.has_range else 0
    if count < _LEAST_RECORDS:
        raise InputError(
            f"There are {count} usable presences; a niche needs at least {_LEAST_RECORDS}, with "
            "background or absences."
        )
    return training


def _titles(trainings: Sequence[Training]) -> tuple[str, str]:
    one, two = (training.species or "Unnamed" for training in trainings)
    return (one, two) if one != two else (f"{one} (first)", f"{two} (second)")


def _on_common_variables(trainings: Sequence[Training]) -> tuple[list[Training], list[str]]:
    """Both samples with the continuous variables that they share, and a note of the others."""
    first, second = (training.sample for training in trainings)
    pairs = []
    for name in sorted(first.names, key=names.natural_order):
        one, two = first.names.index(name), names.find(name, second.names, "the second set")
        if two is not None and not (first.categorical[one] or second.categorical[two]):
            regions = [x.values[~x.present, k] for x, k in ((first, one), (second, two))]
            pairs += [(one, two)] if np.ptp(np.concatenate(regions)) else []
    if len(pairs) < 2:
        raise InputError(
            f"The sets share {len(pairs)} continuous variables that vary, and need 2; the first "
            f"has {listing(first.names)}, and the second {listing(second.names)}."
        )
    kept, unused = [], []
    for training, columns in zip(trainings, np.array(pairs).T, strict=True):
        kept.append(replace(training, sample=training.sample.select(columns)))
        unused += np.delete(training.sample.names, columns).tolist()
    note = f"Left out as classes, constant or in one set only: {listing(dict.fromkeys(unused))}."
    return kept, [note] if unused else []


def _notes(
    trainings: Sequence[Training], titles: Sequence[str], comparison: NicheComparison
) -> list[str]:
    notes, counts = [], comparison.tests["equivalency"].independent_records
    for place, training in enumerate(trainings):
        texts = [f"{titles[place]}: {training.sample.description}."]
        texts += [*(item.summary for item in training.dropped), *training.notes]
        if counts and counts[place] < training.sample.n_presences:
            texts.append(
                "The presences cluster more than one common niche explains, so equivalency "
                f"counts them as {counts[place]:,}."
            )
        notes.append(" ".join(texts))
    return notes


def _cautions(comparison: NicheComparison, titles: Sequence[str]) -> list[str]:
    cautions = [
        f"{share:.0%} of the niche of {title} lies in conditions that the other region lacks. That "
        "lowers D and I, but says nothing about a difference between the niches."
        for title, name in zip(titles, _ORDINALS, strict=True)
        if (share := comparison.measures[f"{name}_unshared"]) > 0.25
    ]
    simulated = comparison.options.equivalency == "simulated"
    if simulated and comparison.tests["equivalency"].p > 0.05 and comparison.regions_overlap < 0.8:
        cautions.append(
            "The regions' conditions differ, and one niche can often explain records in both, so "
            "the equivalency test may miss even a large difference."
        )
    if np.isnan(comparison.measures["expansion"]):
        cautions.append("The sets have hardly any conditions in common; check the layers' units.")
    if (shown := comparison.space.shares[:2].sum()) < 0.6:
        cautions.append(
            f"The two components hold only {shown:.0%} of the variance, so the niches may differ "
            "in ways that they miss; choose fewer variables."
        )
    return cautions
