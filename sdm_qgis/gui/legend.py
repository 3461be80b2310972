"""Making sure that the user sees the map that the panel is talking about."""

from collections.abc import Collection

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapCanvas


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


def zoom_to(layers: Collection[QgsMapLayer], canvas: QgsMapCanvas) -> None:
    """Show the first of the layers whole, with some ground around it."""
    for layer in list(layers)[:1]:
        extent = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
        canvas.setExtent(extent.scaled(1.6))
        canvas.refresh()


def zoom_if_lost(layer: QgsMapLayer, canvas: QgsMapCanvas) -> None:
    """Go to a layer that is out of view or a speck in it. Any other view is the user's choice."""
    extent = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
    if not canvas.extent().intersects(extent) or extent.area() < 0.02 * canvas.extent().area():
        zoom_to([layer], canvas)


def make_visible(layer: QgsRasterLayer) -> None:
    """Tick a map and untick the rasters above it."""
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        if node.layerId() == layer.id():
            node.setItemVisibilityCheckedParentRecursive(True)
            node.setExpanded(True)
            return
        if isinstance(node.layer(), QgsRasterLayer):
            node.setItemVisibilityChecked(False)
