"""The QGIS plugin's entry point. The repository root is the plugin folder."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

_OLDEST_PYTHON = (3, 11)


def classFactory(iface: Any) -> Any:
    if sys.version_info < _OLDEST_PYTHON:
        raise ImportError(
            f"This QGIS has Python {sys.version.split()[0]}, but the plugin needs 3.11 or later; "
            "install a newer QGIS."
        )
    from .sdm_qgis.garbage import rare_collections

    with rare_collections():
        if "sdm_engine" not in sys.modules:
            _import_engine()
        from .sdm_qgis.plugin import Plugin

    return Plugin(iface)


def _import_engine() -> None:
    """Under the one name that numba's cache records, and by path, to leave sys.path alone."""
    source = Path(__file__).parent / "sdm_engine" / "__init__.py"
    spec = importlib.util.spec_from_file_location("sdm_engine", source)
    if spec is None or spec.loader is None:
        raise ImportError(f"{source} is missing; install the plugin again.")
    sys.modules["sdm_engine"] = engine = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(engine)
    except BaseException:
        # Or a repaired plugin would find half of this engine.
        for name in [name for name in sys.modules if name.partition(".")[0] == "sdm_engine"]:
            del sys.modules[name]
        raise
