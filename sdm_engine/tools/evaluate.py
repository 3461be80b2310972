"""A model's held-out scores, and its scores on independent records."""

from dataclasses import replace

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.sample import as_columns
from sdm_engine.models.assessment import (
    Assessment,
    held_out_assessment,
    independent_assessment,
    score_table,
)
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.losses import check_placing
from sdm_engine.prepare.records.response import beside_variables
from sdm_engine.prepare.records.screening import screened
from sdm_engine.prepare.records.species import Records, read_records
from sdm_engine.prepare.values.extraction import Sites
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import stack_of
from sdm_engine.report.model_report import report_on
from sdm_engine.scenarios.matching import Matching, scenario_sites


@takes(Fields, Matching)
def evaluate(
    model: ModelLike,
    occurrences: TableLike | None = None,
    predictors: Layers | None = None,
    *,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> list[Assessment]:
    """Assess the ensemble and each member: on the independent records if given, then held out.

    Independent records with no absences are compared with the model's own background.
    """
    fields, matching = Fields.among(settings), Matching.among(settings)
    fitted, bands = as_model(model), optional_bands(predictors)
    table = None if occurrences is None else as_table(occurrences, "the occurrences")
    with Outputs(paths_of(model, table, bands)) as outputs:
        table_path, report_path = (outputs.stage(p) if p else None for p in (output, report))
        assessments = [held_out_assessment(fitted)] if len(fitted.sample) else []
        if table is None and not assessments:
            raise InputError("The model has no records of its own; give independent records.")
        if table is not None:
            fields = replace(fields, response_type=fitted.sample.response_type)
            fields = beside_variables(fields, fitted.sample.names)
            records = read_records(table, fields, progress, expected=fitted.species)
            grid = bands[0].grid if bands else None
            records = screened(
                records, locate(records.table, fields) if bands else None, grid, fields
            )
            step = progress.part(0, 0.7)
            sites = scenario_sites(
                fitted.training, records.table, fields, bands, (), matching, step
            )
            if bands and (missed := np.isnan(sites.values).all(axis=1)).any():
                check_placing(records.table, missed, fields, stack_of(bands[:1], progress.quiet()))
            assessments.insert(0, _assess_records(fitted, records, sites, progress))
        for item in assessments:
            summary = item.summary(next(iter(item.metrics)))
            progress.log(f"{item.data.capitalize()} ({item.description}): {summary}")
        if table_path:
            write_table(table_path, score_table(assessments))
        if report_path:
            report_on(fitted, assessments, report_path, progress)
        progress.update(1)
    return assessments


def _assess_records(model: Model, records: Records, sites: Sites, progress: Progress) -> Assessment:
    sample, name = model.sample, records.table.name
    dropped = (*records.dropped, *sites.losses("independent records", sample.names))
    for item in dropped:
        progress.log(str(item))
    values, description = sites.values[sites.complete], name
    observed = np.ones(len(values))
    if records.response is not None:
        observed = records.response[sites.complete]
    elif sample.background:
        values = np.vstack([values, sample.values[~sample.present]])
        observed = np.r_[observed, np.zeros(len(values) - len(observed))]
        description = f"{name}, against the model's background"
    if len(np.unique(observed)) < 2:
        raise InputError(
            f"The usable rows of {name} have one class only; choose a response field that holds "
            "both presences and absences."
        )
    background = records.response is None or records.background
    test = independent_assessment(model, as_columns(values), observed, description, background)
    return replace(test, dropped=dropped)
