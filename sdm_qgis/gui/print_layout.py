"""A print layout of one map, with its legend, a scale bar and the countries' borders."""

from itertools import count

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendRenderer,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsPrintLayout,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsTextFormat,
)

from sdm_engine.data.geodesy import Points

from ..translation import tr
from .shapes import borders

# Left, top, width and height in mm, on A4 landscape.
_TITLE, _MAP, _LEGEND = (12, 10, 273, 12), (12, 24, 195, 160), (211, 24, 74, 120)
_SCALE, _CAPTION = (211, 168, 74, 14), (12, 187, 273, 18)
# No scale bar is true of a wider map.
_WIDEST_DEGREES = 120
_DEGREES = QgsCoordinateReferenceSystem("EPSG:4326")
_BORDERS_MARK = "sdm/borders"


def add_layout(
    layer: QgsRasterLayer, sites: Points | None, title: str, caption: str
) -> QgsPrintLayout:
    """Add it to the project. It shows the ground of the model's `sites`, or else the whole map."""
    project = QgsProject.instance()
    layout, manager = QgsPrintLayout(project), project.layoutManager()
    layout.initializeDefaults()
    names = (title if n == 1 else f"{title} ({n})" for n in count(1))
    layout.setName(next(name for name in names if manager.layoutByName(name) is None))
    # A copy in the style of its file, since a printed legend cannot draw see-through colours.
    layer = project.addMapLayer(QgsRasterLayer(layer.source(), layer.name()), False)
    frame = _placed(layout, QgsLayoutItemMap(layout), _MAP)
    frame.setLayers([_borders(), layer])
    frame.setKeepLayerSet(True)
    frame.setFrameEnabled(True)
    extent = _in_degrees(layer, sites)
    frame.setCrs(_true_to_scale(extent))
    transform = QgsCoordinateTransform(_DEGREES, frame.crs(), project)
    frame.zoomToExtent(transform.transformBoundingBox(extent))
    _add_legend(layout, frame, layer)
    if extent.width() <= _WIDEST_DEGREES:
        scale = _placed(layout, QgsLayoutItemScaleBar(layout), _SCALE)
        scale.setLinkedMap(frame)
        scale.applyDefaultSettings()
        scale.applyDefaultSize(Qgis.DistanceUnit.Kilometers)
    _add_text(layout, title, 18, _TITLE)
    _add_text(layout, f"{caption} {tr('Borders: Natural Earth.')}", 10, _CAPTION)
    manager.addLayout(layout)
    return layout


def _placed(layout: QgsPrintLayout, item: QgsLayoutItem, box: tuple[int, ...]) -> QgsLayoutItem:
    layout.addLayoutItem(item)
    item.attemptMove(QgsLayoutPoint(*box[:2]))
    item.attemptResize(QgsLayoutSize(*box[2:]))
    return item


def _add_text(layout: QgsPrintLayout, text: str, points: int, box: tuple[int, ...]) -> None:
    label, style = _placed(layout, QgsLayoutItemLabel(layout), box), QgsTextFormat()
    style.setSize(points)
    label.setTextFormat(style)
    # A label runs what stands between [% and %] as an expression.
    label.setText(text.replace("[%", "[ %"))


def _add_legend(layout: QgsPrintLayout, frame: QgsLayoutItemMap, layer: QgsRasterLayer) -> None:
    legend = _placed(layout, QgsLayoutItemLegend(layout), _LEGEND)
    legend.setLinkedMap(frame)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.clear()
    node = root.addLayer(layer)
    QgsLegendRenderer.setNodeLegendStyle(node, Qgis.LegendComponent.Hidden)
    # The first entry only names the band.
    entries = len(legend.model().layerLegendNodes(node))
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, list(range(1, entries)))
    legend.model().refreshLayerLegend(node)


def _in_degrees(layer: QgsRasterLayer, sites: Points | None) -> QgsRectangle:
    crs, extent = layer.crs(), layer.extent()
    if sites is not None and sites.crs:
        crs = QgsCoordinateReferenceSystem(sites.crs)
        extent = QgsRectangle(sites.x.min(), sites.y.min(), sites.x.max(), sites.y.max()).scaled(
            1.1
        )
    extent = QgsCoordinateTransform(crs, _DEGREES, QgsProject.instance()).transformBoundingBox(
        extent
    )
    return extent.intersect(QgsRectangle(-180, -90, 180, 90))


def _true_to_scale(extent: QgsRectangle) -> QgsCoordinateReferenceSystem:
    """An equal-area projection about the map's centre. A map of the world stays in degrees."""
    if extent.width() > _WIDEST_DEGREES:
        return _DEGREES
    centre = f"+lat_0={extent.center().y():.1f} +lon_0={extent.center().x():.1f}"
    return QgsCoordinateReferenceSystem.fromProj(f"+proj=laea {centre} +datum=WGS84 +units=m")


def _borders() -> QgsMapLayer:
    """One layer for all the project's layouts, kept out of its list of layers."""
    project = QgsProject.instance()
    for layer in project.mapLayers().values():
        if layer.customProperty(_BORDERS_MARK):
            return layer
    layer = borders()
    layer.setCustomProperty(_BORDERS_MARK, True)
    return project.addMapLayer(layer, False)
