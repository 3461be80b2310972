"""Run inside a QGIS window by test_laptop.py: works the panel, and writes down what it saw."""

import json
import os
import sys
from pathlib import Path

sys.path.insert(0, os.environ["SDM_ROOT"])

import processing
from qgis.core import QgsProject
from qgis.gui import QgsCollapsibleGroupBox
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtWidgets import QDockWidget, QDoubleSpinBox, QPushButton, QScrollArea
from qgis.utils import iface, plugins

from scripts.screenshots import once_started, open_panel, pause, until

GIVEN = json.loads(os.environ["SDM_LAPTOP_INPUTS"])
FOLDER = Path(GIVEN["folder"])
project = QgsProject.instance()
seen = {}


def run_with_more_settings(panel):
    guide, run = panel.guide, panel.findChild(QPushButton, "run")
    guide.form.folder.setFilePath(str(FOLDER))
    guide.form.records.set_value(GIVEN["records"])
    guide.form.layers.set_values([GIVEN["climate"]])
    guide.form.futures.setFilePath(GIVEN["futures"])
    until(run.isEnabled, 60)
    guide.summary.anchorClicked.emit(QUrl("sdm:settings"))
    dialog = guide.settings_dialog
    dialog.mainWidget().wrappers["ALGORITHMS"].setParameterValue(
        ["bioclim"], dialog.processingContext()
    )
    dialog.runButton().click()
    until(run.isVisible, 60)
    return guide.summary.toPlainText()


def shown():
    return [layer.name() for layer in iface.mapCanvas().layers()]


def colours_on_canvas():
    canvas = iface.mapCanvas()
    canvas.refresh()
    pause(0.3)
    until(lambda: not canvas.isDrawing())
    image = canvas.grab().toImage()
    across, down = range(0, image.width(), 3), range(0, image.height(), 3)
    return sorted({image.pixelColor(x, y).name() for x in across for y in down})


def reopen_and_start_afresh(panel):
    explorer = panel.explorer
    seen["first run"] = run_with_more_settings(panel)
    panel.show_explorer()
    until(explorer.model_threshold.isEnabled, 60)
    key = explorer.map.currentLayer().id()

    def legend():
        return [text for text, _ in project.mapLayer(key).legendSymbologyItems()]

    seen["colours"] = [legend()]
    explorer.model_threshold.click()
    project.write(str(FOLDER / "saved.qgz"))
    iface.newProject()
    iface.addProject(str(FOLDER / "saved.qgz"))
    seen["colours"].append(legend())
    pause(0.1)
    seen["offered after reopening"] = panel.guide.maps.currentText()
    explorer.map.setLayer(project.mapLayer(key))
    explorer.restore.click()
    seen["colours"].append(legend())

    panel.show_guide()
    panel.guide.form.records.set_value(GIVEN["records"])
    panel.guide.form.layers.set_values([GIVEN["climate"]])
    iface.newProject()
    seen["left in the form"] = [panel.guide.form.choices().for_fit(), explorer.model.filePath()]
    run_with_more_settings(panel)
    seen["drawn"] = colours_on_canvas()
    run_with_more_settings(panel)
    seen["drawn again"] = colours_on_canvas()
    seen["sources"] = [layer.source() for layer in iface.mapCanvas().layers()]
    node = project.layerTreeRoot().findLayer(iface.mapCanvas().layers()[-1])
    seen["legend"] = [
        item.data(0) for item in iface.layerTreeView().layerTreeModel().layerLegendNodes(node)
    ]
    seen["ground's opacity"] = node.layer().renderer().classes()[0].color.alphaF()
    iface.mainWindow().grab().save(str(FOLDER / "window.png"))
    maps = panel.guide.maps
    seen["offered"] = [maps.itemText(index) for index in range(maps.count())]
    maps.activated.emit(maps.count() - 1)
    pause(0.1)
    seen["after choosing another"] = shown()


def crowd_the_window(panel):
    window = iface.mainWindow()
    for dock in (plugins["processing"].toolbox, plugins["processing"].resultsDock):
        dock.show()
    pause(0.3)
    run = panel.findChild(QPushButton, "run")
    seen["run's bottom"] = run.mapTo(window, run.rect().bottomLeft()).y()
    seen["docks"] = sum(
        not dock.visibleRegion().isEmpty() for dock in window.findChildren(QDockWidget)
    )
    window.grab().save(str(FOLDER / "crowded.png"))


def open_dialogs():
    seen["hidden width"] = {}
    for name in GIVEN["dialogs"]:
        dialog = processing.createAlgorithmDialog(f"sdm:{name}")
        dialog.show()
        for group in dialog.findChildren(QgsCollapsibleGroupBox):
            group.setCollapsed(False)
        pause(0.1)
        area = dialog.mainWidget().findChild(QScrollArea)
        seen["hidden width"][name] = area.horizontalScrollBar().maximum()
        seen[name] = [box.text() for box in dialog.findChildren(QDoubleSpinBox)]
        dialog.grab().save(str(FOLDER / f"{name}.png"))
        dialog.close()


def after_a_restart(panel):
    iface.addProject(str(FOLDER / "saved.qgz"))
    history, run = panel.history, panel.findChild(QPushButton, "run")
    panel.tabs.setCurrentWidget(history)
    seen["reopened"] = history.details.toPlainText()
    seen["links"] = history.details.toHtml()
    seen["valid"] = [layer.isValid() for layer in project.mapLayers().values()]
    panel.findChild(QPushButton, "reopen").click()
    until(run.isEnabled, 60)
    seen["form"] = panel.guide.form.choices().for_fit()
    seen["commands"] = panel.guide.commands()
    panel.guide.form.steering.reach.setCurrentIndex(1)
    run.click()
    until(run.isVisible, 60)
    panel.tabs.setCurrentWidget(history)
    history.list.selectAll()
    seen["compared"] = history.details.toPlainText()


def main():
    panel = open_panel()
    if GIVEN.get("restarted"):
        after_a_restart(panel)
        (FOLDER / "seen.json").write_text(json.dumps(seen), encoding="utf-8")
        return
    reopen_and_start_afresh(panel)
    crowd_the_window(panel)
    open_dialogs()
    (FOLDER / "seen.json").write_text(json.dumps(seen), encoding="utf-8")


once_started(main)
