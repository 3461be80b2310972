"""Shapes that the panel adds to a map: borders, and its own, saved to outlast the project."""

from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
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
    context, options = (
        QgsProject.instance().transformContext(),
        QgsVectorFileWriter.SaveVectorOptions(),
    )
    error, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        layer, str(path), context, options
    )
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise OSError(0, reason)
