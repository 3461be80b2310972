"""Where a climate is unlike a model's training data, or unlike other layers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import with_name
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.novelty import DETAIL_BANDS
from sdm_engine.models.member import given_member, varying
from sdm_engine.models.model import Model, given_model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.predictors.box import Box
from sdm_engine.prepare.training import Training, sample_of_cells, training_stack
from sdm_engine.projection.contents import map_contents
from sdm_engine.projection.projector import EXTRAPOLATION, NOVELTY_DETAILS, Projection, Projector
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.writer import Content, MapClass
from sdm_engine.report.drawing import distinct_colours
from sdm_engine.scenarios.matching import Matching, scenario_stack

_VARIABLE = "dissimilar"


class NovelArea(NamedTuple):
    extrapolated_share: float
    novel_class_km2: float


@takes(Matching)
def novelty(
    predictors: Layers,
    output: PathLike,
    *,
    model: ModelLike | None = None,
    baseline: Layers | None = None,
    categorical: str = "",
    extrapolation: PathLike | None = None,
    variable: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> NovelArea:
    """Map novelty against the model's rows, or else 10,000 cells of the baseline.

    Returns the share of the area that is extrapolated, and the km² of classes that are new.
    """
    bands, static = open_bands(predictors), optional_bands(baseline)
    if model is None and not static:
        raise InputError(
            "Novelty needs something to compare with; give a model or baseline layers."
        )
    fitted = _envelope_of(static, categorical, progress) if model is None else as_model(model)
    stack = scenario_stack(fitted.training, bands, static, Matching.among(settings), progress)
    projector = Projector(fitted, [NOVELTY_DETAILS, EXTRAPOLATION], Projection(), progress)
    contents = map_contents(fitted) | {_VARIABLE: _variable_content(fitted)}
    if model is None:
        contents[NOVELTY_DETAILS] = replace(contents[NOVELTY_DETAILS], bands=DETAIL_BANDS)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
        products = projector.on_grid(values, tile.row, tile.column)
        details = products[NOVELTY_DETAILS][: len(contents[NOVELTY_DETAILS].bands)]
        products[NOVELTY_DETAILS] = details
        products[_VARIABLE] = details[1] * (details[0] < 0)
        codes, areas = products[EXTRAPOLATION][0], stack.grid.areas_km2(tile).ravel()
        return products, np.array([areas.sum(where=codes == code) for code in range(3)])

    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        targets = {NOVELTY_DETAILS: output, EXTRAPOLATION: extrapolation, _VARIABLE: variable}
        files = {k: (outputs.stage(path), contents[k]) for k, path in targets.items() if path}
        areas = np.sum(write_maps(stack, files, work, progress, 0, projector.margin), axis=0)
    share = float(areas[1:].sum() / areas.sum()) if areas.any() else np.nan
    progress.log(
        f"{share:.1%} of the area is beyond the training data; {areas[2]:,.0f} km² have a new "
        "class."
    )
    return NovelArea(share, float(areas[2]))


def _variable_content(model: Model) -> Content:
    classes = [MapClass(0, "None is beyond its range", "#ebebeb")]
    variables = [with_name(name, model.labels) for name in model.sample.names]
    named = zip(variables, distinct_colours(254), strict=False)
    classes += [MapClass(code, name, colour) for code, (name, colour) in enumerate(named, 1)]
    return Content(["most dissimilar variable"], classes, {tags.SPECIES: model.species})


def _envelope_of(bands: list[Band], categorical: str, progress: Progress) -> Model:
    """The envelope of the baseline: a model whose training rows are its cells."""
    stack, gaps = training_stack(bands, categorical, progress)
    sample = replace(sample_of_cells(stack, 0, progress.part(0, 0)), background=True)
    if len(sample) < 3 or not varying(sample).any():
        raise InputError("The baseline layers do not vary; give layers with data in several cells.")
    sample = sample.select(np.flatnonzero(varying(sample)))
    box = Box.sharp(sample.values.min(axis=0), sample.values.max(axis=0))
    member = given_member("sre", box, len(sample.names), scale="", settings={})
    envelope = given_model("", sample.variables, member)
    return replace(envelope, training=Training("", sample, gaps=gaps))
