"""Widgets that choose project layers or files. Their values are layer ids or paths."""

import os
from collections.abc import Callable, Collection, Iterable

from qgis.core import Qgis, QgsApplication, QgsProject, QgsRasterLayer
from qgis.gui import QgsCheckableComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from sdm_engine import ColumnRole, InputError, layers_in
from sdm_engine.data import delimited

from ..translation import tr
from .texts import escape

# The mark of layers that only show the form, and so are no input to it.
PREVIEW = "sdm/preview"

_VALUE = Qt.ItemDataRole.UserRole
_WIDEST_LIST = 600


def row(*widgets: QWidget, layout: QLayout | None = None) -> QLayout:
    """Lay widgets side by side, or in the given layout, with no margin."""
    layout = QHBoxLayout() if layout is None else layout
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def scrolling(layout: QLayout) -> QScrollArea:
    """Let a layout scroll, so that a dock that shares its height cannot outgrow the screen."""
    page = QWidget()
    page.setLayout(layout)
    area = QScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setWidget(page)
    return area


def narrow(box: QComboBox) -> QComboBox:
    """Fix a box's least width, so that a long name cannot widen the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(12)
    return box


def add_row(form: QFormLayout, label: str, field: QWidget | QLayout, tip: str) -> None:
    """Add a labelled field, with the tip over both the label and the field."""
    title = QLabel(label)
    for widget in (title, field):
        if isinstance(widget, QWidget):
            widget.setToolTip(f"<p>{tip}</p>")
    form.addRow(title, field)


def push_button(name: str, text: str, tip: str, slot: Callable[[], None]) -> QPushButton:
    button = QPushButton(text)
    button.setObjectName(name)
    button.setToolTip(tip)
    button.clicked.connect(lambda: slot())
    return button


def tool_button(text: str, tip: str, icon: str = "") -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tip)
    if icon:
        button.setIcon(QgsApplication.getThemeIcon(icon))
    return button


class ColumnChooser(QComboBox):
    """Which column has a role, or that none has. The first entry leaves it to the engine."""

    def __init__(self, none_label: str) -> None:
        super().__init__()
        self._none_label = none_label
        self._role = ColumnRole()
        narrow(self)

    def offer(self, role: ColumnRole) -> None:
        """List a role's columns. An answer stays for as long as its column is among them."""
        if role == self._role:
            return
        answer = self.currentText() if self.currentIndex() > 0 else None
        self._role = role
        self.clear()
        first = tr("Automatic: {column}").format(column=role.found) if role.found else tr("Choose")
        self.addItems([first, *role.candidates, self._none_label] if role.candidates else [])
        if answer is not None:
            self.setCurrentIndex(max(self.findText(answer), 0))

    def choose(self, column: str, ignored: tuple[str, ...]) -> None:
        """Give an earlier answer. It holds until the columns are read and offered."""
        if column or ignored:
            self.offer(ColumnRole(candidates=(column,) if column else ignored))
            self.setCurrentIndex(1 if column else self.count() - 1)

    def column(self) -> str:
        return self.currentText() if 0 < self.currentIndex() < self.count() - 1 else ""

    def ignored(self) -> tuple[str, ...]:
        return self._role.candidates if self.currentIndex() == self.count() - 1 else ()


