"""Running tools, and queries to the engine, as background tasks."""

import time
from collections.abc import Callable
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsTask,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QEventLoop

from sdm_engine import inspect_inputs

from .. import parameters
from ..call import Call
from ..tool import START, Results, SdmTool
from ..translation import tr

_LONGEST_WAIT_SECONDS = 30

# A task uses its job's context and feedback until it ends, even once nobody wants its answer.
_running: set["Job"] = set()


class _Feedback(QgsProcessingFeedback):
    """Keeps a tool's messages. It is called from the task's threads."""

    def __init__(self) -> None:
        super().__init__(False)
        self.last_message = ""
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def pushInfo(self, info: str) -> None:
        self.last_message = info

    def setProgressText(self, text: str) -> None:
        self.last_message = text

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.errors.append(error)


class Job:
    """One run of a tool, started at once. At its end, `on_end` gets the job on the main thread."""

    def __init__(
        self,
        tool: QgsProcessingAlgorithm,
        values: dict[str, Any],
        on_end: Callable[["Job"], None],
        hidden: bool = False,
    ) -> None:
        from processing.tools.dataobjects import createContext

        self.tool = tool
        self.values = values
        self.feedback = _Feedback()
        self.context: QgsProcessingContext = createContext(self.feedback)
        self.results: Results = {}
        self.succeeded = False
        self._on_end: Callable[[Job], None] | None = on_end
        flags = QgsTask.Flag.CanCancel
        if hidden:
            flags |= QgsTask.Flag.Hidden | QgsTask.Flag.Silent | QgsTask.Flag.CancelWithoutPrompt
        self._task = QgsProcessingAlgRunnerTask(tool, values, self.context, self.feedback, flags)
        # QGIS then keeps the user from removing a layer that is being read.
        inputs = [x for v in values.values() for x in (v if isinstance(v, list) else [v])]
        layers = [QgsProject.instance().mapLayer(x) for x in inputs if isinstance(x, str)]
        self._task.setDependentLayers([layer for layer in layers if layer is not None])
        self._task.executed.connect(self._ended)
        _running.add(self)
        QgsApplication.taskManager().addTask(self._task)

    @property
    def error(self) -> str:
        return next(iter(self.feedback.errors), tr("The run failed without saying why."))

    def cancel(self) -> None:
        if self in _running and not sip.isdeleted(self._task):
            self._task.cancel()

    def abandon(self) -> None:
        """Cancel, and never call `on_end`."""
        self._on_end = None
        self.cancel()

    def load_layers(self) -> list[QgsMapLayer]:
        """Load the outputs as the toolbox does, with the tool's names, groups and styles."""
        from processing.gui.Postprocessing import handleAlgorithmResults

        before = set(QgsProject.instance().mapLayers())
        handleAlgorithmResults(self.tool, self.context, self.feedback, self.values)
        return [v for key, v in QgsProject.instance().mapLayers().items() if key not in before]

    def _ended(self, succeeded: bool, results: Results) -> None:
        self.succeeded = succeeded
        self.results = results
        on_end = self._on_end
        self._on_end = None
        _running.discard(self)
        if on_end is not None:
            on_end(self)


def run_tool(name: str, values: dict[str, Any], on_end: Callable[[Job], None]) -> Job:
    return Job(QgsApplication.processingRegistry().algorithmById(name), values, on_end)


class _Query(SdmTool):
    """A tool in no toolbox, which lets a function read layers exactly as the tools do."""

    NAME = "question"
    TITLE = "Species distribution"
    GROUP = START

    def __init__(self, work: Callable[[Call], None]) -> None:
        super().__init__()
        self._work = work

    def createInstance(self) -> "_Query":
        return _Query(self._work)

    def initAlgorithm(self, config: dict | None = None) -> None:
        for name in ("OCCURRENCES", "BACKGROUND", "TARGET_GROUP", "STUDY_AREA"):
            self.addParameter(parameters.table_input(name, name, "", optional=True))
        self.addParameter(parameters.rasters_input("PREDICTORS", "PREDICTORS", "", optional=True))
        for name in ("INPUT", "BIAS"):
            self.addParameter(parameters.raster_input(name, name, "", optional=True))
        self.add_fields("OCCURRENCES")
        self.add_settings(inspect_inputs)

    def execute(self, call: Call) -> Results:
        self._work(call)
        return {}


def run_query(
    work: Callable[[Call, dict[str, Any]], None],
    values: dict[str, Any],
    on_end: Callable[[dict[str, Any], str], None],
) -> Job:
    """Have `work` fill a dict in the background, and pass that and any error to `on_end`."""
    answers: dict[str, Any] = {}
    query = _Query(lambda call: work(call, answers))
    return Job(
        query, values, lambda job: on_end(answers, "" if job.succeeded else job.error), hidden=True
    )


def abandon_all() -> None:
    """Abandon every job and wait for it to stop, since its code is about to be unloaded."""
    for job in list(_running):
        job.abandon()
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while _running and time.monotonic() < deadline:
        QCoreApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        time.sleep(0.01)
