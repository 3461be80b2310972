"""Each kind of write, run under a fault in a process of its own.

As a program it reads jobs as lines of JSON and forks for each, so libraries are loaded only once.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from support import ROOT

import sdm_engine as sdm

DATA = ROOT / "tests" / "stored" / "version_1_study"
RECORDS, CLIMATE, FUTURE = DATA / "occurrences.csv", DATA / "current.tif", DATA / "future"
MODELS = sorted(DATA.glob("output/species/*/*.sdmz"))
NOBODY = 65534


def fit(version, progress, **outputs):
    settings = {"species": "Virtualis arida", "background_points": 60, "seed": version}
    sdm.fit(RECORDS, CLIMATE, "bioclim", design="random", progress=progress, **settings, **outputs)


def study(folder, version, progress):
    text = (DATA / "study.toml").read_text().replace("folds = 2", f"folds = {2 + version}")
    text = text.replace('scenarios = "future"', 'species = "Virtualis arida"')
    for path in RECORDS, CLIMATE:
        text = text.replace(f'"{path.name}"', json.dumps(str(path)))
    if not (path := folder.with_name(f"{version}.toml")).exists():
        path.write_text(text.replace('"glm", ', ""))
    sdm.run_study(path, folder, threads=1, progress=progress)


def in_qgis(tool, progress, **parameters):
    import processing
    from qgis.core import QgsProcessingException, QgsProcessingFeedback

    feedback = QgsProcessingFeedback()
    feedback.isCanceled, feedback.pushWarning = progress.cancelled, progress.warn
    try:
        processing.run(f"sdm:{tool}", {k: str(v) for k, v in parameters.items()}, feedback=feedback)
    except QgsProcessingException as error:
        raise sdm.SdmError(str(error)) from None


def sink(name):
    return lambda folder, version, progress: in_qgis(
        "predict",
        progress,
        MODEL=MODELS[version],
        INPUT=RECORDS,
        PREDICTORS=CLIMATE,
        OUTPUT=folder / name,
    )


WRITES = {
    "map": lambda folder, version, progress: sdm.project(
        MODELS[version], CLIMATE, folder / "a.tif", binary=folder / "b.tif", progress=progress
    ),
    "model": lambda folder, version, progress: fit(version, progress, output=folder / "a.sdmz"),
    "table": lambda folder, version, progress: sdm.extract_values(
        RECORDS,
        [CLIMATE, min(FUTURE.iterdir())][version],
        output=folder / "a.csv",
        progress=progress,
    ),
    "report": lambda folder, version, progress: fit(version, progress, report=folder / "a.html"),
    "forecast": lambda folder, version, progress: sdm.project_scenarios(
        MODELS[version], FUTURE, folder, baseline=CLIMATE, progress=progress
    ),
    "study": study,
    "example": lambda folder, version, progress: sdm.create_example(
        folder, columns=30, rows=24, species=1, sites=20, gcms=0, seed=version, progress=progress
    ),
    **{suffix: sink(f"a.{suffix}") for suffix in ("gpkg", "shp", "geojson", "csv")},
    "style": lambda folder, version, progress: in_qgis(
        "project", progress, MODEL=MODELS[version], PREDICTORS=CLIMATE, OUTPUT=folder / "a.tif"
    ),
}


def has_begun(folder):
    hidden = [*folder.glob("**/.sdm-partial-*/[0-9]*/*"), *folder.glob(".sdm-study/work/*/*/*")]
    return bool(hidden)


def write(kind, folder, version, fault="", size=0):
    """What the user is told: warnings, then any error."""
    said, folder = [], Path(folder)
    if fault in ("full", "kill"):
        import resource  # Windows has none

        # The signal, which Python ignores, ends the process in the middle of a write.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fault == "kill" else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    if fault == "read-only" and not os.getuid():
        os.setuid(NOBODY)
    progress = sdm.Progress(
        lambda text: None, said.append, cancelled=lambda: fault == "cancel" and has_begun(folder)
    )
    try:
        WRITES[kind](folder, version, progress)
    except sdm.SdmError as error:
        return {"warnings": said, "error": str(error)}
    except Exception as error:
        return {"warnings": said, "crash": repr(error)}
    return {"warnings": said}


def answer(outcome):
    os.write(1, f"{json.dumps(outcome)}\n".encode())


def serve():
    from scripts.qgis_session import start_qgis

    start_qgis()
    for line in sys.stdin:
        job = json.loads(line)
        if not job.get("fault"):
            answer(write(**job))
        elif not (child := os.fork()):
            signal.alarm(120)
            with suppress(BaseException):
                answer(write(**job))
            os._exit(0)
        elif status := os.waitpid(child, 0)[1]:
            answer({"signal": os.WTERMSIG(status)})
    os._exit(0)


if __name__ == "__main__":
    serve()
