"""One virtual species through the public API, as a user would run it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import rasterio

import sdm_engine as sdm
from benchmarks.ranges.species import Species, virtual_species
from sdm_engine.maps.reach import Reach
from sdm_engine.scenarios.labels import labels_of

_QUIET = sdm.Progress().quiet()
_WHOLE = slice(0, None), slice(0, None)


def score_species(data: Path, number: int, with_maxent: bool) -> list[dict]:
    """A row for wide and for cropped layers, and for each method."""
    species, rows = virtual_species(data, number), []
    lon, lat = (axis.flat[species.records] for axis in species.world.lonlat)
    records = pd.DataFrame({"longitude": lon, "latitude": lat})
    for layers, window in ("wide", _WHOLE), ("cropped", species.crop):
        with TemporaryDirectory() as name:
            folder, world = Path(name), species.world
            now = world.write(folder / "now.tif", world.now, window)
            futures = [world.write(folder / k, v, window) for k, v in species.futures.items()]
            for method in ("default", "maxent")[: 1 + with_maxent]:
                forecast = _forecast(method, records, now, futures, folder / method)
                labels = {"number": number, "layers": layers, "method": method} | species.traits
                rows.append(labels | _scores(species, forecast, folder / method, window))
    return rows


def _forecast(method: str, records: pd.DataFrame, now: Path, futures: list[Path], output: Path):
    run = {"progress": _QUIET, "threads": 1}
    if method == "default":
        return sdm.project_scenarios(sdm.fit(records, now, **run), futures, output, **run)
    # As Maxent is usually run: background from all the layers, and the cut of highest TSS.
    model = sdm.fit(records, now, "maxent", region="layers", **run)
    cut = sdm.threshold(model, rule="tss", progress=_QUIET)
    return sdm.project_scenarios(model, futures, output, threshold=cut, reach="anywhere", **run)


def _scores(species: Species, forecast: sdm.Forecast, folder: Path, window) -> dict:
    (row,) = forecast.periods
    with rasterio.open(folder / "change" / f"{row['scenario']}.tif") as file:
        mapped = np.isin(file.read(1), (1, 3))
    areas, truth = species.world.areas_km2[window], species.range[window]
    reach_km = Reach().km_by(labels_of(Path(next(iter(species.futures)))).period)
    losses, changes = species.lost_shares, species.gained_shares(reach_km) - species.lost_shares

    def covered(name: str, truths: np.ndarray) -> float:
        return np.mean((row[f"{name}_low"] <= truths) & (truths <= row[f"{name}_high"]))

    return {
        "area_ratio": areas[mapped].sum() / areas[truth].sum(),
        "sorensen": 2 * areas[mapped & truth].sum() / (areas[mapped].sum() + areas[truth].sum()),
        "error": row["lost_share"] - np.median(losses),
        "covered": covered("lost_share", losses),
        "median_covered": covered("lost_share", np.median(losses)),
        "width": row["lost_share_high"] - row["lost_share_low"],
        "rci_covered": covered("rci", changes),
    }
