"""The pass that maps a model under every scenario of a period."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.outputs import Outputs, folders_for
from sdm_engine.maps.consensus import VOTE_SCALE
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.pooling import VOTES, cluster_names
from sdm_engine.maps.uncertainty import overall_shares
from sdm_engine.projection.contents import climate_tags, map_contents
from sdm_engine.projection.forecast import CLUSTERS, CONSENSUS, DOMINANT, Period
from sdm_engine.projection.projector import NOVELTY_DETAILS, SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import stack_on
from sdm_engine.raster.tags import SHARES, UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels


@dataclass
class OutputFolder:
    """The staged files of an output folder, by subfolder and name."""

    folder: Path
    outputs: Outputs
    created_folders: ExitStack
    staged: dict[Path, Path] = field(default_factory=dict)

    def target(self, kind: str, name: str) -> Path:
        return self.folder / kind / (f"{name}.tif" if kind else name)

    def stage(self, kind: str, name: str) -> Path:
        """Stage a file, and give its temporary path, which holds until the run ends."""
        target = self.target(kind, name)
        if target not in self.staged:
            self.created_folders.enter_context(folders_for([target]))
            self.staged[target] = self.outputs.stage(target)
        return self.staged[target]


def map_period(
    period: Period,
    file_names: Sequence[str],
    pooled_name: str,
    threshold: float,
    cover: tuple[Band, HabitatFilter] | None,
    output: OutputFolder,
) -> dict[str, float]:
    """Write each scenario's maps and the period's, and return the shares of the variance."""
    projector = period.projector
    model, progress = projector.model, projector.progress
    contents, pool = map_contents(model), period.pools[0]
    score_tags = {**contents[SUITABILITY].tags, tags.THRESHOLD: repr(threshold)}
    if pool.options.method in VOTES:
        score_tags[tags.SCALE] = VOTE_SCALE
    contents[SUITABILITY] = replace(contents[SUITABILITY], tags=score_tags)
    files = {}

    def add(key: str, place: int | None, folder: str, content: Content, labels: Labels) -> None:
        map_tags = {tags.KIND: key, **climate_tags(labels), **content.tags}
        map_tags[tags.SPECIES] = model.species
        path = output.stage(folder, pooled_name if place is None else file_names[place])
        files[f"{key} {place}"] = path, replace(content, tags=map_tags)

    for place, labels in enumerate(period.labels):
        for kind in [SUITABILITY, *list(projector.wanted)[1:]]:
            add(kind, place, "novelty" if kind == NOVELTY_DETAILS else kind, contents[kind], labels)
    if period.pooled and period.quantiles:
        partition = period.partition
        pooled = {
            CONSENSUS: contents[SUITABILITY],
            UNCERTAINTY: Content(period.quantiles.bands),
            SHARES: Content(partition.sources),
            DOMINANT: Content(["dominant source"], partition.classes),
        }
        if pool.options.method == "cluster":
            pooled[CLUSTERS] = replace(contents[SUITABILITY], bands=cluster_names(pool))
        for kind, content in pooled.items():
            add(kind, None, kind, content, Labels(period=period.labels[0].period))
        for line in pool.choices():
            progress.log(line)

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
        return {f"{kind} {place}": bands for (kind, place), bands in products.items()}, squares

    squares = write_maps(stack, files, work, progress, projector.options.threads, projector.margin)
    return overall_shares(period.partition, np.sum(squares, axis=0)) if period.pooled else {}
