"""Parts of the interface that the tools can do without, and that another QGIS may not support."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import Qgis, QgsMessageLog


@contextmanager
def optional_part(name: str) -> Iterator[None]:
    """Log any error in the block and go on, so that the provider still loads."""
    try:
        yield
    except Exception:
        QgsMessageLog.logMessage(
            f"This QGIS cannot show {name}. The tools are not affected.\n{traceback.format_exc()}",
            "Species distribution",
            Qgis.MessageLevel.Warning,
        )
