"""A line of text with a drop-down list of names to put in it."""

from collections.abc import Callable

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QToolButton,
    QWidget,
    QWidgetAction,
)

from sdm_engine import SdmError
from sdm_engine.base.names import split_list

from .parameters import Picking
from .tool import missing_packages
from .translation import tr


class NamePicker(QWidget):
    """A line of text with a list of names, read only when it opens so that dialogs open at once."""

    def __init__(self, names: Callable[[], list[str]], picking: Picking) -> None:
        super().__init__()
        self._names = names
        self._picking = picking
        self.line = QLineEdit()
        self.list = QListWidget()
        self.menu = QMenu(self)
        self.list.setWordWrap(True)
        self.list.itemChanged.connect(self._ticked)
        self.list.itemClicked.connect(self._chosen)
        self.list.itemActivated.connect(self._chosen)
        action = QWidgetAction(self.menu)
        action.setDefaultWidget(self.list)
        self.menu.addAction(action)
        self.menu.aboutToShow.connect(self._fill)
        button = QToolButton()
        button.setText(tr("Pick"))
        button.setMenu(self.menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.line)
        layout.addWidget(button)

    def _fill(self) -> None:
        self.list.clear()
        names = []
        message = tr("Choose the records, layers or model first, or type the names.")
        QgsApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            names = self._names()
        except SdmError as error:
            message = str(error)
        except ImportError as error:
            message = missing_packages(error)
        finally:
            QgsApplication.restoreOverrideCursor()
        chosen = split_list(self.line.text())
        for name in names or [message]:
            item = QListWidgetItem(name)
            if not names:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
            elif self._picking is Picking.SEVERAL:
                states = Qt.CheckState
                item.setCheckState(states.Checked if name in chosen else states.Unchecked)
            self.list.addItem(item)
        self.list.setFocus()

    def _ticked(self, item: QListWidgetItem) -> None:
        names = [name for name in split_list(self.line.text()) if name != item.text()]
        if item.checkState() == Qt.CheckState.Checked:
            names.append(item.text())
        self.line.setText(", ".join(names))

    def _chosen(self, item: QListWidgetItem) -> None:
        # Some styles report one click as both a click and an activation.
        usable = item.flags() & Qt.ItemFlag.ItemIsEnabled and self.menu.isVisible()
        if not usable or self._picking is Picking.SEVERAL:
            return
        if self._picking is Picking.ONE:
            self.line.clear()
        self.line.insert(item.text())
        self.menu.close()
        self.line.setFocus()
