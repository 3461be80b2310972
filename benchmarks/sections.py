"""The main job's comparisons. Each prints a table of times from one run, with their ratios."""

from pathlib import Path

from benchmarks import ours as our
from benchmarks import peers
from benchmarks.job import Job
from benchmarks.measure import Run
from benchmarks.tables import compared, engine, megabytes, seconds, show, tool

# With 70% land, this many cells a side make 100 million with data.
LARGE_SIDE = 12_000


def whole_job(job: Job, name: str, cores: int, **parameters: object) -> Run:
    """Records to map as two qgis_process commands, start-up and five test folds included."""
    model, output = job.folder / "ours.sdmz", job.folder / "ours.tif"
    inputs = {"OCCURRENCES": job.presences, "BACKGROUND": job.background, "PREDICTORS": job.layers}
    fit = tool(name, cores, **inputs, **parameters, OUTPUT=model)
    project = tool("project", cores, MODEL=model, PREDICTORS=job.layers, OUTPUT=output)
    stages = {"fit": fit.seconds, "project": project.seconds}
    return Run(fit.seconds + project.seconds, max(fit.peak_bytes, project.peak_bytes), stages)


def trees(job: Job, data: Path) -> None:
    found = engine(our.trees, job, 1).stages
    rows = [
        [
            *compared(label, found[f"{k}_theirs"], found[f"{k}_ours"]),
            f"{found[f'{k}_difference']:.0e}",
        ]
        for k, label in (
            ("forest", "Forest, 500 trees"),
            ("boosting", "Boosting, 250 trees of 4 splits"),
            ("long_boosting", "Boosting, 1,000 trees of 7 splits"),
        )
    ]
    header = ["", "scikit-learn", "Ours", "Ratio", "Largest difference"]
    show(f"The same trees on {job.cells:,} cells, one core", header, rows)


def maxent(job: Job, data: Path) -> None:
    ours, whole = engine(our.stages, job, 1, "maxent"), whole_job(job, "fitmaxent", 1)
    for name, theirs in (
        ("Maxent", peers.run_maxent(job, 1)),
        ("elapid", peers.run_elapid(job, 1)),
    ):
        rows = [
            compared("One fit", theirs.stages["fit"], ours.stages["fit"]),
            compared("Projection, files to file", theirs.stages["project"], ours.stages["project"]),
            compared("Whole commands; ours adds QGIS and 5 folds", theirs.seconds, whole.seconds),
            compared(
                "Peak memory; ours includes QGIS", theirs.peak_bytes, whole.peak_bytes, megabytes
            ),
        ]
        show(f"Our Maxent against {name}, one core", ["", name, "Ours", "Ratio"], rows)


def biomod2(job: Job, data: Path) -> None:
    theirs = peers.run_biomod2(job, 1)
    ours, whole = engine(our.stages, job, 1), whole_job(job, "fitensemble", 1)
    rows = [
        compared("One fit of each member", theirs.stages["fit"], ours.stages["fit"]),
        compared("Projection and consensus", theirs.stages["project"], ours.stages["project"]),
        compared("Whole commands; ours adds QGIS and 5 folds", theirs.seconds, whole.seconds),
        compared("Peak memory; ours includes QGIS", theirs.peak_bytes, whole.peak_bytes, megabytes),
    ]
    title = "Our default ensemble against biomod2's eight, one core"
    show(title, ["", "biomod2", "Ours", "Ratio"], rows)


def threads(job: Job, data: Path) -> None:
    one, two = (engine(our.stages, job, cores).stages for cores in (1, 2))
    rows = [
        compared("Fit, with 5 folds", one["tested_fit"], two["tested_fit"]),
        compared("Projection", one["project"], two["project"]),
    ]
    show("The default ensemble", ["", "One thread", "Two threads", "Ratio"], rows)


def memory(job: Job, data: Path) -> None:
    folder = job.folder / "large"
    size = {"COLUMNS": LARGE_SIDE, "ROWS": LARGE_SIDE, "SPECIES": 1, "RECORDS": 2500, "GCMS": 0}
    if not (folder / "occurrences.csv").exists():
        tool("createexample", 2, **size, OUTPUT=folder)
    climate, model = folder / "current.tif", folder / "model.sdmz"
    maps = {
        key: folder / f"{key.lower()}.tif" for key in ("OUTPUT", "BINARY", "UNCERTAINTY", "NOVELTY")
    }
    runs = {
        "Fit": tool(
            "fitensemble",
            2,
            OCCURRENCES=folder / "occurrences.csv",
            PREDICTORS=climate,
            OUTPUT=model,
        ),
        "Project": tool("project", 2, MODEL=model, PREDICTORS=climate, OUTPUT=maps["OUTPUT"]),
        "Project, with range, spread and MESS": tool(
            "project", 2, MODEL=model, PREDICTORS=climate, **maps
        ),
    }
    rows = [[name, seconds(run.seconds), megabytes(run.peak_bytes)] for name, run in runs.items()]
    title = f"The default ensemble on {LARGE_SIDE**2:,} cells, 70% land, by qgis_process, two cores"
    show(title, ["", "Time", "Peak memory"], rows)
