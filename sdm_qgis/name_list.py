"""A Pick list beside a text parameter."""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProject

from .name_picker import NamePicker
from .offered_names import offered_names
from .parameters import listing_of
from .wrapper import Wrapper


class NameList(Wrapper):
    """A text parameter with a list of the names that the dialog's other inputs hold."""

    def createWidget(self) -> NamePicker:
        self._others: dict[str, Any] = {}
        return NamePicker(self._names, listing_of(self.parameterDefinition()).picking)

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
