"""The `.sdmz` model file: a zip of `model.json` and `.npy` arrays. Nothing in it is code.

A dataclass is stored as an object of its fields, and read back by the fields' declared types. A
field that is added later needs a default; any other change needs a new version and a migration.
"""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import IO, Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from sdm_engine.base.errors import InputError, OutputError, listing
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.models.model import Model
from sdm_engine.predictors.predictor import Predictor, require
from sdm_engine.predictors.table import FORMS
from sdm_engine.version import VERSION

ModelLike = Model | PathLike

FORMAT = "sdmz"
FORMAT_VERSION = 1
MOST_BYTES = 4 * 2**30

_INDEX = "model.json"
_MOST_INDEX_BYTES = 256 * 2**20
# Each takes some 100 bytes once parsed, however short it is as text.
_MOST_INDEX_VALUES = 10_000_000
_MOST_DEPTH = 60
_PIECE_BYTES = 2**24
_DAMAGE = (
    InputError,
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    OverflowError,
    RuntimeError,
    OSError,
    zipfile.BadZipFile,
    zlib.error,
)

_hints = cache(get_type_hints)


def save_model(model: Model, path: PathLike) -> None:
    if not isinstance(model, Model):
        raise InputError(f"Cannot save a {type(model).__name__}; give a Model, and then a path.")
    with Outputs() as outputs:
        write_model(model, outputs.stage(path))


def refuse_to_store(classifiers: Sequence[str]) -> None:
    """Refuse to save a model if it has any of the user's own classifiers, which these name."""
    if classifiers:
        raise OutputError(
            f"A model with a scikit-learn classifier ({listing(classifiers)}) cannot be saved, "
            "because model files hold no code. Use the model in this Python session with no output "
            "file, or fit built-in algorithms such as 'svm', 'rf' and 'brt'."
        )


def write_model(model: Model, path: Path) -> None:
    """Write straight to `path`, for callers that have staged it."""
    refuse_to_store([member.label for member in model.members if member.unstorable])
    entries: dict[str, bytes] = {}
    index = {"format": FORMAT, "version": FORMAT_VERSION, "model": _encode(model, entries)}
    entries[_INDEX] = json.dumps(index, indent=1, allow_nan=False).encode()
    if _is_too_large(sum(map(len, entries.values())), len(entries[_INDEX]), entries[_INDEX]):
        raise OutputError(
            f"The model is too large for {path.name} to open again (the limit is "
            f"{MOST_BYTES // 2**30} GiB unpacked); use fewer members, trees or rows."
        )
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            # A ZipInfo has a fixed date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def load_model(path: PathLike) -> Model:
    """Read and check a model file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Cannot load a model from a {type(path).__name__}; give its file's path.")
    path = Path(path)
    if not os.path.isfile(path):
        raise InputError(f"There is no model file {path}; check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            entries = _Entries(archive)
            index = entries.index()
            if index["format"] != FORMAT:
                raise ValueError("another format")
            if index["version"] <= FORMAT_VERSION:
                model = _decode(index["model"], Model, entries)
                _check(model)
                return model
    except _DAMAGE as error:
        raise InputError(
            f"{path.name} is damaged or is not a model file ({str(error)[:100].rstrip('.')}); "
            "restore it from a copy, or fit the model again."
        ) from error
    raise InputError(
        f"{path.name} was saved by a release newer than {VERSION}; upgrade to open it."
    )


def _check(model: Model) -> None:
    """Run the model's own checks, and those that only a changed file can fail."""
    model.check()
    held, n_variables = model.held_out, len(model.sample.variables)
    require(all(len(member.variables) <= n_variables for member in model.members), "members")
    if (points := model.sample.points) is not None:
        require(len(points.x) > 0 and not (np.abs([points.x, points.y]) > 1e100).any(), "places")
    require(not (np.isinf(held.members).any() or np.isinf(held.consensus).any()), "held-out scores")


def _is_too_large(size: int, index_size: int, index: bytes = b"") -> bool:
    values = sum(map(index.count, (b",", b"[", b"{")))
    return size > MOST_BYTES or index_size > _MOST_INDEX_BYTES or values > _MOST_INDEX_VALUES


