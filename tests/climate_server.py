"""A stand-in for CHELSA and WorldClim, which serves real GeoTIFFs in the layout of each.

    with climate_server(tmp_path, climate, bounds=(10, 44, 30, 56)) as server:
        sdm.download_climate(records, folder, server=server.address)

The sea is masked by the real coast, so put a made-up world inland or set `mask_sea=False`.
"""

import re
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from local_server import serving

GCMS = "GFDL-ESM4", "IPSL-CM6A-LR", "MPI-ESM1-2-HR", "MRI-ESM2-0", "UKESM1-0-LL"
TEMPERATURES = 1, 5, 6, 8, 9, 10, 11
# CHELSA's grid lies half a second of arc west and south of whole degrees.
CHELSA_SHIFT = 0.5 / 3600
_CELLS = {"30s": 1 / 120, "2.5m": 1 / 24, "5m": 1 / 12, "10m": 1 / 6}
_SEA = float(np.finfo(np.float32).min)

_BIO, _GCM = r"bio(?P<number>0[1-9]|1\d)", r"(?P<gcm>[\w-]+)"
_SIZE = r"(?P<size>2\.5m|5m|10m)"
_CHELSA = (
    rf"/bioclim/{_BIO}/1981-2010/CHELSA_bio(?P=number)_1981-2010_V\.2\.1\.tif",
    rf"/bioclim/{_BIO}/(?P<period>2011-2040|2041-2070|2071-2100)/{_GCM}/ssp(?P<ssp>126|370|585)/"
    r"CHELSA_(?P<lower>[a-z\d-]+)_ssp(?P=ssp)_bio(?P=number)_(?P=period)_V\.2\.1\.tif",
)
_FUTURE = (
    rf"{_GCM}/ssp(?P<ssp>126|245|370|585)/wc2\.1_%s_bioc_(?P=gcm)_ssp(?P=ssp)_"
    r"(?P<period>2021-2040|2041-2060|2061-2080|2081-2100)"
)
_WORLDCLIM = (
    rf"/climate/worldclim/2_1/base/wc2\.1_{_SIZE}_bio\.zip",
    r"/climate/worldclim/2_1/tiles/tile/tile_(?P<tile>\d+)_wc2\.1_30s_bio\.tif",
    rf"/cmip6/{_SIZE}/{_FUTURE % '(?P=size)'}\.tif",
    rf"/cmip6/tiles/{_FUTURE % '30s'}_tile-(?P<tile>\d+)\.tif",
)


def plain_climate(number, lon, lat, warming):
    """Bioclimatic variable `number`, in °C or mm, after some degrees of warming."""
    waves = np.sin(np.radians(lon) * 40 + number) * np.cos(np.radians(lat) * 30 + number)
    if number in TEMPERATURES:
        return (
            32 - 0.5 * np.abs(lat) + waves + warming + {5: 8, 10: 4, 6: -8, 11: -4}.get(number, 0)
        )
    level = {2: 9, 3: 30, 4: 600, 7: 30, 12: 900, 13: 130, 14: 20, 15: 40, 16: 330, 17: 70}
    return level.get(number, 200) * (1 + 0.3 * waves - 0.01 * warming)


def warming_of(gcm, ssp, period):
    """From 0.7 °C to about 7 °C, rising with the pathway, the period and the model's place."""
    years = np.mean([int(year) for year in period.split("-")]) - 1995
    rate = {"126": 0.025, "245": 0.032, "370": 0.045, "585": 0.055}[ssp]
    return float(years * rate * (0.85 + 0.1 * (GCMS.index(gcm) if gcm in GCMS else 2)))


