"""Fitting a model of occupancy and detection to repeat visits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.analysis.explanation import response_curves
from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.sample import PRESENCE, Sample
from sdm_engine.fitting.assembly import plain_training
from sdm_engine.fitting.occupancy import Occupancy, OccupancyFit, fit_occupancy
from sdm_engine.models.model_file import write_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.species import of_one_species
from sdm_engine.prepare.training import Sampling
from sdm_engine.prepare.values.visits import Visits, long_visits, wide_visits
from sdm_engine.projection.preview import preview_of
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.report.explanations import write_occupancy


@takes(Fields, Occupancy)
def occupancy(
    occurrences: TableLike,
    predictors: Layers | None = None,
    *,
    predictor_fields: Sequence[str] = (),
    visit_fields: Sequence[str] = (),
    detection_covariates: Sequence[str] = (),
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> OccupancyFit:
    """Fit occupancy and detection to a row for each visit (`site_field`) or to `visit_fields`.

    An empty result is a missed visit. `detection_covariates` are columns, or predictor layers.
    """
    fields, options = Fields.among(settings), Occupancy.among(settings)
    if bool(options.site_field) == bool(visit_fields):
        raise InputError(
            "Give either the site field, for a table with a row for each visit, or the visit "
            "fields, for one with a column for each."
        )
    if fields.response_type != PRESENCE:
        raise InputError(
            f"Occupancy takes detections, not a {fields.response_type}; leave the type."
        )
    table, bands = as_table(occurrences, "the visits"), optional_bands(predictors)
    with Outputs(paths_of(table, bands)) as outputs:
        model_path, report_path = outputs.stage_optional(output, report)
        used = options.site_field, *predictor_fields, *visit_fields, *detection_covariates
        fields = fields.ignoring(*used)
        table, species = of_one_species(table, fields, "", progress)
        layers = [band.name for band in bands]
        mapped = [name for name in detection_covariates if _is_among(name, layers)]
        covariates = [name for name in detection_covariates if name not in mapped]
        classes, variables = names.split_list(options.categorical), [*layers, *predictor_fields]
        for name in classes:
            names.require(name, list(dict.fromkeys(variables + covariates)), "the variables")
        if visit_fields:
            records, visits = wide_visits(table, visit_fields, covariates, classes)
        else:
            site = options.site_field
            records, visits = long_visits(
                table, fields, site, predictor_fields, covariates, classes
            )
        training = plain_training(
            replace(records, species=species),
            bands,
            predictor_fields,
            fields,
            Sampling(categorical=",".join(name for name in classes if _is_among(name, variables))),
            options.seed,
            progress.part(0, 0.2),
            options.threads,
        )
        visits = _with_site_values(visits.to(training.sample), training.sample, mapped)
        fit = fit_occupancy(training, visits, options, progress.part(0.2, 0.8))
        model, cautions = fit.model, _cautions(fit)
        for line in fit.summary:
            progress.log(line)
        for line in cautions:
            progress.warn(line)
        if model_path:
            write_model(model, model_path)
        if report_path:
            preview = preview_of(model, progress.part(0.8, 1))
            write_occupancy(report_path, fit, response_curves(model), cautions, preview)
        progress.update(1)
    return fit


def _is_among(name: str, variables: Sequence[str]) -> bool:
    return names.find(name, variables, "the predictors") is not None


def _with_site_values(visits: Visits, sample: Sample, wanted: Sequence[str]) -> Visits:
    places = [names.require(name, sample.names, "the predictors that vary") for name in wanted]
    added, rows = sample.select(places).take(visits.places_in(sample)), visits.rows
    values = np.hstack([rows.values, added.values])
    return Visits(
        visits.sites, replace(rows, variables=rows.variables + added.variables, values=values)
    )


def _cautions(fit: OccupancyFit) -> list[str]:
    sample, member = fit.model.sample, fit.model.members[0]
    cautions = list(member.notes)
    if sample.n_informative < 10 * member.degrees_of_freedom:
        cautions.append(
            f"{sample.n_informative} {sample.informative_rows} are fewer than ten for each of the "
            f"{member.degrees_of_freedom:g} terms of occupancy; lower the degree or use fewer "
            "variables."
        )
    return cautions