class _Entries:
    """A zip's entries. Each is unpacked once and only to its stated size, which bounds memory."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unread = {item.filename: item for item in archive.infolist()}

    def _take(self, name: str) -> zipfile.ZipInfo:
        entry = self._unread.pop(name)
        # zipfile cannot unpack the other methods piece by piece.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("another compression")
        return entry

    def index(self) -> Any:
        size = sum(item.file_size for item in self._unread.values())
        entry = self._take(_INDEX)
        if not _is_too_large(size, entry.file_size):
            with self._archive.open(entry) as stream:
                text = stream.read(entry.file_size)
            if not _is_too_large(size, len(text), text):
                return json.loads(text)
        raise ValueError("too large when unpacked")

    def array(self, name: str, dtype: type) -> np.ndarray:
        with self._archive.open(entry := self._take(name)) as stream:
            return _array(stream, entry.file_size, dtype)


def _encode(value: Any, entries: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        name, buffer = f"{len(entries)}.npy", io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        entries[name] = buffer.getvalue()
        return name
    if is_dataclass(value):
        form: dict[str, Any] = {"form": value.form} if isinstance(value, Predictor) else {}
        stored = (item.name for item in fields(value) if item.metadata.get("stored", True))
        return form | {name: _encode(getattr(value, name), entries) for name in stored}
    if isinstance(value, tuple):
        return [_encode(item, entries) for item in value]
    if isinstance(value, dict):
        return {key: _encode(item, entries) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(float(value))}
    return value.item() if isinstance(value, np.generic) else value


def _decode(data: Any, kind: Any, entries: _Entries, depth: int = 0) -> Any:
    if (depth := depth + 1) > _MOST_DEPTH:
        raise ValueError("nested too deeply")
    if type(data) is int and data.bit_length() > 64:
        raise ValueError("a number is too large")
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if type(data) is str and str in parts:
            return _decode(data, str, entries, depth)
        if type(data) in parts or (type(data) is int and float in parts):
            return data
        return _decode(data, float if float in parts else parts[0], entries, depth)
    if dtype := _dtype_of(kind):
        return entries.array(_expect(data, str), dtype)
    if origin is tuple:
        return tuple(_decode(item, parts[0], entries, depth) for item in _expect(data, list))
    if origin is dict:
        return {
            _decode(key, str, entries, depth): _decode(item, parts[1], entries, depth)
            for key, item in _expect(data, dict).items()
        }
    if isinstance(kind, type) and issubclass(kind, Predictor):
        data, declared = dict(_expect(data, dict)), kind
        if not issubclass(kind := FORMS[data.pop("form")], declared):
            raise TypeError(f"expected the form {declared.form}")
    if isinstance(kind, type) and is_dataclass(kind):
        hints, stored = _hints(kind), _expect(data, dict)
        return kind(**{k: _decode(item, hints[k], entries, depth) for k, item in stored.items()})
    if kind is float:
        return float(data["number"] if isinstance(data, dict) else _expect(data, int, float))
    if kind is str:
        # JSON can hold half a character, which no library takes.
        return _expect(data, str).encode(errors="replace").decode()
    return _expect(data, kind)


def _dtype_of(kind: Any) -> Any:
    """The scalar type of an `NDArray`, which numpy's releases spell in two ways."""
    origin = get_origin(kind)
    if origin is np.ndarray:
        return get_args(get_args(kind)[1])[0]
    return get_args(kind)[0] if getattr(origin, "__name__", "") == "NDArray" else None


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds:
        raise TypeError(f"expected {kinds[0].__name__}, found {type(data).__name__}")
    return data


def _array(stream: IO[bytes], size: int, dtype: type) -> np.ndarray:
    """Read a `.npy` entry, but only if its header agrees with the entry's `size` in bytes."""
    np.lib.format.read_magic(stream)
    try:
        shape, fortran, stored = np.lib.format.read_array_header_1_0(stream)
    except Exception as error:  # numpy's header parser lets several kinds of error through
        raise ValueError("unreadable array") from error
    if stored != dtype or fortran or not shape:
        raise TypeError(f"expected an array of {np.dtype(dtype)}, found {stored}")
    if math.prod(shape) * stored.itemsize != size - stream.tell():
        raise ValueError("an array of the wrong size")
    array = np.empty(shape, stored)
    flat = array.reshape(-1).view(np.uint8)
    for start in range(0, len(flat), _PIECE_BYTES):
        piece = flat[start : start + _PIECE_BYTES]
        piece[:] = np.frombuffer(stream.read(len(piece)), np.uint8).reshape(piece.shape)
    return array


def as_model(source: ModelLike) -> Model:
    return source if isinstance(source, Model) else load_model(source)
