"""Caches that local stand-ins have filled, so that a sweep times the tools and no network."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

import sdm_engine as sdm
from benchmarks.sweep.inputs import Region

_NAME = "Virtualis montana"
_TESTS = str(Path(__file__).parents[2] / "tests")


def _gbif(path: Path) -> AbstractContextManager:
    sys.path.append(_TESTS)
    from gbif_server import serving_gbif

    records = pd.read_csv(path)
    return serving_gbif({_NAME: (records.longitude, records.latitude)})


def _climate(folder: Path) -> AbstractContextManager:
    sys.path.append(_TESTS)
    from climate_server import climate_server

    return climate_server(folder, bounds=(-20, 30, 50, 66), cell=1 / 15, block=256)


def cached_records(region: Region, count: int) -> dict[str, Any]:
    path = region.records(count)
    with _gbif(path) as server:
        settings = {"server": server.address, "cache_folder": str(path.parent)}
        sdm.download_occurrences(_NAME, most_records=100_000, **settings)
    given = {key.upper(): value for key, value in settings.items()}
    return {"SPECIES": _NAME, "MOST_RECORDS": 100_000, **given}


def cached_download(region: Region) -> dict[str, Any]:
    records, folder = region.records(500), region.folder / "climate"
    with _climate(folder) as server:
        settings = {"server": server.address, "cache_folder": str(folder), "retries": 0}
        sdm.download_climate(records, folder / "first", **settings)
    return {"OCCURRENCES": records} | {name.upper(): value for name, value in settings.items()}


def cached_name(region: Region) -> dict[str, Any]:
    (folder := region.folder / "by_name").mkdir(parents=True, exist_ok=True)
    records, group, cache = folder / "records.csv", folder / "group.csv", str(folder)
    with _gbif(region.records(500)) as gbif, _climate(folder) as climate:
        sdm.download_occurrences(
            _NAME, records, target_group=group, server=gbif.address, cache_folder=cache
        )
        sdm.download_climate(records, folder / "first", server=climate.address, cache_folder=cache)
    servers = {"GBIF_SERVER": gbif.address, "CLIMATE_SERVER": climate.address}
    return {"SPECIES": _NAME, "CACHE_FOLDER": cache, **servers}