@contextmanager
def climate_server(
    folder,
    climate=plain_climate,
    *,
    bounds=(10, 44, 30, 56),
    cell=1 / 12,
    gcms=GCMS,
    block=64,
    overviews=2,
):
    """Serve `climate(number, lon, lat, warming)` within `bounds`: west, south, east and north.

    Both layouts are at `server.address`. `cell`, `block` and the number of `overviews` are for
    CHELSA; a block of 0 gives strips. Files are made in `folder` when first asked for, and
    `server.file(path)` gives one. Paths that hold a text of the list `server.missing` give 404.
    The rest is as in `local_server.serving`.
    """
    lock = threading.Lock()

    def file(path):
        target = Path(folder, "served", path.strip("/"))
        found = next(filter(None, (re.fullmatch(p, path) for p in _CHELSA + _WORLDCLIM)), None)
        facts = found.groupdict() if found else {}
        gcm = facts.get("gcm", "")
        if not found or (
            gcm and (gcm not in gcms or facts.get("lower", gcm.lower()) != gcm.lower())
        ):
            return None
        if "number" not in facts and gcm == "GFDL-ESM4" and facts["ssp"] in ("245", "585"):
            return None
        warming = warming_of(gcm, facts["ssp"], facts["period"]) if gcm else 0.0
        with lock:
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                if "number" in facts:
                    number = int(facts["number"])
                    _chelsa(target, climate, number, warming, bounds, cell, block, overviews)
                else:
                    _worldclim(target, climate, warming, bounds, facts)
        return target if target.exists() else None

    def answer(request):
        path = None if any(text in request.path for text in server.missing) else file(request.path)
        return (200, path) if path else (404, b"<Error><Code>NoSuchKey</Code></Error>")

    with serving(answer) as server:
        server.file, server.missing = file, []
        yield server


def _values(climate, numbers, warming, bounds, cell):
    west, south, east, north = bounds
    lon = west + cell * (np.arange(round((east - west) / cell)) + 0.5)
    lat = north - cell * (np.arange(round((north - south) / cell)) + 0.5)
    lon, lat = np.meshgrid(lon, lat)
    bands = [np.broadcast_to(climate(n, lon, lat, warming), lon.shape) for n in numbers]
    return np.array(bands), Affine(cell, 0, west, 0, -cell, north)


def _profile(values, transform):
    count, height, width = values.shape
    shape = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    return {"driver": "GTiff", "crs": "EPSG:4326", "transform": transform, **shape}


def _chelsa(target, climate, number, warming, bounds, cell, block, overviews):
    """Scaled integers, cloud-optimised."""
    values, transform = _values(climate, [number], warming, np.array(bounds) - CHELSA_SHIFT, cell)
    offset = -273.15 if number in TEMPERATURES else 0
    stored = np.nan_to_num(np.rint((values - offset) * 10).clip(0, 65534), nan=65535)
    stored = stored.astype(np.uint16)
    layout = {"tiled": True, "blockxsize": block, "blockysize": block} if block else {}
    with (
        rasterio.MemoryFile() as memory,
        memory.open(**_profile(stored, transform), nodata=65535) as data,
    ):
        data.write(stored)
        data.scales, data.offsets = [0.1], [offset]
        if overviews:
            data.build_overviews([2 << n for n in range(overviews)], rasterio.enums.Resampling(5))
        rasterio.shutil.copy(
            data, target, compress="deflate", predictor=2, copy_src_overviews=True, **layout
        )


def _worldclim(target, climate, warming, bounds, facts):
    """Floats in strips: 19 bands in a file, or a ZIP of 19 files."""
    size = facts.get("size", "30s")
    if "tile" in facts:
        row, column = divmod(int(facts["tile"]) - 1, 12)
        west, north = -180 + 30 * column, 90 - 30 * row
        bounds = (
            *np.maximum(bounds[:2], (west, north - 30)),
            *np.minimum(bounds[2:], (west + 30, north)),
        )
        if bounds[0] >= bounds[2] or bounds[1] >= bounds[3]:
            return
    values, transform = _values(climate, range(1, 20), warming, bounds, _CELLS[size])
    values = np.nan_to_num(values, nan=_SEA).astype(np.float32)

    def encoded(bands):
        with rasterio.MemoryFile() as memory:
            profile = _profile(bands, transform)
            with memory.open(**profile, nodata=_SEA, compress="deflate", zlevel=1) as data:
                data.write(bands)
                data.descriptions = [f"wc2_{n + 1}" for n in range(len(bands))]
            return memory.read()

    if target.suffix == ".tif":
        target.write_bytes(encoded(values))
        return
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in sorted(range(1, 20), key=str):
            archive.writestr(f"wc2.1_{size}_bio_{number}.tif", encoded(values[number - 1 : number]))
