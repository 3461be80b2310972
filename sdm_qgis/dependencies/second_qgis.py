"""QGIS's main program as a child process, for a trial under the conditions of the real work.

macOS decides by a program's signature which libraries and compiled code it may run, and QGIS's
separate Python is signed more strictly than QGIS. On Linux, numba can crash only once QGIS has
loaded its own libraries (qgis/QGIS#63594). So Python alone would give the wrong answer on both.
"""

import plistlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from qgis.core import QgsApplication

from sdm_engine import Progress

from .interpreter import Interpreter

# The child has no use for the network.
_SETTINGS = r"""[fonts]
downloadMissingFonts=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
"""


class SecondQgis(Interpreter):
    def run_script(
        self,
        script: Path,
        progress: Progress,
        on_line: Callable[[str], None],
        variables: Mapping[str, str],
    ) -> int:
        """Run a script before QGIS shows its window, in an empty profile beside the script."""
        settings = script.with_name("settings.ini")
        settings.write_text(_SETTINGS, encoding="ascii")
        arguments: list[str | Path] = ["--nologo", "--noversioncheck", "--noplugins"]
        # A new profile named 'default' would offer to import older settings.
        arguments += ["--profiles-path", script.parent, "--profile", "trial"]
        arguments += ["--globalsettingsfile", settings, "--authdbdirectory", script.parent]
        return self.run(arguments, progress, on_line, {**variables, "PYQGIS_STARTUP": str(script)})


def has_window() -> bool:
    """Whether this is QGIS's main program, which may hold unsaved work."""
    return QgsApplication.platform() == "desktop"


def trial_program(python: Interpreter | None) -> Interpreter | None:
    """The program whose trial says most about this QGIS."""
    running = Path(QgsApplication.applicationFilePath())
    if sys.platform == "darwin":
        if has_window():
            return SecondQgis(running)
        main = _main_program_of_bundle(running)
        if main and QgsApplication.platform() == "qgis_process":
            return SecondQgis(main, python)
    # On Windows nothing is known to set QGIS apart from its Python.
    elif has_window() and not (sys.platform == "win32" and python):
        return SecondQgis(running, python)
    return python


def _main_program_of_bundle(running: Path) -> Path | None:
    for folder in running.parents:
        if (about := folder / "Info.plist").is_file():
            return folder / "MacOS" / plistlib.loads(about.read_bytes())["CFBundleExecutable"]
    return None
