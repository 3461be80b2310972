"""The form's records and region on the map before a run, and the click that leaves one out."""

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsLayerTreeGroup,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsProject,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapToolEmitPoint
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QAbstractButton

from sdm_engine import BY_HAND, RecordMap
from sdm_engine.data.geodesy import Points

from ..rasters import crs_text
from ..translation import tr
from . import legend
from .choosers import PREVIEW
from .shapes import borders

_NEAR_PIXELS = 8
_KEPT = {"size": "1.6", "color": "#0072b2", "outline_color": "white", "outline_width": "0.1"}
_ABSENT = _KEPT | {"size": "1.3", "color": "#999999"}
_CROSS = {"name": "cross2", "size": "2", "outline_width": "0.45"}
_BY_HAND_COLOUR = "black"
_REASON_COLOURS = "#d55e00", "#cc79a7", "#e69f00", "#009e73"
_REGION = {"color": "0,114,178,25", "outline_color": "#0072b2", "outline_style": "dash"}


class RecordPreview(QObject):
    """A group of layers that lasts until the run. While `button` is down, a click names a place."""

    picked = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, button: QAbstractButton) -> None:
        super().__init__(button)
        self._canvas, self._button = canvas, button
        self._map: RecordMap | None = None
        self._zoomed_for: object = None
        self.tool = QgsMapToolEmitPoint(canvas)
        self.tool.setButton(button)
        self.tool.canvasClicked.connect(self._clicked)
        button.clicked.connect(self._toggle_tool)
        # A saved project keeps the layers' names, but not their shapes.
        QgsProject.instance().readProject.connect(self.hide)
        self._zoom = QTimer(self, singleShot=True, interval=0)
        self._zoom.timeout.connect(self._go_to_records)
        self.hide()

    def show(self, records: RecordMap, subject: object) -> None:
        """Draw the records. The view moves to them only for a new `subject`."""
        project = QgsProject.instance()
        was_unticked = any(not group.itemVisibilityChecked() for group in _groups())
        former = _groups()
        group = project.layerTreeRoot().insertGroup(0, tr("Before the run"))
        group.setCustomProperty(PREVIEW, True)
        group.setItemVisibilityChecked(not was_unticked)
        for layer in _layers_of(records):
            layer.setCustomProperty(PREVIEW, True)
            layer.setCustomProperty("skipMemoryLayersCheck", 1)
            group.addLayer(project.addMapLayer(layer, False))
        _remove(former)
        self._map = records
        self._button.setEnabled(True)
        if subject != self._zoomed_for:
            self._zoomed_for = subject
            self._zoom.start()  # after QGIS's own zoom to a project's first layers

    def hide(self) -> None:
        _remove(_groups())
        self._map = self._zoomed_for = None
        self._canvas.unsetMapTool(self.tool)
        self._button.setEnabled(False)

    def _go_to_records(self) -> None:
        for group in _groups():
            layers = [node.layer() for node in group.findLayers()]
            drawn = [layer for layer in layers if layer.providerType() == "memory"]
            legend.zoom_to(drawn, self._canvas, margin=1.1)

    def _toggle_tool(self, on: bool) -> None:
        if on:
            self._canvas.setMapTool(self.tool)
        else:
            self._canvas.unsetMapTool(self.tool)

    def _clicked(self, point: QgsPointXY) -> None:
        if self._map is None:
            return
        parts = [self._map.presences, self._map.absences]
        parts += [self._map.left_out[BY_HAND]] if BY_HAND in self._map.left_out else []
        x, y = np.concatenate([(part.x, part.y) for part in parts], axis=1)
        crs = crs_text(self._canvas.mapSettings().destinationCrs())
        shown = Points(x, y, parts[0].crs).to(crs)
        distances = np.hypot(shown.x - point.x(), shown.y - point.y())
        nearest = np.argmin(distances)
        if distances[nearest] <= _NEAR_PIXELS * self._canvas.mapUnitsPerPixel():
            self.picked.emit(f"{x[nearest]:.12g} {y[nearest]:.12g}")

    def shut_down(self) -> None:
        self.hide()
        sip.delete(self.tool)


def _groups() -> list[QgsLayerTreeGroup]:
    groups = QgsProject.instance().layerTreeRoot().findGroups(True)
    return [group for group in groups if group.customProperty(PREVIEW)]


def _remove(groups: list[QgsLayerTreeGroup]) -> None:
    """Remove the groups, but keep any layer that the user has dragged into them."""
    project = QgsProject.instance()
    for group in groups:
        layers = [node.layer() for node in group.findLayers()]
        project.removeMapLayers([x.id() for x in layers if x and x.customProperty(PREVIEW)])
        for node in group.children():
            group.parent().insertChildNode(0, node.clone())
        group.parent().removeChildNode(group)


def _layers_of(records: RecordMap) -> list[QgsVectorLayer]:
    """From the top down."""
    layers = []
    for index, (reason, points) in enumerate(records.left_out.items()):
        colour = _REASON_COLOURS[index % len(_REASON_COLOURS)]
        style = _CROSS | {"outline_color": _BY_HAND_COLOUR if reason == BY_HAND else colour}
        layers.append(_point_layer(reason[0].upper() + reason[1:], points, style))
    layers.append(_point_layer(tr("Presences kept"), records.presences, _KEPT))
    if len(records.absences):
        layers.append(_point_layer(tr("Absences kept"), records.absences, _ABSENT))
    if region := records.region:
        symbol = QgsFillSymbol.createSimple(_REGION)
        layers.append(_layer(tr("Region"), "MultiPolygon", region.shape.wkb, region.crs, symbol))
    return [*layers, borders()] if records.presences.crs else layers


def _point_layer(name: str, points: Points, style: dict[str, str]) -> QgsVectorLayer:
    import shapely

    # One shape, since making a feature for each of 100,000 records would stall the window.
    wkb = shapely.multipoints(np.column_stack([points.x, points.y])).wkb
    return _layer(name, "MultiPoint", wkb, points.crs, QgsMarkerSymbol.createSimple(style))


def _layer(name: str, kind: str, wkb: bytes, crs: str | None, symbol: QgsSymbol) -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    options.skipCrsValidation = True
    layer = QgsVectorLayer(kind, name, "memory", options)
    layer.setCrs(QgsCoordinateReferenceSystem(crs or ""))
    shape, feature = QgsGeometry(), QgsFeature()
    shape.fromWkb(wkb)
    shape.convertToMultiType()
    feature.setGeometry(shape)
    layer.dataProvider().addFeatures([feature])
    layer.updateExtents()
    layer.renderer().setSymbol(symbol)
    return layer
