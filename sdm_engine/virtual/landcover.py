"""Land cover as a patchwork that follows climate, relief and people."""

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.raster.writer import MapClass
from sdm_engine.virtual.climate import Layers
from sdm_engine.virtual.landscape import Terrain
from sdm_engine.virtual.noise import Mesh, Noise

CLASSES = (
    MapClass(1, "Forest", "#2f6b3c"),
    MapClass(2, "Grassland", "#a9c46c"),
    MapClass(3, "Scrub", "#b98f58"),
    MapClass(4, "Cropland", "#efdc8b"),
    MapClass(5, "Alpine", "#cfd2d6"),
    MapClass(6, "Urban", "#c23b33"),
)
FOREST, GRASSLAND, SCRUB, CROPLAND, ALPINE, URBAN = CLASSES


class Landcover:
    """The land cover of one seed."""

    def __init__(self, seed: int) -> None:
        self._woods = Noise.seeded(seed, "woods", 45, roughness=0.85)
        self._fields = Noise.seeded(seed, "fields", 45, roughness=0.85)

    def at(self, mesh: Mesh, terrain: Terrain, climate: Layers) -> Singles:
        """Class codes (height, width), NaN over the sea."""
        woods, fields = self._woods.at(mesh), self._fields.at(mesh)
        # De Martonne's aridity index, held finite in the cold.
        moisture = np.log(climate["bio12"] / (np.maximum(climate["bio1"], 0) + 10) / 40)
        farming = 2.5 * terrain.access - terrain.elevation_m / 450 + fields
        first_that_holds = {
            URBAN.code: terrain.settlement + 0.06 * fields > 0.45,
            ALPINE.code: climate["bio1"] + 0.5 * woods < 1.5,
            CROPLAND.code: farming > 0.3,
            FOREST.code: 1.6 * moisture + woods > 0.1,
            SCRUB.code: climate["bio1"] - 3 * moisture - 2 * fields > 15,
        }
        codes = np.select(list(first_that_holds.values()), list(first_that_holds), GRASSLAND.code)
        return np.where(terrain.land, codes, np.nan).astype(np.float32)
