"""What the maps of a model's confidence and sensitivity share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.models.model import Model
from sdm_engine.projection.projector import CHUNK_ROWS, Projection

_CLAMP = Projection.settings()["clamp"]


@dataclass(frozen=True)
class ClampOptions(Options):
    clamp: bool = option(_CLAMP.default, _CLAMP.label, _CLAMP.help, advanced=True)


def on_cells(values: Singles, bands: int, compute: Callable[[int, Singles], Singles]) -> Singles:
    """Compute bands (bands, height, width) from a tile's values, NaN where any is missing.

    `compute` takes the number of a chunk of cells and its columns, and gives (bands, rows).
    """
    from sdm_engine.kernels.blocks import pack

    cells, columns = pack(values)
    result = np.full((bands, values[0].size), np.nan, np.float32)
    for number, first in enumerate(range(0, len(cells), CHUNK_ROWS)):
        chunk = slice(first, first + CHUNK_ROWS)
        result[:, cells[chunk]] = compute(number, np.ascontiguousarray(columns[:, chunk]))
    return result.reshape(bands, *values.shape[1:])


def threshold_of(model: Model, given: float | None, needed: bool) -> float:
    """The threshold given, or else the model's own, which may be NaN unless it is `needed`."""
    if given is not None and not abs(given) <= float(np.finfo(np.float32).max):
        raise InputError(f"The threshold is {given}; give a score, or leave it out.")
    if given is None and needed and np.isnan(model.threshold):
        raise InputError("The model has no threshold to divide places by; give one.")
    return model.threshold if given is None else given


def warn_of_spatial_steps(model: Model, progress: Progress) -> None:
    for member in model.members:
        if member.predictor.reach:
            progress.warn(f"{member.label} is scored cell by cell here, without its spatial step.")


def require_scores(area_km2: float) -> None:
    if not area_km2:
        raise InputError(
            "No cell got a score; check that the layers overlap and suit the model's terms."
        )
