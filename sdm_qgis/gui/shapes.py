"""Shapes that the panel adds to a map: borders, and its own, saved to outlast the project."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..translation import tr
from .plan import COUNTRIES


def borders() -> QgsVectorLayer:
    layer = QgsVectorLayer(COUNTRIES, tr("Borders"))
    style = {"style": "no", "outline_color": "#444444", "outline_width": "0.15"}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(style))
    layer.setLabelsEnabled(False)
    return layer


def save_shapes(
    shapes: Iterable[QgsGeometry], kind: str, crs: QgsCoordinateReferenceSystem, path: Path
) -> None:
    """Write a GeoPackage of one `kind` of geometry, such as "Point", or raise OSError."""
    layer = QgsVectorLayer(kind, "", "memory")
    layer.setCrs(crs)
    features = []
    for shape in shapes:
        features.append(feature := QgsFeature())
        feature.setGeometry(shape)
    layer.dataProvider().addFeatures(features)
    _save(layer, path, QgsVectorFileWriter.SaveVectorOptions())


def save_as_text(layer: QgsVectorLayer, crs: QgsCoordinateReferenceSystem, path: Path) -> None:
    """Write a .geojson, or a .csv in which points have the columns X and Y, or raise OSError."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.ct = QgsCoordinateTransform(layer.crs(), crs, QgsProject.instance())
    if options.driverName == "CSV" and layer.isSpatial():
        options.layerOptions = ["GEOMETRY=AS_XY"]
        options.overrideGeometryType = Qgis.WkbType.Point
        names = enumerate(layer.fields().names())
        options.attributes = [index for index, name in names if name.lower() not in ("x", "y")]
        options.skipAttributeCreation = not options.attributes
    _save(layer, path, options)


def _save(layer: QgsVectorLayer, path: Path, options: Any) -> None:
    context = QgsProject.instance().transformContext()
    error, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        layer, str(path), context, options
    )
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise OSError(0, reason)
