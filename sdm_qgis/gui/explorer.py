"""Exploring a map: a slider for its threshold, and a click for the reasons behind a score."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsColorRampShader,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRenderer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsFileWidget,
    QgsMapLayerComboBox,
    QgsMapToolEmitPoint,
    QgsRubberBand,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QFormLayout,
    QLabel,
    QPushButton,
    QSlider,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from sdm_engine import Explainer, ThresholdCurve, explainer, load_model, threshold_curve
from sdm_engine.maps.range_change import BINARY_CLASSES

from ..call import Call
from ..model_link import linked_model
from ..rasters import crs_text
from ..translation import tr
from . import jobs, legend, original_colours, texts
from .choosers import RasterList, add_row, narrow, push_button, row, scrolling

# QGIS's classes include their upper end, and values within 1e-7 above it.
_JUST_BELOW = 1.1e-7


def _threshold_renderer(layer: QgsRasterLayer, threshold: float) -> QgsRasterRenderer:
    below, above = (QColor(item.colour) for item in BINARY_CLASSES)
    function = QgsColorRampShader(0, 1, None, Qgis.ShaderInterpolationMethod.Discrete)
    item = QgsColorRampShader.ColorRampItem
    function.setColorRampItemList(
        [
            item(threshold - _JUST_BELOW, below, tr("Unsuitable")),
            item(float("inf"), above, tr("Suitable: {cut:.3g} or more").format(cut=threshold)),
        ]
    )
    shader = QgsRasterShader()
    shader.setRasterShaderFunction(function)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setOpacity(layer.renderer().opacity())
    return renderer


class Explorer(QWidget):
    threshold_kept = pyqtSignal(float)

    def __init__(self, iface: Any) -> None:
        super().__init__()
        self._canvas = iface.mapCanvas()
        self.curve: ThresholdCurve | None = None
        self._explainer: Explainer | None = None
        self._jobs: dict[str, jobs.Job] = {}
        self._painted_id = ""
        self._stale = True
        self._map_id = ""
        self._point: tuple[float, float, str | None] | None = None

        self.model = QgsFileWidget()
        self.model.setFilter(f"{tr('Species distribution models')} (*.sdmz)")
        self.map = narrow(QgsMapLayerComboBox())
        self.map.setFilters(Qgis.LayerFilter.RasterLayer)
        self.map.setAllowEmptyLayer(True, tr("Choose a map of suitability"))
        self.map.setCurrentIndex(0)
        self.layers = RasterList(3)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(50)
        self.readings = {
            key: QLabel() for key in ("threshold", "area", "sensitivity", "specificity")
        }
        self.model_threshold = QPushButton(tr("Model's threshold"))
        tip = tr("Put this threshold in the form, for the next run's forecast")
        self.keep = push_button("keep", tr("Use this threshold"), tip, self._keep_threshold)
        self.restore = QPushButton(tr("Original colours"))
        self.pick = QPushButton(tr("Explain a place: click on the map"))
        self.pick.setCheckable(True)
        self.answer = QTextBrowser()
        self._lay_out()

        self.tool = QgsMapToolEmitPoint(self._canvas)
        self.tool.setButton(self.pick)
        self._marker = QgsRubberBand(self._canvas, Qgis.GeometryType.Point)
        self._marker.setIcon(QgsRubberBand.IconType.ICON_X)
        self._marker.setIconSize(14)
        self._marker.setWidth(3)
        self._marker.setColor(QColor("#cc0077"))
        self._delay = QTimer(self, singleShot=True, interval=150)
        self._delay.timeout.connect(self._prepare)
        self.map.layerChanged.connect(self._map_changed)
        self.model.fileChanged.connect(self._changed)
        self.layers.changed.connect(self._changed)
        self.slider.valueChanged.connect(self._restyle)
        self.model_threshold.clicked.connect(self._to_model_threshold)
        self.restore.clicked.connect(lambda: self._restore(self._map_id))
        QgsProject.instance().cleared.connect(self._clear)
        self.pick.clicked.connect(self._toggle_tool)
        self.tool.canvasClicked.connect(self._clicked)
        self.tool.deactivated.connect(self._clear_point)
        self._changed()

    def _lay_out(self) -> None:
        inputs = QFormLayout()
        readings = QFormLayout()
        add_row(inputs, tr("Model"), self.model, tr("The .sdmz file that made the map."))
        add_row(inputs, tr("Map"), self.map, tr("Suitability, now or in a future."))
        group = QgsCollapsibleGroupBoxBasic(tr("Layers behind the map (usually found)"))
        group.setLayout(QVBoxLayout())
        group.layout().addWidget(self.layers)
        group.setCollapsed(True)
        tip = tr("Cells with this score or more count as suitable.")
        add_row(readings, tr("Threshold"), row(self.slider, self.readings["threshold"]), tip)
        for key, label, tip in (
            ("area", tr("Area"), tr("The range as the forecast totals it, or all suitable cells.")),
            ("sensitivity", tr("Sensitivity"), tr("From records that the model had not seen.")),
            ("specificity", tr("Specificity"), tr("From places that the model had not seen.")),
        ):
            add_row(readings, label, self.readings[key], tip)
        layout = QVBoxLayout()
        layout.setContentsMargins(6, 6, 6, 6)
        layout.setSpacing(4)
        layout.addLayout(inputs)
        layout.addWidget(group)
        layout.addLayout(readings)
        layout.addLayout(row(self.model_threshold, self.restore))
        layout.addWidget(self.keep)
        layout.addWidget(self.pick)
        layout.addWidget(self.answer, 1)
        self.setLayout(row(scrolling(layout)))

    def open(self, model: str, layer_id: str) -> None:
        self.map.setLayer(QgsProject.instance().mapLayer(layer_id))
        self.model.setFilePath(model)

    def _clear(self) -> None:
        self.model.setFilePath("")
        self.layers.set_values([])
        self._canvas.unsetMapTool(self.tool)

    def _map_changed(self, layer: QgsRasterLayer | None) -> None:
        """Look up a new map's model. The box also signals when other layers come and go."""
        key = "" if layer is None else layer.id()
        if key != self._map_id:
            self._map_id = key
            if layer is not None and (model := linked_model(layer)):
                self.model.setFilePath(model)
            self.layers.set_values([])

    def showEvent(self, event: Any) -> None:
        """Read the map only once the tab is shown, because it may be large."""
        super().showEvent(event)
        if self._stale:
            self._delay.start()

    def _changed(self) -> None:
        self._restore(self._painted_id)
        for job in self._jobs.values():
            job.abandon()
        self.curve = None
        self._explainer = None
        self._stale = True
        self._show_readings()
        if self.isVisible():
            self._delay.start()

    def _prepare(self) -> None:
        self._stale = False
        path = self.model.filePath()
        layer = self.map.currentLayer()
        if not path or layer is None:
            self.answer.setHtml(texts.paragraph(tr("Run a model, or choose a model and its map.")))
            return

        def work(call: Call, answers: dict[str, Any]) -> None:
            model = load_model(path)
            scores = call.required_raster("INPUT")
            answers["curve"] = threshold_curve(model, scores, progress=call.progress)
            layers = call.rasters("PREDICTORS")
            answers["explainer"] = explainer(model, scores, layers, progress=call.progress)

        self.answer.setHtml(texts.paragraph(tr("Reading the map…")))
        values = {"INPUT": layer.id(), "PREDICTORS": self.layers.values()}
        self._jobs["prepare"] = jobs.run_query(work, values, self._prepared)

    def _prepared(self, answers: dict[str, Any], error: str) -> None:
        self.curve = answers.get("curve")
        self._explainer = answers.get("explainer")
        if self.curve is not None:
            self.slider.blockSignals(True)
            self.slider.setRange(0, len(self.curve.thresholds) - 1)
            index = self.curve.own
            self.slider.setValue(self.slider.maximum() // 2 if index is None else index)
            self.slider.blockSignals(False)
        self._show_readings()
        hint = tr("Move the slider to see the range, or ask why a place has its score.")
        self.answer.setHtml(texts.problem(error) if error else texts.paragraph(hint))
        if self._explainer is not None and self.pick.isChecked():
            legend.make_visible(self.map.currentLayer())
            self._explain()

    def _show_readings(self) -> None:
        curve = self.curve
        index = self.slider.value()
        self.slider.setEnabled(curve is not None)
        self.keep.setEnabled(curve is not None)
        self.model_threshold.setEnabled(curve is not None and curve.own is not None)
        self.pick.setEnabled(self._explainer is not None)
        self.restore.setEnabled(original_colours.are_kept(self.map.currentLayer()))
        values = dict.fromkeys(self.readings, "")
        if curve is not None:
            others = (
                tr("{share} of background is outside")
                if curve.background
                else tr("{share} of absences are outside")
            )
            inside = tr("{share} of presences are inside")
            area = tr("{area} of range") if curve.is_range else tr("{area} suitable")
            values = {
                "threshold": f"{curve.thresholds[index]:.3f}",
                "area": area.format(area=texts.area(curve.areas_km2[index])),
                "sensitivity": inside.format(share=texts.share(curve.sensitivity[index])),
                "specificity": others.format(share=texts.share(curve.specificity[index])),
            }
        for key, text in values.items():
            self.readings[key].setText(text)

    def _restyle(self) -> None:
        layer = self.map.currentLayer()
        if self.curve is None or layer is None:
            return
        if not self._painted_id:
            self._painted_id = layer.id()
            original_colours.keep(layer)
            legend.make_visible(layer)
        layer.setRenderer(
            _threshold_renderer(layer, float(self.curve.thresholds[self.slider.value()]))
        )
        layer.triggerRepaint()
        self._show_readings()

    def _to_model_threshold(self) -> None:
        if self.curve is not None and self.curve.own is not None:
            self.slider.setValue(self.curve.own)
            self._restyle()

    def _keep_threshold(self) -> None:
        if self.curve is not None:
            self.threshold_kept.emit(float(self.curve.thresholds[self.slider.value()]))

    def _restore(self, layer_id: str) -> None:
        self._painted_id = ""
        original_colours.restore(QgsProject.instance().mapLayer(layer_id))
        self.restore.setEnabled(False)

    def _toggle_tool(self, on: bool) -> None:
        if on:
            self._canvas.setMapTool(self.tool)
            legend.make_visible(self.map.currentLayer())
        else:
            self._canvas.unsetMapTool(self.tool)

    def _clicked(self, point: QgsPointXY) -> None:
        self._marker.reset(Qgis.GeometryType.Point)
        self._marker.addPoint(point)
        self._point = point.x(), point.y(), crs_text(self._canvas.mapSettings().destinationCrs())
        self._explain()

    def _explain(self) -> None:
        prepared = self._explainer
        point = self._point
        if prepared is None or point is None:
            return
        if "explain" in self._jobs:
            self._jobs["explain"].abandon()

        def show(answers: dict[str, Any], error: str) -> None:
            self.answer.setHtml(
                texts.paragraph(error)
                if error
                else texts.explanation(answers["place"], prepared.model.labels)
            )

        self.answer.setHtml(texts.paragraph(tr("Working it out…")))
        self._jobs["explain"] = jobs.run_query(
            lambda call, answers: answers.update(place=prepared.at(*point, call.progress)), {}, show
        )

    def _clear_point(self) -> None:
        self._point = None
        self._marker.reset(Qgis.GeometryType.Point)

    def shut_down(self) -> None:
        self._delay.stop()
        self.map.blockSignals(True)
        self._restore(self._painted_id)
        self._canvas.unsetMapTool(self.tool)
        self._canvas.scene().removeItem(self._marker)
        sip.delete(self._marker)
        sip.delete(self.tool)
