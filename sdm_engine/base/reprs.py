"""Short descriptions of results, for a console or a notebook."""

from collections.abc import Sized
from dataclasses import fields
from pathlib import Path
from typing import Any

_LONGEST = 60


def short_repr(result: Any) -> str:
    """A dataclass with its numbers and texts, and only the size of what is bulky."""
    names = [item.name for item in fields(result) if item.repr]
    return repr_of(result, {name: getattr(result, name) for name in names})


def repr_of(result: object, parts: dict[str, Any]) -> str:
    lines = "".join(f"    {name}={_short(value)},\n" for name, value in parts.items())
    return f"{type(result).__name__}(\n{lines})"


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str | Path):
        return repr(str(value))
    if value is None or isinstance(value, int):
        return repr(value)
    if isinstance(shape := getattr(value, "shape", None), tuple):
        return f"<{type(value).__name__} of {' × '.join(map(str, shape))}>"
    if not isinstance(value, Sized):
        return f"<{type(value).__name__}>"
    short = isinstance(value, tuple | list) and all(isinstance(x, str | int) for x in value)
    if short and len(text := repr(value)) <= _LONGEST:
        return text
    return f"<{type(value).__name__} of {len(value):,}>"
