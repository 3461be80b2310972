"""What QGIS loads and unloads."""

import sys
from typing import Any

from qgis.core import QgsApplication

from .dependencies import projections, store
from .garbage import rare_collections
from .optional import optional_part
from .provider import Provider


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self._interface: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            store.Store(QgsApplication.qgisSettingsDirPath()).activate()
            projections.guard()
            _limit_block_cache()
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            # Only now can the workflows find their steps, and through them their outputs.
            with rare_collections():
                self._provider.refreshAlgorithms()

    def initGui(self) -> None:
        self.initProcessing()
        with optional_part("the panel"):
            from .gui.interface import Interface

            self._interface = Interface(self._iface)
            self._interface.load()

    def unload(self) -> None:
        if self._interface is not None:
            self._interface.unload()
            self._interface = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
        projections.unguard()
        store.deactivate()
        # QGIS forgets only the modules that it saw imported; an upgrade would keep the old engine.
        own = ("sdm_engine.", f"{__package__}.")
        for name in [name for name in sys.modules if f"{name}.".startswith(own)]:
            del sys.modules[name]


def _limit_block_cache() -> None:
    """qgis_process samples each input before our tool starts, and GDAL would keep all of that."""
    ours = any(word.startswith("sdm:") for word in QgsApplication.arguments())
    if ours and QgsApplication.platform() == "qgis_process":
        from osgeo import gdal

        gdal.SetCacheMax(min(gdal.GetCacheMax(), 32 * 2**20))
