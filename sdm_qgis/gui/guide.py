"""The panel's Model tab: it checks the form, runs the tools and shows their results."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QDialog, QTextBrowser, QVBoxLayout, QWidget

from sdm_engine import InputError, Model, load_model
from sdm_engine.base.errors import OutputError, listing

from .. import dependencies
from ..translation import tr
from ..vectors import path_of
from . import all_species, form_check, jobs, legend, outcome, plan, run_group, texts
from .by_name import CONFIRM, ByName
from .choosers import push_button, row, scrolling
from .commands import CommandsDialog
from .form import Form
from .map_chooser import MapChooser
from .more_settings import ask_for_settings, beyond_the_form
from .plan import Choices, Step
from .runs import finished_run
from .steering import save_view
from .step_runner import StepRunner

_EXPLORE = "sdm:explore"
_RUNS = "sdm:runs"


class Guide(QWidget):
    installing = pyqtSignal()
    mapped = pyqtSignal(str, str)  # the model's path, and the id of its map of the present
    explore = pyqtSignal()
    list_runs = pyqtSignal()

    def __init__(self, iface: Any) -> None:
        super().__init__()
        self._iface = iface
        self._missing = dependencies.missing()
        self._example: Choices | None = None
        self.settings_dialog: QDialog | None = None

        self.form = Form()
        self.summary = QTextBrowser()
        self.check = form_check.FormCheck(self.form, iface.mapCanvas())
        self.check.said.connect(self._show)
        self._runner = StepRunner()
        self._runner.said.connect(self.summary.setHtml)
        self._runner.changed.connect(self._update)
        self.by_name = ByName(self._runner.start, self._make_folder)
        self.by_name.said.connect(self.summary.setHtml)
        self.by_name.loaded.connect(lambda layers: legend.zoom_to(layers, iface.mapCanvas()))
        self.by_name.ready.connect(self.form.fill)
        self.summary.setObjectName("summary")
        self.summary.setOpenLinks(False)
        self.summary.anchorClicked.connect(self._open_link)
        self.maps = MapChooser(self)
        tip = tr("Download the missing Python packages into your QGIS profile")
        self._install = push_button("install", tr("Download and install"), tip, self.install)
        tip = tr("Make up a country with records and climates, and fill in the form")
        self._load = push_button("example", tr("Load the example"), tip, self.load_example)
        tip = tr("Show the qgis_process commands that do the same")
        self._commands = push_button("commands", tr("Commands…"), tip, self._show_commands)
        self._run = push_button("run", tr("Run"), tr("Fit, test and map the model"), self.run)
        self._run.setStyleSheet("font-weight: bold")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        page = row(self.by_name, self.form, self.summary, layout=QVBoxLayout())
        page.setStretchFactor(self.summary, 1)
        layout.addWidget(scrolling(page), 1)
        layout.addWidget(self.maps)
        layout.addWidget(self._install)
        layout.addLayout(row(self._load, self._commands, self._run, self._runner))

        self.form.changed.connect(self._changed)
        self.form.steering.use_view.clicked.connect(self._use_view)
        QgsProject.instance().cleared.connect(self.form.clear)
        self._changed()

    def _update(self) -> None:
        idle = self._runner.idle
        ready = not self._missing
        self._install.setVisible(idle and not ready)
        self.form.setEnabled(idle and ready)
        self.by_name.setEnabled(idle and ready)
        self._load.setEnabled(idle and ready)
        self._run.setEnabled(idle and self.check.inputs is not None)
        # A study's command needs its file, which the run writes.
        self._commands.setEnabled(self._run.isEnabled() and not self.form.all_species.isChecked())
        for widget in (self._load, self._commands, self._run):
            widget.setVisible(idle)
        self._runner.setVisible(not idle)

    def _show(self, text: str) -> None:
        self.summary.setHtml(text)
        self._update()

    def _changed(self) -> None:
        self.check.stop()
        if not self._runner.idle:
            return
        if self._missing:
            text = tr(
                "It needs these Python packages: {names}. The button below downloads them from "
                "PyPI into your QGIS profile, once. It needs no administrator rights and leaves "
                "QGIS's own packages as they are."
            ).format(names=listing(self._missing, 20))
            self._show(texts.paragraph(text, tr("One step to go.")))
        else:
            self.check.start()

    def install(self) -> None:
        def installed(job: jobs.Job) -> None:
            self._missing = dependencies.missing()
            self._changed()
            if not self._missing:
                self.summary.append(texts.paragraph("", tr("The packages are installed and work.")))
            self.summary.append(texts.cautions(job.feedback.warnings))

        if self._runner.idle:
            self.installing.emit()
            self._runner.start(Step(tr("Installing"), "sdm:installdependencies", {}), installed)

    def showEvent(self, event: Any) -> None:
        """Check the packages again, since they may have been installed from the toolbox."""
        super().showEvent(event)
        if self._missing and self._runner.idle and not dependencies.missing():
            self._missing = []
            self._changed()

    def _new_folder(self, name: str) -> Path | None:
        parent = os.path.expanduser(self.form.folder.filePath())
        if os.path.isabs(parent):
            return plan.new_folder(parent, name)
        self.summary.setHtml(texts.problem(tr("Choose a folder to save in, with its full path.")))
        return None

    def _make_folder(self, name: str) -> Path | None:
        if (folder := self._new_folder(name)) is not None:
            try:
                folder.mkdir(parents=True)
            except OSError as error:
                self.summary.setHtml(texts.unwritable(folder, error))
                return None
        return folder

    def load_example(self) -> None:
        def made(job: jobs.Job) -> None:
            files = job.results
            layers = job.load_layers()
            legend.show_top_map(layers, self._iface.mapCanvas())
            # The surveys and the truth are for later, and would hide the records.
            used = Path(files["CLIMATE"]), Path(files["OCCURRENCES"])
            for layer in layers:
                node = QgsProject.instance().layerTreeRoot().findLayer(layer)
                node.setItemVisibilityChecked(Path(path_of(layer)) in used)
            futures = os.path.dirname(files["FUTURES"][0])
            self._example = Choices(
                records=files["OCCURRENCES"],
                species=files["FIRST_SPECIES"],
                target_group="",
                layers=(files["CLIMATE"],),
                classes=(),
                futures=futures,
            )
            self.form.fill(self._example)

        if self._example and plan.project_layer(self._example.layers[0]) is not None:
            self.form.fill(self._example)
        elif folder := self._new_folder("example"):
            values = {"OUTPUT": str(folder)}
            self._runner.start(Step(tr("Making the example"), "sdm:createexample", values), made)

    def _use_view(self) -> None:
        """Save the map's extent as a polygon, so that the run and its commands can be repeated."""
        if (folder := self._make_folder("region")) is None:
            return
        try:
            self.form.steering.region.set_value(save_view(self._iface.mapCanvas(), folder))
        except OSError as error:
            self.summary.setHtml(texts.unwritable(folder, error))

    def _run_folder(self) -> Path | None:
        choices, inputs = self.form.choices(), self.check.inputs
        species = inputs.training.species if inputs else choices.species
        return self._new_folder("all species" if choices.all_species else species or "model")

    def _steps(self, folder: Path, settings: dict[str, Any] | None = None) -> list[Step]:
        """Plan one species' run. The form may have failed its check, which `settings` can mend."""
        inputs = self.check.inputs
        static, baseline = (inputs.static, inputs.baseline) if inputs else ((), ())
        return plan.steps_of(self.form.choices(), static, folder, baseline, settings)

    def _more_settings(self) -> None:
        if self._runner.idle and (folder := self._run_folder()):
            self.settings_dialog = ask_for_settings(self._steps(folder)[0], self.run)

    def run(self, settings: dict[str, Any] | None = None) -> None:
        if (folder := self._run_folder()) is None:
            return
        if settings:
            self.form.settings = beyond_the_form(settings, self.form.choices())
        choices = self.form.choices()
        try:
            if choices.all_species and self.check.inputs is not None:
                steps = [all_species.study_step(choices, self.check.inputs, folder)]
            else:
                steps = self._steps(folder, settings)
                folder.mkdir(parents=True)
        except OSError as error:
            self.summary.setHtml(texts.unwritable(folder, error))
            return
        except (InputError, OutputError) as error:
            self.summary.setHtml(texts.problem(str(error)))
            return
        self.form.steering.setCollapsed(True)  # to leave room for the results
        self._runner.start_all(
            steps,
            lambda done: self.summary.setHtml(self._finish(done, folder, choices, whole=True)),
            lambda done: self._finish(done, folder, choices, whole=False),
        )

    def _finish(self, done: list[jobs.Job], folder: Path, choices: Choices, whole: bool) -> str:
        """Keep what a run made, load its maps if it is `whole`, and describe it."""
        if not done:
            with suppress(OSError):
                folder.rmdir()
            return ""
        model = None if choices.all_species else load_model(done[0].values["OUTPUT"])
        if whole:
            self._load_layers(done[-1], folder, model)
        run = finished_run(done, folder, choices, model)
        links: dict[str, Path | str] = {tr("Explore the map"): _EXPLORE} if len(done) > 1 else {}
        text = outcome.described(run, links | {tr("Print or compare"): _RUNS})
        try:
            run.save()
        except OSError as error:
            text += texts.unwritable(folder, error)
        return text

    def _load_layers(self, job: jobs.Job, folder: Path, model: Model | None) -> None:
        layers = job.load_layers()
        self.check.preview.hide()
        records = run_group.presences_layer(model, folder / plan.PRESENCES) if model else None
        inputs = [plan.project_layer(value) for value in self.form.choices().layers]
        run_group.gather(folder.name, layers, records, inputs)
        legend.show_top_map(layers, self._iface.mapCanvas())
        if records is not None:
            legend.spread_out(records, self._iface.mapCanvas())
        for layer in layers:
            if Path(layer.source()) in (folder / plan.PRESENT, folder / plan.BASELINE):
                self.mapped.emit(job.values["MODEL"], layer.id())

    def commands(self) -> str:
        folder = self._run_folder()
        return plan.commands_of(self._steps(folder), folder) if folder else ""

    def _show_commands(self) -> None:
        if commands := self.commands():
            CommandsDialog(commands, plan.layers_unlike_files(self.form.choices()), self).show()

    def _open_link(self, url: QUrl) -> None:
        actions = {
            _EXPLORE: self.explore.emit,
            _RUNS: self.list_runs.emit,
            CONFIRM: self.by_name.download_climate,
            form_check.LOOK_AGAIN: self._changed,
            form_check.SETTINGS: self._more_settings,
            form_check.RESET: self.form.reset_settings,
            form_check.KEEP_ALL: self.form.keep_every_place,
        }
        actions.get(url.toString(), lambda: QDesktopServices.openUrl(url))()

    def shut_down(self) -> None:
        self.check.stop()
        self.check.preview.shut_down()
        self._runner.shut_down()
