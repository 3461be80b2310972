"""Try the real services with a small job: python -m scripts.check_services

It needs a network, and downloads some tens of megabytes. For a DOI too, set GBIF_USER and
GBIF_PASSWORD.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import sdm_engine as sdm

SPECIES = "Lacerta schreiberi"


def check(folder: Path, species: str = SPECIES) -> dict[str, str]:
    """Each service's fault, or "" if a forecast could be made from its data."""
    shared = {"cache_folder": str(folder), "progress": sdm.Progress(print, print)}
    records, login = folder / "records.csv", map(os.environ.get, ("GBIF_USER", "GBIF_PASSWORD"))
    account = account if all(account := tuple(login)) else None
    try:
        sdm.download_occurrences(
            species, records, target_group=folder / "group.csv", account=account, **shared
        )
    except sdm.SdmError as error:
        return {"gbif": str(error)}
    faults = {"gbif": ""}
    small = {"gcms": "MPI-ESM1-2-HR", "pathways": "ssp370", "periods": "2050", "resolution_km": 18}
    for source in "chelsa", "worldclim":
        try:
            climate = sdm.download_climate(
                records, folder / source, source=source, **small, **shared
            )
            model = sdm.fit(records, climate.current, "maxent")
            sdm.project_scenarios(model, climate.scenarios, folder / f"{source}_forecast")
            faults[source] = ""
        except sdm.SdmError as error:
            faults[source] = str(error)
    return faults


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        found = check(Path(name))
    for service, fault in found.items():
        print(f"{service}: {fault or 'works'}")
    sys.exit(any(found.values()))