class VariableList(QgsCheckableComboBox):
    """Variables to tick. The open list has their words and units, and the box their names."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        narrow(self)
        self.labels: dict[str, str] = {}
        self.model().dataChanged.connect(self._tell)
        self.lineEdit().textChanged.connect(self._show_names)

    def offer(self, labels: dict[str, str], ticked: Collection[str]) -> None:
        if list(labels.items()) == list(self.labels.items()) and set(ticked) == set(self.ticked()):
            return  # refilling would move a list that is open
        # QGIS's box unblocks its own signals as it is filled.
        self.model().dataChanged.disconnect(self._tell)
        self.labels = labels
        self.deselectAllOptions()
        self.clear()
        for name, label in labels.items():
            state = Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked
            self.addItemWithCheckState(label, state, name)
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 30, _WIDEST_LIST))
        self.model().dataChanged.connect(self._tell)
        self._show_names()

    def _tell(self) -> None:
        self.changed.emit()

    def ticked(self) -> list[str]:
        return self.checkedItemsData()

    def _show_names(self) -> None:
        text = ", ".join(self.ticked()) or self.defaultText()
        if self.lineEdit().text() != text:
            self.lineEdit().setText(text)
            self.lineEdit().setCursorPosition(0)


class TableChooser(QWidget):
    """A layer or table of the project, or a file."""

    changed = pyqtSignal()

    def __init__(self, empty_label: str, only: Qgis.LayerFilter | None = None) -> None:
        super().__init__()
        self._path = ""
        self._box = narrow(QgsMapLayerComboBox())
        kinds = Qgis.LayerFilter
        self._box.setFilters(
            Qgis.LayerFilters(only or kinds.PointLayer | kinds.PolygonLayer | kinds.NoGeometry)
        )
        self._box.setAllowEmptyLayer(True, empty_label)
        self._box.setCurrentIndex(0)
        self._value = ""
        self._box.activated.connect(self._picked)
        self._box.currentIndexChanged.connect(self._restore_choice)
        QgsProject.instance().layersRemoved.connect(self._restore_choice)
        QgsProject.instance().layersAdded.connect(self._omit_previews)
        QgsProject.instance().layersRemoved.connect(self._omit_previews)
        browse = tool_button("…", tr("Choose a file"))
        browse.clicked.connect(self._browse)
        self.setLayout(row(self._box, browse))

    def value(self) -> str:
        return self._value

    def set_value(self, value: str) -> None:
        self._value = value
        if value and QgsProject.instance().mapLayer(value) is None:
            self._path = value
            self._box.setAdditionalItems([os.path.basename(value)])
        self._restore_choice()
        self.changed.emit()

    def clear(self) -> None:
        self._path = ""
        self._box.setAdditionalItems([])
        self.set_value("")

    def _picked(self, index: int) -> None:
        layer = self._box.currentLayer()
        self.set_value(layer.id() if layer is not None else self._path if index else "")

    def _omit_previews(self) -> None:
        layers = QgsProject.instance().mapLayers().values()
        self._box.setExceptedLayerList([x for x in layers if x.customProperty(PREVIEW)])

    def _restore_choice(self) -> None:
        """Show the user's choice again, because QGIS's box moves as layers come and go."""
        layer = QgsProject.instance().mapLayer(self._value)
        self._box.blockSignals(True)
        if layer is not None:
            self._box.setLayer(layer)
        else:
            is_file = self._value and self._value == self._path
            self._box.setCurrentIndex(self._box.count() - 1 if is_file else 0)
        self._box.blockSignals(False)
        if layer is None and self._value not in ("", self._path):
            self.set_value("")

    def _browse(self) -> None:
        suffixes = " ".join(f"*{s}" for s in (*delimited.SUFFIXES, ".gpkg", ".shp", ".geojson"))
        kinds = f"{tr('Layers and tables')} ({suffixes});;{tr('All files')} (*)"
        if path := QFileDialog.getOpenFileName(self, tr("Choose a file"), self._path, kinds)[0]:
            self.set_value(path)


class RasterList(QWidget):
    """Raster layers of the project, files, or the files of a folder."""

    changed = pyqtSignal()

    def __init__(self, lines: int) -> None:
        super().__init__()
        self._folder = ""
        self._list = QListWidget()
        self._list.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setFixedHeight(lines * self.fontMetrics().height() + 14)
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        add = tool_button(tr("Add"), tr("Add layers, files or a folder"), "symbologyAdd.svg")
        add.setMenu(self.menu)
        add.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        remove = tool_button(
            tr("Remove"), tr("Remove the selected layers, or all"), "symbologyRemove.svg"
        )
        remove.clicked.connect(self._remove)
        layout = row(self._list)
        layout.addLayout(row(add, remove, layout=QVBoxLayout()))
        self.setLayout(layout)
        QgsProject.instance().layersRemoved.connect(self._remove_values)

    def values(self) -> list[str]:
        return [self._list.item(index).data(_VALUE) for index in range(self._list.count())]

    def set_values(self, values: Iterable[str]) -> None:
        self._list.clear()
        for value in dict.fromkeys(values):
            layer = QgsProject.instance().mapLayer(value)
            item = QListWidgetItem(os.path.basename(value) if layer is None else layer.name())
            item.setData(_VALUE, value)
            item.setToolTip(f"<p>{escape(value if layer is None else layer.publicSource())}</p>")
            self._list.addItem(item)
        self.changed.emit()

    def add(self, values: Iterable[str]) -> None:
        self.set_values([*self.values(), *values])

    def _remove(self) -> None:
        self._remove_values(
            [item.data(_VALUE) for item in self._list.selectedItems()] or self.values()
        )

    def _remove_values(self, removed: list[str]) -> None:
        if set(removed) & set(self.values()):
            self.set_values([value for value in self.values() if value not in removed])

    def _fill_menu(self) -> None:
        self.menu.clear()
        self.menu.addAction(tr("Files…"), self._add_files)
        self.menu.addAction(tr("All rasters in a folder…"), self._add_folder)
        self.menu.addSeparator()
        offered = {
            layer.id(): layer.name()
            for layer in QgsProject.instance().layerTreeRoot().layerOrder()
            if isinstance(layer, QgsRasterLayer) and layer.providerType() != "wms"
            if layer.id() not in self.values()
        }
        if len(offered) > 1:
            self.menu.addAction(tr("All rasters in the project"), lambda: self.add(offered))
        for key, name in offered.items():
            self.menu.addAction(name.replace("&", "&&"), lambda key=key: self.add([key]))

    def _add_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, tr("Raster layers"), self._folder)[0]:
            self._folder = os.path.dirname(paths[0])
            self.add(paths)

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Raster layers"), self._folder):
            self._folder = folder
            try:
                self.add(layers_in(folder))
            except InputError as error:
                QMessageBox.warning(self, tr("Raster layers"), f"<p>{escape(error)}</p>")
