"""Reading and writing tables, as people, spreadsheets and data portals save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Union

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data import archives, vectors
from sdm_engine.data.archives import Layout
from sdm_engine.data.tables import FORMULA_SIGNS, Table, check_size, frame_of, unguarded

if TYPE_CHECKING:
    import pandas as pd

TableLike = Union[Table, "pd.DataFrame", PathLike]

SUFFIXES = (*archives.TEXTS, *archives.WORKBOOKS, ".zip")
# A workbook's sheet is named as a layer is.
SHEET = vectors.LAYER
# From a portal's download with more rows, only the columns that modelling uses are read.
LARGE_ROWS = 100_000
# Of a study file or a .lambdas file.
MOST_TEXT_BYTES = 5 * 2**20

_SEPARATORS = ("\t", ";", "|", ",", " ")
# Tried in this order, unless the file starts with a byte-order mark.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[-+−]?[\d.,\s]*\d")
_CHUNK_CELLS = 1_000_000
_WRITTEN_ROWS = 1000
_UNQUOTED = {"gbifid", "globaluniqueidentifier"}
_PORTALS = {*_UNQUOTED, "basisofrecord", "qualitygrade", "samplingeventidentifier", "datasetkey"}
_PORTAL_COLUMNS = 30
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale):?", re.IGNORECASE)
_USEFUL = re.compile(
    "gbifid|id|globaluniqueidentifier|datasetkey|license|species|scientificname|countrycode|"
    "(decimal)?(lat|long)itude|coordinateuncertaintyinmeters|(public)?positionalaccuracy|"
    "occurrencestatus|individualcount|observationcount|basisofrecord|qualitygrade|"
    "captivecultivated|eventdate|observedon|observationdate|year|month|samplingeventidentifier|"
    "organismquantity|establishmentmeans|degreeofestablishment|exoticcode|"
    "country|issue|distancefromcentroidinmeters|sdmcitation|"
    # What a user may have added: a response, or predictors such as bio1.
    r"pa|pres.*|prab|occ|occurrence|detected|(species)?observed|count|abundance|.*\d"
)


def as_table(
    source: TableLike, name: str = "the table", progress: Progress = DEFAULT_PROGRESS
) -> Table:
    """A table from a path, a data frame or a table."""
    import pandas as pd

    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame) or vectors.is_frame(source):
        return vectors.table_of(source, name)
    return read_table(source, progress)


def read_text(path: Path) -> str:
    """The content of a small text file, with Unix line ends."""
    from bs4.dammit import UnicodeDammit

    try:
        with path.open("rb") as file:
            data = file.read(MOST_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    if len(data) > MOST_TEXT_BYTES:
        raise InputError(
            f"{path.name} is over {MOST_TEXT_BYTES // 2**20} MB; check that it is the right file."
        )
    text = UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup or ""
    return io.StringIO(text, newline=None).read()


def read_table(path: PathLike, progress: Progress = DEFAULT_PROGRESS) -> Table:
    """Read a text table, workbook, archive or vector file, passing over titles and empty rows."""
    file, _, sheet = os.fspath(path).partition(SHEET)
    path = Path(file)
    if path.suffix.lower() in vectors.SUFFIXES:
        return replace(vectors.read_vectors(path, sheet), path=str(path))
    try:
        if path.suffix.lower() in archives.WORKBOOKS:
            text = archives.sheet_as_text(path, sheet, progress)
            table = _read(partial(io.BytesIO, text), path.name, progress)
        elif path.suffix.lower() == ".zip":
            table = _read_archive(path, progress)
        else:
            archives.check_bytes(path.name, path.stat().st_size)
            table = _read(lambda: path.open("rb"), path.name, progress)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    if len(table) > 1 and _TOTAL.fullmatch(str(table.frame.iloc[-1, 0]).strip()):
        progress.warn(f"Row {table.rows[-1]} of {table.name} holds totals, and is left out.")
        table = table.take(np.arange(len(table) - 1))
    if table.unread:
        progress.log(
            f"{table.name} is large, so only these columns are read: {', '.join(table.columns)}."
        )
    return replace(table, path=str(path))


def _read_archive(path: Path, progress: Progress) -> Table:
    with archives.opened(path) as archive:
        entries = archives.entries(archive, path.name)
        table, *others = (
            _read(partial(archive.open, entry.name), path.name, progress, entry.layout, entry.key)
            for entry in entries
        )
    for events in others:
        # An occurrence takes from its event whatever it does not state itself.
        key, records = entries[1].key, table.frame
        joined = events.frame.drop_duplicates(key).set_index(key)
        joined = joined.reindex(records[entries[0].key]).set_axis(records.index)
        table = replace(table, frame=records.mask(records == "").combine_first(joined).fillna(""))
    return table


def _read(
    opener: Callable[[], IO[bytes]],
    name: str,
    progress: Progress,
    stated: Layout | None = None,
    key: str = "",
) -> Table:
    """Read a text table, guessing its encoding and layout unless an archive states them."""
    from bs4.dammit import EncodingDetector

    with opener() as file:
        block = file.read(2**20)
        bom_encoding, rows = EncodingDetector.strip_byte_order_mark(block[:8])[1], 0
        while block:
            progress.check()
            rows += block.count(b"\n") or block.count(b"\r")
            check_size(name, rows - 1)
            block = file.read(2**22)
    known = bom_encoding or (stated.encoding if stated else "")
    for encoding in [known] if known else _ENCODINGS:
        with io.TextIOWrapper(opener(), encoding, "replace" if known else "strict") as text:
            try:
                text.read(bool(bom_encoding))
                lines = list(islice(iter(partial(text.readline, 2**20), ""), _SAMPLE_ROWS))
                layout = _pad_header(stated, lines) if stated else _guess_layout(lines, name)
                text.seek(0)
                text.read(bool(bom_encoding))
                wanted = _columns_to_read(layout, rows, name, key)
                return _parse(text, name, layout, wanted, progress)
            except UnicodeDecodeError:
                continue
    raise InputError(f"{name} is not text in a known encoding; save it as CSV in UTF-8.")


def _pad_header(layout: Layout, lines: Sequence[str]) -> Layout:
    """Widen the header to the widest line, since an archive need not describe every column."""
    width = max((line.count(layout.separator) + 1 for line in lines), default=0)
    return replace(layout, header=layout.header + [""] * (width - len(layout.header)))


def is_download(columns: Sequence[str]) -> bool:
    """Whether these are columns of a portal such as GBIF, iNaturalist or eBird."""
    return not _PORTALS.isdisjoint(map(names.plain, columns))


def _columns_to_read(layout: Layout, rows: int, name: str, key: str) -> list[int]:
    plain = [names.plain(label) for label in layout.header]
    wanted = [index for index, label in enumerate(layout.header) if label]
    located = {"latitude", "decimallatitude"} & set(plain)
    if rows > LARGE_ROWS and is_download(plain) and located and len(wanted) > _PORTAL_COLUMNS:
        wanted = [i for i in wanted if _USEFUL.fullmatch(plain[i]) or layout.header[i] == key]
    check_size(name, rows - 1, len(wanted))
    return wanted


def _parse(
    text: IO[str], name: str, layout: Layout, wanted: list[int], progress: Progress
) -> Table:
    """Parse the wanted columns in chunks, stored by column so the table is never held twice."""
    import pandas as pd

    header, start = list(map(unguarded, layout.header)), layout.skip + 1
    unread = tuple(label for index, label in enumerate(header) if label and index not in wanted)
    columns: list[list[np.ndarray]] = [[] for _ in wanted]
    row_numbers = [np.empty(0, np.int64)]
    # The made-up first row fixes the width, with a spare column to catch surplus values.
    width = len(header) + 1
    skipped = csv.reader(iter(text.readline, ""), **_dialect(layout))
    try:
        list(islice(skipped, layout.skip))
        chunks = pd.read_csv(
            _PrefixedStream(layout.separator.join("x" * width) + "\n", text),
            header=0,
            names=range(width),
            index_col=False,
            usecols=wanted if unread else range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=max(_CHUNK_CELLS // width, 1),
            **_dialect(layout),
        )
        for chunk in chunks:
            progress.check()
            cells = chunk.to_numpy(object)
            filled = cells != ""
            if not unread:
                surplus = filled[:, wanted[-1] + 1 :].any(axis=1)
                if surplus.any() and not layout.encoding:
                    raise InputError(
                        f"Row {start + surplus.argmax()} of {name} has more values than the header "
                        f"has names; name every column, and quote values that hold "
                        f"{layout.separator!r}."
                    )
                cells = cells[:, wanted]
            rows = np.flatnonzero(filled.any(axis=1))
            row_numbers.append(start + rows)
            start += len(cells)
            for index, column in enumerate(columns):
                column.append(cells[rows, index])
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).split("error:")[-1].strip()
        raise InputError(
            f"{name} is not a regular table ({cause}); mend that row or its quotation marks."
        ) from error
    frame = frame_of([header[place] for place in wanted], columns, np.concatenate(row_numbers))
    for label, value in layout.defaults.items():
        frame[label] = frame[label].replace("", value) if label in frame else value
    return Table(name, frame, separator=layout.separator, unread=unread)


class _PrefixedStream(io.TextIOBase):
    """A stream with some text put before it."""

    def __init__(self, first: str, rest: IO[str]) -> None:
        self._first, self._rest = first, rest

    def read(self, size: int | None = -1) -> str:
        first, self._first = self._first, ""
        return first + self._rest.read(size or -1)


def _dialect(layout: Layout) -> dict[str, Any]:
    return {
        "delimiter": layout.separator,
        "quotechar": layout.quote or '"',
        "quoting": csv.QUOTE_MINIMAL if layout.quote else csv.QUOTE_NONE,
        "skipinitialspace": True,
    }


def _guess_layout(lines: Sequence[str], name: str) -> Layout:
    """The layout that fits the first lines best. Its header is padded to the widest row."""
    first = lines[0].rstrip("\n").split("\t") if lines else []
    # GBIF's and eBird's downloads quote nothing, and their text holds stray quotation marks.
    if len(first) > 1 and '"' not in lines[0] and _UNQUOTED & set(map(names.plain, first)):
        return Layout("\t", 1, first, quote="")
    candidates = []
    for separator in _SEPARATORS:
        try:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows = [[cell.strip() for cell in row] for row in reader]
        except csv.Error:
            continue
        widths = Counter(len(row) for row in rows if any(row))
        width = max(widths, key=lambda size: (widths[size], size), default=0)
        start = _header_row(rows, width)
        if start is not None:
            body = [row for row in rows[start:] if any(row)]
            regular = sum(len(row) == len(body[0]) for row in body) / len(body)
            padding = [""] * (max(map(len, body)) - len(body[0]))
            # Spaces split prose as well, so they come last even among regular layouts.
            rank = (width > 1 and separator != " ", width > 1 and regular == 1, round(regular, 1))
            # In a tie, the layout that takes fewer rows for a title wins.
            candidates.append(((*rank, len(body)), Layout(separator, start + 1, body[0] + padding)))
    if not candidates or any("\0" in line for line in lines):
        raise InputError(
            f"{name} is not a text table with a header; save it as CSV, with the names of the "
            "columns above the records."
        )
    return max(candidates, key=lambda item: item[0])[1]


def _header_row(rows: Sequence[Sequence[str]], width: int) -> int | None:
    """The fullest row of names above the records. A title has fewer cells than the header."""
    best, most = None, 0
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in filled)
        if numbers and 2 * most > width:
            break
        if len(filled) > most and 2 * numbers < len(filled):
            best, most = index, len(filled)
    return best


def as_inert_text(value: object) -> object:
    """Keep a spreadsheet from running text as a formula, by the apostrophe that it hides."""
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS):
        return value if re.fullmatch(r"\s*[-+][\d.,]*([eE][-+]?\d+)?\s*", value) else f"'{value}"
    return value


def write_table(path: Path, columns: Mapping[str, Sequence[object] | np.ndarray]) -> None:
    """Write a CSV that spreadsheets open as UTF-8. Undefined numbers are left empty."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_inert_text, columns))
        writer.writerows(zip(*map(_cells, dict(columns).values()), strict=True))


def _cells(column: Sequence[object] | np.ndarray) -> Iterable[object]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "if":
        starts = range(0, len(column), _WRITTEN_ROWS)
        return chain.from_iterable(_number_cells(column[i : i + _WRITTEN_ROWS]) for i in starts)
    return ("" if value != value else as_inert_text(value) for value in column)


def _number_cells(part: np.ndarray) -> list[object]:
    """Python's numbers, which print faster, unless they would add false digits to a float32."""
    cells = part.tolist() if part.dtype.kind == "i" or part.dtype == float else list(part)
    for row in np.flatnonzero(part != part).tolist():
        cells[row] = ""
    return cells
