"""The engine's self-test in a Python of its own.

There, a broken library cannot crash QGIS, compiling cannot stall its window, and Cancel is at once.
The compiled kernels reach QGIS through numba's cache.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sdm_engine import Progress, SdmError
from sdm_engine.self_test import self_test

from . import projections
from .interpreter import Interpreter, search_path

_PLUGIN = Path(__file__).parents[2]
_LOG = "sdm-say "
_PROGRESS = "sdm-show "


def run_trial(python: Interpreter, packages: list[Path], progress: Progress) -> None:
    """Test QGIS's own packages together with the folders in `packages`."""
    other_lines: list[str] = []

    def on_line(line: str) -> None:
        if line.startswith(_LOG):
            progress.log(line.removeprefix(_LOG))
        elif line.startswith(_PROGRESS):
            progress.update(float(line.removeprefix(_PROGRESS)))
        elif line:
            other_lines.append(line)

    # A cancelled child cannot tidy up after itself.
    with TemporaryDirectory(prefix="sdm-", ignore_cleanup_errors=True) as scratch:
        variables = {
            "PYTHONPATH": f"{_PLUGIN}{os.pathsep}{search_path(*packages)}",
            "TMPDIR": scratch,
        }
        status = python.run(["-m", "sdm_qgis.dependencies.trial"], progress, on_line, variables)
    if status:
        progress.log("\n".join(other_lines[-40:]))
        raise failed_test(
            other_lines[-1] if other_lines else f"Python stopped with status {status}"
        )


def failed_test(cause: object) -> SdmError:
    return SdmError(
        f"The packages failed their test ({cause}); run the tool 'Install dependencies' with "
        "'Install afresh' ticked, and if that fails too, report its log to the plugin's authors."
    )


if __name__ == "__main__":
    projections.guard()
    self_test(
        Progress(
            log=lambda text: sys.stdout.writelines([f"{_LOG}{text}\n"]),
            show=lambda share: sys.stdout.writelines([f"{_PROGRESS}{share}\n"]),
        )
    )
