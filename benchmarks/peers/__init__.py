"""The established tools, each run as a child process in the peers' environment.

Stages are seconds measured inside the process, so only `Run.seconds` includes start-up.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import rasterio

from benchmarks.job import SPECIES, Job
from benchmarks.measure import PEERS_PREFIX, Run, measure_peer

SCRIPTS = Path(__file__).resolve().parent
MAXENT_JAR = PEERS_PREFIX / "lib" / "R" / "library" / "dismo" / "java" / "maxent.jar"
BIOMOD2_ALGORITHMS = ("GLM", "GAM", "MARS", "FDA", "CTA", "GBM", "ANN", "RF")

# Everything that is neither the model nor its map is turned off.
MAXENT_FLAGS = (
    "visible=false",
    "warnings=false",
    "askoverwrite=false",
    "pictures=false",
    "plots=false",
    "outputgrids=false",
    "writeclampgrid=false",
    "writemess=false",
)
# A fixed heap keeps its peak memory independent of the machine's; a larger one is no faster.
JAVA = ("java", "-Xmx512m", "-Djava.awt.headless=true")


def run_biomod2(
    job: Job, cores: int, algorithms: Sequence[str] = BIOMOD2_ALGORITHMS, options: str = "default"
) -> Run:
    """Fit `algorithms` on one 70:30 split, then map each of them and their mean.

    `options` is biomod2's `OPT.strategy`: "default", or "bigboss" for its authors' presets.
    """
    folder = _empty_folder(job.folder / "biomod2")
    inputs = (job.presences, job.background, *job.layers)
    return _run_r("biomod2.R", cores, folder, str(cores), ",".join(algorithms), options, *inputs)


def run_maxent_folds(presences: Path, background: Path, folder: Path, *flags: str) -> Run:
    """Five folds and then a final fit by Maxent's own commands, on two cores, with no map."""
    files = (
        f"samplesfile={presences}",
        f"environmentallayers={background}",
        f"outputdirectory={_empty_folder(folder)}",
    )
    command = [*JAVA, "-jar", MAXENT_JAR, *files, *MAXENT_FLAGS, *flags, "threads=2", "autorun"]
    runs = [measure_peer([*command, f"replicates={count}"], 2) for count in (5, 1)]
    if len(list(folder.glob("*.lambdas"))) != 6:
        raise RuntimeError(f"Maxent did not write six models in {folder}.")
    return Run(sum(run.seconds for run in runs), max(run.peak_bytes for run in runs), {})


def run_maxent(job: Job, cores: int) -> Run:
    """Fit Maxent with its defaults, then map it from grids that are already in its own format.

    `prepare` is 0, because its tables already hold the values and the conversion is not timed.
    """
    grids = _maxent_grids(job)
    folder = _empty_folder(job.folder / "maxent")
    # Compiled beforehand, or the compiler's time and memory would count against Maxent.
    measure_peer(["javac", "-cp", MAXENT_JAR, "-d", folder, SCRIPTS / "TimedMaxent.java"], cores)
    timed = (*JAVA, "-cp", f"{MAXENT_JAR}:{folder}", "TimedMaxent")
    flags = (*MAXENT_FLAGS, f"threads={cores}")
    files = (
        f"samplesfile={job.presences}",
        f"environmentallayers={job.background}",
        f"outputdirectory={folder}",
    )
    # Maxent writes .asc as fast as .mxe, and .bil or .grd several times more slowly.
    lambdas, output = folder / f"{SPECIES}.lambdas", folder / "suitability.asc"

    fit = measure_peer([*timed, "fit", *files, *flags], cores)
    _check_written(lambdas)
    project = measure_peer([*timed, "project", lambdas, grids, output, *flags], cores)
    _check_written(output)
    return Run(
        fit.seconds + project.seconds,
        max(fit.peak_bytes, project.peak_bytes),
        {"prepare": 0.0, **fit.stages, **project.stages},
    )


def run_elapid(job: Job, cores: int) -> Run:
    """Fit elapid's `MaxentModel` with its defaults, then map it."""
    output = _empty_folder(job.folder / "elapid") / "suitability.tif"
    inputs = (job.presences, job.background, *job.layers)
    return measure_peer(["python", SCRIPTS / "elapid_job.py", output, *inputs], cores)


def run_r_algorithms(table_csv: Path, cores: int) -> Run:
    """Fit R's counterpart of each algorithm to a table of `pa` (0 or 1) and predictor columns.

    Stages are keyed by our algorithm ids. `loess` takes the first two predictors.
    """
    return _run_r("algorithms.R", cores, table_csv)


def run_biomod2_splits(data: Path, splits_csv: Path, cores: int, options: str = "default") -> Run:
    """Fit biomod2's eight algorithms to the wolverine on each split (a column; 1 is training).

    Stages are `fit`, and each algorithm's mean test AUC as `auc_GLM` and so on.
    """
    with tempfile.TemporaryDirectory() as folder:
        settings = (folder, str(cores), ",".join(BIOMOD2_ALGORITHMS), options)
        inputs = ((data / "world_mammals").resolve(), splits_csv.resolve())
        return _run_r("splits.R", cores, *settings, *inputs)


def _run_r(script: str, cores: int, *arguments: str | Path) -> Run:
    return measure_peer(["Rscript", "--vanilla", SCRIPTS / script, *arguments], cores)


def _empty_folder(folder: Path) -> Path:
    """Peers reuse the results that they find, so each run starts with none."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _maxent_grids(job: Job) -> Path:
    """The folder of the job's layers as .mxe files, converted on first use."""
    grids = job.folder / "maxent_grids"
    if grids.exists():
        return grids
    with tempfile.TemporaryDirectory(dir=job.folder) as scratch:
        for layer in job.layers:
            with rasterio.open(layer) as source:
                keys = ("width", "height", "count", "dtype", "nodata", "transform")
                profile = {key: source.profile[key] for key in keys}
                text = Path(scratch) / f"{layer.stem}.asc"
                with rasterio.open(text, "w", "AAIGrid", significant_digits=7, **profile) as target:
                    target.write(source.read())
        converted = _empty_folder(Path(scratch) / "mxe")
        convert = (*JAVA, "-cp", MAXENT_JAR, "density.Convert")
        measure_peer([*convert, scratch, "asc", converted, "mxe"], cores=1)
        for layer in job.layers:
            _check_written(converted / f"{layer.stem}.mxe")
        converted.rename(grids)
    return grids


def _check_written(path: Path) -> None:
    """Maxent can report an error and still exit with status 0."""
    if not path.exists() or not path.stat().st_size:
        raise RuntimeError(f"Maxent did not write {path}. See maxent.log, if any, beside it.")
