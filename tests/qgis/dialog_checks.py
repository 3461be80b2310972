"""Run inside a QGIS window by test_dialogs.py: uses the dialogs, and writes down what it saw."""

import faulthandler
import gc
import json
import os
import sys
import traceback
from pathlib import Path

import processing
import qgis.utils
from processing.core.ProcessingResults import resultsList
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerDialog import ModelerDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProject
from qgis.PyQt.QtCore import QEventLoop, QObject, QPoint, Qt, QTimer, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QComboBox, QDialogButtonBox, QGraphicsView, QListWidget, QToolButton

GIVEN = json.loads(os.environ["SDM_DIALOG_INPUTS"])
FOLDER = Path(GIVEN["folder"])
RECORDS = {"OCCURRENCES": GIVEN["occurrences"], "PREDICTORS": [GIVEN["climate"]]}
seen = {"errors": []}


class Browser(QObject):
    @pyqtSlot(QUrl)
    def show(self, url):
        seen.setdefault("help", []).append(url.toLocalFile())


def pick(wrapper, *wanted):
    """Open the list, choose from it with the keyboard, and give all that it offered."""
    gc.collect()
    menu = wrapper.widget.findChild(QToolButton).menu()
    menu.popup(QPoint(0, 0))
    names = menu.findChild(QListWidget)
    offered = [names.item(row).text() for row in range(names.count())]
    for name in wanted:
        names.setCurrentRow(offered.index(name))
        ticks = names.currentItem().data(Qt.ItemDataRole.CheckStateRole) is not None
        QTest.keyClick(names, Qt.Key.Key_Space if ticks else Qt.Key.Key_Return)
    menu.close()
    return offered


def wait_for(signal):
    loop = QEventLoop()
    signal.connect(lambda *_: loop.quit())
    QTimer.singleShot(100_000, loop.quit)
    return loop


def open_every_dialog_with_only_numpy():
    hidden = {name: sys.modules.get(name) for name in GIVEN["heavy"]}
    sys.modules.update(dict.fromkeys(hidden))
    seen["opened"] = []
    browser = Browser()
    QDesktopServices.setUrlHandler("file", browser, "show")
    for tool in QgsApplication.processingRegistry().providerById("sdm").algorithms():
        dialog = processing.createAlgorithmDialog(tool.id())
        seen["opened"].append(tool.id())
        dialog.buttonBox().button(QDialogButtonBox.StandardButton.Help).click()
        dialog.close()
    QDesktopServices.unsetUrlHandler("file")
    dialog = processing.createAlgorithmDialog("sdm:fitglm", RECORDS)
    seen["without packages"] = pick(dialog.mainWidget().wrappers["CATEGORICAL"])
    dialog.close()
    for name, module in hidden.items():
        del sys.modules[name]
        if module is not None:
            sys.modules[name] = module


def fit_and_project():
    dialog = processing.createAlgorithmDialog("sdm:fitbioclim", RECORDS)
    dialog.show()
    wrappers = dialog.mainWidget().wrappers
    seen["species"] = pick(wrappers["SPECIES"], *GIVEN["species"][1:2])
    seen["variables"] = pick(wrappers["PROTECTED"], "bio12", "bio4", "bio1", "bio4")
    seen["picked"] = [dialog.createProcessingParameters()[key] for key in ("SPECIES", "PROTECTED")]
    loop = wait_for(dialog.algorithmFinished)
    dialog.runButton().click()
    loop.exec()
    seen["model"] = dialog.results()["OUTPUT"]
    dialog.close()

    dialog = processing.createAlgorithmDialog("sdm:project")
    wrappers = dialog.mainWidget().wrappers
    seen["offered model"] = wrappers["MODEL"].parameterValue()
    seen["model's variables"] = pick(wrappers["STATIC"])
    dialog.close()
    inputs = {
        "MODEL": seen["model"],
        "PREDICTORS": [GIVEN["future"]],
        "OUTPUT": str(FOLDER / "map.tif"),
    }
    layer = qgis.utils.iface.addRasterLayer(processing.run("sdm:project", inputs)["OUTPUT"])
    seen["reopened"] = [layer.metadata().title(), layer.renderer().type()]
    seen["reopened"].append(layer.temporalProperties().fixedTemporalRange().begin().date().year())
    inputs = {"MODEL": seen["model"], "OUTPUT": str(FOLDER / "folds.gpkg")}
    layer = qgis.utils.iface.addVectorLayer(
        processing.run("sdm:folds", inputs)["OUTPUT"], "", "ogr"
    )
    seen["reopened points"] = [layer.metadata().title(), layer.renderer().type()]


