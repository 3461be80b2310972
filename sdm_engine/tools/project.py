"""Mapping a model under one climate."""

from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.scratch import new_scratch_folder
from sdm_engine.calling.takes import takes
from sdm_engine.maps.files import write_maps
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.projection.contents import map_contents
from sdm_engine.projection.projector import BINARY, MEMBERS, SUITABILITY, Projection, Projector
from sdm_engine.raster.arrays import read_map
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.tags import NOVELTY, UNCERTAINTY
from sdm_engine.scenarios.matching import Matching, scenario_stack


@takes(Matching, Projection)
def project(
    model: ModelLike,
    predictors: Layers,
    output: PathLike | None = None,
    *,
    baseline: Layers | None = None,
    binary: PathLike | None = None,
    uncertainty: PathLike | None = None,
    novelty: PathLike | None = None,
    members: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Any:
    """Map a model in one pass: to `output`, or else as an xarray DataArray, which is returned.

    `baseline` supplies static variables. Optional maps: presence at the model's threshold, the
    members' standard deviation, MESS, and a band for each member.
    """
    path = Path(output or new_scratch_folder() / "map.tif")
    options, matching = Projection.among(settings), Matching.among(settings)
    fitted, bands, static = as_model(model), open_bands(predictors), optional_bands(baseline)
    stack = scenario_stack(fitted.training, bands, static, matching, progress, options.threads)
    targets = {
        SUITABILITY: path,
        BINARY: binary,
        UNCERTAINTY: uncertainty,
        NOVELTY: novelty,
        MEMBERS: members,
    }
    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        contents = map_contents(fitted, bool(members) and not options.raw_members)
        maps = {k: (outputs.stage(file), contents[k]) for k, file in targets.items() if file}
        projector = Projector(fitted, list(maps), options, progress)

        def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Integers]:
            products = projector.on_grid(values, tile.row, tile.column)
            scored = np.count_nonzero(~np.isnan(products[SUITABILITY]))
            return products, np.r_[scored, projector.count_unseen_classes(values)]

        counts = write_maps(stack, maps, work, progress, options.threads, projector.margin)
        cells, *unseen = np.sum(list(counts), axis=0).tolist()
        if not cells and not options.mask_novel:
            raise InputError(
                "No cell got a score; check that the layers cover the same area, have the right "
                "CRS, and hold values for which the model is defined."
            )
    progress.log(f"Mapped the {fitted.scale} in {cells:,} cells.")
    for name, count in zip(fitted.sample.names, unseen, strict=True):
        if count:
            fate = "are left empty" if options.mask_novel else "get no effect of that class"
            progress.warn(
                f"{count:,} cells hold a class of '{name}' that the model never saw, and {fate}."
            )
    if uncertainty and len(fitted.members) == 1:
        progress.warn("The model has one member, so the spread among members is 0 everywhere.")
    if output:
        return None
    array = read_map(path)
    path.unlink()
    return array
