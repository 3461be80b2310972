"""The fit tool's own dialog, as a way to give the panel's run more settings."""

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessingContext, QgsProject
from qgis.PyQt.QtWidgets import QDialog

from ..translation import tr
from .plan import FIT_TOOL, Choices, Step


def ask_for_settings(fit: Step, run: Callable[[dict[str, Any]], None]) -> QDialog:
    """Show the step's dialog. Its Run button closes it and passes its values to `run`."""
    import processing

    dialog = processing.createAlgorithmDialog(fit.tool, fit.values)

    def hand_over() -> None:
        if not (values := dialog.createProcessingParameters()):
            return  # the dialog points at the faulty field
        valid, problem = dialog.algorithm().checkParameterValues(values, dialog.processingContext())
        if valid:
            dialog.close()
            run(values)
        else:
            dialog.messageBar().pushMessage(tr("Problem:"), problem, Qgis.MessageLevel.Warning)

    dialog.runAlgorithm = hand_over
    dialog.setModal(True)
    dialog.show()
    return dialog


def changed(values: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    """The fit's inputs that differ from the `usual` ones or else the defaults, as plain values."""
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    settings = {}
    for parameter in _parameters():
        if (name := parameter.name()) in values and not parameter.isDestination():
            pair = values[name], usual.get(name, parameter.defaultValue())
            given, other = (", ".join(parameter.valueAsStringList(x, context)[0]) for x in pair)
            if given != other:
                settings[name] = parameter.valueAsJsonObject(values[name], context)
    return settings


def beyond_the_form(values: dict[str, Any], choices: Choices) -> dict[str, Any]:
    """The dialog's settings that the form keeps for later runs."""
    fields = choices.fit_fields()
    return {name: value for name, value in changed(values, {}).items() if name not in fields}


def in_words(settings: dict[str, Any]) -> dict[str, str]:
    """The settings as text, by their labels in the dialog."""
    labels = {parameter.name(): parameter.description() for parameter in _parameters()}
    return {
        labels.get(name, name): ", ".join(map(str, value if isinstance(value, list) else [value]))
        for name, value in settings.items()
    }


def _parameters() -> list[Any]:
    return QgsApplication.processingRegistry().algorithmById(FIT_TOOL).parameterDefinitions()
