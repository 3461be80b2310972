"""`sdm:diagnostic`."""

from pathlib import Path

from qgis.core import QgsProcessingParameterFileDestination

from sdm_engine.base.outputs import unwritable

from ..call import Call
from ..parameters import with_help
from ..tool import START, Results
from .network import NetworkTool


class Diagnostic(NetworkTool):
    """Write what the plugin's authors need to know about this computer, for a bug report.

    The file lists the versions of the system, QGIS and the Python packages, and the result of a
    short test. It works when the packages are missing or broken. The same text appears in the log.

    It has no paths, user names or passwords and nothing about your data, and is sent nowhere: read
    it, then attach it to your report.
    """

    NAME = "diagnostic"
    TITLE = "Write a diagnostic"
    GROUP = START
    NEEDS_TESTED_PACKAGES = False

    def initAlgorithm(self, config: dict | None = None) -> None:
        file = QgsProcessingParameterFileDestination("OUTPUT", "Diagnostic", "Text files (*.txt)")
        self.addParameter(with_help(file, "The text file to attach to a bug report."))

    def execute(self, call: Call) -> Results:
        from ..dependencies.diagnostic import diagnostic

        path = Path(call.required_output("OUTPUT"))
        text = diagnostic(self._proxies, call.progress)
        for line in text.splitlines():
            call.progress.log(line)
        # Not staged as other outputs are, since that needs a package which may be missing.
        try:
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise unwritable([path], error) from error
        return {}
