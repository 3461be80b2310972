"""ESRI ASCII grids with words among their numbers, such as `-nan(ind)`, which GDAL reads as 0."""

import os
import re
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

_HEADER = re.compile(
    rb"(?:\s*(?:n(?:cols|rows)|[xy]llc\w+|cellsize|d[xy])\s+\S+)*(?:\s*nodata_value)?", re.I
)
_NUMERALS = b"0123456789+-.,eE \t\r\n"
_WORD = re.compile(rb"(?<!\S)[-+.,\deE]*[^-+.,\deE\s]\S*")
# Values as large as this are nodata in every raster.
_NODATA = b"-3.4e38"
_CHUNK_BYTES = 2**22


def with_numbers_only(path: str) -> str:
    """The path of the grid, or of a temporary copy that has nodata in place of each word."""
    if not os.path.isfile(path):
        return path
    status = os.stat(path)
    folder = _mended(path, status.st_mtime_ns, status.st_size)
    return os.path.join(folder.name, os.path.basename(path)) if folder else path


@cache
def _mended(path: str, *_version: int) -> tempfile.TemporaryDirectory[str] | None:
    with open(path, "rb") as file:
        _header(file)
        chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
        if not any(chunk.translate(None, _NUMERALS) for chunk in chunks):
            return None
        folder = tempfile.TemporaryDirectory(prefix="sdm", ignore_cleanup_errors=True)
        with open(Path(folder.name, Path(path).name), "wb") as copy:
            copy.write(_header(file))
            copy.writelines(_WORD.sub(_NODATA, line) for line in file)
    for sidecar in (Path(path).with_suffix(".prj"), Path(f"{path}.aux.xml")):
        if sidecar.is_file():
            shutil.copyfile(sidecar, Path(folder.name, sidecar.name))
    return folder


def _header(file: BinaryIO) -> bytes:
    """Read up to the nodata value, which can be a word too."""
    file.seek(0)
    match = _HEADER.match(file.read(1024))
    file.seek(0)
    return file.read(match.end() if match else 0)
