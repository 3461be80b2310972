"""The dock, with tabs for making a model, for exploring it, and for earlier runs."""

from typing import Any

from qgis.gui import QgsDockWidget
from qgis.PyQt.QtWidgets import QTabWidget

from ..translation import tr
from . import jobs
from .explorer import Explorer
from .guide import Guide
from .history import History
from .plan import Choices


class Panel(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(tr("Species distribution"), iface.mainWindow())
        self.setObjectName("SdmPanel")
        self.guide = Guide(iface)
        self.explorer = Explorer(iface)
        self.history = History(iface, self.guide.form.folder.filePath)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.guide, tr("Model"))
        self.tabs.addTab(self.explorer, tr("Explore"))
        self.tabs.addTab(self.history, tr("Runs"))
        self.setWidget(self.tabs)
        self.guide.mapped.connect(self.explorer.open)
        self.guide.explore.connect(self.show_explorer)
        self.guide.list_runs.connect(lambda: self.tabs.setCurrentWidget(self.history))
        self.history.reopened.connect(self._reopen)
        self.explorer.threshold_kept.connect(self._use_threshold)

    def _use_threshold(self, threshold: float) -> None:
        self.guide.form.steering.threshold.setValue(threshold)
        self.guide.form.steering.setCollapsed(False)
        self.show_guide()

    def _reopen(self, choices: Choices) -> None:
        if self.guide.form.isEnabled():
            self.guide.form.fill(choices)
        self.show_guide()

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
