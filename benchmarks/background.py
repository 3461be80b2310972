"""Extraction and background sampling against biomod2's data formatting."""

from importlib import import_module
from pathlib import Path

from benchmarks.job import BACKGROUND, Job
from benchmarks.measure import measure_peer
from benchmarks.ours import Stages, timed
from benchmarks.peers import SCRIPTS
from benchmarks.tables import compared, engine, megabytes, show
from sdm_engine.base.progress import DEFAULT_PROGRESS
from sdm_engine.data.delimited import as_table
from sdm_engine.prepare.background.sources import BackgroundSources
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.species import read_records
from sdm_engine.prepare.training import Sampling, Training, training_on_rasters
from sdm_engine.raster.stack import open_bands


def ours(job: Job, cores: int) -> Stages:
    """From the files to the sample of a fit. Libraries load before the clock starts, as in R."""
    for library in ("pandas", "pyproj", "rasterio"):
        import_module(library)

    def prepare() -> Training:
        records = read_records(as_table(job.presences), Fields(), DEFAULT_PROGRESS)
        bands, options = open_bands(job.layers), Sampling(background_points=BACKGROUND)
        return training_on_rasters(
            records, bands, BackgroundSources(), Fields(), options, 0, DEFAULT_PROGRESS, cores
        )

    seconds, training = timed(prepare)
    return {"prepare": seconds, "rows": len(training.sample)}


def formatting(job: Job, data: Path) -> None:
    script = ["Rscript", "--vanilla", SCRIPTS / "formatting.R"]
    theirs = measure_peer([*script, job.folder, str(BACKGROUND), job.presences, *job.layers], 1)
    own = engine(ours, job, 1)
    rows = [
        compared("Files to sample", theirs.stages["prepare"], own.stages["prepare"]),
        compared("Whole processes", theirs.seconds, own.seconds),
        compared("Peak memory", theirs.peak_bytes, own.peak_bytes, megabytes),
        ["Rows", f"{theirs.stages['rows']:,.0f}", f"{own.stages['rows']:,.0f}", ""],
    ]
    title = f"Extraction and {BACKGROUND:,} random background cells, one core"
    show(title, ["", "biomod2", "Ours", "Ratio"], rows)
