"""The panel's Runs tab: reopen a run, show and print its maps, or compare two."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QListWidget,
    QListWidgetItem,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from sdm_engine import InputError, load_model

from ..translation import tr
from . import legend, outcome, plan, texts
from .choosers import narrow, push_button, row, scrolling
from .print_layout import add_layout
from .runs import Run, read_run, run_folders


class _Map(NamedTuple):
    path: Path
    title: str
    caption: str
    model: str


class History(QWidget):
    reopened = pyqtSignal(plan.Choices)

    def __init__(self, iface: Any, saved_in: Callable[[], str]) -> None:
        super().__init__()
        self._iface, self._saved_in = iface, saved_in
        self._runs: list[Run] = []
        self._maps: list[_Map] = []
        self._problems = ""
        self.list = QListWidget()
        self.list.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.list.setFixedHeight(5 * self.fontMetrics().height() + 14)
        self.list.setToolTip(tr("Double-click to rename a run. Select two to compare them."))
        self.maps = narrow(QComboBox())
        self.maps.setToolTip(tr("The map to show, and to print"))
        self.details = QTextBrowser()
        self.details.setOpenLinks(False)
        self.details.anchorClicked.connect(QDesktopServices.openUrl)
        tip = tr("Fill in the form as it was, to change something and run it again")
        self._reopen = push_button("reopen", tr("Copy to the form"), tip, self._to_form)
        tip = tr("Make a page of this map, with its legend, a scale bar and borders")
        self._print = push_button("layout", tr("Print layout"), tip, self._open_layout)
        layout = QVBoxLayout()
        layout.setContentsMargins(6, 6, 6, 6)
        for widget in (self.list, self.maps, self.details):
            layout.addWidget(widget)
        layout.addLayout(row(self._reopen, self._print))
        self.setLayout(row(scrolling(layout)))
        self.list.itemSelectionChanged.connect(self._describe)
        self.list.itemChanged.connect(self._rename)
        self.maps.activated.connect(self._show_map)
        QgsProject.instance().readProject.connect(self.refresh)
        QgsProject.instance().cleared.connect(self.refresh)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.refresh()

    def refresh(self) -> None:
        """List the runs, newest first, and keep the selection if they are the same ones."""
        runs, self._problems = [], ""
        for folder in run_folders(self._saved_in()):
            try:
                runs.append(read_run(folder))
            except ValueError as error:
                self._problems += texts.problem(str(error))
        runs.sort(key=lambda run: run.finished, reverse=True)
        if runs != self._runs:
            self.list.clearSelection()
            self.list.clear()
            self._runs = runs
            for run in runs:
                item = QListWidgetItem(run.name)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                self.list.addItem(item)
            self.list.setCurrentRow(0)
        self._describe()

    def _selected(self) -> list[Run]:
        """The older first."""
        places = sorted(map(self.list.row, self.list.selectedItems()), reverse=True)
        return [self._runs[place] for place in places]

    def _describe(self) -> None:
        runs = self._selected()
        if len(runs) == 1:
            text = outcome.described(runs[0], {})
        elif len(runs) == 2:
            text = outcome.compared(*runs)
        elif self._runs:
            text = texts.paragraph(tr("Select a run, or two to compare them."))
        else:
            text = texts.paragraph(tr("Runs of this project, and under Save in, will appear here."))
        self.details.setHtml(text + self._problems)
        self.maps.clear()
        self._maps = []
        for run in runs if len(runs) < 3 else ():
            for title, (path, caption) in outcome.maps_of(run).items():
                label = f"{run.name}: {title}"
                self._maps.append(_Map(path, label, caption, run.model))
                self.maps.addItem(title if len(runs) == 1 else label)
        self._reopen.setEnabled(len(runs) == 1)
        for widget in (self.maps, self._print):
            widget.setEnabled(self.maps.count() > 0)

    def _rename(self, item: QListWidgetItem) -> None:
        place = self.list.row(item)
        run = replace(self._runs[place], name=item.text().strip() or self._runs[place].folder.name)
        try:
            run.save()
        except OSError as error:
            self.details.setHtml(texts.unwritable(run.folder, error))
            return
        self._runs[place] = run
        self._describe()

    def _to_form(self) -> None:
        self.reopened.emit(self._selected()[0].choices)

    def _show_map(self) -> QgsRasterLayer:
        """Show the chosen map. It is added to the project if it was taken out."""
        path, title, *_ = self._maps[self.maps.currentIndex()]
        layers = QgsProject.instance().layerTreeRoot().layerOrder()
        layer = next((item for item in layers if Path(item.source()) == path), None)
        layer = layer or QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), title))
        legend.make_visible(layer)
        legend.show_top_map([layer], self._iface.mapCanvas())
        return layer

    def _open_layout(self) -> None:
        _, title, caption, model = self._maps[self.maps.currentIndex()]
        try:
            sites = load_model(model).sample.points if model else None
        except InputError as error:
            self.details.setHtml(texts.problem(str(error)))
            return
        self._iface.openLayoutDesigner(add_layout(self._show_map(), sites, title, caption))
