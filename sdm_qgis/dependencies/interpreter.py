"""Running QGIS's Python as a separate program, with no console window and a prompt Cancel."""

import os
import platform

# Only QGIS and its own Python are run, and never through a shell.
import subprocess  # nosec B404
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from sdm_engine import Progress

from .store import qgis_path

_CANCEL_POLL_SECONDS = 0.1
_IDENTIFY = "import platform, sys; print(sys.version_info[:2], platform.machine())"


@dataclass(frozen=True)
class Interpreter:
    program: Path
    # What a trial runs if this does not start.
    fallback: "Interpreter | None" = None

    def run_script(
        self,
        script: Path,
        progress: Progress,
        on_line: Callable[[str], None],
        variables: Mapping[str, str],
    ) -> int:
        return self.run([script], progress, on_line, variables)

    def run(
        self,
        arguments: Sequence[str | Path],
        progress: Progress,
        on_line: Callable[[str], None],
        variables: Mapping[str, str] | None = None,
    ) -> int:
        """Run Python, pass each line that it prints to `on_line`, and give its exit status.

        It sees the packages that QGIS has by itself.
        """
        progress.check()
        settings = {
            "PYTHONPATH": search_path(),
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
            "PYTHONSAFEPATH": "1",
        }
        with subprocess.Popen(  # nosec B603
            [self.program, *arguments],
            env={**os.environ, **settings, **(variables or {})},
            # QGIS on Windows has no standard streams to inherit.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        ) as child:
            lines: SimpleQueue[str | None] = SimpleQueue()

            def read() -> None:
                for line in child.stdout or ():
                    lines.put(line.rstrip())
                lines.put(None)

            reader = Thread(target=read, daemon=True)
            reader.start()
            try:
                while (line := _next_line(lines, progress)) is not None:
                    on_line(line)
            except BaseException:
                child.kill()
                reader.join(1)
                raise
        return child.returncode


def _next_line(lines: "SimpleQueue[str | None]", progress: Progress) -> str | None:
    while True:
        progress.check()
        try:
            return lines.get(timeout=_CANCEL_POLL_SECONDS)
        except Empty:
            continue


def search_path(*more: Path) -> str:
    return os.pathsep.join([*filter(os.path.isabs, qgis_path()), *map(str, more)])


def candidates(prefix: Path, executable: Path) -> Iterator[Path]:
    """Where each system keeps QGIS's Python. On Windows and macOS `executable` is QGIS itself."""
    version = f"python{sys.version_info[0]}.{sys.version_info[1]}"
    for folder in (prefix, prefix / "bin", executable.parent, executable.parent / "bin"):
        for name in ("python.exe", "python3.exe", version, "python3", "python"):
            if folder.is_absolute() and (folder / name).is_file():
                yield folder / name


def find_interpreter(progress: Progress) -> Interpreter | None:
    """The first candidate that starts and is of the same version and processor as this Python."""
    for program in candidates(Path(sys.prefix), Path(sys.executable or "")):
        lines: list[str] = []
        try:
            Interpreter(program).run(["-c", _IDENTIFY], progress, lines.append)
        except OSError:
            continue
        if f"{sys.version_info[:2]} {platform.machine()}" in lines:
            return Interpreter(program)
    return None
