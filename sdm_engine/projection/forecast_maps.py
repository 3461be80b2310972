"""The pass that maps a model under every scenario of a period."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.output_record import OutputFolder
from sdm_engine.maps.consensus import VOTE_SCALE
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.pooling import VOTES, cluster_names
from sdm_engine.maps.uncertainty import overall_shares
from sdm_engine.projection.contents import climate_tags, map_contents
from sdm_engine.projection.forecast import CLUSTERS, CONSENSUS, DOMINANT, Group, Period
from sdm_engine.projection.projector import NOVELTY_DETAILS, SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import stack_on
from sdm_engine.raster.tags import SHARES, UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels


def map_file(kind: str, name: str) -> str:
    """The path of a map in a forecast's folder."""
    return f"{kind}/{name}.tif"


class PeriodNames(NamedTuple):
    """The names of the files of a period's scenarios, of its groups, and of the whole."""

    scenarios: Sequence[str]
    pathways: Sequence[str] = ()
    period: str = ""


def map_period(
    period: Period,
    names: PeriodNames,
    score_tags: Mapping[str, str],
    cover: tuple[Band, HabitatFilter] | None,
    output: OutputFolder,
) -> dict[str, float]:
    """Write the maps of each scenario, pathway and the period, and return the variance's shares."""
    projector = period.projector
    model, progress = projector.model, projector.progress
    contents = map_contents(model)
    scale = {tags.SCALE: VOTE_SCALE} if period.rules[0].method in VOTES else {}
    scores = replace(
        contents[SUITABILITY], tags={**contents[SUITABILITY].tags, **score_tags, **scale}
    )
    contents[SUITABILITY] = scores
    files = {}

    def add(key: str, group: Group, name: str, content: Content, labels: Labels) -> None:
        map_tags = {tags.KIND: key, **climate_tags(labels), **content.tags}
        map_tags[tags.SPECIES] = model.species
        path = output.stage(map_file("novelty" if key == NOVELTY_DETAILS else key, name))
        files[f"{key} {group}"] = path, replace(content, tags=map_tags)

    for place, (labels, name) in enumerate(zip(period.labels, names.scenarios, strict=True)):
        for kind in [SUITABILITY, *list(projector.wanted)[1:]]:
            add(kind, (place,), name, contents[kind], labels)
    for group, name in zip(period.groups, names.pathways, strict=True):
        pool, labels = period.pools[group][0], replace(period.labels[group[0]], gcm="")
        add(CONSENSUS, group, name, scores, labels)
        if pool.options.method == "cluster":
            add(CLUSTERS, group, name, replace(scores, bands=cluster_names(pool)), labels)
        for line in pool.choices():
            progress.log(line)
    if period.groups and period.quantiles:
        every, labels = tuple(range(len(period.labels))), Labels(period=period.labels[0].period)
        for kind, content in (
            (UNCERTAINTY, Content(period.quantiles.bands)),
            (SHARES, Content(period.partition.sources)),
            (DOMINANT, Content(["dominant source"], period.partition.classes)),
        ):
            add(kind, every, names.period, content, labels)

    stack, size = period.stack, len(period.stack.bands)
    if cover:
        added = stack_on(stack.grid, "the baseline", [cover[0]], progress).bands
        stack = replace(stack, bands=(*stack.bands, *added))

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
        products, squares = period.on_tile(tile, values[:size])
        for key, bands in products.items():
            if cover and key[0] in (SUITABILITY, CONSENSUS, CLUSTERS):
                classes = projector.without_margin(values[size:]).ravel()
                products[key] = cover[1].filter(bands, classes)
        return {f"{kind} {group}": bands for (kind, group), bands in products.items()}, squares

    squares = write_maps(stack, files, work, progress, projector.options.threads, projector.margin)
    return overall_shares(period.partition, np.sum(squares, axis=0)) if period.groups else {}
