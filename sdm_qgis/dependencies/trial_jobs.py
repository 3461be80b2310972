"""What the child process of a trial does, and the lines in which it answers."""

import faulthandler
import importlib
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sdm_engine import Progress, SdmError
from sdm_engine.self_test import self_test

from . import projections
from .requirements import REQUIRED

# Each answer starts with one of these, since QGIS and the libraries print too.
STARTED = "sdm-started"
LOG = "sdm-say "
PROGRESS = "sdm-show "
FAILED = "sdm-failed "
PASSED = "sdm-passed"


def _say(kind: str, text: object = "") -> None:
    os.write(1, f"\n{kind}{' '.join(str(text).split())}\n".encode(errors="replace"))


def _first_kernel(progress: Progress) -> None:
    progress.log("Testing compiled code.")
    import numba

    if numba.njit(lambda number: number + 1, nogil=True)(1) != 2:
        raise SdmError("compiled code gives a wrong sum")


def _diagnosis(progress: Progress) -> None:
    """Name every package that is broken, not just the first, and then fit and map."""
    for item in REQUIRED:
        try:
            importlib.import_module(item.module)
        except Exception as error:
            progress.log(f"{item.name} does not import: {_cause(error)}")
    _first_kernel(progress)
    self_test(progress, every_kernel=False)


_JOBS: dict[str, Callable[[Progress], object]] = {
    "first kernel": _first_kernel,
    "diagnosis": _diagnosis,
    "everything": self_test,
}


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def main(job: str) -> None:
    # QGIS answers a crash with a debugger or a dialog, which would keep this process alive.
    faulthandler.disable()
    for name in ("SIGSEGV", "SIGILL", "SIGFPE", "SIGABRT", "SIGBUS", "SIGSYS", "SIGTRAP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    faulthandler.enable(1, all_threads=False)
    _say(STARTED)
    projections.guard()
    progress = Progress(log=partial(_say, LOG), show=partial(_say, PROGRESS))
    try:
        # On a thread, as QGIS runs tools.
        with ThreadPoolExecutor(1) as worker:
            worker.submit(_JOBS[job], progress).result()
    except Exception as error:
        for frame, line in traceback.walk_tb(error.__traceback__):
            _say(LOG, f"in {frame.f_globals.get('__name__')}, line {line}")
        _say(FAILED, _cause(error))
    else:
        _say(PASSED)
