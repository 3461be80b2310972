"""Where the land is, by the map of countries that comes with QGIS. CHELSA has values at sea too."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.windows import cells_touching

CREDIT = "The coastline is from Natural Earth, which is in the public domain."

_IN_QGIS = "resources/data/world_map.gpkg"
# The bytes of a GeoPackage geometry's bounding box, by the kind that its header names.
_BOX_BYTES = 0, 32, 48, 48, 64


@cache
def _polygons(path: Path) -> np.ndarray:
    import shapely

    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            # Two of its countries are stored in another format, but all of its provinces are plain.
            blobs = [blob for (blob,) in file.execute("SELECT geom FROM states_provinces") if blob]
    except sqlite3.Error as error:
        raise InputError(
            f"The coastline cannot be read from {path}; run this in QGIS, or set the variable "
            "SDM_WORLD_MAP to QGIS's file world_map.gpkg, or use the source 'worldclim'."
        ) from error
    shapes = shapely.from_wkb([blob[8 + _BOX_BYTES[blob[3] >> 1 & 7] :] for blob in blobs])
    return shapely.get_parts(shapes)


def _world_map() -> Path:
    prefix = Path(os.environ.get("QGIS_PREFIX_PATH", "/usr"))
    usual = prefix / "share" / "qgis" / _IN_QGIS, prefix / _IN_QGIS
    return Path(os.environ.get("SDM_WORLD_MAP") or next(filter(Path.is_file, usual), usual[0]))


def land_on(grid: Grid) -> Flags:
    """The cells (height, width) that hold any land, so that coastal records keep their climate."""
    import shapely
    from shapely.affinity import translate

    polygons = _polygons(_world_map())
    shapes, tree = [], shapely.STRtree(polygons)
    for turn in (-360, 0, 360):
        near = tree.query(translate(shapely.box(*grid.bounds), -turn))
        shapes += [translate(polygon, turn).__geo_interface__ for polygon in polygons[near]]
    return cells_touching(shapes, grid)
