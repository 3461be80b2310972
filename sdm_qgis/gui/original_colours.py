"""A map's colours from before the slider. The layer holds them, so a saved project does too."""

from qgis.core import QgsMapLayer, QgsReadWriteContext
from qgis.PyQt.QtXml import QDomDocument

_PROPERTY = "sdm/original_colours"
_COLOURS = QgsMapLayer.StyleCategory.Symbology


def are_kept(layer: QgsMapLayer | None) -> bool:
    return layer is not None and bool(layer.customProperty(_PROPERTY))


def keep(layer: QgsMapLayer) -> None:
    if not are_kept(layer):
        style = QDomDocument()
        layer.exportNamedStyle(style, QgsReadWriteContext(), _COLOURS)
        layer.setCustomProperty(_PROPERTY, style.toString())


def restore(layer: QgsMapLayer | None) -> None:
    if layer is not None and are_kept(layer):
        style = QDomDocument()
        style.setContent(layer.customProperty(_PROPERTY))
        layer.importNamedStyle(style, _COLOURS)
        layer.removeCustomProperty(_PROPERTY)
        layer.triggerRepaint()
