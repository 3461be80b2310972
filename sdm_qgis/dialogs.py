"""What the plugin adds to Processing's dialogs."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsProcessingContext
from qgis.gui import (
    QgsAbstractProcessingParameterWidgetWrapper,
    QgsGui,
    QgsProcessingBatchAlgorithmDialogBase,
    QgsProcessingGui,
)
from qgis.PyQt.QtWidgets import QWidget

from .name_picker import NamePicker
from .offered_names import offered_names
from .parameters import Parameter, listing_of


class _Wrapper(QgsAbstractProcessingParameterWidgetWrapper):
    """A text parameter with a list of the names that the dialog's other inputs hold."""

    def __init__(self, parameter: Parameter, mode: Any) -> None:
        super().__init__(parameter, mode)
        self._others: dict[str, Any] = {}

    def createWidget(self) -> QWidget:
        parameter = self.parameterDefinition()
        self._picker = NamePicker(self._names, listing_of(parameter).picking)
        self._picker.setToolTip(parameter.toolTip())
        self._picker.line.textChanged.connect(self._changed)
        return self._picker

    def _changed(self) -> None:
        self.widgetValueHasChanged.emit(self)

    def postInitialize(self, wrappers: list[Any]) -> None:
        super().postInitialize(wrappers)
        self._others = {other.parameterDefinition().name(): other for other in wrappers}

    def _names(self) -> list[str]:
        values = {name: other.parameterValue() for name, other in self._others.items()}
        context = QgsProcessingContext()
        context.setProject(self.widgetContext().project())
        return offered_names(self.parameterDefinition(), values, context) if values else []

    def setWidgetValue(self, value: Any, context: QgsProcessingContext) -> None:
        self._picker.line.setText(value if isinstance(value, str) else "")

    def widgetValue(self) -> str:
        return self._picker.line.text()


class NameList:
    """Processing calls this class, which a parameter's metadata names, to get the widget.

    A factory in QGIS's registry would be the usual way, but one written in Python crashes QGIS.
    """

    def __new__(cls, parameter: Parameter, dialog: Any, row: int = 0, column: int = 0) -> Any:
        if hasattr(dialog, "childId"):  # a step of a model has no data to list yet
            return QgsGui.processingGuiRegistry().createModelerParameterWidget(
                dialog.model, dialog.childId, parameter, dialog.context
            )
        modes = QgsProcessingGui.WidgetType
        is_batch = isinstance(dialog, QgsProcessingBatchAlgorithmDialogBase)
        wrapper = _Wrapper(parameter, modes.Batch if is_batch else modes.Standard)
        wrapper.setDialog(dialog)
        return wrapper


@contextmanager
def batch_reports() -> Iterator[None]:
    """QGIS's batch dialog lists an HTML output without the time, and stops with a TypeError."""
    from processing.core.ProcessingResults import resultsList

    add = resultsList.addResult
    stamp = inspect.signature(add).parameters.get("timestamp")

    def add_with_time(icon: Any, name: str, timestamp: Any = None, result: Any = None) -> None:
        add(icon, name, timestamp or time.localtime(), result)

    if stamp is not None and stamp.default is stamp.empty:
        resultsList.addResult = add_with_time
    yield
    if resultsList.addResult is add_with_time:
        del resultsList.addResult
