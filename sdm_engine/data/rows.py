"""Result tables as rows and as columns, which need no pandas, and as DataFrames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Result = TypeVar("Result", bound=Any)


def columns_of(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """Turn rows into columns, in order of first appearance. A missing cell is None."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def rows_of(columns: Mapping[str, Sequence[Any]]) -> list[Row]:
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def frame_of_table(table: Mapping[str, Any] | Sequence[Row], like: object = None) -> "pd.DataFrame":
    """Columns or rows as a DataFrame. It has the index of `like`, if that is a DataFrame too."""
    import pandas as pd

    return pd.DataFrame(table, index=like.index if isinstance(like, pd.DataFrame) else None)


def with_frames(result: Result, *tables: str) -> Result:
    """A dataclass with some of its fields turned into DataFrames, once the reports are written."""
    return replace(result, **{name: frame_of_table(getattr(result, name)) for name in tables})
