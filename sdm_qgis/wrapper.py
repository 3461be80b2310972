"""What our widgets in Processing's dialogs share. Newer QGIS 4 lacks the class they build on."""

from typing import Any

from processing.gui.wrappers import WidgetWrapper
from qgis.gui import QgsGui
from qgis.PyQt.QtWidgets import QLabel, QWidget

from .parameters import Parameter


class Wrapper(WidgetWrapper):
    """Processing's older kind of wrapper.

    With the newer kind, or a factory, QGIS wraps a widget made in Python a second time, and crashes
    once the first wrapper is collected.
    """

    def __new__(cls, parameter: Parameter, dialog: Any, *place: int) -> Any:
        if hasattr(dialog, "childId"):  # only QGIS's widget links a step to a model's inputs
            return cls.for_model_step(parameter, dialog)
        return super().__new__(cls)

    @classmethod
    def for_model_step(cls, parameter: Parameter, dialog: Any) -> QWidget:
        return QgsGui.processingGuiRegistry().createModelerParameterWidget(
            dialog.model, dialog.childId, parameter, dialog.context
        )

    def createLabel(self) -> QLabel | None:
        label = super().createLabel()
        if label is not None:
            label.setToolTip(self.parameterDefinition().toolTip())
        return label
