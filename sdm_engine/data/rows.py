"""Result tables as rows and as columns, without the wait for pandas to load."""

from collections.abc import Mapping, Sequence
from typing import Any

Row = dict[str, Any]


def columns_of(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """Turn rows into columns, in order of first appearance. A missing cell is None."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def rows_of(columns: Mapping[str, Sequence[Any]]) -> list[Row]:
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
