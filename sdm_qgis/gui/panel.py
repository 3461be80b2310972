"""The dock, with a tab for making a model and one for exploring it."""

from typing import Any

from qgis.gui import QgsDockWidget
from qgis.PyQt.QtWidgets import QTabWidget

from ..translation import tr
from . import jobs
from .explorer import Explorer
from .guide import Guide


class Panel(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(tr("Species distribution"), iface.mainWindow())
        self.setObjectName("SdmPanel")
        self.guide = Guide(iface)
        self.explorer = Explorer(iface)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.guide, tr("Model"))
        self.tabs.addTab(self.explorer, tr("Explore"))
        self.setWidget(self.tabs)
        self.guide.mapped.connect(self.explorer.open)
        self.guide.explore.connect(self.show_explorer)

    def show_guide(self) -> None:
        self.tabs.setCurrentWidget(self.guide)
        self.setUserVisible(True)

    def show_explorer(self) -> None:
        self.tabs.setCurrentWidget(self.explorer)
        self.setUserVisible(True)

    def install(self) -> None:
        self.show_guide()
        self.guide.install()

    def shut_down(self) -> None:
        self.guide.shut_down()
        self.explorer.shut_down()
        jobs.abandon_all()
