"""Made-up regions that nothing was tuned to. Each file is written once, when first asked for.

A region is a function of its unit square, so it is the same place at any number of cells.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import rasterio
from rasterio.transform import from_bounds

import sdm_engine as sdm
from sdm_engine.base.seeds import generator

NODATA = -9999.0
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate", "zlevel": 1}
STRIPED = {"interleave": "band", "compress": "lzw"}
LAMBDAS = """v1, 1.0, -3.0, 3.0
v2^2, -2.0, 0.0, 9.0
'v3, 3.0, 0.0, 3.0
linearPredictorNormalizer, 2.0
densityNormalizer, 50.0
numBackgroundPoints, 1000
entropy, 4.0
"""


def waves(name: str, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """A smooth field with a standard deviation near 1."""
    rng = generator(0, name)
    (f, g), (p, q) = rng.uniform(2, 25, (2, 6)), rng.uniform(0, 7, (2, 6))
    return sum(np.sin(f[k] * u + p[k]) * np.sin(g[k] * v + q[k]) for k in range(6)) * 0.8


def saved(suffix: str) -> Callable[[Callable[..., object]], Callable[..., Path]]:
    """Turn `write(region, path, *arguments)` into a function that gives the finished file."""

    def decorate(write: Callable[..., object]) -> Callable[..., Path]:
        @wraps(write)
        def path_of(region: "Region", *arguments: object) -> Path:
            name = "_".join(map(str, (write.__name__, *arguments))) + suffix
            path, staged = region.folder / name, region.folder / "partial" / name
            if not path.exists():
                staged.parent.mkdir(parents=True, exist_ok=True)
                write(region, staged, *arguments)
                os.replace(staged, path)
            return path

        return path_of

    return decorate


@dataclass(frozen=True)
class Region:
    """`sea_level` is in standard deviations. `roughness` adds noise to each cell, and a class."""

    folder: Path
    crs: str
    bounds: tuple[float, float, float, float]
    variables: int = 8
    sea_level: float = -0.5
    roughness: float = 0.0
    layout: dict[str, Any] = field(default_factory=lambda: TILED)

    def _grid(self, cells: int) -> tuple[np.ndarray, np.ndarray]:
        height = round((cells / 1.5) ** 0.5)
        u, v = ((np.arange(n) + 0.5) / n for n in (round(1.5 * height), height))
        return u, v[:, None]

    def _write(self, path: Path, bands: dict[str, np.ndarray], **tags: object) -> None:
        values = np.array(list(bands.values()), np.float32)
        count, height, width = values.shape
        values[:, waves("land", *self._grid(height * width)) < self.sea_level] = NODATA
        transform = from_bounds(*self.bounds, width, height)
        shape = width, height, count, self.crs, transform, "float32", NODATA
        with rasterio.open(path, "w", "GTiff", *shape, **self.layout) as raster:
            raster.write(values)
            raster.descriptions = tuple(bands)
            raster.update_tags(**tags)

    def _climate(self, cells: int, change: int) -> dict[str, np.ndarray]:
        (u, v), rng = self._grid(cells), generator(change, "noise")
        shift = 0.2 * waves(f"change {change}", u, v) + 0.2 if change else 0
        bands = {}
        for n in range(1, self.variables + 1):
            noise = self.roughness and self.roughness * rng.normal(size=(v.size, u.size))
            bands[f"v{n}"] = waves(f"v{n}", u, v) + shift + noise
        if self.roughness:
            bands["soil"] = np.digitize(bands.pop(f"v{n}"), np.linspace(-1.5, 1.5, 11)) + 1
        return bands

    def _chance(self, u: np.ndarray, v: np.ndarray, change: int = 0) -> np.ndarray:
        shift = 0.4 * waves(f"change {change}", u, v) if change else 0
        return 0.95 * np.exp(-((waves("v1", u, v) - 0.5 + shift) ** 2) - waves("v2", u, v) ** 2 / 2)

    def _sites(self, count: int, present: bool) -> pd.DataFrame:
        rng, found = generator(count, f"sites {present}"), np.empty((2, 0))
        while found.shape[1] < count:
            u, v = drawn = rng.uniform(0.01, 0.99, (2, 4 * count))
            keep = waves("land", u, v) > self.sea_level + 0.1
            if present:
                keep &= rng.random(u.size) < self._chance(u, v)
            found = np.hstack([found, drawn[:, keep]])
        (u, v), (west, south, east, north) = found[:, :count], self.bounds
        degrees = pyproj.Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        x, y = np.round(degrees.transform(west + u * (east - west), north - v * (north - south)), 6)
        sites = pd.DataFrame({"longitude": x, "latitude": y})
        if present:
            return sites
        chance = self._chance(u, v)
        there = rng.random(count) < chance
        visits = {f"visit{n}": 1 * (there & (rng.random(count) < 0.6)) for n in (1, 2, 3)}
        mass = 5 * chance + waves("hidden", u, v) + rng.normal(size=count)
        return sites.assign(presence=1 * there, mass=mass, **visits)

    @saved(".tif")
    def layers(self, path: Path, cells: int, change: int = 0) -> None:
        self._write(path, self._climate(cells, change))

    @saved("")
    def scenarios(self, path: Path, count: int, cells: int) -> None:
        path.mkdir(exist_ok=True)
        for n in range(count):
            name = f"GCM{n // 2}_ssp{(126, 585)[n % 2]}_2041-2060.tif"
            self._write(path / name, self._climate(cells, n + 1))

    @saved(".tif")
    def monthly(self, path: Path, cells: int, warming: int = 0) -> None:
        u, v = self._grid(cells)
        mean, rain, bands = 12 + 6 * waves("v1", u, v) + warming, np.exp(waves("v2", u, v) / 2), {}
        for month in range(1, 13):
            season = np.cos(month * np.pi / 6)
            bands[f"tmin_{month:02}"] = mean - 8 * season - 5
            bands[f"tmax_{month:02}"] = mean - 8 * season + 5
            bands[f"prcp_{month:02}"] = rain * (70 + 30 * season)
        self._write(path, bands)

    @saved(".tif")
    def years(self, path: Path, count: int, cells: int) -> None:
        grid = self._grid(cells)
        self._write(path, {f"ndvi_{1900 + n}": waves(f"year {n}", *grid) for n in range(count)})

    @saved(".tif")
    def suitability(self, path: Path, cells: int, change: int = 0) -> None:
        self._write(path, {f"map{change}": self._chance(*self._grid(cells), change)})

    def maps(self, count: int, cells: int) -> list[Path]:
        return [self.suitability(cells, n + 1) for n in range(count)]

    @saved(".tif")
    def classes(self, path: Path, cells: int) -> None:
        self._write(path, {"cover": np.digitize(waves("cover", *self._grid(cells)), [-1, 0, 1])})

    @saved(".csv")
    def records(self, path: Path, count: int, species: int = 1) -> None:
        """Presences, with the dates, ids and notes of a download."""
        rng, rows = generator(count, "records"), np.arange(count)
        self._sites(count, True).assign(
            species=np.char.add("Species ", (rows % species).astype(str)),
            eventDate=np.datetime64("1970-01-01") + rng.integers(0, 20_000, count),
            coordinateUncertaintyInMeters=rng.choice([np.nan, 30, 250, 20_000], count),
            occurrenceID=np.char.add("urn:catalog:", rows.astype(str)),
            recordedBy=rng.choice(["A. Núñez", "B. Okafor", ""], count),
            catalogNumber=rows,
        ).to_csv(path, index=False)

    @saved(".gpkg")
    def points(self, path: Path, *counts: int) -> None:
        """The `records`, as a layer."""
        from osgeo import gdal

        columns = ["X_POSSIBLE_NAMES=longitude", "Y_POSSIBLE_NAMES=latitude", "AUTODETECT_TYPE=YES"]
        with gdal.ExceptionMgr():
            table = gdal.OpenEx(self.records(*counts), open_options=columns)
            gdal.VectorTranslate(path, table, dstSRS="EPSG:4326", reproject=False).Close()

    @saved(".csv")
    def survey(self, path: Path, count: int) -> None:
        self._sites(count, False).to_csv(path, index=False)

    @saved(".sdmz")
    def model(self, path: Path, sites: int, algorithm: str = "") -> None:
        """By default, the default ensemble."""
        sdm.fit(
            self.survey(sites), self.layers(100_000), algorithm or None, output=path, **self.kinds
        )

    @property
    def kinds(self) -> dict[str, Any]:
        return {"categorical": "soil"} if self.roughness else {}

    @saved(".lambdas")
    def lambdas(self, path: Path) -> None:
        path.write_text(LAMBDAS)

    @saved(".toml")
    def study(self, path: Path, species: int) -> None:
        inputs = self.records(60 * species, species), self.layers(10_000), self.scenarios(2, 10_000)
        sdm.create_study(path, *inputs)

    @saved("")
    def results(self, path: Path, species: int) -> None:
        """A study's table of range changes."""
        levels = {"species": species, "algorithm": 5, "gcm": 4, "emissions": 3, "threshold": 3}
        names = [[f"{name}{n}" for n in range(count)] for name, count in levels.items()]
        table = pd.MultiIndex.from_product(names, names=list(levels)).to_frame(index=False)
        path.mkdir(exist_ok=True)
        rci = np.expm1(generator(species, "rci").normal(-0.2, 0.4, len(table)))
        table.assign(rci=rci).to_csv(path / "results.csv", index=False)


def regions(folder: Path) -> dict[str, Region]:
    return {
        name: Region(folder / name, crs, bounds, **others)
        for name, crs, bounds, others in (
            ("tiled", "EPSG:3035", (3.4e6, 2e6, 5.8e6, 3.6e6), {}),
            ("wide", "EPSG:4326", (70, 15, 115, 45), {"variables": 40, "layout": {}}),
            ("sea", "EPSG:32750", (0, 9e6, 1.2e6, 9.8e6), {"sea_level": 1.4}),
            (
                "rough",
                "EPSG:3577",
                (-1e6, -3.6e6, 1.4e6, -2e6),
                {"roughness": 0.7, "layout": STRIPED},
            ),
            ("globe", "EPSG:4326", (-180, -90, 180, 90), {"sea_level": 0.5, "layout": STRIPED}),
        )
    }
