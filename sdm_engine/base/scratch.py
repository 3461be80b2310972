"""A folder for files that stand for objects in memory. It lasts until Python ends."""

import tempfile
from functools import cache
from pathlib import Path


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sdm", ignore_cleanup_errors=True)


def scratch_path(name: str) -> Path:
    return Path(_folder().name, name)


def new_scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_folder().name))
