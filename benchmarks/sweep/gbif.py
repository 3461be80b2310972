"""A cache that the stand-in for GBIF has filled, so that a sweep times the tool and no network."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

import sdm_engine as sdm
from benchmarks.sweep.inputs import Region


def cached_records(region: Region, count: int) -> dict[str, Any]:
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from gbif_server import serving_gbif

    path, name = region.records(count), "Virtualis montana"
    records = pd.read_csv(path)
    with serving_gbif({name: (records.longitude, records.latitude)}) as server:
        settings = {"server": server.address, "cache_folder": str(path.parent)}
        sdm.download_occurrences(name, most_records=100_000, **settings)
    given = {key.upper(): value for key, value in settings.items()}
    return {"SPECIES": name, "MOST_RECORDS": 100_000, **given}
