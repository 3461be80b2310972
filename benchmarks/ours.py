"""Our side of the benchmark. Each function runs in a child process and reports its stages.

Libraries are imported and kernels loaded before the clock starts, as the peers' stages exclude
their start-up too.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import sdm_engine as sdm
from benchmarks.job import Job
from sdm_engine.algorithms.learning import brt, rf
from sdm_engine.algorithms.table import default_ensemble
from sdm_engine.data.sample import Sample
from sdm_engine.models.member import Member
from sdm_engine.predictors.predictor import Predictor
from sdm_engine.predictors.trees import Trees
from sdm_engine.projection.projector import CHUNK_ROWS
from sdm_engine.raster.stack import open_bands, stack_of

FOR_PRESENCES = [name for name, kind in sdm.ALGORITHMS.items() if "presence" in kind.response_types]

Stages = dict[str, float]


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def job_sample(job: Job) -> Sample:
    return sdm.fit(job.presences, job.layers, "bioclim", background=job.background).sample


def job_cells(job: Job, sample: Sample) -> np.ndarray:
    """The land cells (variables, cells), in the order in which projection meets them."""
    from sdm_engine.kernels.blocks import pack

    bands = {band.name: band for band in open_bands(job.layers)}
    stack = stack_of([bands[name] for name in sample.names])
    with stack.each_tile(lambda tile, values: pack(values)[1]) as tiles:
        return np.hstack(list(tiles))


def in_chunks(predictor: Predictor | Member, cells: np.ndarray) -> np.ndarray:
    starts = range(0, cells.shape[1], CHUNK_ROWS)
    return np.hstack([predictor.predict(cells[:, i : i + CHUNK_ROWS].copy()) for i in starts])


def warm_up(job: Job, threads: int) -> Stages:
    """Compile the kernels, which a user's machine does once."""
    model = sdm.fit(job.presences, job.layers, FOR_PRESENCES, background=job.background, folds=2)
    sdm.project(model, job.layers, job.folder / "ours.tif", novelty=job.folder / "novelty.tif")
    return {}


def trees(job: Job, threads: int) -> Stages:
    """The default forest and booster, and a long booster, by scikit-learn's `predict` and ours."""
    from sklearn.ensemble import RandomForestRegressor

    sample, rng = job_sample(job), np.random.default_rng(0)
    cells = job_cells(job, sample)
    rows = np.ascontiguousarray(cells.T)
    forest = RandomForestRegressor(1).fit(sample.columns.T, sample.response)
    forest.estimators_ = rf.RandomForest().grow(sample, sample.columns, rng)
    forest.n_estimators = len(forest.estimators_)
    grown = [rf.export_tree(tree, 1 / forest.n_estimators) for tree in forest.estimators_]
    pairs = {"forest": (forest.predict, Trees.of(grown, 0, "identity"))}
    for name, method in (
        ("boosting", brt.BoostedTrees()),
        ("long_boosting", brt.BoostedTrees(trees=1000, learning_rate=0.01, splits=7)),
    ):
        booster = method.grow(sample, sample.columns, rng)
        exported = Trees.of(*brt.export_trees(booster), "logit")
        pairs[name] = (lambda rows, booster=booster: booster.predict_proba(rows)[:, 1], exported)
    stages = {}
    for name, (theirs, ours) in pairs.items():
        stages[f"{name}_theirs"], expected = timed(lambda theirs=theirs: theirs(rows))
        stages[f"{name}_ours"], found = timed(lambda ours=ours: in_chunks(ours, cells), 2)
        stages[f"{name}_difference"] = float(np.abs(found - expected).max())
    return stages


def stages(job: Job, threads: int, *algorithms: str) -> Stages:
    """`fit` is one fit of each algorithm; `tested_fit` is the tool's, with extraction and folds."""
    options = {"background": job.background, "threads": threads}
    sample = job_sample(job)
    methods = list(map(sdm.algorithm, algorithms)) or default_ensemble(sample)
    few = sample.take(np.arange(0, len(sample), 20))
    for method in methods:
        method.fit(few, np.random.default_rng(0)).predictor.predict(few.columns)
    fits = (timed(lambda m=m: m.fit(sample, np.random.default_rng(0))) for m in methods)
    found = {"fit": sum(seconds for seconds, _ in fits)}
    found["tested_fit"], model = timed(
        lambda: sdm.fit(job.presences, job.layers, methods, **options)
    )
    output = job.folder / "ours.tif"
    found["project"], _ = timed(lambda: sdm.project(model, job.layers, output, threads=threads), 3)
    return found
