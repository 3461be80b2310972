"""The errors that a user can act on. Each message names the cause and the remedy."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


class SdmError(Exception):
    """Anything that the engine refuses or fails to do; the message is written for the user."""


class InputError(SdmError):
    """A file, layer, value or setting cannot be used."""


class RecordsLost(InputError):
    """Most records would be left out, which the user may mean."""


class FitError(SdmError):
    """An algorithm cannot be fitted to this sample."""


class OutputError(SdmError):
    """A result cannot be written."""


class MissingPackage(ModuleNotFoundError, SdmError):
    """A library that the work needs is not installed."""


class DownloadError(SdmError):
    """A service did not give the data. `status` is its HTTP error, if it sent one."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Cancelled(SdmError):
    """The user stopped the run."""


def refuse(faults: Sequence[str]) -> None:
    """Report all the faults of some inputs at once, one to a line, if there are any."""
    if faults:
        raise InputError("\n".join(faults))


def known(value: _T | None) -> _T:
    """A value that the caller knows to be set. Plugins for QGIS's repository may not `assert`."""
    if value is None:
        raise TypeError("A value that should be known is missing.")
    return value


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
