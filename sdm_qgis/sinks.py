"""Writing tables and point layers wherever Processing allows; files appear whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPoint,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType

from sdm_engine import InputError, OutputError, Progress, with_coordinates
from sdm_engine.base.errors import known
from sdm_engine.base.outputs import Outputs
from sdm_engine.data.delimited import as_inert_text
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table, unused

from .vectors import Source

Columns = Mapping[str, Sequence[Any] | np.ndarray]

# Such as memory:, ogr: or postgres:. A Windows drive has one letter.
_PROVIDER = re.compile(r"\w{2,}:")
_BATCH = 20_000


class Sink:
    """A destination that is filled once. Each method returns the value for the tool's results."""

    def __init__(
        self,
        tool: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        name: str,
        context: QgsProcessingContext,
        outputs: Outputs,
        progress: Progress,
    ) -> None:
        self._tool = tool
        self._parameters = parameters
        self._name = name
        self._context = context
        self._path = ""
        self._staged = ""
        self._outputs = outputs
        self._progress = progress
        value = parameters.get(name)
        target = value if isinstance(value, str) else getattr(value, "sink", None)
        if target is not None and not isinstance(target, str):
            target = target.valueAsString(context.expressionContext())[0]
        if target and os.path.splitext(target)[1] and not _PROVIDER.match(target):
            self._path = tool.parameterAsOutputLayer(parameters, name, context)
            self._staged = str(outputs.stage(self._path))

    @property
    def _is_text(self) -> bool:
        return self._path.lower().endswith(".csv")

    def write_columns(self, columns: Columns, points: Points | None = None) -> str:
        """Write a table, or a point layer where `points` are given."""
        fields = _fields(columns)
        if points is None:
            kind = Qgis.WkbType.NoGeometry
            crs = QgsCoordinateReferenceSystem()
            return self._write(fields, kind, crs, ((QgsGeometry(), row) for row in _rows(columns)))
        kind = Qgis.WkbType.Point
        crs = QgsCoordinateReferenceSystem(points.crs or "")
        shapes = (
            QgsGeometry(QgsPoint(x, y)) if located else QgsGeometry()
            for x, y, located in _rows({"x": points.x, "y": points.y, "located": points.located})
        )
        return self._write(fields, kind, crs, zip(shapes, _rows(columns), strict=True))

    def write_polygon(self, wkb: bytes, crs: str | None, columns: Columns) -> str:
        """Write one feature, whose `columns` hold one value each."""
        shape = QgsGeometry()
        shape.fromWkb(wkb)
        shape.convertToMultiType()
        system = QgsCoordinateReferenceSystem(crs or "")
        rows = zip([shape], _rows(columns), strict=True)
        return self._write(_fields(columns), Qgis.WkbType.MultiPolygon, system, rows)

    def write_table(self, table: Table, added: Columns, points: Points | None) -> str:
        """Write a table's columns and the `added` ones, as points where they are given."""
        if points is not None and self._is_text and table.geometry is not None:
            table = with_coordinates(replace(table, geometry=points))
        # A GeoPackage would take a column named fid as its key, which may repeat here.
        return self.write_columns(table.as_columns(added, reserved=("fid",)), points)

    def write_rows(self, source: Source, rows: np.ndarray, added: Columns, points: Points) -> str:
        """Write some of the source's rows, with `added` columns. Multipoints become points."""
        if source.ids is None or source.table.geometry is None or self._is_text:
            return self.write_table(source.table.take(rows), added, points.take(rows))
        layer = known(source.layer)
        if QgsWkbTypes.isMultiType(layer.wkbType()) or not layer.sourceCrs().isValid():
            return self.write_table(source.table.take(rows), added, points.take(rows))
        return self._write_features(layer, compress(source.features(), rows), added)

    def write_extended(self, source: Source, added: Columns, points: Points | None) -> str:
        """Write all the source's rows with more columns. `points` locate a text file's rows."""
        table, added = source.table, {name: np.asarray(values) for name, values in added.items()}
        layer = source.layer
        if layer is None:
            return self.write_columns(table.as_columns(added), points)
        if source.ids is None or len(table) != len(source.ids):
            raise InputError(
                f"{table.name} has features with several points; split them first with "
                "'Multipart to singleparts'."
            )
        return self._write_features(layer, source.features(), added)

    def _write_features(
        self, layer: QgsProcessingFeatureSource, features: Iterable[QgsFeature], added: Columns
    ) -> str:
        fields = QgsFields(layer.fields())
        taken = {name.lower() for name in fields.names()}
        for field in _fields({unused(name, taken): values for name, values in added.items()}):
            fields.append(field)
        features = _extended(features, fields, added) if added else features
        if self._is_text:
            rows = ((feature.geometry(), feature.attributes()) for feature in features)
            return self._write(fields, layer.wkbType(), layer.sourceCrs(), rows)
        return self._fill(fields, layer.wkbType(), layer.sourceCrs(), features)

    def _write(
        self,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        rows: Iterable[tuple[QgsGeometry, list[Any]]],
    ) -> str:
        if self._is_text:
            fields = QgsFields(fields)
            for index, name in enumerate(fields.names()):
                fields.rename(index, str(as_inert_text(name)))
            rows = ((geometry, list(map(as_inert_text, row))) for geometry, row in rows)
        return self._fill(fields, kind, crs, _features(fields, rows))

    def _fill(
        self,
        fields: QgsFields,
        kind: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        features: Iterable[QgsFeature],
    ) -> str:
        parameters = {self._name: self._staged} if self._staged else self._parameters
        try:
            sink, identifier = self._tool.parameterAsSink(
                parameters, self._name, self._context, fields, kind, crs
            )
        except QgsProcessingException as error:
            raise self._unwritable(str(error)) from None
        if sink is None:
            raise InputError(f"{self._name} is not set; say where to write it.")
        count = 0
        fast_insert = QgsFeatureSink.Flag.FastInsert
        for count, feature in enumerate(features, 1):
            if not count % _BATCH:
                self._progress.check()
            if not sink.addFeature(feature, fast_insert):
                raise self._unwritable(sink.lastError())
        if not sink.flushBuffer():
            raise self._unwritable(sink.lastError())
        del sink  # closes the file
        self._progress.check()
        # SQLite takes back a transaction that does not fit, and QGIS says nothing.
        if self._staged.lower().endswith((".gpkg", ".sqlite")):
            layer = QgsVectorLayer(self._staged, "", "ogr", QgsVectorLayer.LayerOptions(False))
            if not layer.isValid() or layer.featureCount() != count:
                raise self._unwritable("rows are missing from it")
            unindexed = layer.hasSpatialIndex() == Qgis.SpatialIndexPresence.NotPresent
            if unindexed and count and layer.isSpatial() and self._staged.lower().endswith(".gpkg"):
                raise self._unwritable("its spatial index is missing")
        return self._path or identifier

    def _unwritable(self, cause: str) -> OutputError:
        self._outputs.check_room()
        cause = " ".join(cause.replace(self._staged, self._path).split())
        return OutputError(
            f"Cannot write {self._path or self._name} ({cause}); check that the disk has free "
            "space, or choose another file or format."
        )


