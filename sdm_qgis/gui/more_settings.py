"""The fit tool's own dialog, as a way to give the panel's run more settings."""

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis
from qgis.PyQt.QtWidgets import QDialog

from ..translation import tr
from .plan import Step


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