def choices():
    """What each list shows, and that its values go in and come out as scripts spell them."""
    seen["choices"] = {}
    for tool in QgsApplication.processingRegistry().providerById("sdm").algorithms():
        if not (lists := [p for p in tool.parameterDefinitions() if p.type() == "enum"]):
            continue
        dialog = processing.createAlgorithmDialog(tool.id())
        for parameter in lists:
            wrapper, shown = dialog.mainWidget().wrappers[parameter.name()], {}
            assert wrapper.parameterValue() == parameter.defaultValue(), parameter.name()
            for value in parameter.options():
                given = [value] if parameter.allowMultiple() else value
                wrapper.setParameterValue(given, dialog.processingContext())
                assert wrapper.parameterValue() == given, (tool.id(), given)
                box = wrapper.widget
                shown[value] = box.checkedItems()[0] if given != value else box.currentText()
            seen["choices"][f"{tool.name()} {parameter.name()}"] = shown
        dialog.close()

    dialog = processing.createAlgorithmDialog("sdm:fitensemble", RECORDS | {"ALGORITHMS": "glm,rf"})
    box = dialog.mainWidget().wrappers["DESIGN"].widget
    QTest.keyClick(box, Qt.Key.Key_Down)
    values = dialog.createProcessingParameters()
    seen["chosen"] = [box.currentText(), values["DESIGN"], values["ALGORITHMS"]]
    dialog.close()

    tool = QgsApplication.processingRegistry().createAlgorithmById("sdm:projectscenarios")
    step = ModelerParametersDialog(tool, model := QgsProcessingModelAlgorithm())
    for box in step.findChildren(QComboBox):
        if (index := box.findText("Every suitable cell")) >= 0:
            box.setCurrentIndex(index)
    seen["step's choice"] = step.createAlgorithm().parameterSources()["REACH"][0].staticValue()
    del step, model


def legend_of_a_reopened_project():
    project, path = QgsProject.instance(), str(FOLDER / "bands.qgz")
    project.clear()
    inputs = {"INPUT": [GIVEN["climate"]], "OUTPUT": str(FOLDER / "bands.tif")}
    processing.runAndLoadResults("sdm:alignlayers", inputs)
    assert project.write(path) and project.read(path)
    (node,), tree = project.layerTreeRoot().findLayers(), qgis.utils.iface.layerTreeView()
    seen["headings"] = []
    for band in 1, 2:
        renderer = node.layer().renderer().clone()
        renderer.setInputBand(band)
        node.layer().setRenderer(renderer)
        seen["headings"].append(tree.layerTreeModel().layerLegendNodes(node)[0].data(0))


def workflow():
    inputs = {"OCCURRENCES": GIVEN["occurrences"], "CURRENT": [GIVEN["climate"]]}
    dialog = processing.createAlgorithmDialog("sdm:forecastscenarios", inputs)
    seen["workflow"] = [pick(dialog.mainWidget().wrappers[name]) for name in ("SPECIES", "STATIC")]
    dialog.close()


def batch():
    tool = QgsApplication.processingRegistry().createAlgorithmById("sdm:fitbioclim")
    dialog, before = BatchAlgorithmDialog(tool), len(resultsList.getResults())
    dialog.show()
    panel = dialog.mainWidget()
    panel.addRow(len(GIVEN["species"]) - panel.batchRowCount())
    for row, species in enumerate(GIVEN["species"]):
        cells = {name: panel.wrappers[row][at] for name, at in panel.parameter_to_column.items()}
        for name, value in RECORDS.items():
            cells[name].setParameterValue(value, dialog.processingContext())
        pick(cells["SPECIES"], species)
        for name, suffix in ("OUTPUT", "sdmz"), ("REPORT", "html"):
            cell = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column[name])
            cell.setValue(str(FOLDER / f"{row}.{suffix}"))
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(
        lambda: any("[summary]" in item.name for item in resultsList.getResults()) and loop.quit()
    )
    timer.start(100)
    QTimer.singleShot(100_000, loop.quit)
    dialog.runButton().click()
    loop.exec()
    seen["batch results"] = [item.name for item in resultsList.getResults()[before:]]
    dialog.close()


def designer():
    seen["designer"] = {}
    for path in sorted(Path(GIVEN["models"]).glob("*.model3")):
        model = QgsProcessingModelAlgorithm()
        model.fromFile(str(path))
        window = ModelerDialog.create(model)
        window.show()
        step = ModelerParametersDialog(model.childAlgorithm("fit").algorithm(), model, "fit")
        sources = step.createAlgorithm().parameterSources()
        seen["designer"][path.stem] = [
            model.validate()[0] and bool(window.findChild(QGraphicsView).scene().items()),
            sources["SPECIES"][0].parameterName(),
        ]
        window.hide()


def unload():
    QgsProject.instance().clear()
    qgis.utils.unloadPlugin("species_distribution")
    seen["left behind"] = "addResult" in vars(resultsList)


def main():
    # A message box would wait for ever.
    faulthandler.dump_traceback_later(240, exit=True, file=sys.__stderr__)
    sys.excepthook = lambda *error: seen["errors"].append(traceback.format_exception(*error))
    checks = (
        open_every_dialog_with_only_numpy,
        fit_and_project,
        choices,
        workflow,
        batch,
        designer,
        legend_of_a_reopened_project,
        unload,
    )
    for check in checks:
        try:
            check()
        except Exception:
            seen["errors"].append(traceback.format_exc())
    (FOLDER / "seen.json").write_text(json.dumps(seen), encoding="utf-8")
    os._exit(0)


QTimer.singleShot(0, main)
