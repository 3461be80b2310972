"""A download of climate that is timed from its cache, which a local stand-in fills."""

import sys
from pathlib import Path
from typing import Any

import sdm_engine as sdm
from benchmarks.sweep.inputs import Region


def cached_download(region: Region) -> dict[str, Any]:
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from climate_server import climate_server

    records, folder = region.records(500), region.folder / "climate"
    with climate_server(folder, bounds=(-20, 30, 50, 66), cell=1 / 15, block=256) as server:
        settings = {"server": server.address, "cache_folder": str(folder), "retries": 0}
        sdm.download_climate(records, folder / "first", **settings)
    return {"OCCURRENCES": records} | {name.upper(): value for name, value in settings.items()}
