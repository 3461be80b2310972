"""A Pick list beside a text parameter. Newer QGIS 4 lacks the class that it builds on."""

from typing import Any

from processing.gui.wrappers import WidgetWrapper
from qgis.core import QgsProcessingContext, QgsProject
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QLabel

from .name_picker import NamePicker
from .offered_names import offered_names
from .parameters import Parameter, listing_of


class NameList(WidgetWrapper):
    """A text parameter with a list of the names that the dialog's other inputs hold.

    This is Processing's older kind of wrapper. With the newer kind, or a factory, QGIS wraps a
    widget made in Python a second time, and crashes once the first wrapper is collected.
    """

    def __new__(cls, parameter: Parameter, dialog: Any, *place: int) -> Any:
        if hasattr(dialog, "childId"):  # a step of a model has no data to list yet
            return QgsGui.processingGuiRegistry().createModelerParameterWidget(
                dialog.model, dialog.childId, parameter, dialog.context
            )
        return super().__new__(cls)

    def createWidget(self) -> NamePicker:
        self._others: dict[str, Any] = {}
        return NamePicker(self._names, listing_of(self.parameterDefinition()).picking)

    def createLabel(self) -> QLabel | None:
        label = super().createLabel()
        if label is not None:
            label.setToolTip(self.parameterDefinition().toolTip())
        return label

    def postInitialize(self, wrappers: list[Any]) -> None:
        self._others = {other.parameterDefinition().name(): other for other in wrappers}

    def _names(self) -> list[str]:
        values = {name: other.parameterValue() for name, other in self._others.items()}
        context = QgsProcessingContext()
        context.setProject(QgsProject.instance())
        return offered_names(self.parameterDefinition(), values, context)

    def setValue(self, value: Any) -> None:
        self.widget.line.setText(value if isinstance(value, str) else "")

    def value(self) -> str:
        return self.widget.line.text()
