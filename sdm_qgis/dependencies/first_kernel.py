"""Trying compiled code in a child process before a QGIS with unsaved work runs any.

A pass is kept in the profile until QGIS, the system or the compiler changes. A failure is kept
only until QGIS closes or the installer passes, since its cause may be put right in any way.
"""

import hashlib
import os
import platform
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from threading import Lock

from qgis.core import Qgis, QgsApplication

from sdm_engine import Cancelled, Progress, SdmError

from .interpreter import find_interpreter
from .second_qgis import has_window, trial_program
from .store import Store
from .trial import run_trial

_lock = Lock()
# The error of each set-up that this QGIS has tried; empty for a pass.
_errors: dict[str, str] = {}


def check_first_kernel(progress: Progress) -> None:
    """Raise an `SdmError` if compiled code would end this QGIS. Only the first call is slow."""
    # Without numba no kernel can run, and the tool says what is missing.
    if not (has_window() and PathFinder.find_spec("numba")):
        return
    while not _lock.acquire(timeout=0.1):
        progress.check()
    try:
        set_up = _set_up()
        if set_up not in _errors:
            _errors[set_up] = "" if has_passed() else _try(progress)
    finally:
        _lock.release()
    if _errors[set_up]:
        raise SdmError(_errors[set_up])


def _try(progress: Progress) -> str:
    progress.log("Testing the packages in a separate program, once.")
    program = trial_program(find_interpreter(progress))
    try:
        if program:
            run_trial(program, _store().installations()[-1:], progress, "first kernel")
    except Cancelled:
        raise
    except SdmError as error:
        return str(error)
    remember_pass()
    return ""


def remember_pass() -> None:
    _errors[_set_up()] = ""
    # With a read-only profile, each start of QGIS tries again.
    with suppress(OSError):
        _record().parent.mkdir(parents=True, exist_ok=True)
        _record().touch()


def has_passed() -> bool:
    return os.path.exists(_record())


def _store() -> Store:
    return Store(QgsApplication.qgisSettingsDirPath())


def _record() -> Path:
    """One empty file for each set-up, since several versions of QGIS can share a profile."""
    return _store().folder.with_name(f"passed-{_set_up()}")


def _set_up() -> str:
    """A fingerprint of all that decides whether compiled code runs."""
    specs = map(PathFinder.find_spec, ("numba", "llvmlite", "numpy"))
    files = [QgsApplication.applicationFilePath(), *(spec.origin for spec in specs if spec)]
    facts: list[object] = [Qgis.version(), sys.version, platform.release(), platform.machine()]
    for file in filter(None, files):
        with suppress(OSError):
            facts += [file, os.path.getmtime(file), os.path.getsize(file)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
