"""Tables inside zip files: Darwin Core archives, zipped downloads and Excel workbooks."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError  # nosec B405: types only

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data.tables import check_size, unused

TEXTS = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xlsm")
MOST_BYTES = 20 * 2**30
MOST_WORKBOOK_BYTES = 2 * 2**30

_MOST_META_BYTES = 8 * 2**20
_LAYERS = (".shp", ".gpkg", ".geojson", ".kml", ".tab", ".gdbtable")
_NOTES = re.compile(
    r"__macosx|readme|citation|rights|terms_of_use|licen[cs]e|_(sampling|unvetted)\.", re.I
)
_AXES = re.compile(rb"(\b|_|decimal)lat(itude)?(\b|_)", re.I), re.compile(rb"lon|lng", re.I)
_ESCAPES = {"\\t": "\t", "\\n": "\n"}


@dataclass(frozen=True)
class Layout:
    """How a text table is written. `skip` counts the rows down to the header."""

    separator: str
    skip: int
    header: list[str]
    quote: str = '"'
    encoding: str = ""
    defaults: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """A table in an archive. A Darwin Core archive states its layout and its `key` column."""

    name: str
    layout: Layout | None = None
    key: str = ""


@contextmanager
def opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, and turn any damage found in it into an `InputError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ParseError) as error:
        raise InputError(
            f"{path.name} is damaged, locked or incomplete ({error}); download or save it again."
        ) from error


def holds_layer(path: str) -> bool:
    """Whether a zip file holds a GIS layer, such as a shapefile, rather than a table."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.lower().endswith(_LAYERS) for name in archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return False


