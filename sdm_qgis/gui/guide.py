"""The panel's Model tab: it checks the form, runs the tools and shows their results."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import QTimer, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QDialog,
    QProgressBar,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from sdm_engine import InputError, InputSummary, load_model
from sdm_engine.base.errors import OutputError, listing

from .. import dependencies
from ..translation import tr
from ..vectors import path_of
from . import all_species, jobs, legend, outcome, plan, run_group, texts
from .by_name import CONFIRM, ByName
from .choosers import push_button, row, scrolling
from .commands import CommandsDialog
from .form import Form
from .form_check import inspect_form
from .map_chooser import MapChooser
from .more_settings import ask_for_settings
from .plan import Choices, Step
from .runs import finished_run
from .steering import save_view

_DELAY_MS = 250
_EXPLORE = "sdm:explore"
_SETTINGS = "sdm:settings"
_CHECK = "sdm:check"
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
        self._inputs: InputSummary | None = None
        self._check: jobs.Job | None = None
        self._job: jobs.Job | None = None
        self._progress_range = 0.0, 1.0
        self._title = ""
        self._shown_message: str | None = None
        self._example: Choices | None = None
        self.settings_dialog: QDialog | None = None

        self.form = Form()
        self.summary = QTextBrowser()
        self.by_name = ByName(self._start, self._make_folder)
        self.by_name.said.connect(self.summary.setHtml)
        self.by_name.loaded.connect(lambda layers: legend.zoom_to(layers, iface.mapCanvas()))
        self.by_name.ready.connect(self.form.fill)
        self.summary.setObjectName("summary")
        self.summary.setOpenLinks(False)
        self.summary.anchorClicked.connect(self._open_link)
        self.maps = MapChooser(self)
        self._bar = QProgressBar()
        tip = tr("Download the missing Python packages into your QGIS profile")
        self._install = push_button("install", tr("Download and install"), tip, self.install)
        tip = tr("Make up a country with records and climates, and fill in the form")
        self._load = push_button("example", tr("Load the example"), tip, self.load_example)
        tip = tr("Show the qgis_process commands that do the same")
        self._commands = push_button("commands", tr("Commands…"), tip, self._show_commands)
        self._run = push_button("run", tr("Run"), tr("Fit, test and map the model"), self.run)
        self._cancel = push_button("cancel", tr("Cancel"), tr("Stop the run"), self.cancel)
        self._run.setStyleSheet("font-weight: bold")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        page = row(self.by_name, self.form, self.summary, layout=QVBoxLayout())
        page.setStretchFactor(self.summary, 1)
        layout.addWidget(scrolling(page), 1)
        layout.addWidget(self.maps)
        layout.addWidget(self._install)
        layout.addLayout(row(self._load, self._commands, self._run, self._bar, self._cancel))

        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._delay.timeout.connect(self._start_check)
        self._progress_timer = QTimer(self, interval=100)
        self._progress_timer.timeout.connect(self._show_progress)
        self.form.changed.connect(self._changed)
        self.form.steering.use_view.clicked.connect(self._use_view)
        QgsProject.instance().cleared.connect(self.form.clear)
        self._changed()

    def _update(self) -> None:
        idle = self._job is None
        ready = not self._missing
        self._install.setVisible(idle and not ready)
        self.form.setEnabled(idle and ready)
        self.by_name.setEnabled(idle and ready)
        self._load.setEnabled(idle and ready)
        self._run.setEnabled(idle and self._inputs is not None)
        # A study's command needs its file, which the run writes.
        self._commands.setEnabled(self._run.isEnabled() and not self.form.all_species.isChecked())
        for widget in (self._load, self._commands, self._run):
            widget.setVisible(idle)
        for widget in (self._bar, self._cancel):
            widget.setVisible(not idle)

    def _show_message(self, text: str, title: str = "") -> None:
        self.summary.setHtml(texts.paragraph(text, title))

    def _changed(self) -> None:
        self._inputs = None
        self._stop_check()
        choices = self.form.choices()
        if self._job is not None:
            return
        if self._missing:
            text = tr(
                "It needs these Python packages: {names}. The button below downloads them from "
                "PyPI into your QGIS profile, once. It needs no administrator rights and leaves "
                "QGIS's own packages as they are."
            )
            self._show_message(text.format(names=listing(self._missing, 20)), tr("One step to go."))
        elif choices.records or choices.layers:
            self._show_message(tr("Looking at the data…"))
            self._delay.start()
        else:
            self.form.list_variables([])
            self._show_message(
                tr("Type a name, or choose records and layers, or press Load the example.")
            )
        self._update()

    def _stop_check(self) -> None:
        self._delay.stop()
        if self._check is not None:
            self._check.abandon()
            self._check = None

    def _start_check(self) -> None:
        choices = self.form.choices()
        self._check = jobs.run_query(
            lambda call, answers: inspect_form(choices, call, answers),
            choices.for_fit(),
            self._checked,
        )

    def _checked(self, answers: dict[str, Any], error: str) -> None:
        choices = self.form.choices()
        self._check = None
        self._inputs = answers.get("summary")
        if "variables" in answers:
            self.form.list_variables(answers["variables"])
        if "columns" in answers:
            self.form.list_columns(*answers["columns"])
        if answers.get("loses_most"):
            self.form.allow_loss.show()
        if "species" in answers:
            self.form.list_species(answers["species"], choices.species)
        if answers.get("lacks_crs"):
            self.form.ask_for_crs(True)
        if error:
            self.summary.setHtml(texts.problem(error) + self._links())
        elif self._inputs is not None and choices.all_species:
            text = tr("{count:,} will be modelled. Below is the most recorded, {name}.")
            text = text.format(count=len(answers["species"]), name=self._inputs.training.species)
            summary = texts.paragraph(text, tr("Species:")) + texts.input_summary(self._inputs)
            self.summary.setHtml(summary + self._links())
        elif self._inputs is not None:
            needs_tip = self._inputs.training.sample.background and not choices.target_group
            tip = texts.target_group_tip() if needs_tip else ""
            self.summary.setHtml(texts.input_summary(self._inputs) + tip + self._links())
        elif not choices.records:
            self._show_message(tr("Next, choose the records."))
        elif not choices.layers:
            self._show_message(tr("Next, add the layers of the present climate with the + button."))
        else:
            self._show_message(tr("Next, choose the species."))
        self._update()

    def _links(self) -> str:
        links: dict[str, Path | str] = {tr("Look again"): _CHECK}
        if not self.form.all_species.isChecked():
            links[tr("More settings, in the full tool")] = _SETTINGS
        return texts.links(links)

    def _start(
        self,
        step: Step,
        on_success: Callable[[jobs.Job], None],
        failure_details: Callable[[], str] = str,
        progress_range: tuple[float, float] = (0, 1),
    ) -> None:
        """Run a step. If it fails or is cancelled, `failure_details` adds to the message."""

        def ended(job: jobs.Job) -> None:
            self._job = None
            self._progress_timer.stop()
            try:
                if job.succeeded and not job.feedback.isCanceled():
                    on_success(job)
                elif job.feedback.isCanceled():
                    self.summary.setHtml(texts.paragraph(tr("Cancelled.")) + failure_details())
                else:
                    self.summary.setHtml(texts.problem(job.error) + failure_details())
            finally:
                self._update()

        values = dict(step.values)
        if step.output_to_open:
            project = QgsProject.instance()
            values[step.output_to_open] = QgsProcessingOutputLayerDefinition(
                values[step.output_to_open], project
            )
        self._job = jobs.run_tool(step.tool, values, ended)
        self._progress_range = progress_range
        self._title = f"{step.title}…"
        self._shown_message = None
        self._cancel.setEnabled(True)
        self._progress_timer.start()
        self._show_progress()
        self._update()

    def _show_progress(self) -> None:
        if self._job is not None:
            start, stop = self._progress_range
            feedback = self._job.feedback
            self._bar.setValue(round(100 * start + feedback.progress() * (stop - start)))
            if self._shown_message != feedback.last_message:
                self._shown_message = feedback.last_message
                self.summary.setHtml(
                    texts.paragraph("", self._title) + texts.paragraph(self._shown_message)
                )

    def cancel(self) -> None:
        if self._job is not None:
            self._cancel.setEnabled(False)
            self._job.cancel()

    def install(self) -> None:
        def installed(job: jobs.Job) -> None:
            self._missing = dependencies.missing()
            self._changed()
            if not self._missing:
                self.summary.append(texts.paragraph("", tr("The packages are installed and work.")))
            self.summary.append(texts.cautions(job.feedback.warnings))

        if self._job is None:
            self.installing.emit()
            self._start(Step(tr("Installing"), "sdm:installdependencies", {}), installed)

    def showEvent(self, event: Any) -> None:
        """Check the packages again, since they may have been installed from the toolbox."""
        super().showEvent(event)
        if self._missing and self._job is None and not dependencies.missing():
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
            self._start(Step(tr("Making the example"), "sdm:createexample", values), made)

    def _use_view(self) -> None:
        """Save the map's extent as a polygon, so that the run and its commands can be repeated."""
        if (folder := self._make_folder("region")) is None:
            return
        try:
            self.form.steering.region.set_value(save_view(self._iface.mapCanvas(), folder))
        except OSError as error:
            self.summary.setHtml(texts.unwritable(folder, error))

    def _plan(self, settings: dict[str, Any] | None = None) -> tuple[list[Step], Path] | None:
        """Plan a run. The form may have failed its check, which `settings` can put right."""
        inputs = self._inputs
        choices = self.form.choices()
        species = inputs.training.species if inputs else choices.species
        name = "all species" if choices.all_species else species or "model"
        if (folder := self._new_folder(name)) is None:
            return None
        static, baseline = (inputs.static, inputs.baseline) if inputs else ((), ())
        return plan.steps_of(choices, static, folder, baseline, settings), folder

    def _more_settings(self) -> None:
        if self._job is None and (planned := self._plan()):
            self.settings_dialog = ask_for_settings(planned[0][0], self.run)

    def run(self, settings: dict[str, Any] | None = None) -> None:
        if (planned := self._plan(settings)) is None:
            return
        steps, folder = planned
        choices = self.form.choices()
        try:
            if choices.all_species and self._inputs is not None:
                steps = [all_species.study_step(choices, self._inputs, folder)]
            else:
                folder.mkdir(parents=True)
        except OSError as error:
            self.summary.setHtml(texts.unwritable(folder, error))
            return
        except (InputError, OutputError) as error:
            self.summary.setHtml(texts.problem(str(error)))
            return
        self.form.steering.setCollapsed(True)  # to leave room for the results
        finished: list[jobs.Job] = []
        total = sum(step.weight for step in steps)

        def ending() -> str:
            if not finished:
                with suppress(OSError):
                    folder.rmdir()
                return ""
            run = finished_run(finished, folder, choices)
            links: dict[str, Path | str] = {tr("Print or compare"): _RUNS}
            if len(finished) > 1:
                links = {tr("Explore the map"): _EXPLORE, **links}
            text = outcome.described(run, links)
            try:
                run.save()
            except OSError as error:
                text += texts.unwritable(folder, error)
            return text

        def advance(job: jobs.Job | None = None) -> None:
            if job is not None:
                finished.append(job)
            if len(finished) == len(steps):
                self._load_layers(finished[-1], folder)
                self.summary.setHtml(ending())
                return
            step = steps[len(finished)]
            before = sum(step.weight for step in steps[: len(finished)])
            progress_range = before / total, (before + step.weight) / total
            self._start(step, advance, failure_details=ending, progress_range=progress_range)

        advance()

    def _load_layers(self, job: jobs.Job, folder: Path) -> None:
        layers = job.load_layers()
        records = None
        if model := job.values.get("MODEL"):
            records = run_group.presences_layer(load_model(model), folder / plan.PRESENCES)
        inputs = [plan.project_layer(value) for value in self.form.choices().layers]
        run_group.gather(folder.name, layers, records, inputs)
        legend.show_top_map(layers, self._iface.mapCanvas())
        if records is not None:
            legend.spread_out(records, self._iface.mapCanvas())
        for layer in layers:
            if Path(layer.source()) in (folder / plan.PRESENT, folder / plan.BASELINE):
                self.mapped.emit(model, layer.id())

    def commands(self) -> str:
        planned = self._plan()
        return plan.commands_of(*planned) if planned else ""

    def _show_commands(self) -> None:
        if commands := self.commands():
            CommandsDialog(commands, plan.layers_unlike_files(self.form.choices()), self).show()

    def _open_link(self, url: QUrl) -> None:
        if url.toString() == _EXPLORE:
            self.explore.emit()
        elif url.toString() == _RUNS:
            self.list_runs.emit()
        elif url.toString() == CONFIRM:
            self.by_name.download_climate()
        elif url.toString() == _CHECK:
            self._changed()
        elif url.toString() == _SETTINGS:
            self._more_settings()
        else:
            QDesktopServices.openUrl(url)

    def shut_down(self) -> None:
        self._stop_check()
        self._progress_timer.stop()
