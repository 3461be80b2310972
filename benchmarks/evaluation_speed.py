"""Moran's I on 100,000 points, and every threshold rule on a million scores."""

from pathlib import Path

import numpy as np

from benchmarks.job import Job
from benchmarks.ours import Stages, timed
from benchmarks.tables import engine, megabytes, seconds, show, tool
from sdm_engine.data.delimited import write_table
from sdm_engine.evaluation.thresholds import RULES, ScoredRows, Thresholding, choose_threshold

_POINTS = 100_000
_SCORES = 1_000_000


def moran(job: Job, data: Path) -> None:
    rng, table = np.random.default_rng(0), job.folder / "moran_points.csv"
    lon, lat = rng.uniform(-180, 180, _POINTS), np.degrees(np.arcsin(rng.uniform(-1, 1, _POINTS)))
    values = rng.normal(np.sin(lat / 10))
    write_table(table, {"lon": lon.tolist(), "lat": lat.tolist(), "value": values.tolist()})
    outputs = {"OUTPUT": job.folder / "moran.csv", "REPORT": job.folder / "moran.html"}
    run = tool("autocorrelation", 1, INPUT=table, FIELD="value", **outputs)
    row = ["Both weightings, 12 classes, report", seconds(run.seconds), megabytes(run.peak_bytes)]
    show(f"Moran's I on {_POINTS:,} points, one core, with QGIS", ["", "Time", "Memory"], [row])


def rules_and_sorts(job: Job, cores: int) -> Stages:
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 3, _SCORES).astype(np.float32)
    present = rng.random(_SCORES) < scores

    def every_rule() -> list[float]:
        evidence = ScoredRows(present, scores)
        return [choose_threshold(evidence, Thresholding(rule)) for rule in RULES]

    return {
        f"All {len(RULES)} rules, their own sorting included": timed(every_rule, 9)[0],
        "numpy.sort": timed(lambda: np.sort(scores), 9)[0],
        "numpy.argsort, which keeps the labels": timed(lambda: np.argsort(scores), 9)[0],
    }


def thresholds(job: Job, data: Path) -> None:
    rows = [[name, seconds(time)] for name, time in engine(rules_and_sorts, job, 1).stages.items()]
    show(f"Thresholds on {_SCORES:,} scores, one core", ["", "Time"], rows)
