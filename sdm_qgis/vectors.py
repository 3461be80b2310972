"""QGIS vector layers and text files as the engine's tables."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from types import NoneType
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsFeature,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsPoint,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt

from sdm_engine import InputError, Progress
from sdm_engine.base.errors import known
from sdm_engine.data import archives, delimited
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Shapes, Table, check_size, frame_of

from . import geopackages
from .rasters import crs_text

# Few features at once stay in the processor's cache, and are gone before Python looks for garbage.
_BATCH = 1000

# Ids; polygons, or for each point its feature's position in the batch, x and y; values by field.
_Batch = tuple[Any, Any, Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Source:
    """A table with a row for each point, numbered by feature. `layer` is None for a text file."""

    table: Table
    layer: QgsProcessingFeatureSource | None = None
    ids: np.ndarray | None = None

    def features(self) -> Iterator[QgsFeature]:
        """Read the features again in the same order, since holding them takes far more memory."""
        expected = iter(known(self.ids).tolist())
        for feature in _features(known(self.layer)):
            if feature.id() != next(expected, None):
                break
            yield feature
        else:
            if next(expected, None) is None:
                return
        raise InputError(f"{self.table.name} changed while it was read; run the tool again.")


def is_text_file(value: object) -> bool:
    """Whether this is the path of a text table, workbook or archive that the engine reads."""
    path = value.partition(delimited.SHEET)[0] if isinstance(value, str) else ""
    return (
        path.lower().endswith(delimited.SUFFIXES)
        and os.path.isfile(path)
        and not archives.holds_layer(path)
    )


def read_source(
    tool: QgsProcessingAlgorithm,
    parameters: dict[str, Any],
    name: str,
    context: QgsProcessingContext,
    progress: Progress,
) -> Source:
    """Read a parameter with its selection and filter.

    A text file that the user has not set up in QGIS goes to the engine's reader, which copes with
    titles, decimal commas and Windows encodings.
    """
    value = parameters[name]
    if is_text_file(value):
        layer = QgsProcessingUtils.mapLayerFromString(value, context, False)
    else:
        # QGIS finds no layer behind a selection or a filter.
        inner = value.source if isinstance(value, QgsProcessingFeatureSourceDefinition) else value
        layer = tool.parameterAsVectorLayer({name: inner}, name, context)
    path = value if layer is None and is_text_file(value) else path_of(layer)
    is_whole_file = not _is_subset(value) and (layer is None or _is_unmodified(layer))
    if is_text_file(path) and is_whole_file and (layer is None or not layer.isSpatial()):
        return Source(delimited.read_table(path + _sheet_of(layer), progress))
    source = tool.parameterAsSource(parameters, name, context)
    if source is None:
        raise InputError(f"Cannot open {value} as a layer or table; check that it exists.")
    name = source.sourceName() or os.path.basename(path)
    if is_whole_file and layer is not None:
        with suppress(geopackages.Unreadable):
            return _source_from_batches(source, _bulk_batches(layer), name, path, progress)
    return _source_from_batches(source, _feature_batches(source, name), name, path, progress)


def path_of(layer: QgsMapLayer | None) -> str:
    if layer is None:
        return ""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return parts.get("path") or ""


def _sheet_of(layer: QgsVectorLayer | None) -> str:
    parts = (
        QgsProviderRegistry.instance().decodeUri("ogr", layer.source()) if layer is not None else {}
    )
    sheet = _python_value(parts.get("layerName"))
    return f"{delimited.SHEET}{sheet}" if sheet else ""


def _is_subset(value: object) -> bool:
    return isinstance(value, QgsProcessingFeatureSourceDefinition) and bool(
        value.selectedFeaturesOnly or value.filterExpression or value.featureLimit >= 0
    )


def _is_unmodified(layer: QgsVectorLayer) -> bool:
    return (
        layer.providerType() == "ogr"
        and layer.dataProvider() is not None
        and not (layer.subsetString() or layer.isModified())
        and layer.fields().count() == layer.dataProvider().fields().count()
    )


def _features(source: QgsProcessingFeatureSource) -> Iterator[QgsFeature]:
    unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
    return iter(source.getFeatures(QgsFeatureRequest(), unchecked))


def _feature_batches(source: QgsProcessingFeatureSource, name: str) -> Iterator[_Batch]:
    kind = QgsWkbTypes.geometryType(source.wkbType())
    features = _features(source)
    while batch := list(islice(features, _BATCH)):
        shapes: Any = ()
        if kind == Qgis.GeometryType.Polygon:
            shapes = list(map(_polygon, batch))
        elif kind != Qgis.GeometryType.Null:
            shapes = np.array(list(_point_coordinates(batch, name)), np.float64)
        cells = zip(*(feature.attributes() for feature in batch), strict=True)
        yield [feature.id() for feature in batch], shapes, cells


def _bulk_batches(layer: QgsVectorLayer) -> Iterator[_Batch]:
    for ids, coordinates, cells in geopackages.point_batches(layer):
        yield ids.tolist(), np.column_stack([np.arange(len(ids)), coordinates]), cells


def _source_from_batches(
    source: QgsProcessingFeatureSource,
    batches: Iterable[_Batch],
    name: str,
    path: str,
    progress: Progress,
) -> Source:
    kind = QgsWkbTypes.geometryType(source.wkbType())
    labels = source.fields().names()
    if kind == Qgis.GeometryType.Line:
        raise InputError(f"The layer '{name}' holds lines; give points, polygons or a table.")
    check_size(name, source.featureCount(), len(labels))
    crs = crs_text(source.sourceCrs())
    ids: list[int] = []
    shapes: list[bytes | None] = []
    points = [np.empty((0, 3))]
    columns: list[list[np.ndarray]] = [[] for _ in labels]
    for batch_ids, batch_shapes, cells in batches:
        progress.check()
        if kind == Qgis.GeometryType.Polygon:
            shapes += batch_shapes
        elif kind != Qgis.GeometryType.Null:
            points.append(batch_shapes + np.array([len(ids), 0, 0]))
        ids += batch_ids
        check_size(name, len(ids), len(labels))
        for column, values in zip(columns, cells, strict=True):
            column.append(_column(values))
    frame = frame_of(labels, columns, np.arange(1, len(ids) + 1))
    geometry = None
    polygons = None
    if kind == Qgis.GeometryType.Polygon:
        polygons = Shapes(np.array(shapes, object), crs)
    elif kind != Qgis.GeometryType.Null:
        feature_of_point, x, y = np.vstack(points).T
        geometry = Points(x, y, crs)
        if len(feature_of_point) > len(ids):
            frame = frame.iloc[feature_of_point.astype(np.int64)]
    table = Table(name, frame, geometry, path=path, shapes=polygons)
    return Source(table, source, np.array(ids, np.int64))


def _point_coordinates(batch: list[QgsFeature], name: str) -> Iterator[tuple[int, float, float]]:
    """Yield each point as its feature's position in the batch, x and y."""
    for position, feature in enumerate(batch):
        geometry = feature.geometry()
        shape = geometry.constGet()
        if isinstance(shape, QgsPoint):
            yield position, shape.x(), shape.y()
        elif geometry.isEmpty():
            yield position, np.nan, np.nan
        elif geometry.type() == Qgis.GeometryType.Point:
            yield from ((position, point.x(), point.y()) for point in geometry.vertices())
        else:
            raise InputError(f"The layer '{name}' mixes kinds of geometry; give only one kind.")


def _polygon(feature: QgsFeature) -> bytes | None:
    geometry = feature.geometry()
    if geometry.isEmpty():
        return None
    flat = geometry.constGet().segmentize()
    flat.dropZValue()
    flat.dropMValue()
    return bytes(flat.asWkb())


def _column(values: Any) -> np.ndarray:
    """Make an array of a field, in which equal texts share one object."""
    if isinstance(values, np.ndarray):
        return values
    kinds = set(map(type, values))
    if kinds in ({int}, {float}):
        return np.array(values)
    if not kinds <= {str, int, float, bool, NoneType}:
        values = tuple(map(_python_value, values))
    shared: dict[object, object] = {}
    return np.array(list(map(shared.setdefault, values, values)), object)


def _python_value(value: object) -> object:
    if isinstance(value, (str, int, float)):
        return value
    if value is None or QgsVariantUtils.isNull(value):
        return None
    return (
        value.toString(Qt.DateFormat.ISODate)
        if isinstance(value, QDate | QDateTime)
        else str(value)
    )


def world_map() -> str:
    """The file of countries that comes with QGIS."""
    return f"{QgsApplication.pkgDataPath()}/resources/data/world_map.gpkg"
