"""The panel's progress bar and Cancel button, with the tool run that they stand for."""

from collections.abc import Callable, Sequence

from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ..translation import tr
from . import jobs, texts
from .choosers import push_button, row
from .plan import Step


class StepRunner(QWidget):
    """It shows only while a step runs. `changed` follows each start and end."""

    said = pyqtSignal(str)
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._job: jobs.Job | None = None
        self._progress_range = 0.0, 1.0
        self._title = ""
        self._shown_message: str | None = None
        self._bar = QProgressBar()
        self._cancel = push_button("cancel", tr("Cancel"), tr("Stop the run"), self.cancel)
        self.setLayout(row(self._bar, self._cancel))
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_progress)

    @property
    def idle(self) -> bool:
        return self._job is None

    def start(self, step: Step, on_success: Callable[[jobs.Job], None]) -> None:
        self.start_all([step], lambda finished: on_success(finished[0]), lambda _: "")

    def start_all(
        self,
        steps: Sequence[Step],
        on_success: Callable[[list[jobs.Job]], None],
        on_failure: Callable[[list[jobs.Job]], str],
    ) -> None:
        """Run steps in turn. Both functions get those that finished; `on_failure` adds a text."""
        finished: list[jobs.Job] = []

        def ended(job: jobs.Job) -> None:
            self._job = None
            self._timer.stop()
            try:
                if job.feedback.isCanceled():
                    self.said.emit(texts.paragraph(tr("Cancelled.")) + on_failure(finished))
                elif not job.succeeded:
                    self.said.emit(texts.problem(job.error) + on_failure(finished))
                else:
                    finished.append(job)
                    if len(finished) == len(steps):
                        on_success(finished)
                    else:
                        self._start(steps, len(finished), ended)
            finally:
                self.changed.emit()

        self._start(steps, 0, ended)

    def _start(self, steps: Sequence[Step], index: int, ended: Callable[[jobs.Job], None]) -> None:
        step, values = steps[index], dict(steps[index].values)
        if name := step.output_to_open:
            values[name] = QgsProcessingOutputLayerDefinition(values[name], QgsProject.instance())
        self._job = jobs.run_tool(step.tool, values, ended)
        before, total = (sum(item.weight for item in part) for part in (steps[:index], steps))
        self._progress_range = before / total, (before + step.weight) / total
        self._title = f"{step.title}…"
        self._shown_message = None
        self._cancel.setEnabled(True)
        self._timer.start()
        self._show_progress()
        self.changed.emit()

    def _show_progress(self) -> None:
        if self._job is not None:
            start, stop = self._progress_range
            feedback = self._job.feedback
            self._bar.setValue(round(100 * start + feedback.progress() * (stop - start)))
            if self._shown_message != feedback.last_message:
                self._shown_message = feedback.last_message
                self.said.emit(
                    texts.paragraph("", self._title) + texts.paragraph(self._shown_message)
                )

    def cancel(self) -> None:
        if self._job is not None:
            self._cancel.setEnabled(False)
            self._job.cancel()

    def shut_down(self) -> None:
        self._timer.stop()
