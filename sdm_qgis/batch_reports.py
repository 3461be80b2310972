"""Letting Processing's batch dialog finish when a tool writes a report."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def batch_reports() -> Iterator[None]:
    """QGIS's batch dialog lists an HTML output without the time, and stops with a TypeError."""
    from processing.core.ProcessingResults import resultsList

    add = resultsList.addResult
    stamp = inspect.signature(add).parameters.get("timestamp")

    def add_with_time(icon: Any, name: str, timestamp: Any = None, result: Any = None) -> None:
        add(icon, name, timestamp or time.localtime(), result)

    if stamp is not None and stamp.default is stamp.empty:
        resultsList.addResult = add_with_time
    yield
    if resultsList.addResult is add_with_time:
        del resultsList.addResult
