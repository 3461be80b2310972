"""Zhang et al.'s eight algorithms against biomod2's, and the cost of many scenarios."""

import shutil
from pathlib import Path

import sdm_engine as sdm
from benchmarks import ours, peers
from benchmarks.algorithms import EIGHT
from benchmarks.job import Job
from benchmarks.ours import Stages, timed
from benchmarks.sections import whole_job
from benchmarks.tables import compared, engine, megabytes, seconds, show, tool


def eight(job: Job, data: Path) -> None:
    theirs = peers.run_biomod2(job, 1)
    inner, whole = (
        engine(ours.stages, job, 1, *EIGHT),
        whole_job(job, "fitensemble", 1, ALGORITHMS=list(EIGHT)),
    )
    split = whole_job(job, "fitensemble", 1, ALGORITHMS=list(EIGHT), DESIGN="repeated", REPEATS=1)
    mapped = tool(
        "project",
        1,
        MODEL=job.folder / "ours.sdmz",
        PREDICTORS=job.layers,
        OUTPUT=job.folder / "ours.tif",
    )
    projection = theirs.stages["project"]
    rows = [
        compared("One fit of each member", theirs.stages["fit"], inner.stages["fit"]),
        compared("Projection and consensus, files to file", projection, inner.stages["project"]),
        compared("The same by qgis_process, start-up included", projection, mapped.seconds),
        compared("Whole commands, one split; ours adds a final fit", theirs.seconds, split.seconds),
        compared("Whole commands; ours with its default five folds", theirs.seconds, whole.seconds),
        compared("Peak memory; ours includes QGIS", theirs.peak_bytes, whole.peak_bytes, megabytes),
    ]
    show("Eight algorithms and their mean, one core", ["", "biomod2", "Ours", "Ratio"], rows)


def one_and_thirty(job: Job, threads: int, data: str) -> Stages:
    folder, found = Path(data) / "global_cmip6", {}
    single = job.folder / "one_future"
    single.mkdir(exist_ok=True)
    shutil.copyfile(first := min((folder / "future").glob("*.tif")), single / first.name)
    for name, source in (("one", single), ("thirty", folder / "future")):
        arguments = job.folder / "tick.sdmz", source, job.folder / name
        found[name], _ = timed(lambda a=arguments: sdm.project_scenarios(*a, threads=threads), 2)
    return found


def scenarios(job: Job, data: Path) -> None:
    folder, model = data.resolve() / "global_cmip6", job.folder / "tick.sdmz"
    inputs = folder / "occ_amblyomma_americanum.csv", folder / "current_1980-2009.tif", list(EIGHT)
    sdm.fit(*inputs, output=model)
    found = engine(one_and_thirty, job, 1, str(data)).stages
    show(
        "The tick's eight members on 67,420 cells, one core",
        ["", "30 scenarios", "1 scenario", "Ratio"],
        [compared("A whole forecast", found["thirty"], found["one"])],
    )
    sdm.fit(*inputs, output=model, replicates=9)
    outputs = {"OUTPUT": job.folder / "forecast", "REPORT": job.folder / "forecast.html"}
    run = tool("projectscenarios", 2, MODEL=model, SCENARIOS=folder / "future", **outputs)
    title = (
        f"{len(sdm.load_model(model).members)} members under 30 scenarios, by qgis_process, two "
        "cores"
    )
    show(title, ["Time", "Peak memory"], [[seconds(run.seconds), megabytes(run.peak_bytes)]])
