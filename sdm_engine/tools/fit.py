"""Fitting a model to records and predictors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.table import algorithms_of
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike
from sdm_engine.fitting.assembly import (
    FitInputs,
    background_paths,
    check_layers_or_fields,
    open_background_sources,
)
from sdm_engine.fitting.ensemble import fit_over_splits
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.consensus import Consensus
from sdm_engine.models.assessment import cautions, held_out_assessment
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import refuse_to_store, write_model
from sdm_engine.prepare.folds.designs import FoldOptions
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions, open_occurrences
from sdm_engine.prepare.region.study_area import AreaLike
from sdm_engine.prepare.training import Sampling
from sdm_engine.prepare.values.choice import VariableChoice
from sdm_engine.prepare.values.dating import Dating
from sdm_engine.raster.band import Layer, LayerLike
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.report.model_report import report_on


class ClassifierLike(Protocol):
    def get_params(self) -> dict[str, Any]: ...


AlgorithmLike = str | Algorithm | ClassifierLike


@takes(Fields, Sampling, FoldOptions, Consensus, Fitting, RangeOptions, Dating, VariableChoice)
def fit(
    occurrences: TableLike | Layer,
    predictors: Layers | None = None,
    algorithms: AlgorithmLike | Sequence[AlgorithmLike] | None = None,
    *,
    predictor_fields: Sequence[str] = (),
    background: TableLike | None = None,
    target_group: TableLike | None = None,
    study_area: AreaLike | None = None,
    bias: LayerLike | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Model:
    """Fit one algorithm or an ensemble, score it on held-out rows and choose its threshold.

    Without `algorithms`, the ensemble's members are chosen for the kind of data. Each is an id,
    an `algorithm(...)`, or a scikit-learn classifier or pipeline, with which it cannot be saved.
    Predictors are rasters, or columns of the occurrences named in `predictor_fields`. Range
    polygons and a presence raster stand for the cells that they cover. Records and background
    come only from the `study_area`, and background follows the sampling effort in `bias`.

    Examples
    --------
    >>> import sdm_engine as sdm
    >>> data = sdm.create_example("example", columns=120, rows=100, gcms=1)
    >>> model = sdm.fit(data.occurrences, data.climate, ["glm", "rf"], species=data.species[0])
    >>> [member.label for member in model.members]
    ['glm', 'rf']
    """
    options, folding = Fitting.among(settings), FoldOptions.among(settings)
    consensus = Consensus.among(settings)
    methods = None if algorithms is None else algorithms_of(algorithms)
    if output:
        refuse_to_store([item.name for item in methods or () if not item.storable])
    check_layers_or_fields(predictors, predictor_fields)
    table, bands = open_occurrences(occurrences), optional_bands(predictors)
    fields = Fields.among(settings)
    sources = open_background_sources(background, target_group, study_area, bias, fields)
    with Outputs(paths_of(table, bands, background_paths(sources))) as outputs:
        model_path, report_path = (outputs.stage(p) if p else None for p in (output, report))
        inputs = FitInputs.read(table, bands, predictor_fields, sources, settings, progress)
        training = inputs.assemble(settings, methods, progress.part(0, 0.1))
        fits = fit_over_splits(training, methods, options, folding, progress.part(0.1, 0.95))
        model = fits.model(consensus)
        model = replace(model, settings=model.settings | {"records": inputs.records.table.name})
        _log_outcome(model, progress)
        if model_path:
            write_model(model, model_path)
        if report_path:
            report_on(model, [held_out_assessment(model)], report_path, progress)
        progress.update(1)
    return model


def _log_outcome(model: Model, progress: Progress) -> None:
    sample, assessment = model.sample, held_out_assessment(model)
    for item in (*model.training.dropped, *model.training.notes):
        progress.log(str(item))
    progress.log(
        f"Fitted to {sample.description}, on {', '.join(sample.names)}. "
        f"Held-out test: {model.held_out.design}."
    )
    for label in assessment.metrics:
        progress.log(f"{label}, held out: {assessment.summary(label)}")
    cut = f"; the threshold is {model.threshold:.4g}" if sample.has_range else ""
    progress.log(f"The output is the {model.scale}{cut}.")
    for caution in cautions(model):
        progress.warn(caution)
