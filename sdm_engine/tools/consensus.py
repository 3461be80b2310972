"""Several suitability maps in, one out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value, takes
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.maps.consensus import spread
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
from sdm_engine.projection.projector import SUITABILITY, UNCERTAINTY
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.map_tags import check_one_period

_CLUSTERS = "clusters"
_INHERITED = tags.SPECIES, tags.SCALE, tags.GCM, tags.EMISSIONS, tags.PERIOD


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
        check_one_period(bands)
    with Outputs(paths_of(bands)) as outputs:
        paths = [outputs.stage(p) if p else None for p in (output, uncertainty, clusters_output)]
        pool = Pool(options, _skills(bands), None, _checked(weights, len(bands)))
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
                products[_CLUSTERS] = pool.by_cluster(scores)
            missing = np.isnan(scores)
            return products, int(np.sum(missing.any(axis=0) & ~missing.all(axis=0)))

        about = {k: bands[0].tags[k] for k in _INHERITED if _shared(bands, k)} | {
            tags.THRESHOLD: repr(cut)
        }
        if options.method in VOTES:
            about[tags.SCALE] = "share of members"
        contents = {
            SUITABILITY: Content(
                [bands[0].name if _shared_name(bands) else SUITABILITY], tags=about
            ),
            UNCERTAINTY: Content(["standard deviation"]),
            _CLUSTERS: Content(cluster_names(pool) if clusters_output else [], tags=about),
        }
        files = {
            k: (path, item) for (k, item), path in zip(contents.items(), paths, strict=True) if path
        }
        partial = sum(write_maps(stack, files, work, progress))
    for line in (*reasons, *pool.choices()):
        progress.log(str(line))
    progress.log(f"Combined {len(stack.bands)} maps by {POOLS[options.method]}.")
    if partial:
        progress.warn(f"{partial:,} cells lack some of the maps, and combine only the others.")
    return None if np.isnan(cut) else cut


def _shared(bands: Sequence[Band], key: str) -> bool:
    return key in bands[0].tags and len({band.tags.get(key) for band in bands}) == 1


def _shared_name(bands: Sequence[Band]) -> bool:
    return len({band.name for band in bands}) == 1


def _skills(bands: Sequence[Band]) -> list[MemberSkill]:
    files, skills = Counter(band.layer for band in bands), []
    for band in bands:
        several = files[band.layer] > 1
        known = (
            tags.number(band.tags, key) for key in (tags.AUC, tags.TSS, tags.KAPPA, tags.THRESHOLD)
        )
        label = f"{band.name} in {band.file_name}" if several else band.file_name
        run = f"{band.layer.source}/{band.tags.get(tags.REPLICATE)}" if several else ""
        skills.append(
            MemberSkill(label, run, *(np.nan if value is None else value for value in known))
        )
    return skills


def _checked(given: Sequence[float], count: int) -> Floats | None:
    weights = np.array(given, np.float64)
    if weights.size and (
        len(weights) != count or not 0 < weights.sum() < np.inf or weights.min() < 0
    ):
        raise InputError(
            f"The weights {list(given)} do not suit {count} maps; give one for each, none negative "
            "and not all 0."
        )
    return weights if weights.size else None


def _correlations(stack: Stack, progress: Progress) -> Floats:
    def work(tile: Tile, values: Singles) -> Moments:
        return Moments.of(values.reshape(len(values), -1))

    with stack.each_tile(work, progress, working_bands=3 * len(stack.bands)) as parts:
        return sum(parts, Moments.of(np.empty((len(stack.bands), 0)))).correlations
