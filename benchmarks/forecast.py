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
    chained = {}
    for folds in (5, 2):
        engine(write_chain, job, 1, str(folds))
        chained[folds] = tool(str(job.folder / "chain.model3"), 1)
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
        compared("Whole job; ours as two commands, five folds", theirs.seconds, whole.seconds),
        compared("Ours as one graphical model", theirs.seconds, chained[5].seconds),
        compared("The same with two folds", theirs.seconds, chained[2].seconds),
        compared("Peak memory; ours includes QGIS", theirs.peak_bytes, whole.peak_bytes, megabytes),
    ]
    show("Eight algorithms and their mean, one core", ["", "biomod2", "Ours", "Ratio"], rows)


def write_chain(job: Job, threads: int, folds: str) -> Stages:
    """A graphical model that fits and maps, so that QGIS starts once, as R does."""
    from qgis.core import QgsProcessingModelChildParameterSource as Source

    from scripts.graphical_model import add_step, new_model, result
    from scripts.qgis_session import start_qgis

    def fixed(**values: object) -> dict[str, object]:
        return {name: Source.fromStaticValue(value) for name, value in values.items()}

    start_qgis()
    model, layers = new_model("chain", "", {}), fixed(PREDICTORS=list(map(str, job.layers)))
    records = fixed(OCCURRENCES=str(job.presences), BACKGROUND=str(job.background))
    fit = fixed(ALGORITHMS=list(EIGHT), FOLDS=int(folds), OUTPUT=str(job.folder / "ours.sdmz"))
    add_step(model, "fit", "fitensemble", "Fit", (0, 0), layers | records | fit)
    mapped = fixed(OUTPUT=str(job.folder / "chained.tif")) | {"MODEL": result("fit", "OUTPUT")}
    add_step(model, "map", "project", "Map", (0, 100), layers | mapped)
    model.toFile(str(job.folder / "chain.model3"))
    return {}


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
