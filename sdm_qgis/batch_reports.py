"""Letting Processing's batch dialog finish when a tool writes a report."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def batch_reports() -> Iterator[None]:
    """Patch Processing's list of results, so that it takes a report with no time.

    QGIS's batch dialog lists an HTML output without the time, and stops with a TypeError.
    """
    from processing.core.ProcessingResults import resultsList

    original = resultsList.addResult
    time_parameter = inspect.signature(original).parameters.get("timestamp")

    def add_with_time(icon: Any, name: str, timestamp: Any = None, result: Any = None) -> None:
        original(icon, name, timestamp or time.localtime(), result)

    if time_parameter is not None and time_parameter.default is time_parameter.empty:
        resultsList.addResult = add_with_time
    yield
    if resultsList.addResult is add_with_time:
        del resultsList.addResult
