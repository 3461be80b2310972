"""GeoDataFrames and vector files as tables. GeoPandas is optional, and loaded only for a file."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.errors import InputError, listing
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Shapes, Table, check_size

# GeoPackages can hold rasters too, so only a reader of tables takes one for vectors.
_ONLY_VECTORS = ".shp", ".fgb", ".kml", ".gpx", ".geojson"
SUFFIXES = (*_ONLY_VECTORS, ".gpkg")
# As QGIS names a file's layer.
LAYER = "|layername="


def is_frame(value: object) -> bool:
    library = sys.modules.get("geopandas")
    return library is not None and isinstance(value, library.GeoDataFrame | library.GeoSeries)


def is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix.lower() in _ONLY_VECTORS


def read_vectors(path: Path, layer: str = "") -> Table:
    try:
        import geopandas
        import pyogrio
        from pyogrio.errors import DataLayerError, DataSourceError
    except ModuleNotFoundError as error:
        raise InputError(
            f"Here {path.name} can be read only with the packages geopandas and pyogrio; install "
            "them, or save records as CSV and a study area as GeoJSON."
        ) from error
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the path.")
    try:
        layers = pyogrio.list_layers(path)[:, 0].tolist()
        # QGIS keeps a layer's style in a table beside it.
        layers = [name for name in layers if name != "layer_styles"]
        if layer not in layers and (layer or len(layers) != 1):
            raise InputError(
                f"{path.name} has the layers {listing(layers)}; name one, as in "
                f"'{path.name}{LAYER}{next(iter(layers), 'name')}'."
            )
        layer = layer or layers[0]
        check_size(path.name, pyogrio.read_info(path, layer=layer)["features"])
        return table_of(geopandas.read_file(path, layer=layer, engine="pyogrio"), path.name)
    except (DataLayerError, DataSourceError) as error:
        raise InputError(f"Cannot open {path} as a vector layer; export it again.") from error


def table_of(frame: Any, name: str) -> Table:
    """A data frame's rows, counted from 1, with a GeoDataFrame's points or polygons."""
    import pandas as pd

    rows = np.arange(1, len(frame) + 1)
    if not is_frame(frame):
        return Table(name, frame.set_axis(rows))
    import shapely

    frame = frame.to_frame() if frame.ndim == 1 else frame
    columns = pd.DataFrame(frame.select_dtypes(exclude="geometry")).set_axis(rows)
    if frame.active_geometry_name not in frame:
        return Table(name, columns)
    shapes, crs = frame.geometry.to_numpy(), geodesy.crs_text(frame.crs)
    shapes = np.where(shapely.is_empty(shapes), None, shapes)
    dimensions = set(shapely.get_dimensions(shapes).tolist()) - {-1}
    if dimensions == {2}:
        return Table(name, columns, shapes=Shapes(shapely.to_wkb(shapes), crs))
    if dimensions - {0} or (shapely.get_num_coordinates(shapes) > 1).any():
        raise InputError(
            f"{name} holds {listing(frame.geom_type.dropna().unique())}; give only polygons, or "
            "one point in each row, as from explode() or centroid."
        )
    x, y = shapely.bounds(shapes)[:, :2].T
    return Table(name, columns, Points(x, y, crs))
