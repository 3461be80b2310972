"""Output folders, which keep a record of their files so that no old one passes for new."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import OutputError
from sdm_engine.base.outputs import (
    Outputs,
    PathLike,
    folders_for,
    new_folder,
    safe_names,
    stale_beside,
    unwritable,
)

STATE = ".sdm-study"
RECORD = ".sdm-files.json"

Tables = dict[str, dict[str, list]]
# Each file's size and hash, by its path in the folder.
Files = dict[str, list[int | str]]

# What a GIS keeps beside a map.
_STYLES = ".qml", ".qmd"


def folder_name(species: str) -> str:
    """A species' folder name: safe on any system, and independent of the other species."""
    digest = hashlib.sha256(species.encode()).hexdigest()[:8]
    return f"{safe_names([species[:50]], most_bytes=200)[0]}-{digest}"


@dataclass(frozen=True)
class OutputFolder:
    """One run's files in a folder. They appear together, and replace all of the last run's."""

    path: Path
    outputs: Outputs
    earlier: Files
    _created: ExitStack
    staged: dict[str, Path] = field(default_factory=dict)

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to replace a file that no run wrote."""
        _check_free(self.path, self.earlier, names)

    def is_edited(self, name: str) -> bool:
        path = self.path / name
        return (
            name in self.earlier and path.is_file() and _size_and_hash(path) != self.earlier[name]
        )

    def stage(self, name: str, replace_any: bool = False) -> Path:
        """Stage a file by its path in the folder. The temporary path holds until the run ends."""
        if name not in self.staged:
            self._created.enter_context(folders_for([self.path / name]))
            self.staged[name] = self.outputs.stage(self.path / name)
            self.check_free([] if replace_any else [name])
        return self.staged[name]


@contextmanager
def output_folder(path: PathLike, inputs: Sequence[PathLike] = ()) -> Iterator[OutputFolder]:
    """Fill a folder. The last run's other files then go, unless they are edited or are `inputs`."""
    path = Path(path)
    earlier = _read_record(path / RECORD)["files"]
    with ExitStack() as created, Outputs(inputs) as outputs:
        created.enter_context(folders_for([path / RECORD]))
        record, folder = outputs.stage(path / RECORD), OutputFolder(path, outputs, earlier, created)
        yield folder
        used = {os.path.realpath(item) for item in inputs}
        kept = {k: mark for k, mark in earlier.items() if os.path.realpath(path / k) in used}
        kept |= {name: _size_and_hash(staged) for name, staged in folder.staged.items()}
        # Those that are to go stay on record, in case one cannot be removed now.
        present = {name: mark for name, mark in earlier.items() if (path / name).exists()}
        record.write_text(json.dumps({"files": present | kept}), encoding="utf-8")
    try:
        _remove_replaced(path, earlier, kept)
    except OSError as error:
        raise OutputError(
            f"The new results are written, but {error.filename} is from an earlier run and cannot "
            "be removed; close it, and delete it."
        ) from error


