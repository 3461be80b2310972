"""Which variables drive a score, place by place: the limiting factor, and contributions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.analysis.attribution import ContributionOptions, contributions_of, limiting_variable
from sdm_engine.analysis.explanation import typical_values
from sdm_engine.analysis.uncertain_maps import on_cells
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Threads, Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import with_name
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import as_columns
from sdm_engine.maps.files import write_maps
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.tags import RISE
from sdm_engine.raster.writer import Content, MapClass
from sdm_engine.report.drawing import distinct_colours
from sdm_engine.scenarios.matching import Matching, scenario_sites, scenario_stack

if TYPE_CHECKING:
    import pandas as pd

LIMITING = "limiting"

_MOST_CLASSES = 250


@takes(Matching, Threads)
def limiting_factor(
    model: ModelLike,
    predictors: Layers,
    output: PathLike,
    *,
    rise: PathLike | None = None,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> dict[str, int]:
    """Map the variable that would raise the score most, were it at the presences' mean.

    `rise` maps by how much. Gives the number of cells in each class.
    """
    threads, matching = Threads.among(settings).threads, Matching.among(settings)
    fitted, bands, static = as_model(model), open_bands(predictors), optional_bands(baseline)
    typical = typical_values(fitted.sample, mean=True)
    classes = _classes(fitted.labels)
    _warn_of_spatial_steps(fitted, progress)
    stack = scenario_stack(fitted.training, bands, static, matching, progress, threads)

    def score(columns: Singles) -> Singles:
        progress.check()
        return fitted.scores(columns)

    def limiting(number: int, columns: Singles) -> Singles:
        return np.array(limiting_variable(score, columns, typical))

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], np.ndarray]:
        maps = on_cells(values, 2, limiting)
        codes = maps[0][~np.isnan(maps[0])].astype(np.int64)
        return {LIMITING: maps[0], RISE: maps[1]}, np.bincount(codes, minlength=len(classes))

    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        species = {tags.SPECIES: fitted.species}
        content = Content(["limiting variable"], classes, species)
        files = {LIMITING: (outputs.stage(output), content)}
        if rise:
            files[RISE] = outputs.stage(rise), Content(["rise in score"], tags=species)
        counts = np.sum(write_maps(stack, files, work, progress, threads), axis=0)
        if not counts.any():
            raise InputError("No cell got a score; check that the layers cover the same area.")
    cells = dict(zip([classes[0].label, *fitted.sample.names], counts.tolist(), strict=True))
    totals = listing((f"{name} {count:,}" for name, count in cells.items()), 40)
    progress.log(f"Cells by limiting variable: {totals}.")
    return cells


def _classes(labels: Mapping[str, str]) -> list[MapClass]:
    variables = [with_name(name, labels) for name in labels]
    if len(variables) > _MOST_CLASSES:
        raise InputError(f"The model has {len(variables)} variables; use at most {_MOST_CLASSES}.")
    named = zip(variables, distinct_colours(len(variables)), strict=True)
    classes = [MapClass(code, name, colour) for code, (name, colour) in enumerate(named, 1)]
    return [MapClass(0, "No variable limits", "#eeeeee"), *classes]


def _warn_of_spatial_steps(model: Model, progress: Progress) -> None:
    if spatial := listing(member.label for member in model.members if member.predictor.reach):
        progress.warn(
            f"The spatial step of {spatial} is left out: places are explained one by one."
        )


@takes(Fields, Matching, ContributionOptions)
def contributions(
    model: ModelLike,
    sites: TableLike,
    predictors: Layers | None = None,
    *,
    baseline: Layers | None = None,
    output: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> "pd.DataFrame":
    """New columns for the table's rows: `suitability`, `mean_score`, and `from_` each variable.

    The last add up to the score less the mean. A row that lacks a value gets NaN.
    """
    options, fields = ContributionOptions.among(settings), Fields.among(settings)
    fitted, table = as_model(model), as_table(sites, "the sites")
    layers, variables = (optional_bands(predictors), optional_bands(baseline)), fitted.sample.names
    with Outputs(paths_of(model, table, layers)) as outputs:
        path = outputs.stage(output) if output else None
        matching = Matching.among(settings)
        step = progress.part(0, 0.1)
        located = scenario_sites(
            fitted.training, table, fields, *layers, matching, step, options.threads
        )
        located.log_losses("rows", variables, progress.warn)
        _warn_of_spatial_steps(fitted, progress)
        columns = as_columns(located.values[located.complete])
        if not columns.size:
            raise InputError(f"No row of {table.name} has every variable; fill in the values.")
        shares, mean = contributions_of(fitted, columns, options, progress.part(0.1, 1))
        rows = np.full((2 + len(variables), len(table)), np.nan)
        means = np.full(columns.shape[1], mean)
        rows[:, located.complete] = [fitted.scores(columns), means, *shares]
        labels = SUITABILITY, "mean_score", *(f"from_{name}" for name in variables)
        added = dict(zip(labels, rows, strict=True))
        if path:
            write_table(path, table.as_columns(added))
    kind = "Exact" if len(variables) <= options.exact_variables else "Sampled"
    progress.log(f"{kind} contributions at {columns.shape[1]:,} points, from a mean of {mean:.4g}.")
    return frame_of_table(added, sites)
