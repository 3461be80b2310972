"""Tables of records, whatever they came from, and their columns as numbers."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.reprs import short_repr
from sdm_engine.data.geodesy import Points
from sdm_engine.data.rows import frame_of_table

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 10_000_000
MOST_CELLS = 300_000_000
FORMULA_SIGNS = ("=", "+", "-", "@")

# Usual names of a column, as `names.plain` gives them. An earlier group wins over a later one.
Usual = tuple[tuple[str, ...], ...]

_MISSING = ["\\n", "", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "<na>"]
_COMMA_DECIMAL = re.compile(r"[-+−]?[\d.\s]*\d,\d+([eE][-+]?\d+)?")
_POINT_DECIMAL = re.compile(r"[-+−]?[\d,\s]*\.\d+([eE][-+]?\d+)?")
# One mark before three digits may separate thousands, so it proves nothing.
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
# Codes such as 007, ids too long for a float, words and dates.
_NOT_A_QUANTITY = re.compile(r"^[-+]?(0\d|\d{16})|[a-df-zA-DF-Z_:/]|\d-")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_LONGEST_LABEL = 500
_SAMPLE_ROWS = 1000


def check_size(name: str, rows: int, columns: int = 1) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} is over the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells; split it by "
            "species or region, or remove columns."
        )


@dataclass(frozen=True, eq=False)
class Shapes:
    """A polygon for each row, as well-known binary or None."""

    wkb: np.ndarray
    crs: str | None


@dataclass(frozen=True, eq=False)
class Table:
    """A data frame whose index holds the row numbers that the user sees.

    `geometry` is set for a point layer and `shapes` for polygons. `separator` is set for a text
    file, and `unread` names the columns of a large download that were passed over.
    """

    name: str
    frame: "pd.DataFrame"
    geometry: Points | None = None
    separator: str = ""
    path: str = ""
    shapes: Shapes | None = None
    unread: tuple[str, ...] = ()
    decimals: str | None = None

    __repr__ = short_repr

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    @property
    def rows(self) -> Integers:
        return self.frame.index.to_numpy(np.int64)

    def take(self, rows: Flags | Integers) -> "Table":
        geometry = None if self.geometry is None else self.geometry.take(rows)
        shapes = self.shapes and Shapes(self.shapes.wkb[rows], self.shapes.crs)
        return self._part(frame=self.frame.iloc[rows], geometry=geometry, shapes=shapes)

    def to_frame(self) -> "pd.DataFrame":
        """The columns as numbers where they hold them; a GeoDataFrame if the rows have shapes."""
        frame = frame_of_table(self.as_columns({})).set_axis(self.rows)
        if (points := self.geometry) is None and self.shapes is None:
            return frame
        import geopandas

        if self.shapes is not None:
            shapes = geopandas.array.from_wkb(self.shapes.wkb, self.shapes.crs)
        elif points is not None:
            shapes = geopandas.points_from_xy(points.x, points.y, crs=points.crs)
        return geopandas.GeoDataFrame(frame, geometry=shapes)

    def only(self, columns: Sequence[int]) -> "Table":
        return self._part(frame=self.frame.iloc[:, list(columns)])

    def _part(self, **changes: Any) -> "Table":
        """Copy some rows or columns, keeping the decimal mark, which they alone may not show."""
        return replace(self, decimals=self._decimal_mark, **changes)

    def find(self, named: str, groups: Usual, role: str) -> int | None:
        """The column that was named, or else the one with a usual name, if any."""
        if named:
            return self.position(named)
        for group in groups:
            matches = names.positions_named(group, self.columns)
            if len(matches) > 1:
                raise InputError(
                    f"Several columns of {self.name} could hold the {role} "
                    f"({listing(self.columns[index] for index in matches)}); say which one does."
                )
            if matches:
                return matches[0]
        return None

    def position(self, name: str, remedy: str = "") -> int:
        if name in self.unread:
            remedy = "it is not read from a download this large, so save it with fewer columns"
        return names.require(name, self.columns, f"the columns of {self.name}", remedy)

    def texts(self, column: int) -> "pd.Series":
        """A column as trimmed text, empty where a value is missing."""
        import pandas as pd

        codes, texts = self.distinct(column)
        return pd.Series(np.array(texts, object)[codes], self.frame.index, "string")

    def distinct(self, column: int) -> tuple[Integers, list[str]]:
        """Each row's code, and the texts that the codes index, to work on each value only once."""
        import pandas as pd

        codes, values = pd.factorize(self.frame.iloc[:, column].to_numpy(object))
        texts = [unguarded(as_seen(str(value))) for value in values]
        texts += [""] * bool((codes < 0).any())
        texts = ["" if len(text) < 5 and text.lower() in _MISSING else text for text in texts]
        return np.where(codes < 0, len(values), codes).astype(np.int64), texts

    def numbers(self, column: int, remedy: str = "correct or empty that cell") -> Floats:
        """A column as numbers, NaN where a value is missing. Anything else is an error."""
        numbers, unread = self.parsed(column)
        if unread.any():
            raise InputError(f"{self.cell(column, unread)}, which is not a number; {remedy}.")
        return numbers

    def parsed(self, column: int) -> tuple[Floats, Flags]:
        """A column's numbers, and the rows that hold something else."""
        import pandas as pd

        if pd.api.types.is_numeric_dtype(self.frame.iloc[:, column]):
            numbers = self.frame.iloc[:, column].to_numpy(np.float64, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan), np.zeros(len(self), bool)
        if self._decimal_mark != ",":
            # Most columns hold only plain numbers and empty cells, which need no work on text.
            cells = self.frame.iloc[:, column].to_numpy(object, na_value="")
            with suppress(ValueError, TypeError):
                numbers = np.where(cells == "", np.nan, cells).astype(np.float64)
                if not np.isinf(numbers).any():
                    return numbers, np.zeros(len(self), bool)
        texts = self.texts(column)
        numbers = _to_numbers(texts)
        filled = (texts != "").to_numpy(bool)
        if self._decimal_mark == "," or (np.isnan(numbers) & filled).any():
            numbers = _to_numbers(self._in_plain_notation(column, texts))
        return numbers, np.isnan(numbers) & filled

    def typed(self, column: int) -> np.ndarray:
        """A column as whole numbers, numbers or text, whichever loses nothing."""
        original = self.frame.iloc[:, column].to_numpy()
        if original.dtype.kind in "if":
            return original
        original = self.frame.iloc[:, column].to_numpy(object, na_value=None)
        texts = [text for text in self.distinct(column)[1] if text]
        if not texts or any(map(_NOT_A_QUANTITY.search, texts)):
            return original
        try:
            numbers, unread = self.parsed(column)
        except InputError:
            return original
        if unread.any():
            return original
        whole = not np.isnan(numbers).any() and all(t.lstrip("-").isdigit() for t in texts)
        return numbers.astype(np.int64) if whole else numbers

    def as_columns(
        self, added: Mapping[str, Any], reserved: Iterable[str] = ()
    ) -> dict[str, np.ndarray]:
        """The `typed` columns and some more, under names that differ, ready to be written."""
        taken = set(reserved)
        columns = {
            unused(name, taken): self.typed(index) for index, name in enumerate(self.columns)
        }
        return columns | {unused(name, taken): np.asarray(values) for name, values in added.items()}

    def _in_plain_notation(self, column: int, texts: "pd.Series") -> "pd.Series":
        texts = texts.str.replace("−", "-")
        unsure = texts.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").to_numpy(bool)
        if not self._decimal_mark and unsure.any():
            raise InputError(
                f"{self.cell(column, unsure)}, where the comma may mark decimals or thousands; "
                "save the numbers with a decimal point and no thousands separator."
            )
        group = "[" + ("." if self._decimal_mark == "," else ",") + " \u00a0\u202f'’]"
        grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([.,]\d+)?")
        if self._decimal_mark == "," and not texts.str.contains(",").any():
            # A column pasted from elsewhere keeps its decimal points.
            pointed = texts.str.contains(".", regex=False)
            if (pointed & ~grouped).any():
                return texts
        texts = texts.mask(grouped, texts.str.replace(group, "", regex=True))
        return texts.str.replace(",", ".") if self._decimal_mark == "," else texts

    @cached_property
    def _decimal_mark(self) -> str:
        """The mark that most of the table's numbers use, or nothing if they do not show it."""
        if self.decimals is not None:
            return self.decimals
        head = self.frame.head(_SAMPLE_ROWS).to_numpy().ravel()
        cells = [cell.strip() for cell in head if isinstance(cell, str)]
        unambiguous = [cell for cell in cells if not _EITHER.fullmatch(cell)]
        for evidence in (unambiguous, cells if self.separator == ";" else []):
            commas = sum(bool(_COMMA_DECIMAL.fullmatch(cell)) for cell in evidence)
            points = sum(bool(_POINT_DECIMAL.fullmatch(cell)) for cell in evidence)
            if commas or points:
                return "," if commas > points else "."
        return ""

    def cell(self, column: int, rows: Flags) -> str:
        """Say where the first of these cells is and what it holds, to begin a message."""
        first = int(np.argmax(rows))
        value = str(self.frame.iloc[first, column])[:60]
        place = f"Row {self.rows[first]} of {self.name} has '{value}' in '{self.columns[column]}'"
        others = self.rows[rows][1:]
        return f"{place} (see also row {listing(others, 20)})" if others.size else place


