"""Where several maps disagree and why, and where they agree on gain, loss and refugia."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.maps import uncertainty as maps
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.presence import MapThresholds, RangeFinder, measured_stack
from sdm_engine.maps.reach import Reach
from sdm_engine.maps.uncertainty import Quantiles, VariancePartition, overall_shares
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.raster.tags import UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import labels_of
from sdm_engine.scenarios.map_tags import check_one_period, subject_tags

_MOST_SOURCES = 8


@dataclass(frozen=True)
class Refugia(Options):
    refugia_share: float = option(
        1.0,
        "Share of scenarios that a refugium must survive",
        "1 asks for every one.",
        low=0.01,
        high=1,
        advanced=True,
    )


@takes(Quantiles)
def uncertainty(
    layers: Layers,
    output: PathLike,
    *,
    design: TableLike | None = None,
    shares: PathLike | None = None,
    dominant: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> dict[str, float]:
    """Map the SD, range and quantiles of every band, and return each source's variance share.

    `design` has a row for each band, in order, and a column for each source. Without it, the
    sources come from the maps' tags and names.
    """
    options, bands = Quantiles.among(settings), open_bands(layers)
    check_one_period(bands)
    stack = stack_of(bands, progress)
    partition = VariancePartition(_levels(bands, design))
    if partition.holes:
        progress.warn(partition.holes)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
        scores = values.reshape(len(values), -1)
        squares = partition.squares(scores)
        products = maps.dispersion(scores, options), *maps.shares_and_dominant(squares)
        totals = np.nan_to_num(squares) @ stack.grid.areas_km2(tile).ravel()
        return dict(zip(contents, products, strict=True)), totals

    contents = {
        UNCERTAINTY: Content(options.bands),
        "variance": Content(partition.sources),
        "dominant": Content(["dominant source"], partition.classes),
    }
    with Outputs(paths_of(bands)) as outputs:
        targets = zip(contents.items(), (output, shares, dominant), strict=True)
        files = {kind: (outputs.stage(path), content) for (kind, content), path in targets if path}
        totals = np.sum(write_maps(stack, files, work, progress), axis=0)
        overall = overall_shares(partition, totals)
    progress.log("Shares of the variance: " + ", ".join(f"{k} {v:.0%}" for k, v in overall.items()))
    return overall


def _levels(bands: Sequence[Band], design: TableLike | None) -> dict[str, list[str]]:
    if design is not None:
        table = as_table(design, "the design")
        labels = names.positions_named(("file", "map", "band", "layer", "id"), table.columns)
        sources = [index for index in range(len(table.columns)) if index not in labels]
        if len(table) != len(bands) or len(sources) > _MOST_SOURCES:
            raise InputError(
                f"{table.name} has {len(table)} rows and {len(sources)} sources; give a row for "
                f"each of the {len(bands)} maps, and at most {_MOST_SOURCES} sources."
            )
        return {table.columns[index]: list(table.texts(index).str.casefold()) for index in sources}
    levels: dict[str, list[str]] = {"algorithm": [], "replicate": [], "GCM": [], "emissions": []}
    for band in bands:
        named = labels_of(PurePath(band.file_name))
        shares_file = sum(other.layer == band.layer for other in bands) > 1
        levels["algorithm"].append(band.tags.get(tags.ALGORITHM, band.name if shares_file else ""))
        levels["replicate"].append(band.tags.get(tags.REPLICATE, ""))
        levels["GCM"].append(band.tags.get(tags.GCM, named.gcm if named.emissions else ""))
        levels["emissions"].append(band.tags.get(tags.EMISSIONS, named.emissions))
    return levels


@takes(Refugia, Reach)
def agreement(
    current: Layers,
    futures: Layers,
    output: PathLike | None = None,
    *,
    refugia: PathLike | None = None,
    threshold: float | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> float:
    """Map the shares of futures that gain, lose and keep each cell. Returns the refugia's km².

    `current` is one map, or one for each future.
    """
    least = Refugia.among(settings).refugia_share
    before, after = open_bands(current), open_bands(futures)
    if len(before) not in (1, len(after)):
        raise InputError(
            f"There are {len(before)} current maps for {len(after)} futures; give one, or one "
            "for each."
        )
    distinct = list(dict.fromkeys(before))
    places = [distinct.index(band) for band in before]
    cuts = MapThresholds([*distinct, *after], threshold)
    stack = measured_stack(cuts.bands, (), progress)
    finder = RangeFinder(Reach.among(settings), progress)
    pairs = [[places[index % len(places)], len(distinct) + index] for index in range(len(after))]
    rules = [finder.rule(stack, cuts, *pair) for pair in pairs]

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], float]:
        binaries = cuts.binaries(values)
        ranges = [
            rule.ranges(binaries[pair], tile) if rule else binaries[pair]
            for rule, pair in zip(rules, pairs, strict=True)
        ]
        shares = maps.agreement(*np.stack(ranges, axis=1))
        classes = maps.refugia(shares, least)
        area = float(stack.grid.areas_km2(tile).sum(where=classes == 2))
        return {"agreement": shares, "refugia": classes}, area

    with Outputs(paths_of(stack.bands)) as outputs:
        subject = subject_tags(open_bands(futures))
        wanted = {
            "agreement": (output, Content(maps.AGREEMENT_BANDS, tags=subject)),
            "refugia": (refugia, Content(["refugia"], maps.REFUGIA_CLASSES, subject)),
        }
        files = {k: (outputs.stage(path), content) for k, (path, content) in wanted.items() if path}
        area = sum(write_maps(stack, files, work, progress))
    progress.log(
        f"{area:,.0f} km² stay suitable in at least {least:.0%} of the {len(after)} futures."
    )
    return area
