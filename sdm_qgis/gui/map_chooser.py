"""A list of a run's maps. The Layers panel cuts their names short of the period and pathway."""

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ..translation import tr
from .choosers import narrow
from .run_group import maps_on_show


class MapChooser(QComboBox):
    """It follows the Layers panel, so it serves a reopened project too."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        narrow(self)
        self.setToolTip(tr("Which of the run's maps to show"))
        # The tree signals in the middle of its changes.
        self._delay = QTimer(self, singleShot=True, interval=0)
        self._delay.timeout.connect(self._list_maps)
        root = QgsProject.instance().layerTreeRoot()
        for signal in (root.visibilityChanged, root.addedChildren, root.removedChildren):
            signal.connect(self._tree_changed)
        self.activated.connect(self._show_map)
        self._list_maps()

    def _tree_changed(self) -> None:
        self._delay.start()

    def _list_maps(self) -> None:
        nodes = maps_on_show()
        self.clear()
        self.addItems([node.name() for node in nodes])
        ticked = (index for index, node in enumerate(nodes) if node.itemVisibilityChecked())
        self.setCurrentIndex(next(ticked, -1))
        self.setVisible(len(nodes) > 1)

    def _show_map(self, chosen: int) -> None:
        for index, node in enumerate(maps_on_show()):
            node.setItemVisibilityChecked(index == chosen)
            node.setExpanded(index == chosen)