def _fields(columns: Columns) -> QgsFields:
    kinds = {"f": QMetaType.Type.Double, "i": QMetaType.Type.LongLong}
    fields = QgsFields()
    for name, values in columns.items():
        fields.append(
            QgsField(name, kinds.get(np.asarray(values).dtype.kind, QMetaType.Type.QString))
        )
    return fields


def _features(
    fields: QgsFields, rows: Iterable[tuple[QgsGeometry, list[Any]]]
) -> Iterator[QgsFeature]:
    """Yield the same feature, filled again for each row."""
    feature = QgsFeature(fields)
    for geometry, attributes in rows:
        feature.setGeometry(geometry)
        feature.setAttributes(attributes)
        yield feature


def _extended(
    features: Iterable[QgsFeature], fields: QgsFields, added: Columns
) -> Iterator[QgsFeature]:
    """Append the `added` values to each feature.

    A feature's own values never pass through Python, where dates and NULL are slow.
    """
    first = len(fields) - len(added)
    for feature, row in zip(features, _rows(added), strict=True):
        feature.setFields(fields, False)
        feature.padAttributes(len(row))
        for index, value in enumerate(row, first):
            feature.setAttribute(index, value)
        yield feature


def _rows(columns: Columns) -> Iterator[list[Any]]:
    """Yield rows in Python's types, because QGIS silently refuses numpy's. NaN becomes NULL."""
    arrays = [np.asarray(values) for _, values in columns.items()]
    for start in range(0, max(map(len, arrays), default=0), _BATCH):
        parts = [values[start : start + _BATCH] for values in arrays]
        lists = [np.where(part != part, np.array(None), part).tolist() for part in parts]
        yield from map(list, zip(*lists, strict=True))
