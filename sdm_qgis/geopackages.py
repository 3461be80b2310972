"""Reading a GeoPackage's points a column at a time, where QGIS adds nothing to the file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qgis.core import Qgis, QgsProviderRegistry, QgsVectorLayer, QgsWkbTypes

_BATCH = 20_000


class Unreadable(Exception):
    """The layer has to be read feature by feature."""


def point_batches(layer: QgsVectorLayer) -> Iterator[tuple[np.ndarray, np.ndarray, list[Any]]]:
    """Read ids, coordinates (rows, 2) and each field's values through GDAL's Arrow stream."""
    uri = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    if (
        layer.storageType() != "GPKG"
        or QgsWkbTypes.flatType(layer.wkbType()) != Qgis.WkbType.Point
        or layer.isEditable()
        or {key for key, value in uri.items() if value} - {"path", "layerName", "layerId"}
    ):
        raise Unreadable
    try:
        yield from _batches(uri, layer.fields().names(), layer.featureCount())
    # GDAL's bindings may be missing, or built for another numpy.
    except (ImportError, AttributeError, RuntimeError) as error:
        raise Unreadable from error


def _batches(
    uri: dict[str, Any], labels: list[str], remaining: int
) -> Iterator[tuple[np.ndarray, np.ndarray, list[Any]]]:
    import shapely
    from osgeo import gdal, ogr

    with gdal.ExceptionMgr(), ogr.ExceptionMgr(), gdal.OpenEx(uri["path"], gdal.OF_VECTOR) as file:
        table = file.GetLayer(uri.get("layerName") or uri.get("layerId") or 0)
        id_column = table.GetFIDColumn()
        fields = table.schema
        # QGIS converts the other types in its own ways.
        simple_types = ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal, ogr.OFTString, ogr.OFTDate
        if labels != [id_column, *(field.name for field in fields)] or any(
            field.type not in simple_types or field.GetSubType() or field.GetDomainName()
            for field in fields
        ):
            raise Unreadable
        with table.GetArrowStreamAsNumPy([f"MAX_FEATURES_IN_BATCH={_BATCH}"]) as stream:
            for batch in stream:
                shapes = shapely.from_wkb(batch[table.GetGeometryColumn()].tolist(), "ignore")
                if (shapely.get_type_id(shapes) > shapely.GeometryType.POINT).any():
                    raise Unreadable
                remaining -= len(shapes)
                coordinates = shapely.bounds(shapes)[:, :2]
                yield (
                    batch[id_column].copy(),
                    coordinates,
                    [_values(batch[name]) for name in labels],
                )
    if remaining:
        raise Unreadable


def _values(column: np.ndarray) -> Any:
    """Numbers with no gaps as an array, and the rest as a list with None for NULL."""
    if column.dtype.kind in "if" and not np.ma.is_masked(column):
        return np.array(column, np.int64 if column.dtype.kind == "i" else np.float64)
    if column.dtype.kind == "M":
        column = column.astype("U10")
    return [x.decode(errors="replace") if type(x) is bytes else x for x in column.tolist()]