def check_has_records(table: Table) -> None:
    if not len(table):
        raise InputError(f"{table.name} has no records; check the file, its filter or selection.")


def frame_of(
    labels: Sequence[str], parts: list[list[np.ndarray]], rows: Integers
) -> "pd.DataFrame":
    """Join the parts of each column, emptying their lists so that no column is held twice."""
    import pandas as pd

    index, columns = pd.Index(rows), {}
    for place, column in enumerate(parts):
        joined = np.concatenate(column or [np.empty(0, object)])
        columns[place] = pd.Series(joined, index, joined.dtype, copy=False)
        column.clear()
    # pandas warns on adding to a frame of 100 separate arrays; a copy unites them.
    frame = pd.DataFrame(columns, index, copy=len(labels) > 50)
    frame.columns = list(labels)
    return frame


def as_seen(text: str) -> str:
    """One spelling for texts that look the same: composed accents and single, plain spaces."""
    if len(text) > _LONGEST_LABEL:
        return text.strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def unguarded(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running the text as a formula."""
    return text[1:] if text[:1] == "'" and text[1:].lstrip().startswith(FORMULA_SIGNS) else text


def unused(name: str, taken: set[str]) -> str:
    """Number the name until it is not in `taken`, ignoring case as many formats do, and add it."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    free = next(text for text in (name, *numbered) if text.lower() not in taken)
    taken.add(free.lower())
    return free


def _to_numbers(texts: "pd.Series") -> Floats:
    import pandas as pd

    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64, na_value=np.nan, copy=True)
    # Python rounds the last digit correctly, so a number is the same however it was spelt.
    read = np.isfinite(numbers)
    with suppress(ValueError):
        numbers[read] = texts.to_numpy(object)[read].astype(np.float64)
    return np.where(np.isfinite(numbers), numbers, np.nan)
