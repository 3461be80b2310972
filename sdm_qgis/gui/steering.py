"""The form's folded part: choices that a first run does not need."""

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsGeometry, QgsVectorLayer
from qgis.gui import (
    QgsCollapsibleGroupBoxBasic,
    QgsDoubleSpinBox,
    QgsMapCanvas,
)
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QSpinBox

from ..translation import tr
from .choosers import TableChooser, VariableList, add_row, narrow, row, tool_button
from .plan import COUNTRIES, COUNTRY_FIELD, Choices, project_layer
from .shapes import save_shapes


def save_view(canvas: QgsMapCanvas, folder: Path) -> str:
    """Write the map's extent as a polygon in the folder, and give the file's path."""
    # Its edges bend in the layers' CRS.
    outline = QgsGeometry.fromRect(canvas.extent()).densifyByCount(50)
    save_shapes([outline], "Polygon", canvas.mapSettings().destinationCrs(), folder / "view.gpkg")
    return str(folder / "view.gpkg")


class Steering(QgsCollapsibleGroupBoxBasic):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(tr("More choices"))
        polygons = Qgis.LayerFilter.PolygonLayer
        self.variables = VariableList()
        self.region = TableChooser(tr("Around the records"), polygons)
        self.use_view = tool_button(tr("View"), tr("Use the map's extent"), "mActionZoomToArea.svg")
        self.report_area = TableChooser(tr("The whole range"), polygons)
        self.countries = tool_button(tr("Countries"), tr("Use QGIS's own map of countries"))
        self.area_names = narrow(QComboBox())
        self.reach = narrow(QComboBox())
        self.reach.addItems([tr("Within reach of the records"), tr("Anywhere, as for an invader")])
        self.threshold = QgsDoubleSpinBox(decimals=3, maximum=1, singleStep=0.01)
        self.threshold.setSpecialValueText(tr("The model's own"))
        self.start, self.horizon = QSpinBox(maximum=3000), QSpinBox(maximum=3000)
        self.start.setSpecialValueText(tr("Baseline"))
        self.horizon.setSpecialValueText(tr("No year"))
        self.polygons = QCheckBox(tr("Also save the ranges as polygons"))
        self._unused: tuple[str, ...] = ()

        form = QFormLayout(self)
        form.setContentsMargins(0, 6, 0, 0)
        form.setVerticalSpacing(4)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        add_row(form, tr("Variables"), self.variables, tr("Untick those that should not be used."))
        tip = tr("The ground that the records are compared with. Records outside it are left out.")
        add_row(form, tr("Region"), row(self.region, self.use_view), tip)
        tip = tr("A forecast also gives totals for these polygons. The model uses every record.")
        add_row(form, tr("Report area"), row(self.report_area, self.countries), tip)
        add_row(form, tr("Totals for"), self.area_names, tr("The field that names the polygons."))
        add_row(form, tr("Range"), self.reach, tr("Which suitable ground a forecast counts."))
        add_row(form, tr("Threshold"), self.threshold, tr("The least score of a forecast's range."))
        tip = tr("The reports also give the loss between two years, such as three generations.")
        add_row(form, tr("Loss from, to"), row(self.start, self.horizon), tip)
        form.addRow(self.polygons)
        self.setCollapsed(True)

        self._list_fields()
        self.report_area.changed.connect(self._list_fields)
        self.countries.clicked.connect(lambda: self._set_area(COUNTRIES, COUNTRY_FIELD))
        self.variables.changed.connect(self._ticked)
        self.region.changed.connect(self.changed)

    def showEvent(self, event: Any) -> None:
        """QGIS's box does not act on being folded or unfolded while it is hidden."""
        super().showEvent(event)
        self.setCollapsed(self.isCollapsed())

    def values(self) -> dict[str, Any]:
        """Its fields of `Choices`."""
        return {
            "unused": self._unused,
            "region": self.region.value(),
            "report_area": self.report_area.value(),
            "area_field": self.area_names.currentData(),
            "anywhere": self.reach.currentIndex() == 1,
            "threshold": self.threshold.value(),
            "horizon_start": self.start.value(),
            "horizon_year": self.horizon.value(),
            "polygons": self.polygons.isChecked(),
        }

    def fill(self, choices: Choices) -> None:
        self._unused = choices.unused
        self.list_variables(self.variables.labels)
        self.region.set_value(choices.region)
        self._set_area(choices.report_area, choices.area_field)
        self.reach.setCurrentIndex(int(choices.anywhere))
        self.threshold.setValue(choices.threshold)
        self.start.setValue(choices.horizon_start)
        self.horizon.setValue(choices.horizon_year)
        self.polygons.setChecked(choices.polygons)
        if any(self.values().values()):
            self.setCollapsed(False)

    def list_variables(self, labels: dict[str, str]) -> None:
        self._unused = tuple(name for name in self._unused if name in labels)
        self.variables.offer(labels, [name for name in labels if name not in self._unused])

    def _ticked(self) -> None:
        ticked = self.variables.ticked()
        self._unused = tuple(name for name in self.variables.labels if name not in ticked)
        self.changed.emit()

    def _set_area(self, area: str, field: str) -> None:
        self.report_area.set_value(area)
        self.area_names.setCurrentIndex(max(self.area_names.findData(field), 0))

    def _list_fields(self) -> None:
        self.area_names.clear()
        self.area_names.addItem(tr("All its polygons together"), "")
        if area := self.report_area.value():
            layer = project_layer(area) or QgsVectorLayer(area)
            for name in layer.fields().names():
                self.area_names.addItem(tr("Each {field}").format(field=name), name)
        self.area_names.setEnabled(bool(area))
