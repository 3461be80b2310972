"""Testing the packages in a child process.

There, a broken library cannot crash QGIS, compiling cannot stall its window, and Cancel is at once.
The compiled kernels reach QGIS through numba's cache.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sdm_engine import Cancelled, Progress, SdmError

from .interpreter import Interpreter, search_path
from .trial_jobs import FAILED, LOG, PASSED, PROGRESS, STARTED

_PLUGIN = Path(__file__).parents[2]
# A QGIS that takes longer is waiting at a dialog.
_LONGEST_START_SECONDS = 180
_KILLED = -9
# However it ends, a second QGIS must not go on to open its window.
_SCRIPT = """import os, sys
try:
    sys.path[:] = {path!a}
    from sdm_qgis.dependencies.trial_jobs import main
    main({job!a})
except BaseException:
    sys.excepthook(*sys.exc_info())
    sys.stderr.flush()
finally:
    os._exit(0)
"""


def run_trial(
    program: Interpreter, packages: list[Path], progress: Progress, job: str = "everything"
) -> None:
    """Test QGIS's own packages together with the folders in `packages`, or raise an `SdmError`."""
    answers = _Answers(progress)
    status = _run(program, packages, job, answers)
    if answers.passed:
        return
    progress.log("\n".join(answers.other_lines[-40:]))
    if answers.started:
        raise failed_test(answers.cause or f"the test stopped with status {status}", status)
    if program.fallback is None:
        raise SdmError(
            f"{program.program.name} did not start, so the packages could not be tested outside "
            "this QGIS; restart QGIS and try again, and if that fails too, report it with the file "
            "from the tool 'Write a diagnostic'."
        )
    run_trial(program.fallback, packages, progress, job)


class _Answers:
    """Sorts what the child prints."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.started = False
        self.passed = False
        self.cause = ""
        self.other_lines: list[str] = []

    def take(self, line: str) -> None:
        if line == STARTED:
            self.started = True
        elif line == PASSED:
            self.passed = True
        elif line.startswith(FAILED):
            self.cause = line.removeprefix(FAILED)
        elif line.startswith(LOG):
            self.progress.log(line.removeprefix(LOG))
        elif line.startswith(PROGRESS):
            self.progress.update(float(line.removeprefix(PROGRESS)))
        elif line:
            self.other_lines.append(line)


def _run(program: Interpreter, packages: list[Path], job: str, answers: _Answers) -> int | None:
    """Give the child's exit status, or None if it could not be run or never started."""
    progress = answers.progress
    deadline = time.monotonic() + _LONGEST_START_SECONDS

    def should_stop() -> bool:
        return progress.cancelled() or (not answers.started and time.monotonic() > deadline)

    path = [str(_PLUGIN), *search_path(*packages).split(os.pathsep)]
    # A cancelled child cannot tidy up after itself.
    with TemporaryDirectory(prefix="sdm-", ignore_cleanup_errors=True) as scratch:
        script = Path(scratch, "trial.py")
        script.write_text(_SCRIPT.format(path=path, job=job), encoding="ascii")
        try:
            watched = replace(progress, cancelled=should_stop)
            return program.run_script(script, watched, answers.take, {"TMPDIR": scratch})
        except Cancelled:
            progress.check()
        except OSError as error:
            answers.other_lines.append(str(error))
    return None


def failed_test(cause: object, status: int | None = None) -> SdmError:
    if "different Team IDs" in str(cause):
        return SdmError(
            "macOS does not let this program load packages from PyPI (different Team IDs); run "
            "the tool in QGIS's window, or if you did, use QGIS from conda-forge."
        )
    if sys.platform == "darwin" and status == _KILLED:
        return SdmError(
            "macOS ended the test, as it does when a program's signature forbids the compiled "
            "code that the plugin needs; use QGIS from conda-forge. This QGIS is not affected."
        )
    return SdmError(
        f"The packages failed their test ({cause}); run the tool 'Install dependencies' with "
        "'Install afresh' ticked, and if that fails too, report it with the file from the tool "
        "'Write a diagnostic'."
    )
