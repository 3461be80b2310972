"""The pass that maps a model under every scenario of a period."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.outputs import Outputs
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.pooling import VOTES, cluster_names
from sdm_engine.maps.uncertainty import overall_shares
from sdm_engine.projection.contents import map_contents
from sdm_engine.projection.forecast import CLUSTERS, CONSENSUS, DOMINANT, SHARES, Period
from sdm_engine.projection.projector import NOVELTY_DETAILS, SUITABILITY, UNCERTAINTY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import stack_on
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels


@dataclass
class OutputFolder:
    """The staged files of an output folder, by subfolder and name."""

    folder: Path
    outputs: Outputs
    make_folder: Callable[[Path], object]
    staged: dict[Path, Path] = field(default_factory=dict)

    def target(self, kind: str, name: str) -> Path:
        return self.folder / kind / (f"{name}.tif" if kind else name)

    def stage(self, kind: str, name: str) -> Path:
        """Stage a file, and give where it is until the run ends."""
        target = self.target(kind, name)
        if target not in self.staged:
            self.make_folder(target)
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
    model, progress = period.projector.model, period.projector.progress
    contents, pool = map_contents(model), period.pools[0]
    scores = {tags.THRESHOLD: repr(threshold)}
    if pool.options.method in VOTES:
        scores[tags.SCALE] = "share of members"
    contents[SUITABILITY] = replace(
        contents[SUITABILITY], tags={**contents[SUITABILITY].tags, **scores}
    )
    files = {}

    def add(key: str, place: int | None, folder: str, content: Content, labels: Labels) -> None:
        named = zip((tags.GCM, tags.EMISSIONS, tags.PERIOD), astuple(labels), strict=True)
        about = {tags.KIND: key, **{k: text for k, text in named if text}, **content.tags}
        about[tags.SPECIES] = model.species
        path = output.stage(folder, pooled_name if place is None else file_names[place])
        files[f"{key} {place}"] = path, replace(content, tags=about)

    for place, labels in enumerate(period.labels):
        for kind in [SUITABILITY, *list(period.projector.wanted)[1:]]:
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

    stack, size, margin = period.stack, len(period.stack.bands), period.projector.margin
    if cover:
        added = stack_on(stack.grid, "the baseline", [cover[0]], progress).bands
        stack = replace(stack, bands=(*stack.bands, *added))

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
        products, squares = period.on_tile(tile, values[:size])
        for key, bands in products.items():
            if cover and key[0] in (SUITABILITY, CONSENSUS, CLUSTERS):
                inner = values[size, margin : margin + tile.height, margin : margin + tile.width]
                products[key] = cover[1].filter(bands, inner.ravel())
        return {f"{kind} {place}": bands for (kind, place), bands in products.items()}, squares

    squares = write_maps(stack, files, work, progress, period.projector.options.threads, margin)
    return overall_shares(period.partition, np.sum(squares, axis=0)) if period.pooled else {}
