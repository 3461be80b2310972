"""Choosing a threshold, and cutting a suitability map at it."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.evaluation.thresholds import RULES, Thresholding, choose_threshold
from sdm_engine.fitting.consensus import with_threshold
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.presence import MapThresholds, RangeFinder
from sdm_engine.maps.range_change import BINARY_CLASSES, binary
from sdm_engine.maps.reach import Reach
from sdm_engine.models.model_file import ModelLike, as_model, write_model
from sdm_engine.projection.contents import range_tags
from sdm_engine.projection.projector import BINARY
from sdm_engine.raster.band import LayerLike, single_band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import paths_of
from sdm_engine.raster.stack import stack_of
from sdm_engine.raster.writer import Content


@dataclass(frozen=True)
class BinaryMap(Options):
    only_range: bool = option(
        False,
        "Keep only the range",
        "For a map of the present: leaves out the suitable patches that do not link to records.",
    )


@takes(Thresholding, BinaryMap)
def threshold(
    model: ModelLike,
    suitability: LayerLike | None = None,
    output: PathLike | None = None,
    *,
    output_model: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> float:
    """Choose a threshold. `output` is the binary map, and `output_model` a copy that uses it."""
    options, fitted = Thresholding.among(settings), as_model(model)
    if options.rule == "fixed" and not fitted.sample.has_range:
        cut = float(np.float32(options.value))
    else:
        cut = float(np.float32(choose_threshold(fitted.evidence(), options)))
        counts = fitted.tested_rows().sweep.at(cut)
        progress.log(
            f"Threshold {cut:.6g} ({RULES[options.rule].meaning}): held-out sensitivity "
            f"{counts.sensitivity:.3f}, specificity {counts.specificity:.3f}."
        )
    if output and not suitability:
        raise InputError("A binary map needs a suitability map to cut; give one as the input.")
    band = single_band(suitability) if suitability else None
    with Outputs(paths_of(model, band)) as outputs:
        if output_model:
            copy = with_threshold(fitted, cut, RULES[options.rule].meaning)
            write_model(copy, outputs.stage(output_model))
        if output and band:
            content = Content(["suitable"], BINARY_CLASSES, range_tags(fitted))
            stack, rule = stack_of([band], progress), None
            if BinaryMap.among(settings).only_range:
                rule = RangeFinder(Reach(), progress).rule(stack, MapThresholds([band], cut), 0, 0)

            def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
                suitable = binary(values[0], cut)
                return {BINARY: rule.present(suitable, tile) if rule else suitable}, None

            write_maps(stack, {BINARY: (outputs.stage(output), content)}, work, progress)
    return cut
