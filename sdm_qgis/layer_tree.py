"""Placing a new layer in the Layers panel so that it is seen."""

import qgis.utils
from qgis.core import (
    Qgis,
    QgsDateTimeRange,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsLayerTreeNode,
    QgsMapLayerLegendUtils,
    QgsRasterLayer,
    QgsTemporalNavigationObject,
)
from qgis.PyQt.QtCore import QDateTime


def move(node: QgsLayerTreeNode, group: QgsLayerTreeGroup, index: int) -> None:
    """Move a node. The copy comes first, or the project would drop the node's layers."""
    group.insertChildNode(index, node.clone())
    node.parent().removeChildNode(node)


def raise_group(node: QgsLayerTreeLayer) -> None:
    """Tick a layer's group, and lift it over other maps. Processing reuses it where it lies."""
    node.setItemVisibilityCheckedParentRecursive(True)
    group = node.parent()
    if (parent := group.parent()) is None:
        return
    for index, sibling in enumerate(parent.children()):
        if sibling is group:
            return
        if _holds_map(sibling):
            move(group, parent, index)
            return


def _holds_map(node: QgsLayerTreeNode) -> bool:
    if isinstance(node, QgsLayerTreeLayer):
        return isinstance(node.layer(), QgsRasterLayer)
    return any(map(_holds_map, node.children()))


def head_legend(node: QgsLayerTreeLayer, heading: str) -> None:
    """Replace the first line of a map's legend, such as 'Band 1: range change (Palette)'."""
    QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, 0, heading)
    node.layer().legendChanged.emit()


def follow_band(layer: QgsRasterLayer) -> None:
    """Give the legend QGIS's own heading once the user shows another band than ours named."""

    def check() -> None:
        project, renderer = layer.project(), layer.renderer()
        node = project and project.layerTreeRoot().findLayer(layer)
        if node and renderer and renderer.usesBands() != shown:
            node.removeCustomProperty("legend/label-0")
            layer.legendChanged.emit()

    if layer.bandCount() > 1 and layer.renderer():
        shown = layer.renderer().usesBands()
        layer.rendererChanged.connect(check)


def drop_stale_time_filter() -> None:
    """Show maps of every period while the temporal controller is off.

    After a project with dated layers, QGIS leaves the canvas filtered to today.
    """
    if qgis.utils.iface is None:
        return
    canvas = qgis.utils.iface.mapCanvas()
    controller = canvas.temporalController()
    if (
        isinstance(controller, QgsTemporalNavigationObject)
        and controller.navigationMode() == Qgis.TemporalNavigationMode.Disabled
    ):
        canvas.setTemporalRange(QgsDateTimeRange(QDateTime(), QDateTime()))
