"""The plugin's button, menu and notice. The panel is built on first use, for a quick start."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import QAction, QDockWidget, QPushButton

from .. import dependencies
from ..manual import front_page_url
from ..translation import tr

if TYPE_CHECKING:
    from .panel import Panel


def _open_tool(name: str) -> None:
    import processing

    processing.execAlgorithmDialog(name)


def _open_manual() -> None:
    QDesktopServices.openUrl(QUrl(front_page_url()))


class Interface:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._menu = tr("&Species distribution")
        self._actions: list[QAction] = []
        self._panel: Panel | None = None
        self._notice: Any = None

    def load(self) -> None:
        icon = QIcon(str(Path(__file__).parents[1] / "icon.svg"))
        for name, text, slot in (
            ("SdmOpenPanel", tr("Model a species…"), lambda: self.panel().show_guide()),
            ("SdmOpenExplorer", tr("Explore a result…"), lambda: self.panel().show_explorer()),
            ("SdmDiagnostic", tr("Write a diagnostic…"), lambda: _open_tool("sdm:diagnostic")),
            ("SdmOpenManual", tr("Manual"), _open_manual),
        ):
            action = QAction(icon, text, self._iface.mainWindow())
            action.setObjectName(name)
            action.triggered.connect(slot)
            self._iface.addPluginToMenu(self._menu, action)
            self._actions.append(action)
        self._iface.addToolBarIcon(self._actions[0])
        if dependencies.missing():
            self._offer_install()

    def _offer_install(self) -> None:
        bar = self._iface.messageBar()
        self._notice = bar.createMessage(
            tr("Species distribution"), tr("Some Python packages are needed before the first run.")
        )
        button = QPushButton(tr("Download and install"))
        button.setObjectName("SdmInstall")
        button.clicked.connect(lambda: self.panel().install())
        self._notice.layout().addWidget(button)
        bar.pushWidget(self._notice, Qgis.MessageLevel.Info, 0)

    def _withdraw_notice(self) -> None:
        if self._notice is not None and not sip.isdeleted(self._notice):
            self._iface.messageBar().popWidget(self._notice)
        self._notice = None

    def panel(self) -> "Panel":
        if self._panel is None:
            from .panel import Panel

            window = self._iface.mainWindow()
            area = Qt.DockWidgetArea.RightDockWidgetArea
            self._panel = Panel(self._iface)
            self._panel.guide.installing.connect(self._withdraw_notice)
            others = [
                dock
                for dock in window.findChildren(QDockWidget)
                if dock.isVisible() and not dock.isFloating()
                if window.dockWidgetArea(dock) == area
            ]
            self._iface.addDockWidget(area, self._panel)
            # Sharing the height with the toolbox would leave too little on a laptop.
            if others:
                window.tabifyDockWidget(others[0], self._panel)
            width = 48 * self._panel.fontMetrics().horizontalAdvance("0")
            window.resizeDocks([self._panel], [width], Qt.Orientation.Horizontal)
        return self._panel

    def unload(self) -> None:
        self._withdraw_notice()
        if self._panel is not None:
            self._panel.shut_down()
            self._iface.removeDockWidget(self._panel)
            sip.delete(self._panel)
            self._panel = None
        for action in self._actions:
            self._iface.removePluginMenu(self._menu, action)
            self._iface.removeToolBarIcon(action)
            sip.delete(action)
        self._actions = []
