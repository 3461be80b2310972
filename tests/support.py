"""Small inputs for tests, made without the engine's own writers."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio import Affine

from sdm_engine import Progress
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample, Variable
from sdm_engine.fitting.ensemble import fit_over_splits
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.consensus import Consensus
from sdm_engine.models.member import fit_member
from sdm_engine.prepare.folds.designs import FoldOptions
from sdm_engine.prepare.training import Training

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def write_raster(path, bands, names=None, west=0, north=10, size=1, crs="EPSG:4326", **profile):
    bands = np.array(bands, profile.pop("dtype", "float32"), ndmin=3)
    count, height, width = bands.shape
    profile = {"nodata": np.nan, "transform": Affine(size, 0, west, 0, -size, north), **profile}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, dtype=bands.dtype, **profile
    ) as out:
        out.write(bands)
        if names:
            out.descriptions = tuple(names)
    return path


def read_raster(path, band=1):
    """Float32 with NaN for nodata; every band if `band` is None."""
    with rasterio.open(path) as source:
        values = source.read(masked=True).astype("float32").filled(np.nan)
    return values if band is None else values[band - 1]


def rewrite_raster(source, path, change=lambda values: values, names=None, **profile):
    with rasterio.open(source) as old:
        names = names or old.descriptions
        profile = {"transform": old.transform, "crs": old.crs, **profile}
    return write_raster(path, change(read_raster(source, None)), names, **profile)


def values_at(path, x, y, band=1):
    with rasterio.open(path) as source:
        rows, columns = rasterio.transform.rowcol(source.transform, x, y)
    return read_raster(path, band)[rows, columns]


def listener():
    """A progress whose messages collect in a list."""
    messages = []
    return Progress(messages.append, messages.append), messages


def true_probability(values):
    """A hump in the first variable and a slope in the second. The others are noise."""
    link = 2 - 2.5 * ((values[:, 0] - 15) / 4) ** 2 + (values[:, 1] - 1000) / 250
    return 1 / (1 + np.exp(-link))


def virtual_sample(rows=500, seed=0, background=False, classes=False):
    """Presence-absence of `true_probability`, or its presences against a background."""
    rng = np.random.default_rng(seed)

    def draw():
        columns = [rng.normal(13, 5, rows), rng.normal(1000, 250, rows), rng.uniform(0, 1, rows)]
        return np.column_stack([*columns, rng.integers(1, 5, rows)]).astype("float32")

    values = draw()
    response = rng.random(rows) < true_probability(values)
    if background:
        values = np.vstack([values[response], draw()])
        response = np.arange(len(values)) < response.sum()
    variables = [Variable("heat"), Variable("rain"), Variable("noise"), Variable("soil", True)]
    points = Points(*rng.uniform(0, 10, (2, len(values))), "EPSG:4326")
    sample = Sample.of(variables, values, response, background, points)
    return sample if classes else sample.select([0, 1, 2])


def as_frame(sample):
    places = {"lon": sample.points.x, "lat": sample.points.y, "pa": sample.response.astype(int)}
    return pd.DataFrame(dict(zip(sample.names, sample.values.T, strict=True)) | places)


def member_of(algorithm, sample, seed=0, calibrated=False):
    return fit_member(algorithm, algorithm.name, sample, calibrated, np.random.default_rng(seed))


def model_of(algorithms, sample, folds=2, method="mean", **settings):
    options = Fitting(**settings), FoldOptions(folds=folds)
    fits = fit_over_splits(Training("virtual", sample), algorithms, *options)
    return fits.model(Consensus(method))
