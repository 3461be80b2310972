"""Drop-down lists that show words, and give the values that scripts and stored models use."""

from typing import Any

from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from .choice_words import words_of
from .parameters import Parameter
from .translation import tr
from .wrapper import Wrapper

_LEAST_LETTERS = 20


def _show_words(box: QComboBox, parameter: Parameter) -> None:
    for value, words in words_of(parameter).items():
        if (index := box.findData(value)) >= 0:
            box.setItemText(index, tr(words))
            tip = tr("In scripts and the help: {}").format(value)
            box.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
    # Long words must not widen the dialog.
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(_LEAST_LETTERS)


def _filled(box: QComboBox, parameter: Parameter) -> QComboBox:
    for value in parameter.options():
        box.addItem(value, value)
    _show_words(box, parameter)
    box.setToolTip(parameter.toolTip())
    return box


class ChoiceList(Wrapper):
    """One of several choices."""

    @classmethod
    def for_model_step(cls, parameter: Parameter, dialog: Any) -> QWidget:
        widget = super().for_model_step(parameter, dialog)
        for box in widget.findChildren(QComboBox):
            _show_words(box, parameter)
        return widget

    def createWidget(self) -> QComboBox:
        return _filled(QComboBox(), self.parameterDefinition())

    def setValue(self, value: Any) -> None:
        parameter = self.parameterDefinition()
        chosen = value if value in parameter.options() else parameter.defaultValue()
        self.widget.setCurrentIndex(self.widget.findData(chosen))

    def value(self) -> str:
        return self.widget.currentData()


class TickList(Wrapper):
    """Any number of choices."""

    def createWidget(self) -> QComboBox:
        return _filled(QgsCheckableComboBox(), self.parameterDefinition())

    def setValue(self, value: Any) -> None:
        chosen = value if isinstance(value, list) else str(value).split(",")
        words = words_of(self.parameterDefinition())
        self.widget.deselectAllOptions()
        self.widget.setCheckedItems([tr(words[item]) for item in chosen if item in words])

    def value(self) -> list[str] | None:
        return self.widget.checkedItemsData() or None
