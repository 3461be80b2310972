"""Partitioning deviance among variables, and path analysis of a causal diagram."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.analysis.causal_paths import (
    RESPONSE_NAMES,
    Diagram,
    PathAnalysis,
    PathOptions,
    analyse_paths,
)
from sdm_engine.analysis.partitioning import (
    BootstrapOptions,
    DevianceShares,
    PartitionOptions,
    partition_of,
)
from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import variable_labels
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.rows import with_frames
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.assembly import plain_training
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.species import read_records
from sdm_engine.prepare.training import Sampling
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.report.explanations import write_partition, write_paths


@dataclass(frozen=True)
class Classes(Options):
    categorical: str = option(
        "", "Categorical variables", "Names, separated by commas, of those that hold classes."
    )


@takes(Fields, Classes, PartitionOptions)
def partition(
    occurrences: TableLike | None = None,
    predictors: Layers | None = None,
    *,
    predictor_fields: Sequence[str] = (),
    model: ModelLike | None = None,
    output: PathLike | None = None,
    variation: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> DevianceShares:
    """Partition a GLM's deviance, on some records or on the rows of a `model`.

    `output` takes the hierarchical partition, and `variation` that among the groups.
    """
    options = PartitionOptions.among(settings)
    named = [name for group in options.named_groups().values() for name in group]
    if variation and not named:
        raise InputError("Variation partitioning needs groups; name two or three.")
    sample, labels, inputs = _read_sample(
        occurrences, predictors, predictor_fields, named, model, settings, progress
    )
    with Outputs(inputs) as outputs:
        table_path, variation_path, report_path = outputs.stage_optional(output, variation, report)
        shares = partition_of(sample, options, progress)
        if table_path:
            write_table(table_path, shares.hierarchical)
        if variation_path:
            write_table(variation_path, shares.variation)
        kind = "adjusted" if options.adjusted else "unadjusted"
        method = f"Shares are the {kind} D² of GLMs of degree {options.degree}, on their own rows."
        if report_path:
            write_partition(report_path, sample, labels, shares, method)
    explained = f"{shares.explained:.1%}"
    progress.log(f"Together the variables explain {explained} of the deviance. {method}")
    return with_frames(shares, "hierarchical", "variation")


@takes(Fields, Classes, PathOptions)
def path_analysis(
    occurrences: TableLike | None = None,
    predictors: Layers | None = None,
    *,
    predictor_fields: Sequence[str] = (),
    model: ModelLike | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> PathAnalysis:
    """Fit and test the `diagram`, on some records or on the rows of a `model`.

    `output` takes the direct, indirect and total effects.
    """
    options, response = PathOptions.among(settings), Fields.among(settings).response_field
    arrows = options.arrows()
    responses = {names.plain(name) for name in (*RESPONSE_NAMES, response)}
    named = [name for arrow in arrows for name in arrow if names.plain(name) not in responses]
    sample, labels, inputs = _read_sample(
        occurrences, predictors, predictor_fields, named, model, settings, progress
    )
    diagram = Diagram.of(arrows, sample, response)
    with Outputs(inputs) as outputs:
        table_path, report_path = outputs.stage_optional(output, report)
        analysis = analyse_paths(sample, diagram, options, progress)
        if table_path:
            write_table(table_path, analysis.effects)
        if report_path:
            write_paths(report_path, sample, labels, analysis)
    (progress.warn if analysis.p < 0.05 else progress.log)(analysis.verdict)
    return with_frames(analysis, "paths", "effects", "claims")


def _read_sample(
    occurrences: TableLike | None,
    predictors: Layers | None,
    columns: Sequence[str],
    named: Sequence[str],
    model: ModelLike | None,
    settings: dict[str, Value],
    progress: Progress,
) -> tuple[Sample, dict[str, str], list[str]]:
    """The sample, its labels and its files. With no predictors, those `named` are columns."""
    if (occurrences is None) == (model is None) or (model is not None and (predictors or columns)):
        raise InputError("Give either occurrences with their predictors, or a model.")
    if model is not None:
        fitted = as_model(model)
        if not len(fitted.sample):
            raise InputError("The model was not fitted to records; give occurrences instead.")
        return fitted.sample, fitted.labels, paths_of(model)
    table, bands = as_table(occurrences, "the occurrences"), optional_bands(predictors)
    if not (bands or columns):
        columns = [table.columns[k] for k in np.unique([table.position(n) for n in named]).tolist()]
    fields, run = Fields.among(settings), BootstrapOptions.among(settings)
    records = read_records(table, fields.ignoring(*columns, *named), progress)
    sampling = Sampling.among(settings)
    step = progress.part(0, 0.1)
    training = plain_training(
        records, bands, columns, fields, sampling, run.seed, step, run.threads
    )
    return training.sample, variable_labels(training.sample, bands), paths_of(table, bands)
