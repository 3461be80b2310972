"""Both stand-in services, with a species that lives in a band of temperature in central Europe."""

from contextlib import contextmanager

import numpy as np
from climate_server import climate_server, plain_climate
from gbif_server import serving_gbif

NAME, SYNONYM = "Virtualis montana", "Fictus montanus"


@contextmanager
def services(folder, monkeypatch):
    """Start them, and make them the ones that are used when no address is given."""
    lon, lat = np.random.default_rng(0).uniform((17, 47), (24, 52), (900, 2)).T
    lives = np.abs(plain_climate(1, lon, lat, 0) - 7.3) < 0.6
    species = {NAME: (lon[lives], lat[lives]), "Virtualis arida": (lon[~lives], lat[~lives])}
    with serving_gbif(species, {SYNONYM: NAME}) as gbif, climate_server(folder) as climate:
        for name, server in {"GBIF": gbif, "CHELSA": climate, "WORLDCLIM": climate}.items():
            monkeypatch.setenv(f"SDM_{name}_SERVER", server.address)
        yield gbif, climate
