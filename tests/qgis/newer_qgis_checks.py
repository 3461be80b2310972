"""Run inside a QGIS window by test_dialogs.py: starts the plugin where its optional parts fail."""

import faulthandler
import json
import os
import sys
import traceback
from pathlib import Path

import processing
import qgis.utils
from processing.core import ProcessingResults
from processing.gui import wrappers
from qgis.core import QgsApplication
from qgis.PyQt import QtWidgets
from qgis.PyQt.QtCore import QEventLoop, QTimer

GIVEN = json.loads(os.environ["SDM_DIALOG_INPUTS"])
seen = {"errors": [], "opened": [], "logged": []}


def start_plugin():
    """Each of three parts loses something that it needs."""
    QgsApplication.messageLog().messageReceived.connect(
        lambda text, tag, _: tag == "Species distribution" and seen["logged"].append(text)
    )
    del wrappers.WidgetWrapper, ProcessingResults.resultsList
    QtWidgets.QAction = None
    assert qgis.utils.loadPlugin("species_distribution")
    assert qgis.utils.startPlugin("species_distribution")


def use_tools():
    for tool in QgsApplication.processingRegistry().providerById("sdm").algorithms():
        processing.createAlgorithmDialog(tool.id()).close()
        seen["opened"].append(tool.id())
    inputs = {"OCCURRENCES": GIVEN["occurrences"], "PREDICTORS": [GIVEN["climate"]]}
    inputs["SPECIES"] = GIVEN["species"][1]
    dialog, loop = processing.createAlgorithmDialog("sdm:fitbioclim", inputs), QEventLoop()
    dialog.algorithmFinished.connect(lambda *_: loop.quit())
    QTimer.singleShot(100_000, loop.quit)
    dialog.runButton().click()
    loop.exec()
    seen["model"] = dialog.results()["OUTPUT"]


def main():
    # A message box would wait for ever.
    faulthandler.dump_traceback_later(240, exit=True, file=sys.__stderr__)
    sys.excepthook = lambda *error: seen["errors"].append(traceback.format_exception(*error))
    try:
        start_plugin()
        use_tools()
    except Exception:
        seen["errors"].append(traceback.format_exc())
    Path(GIVEN["folder"], "seen.json").write_text(json.dumps(seen), encoding="utf-8")
    os._exit(0)


QTimer.singleShot(0, main)
