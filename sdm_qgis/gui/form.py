"""The panel's form: records, layers, futures and where to save."""

import os
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.gui import QgsFileWidget, QgsProjectionSelectionWidget
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from sdm_engine import ColumnRole

from ..rasters import crs_text
from ..translation import tr
from .choosers import (
    ColumnChooser,
    RasterList,
    TableChooser,
    VariableList,
    add_row,
    narrow,
    row,
    tool_button,
)
from .plan import Choices
from .steering import Steering


def _folder_widget(title: str) -> QgsFileWidget:
    widget = QgsFileWidget()
    widget.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
    widget.setDialogTitle(title)
    return widget


def _default_folder() -> str:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    home = QgsProject.instance().homePath() or documents or os.path.expanduser("~")
    return os.path.normpath(os.path.join(home, "species_distribution"))


class Form(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.records = TableChooser(tr("Choose a layer or file"))
        tip = tr("Click a record on the map to leave it out, and again to bring it back")
        self.leave_out = tool_button(tr("Leave out"), tip, "mActionDeselectActiveLayer.svg")
        self.leave_out.setCheckable(True)
        self._left_out: tuple[str, ...] = ()
        self.settings: dict[str, Any] = {}
        self.crs = QgsProjectionSelectionWidget()
        self.crs.setOptionVisible(QgsProjectionSelectionWidget.CrsOption.CrsNotSet, True)
        self.species_column = ColumnChooser(tr("None: all are one species"))
        self.species = narrow(QComboBox())
        self.name = QLineEdit()
        self.name.setPlaceholderText(tr("Optional: its name"))
        self.steering = Steering()
        self.all_species = QCheckBox(tr("All"))
        self.all_species.setToolTip(tr("Model every species, and map their richness"))
        self._species_row = QWidget()
        self._species_row.setLayout(row(self.species, self.all_species))
        self._species_row.layout().setStretch(0, 1)
        self.response = ColumnChooser(tr("None: presences only"))
        self.allow_loss = QCheckBox(tr("Go on when most records are left out"))
        self.target_group = TableChooser(tr("Optional"))
        self.layers = RasterList(3)
        self.classes = VariableList()
        self.classes.setDefaultText(tr("None"))
        self.futures = _folder_widget(tr("Folder of future climates"))
        self.futures.lineEdit().setPlaceholderText(tr("Optional: a folder"))
        table = tool_button(tr("Table"), tr("Choose a table of scenarios"), "mActionOpenTable.svg")
        table.clicked.connect(self._choose_table)
        self.folder = _folder_widget(tr("Folder for the results"))
        self.folder.setObjectName("folder")
        self._offered_folder = ""
        self._offer_folder()
        QgsProject.instance().homePathChanged.connect(self._offer_folder)

        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        tip = tr("Where the species was found: points, or a table with longitude and latitude.")
        add_row(form, tr("Records"), row(self.records, self.leave_out), tip)
        add_row(form, tr("Their CRS"), self.crs, tr("The system that the coordinates are in."))
        tip = tr("The column that names each row's species.")
        add_row(form, tr("Species field"), self.species_column, tip)
        add_row(form, tr("Species"), self._species_row, tr("Which one to model."))
        add_row(form, tr("Species"), self.name, tr("The records name none. It titles the maps."))
        tip = tr("The column that tells presences from absences.")
        add_row(form, tr("Response field"), self.response, tip)
        form.addRow(self.allow_loss)
        tip = tr(
            "All records that were collected in the same way, of any species, such as all the "
            "birds in the same database. They show where people looked, which corrects the map "
            "for uneven effort. If your records hold many species, choose them again here."
        )
        add_row(form, tr("Other species"), self.target_group, tip)
        tip = tr("The present climate and any other conditions. Each band is one variable.")
        add_row(form, tr("Layers"), self.layers, tip)
        tip = tr("Tick the variables whose numbers are codes, such as land cover or soil type.")
        add_row(form, tr("Classes"), self.classes, tip)
        tip = tr(
            "A folder of future climates, with names such as GFDL-ESM4_ssp370_2066-2095.tif, or a "
            "table with the columns gcm, emissions, period and file."
        )
        add_row(form, tr("Futures"), row(self.futures, table), tip)
        tip = tr("Each run gets a new folder inside this one, so nothing is overwritten.")
        add_row(form, tr("Save in"), self.folder, tip)
        form.addRow(self.steering)

        self._reset_answers()
        self.records.changed.connect(self._reset_answers)
        self.species_column.activated.connect(lambda: self.list_species({}))
        for signal in (
            self.records.changed,
            self.crs.crsChanged,
            self.species_column.activated,
            self.species.activated,
            self.response.activated,
            self.allow_loss.clicked,
            self.all_species.clicked,
            self.target_group.changed,
            self.layers.changed,
            self.classes.changed,
            self.futures.fileChanged,
            self.steering.changed,
        ):
            signal.connect(self.changed)
        self.name.textEdited.connect(lambda: self.changed.emit())

    def choices(self) -> Choices:
        crs, every = self.crs.crs(), self.all_species.isChecked()
        return Choices(
            records=self.records.value(),
            species="" if every else self.species.currentData() or self.name.text().strip(),
            all_species=every,
            target_group=self.target_group.value(),
            layers=tuple(self.layers.values()),
            classes=tuple(self.classes.ticked()),
            futures=self.futures.filePath(),
            crs=crs.authid() if crs.authid().startswith("EPSG:") else crs_text(crs) or "",
            response_field=self.response.column(),
            species_field=self.species_column.column(),
            ignored=tuple(dict.fromkeys(self.response.ignored() + self.species_column.ignored())),
            allow_loss=self.allow_loss.isChecked(),
            left_out=self._left_out,
            settings=self.settings,
            **self.steering.values(),
        )

    def fill(self, choices: Choices) -> None:
        """Set every field. The lists of species and variables fill up once the data is read."""
        self.records.set_value(choices.records)
        self.crs.setCrs(QgsCoordinateReferenceSystem(choices.crs))
        self.ask_for_crs(bool(choices.crs))
        self._left_out, self.settings = choices.left_out, choices.settings
        self.species.addItem(choices.species, choices.species)
        self.response.choose(choices.response_field, choices.ignored)
        self.species_column.choose(choices.species_field, choices.ignored)
        self.all_species.setChecked(choices.all_species)
        self.allow_loss.setChecked(choices.allow_loss)
        self.allow_loss.setVisible(choices.allow_loss)
        self.target_group.set_value(choices.target_group)
        self.list_variables({name: name for name in choices.classes + choices.unused})
        self.classes.offer(self.classes.labels, choices.classes)
        self.futures.setFilePath(choices.futures)
        self.steering.fill(choices)
        self.layers.set_values(choices.layers)

    def clear(self) -> None:
        self.settings = {}
        self.records.clear()
        self.target_group.clear()
        self.list_variables({})
        self.steering.fill(Choices("", "", "", (), (), ""))
        self.futures.setFilePath("")
        self.layers.set_values([])

    def _offer_folder(self) -> None:
        """Save beside the project, unless the user has chosen a folder."""
        if self.folder.filePath() == self._offered_folder:
            self._offered_folder = _default_folder()
            self.folder.setFilePath(self._offered_folder)

    def toggle_place(self, place: str) -> None:
        """Leave out the records at a place, or bring them back."""
        others = tuple(item for item in self._left_out if item != place)
        self._left_out = others if place in self._left_out else (*others, place)
        self.changed.emit()

    def keep_every_place(self) -> None:
        self._left_out = ()
        self.changed.emit()

    def reset_settings(self) -> None:
        self.settings = {}
        self.changed.emit()

    def _reset_answers(self) -> None:
        self._left_out = ()
        self.list_species({})
        self.crs.setCrs(QgsCoordinateReferenceSystem())
        self.ask_for_crs(False)
        self.list_columns(ColumnRole(), ColumnRole())
        self.allow_loss.setChecked(False)
        self.allow_loss.hide()

    def ask_for_crs(self, wanted: bool) -> None:
        """Show or hide the row for the CRS, which few records need."""
        self._show_row(self.crs, wanted)

    def _show_row(self, field: QWidget, wanted: bool) -> None:
        for widget in (field, self.layout().labelForField(field)):
            widget.setVisible(wanted)

    def list_columns(self, response: ColumnRole, species: ColumnRole) -> None:
        """Show which column is the response, and ask about a species' column that is in doubt."""
        self.response.offer(response)
        self.species_column.offer(species)
        self._show_row(self.response, bool(response.candidates))
        self._show_row(self.species_column, bool(species.candidates) and not species.found)

    def list_species(self, counts: dict[str, int], chosen: str = "") -> None:
        """Fill the list of species. Only a choice among several is passed on to the tools."""
        self.species.clear()
        if len(counts) > 1:
            self.species.addItem(tr("Choose one of {count}").format(count=len(counts)), "")
        for name, count in counts.items():
            self.species.addItem(f"{name} ({count:,})", name if len(counts) > 1 else "")
        self.species.setCurrentIndex(max(self.species.findData(chosen), 0))
        self.all_species.setVisible(len(counts) > 1)
        self.all_species.setChecked(self.all_species.isChecked() and len(counts) > 1)
        self.species.setEnabled(len(counts) > 1 and not self.all_species.isChecked())
        if self.name.text().strip() != (name := "" if counts else chosen):
            self.name.setText(name)
        self._show_row(self._species_row, bool(counts))
        self._show_row(self.name, not counts)

    def list_variables(self, labels: dict[str, str]) -> None:
        self.classes.offer(labels, [name for name in self.classes.ticked() if name in labels])
        self.steering.list_variables(labels)

    def _choose_table(self) -> None:
        kinds = f"{tr('Tables')} (*.csv *.txt *.xlsx)"
        if path := QFileDialog.getOpenFileName(self, tr("Table of scenarios"), "", kinds)[0]:
            self.futures.setFilePath(path)
