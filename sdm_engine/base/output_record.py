"""A study's output folder, and the record of what was written there.

Work is done in a scratch folder and published by renaming, so a run can be killed at any moment.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import OutputError
from sdm_engine.base.outputs import new_folder, safe_names, unwritable

STATE = ".sdm-study"

Tables = dict[str, dict[str, list]]


def folder_name(species: str) -> str:
    """A species' folder name: safe on any system, and independent of the other species."""
    digest = hashlib.sha256(species.encode()).hexdigest()[:8]
    return f"{safe_names([species[:50]], most_bytes=200)[0]}-{digest}"


@dataclass(frozen=True)
class StudyFolder:
    """A study's outputs, with a list of the files of each part (a species, tables, analyses)."""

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
        recorded = self._read_entry(part)["files"]
        for name in names:
            if name not in recorded and os.path.lexists(self.path / name):
                raise OutputError(
                    f"{self.path / name} is not in this study's record of its own files; move it, "
                    "or choose another output folder."
                )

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
        folded = {name.casefold(): self.path / name for name in new}
        for name in old.keys() - kept.keys():
            with suppress(FileNotFoundError):
                # Where letter case does not count, an old name may now be that of a new file.
                twin = folded.get(name.casefold())
                is_new = twin is not None and twin.samefile(self.path / name)
                if not is_new and _size_and_hash(self.path / name) == old[name]:
                    (self.path / name).unlink()
        entry = {"files": kept, "fingerprint": fingerprint, "tables": tables}
        self._write_entry(part, entry, source)

    def _read_entry(self, part: str) -> dict[str, Any]:
        path = self.path / STATE / f"{part}.json"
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

    def _write_entry(self, part: str, entry: dict[str, Any], scratch: Path) -> None:
        staged = new_folder(scratch) / "entry.json"
        with staged.open("w", encoding="utf-8") as file:
            json.dump(entry, file, default=lambda value: value.tolist())
            file.flush()
            os.fsync(file.fileno())
        os.replace(staged, self.path / STATE / f"{part}.json")


def _size_and_hash(path: Path) -> list[int | str]:
    with path.open("rb") as file:
        return [path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()]
