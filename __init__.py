"""The QGIS plugin's entry point. The repository root is the plugin folder."""

import importlib.util
import sys
from pathlib import Path
from typing import Any


def classFactory(iface: Any) -> Any:
    # The engine must have one name everywhere, because numba's cache records it. Loading it by
    # path leaves QGIS's sys.path alone.
    if "sdm_engine" not in sys.modules:
        source = Path(__file__).parent / "sdm_engine" / "__init__.py"
        spec = importlib.util.spec_from_file_location("sdm_engine", source)
        if spec is None or spec.loader is None:
            raise ImportError(f"{source} is missing; install the plugin again.")
        sys.modules["sdm_engine"] = engine = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(engine)
    from .sdm_qgis.plugin import Plugin

    return Plugin(iface)
