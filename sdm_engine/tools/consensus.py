"""Combining several suitability maps into one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.maps.consensus import VOTE_SCALE, spread
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.pooling import (
    POOLS,
    VOTES,
    MemberSkill,
    Moments,
    Pool,
    Pooling,
    cluster_names,
    passing,
)
from sdm_engine.projection.contents import SKILL_TAGS
from sdm_engine.projection.forecast import CLUSTERS
from sdm_engine.projection.projector import SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.raster.tags import UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.map_tags import check_one_pathway, check_one_period

_INHERITED = tags.SPECIES, tags.SCALE, tags.GCM, tags.EMISSIONS, tags.PERIOD, tags.REACH_KM


@takes(Pooling)
def consensus(
    maps: Layers,
    output: PathLike,
    *,
    weights: Sequence[float] = (),
    uncertainty: PathLike | None = None,
    clusters_output: PathLike | None = None,
    across_periods: bool = False,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> float | None:
    """Combine every band of the maps. Returns the threshold that the result carries, if any.

    Rules that need skill or thresholds take those that our own maps carry; `weights` replace the
    skill in the weighted mean. For 'pca', the bands of one file and replicate are one run.
    """
    options, bands = Pooling.among(settings), open_bands(maps)
    if len(weights) and options.method != "weighted":
        raise InputError(f"The method '{options.method}' uses no weights; choose 'weighted'.")
    if clusters_output and options.method != "cluster":
        raise InputError("A map of clusters needs the method 'cluster'; choose it.")
    if not across_periods:
        remedy = (
            "give those of one period and pathway, or set the consensus tool's 'Mix periods and "
            "pathways' (across_periods)"
        )
        check_one_period(bands, remedy)
        check_one_pathway(bands, remedy)
    with Outputs(paths_of(bands)) as outputs:
        targets = {SUITABILITY: output, UNCERTAINTY: uncertainty, CLUSTERS: clusters_output}
        paths = {kind: outputs.stage(path) for kind, path in targets.items() if path}
        pool = Pool(options, [*_skills(bands)], given_weights=_checked_weights(weights, len(bands)))
        keep, reasons = passing(pool.skills, options)
        stack = stack_of([band for band, kept in zip(bands, keep, strict=True) if kept], progress)
        pool = pool.among(np.flatnonzero(keep))
        if options.needs_correlations:
            pool = replace(pool, correlations=_correlations(stack, progress.part(0, 0.5)))
            progress = progress.part(0.5, 1)
        cut = pool.threshold()

        def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], int]:
            scores = values.reshape(len(values), -1)
            products = {SUITABILITY: pool.combine(scores)}
            if uncertainty:
                products[UNCERTAINTY] = spread(scores)
            if clusters_output:
                products[CLUSTERS] = pool.by_cluster(scores)
            missing = np.isnan(scores)
            return products, int(np.sum(missing.any(axis=0) & ~missing.all(axis=0)))

        map_tags = _shared_tags(bands) | {tags.THRESHOLD: repr(cut)}
        if len({band.tags.get(tags.SPECIES) for band in bands}) == 1:
            map_tags[tags.SITES] = next(filter(None, (b.tags.get(tags.SITES) for b in bands)), "")
        if options.method in VOTES:
            map_tags[tags.SCALE] = VOTE_SCALE
        name = bands[0].name if len({band.name for band in bands}) == 1 else SUITABILITY
        contents = {
            SUITABILITY: Content([name], tags=map_tags),
            UNCERTAINTY: Content(["standard deviation"]),
            CLUSTERS: Content(cluster_names(pool) if clusters_output else [], tags=map_tags),
        }
        files = {kind: (path, contents[kind]) for kind, path in paths.items()}
        partial = sum(write_maps(stack, files, work, progress))
    for line in (*reasons, *pool.choices()):
        progress.log(str(line))
    progress.log(f"Combined {len(stack.bands)} maps by {POOLS[options.method]}.")
    if partial:
        progress.warn(f"{partial:,} cells lack some of the maps, and combine only the others.")
    return None if np.isnan(cut) else cut


def _shared_tags(bands: Sequence[Band]) -> dict[str, str]:
    first = {key: bands[0].tags[key] for key in _INHERITED if key in bands[0].tags}
    return {k: text for k, text in first.items() if all(b.tags.get(k) == text for b in bands)}


def _skills(bands: Sequence[Band]) -> Iterator[MemberSkill]:
    """Read each band's held-out scores and threshold from its tags."""
    bands_in = Counter(band.layer for band in bands)
    for band in bands:
        several = bands_in[band.layer] > 1
        label = f"{band.name} in {band.file_name}" if several else band.file_name
        run = f"{band.layer.source}/{band.tags.get(tags.REPLICATE)}" if several else ""
        values = (tags.number(band.tags, key) for key in SKILL_TAGS)
        yield MemberSkill(label, run, *(np.nan if value is None else value for value in values))


def _checked_weights(given: Sequence[float], count: int) -> Floats | None:
    weights = np.array(given, np.float64)
    if not weights.size:
        return None
    if len(weights) != count or not 0 < weights.sum() < np.inf or weights.min() < 0:
        raise InputError(
            f"The weights {list(given)} do not suit {count} maps; give one for each, none negative "
            "and not all 0."
        )
    return weights


def _correlations(stack: Stack, progress: Progress) -> Floats:
    def work(tile: Tile, values: Singles) -> Moments:
        return Moments.of(values.reshape(len(values), -1))

    with stack.each_tile(work, progress, working_bands=3 * len(stack.bands)) as parts:
        return sum(parts, Moments.of(np.empty((len(stack.bands), 0)))).correlations
