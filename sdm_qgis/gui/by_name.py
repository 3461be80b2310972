"""The panel's first step: from a species' name to records and climate, in three tool runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QWidget

from sdm_engine.base.errors import known

from ..translation import tr
from . import texts
from .choosers import push_button, row
from .jobs import Job
from .plan import Choices, Step

CONFIRM = "sdm:download"

_RECORDS, _GROUP, _CLIMATE = "records.gpkg", "target_group.gpkg", "climate"

# Starts a tool, and gives its job to the function if it succeeds.
Start = Callable[[Step, Callable[[Job], None]], None]


class ByName(QWidget):
    """A field for the name. Nothing is contacted until the user presses its button."""

    said = pyqtSignal(str)
    loaded = pyqtSignal(list)
    ready = pyqtSignal(Choices)

    def __init__(self, start: Start, make_folder: Callable[[str], Path | None]) -> None:
        super().__init__()
        self._start, self._make_folder = start, make_folder
        self._folder: Path | None = None
        self._found: dict[str, Any] = {}
        self.name = QLineEdit()
        self.name.setPlaceholderText(tr("Scientific name, to download"))
        self.source = QComboBox()
        self.source.addItem("CHELSA", "chelsa")
        self.source.addItem("WorldClim", "worldclim")
        self.source.setToolTip(tr("Where the climate comes from"))
        tip = tr("Download the records from GBIF, and show the climate's size")
        button = push_button("find", tr("Find"), tip, self.find_records)
        self.name.returnPressed.connect(self.find_records)
        self.setLayout(row(self.name, self.source, button))

    def find_records(self) -> None:
        name = self.name.text().strip()
        if not name or (folder := self._make_folder(f"{name} data")) is None:
            return
        self._folder, self._found = folder, {}
        records = QgsProcessingOutputLayerDefinition(str(folder / _RECORDS), QgsProject.instance())
        values = {"SPECIES": name, "OUTPUT": records, "TARGET_GROUP": str(folder / _GROUP)}
        values["DATASETS"] = str(folder / "data_sets.csv")
        self._start(Step(tr("Downloading records"), "sdm:downloadoccurrences", values), self._size)

    def _climate(self, title: str, **more: bool) -> Step:
        values = {"OCCURRENCES": self._found["OUTPUT"], "SOURCE": self.source.currentData()}
        values |= {"OUTPUT": str(known(self._folder) / _CLIMATE), **more}
        return Step(title, "sdm:downloadclimate", values)

    def _size(self, records: Job) -> None:
        self._found = dict(records.results)
        self.loaded.emit(records.load_layers())

        def ask(climate: Job) -> None:
            count = tr("{count:,} are kept, and shown on the map.")
            self.said.emit(
                texts.paragraph(self._found["MATCH"], tr("Name:"))
                + texts.paragraph(count.format(count=self._found["RECORDS"]), tr("Records:"))
                + texts.paragraph(climate.results["SUMMARY"], tr("Climate:"))
                + texts.cautions(w for w in records.feedback.warnings if w != self._found["MATCH"])
                + texts.links({tr("The region is right: download the climate"): CONFIRM})
            )

        self._start(self._climate(tr("Measuring the climate's size"), DRY_RUN=True), ask)

    def download_climate(self) -> None:
        def fill(job: Job) -> None:
            self.ready.emit(
                Choices(
                    records=self._found["OUTPUT"],
                    species="",
                    target_group=self._found.get("TARGET_GROUP") or "",
                    layers=(job.results["CURRENT"],),
                    classes=(),
                    futures=job.results["SCENARIOS"],
                )
            )

        if self._found:
            self._start(self._climate(tr("Downloading climate"), LOAD=False), fill)
