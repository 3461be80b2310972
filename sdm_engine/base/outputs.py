"""Outputs that appear whole or not at all: written beside the target, then renamed."""

import errno
import os
import platform
import re
import secrets
import shutil
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from sdm_engine.base.errors import OutputError, listing

PathLike = str | os.PathLike[str]

# Statistics, overviews and indexes that a GIS computed describe the file that is being replaced.
_STALE_SUFFIXES = (".aux.xml", ".ovr")
_STALE_OF_SHAPEFILES = (".qix", ".sbn", ".sbx", ".prj")
# Files that are part of the input with the same stem.
_PARTS = {
    ".shp": (".dbf", ".shx", ".prj"),
    ".grd": (".gri",),
    **dict.fromkeys((".asc", ".bil"), (".hdr", ".prj")),
}
_SOURCES = ("SourceFilename", "SourceDataset", "SrcDataSource")
# One tool's output may be another's staged file, or lie in a study's scratch folder.
_HIDDEN = re.compile(r"\.sdm-(partial-[\w-]+[/\\]\d+|study[/\\]work([/\\]tmp\w+)+)[/\\]")
# Unless it is set up for more, Windows takes a longer path for one that does not exist.
_LONGEST_PATH = 247 if os.name == "nt" else None
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)


class Outputs:
    """The files of one run. They replace their targets only if the `with` block succeeds.

    Stage every target before the work starts, so that a bad path is refused at once.
    """

    def __init__(self, inputs: Iterable[PathLike] = ()) -> None:
        self._inputs: set[tuple[int, int] | str] = set()
        self._unexamined = list(inputs)
        self._folders: dict[Path, Path] = {}
        self._scratches: dict[Path, Path] = {}
        self._cleanup = ExitStack()

    def protect(self, path: PathLike) -> None:
        """Add an input, which no output may replace."""
        self._unexamined.append(path)

    def stage(self, target: PathLike) -> Path:
        """Where to write `target` for now. Sidecar files written beside it travel with it."""
        target = Path(os.path.realpath(target))
        try:
            self._check_replaceable(target)
            if target.parent not in self._scratches:
                self._scratches[target.parent] = self._cleanup.enter_context(
                    _scratch(target.parent)
                )
            scratch = self._scratches[target.parent]
            # Only the file system knows which names it allows, and which it takes for the same.
            (scratch / "names" / target.name).touch(exist_ok=False)
            (folder := scratch / str(len(self._folders))).mkdir()
        except FileExistsError:
            raise OutputError(
                f"Two outputs are both named {target}; give each its own file."
            ) from None
        except OSError as error:
            raise unwritable([target], error) from error
        self._folders[target] = folder
        return folder / target.name

    def stage_optional(self, *targets: PathLike | None) -> list[Path | None]:
        """Stage each target that is given. The others give None."""
        return [self.stage(target) if target else None for target in targets]

    def _check_replaceable(self, target: Path) -> None:
        if not target.exists():
            return
        if not target.is_file():
            raise OutputError(f"The output {target} is a folder or a device; give a file name.")
        while self._unexamined:
            path = Path(self._unexamined.pop())
            if os.path.isfile(path) and _identity(path) not in self._inputs:
                self._inputs.add(_identity(path))
                self._unexamined += _parts_of(path)
        if _identity(target) in self._inputs:
            raise OutputError(f"The output {target} is also an input; choose another name.")
        # SQLite would write what is in the old file's log into the new file.
        for log in (Path(f"{target}{suffix}") for suffix in ("-wal", "-journal")):
            if os.path.isfile(log) and log.stat().st_size:
                raise OutputError(
                    f"{target} is being edited or was not closed, as {log.name} shows; close it "
                    "in QGIS (after a crash, open it first), or choose another name."
                )
        # The first fails on a read-only file, and the second on Windows on one that is open.
        target.open("r+b").close()
        os.replace(target, target)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._cleanup:
            if error is None:
                self._commit()
            elif isinstance(error, OSError) and self._folders:
                self.check_room()
                raise unwritable(list(self._folders), error) from error

    def check_room(self) -> None:
        """Refuse files that cannot grow, since a full disk may have cut them short.

        GDAL and QGIS often do not report a write that failed, and seldom say why it did.
        """
        for target, folder in self._folders.items():
            try:
                for path in filter(Path.is_file, folder.iterdir()):
                    size = path.stat().st_size
                    with path.open("ab") as file:
                        file.write(bytes(4096))
                    os.truncate(path, size)
            except OSError as error:
                raise unwritable([target], error) from error

    def _commit(self) -> None:
        """Move the files into place. All targets are checked first: one may have been opened."""
        self.check_room()
        moves: dict[Path, Path] = {}
        try:
            for target, folder in self._folders.items():
                files = {folder / target.name, *folder.iterdir()}
                moves |= {target.with_name(path.name): path for path in sorted(files)}
            for target in moves:
                self._check_replaceable(target)
            with ExitStack() as undo:
                for number, (target, path) in enumerate(moves.items()):
                    _replace(path, target, path.parent.with_name(f"old{number}"), undo)
                undo.pop_all()
            for target in self._folders:
                for path in stale_beside(target):
                    if path not in moves and os.path.lexists(path):
                        path.unlink()
        except OSError as error:
            raise unwritable([target], error) from error


