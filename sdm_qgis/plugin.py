"""What QGIS loads and unloads."""

import os
import sys
from typing import Any

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProject

from .dependencies import projections, store
from .garbage import rare_collections
from .optional import optional_part
from .output_layers import follow_bands
from .provider import Provider


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self._interface: Any = None
        self._following: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            store.Store(QgsApplication.qgisSettingsDirPath()).activate()
            projections.guard()
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            # Only now can the workflows find their steps, and through them their outputs.
            with rare_collections():
                self._provider.refreshAlgorithms()
            _limit_block_cache()

    def initGui(self) -> None:
        self.initProcessing()
        self._following = QgsProject.instance().layersAdded.connect(follow_bands)
        with optional_part("the panel"):
            from .gui.interface import Interface

            self._interface = Interface(self._iface)
            self._interface.load()

    def unload(self) -> None:
        if self._following is not None:
            QgsProject.instance().layersAdded.disconnect(self._following)
            self._following = None
        if self._interface is not None:
            self._interface.unload()
            self._interface = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
        projections.unguard()
        store.deactivate()
        # QGIS forgets only the modules that it saw imported; an upgrade would keep the old engine.
        prefixes = ("sdm_engine.", f"{__package__}.")
        for name in [name for name in sys.modules if f"{name}.".startswith(prefixes)]:
            del sys.modules[name]


def _limit_block_cache() -> None:
    """Shrink GDAL's cache where qgis_process runs only our tools.

    qgis_process samples each input before our tool starts, and GDAL would keep all of that.
    """
    if QgsApplication.platform() == "qgis_process" and any(
        map(_runs_only_our_tools, QgsApplication.arguments())
    ):
        from osgeo import gdal

        gdal.SetCacheMax(min(gdal.GetCacheMax(), 32 * 2**20))


def _runs_only_our_tools(argument: str) -> bool:
    """Whether this is the id of one of our tools, or the path of a graphical model made of them."""
    ids = [argument]
    if argument.lower().endswith(".model3") and os.path.isfile(argument):
        model = QgsProcessingModelAlgorithm()
        model.fromFile(argument)
        ids = [step.algorithmId() for step in model.childAlgorithms().values()]
    return bool(ids) and all(name.startswith("sdm:") for name in ids)
