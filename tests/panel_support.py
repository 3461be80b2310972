"""Working the panel as a user does, in real widgets with no screen."""

import time
from importlib import import_module

from qgis.core import QgsProject
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtWidgets import QMainWindow, QPushButton


def gui(name):
    return import_module(f"species_distribution.sdm_qgis.gui.{name}")


class Window(QMainWindow):
    """The part of QGIS's `iface` that the plugin uses, which exists only in the application."""

    def __init__(self):
        super().__init__()
        canvas, bar = QgsMapCanvas(self), QgsMessageBar(self)
        menu, tools = self.menuBar().addMenu("Plugins"), self.addToolBar("Plugins")
        self.setCentralWidget(canvas)
        self.mainWindow, self.mapCanvas, self.messageBar = lambda: self, lambda: canvas, lambda: bar
        self.addToolBarIcon, self.removeToolBarIcon = tools.addAction, tools.removeAction
        self.addPluginToMenu = lambda title, action: menu.addAction(action)
        self.removePluginMenu = lambda title, action: menu.removeAction(action)


def until(done):
    deadline = time.monotonic() + 240
    while not done():
        assert time.monotonic() < deadline
        QCoreApplication.processEvents()
        time.sleep(0.005)


def button(panel, name):
    return panel.findChild(QPushButton, name)


def said(panel):
    """The summary, once nothing is being looked at or run."""
    text = panel.guide.summary.toPlainText
    until(lambda: not button(panel, "cancel").isVisible() and "Looking at" not in text())
    return text()


def fill(panel, records, layers, species="", classes=(), futures="", target_group=""):
    layers = tuple(map(str, layers))
    choices = str(records), species, str(target_group), layers, classes, str(futures)
    panel.guide.form.fill(gui("plan").Choices(*choices))
    return said(panel)


def add(layer):
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer)
