"""A run's group in the Layers panel: its records, over maps that show one at a time."""

from collections.abc import Collection
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from sdm_engine import Model
from sdm_engine.maps.range_change import BINARY_CLASSES

from ..layer_tree import move
from ..output_layers import is_output
from ..translation import tr
from .shapes import save_shapes

_RUN = "sdm/run"
# On white this is the usual grey, which outlines the land. A base map shows through it.
_SEE_THROUGH = QColor(0, 0, 0, 20)
_DOT = {"size": "1", "color": "#222222", "outline_color": "white", "outline_width": "0.1"}


def gather(
    name: str,
    layers: Collection[QgsMapLayer],
    records: QgsVectorLayer | None,
    inputs: Collection[QgsMapLayer | None],
) -> None:
    """Put a run's layers in a group on top, and untick the `inputs` and earlier results."""
    project = QgsProject.instance()
    root = project.layerTreeRoot()
    for group in root.findGroups(True):
        if group.customProperty(_RUN):
            group.setItemVisibilityChecked(False)
            group.setExpanded(False)
    for node in root.findLayers():
        layer = node.layer()
        if layer is not None and node.isVisible() and (is_output(layer) or layer in inputs):
            node.setItemVisibilityChecked(False)
            node.setExpanded(False)
    run = root.insertGroup(0, name)
    run.setCustomProperty(_RUN, True)
    if records is not None:
        run.addLayer(project.addMapLayer(records, False))
    maps = run.addGroup(tr("Maps"))
    for node in [node for node in root.findLayers() if node.layer() in layers]:
        former = node.parent()
        _clear_unsuitable(node.layer())
        move(node, maps, -1)
        if former.parent() is not None and not former.children():
            former.parent().removeChildNode(former)
    maps.setIsMutuallyExclusive(True, 0)


def maps_on_show() -> list[QgsLayerTreeLayer]:
    """The maps of the topmost run that is ticked."""
    for group in QgsProject.instance().layerTreeRoot().findGroups(True):
        if group.customProperty(_RUN) and group.isVisible():
            return [node for maps in group.findGroups() for node in maps.findLayers()]
    return []


def _clear_unsuitable(layer: QgsRasterLayer) -> None:
    renderer = layer.renderer()
    if isinstance(renderer, QgsPalettedRasterRenderer):
        classes = renderer.classes()
        for item in classes:
            if item.color.name() == BINARY_CLASSES[0].colour:
                item.color = _SEE_THROUGH
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))


def presences_layer(model: Model, path: Path) -> QgsVectorLayer | None:
    """Write the presences that a model was fitted to, and open them. None if that cannot be."""
    sample = model.sample
    points = sample.points
    if points is None:
        return None
    places = zip(points.x[sample.present], points.y[sample.present], strict=True)
    shapes = (QgsGeometry.fromPointXY(QgsPointXY(x, y)) for x, y in places)
    try:
        save_shapes(shapes, "Point", QgsCoordinateReferenceSystem(points.crs or ""), path)
    except OSError:
        return None
    layer = QgsVectorLayer(str(path), tr("Presences used"), "ogr")
    layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(_DOT)))
    return layer
