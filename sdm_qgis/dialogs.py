"""What the provider adds to Processing's dialogs while it is loaded in a QGIS window."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsProcessingContext
from qgis.gui import (
    QgsAbstractProcessingParameterWidgetWrapper,
    QgsGui,
    QgsProcessingParameterWidgetFactoryInterface,
)
from qgis.PyQt.QtWidgets import QWidget

from .name_picker import NamePicker
from .offered_names import offered_names
from .parameters import NAME_LIST, Parameter, listing_of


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


class _Factory(QgsProcessingParameterWidgetFactoryInterface):
    def parameterType(self) -> str:
        return NAME_LIST

    def createWidgetWrapper(self, parameter: Parameter, mode: Any) -> _Wrapper:
        return _Wrapper(parameter, mode)

    def compatibleParameterTypes(self) -> list[str]:
        return ["string"]

    def compatibleOutputTypes(self) -> list[str]:
        return ["outputString"]


@contextmanager
def name_lists() -> Iterator[None]:
    registry, factory = QgsGui.processingGuiRegistry(), _Factory()
    added = registry.addParameterWidgetFactory(factory)
    yield
    if added:
        registry.removeParameterWidgetFactory(factory)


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