def _replace(path: Path, target: Path, backup: Path, undo: ExitStack) -> None:
    """Replace `target` in one step, so it is never missing, and keep a link to it for `undo`."""
    is_new = not os.path.lexists(target)
    with suppress(OSError):  # some file systems have no links
        os.link(target, backup)
    os.replace(path, target)

    @undo.callback
    def restore() -> None:
        with suppress(OSError):
            target.unlink() if is_new else os.replace(backup, target)


def stale_beside(target: Path) -> list[Path]:
    indexes = _STALE_OF_SHAPEFILES if target.suffix.lower() == ".shp" else ()
    return [*(Path(f"{target}{end}") for end in _STALE_SUFFIXES), *map(target.with_suffix, indexes)]


def _identity(path: Path) -> tuple[int, int] | str:
    """A key that every spelling of a file's path shares. Some network drives have no inodes."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


def _parts_of(path: Path) -> list[Path]:
    """The other files that an input is read from, such as the sources of a virtual raster."""
    if path.suffix.lower() != ".vrt":
        return [path.with_suffix(end) for end in _PARTS.get(path.suffix.lower(), ())]
    from defusedxml import ElementTree

    try:
        items = [item for item in ElementTree.parse(path).iter() if item.tag in _SOURCES]
    except (ElementTree.ParseError, ValueError, OSError):
        return []
    # A source may be a part of a file, as in NETCDF:"climate.nc":tmin.
    texts = [text for item in items for text in (item.text or "").strip().split('"')]
    return [base / text for text in texts for base in (path.resolve().parent, Path())]


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A hidden folder, locked while it is in use. Those that killed runs left are removed."""
    # Not every network drive shares its locks, so a machine judges only its own folders.
    prefix = f".sdm-partial-{zlib.crc32(platform.node().encode()):08x}-"
    for names in parent.glob(f"{prefix}*/names"):
        with suppress(OSError, NotImplementedError):
            with _lock(names.parent):
                names.stat()  # its run may have just ended
            _discard(names.parent)
    folder = new_folder(parent, prefix)
    with ExitStack() as cleanup:
        cleanup.callback(_discard, folder)
        with suppress(OSError, NotImplementedError):  # without locks, nothing is removed either
            cleanup.enter_context(_lock(folder))
        (folder / "names").mkdir()
        yield folder


def _discard(scratch: Path) -> None:
    """Windows keeps a file that is open, so what stays is marked again for the next run."""
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(OSError):
        (scratch / "names").mkdir()


def new_folder(parent: Path, prefix: str = "tmp") -> Path:
    """A folder with a new name, whose files get the permissions that `parent` would give them.

    On Windows, files from `mkdtemp` stay private to their owner after they are moved out, and it
    tries for hours where it may not write (CPython issues 118486 and 66305).
    """
    while True:
        with suppress(FileExistsError):
            (folder := parent.absolute() / f"{prefix}{secrets.token_hex(4)}").mkdir()
            return folder


def _lock(folder: Path) -> Any:
    """A lock on the folder, which the system frees when its process dies."""
    from filelock import FileLock

    return FileLock(folder / "lock", timeout=0, thread_local=False)


def unwritable(targets: list[Path], error: OSError) -> OutputError:
    """The error for a failed write, with the remedy that suits its cause."""
    cause, code = error.strerror or str(error), error.errno
    if code in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY):
        remedy = "close it if it is open in QGIS or elsewhere, or choose a place you may write to"
    elif code == errno.ENOENT and _LONGEST_PATH and len(str(error.filename)) > _LONGEST_PATH:
        remedy = "choose a folder with a shorter path, since Windows limits its length"
    elif code in (errno.ENOENT, errno.ENOTDIR):
        remedy = "choose a folder that exists"
    elif code in (errno.ENAMETOOLONG, errno.EINVAL):
        remedy = "choose a shorter, plainer name"
    else:
        remedy = "make room on that disk, or choose another that has free space"
    message = f"Cannot write {listing(targets, 3)} ({cause.rstrip('.')}); {remedy}."
    return OutputError(_HIDDEN.sub("", message))


@contextmanager
def folders_for(targets: Iterable[Path]) -> Iterator[None]:
    """Create the missing folders, and take them away again if the block fails."""
    with ExitStack() as undo:
        for folder in sorted({parent for target in targets for parent in target.parents}):
            try:
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
            except OSError as error:
                raise OutputError(
                    f"Cannot create the folder {folder} ({error.strerror or error}); choose a "
                    "folder that you may write to."
                ) from error
        yield
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def safe_names(texts: Iterable[str], most_bytes: int = 100) -> list[str]:
    """File names that any system accepts and that differ in more than case, without a suffix.

    A whole name may take 255 bytes, so two of these fit in one.
    """
    taken: set[str] = set()
    names = []
    for text in texts:
        stem = re.sub(r"[^\w-]+", "_", text).strip("_-")[:80] or "unnamed"
        name = stem = stem.encode()[:most_bytes].decode(errors="ignore")
        number = 1
        while _folded(name) in taken or _DEVICE.fullmatch(name):
            name = f"{stem}_{(number := number + 1)}"
        taken.add(_folded(name))
        names.append(name)
    return names


def _folded(name: str) -> str:
    """A key shared by any two names that Windows or macOS takes for one."""
    return unicodedata.normalize("NFD", name.upper().casefold())
