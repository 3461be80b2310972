"""Maps of where a species is expected to be found, which lags behind climatic suitability."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.progress import Progress
from sdm_engine.maps.consensus import Consensus, combine
from sdm_engine.maps.files import write_maps
from sdm_engine.models.lag import lagged, trend_scores
from sdm_engine.models.model import Model
from sdm_engine.projection.contents import map_contents
from sdm_engine.projection.forecast import joined_stacks
from sdm_engine.projection.projector import SUITABILITY, Projection
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack

EXPECTED = "expected"


class LaggedMap(NamedTuple):
    """A map to write, and its climate models' numbers among the climates: (baseline, future)."""

    path: Path
    pairs: Sequence[tuple[int, int]]
    tags: Mapping[str, str]


def map_lagged(
    model: Model,
    stacks: Sequence[Stack],
    today: Band,
    maps: Sequence[LaggedMap],
    options: Projection,
    progress: Progress,
) -> None:
    """Move the map of `today` by each pair of climates, and write each group's mean."""
    used = sorted({index for item in maps for pair in item.pairs for index in pair})
    stack = joined_stacks([stacks[index] for index in used])
    stack = replace(stack, bands=(*stack.bands, today))
    content = map_contents(model)[SUITABILITY]
    inherited = {key: text for key, text in today.tags.items() if key in content.tags}

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
        values = values.reshape(len(values), -1)
        trends = dict(zip(used, np.full((len(used), values.shape[1]), np.nan), strict=True))
        for index, climate in zip(used, np.split(values[:-1], len(used)), strict=True):
            progress.check()
            if (known := ~np.isnan(climate + values[-1]).any(axis=0)).any():
                trends[index][known] = trend_scores(model, climate[:, known], options.clamp)
        products = {}
        for number, item in enumerate(maps):
            moved = np.array([lagged(values[-1], trends[a], trends[b]) for a, b in item.pairs])
            # A cell that land cover rules out stays so.
            products[str(number)] = combine(moved.astype(np.float32), Consensus()) * (
                values[-1] > 0
            )
        return products, None

    files = {
        str(number): (
            item.path,
            replace(content, tags={tags.KIND: EXPECTED, **inherited, **item.tags}),
        )
        for number, item in enumerate(maps)
    }
    write_maps(stack, files, work, progress, options.threads)
