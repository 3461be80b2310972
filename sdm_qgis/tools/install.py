"""`sdm:installdependencies`."""

from qgis.core import (
    Qgis,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ..call import Call
from ..parameters import with_help
from ..tool import START, Results
from .network import NetworkTool


class InstallDependencies(NetworkTool):
    """Download the Python packages that the other tools need, and test them.

    What QGIS lacks comes from pypi.org (up to 200 MB) and goes into your QGIS profile (up to 700
    MB). It takes a few minutes, needs no administrator rights and no restart, and leaves QGIS's own
    packages alone. It uses the proxy in QGIS's network options.

    The test fits and maps a virtual species with every algorithm, which also makes later runs start
    sooner. If nothing is missing, only the test runs; do that once after updating the plugin.
    """

    NAME = "installdependencies"
    TITLE = "Install dependencies"
    GROUP = START
    NEEDS_TESTED_PACKAGES = False

    def initAlgorithm(self, config: dict | None = None) -> None:
        folder = Qgis.ProcessingFileParameterBehavior.Folder
        wheels = QgsProcessingParameterFile("WHEELS", "Folder of wheels", folder, optional=True)
        offline = (
            "Only for a computer with no internet: packages that were downloaded elsewhere. Run "
            "this tool without it first, and its message gives the commands that fill the folder."
        )
        afresh = QgsProcessingParameterBoolean("AFRESH", "Install afresh", False)
        repair = "Replace the packages that this tool installed before, if they no longer work."
        self.addParameter(with_help(wheels, offline, advanced=True))
        self.addParameter(with_help(afresh, repair, advanced=True))
        self.addOutput(QgsProcessingOutputString("INSTALLED", "Packages that were installed"))

    def execute(self, call: Call) -> Results:
        from ..dependencies.install import install

        installed = install(call.file("WHEELS"), call.flag("AFRESH"), self._proxies, call.progress)
        return {"INSTALLED": " ".join(installed)}
