"""Several maps side by side: how alike they are, and how many species they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.rows import frame_of_table
from sdm_engine.maps import comparison
from sdm_engine.maps.comparison import RICHNESS_BANDS, Similarity, overlay_classes
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.presence import MapThresholds, measured_stack
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.writer import Content

if TYPE_CHECKING:
    import pandas as pd

MOST_COMPARED = 100


@dataclass(frozen=True)
class RichnessOptions(Options):
    stacking: str = option(
        "auto",
        "Add up",
        "binary: each species' range; probability: its scores, which is unbiased if they are "
        "probabilities of presence; auto: probabilities if every map says that it holds them.",
        choices=("auto", "binary", "probability"),
    )


class MapComparison(NamedTuple):
    pairs: "pd.DataFrame"
    totals: Similarity


@takes()
def compare_maps(
    maps: Layers,
    overlay: PathLike | None = None,
    *,
    threshold: float | None = None,
    progress: Progress = DEFAULT_PROGRESS,
) -> MapComparison:
    """Give a row for each pair of bands, and totals. `overlay` counts the votes for presence."""
    bands = open_bands(maps)
    if not 2 <= len(bands) <= MOST_COMPARED:
        raise InputError(f"There are {len(bands)} maps; compare from 2 to {MOST_COMPARED}.")
    stack, cuts = measured_stack(bands, (), progress), MapThresholds(bands, threshold)

    def count(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Similarity]:
        scores, areas = values.reshape(len(values), -1), stack.grid.areas_km2(tile).ravel()
        binaries = cuts.binaries(scores)
        return {"overlay": binaries.sum(axis=0)}, Similarity.of(scores, binaries, areas)

    def overlap(tile: Tile, values: Singles) -> Floats:
        areas = stack.grid.areas_km2(tile).ravel()
        return comparison.overlaps(values.reshape(len(values), -1), areas, totals.masses)

    with Outputs(paths_of(bands)) as outputs:
        content = Content(["maps that agree on presence"], overlay_classes(len(bands)))
        files = {"overlay": (outputs.stage(overlay), content)} if overlay else {}
        totals = reduce(add, write_maps(stack, files, count, progress.part(0, 0.5)))
        if not totals.scores.count:
            raise InputError(
                "The maps have no cell with data in common; check their extents and CRS."
            )
        with stack.each_tile(overlap, progress.part(0.5, 1), working_bands=4 * len(bands)) as parts:
            schoener = reduce(add, parts)
    pairs = zip(combinations(_labels(bands), 2), totals.pairs(), schoener, strict=True)
    rows = [
        {"first": first, "second": second, **measures, "schoener_d": float(d)}
        for (first, second), measures, d in pairs
    ]
    progress.log(
        f"The maps disagree on {totals.incongruent_share:.1%} of the area that any calls suitable."
    )
    return MapComparison(frame_of_table(rows), totals)


def _labels(bands: Sequence[Band]) -> list[str]:
    """Name each map by its file, with the folders and the band that tell it from the others."""
    paths = [Path(band.layer.path).absolute().parts for band in bands]
    labels = []
    for band, path in zip(bands, paths, strict=True):
        others = set(paths) - {path}
        depth = 1
        while any(other[-depth:] == path[-depth:] for other in others):
            depth += 1
        file = "/".join([*path[-depth:-1], band.file_name])
        labels.append(file if len(set(paths)) == len(paths) else f"{band.name} in {file}")
    return labels


@takes(RichnessOptions)
def richness(
    current: Layers,
    output: PathLike,
    *,
    future: Layers | None = None,
    threshold: float | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> None:
    """Map the number of species, each a band; with `future`, also gain, loss and turnover."""
    before, after = open_bands(current), optional_bands(future)
    bands = [*before, *(_paired(before, after) if after else ())]
    stack, cuts = measured_stack(bands, (), progress), MapThresholds(bands, threshold)
    method = RichnessOptions.among(settings).stacking
    if method == "auto":
        probable = all(band.tags.get(tags.SCALE) == "probability of presence" for band in bands)
        method = "probability" if probable and threshold is None else "binary"
    what = "ranges" if method == "binary" else "scores"
    progress.log(f"Adding up {len(before)} species' {what}.")

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
        scores = values.reshape(len(values), -1)
        scores = cuts.binaries(scores) if method == "binary" else scores
        if (wrong := ((scores < 0) | (scores > 1)).any(axis=1)).any():
            name = bands[int(np.argmax(wrong))].file_name
            raise InputError(
                f"{name} holds values beyond 0 to 1, so not probabilities; add up binaries."
            )
        now, later = np.split(scores, [len(before)])
        return {"richness": comparison.richness(now, later if future else None)}, None

    with Outputs(paths_of(bands)) as outputs:
        labels = RICHNESS_BANDS if future else RICHNESS_BANDS[:1]
        content = Content(labels, tags={tags.KIND: tags.VARIABLES})
        write_maps(stack, {"richness": (outputs.stage(output), content)}, work, progress)


def _paired(current: Sequence[Band], future: Sequence[Band]) -> list[Band]:
    """Each species' future: by species or band name where those are unique, else in order."""
    if len(future) != len(current):
        raise InputError(
            f"There are {len(current)} current maps and {len(future)} future ones; give a "
            "pair for each species."
        )
    for key in (lambda b: b.tags.get(tags.SPECIES, ""), lambda b: b.name):
        now, later = ([names.plain(key(band)) for band in bands] for bands in (current, future))
        if all(now) and len(set(now)) == len(now) and sorted(now) == sorted(later):
            return [future[later.index(name)] for name in now]
    species = [{band.tags.get(tags.SPECIES, "") for band in bands} for bands in (current, future)]
    if "" not in species[0] | species[1] and species[0] != species[1]:
        raise InputError(
            f"{listing(sorted(species[0] ^ species[1]))} is in one period only; give both of "
            "its maps."
        )
    return list(future)
