"""Every algorithm's fit and projection, and Zhang et al.'s eight on nine splits."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

import sdm_engine as sdm
from benchmarks import peers
from benchmarks.job import VARIABLES, Job
from benchmarks.ours import FOR_PRESENCES, Stages, in_chunks, job_cells, job_sample, timed
from benchmarks.tables import compared, engine, seconds, show
from sdm_engine.data.sample import Sample
from sdm_engine.models.member import Member, fit_member

# Ours, and biomod2's counterpart. Its FDA stands in for MDA.
EIGHT = {
    "glm": "GLM",
    "gam": "GAM",
    "mars": "MARS",
    "mda": "FDA",
    "cart": "CTA",
    "brt": "GBM",
    "ann": "ANN",
    "rf": "RF",
}


def fitted(name: str, sample: Sample) -> Member:
    return fit_member(sdm.algorithm(name), name, sample, False, np.random.default_rng(0))


def each_algorithm(job: Job, threads: int) -> Stages:
    large = job_sample(job)
    cells = job_cells(job, large)
    small = large.take(np.r_[0:100, len(large) - 1000 : len(large)])
    found = {}
    for name in FOR_PRESENCES:
        fitted(name, small).predict(small.columns)
        for size, sample in (("small", small), ("large", large)):
            found[f"{name}_{size}_fit"], member = timed(lambda n=name, s=sample: fitted(n, s))
            spent, _ = timed(lambda m=member: in_chunks(m, cells), 2)
            found[f"{name}_{size}_project"] = spent * 1e6 / cells.shape[1]
    return found


def algorithms(job: Job, data: Path) -> None:
    parts = pd.read_csv(job.presences).assign(pa=1), pd.read_csv(job.background).assign(pa=0)
    pd.concat(parts)[[*VARIABLES, "pa"]].to_csv(job.folder / "table.csv", index=False)
    theirs = peers.run_r_algorithms(job.folder / "table.csv", 1).stages
    ours = engine(each_algorithm, job, 1).stages
    rows = []
    for name in FOR_PRESENCES:
        times = [
            ours[f"{name}_{size}_{step}"]
            for step in ("fit", "project")
            for size in ("small", "large")
        ]
        r = (
            [seconds(theirs[name]), f"{theirs[name] / times[1]:.1f}×"]
            if name in theirs
            else ["", ""]
        )
        forests = f"{times[3] / ours['rf_large_project']:.2f}"
        rows.append([name, *map(seconds, times[:2]), *r, *map(seconds, times[2:]), forests])
    header = ["", "Fit, small", "Fit, large", "R's fit, large", "Ratio"]
    header += ["Million cells, small", "Million cells, large", "In forests"]
    show("Each algorithm on 100 + 1,000 and on 2,500 + 10,000 rows, one core", header, rows)


def wolverine(data: Path) -> Sample:
    folder = data / "world_mammals"
    inputs = folder / "presence_absence.csv", folder / "current.tif"
    return sdm.fit(*inputs, "bioclim", response_field="GuloGulo").sample


def nine_splits(job: Job, threads: int, data: str) -> Stages:
    """As biomod2's figure does, the time includes scoring the test rows."""
    sample, splits = wolverine(Path(data)), pd.read_csv(job.folder / "splits.csv").to_numpy(bool).T
    found = {"fit": 0.0}
    for name in EIGHT:
        fitted(name, sample).predict(sample.columns)

        def test(name: str = name) -> list[np.ndarray]:
            return [fitted(name, sample.take(s)).predict(sample.take(~s).columns) for s in splits]

        spent, scores = timed(test)
        found["fit"] += spent
        pairs = zip(splits, scores, strict=True)
        found[name] = np.mean([roc_auc_score(sample.response[~s], row) for s, row in pairs])
    return found


def splits(job: Job, data: Path) -> None:
    response, path = wolverine(data).response, job.folder / "splits.csv"
    drawn = StratifiedShuffleSplit(9, train_size=0.7, random_state=1).split(response, response)
    rows = np.arange(len(response))
    columns = {f"split{i}": np.isin(rows, train).astype(int) for i, (train, _) in enumerate(drawn)}
    pd.DataFrame(columns).to_csv(path, index=False)
    ours = engine(nine_splits, job, 1, str(data)).stages
    for options in ("bigboss", "default"):
        theirs = peers.run_biomod2_splits(data, path, 1, options).stages
        aucs = {
            f"AUC, {name}": (theirs[f"auc_{other}"], ours[name]) for name, other in EIGHT.items()
        }
        aucs["AUC, mean"] = tuple(np.mean(list(aucs.values()), axis=0))
        table = [compared("72 fits", theirs["fit"], ours["fit"])]
        table += [[k, f"{a:.4f}", f"{b:.4f}", f"{b - a:+.4f}"] for k, (a, b) in aucs.items()]
        title = f"The wolverine on nine splits, against biomod2's '{options}' settings, one core"
        show(title, ["", "biomod2", "Ours", "Ratio or gain"], table)
