"""The report of a fit or an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sdm_engine.algorithms.common.algorithm import TUNING_TITLE, Finding
from sdm_engine.analysis.explanation import response_curves
from sdm_engine.analysis.reliance import reliance_of
from sdm_engine.base.arrays import Flags
from sdm_engine.base.progress import Progress
from sdm_engine.climate.labels import with_name
from sdm_engine.data.sample import Sample
from sdm_engine.models.assessment import Assessment, cautions
from sdm_engine.models.model import Model
from sdm_engine.projection.preview import preview_of
from sdm_engine.report import figures
from sdm_engine.report.explanations import reliance_picture
from sdm_engine.report.odmap import allows_for_detection, methods_blocks, title_of
from sdm_engine.report.page import Block, Heading, Text, citation_blocks, shown, write_page
from sdm_engine.report.scores import fold_blocks, score_blocks, verdict
from sdm_engine.report.sentences import occupied_area

_RELATIVE = (
    "Without absences, scores rank places but are not probabilities, and they reflect where people "
    "collected as well as where the species lives. AUC and specificity treat background as "
    "absence, so they rise with the size of the region."
)
_DETECTION = "Surveys that miss the species bias the scores downwards."
_OCCUPANCY = (
    "The scores allow for missed detections. A test against a survey does not: an occupied site "
    "where the species was missed counts against the model."
)
_TUNING = (
    "These inner tests chose the final model's settings, so the chosen row flatters it: quote the "
    "held-out scores, for which each fold chose again. AUC difference is the gap between training "
    "and test AUC. 10% omission is the share of test presences below the score that keeps 90% of "
    "the training ones, and should be near 0.1. AICc is of a fit to all rows, and compares only "
    "the rows of one table."
)
_ALWAYS = (
    "Occupancy is not habitat quality. Intervals cover sampling error only. Forecasts are a first "
    "approximation: they leave out other species, dispersal, land use and adaptation."
)


def report_on(
    model: Model, assessments: Sequence[Assessment], path: Path, progress: Progress
) -> None:
    """Write the report of a model and its tests. The first test gives the verdict."""
    sample, responses = model.sample, response_curves(model)
    preview = preview_of(model, progress)
    blocks: list[Block | None] = [Text(_summary(model, assessments[0]), "verdict")]
    blocks += [Text(caution, "caution") for caution in cautions(model)]
    blocks += [figures.map_picture(model, preview) if preview else None]
    blocks += [Text(f"{_caveat(model)} {_ALWAYS}".strip(), "note")]
    if len(sample):
        notes = [*(item.summary for item in model.training.dropped), *model.training.notes]
        notes = notes or ["Nothing was left out."]
        notes += [occupied_area(model.training.occupied)] if model.training.occupied else []
        blocks += [Heading("Data used"), figures.folds_picture(model)]
        blocks += [*map(Text, notes), _ranges_table(sample, model.labels)]
    for assessment in assessments:
        blocks += score_blocks(assessment)
    blocks += fold_blocks(model)
    if tunings := _findings(model, tuning=True):
        blocks += [Heading("Settings tried"), Text(_TUNING), *tunings]
    if len(sample.variables) > 1 and (shares := reliance_of(model)):
        blocks += [Heading("Variable importance"), reliance_picture(shares, model.labels)]
    if responses:
        blocks += [Heading("Responses"), figures.response_picture(responses, model)]
    if findings := _findings(model, tuning=False):
        blocks += [Heading("The fitted members"), *findings]
    blocks += methods_blocks(model, assessments, preview)
    blocks += citation_blocks(model.training.citations)
    write_page(path, model.species or "Species distribution model", blocks)


def _findings(model: Model, tuning: bool) -> list[Finding]:
    """The members' tables of the settings tried, or all their others."""
    return [
        replace(item, title=f"{member.label}: {item.title}")
        for member in model.members
        for item in member.findings
        if (item.title == TUNING_TITLE) == tuning
    ]


def _caveat(model: Model) -> str:
    """What limits the meaning of this kind of model's scores."""
    if not len(model.sample) or model.sample.is_quantity:
        return ""
    if model.sample.background:
        return _RELATIVE
    return _OCCUPANCY if all(map(allows_for_detection, model.members)) else _DETECTION


def _summary(model: Model, assessment: Assessment) -> str:
    count, sample = len(model.members), model.sample
    what = f"An ensemble of {count} algorithms" if count > 1 else title_of(model.members[0])
    basis = f"fitted to {sample.description}" if len(sample) else "not fitted to records"
    cut = ""
    if not np.isnan(model.threshold):
        cut = f"; places at or above {shown(model.threshold)} count as suitable"
    return (
        f"{what[0].upper()}{what[1:]}, {basis}. {verdict(assessment)} Maps show the "
        f"{model.scale}{cut}."
    )


def _ranges_table(sample: Sample, labels: Mapping[str, str]) -> Finding:
    def extent(index: int, rows: Flags | slice) -> str:
        values = sample.values[rows, index]
        if not values.size:
            return ""
        if sample.variables[index].categorical:
            return f"{len(np.unique(values))} classes"
        return f"{values.min():.5g} to {values.max():.5g}"

    rows = tuple(
        (with_name(name, labels), extent(index, sample.present), extent(index, slice(None)))
        for index, name in enumerate(sample.names)
    )
    return Finding("", ("Variable", "At presences", "At all rows"), rows)