def check_bytes(name: str, size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(
            f"{name} takes {size / 2**20:,.0f} MiB unpacked and the limit is {most / 2**20:,.0f} "
            "MiB; split it by species or region."
        )


def entries(archive: zipfile.ZipFile, name: str) -> list[Entry]:
    """The table of records, followed by the table of their events where that is separate."""
    paths = archive.namelist()
    if any(item.flag_bits & 1 for item in archive.infolist()):
        raise InputError(f"{name} has a password; unzip it and give the table of records.")
    metas = [path for path in paths if PurePosixPath(path).name == "meta.xml"]
    if metas:
        tables = _darwin_core_entries(archive, min(metas, key=len), name)
    else:
        tables = [Entry(p) for p in paths if p.lower().endswith(TEXTS) and not _NOTES.search(p)]
        # Lists of codes, such as eBird packs with its records, have no coordinates.
        if len(located := [item for item in tables if _has_coordinates(archive, item)]) == 1:
            tables = located
        if len(tables) != 1:
            raise InputError(
                f"{name} holds {len(tables)} text tables (files: {listing(paths)}); unzip it and "
                "give the one with the records."
            )
    for entry in tables:
        if entry.name not in paths:
            raise InputError(f"{name} lacks {entry.name}, which it lists; download it again.")
        check_bytes(f"{entry.name} in {name}", archive.getinfo(entry.name).file_size)
    return tables


def _has_coordinates(archive: zipfile.ZipFile, entry: Entry) -> bool:
    with archive.open(entry.name) as file:
        header = file.readline(2**16)
    return all(axis.search(header) for axis in _AXES)


def _darwin_core_entries(archive: zipfile.ZipFile, meta: str, name: str) -> list[Entry]:
    from defusedxml import ElementTree

    check_bytes(f"meta.xml in {name}", archive.getinfo(meta).file_size, _MOST_META_BYTES)
    try:
        root = ElementTree.fromstring(archive.read(meta))
        core = root.findall("{*}core")[:1]
        for part in core + root.findall("{*}extension"):
            if part.get("rowType", "").endswith("/Occurrence"):
                parts = [part] if part in core else [part, *core]
                tables = [_described_entry(item, PurePosixPath(meta).parent) for item in parts]
                if len(tables) > 1 and not all(entry.key for entry in tables):
                    raise ValueError("no id joins the occurrences to their events")
                return tables
    except (ValueError, LookupError) as error:
        raise InputError(
            f"The meta.xml of {name} cannot be followed ({error}); unzip the archive and give its "
            "table of occurrences."
        ) from error
    raise InputError(f"{name} has no table of occurrences; download occurrences, not a checklist.")


def _described_entry(part: Element, folder: PurePosixPath) -> Entry:
    """Read one table's part of meta.xml, with the defaults of the Darwin Core text guide."""
    locations = part.findall("{*}files/{*}location")
    if len(locations) != 1:
        raise ValueError(f"a table has {len(locations)} files")
    taken: set[str] = set()
    terms, defaults, key = {}, {}, ""
    for item in part.findall("{*}field"):
        term = re.split(r"[/#]", item.attrib["term"])[-1]
        if "index" in item.attrib:
            # Two vocabularies may share a word.
            terms[int(item.attrib["index"])] = unused(term, taken)
        if item.get("default"):
            defaults[term] = item.attrib["default"]
    for item in part.findall("{*}id") + part.findall("{*}coreid"):
        key = terms.setdefault(int(item.attrib["index"]), unused("id", taken))
    if not 0 <= max(terms) < 10_000:
        raise ValueError(f"a column has the index {max(terms)}")
    separator = part.get("fieldsTerminatedBy", ",")
    separator = _ESCAPES.get(separator, separator)
    quote, encoding = part.get("fieldsEnclosedBy", '"'), part.get("encoding", "utf-8")
    skip = int(part.get("ignoreHeaderLines", 0))
    if len(separator) != 1 or len(quote) > 1 or not 0 <= skip < 1000 or not "a".encode(encoding):
        raise ValueError("its separator, quotation mark or header is not valid")
    header = [terms.get(index, "") for index in range(max(terms) + 1)]
    layout = Layout(separator, skip, header, quote, encoding, defaults)
    return Entry(str(folder / (locations[0].text or "").strip()), layout, key)


def sheet_as_text(path: Path, sheet: str, progress: Progress) -> bytes:
    """A sheet as tab-separated UTF-8, row for row. Formulas give their saved values."""
    import openpyxl

    with opened(path) as archive, warnings.catch_warnings():
        check_bytes(path.name, sum(i.file_size for i in archive.infolist()), MOST_WORKBOOK_BYTES)
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it passes over
        try:
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_MINIMAL)
                rows = _choose_sheet(book, sheet, path.name).iter_rows(values_only=True)
                for number, row in enumerate(rows):
                    progress.check()
                    check_size(path.name, number, len(row))
                    writer.writerow(map(_unambiguous, row))
        except (KeyError, ValueError, TypeError, OSError) as error:
            raise InputError(
                f"{path.name} is not a readable workbook ({error}); save it again as .xlsx or CSV."
            ) from error
    return text.getvalue().encode()


def _choose_sheet(book: Any, wanted: str, name: str) -> Any:
    def is_table(sheet: Any) -> bool:
        rows = sheet.iter_rows(max_row=50, values_only=True)
        return sum(sum(cell is not None for cell in row) > 1 for row in rows) > 1

    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state too few rows
    sheets = [s for s in book.worksheets if (s.title == wanted if wanted else is_table(s))]
    sheets = sheets or ([] if wanted else book.worksheets[:1])
    if len(sheets) != 1:
        titles = [sheet.title for sheet in sheets or book.worksheets]
        raise InputError(
            f"{name} has the sheets {listing(titles)}; add the one with the records to QGIS, or "
            f"give it as '{name}|layername={''.join(titles[:1])}'."
        )
    return sheets[0]


def _unambiguous(value: object) -> object:
    """Give a number such as 1.234 a fourth decimal, so that it is not read as thousands."""
    if isinstance(value, float) and re.fullmatch(r"-?\d+\.\d{3}", repr(value)):
        return f"{value!r}0"
    return value
