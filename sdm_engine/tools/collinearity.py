"""Finding the variables that repeat each other, and writing layers without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value, option, seed_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import variable_labels
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.recipe import axes_finding
from sdm_engine.maps.files import write_maps
from sdm_engine.prepare.collinearity import (
    Collinearity,
    Reduction,
    correlations,
    inflation_factors,
    reduce,
    varying_continuous,
)
from sdm_engine.prepare.training import Training, sample_of_cells, training_stack
from sdm_engine.prepare.values.extraction import sites_in, variables_in
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.writer import Content
from sdm_engine.report.correlations import correlation_picture
from sdm_engine.report.page import Text, headed_table, write_page
from sdm_engine.scenarios.matching import Matching, scenario_stack

if TYPE_CHECKING:
    import pandas as pd

_METHOD = Collinearity.settings()["collinearity"]


@dataclass(frozen=True)
class Screening(Collinearity):
    collinearity: str = option("vif", "Method", _METHOD.help, choices=_METHOD.choices)
    categorical: str = option(
        "", "Categorical variables", "Names, separated by commas. They stay as they are."
    )
    seed: int = seed_option()


@takes(Screening, Matching)
def collinearity(
    predictors: Layers | None = None,
    table: TableLike | None = None,
    *,
    predictor_fields: Sequence[str] = (),
    scenario: Layers | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    layers: PathLike | None = None,
    scenario_layers: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> "pd.DataFrame":
    """A row for each variable, judged on 10,000 cells or on a table's columns.

    `layers` gets the kept or new variables; `scenario_layers` the same of `scenario`, on the
    baseline's axes.
    """
    options = Screening.among(settings)
    bands, future = optional_bands(predictors), optional_bands(scenario)
    if bool(bands) == (table is not None and bool(predictor_fields)):
        raise InputError("Give either predictor layers, or a table with its predictor fields.")
    if (layers and not bands) or bool(scenario_layers) != bool(future):
        raise InputError("Each raster output needs its input layers; give both or neither.")
    with Outputs(paths_of(bands, future, table)) as outputs:
        table_path, report_path = outputs.stage_optional(output, report)
        layers_path, scenario_path = outputs.stage_optional(layers, scenario_layers)
        stack, sample = _read_sample(bands, table, predictor_fields, options, progress.part(0, 0.3))
        reduction = reduce(sample, options)
        columns = _variable_table(sample, reduction)
        for index, reason in reduction.dropped.items():
            progress.log(f"Dropped {sample.names[index]}: {reason}.")
        kept = f"Kept: {', '.join(reduction.apply(sample).names)}."
        progress.log(kept)
        if table_path:
            write_table(table_path, columns)
        if report_path:
            chosen = sample.select(varying_continuous(sample))
            labels = variable_labels(sample, bands)
            picture = correlation_picture(chosen.names, correlations(chosen.values), labels)
            axes = axes_finding(sample, reduction) if reduction.rotation else None
            shown = headed_table("", columns, vif_before="VIF before", vif_after="VIF after")
            blocks = Text(kept, "verdict"), picture, shown, axes
            write_page(report_path, "Correlated variables", blocks)
        if stack and layers_path:
            _write_layers(stack, sample, reduction, layers_path, progress.part(0.3, 0.65))
        if scenario_path:
            matching = Matching.among(settings)
            matched = scenario_stack(Training("", sample), future, bands, matching, progress)
            _write_layers(matched, sample, reduction, scenario_path, progress.part(0.65, 1))
    return frame_of_table(columns)


def _read_sample(
    bands: Sequence[Band],
    table: TableLike | None,
    fields: Sequence[str],
    options: Screening,
    progress: Progress,
) -> tuple[Stack | None, Sample]:
    stack = None
    if bands:
        ordered = sorted(bands, key=lambda band: names.natural_order(band.name))
        stack = training_stack(ordered, options.categorical, progress)[0]
        sample = sample_of_cells(stack, options.seed, progress)
    elif table is not None:
        source, declared = as_table(table), names.split_list(options.categorical)
        variables = variables_in([source], sorted(fields, key=names.natural_order), declared)
        sites = sites_in(source, variables)
        sites.log_losses("rows", [variable.name for variable in variables], progress.log)
        values = sites.values[sites.complete]
        sample = Sample.of(variables, values, np.zeros(len(values)))
    if len(sample) < 3 or len(varying_continuous(sample)) < 2:
        raise InputError(
            "Correlations need two continuous variables that vary over three rows; add some."
        )
    return stack, sample


def _variable_table(sample: Sample, reduction: Reduction) -> dict[str, list]:
    before, after = np.full((2, len(sample.variables)), np.nan)
    varying = varying_continuous(sample)
    left = [index for index in varying if index not in reduction.dropped]
    before[varying] = inflation_factors(correlations(sample.values[:, varying]))
    if reduction.rotation is None:
        after[left] = inflation_factors(correlations(sample.values[:, left]))
    reasons = [reduction.dropped.get(index, "") for index in range(len(before))]
    return {
        "variable": sample.names,
        "kept": ["no" if reason else "yes" for reason in reasons],
        "vif_before": before.tolist(),
        "vif_after": after.tolist(),
        "reason": reasons,
    }


def _write_layers(
    stack: Stack, sample: Sample, reduction: Reduction, path: Path, progress: Progress
) -> None:
    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
        columns, rotation = values.reshape(len(values), -1), reduction.rotation
        reduced = columns[reduction.kept] if rotation is None else rotation.apply(columns)
        return {tags.VARIABLES: reduced}, None

    content = Content(reduction.apply(sample).names)
    write_maps(stack, {tags.VARIABLES: (path, content)}, work, progress)
