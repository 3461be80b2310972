"""Projection against its floor, and over a billion cells."""

from pathlib import Path

import numpy as np
import rasterio
from osgeo import gdal

import sdm_engine as sdm
from benchmarks.job import Job
from benchmarks.ours import Stages, timed
from benchmarks.tables import compared, engine, megabytes, seconds, show, tool

_ADDITIVE = "glm", "gam", "maxent"


def read_and_write(job: Job) -> None:
    """Read every layer, and write one of them with a map's compression."""
    for path in job.layers[::-1]:
        with rasterio.open(path) as source:
            values, profile = source.read(), source.profile
    profile |= {"compress": "deflate", "zlevel": 1, "blockysize": 16}
    with rasterio.open(job.folder / "copy.tif", "w", **profile) as target:
        target.write(values)


def additive(job: Job, threads: int) -> Stages:
    found, output = {"floor": timed(lambda: read_and_write(job), 5)[0]}, job.folder / "ours.tif"
    for name in _ADDITIVE:
        model = sdm.fit(job.presences, job.layers, name, background=job.background)
        found[name], _ = timed(lambda m=model: sdm.project(m, job.layers, output, threads=1), 5)
    return found


def floor(job: Job, data: Path) -> None:
    found = engine(additive, job, 1).stages
    rows = [compared(name, found[name], found["floor"]) for name in _ADDITIVE]
    header = ["", "Projection", "Reading and writing", "Ratio"]
    show("Projection against just reading the layers and writing one band, one core", header, rows)


def billion(job: Job, data: Path) -> None:
    """The real layers, repeated side by side in a virtual raster that covers the same place."""
    model, output, rows = job.folder / "ours.sdmz", job.folder / "billion.tif", []
    sdm.fit(job.presences, job.layers, background=job.background, output=model)
    for side in (2, 5, 16):
        layers = [_repeated(path, side, job.folder / f"repeated_{side}") for path in job.layers]
        # The copies do not lie where the records were, so their units cannot be compared.
        run = tool("project", 2, MODEL=model, PREDICTORS=layers, OUTPUT=output, CHECK_UNITS=False)
        with rasterio.open(output) as raster:
            cells = raster.width * raster.height
        each = f"{run.seconds / cells * 1e9:.0f} ns"
        rows.append([f"{cells:,}", seconds(run.seconds), each, megabytes(run.peak_bytes)])
        output.unlink()
    header = ["Cells", "Time", "For a cell", "Peak memory"]
    show("The default ensemble by qgis_process, two cores", header, rows)


def _repeated(path: Path, side: int, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    target, tiled = folder / f"{path.stem}.vrt", folder.with_name(f"tiled_{path.name}")
    gdal.UseExceptions()
    gdal.Translate(str(tiled), str(path), creationOptions=["TILED=YES", "COMPRESS=DEFLATE"])
    with rasterio.open(path) as source:
        west, south, east, north = source.bounds
    x, y, copies = np.linspace(west, east, side + 1), np.linspace(north, south, side + 1), []
    for row, column in np.ndindex(side, side):
        bounds = [x[column], y[row], x[column + 1], y[row + 1]]
        copies.append(str(folder / f"{path.stem}_{row}_{column}.vrt"))
        gdal.Translate(copies[-1], str(tiled), outputBounds=bounds)
    gdal.BuildVRT(str(target), copies).Close()
    return target