@dataclass(frozen=True)
class StudyFolder:
    """A study's outputs, with a list of the files of each part (a species, tables, analyses).

    Work is done in a scratch folder and published by renaming, so a run can be killed at any time.
    """

    path: Path

    @contextmanager
    def locked(self) -> Iterator[Path]:
        """Keep other runs out, and give a scratch folder. The system frees a killed run's lock."""
        from filelock import FileLock, Timeout

        work = self.path / STATE / "work"
        try:
            work.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(work.with_name("lock"), timeout=0):
                shutil.rmtree(work, ignore_errors=True)
                work.mkdir(exist_ok=True)
                try:
                    yield new_folder(work)
                finally:
                    shutil.rmtree(work, ignore_errors=True)
        except Timeout:
            raise OutputError(
                f"Another run is writing to {self.path}; wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise unwritable([Path(error.filename2 or self.path)], error) from error

    def is_finished(self, part: str, fingerprint: str) -> bool:
        """Whether the part was made from these inputs, and all its files are still whole."""
        entry = self._read_entry(part)
        return entry.get("fingerprint") == fingerprint and all(
            (self.path / name).is_file() and (self.path / name).stat().st_size == size
            for name, (size, _) in entry["files"].items()
        )

    def tables(self, part: str) -> Tables:
        return self._read_entry(part).get("tables") or {}

    def check_free(self, part: str, names: Iterable[str]) -> None:
        """Refuse to replace a file that no run wrote."""
        _check_free(self.path, self._read_entry(part)["files"], names)

    def publish(
        self,
        part: str,
        source: Path,
        under: str = "",
        fingerprint: str | None = None,
        tables: Tables | None = None,
        keep_others: bool = False,
    ) -> None:
        """Move the files of `source` to the subfolder `under`, replacing the part's earlier files.

        Earlier files that nothing replaces are then deleted, unless `keep_others` is set.
        """
        sources = {
            Path(under, path.relative_to(source)).as_posix(): path
            for path in sorted(source.rglob("*"))
            if path.is_file()
        }
        self.check_free(part, sources)
        old = self._read_entry(part)["files"]
        new = {name: _size_and_hash(path) for name, path in sources.items()}
        # Claimed before they are moved, so that a run killed between the two still owns them.
        self._write_entry(part, {"files": old | new}, source)
        for name, path in sources.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, self.path / name)
        kept = old | new if keep_others else new
        _remove_replaced(self.path, old, kept)
        entry = {"files": kept, "fingerprint": fingerprint, "tables": tables}
        self._write_entry(part, entry, source)

    def _read_entry(self, part: str) -> dict[str, Any]:
        return _read_record(self.path / STATE / f"{part}.json")

    def _write_entry(self, part: str, entry: dict[str, Any], scratch: Path) -> None:
        staged = new_folder(scratch) / "entry.json"
        with staged.open("w", encoding="utf-8") as file:
            json.dump(entry, file, default=lambda value: value.tolist())
            file.flush()
            os.fsync(file.fileno())
        os.replace(staged, self.path / STATE / f"{part}.json")


def _read_record(path: Path) -> dict[str, Any]:
    try:
        entry = json.loads(path.read_bytes())
        entry["files"] = {name: [size, mark] for name, (size, mark) in entry["files"].items()}
        if any(Path(name).anchor or ".." in Path(name).parts for name in entry["files"]):
            raise ValueError("a file lies outside the folder")
    except (FileNotFoundError, NotADirectoryError):
        return {"files": {}}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise OutputError(
            f"The record {path} cannot be read; delete it and the files that it was for, or "
            "choose another output folder."
        ) from error
    return entry


def _check_free(folder: Path, recorded: Files, names: Iterable[str]) -> None:
    known = {name.casefold(): folder / name for name in recorded}
    for name in names:
        twin = known.get(name.casefold())
        is_own = name in recorded or (twin and _is_same(twin, folder / name))
        if not is_own and os.path.lexists(folder / name):
            raise OutputError(
                f"{folder / name} is not in the folder's record of its own files; move it, or "
                "choose another output folder."
            )


def _remove_replaced(folder: Path, earlier: Files, kept: Files) -> None:
    """Delete the earlier files that are not kept, unless the user has changed them."""
    folded = {name.casefold(): folder / name for name in kept}
    for name in earlier.keys() - kept.keys():
        path, twin = folder / name, folded.get(name.casefold())
        with suppress(FileNotFoundError):
            # Where letter case does not count, an old name may now be that of a new file.
            if (twin and _is_same(twin, path)) or _size_and_hash(path) != earlier[name]:
                continue
            path.unlink()
            styles = map(path.with_suffix, _STYLES) if path.suffix == ".tif" else ()
            for beside in (*stale_beside(path), *styles):
                beside.unlink(missing_ok=True)


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _size_and_hash(path: Path) -> list[int | str]:
    with path.open("rb") as file:
        return [path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()]
