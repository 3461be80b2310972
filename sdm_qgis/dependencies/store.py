"""Where the installed packages are kept, and how Python finds them."""

import importlib
import platform
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from .requirements import release

_NAME = "sdm_packages"
_RENAME_TRIES = 40


class Store:
    """The packages of one profile, for one Python and numpy, since wheels are built for those.

    Each installation is a new numbered folder, because Windows cannot replace a loaded library.
    """

    def __init__(self, profile: str | Path) -> None:
        python = sys.version_info
        numpy = release(np.__version__)
        build = f"py{python[0]}.{python[1]}-numpy{numpy[0]}.{numpy[1]}-{platform.machine().lower()}"
        self.folder = Path(profile).absolute() / _NAME / build

    def installations(self) -> list[Path]:
        """List the installed folders, oldest first."""
        folders = (path for path in self.folder.glob("*") if path.name.isdecimal())
        return sorted(folders, key=lambda path: int(path.name))

    def activate(self) -> None:
        """Put the newest installation last on the path, so that QGIS's own packages always win."""
        deactivate()
        for newest in self.installations()[-1:]:
            sys.path.append(str(newest))
            importlib.invalidate_caches()

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder to fill, which is installed only if the block succeeds. Hold the lock."""
        staged = self.folder / "new"
        earlier = self.installations()
        shutil.rmtree(staged, ignore_errors=True)  # left by a crash
        staged.mkdir()
        try:
            yield staged
            _rename(staged, self.folder / str(int(earlier[-1].name) + 1 if earlier else 1))
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        # A running QGIS may still be using the one before.
        for path in earlier[:-1]:
            shutil.rmtree(path, ignore_errors=True)


def _rename(folder: Path, target: Path) -> None:
    """Rename a folder, and retry while Windows refuses because a virus scanner has a file open."""
    for _ in range(_RENAME_TRIES):
        with suppress(PermissionError):
            folder.rename(target)
            return
        time.sleep(0.25)
    folder.rename(target)


def qgis_path() -> list[str]:
    """QGIS's search path without the installed packages."""
    return [entry for entry in sys.path if Path(entry).parent.parent.name != _NAME]


def deactivate() -> None:
    sys.path[:] = qgis_path()
