"""Saving shapes that the panel makes, so that they outlast the project's closing."""

from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)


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
