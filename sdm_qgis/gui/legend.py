"""Making sure that the user sees the map that the panel is talking about."""

from collections.abc import Collection

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer, QgsRectangle
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QTimer


def show_top_map(layers: Collection[QgsMapLayer], canvas: QgsMapCanvas) -> None:
    """Open the legend of the top map alone, and go to that map if it is out of view."""
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    maps = [n for n in nodes if n.layer() in layers and isinstance(n.layer(), QgsRasterLayer)]
    for node in maps:
        node.setExpanded(node is maps[0])
    if maps:
        top = maps[0].layer()
        extent = canvas.mapSettings().layerExtentToOutputExtent(top, top.extent())
        if not canvas.extent().intersects(extent):
            canvas.setExtent(extent)
            canvas.refresh()


def zoom_to(layers: Collection[QgsMapLayer], canvas: QgsMapCanvas, margin: float = 1.6) -> None:
    """Show the layers whole, with some ground around them."""
    extent = QgsRectangle()
    for layer in layers:
        extent.combineExtentWith(
            canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
        )
    if not extent.isNull():
        canvas.setExtent(extent.scaled(margin))
        canvas.refresh()


def spread_out(points: QgsMapLayer, canvas: QgsMapCanvas) -> None:
    """Zoom in on points that lie so close on the screen that they would hide the range."""

    def zoom() -> None:
        extent = canvas.mapSettings().layerExtentToOutputExtent(points, points.extent())
        if 0 < max(extent.width(), extent.height()) < canvas.extent().width() / 4:
            zoom_to([points], canvas)

    # QGIS has yet to zoom to a project's first layers. The timer dies with the layer.
    timer = QTimer(points, singleShot=True)
    timer.timeout.connect(zoom)
    timer.start(0)


def make_visible(layer: QgsRasterLayer) -> None:
    """Tick a map and untick the rasters above it."""
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        if node.layerId() == layer.id():
            node.setItemVisibilityCheckedParentRecursive(True)
            node.setExpanded(True)
            return
        if isinstance(node.layer(), QgsRasterLayer):
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)
