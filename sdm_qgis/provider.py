"""The `sdm` Processing provider."""

import os
from contextlib import ExitStack
from pathlib import Path

import qgis.utils
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from sdm_engine import ALGORITHMS

from .batch_reports import batch_reports
from .optional import optional_part
from .tools.fit import FitAlgorithm
from .tools.table import TOOLS
from .translation import install_translator, tr
from .vectors import world_map
from .workflows import TITLES, Workflow


class Provider(QgsProcessingProvider):
    def __init__(self) -> None:
        super().__init__()
        self._undo = ExitStack()

    def id(self) -> str:
        return "sdm"

    def name(self) -> str:
        return tr("Species distribution")

    def icon(self) -> QIcon:
        return QIcon(str(Path(__file__).parent / "icon.svg"))

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def defaultRasterFileExtension(self) -> str:
        return "tif"

    def supportsNonFileBasedOutput(self) -> bool:
        return True

    def load(self) -> bool:
        # The engine masks the sea in downloaded climates with this map.
        os.environ.setdefault("SDM_WORLD_MAP", world_map())
        if translator := install_translator():
            self._undo.callback(QCoreApplication.removeTranslator, translator)
        if qgis.utils.iface is not None:
            with optional_part("reports of batch runs"):
                self._undo.enter_context(batch_reports())
        return True

    def unload(self) -> None:
        self._undo.close()

    def loadAlgorithms(self) -> None:
        for tool in TOOLS:
            self.addAlgorithm(tool())
        for algorithm in ALGORITHMS.values():
            self.addAlgorithm(FitAlgorithm(algorithm))
        for name in TITLES:
            with optional_part(f"the workflow {name}"):
                self.addAlgorithm(Workflow(name))
