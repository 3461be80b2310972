"""One self-contained HTML page, from headings, text, tables and figures. All text is escaped."""

import base64
import csv
import io
import math
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.base import names
from sdm_engine.base.outputs import safe_names
from sdm_engine.data.delimited import as_inert_text
from sdm_engine.report.figure_files import figure_bytes, screen_bytes

PAGE_IN_ZIP = "report.html"

Columns = Mapping[str, Sequence[Any] | np.ndarray]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    """A paragraph, whose style may be verdict, caution or note."""

    text: str
    style: str = ""


@dataclass(frozen=True, eq=False)
class Picture:
    """A matplotlib figure, and the numbers that it shows, which the reader can download."""

    name: str
    figure: Any
    caption: str
    data: Columns

    @property
    def image(self) -> str:
        return _embedded("image/png", screen_bytes(self.figure))

    @property
    def file_name(self) -> str:
        return f"{names.plain(self.name)}.csv"

    @property
    def csv(self) -> str:
        return _embedded("text/csv", self.csv_bytes())

    def csv_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(map(as_inert_text, self.data))
        writer.writerows(zip(*map(_cells, self.data.values()), strict=True))
        return text.getvalue().encode("utf-8-sig")


Block = Heading | Text | Finding | Picture


def write_page(
    path: Path, title: str, blocks: Iterable[Block | None], compact: bool = False
) -> None:
    """Write a page. A `compact` one has no menu, and is meant to print on one sheet.

    A path that ends in .zip gets the page, and each figure as SVG and PDF with its numbers.
    """
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["value"] = shown
    kept = [(type(block).__name__, block) for block in blocks if block is not None]
    sections = [block.text for _, block in kept if isinstance(block, Heading) and block.level == 2]
    page = pages.get_template("page.html").render(
        title=title, blocks=kept, sections=sections, compact=compact
    )
    if is_zip(path):
        _write_zip(path, page, [block for _, block in kept if isinstance(block, Picture)])
    else:
        path.write_text(page, encoding="utf-8")


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _write_zip(path: Path, page: str, pictures: Sequence[Picture]) -> None:
    stems = safe_names(f"{n:02} {item.name.lower()}" for n, item in enumerate(pictures, 1))
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, content: bytes) -> None:
            entry = zipfile.ZipInfo(name)  # with a fixed date
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)

        add(PAGE_IN_ZIP, page.encode())
        for stem, picture in zip(stems, pictures, strict=True):
            for kind in "svg", "pdf":
                add(f"figures/{stem}.{kind}", figure_bytes(picture.figure, kind))
            if picture.data:
                add(f"figures/{stem}.csv", picture.csv_bytes())


def citation_blocks(citations: Iterable[str]) -> list[Block]:
    texts = [Text(text) for text in dict.fromkeys(citations)]
    return [Heading("Data to cite"), *texts] if texts else []


def table_of(title: str, columns: Columns) -> Finding:
    rows = zip(*(np.asarray(values, object).tolist() for values in columns.values()), strict=True)
    return Finding(title, tuple(columns), tuple(rows))


def headed_table(title: str, columns: Columns, **headers: str) -> Finding:
    """A table whose column names are turned into words, unless `headers` gives them."""
    words = {name: name.replace("_", " ").capitalize() for name in columns} | headers
    return table_of(title, {words[name]: values for name, values in columns.items()})


def stacked(parts: Iterable[Mapping[str, Any]]) -> Columns:
    """One table from several with the same columns. A single value is repeated down its part."""
    tables = [
        dict(zip(part, np.broadcast_arrays(*map(np.atleast_1d, part.values())), strict=True))
        for part in parts
    ]
    return {name: np.concatenate([table[name] for table in tables]) for name in (tables or [{}])[0]}


def shown(value: object) -> str:
    """Format a value: three decimals for scores, and four digits for other sizes."""
    if not isinstance(value, float | np.floating):
        return str(value)
    value = float(value)
    if math.isnan(value):
        return "–"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1 else f"{value:.4g}"


def _cells(values: Sequence[Any] | np.ndarray) -> list[object]:
    array = np.asarray(values)
    if array.dtype.kind == "f":
        return ["" if value != value else f"{value:.7g}" for value in array.tolist()]
    return list(map(as_inert_text, array.tolist()))


def _embedded(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
