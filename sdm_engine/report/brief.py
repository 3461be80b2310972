"""A forecast on one page, for a manager, as HTML or PDF."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.errors import OutputError
from sdm_engine.maps.range_change import CHANGE_CLASSES, LOST
from sdm_engine.raster.thumbnails import Thumbnail
from sdm_engine.report import brief_text
from sdm_engine.report.brief_text import BriefFacts, plain_title, with_interval
from sdm_engine.report.drawing import literal, new_figure, tidy
from sdm_engine.report.figure_files import figure_bytes
from sdm_engine.report.forecast_pictures import ForecastMaps, class_colours, class_keys, draw_map
from sdm_engine.report.page import Block, Heading, Picture, Text, write_page
from sdm_engine.report.sentences import Rows

# In inches: an A4 sheet, and the parts of the figure.
_SHEET_WIDTH, _SHEET_HEIGHT, _MARGIN = 8.27, 11.69, 0.6
_WIDTH, _MAPS_HEIGHT, _ROW_HEIGHT = _SHEET_WIDTH - 2 * _MARGIN, 3.1, 0.21
_MOST_ROWS = 12
_LINE_SPACING = 1.3

# A text, its size in points and its weight.
_Paragraph = tuple[str, float, str]


def check_brief_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise OutputError(
            f"The brief is written as HTML or PDF; end '{path.name}' in .html or .pdf."
        )


def write_brief(path: Path, facts: BriefFacts, maps: ForecastMaps) -> None:
    title = f"{facts.model.species or 'The species'}: how its range may change"
    summary, periods = brief_text.summary(facts), facts.result["periods"]
    sections, methods = brief_text.sections(facts), brief_text.methods(facts)
    if path.suffix.lower() == ".pdf":
        above = [(title, 15, "bold"), (summary, 10.5, "normal")]
        below: list[_Paragraph] = []
        for heading, text in sections.items():
            below += [(heading, 10, "bold"), (text, 9, "normal")]
        below += [("Methods", 8, "bold"), (methods, 7.5, "normal")]
        sheet = new_figure(_SHEET_WIDTH, _SHEET_HEIGHT)
        top = _write(sheet, above, _SHEET_HEIGHT - _MARGIN, _SHEET_HEIGHT - _MARGIN - 1.5)
        _write(sheet, below, _draw(sheet, periods, maps, _MARGIN, top - 0.1), _MARGIN)
        path.write_bytes(figure_bytes(sheet, "pdf", Title=title))
        return
    figure = new_figure(_WIDTH, _figure_height(periods), dpi=170)
    _draw(figure, periods, maps, 0, _figure_height(periods))
    described = "; ".join(
        f"{plain_title(row)}: {with_interval(row, 'lost_share')} lost" for row in periods
    )
    blocks: list[Block] = [Text(summary, "verdict"), Picture(described, figure, "", {})]
    for heading, text in sections.items():
        blocks += [Heading(heading), Text(text)]
    write_page(path, title, [*blocks, Heading("Methods"), Text(methods, "note")], compact=True)


def _figure_height(periods: Rows) -> float:
    return _MAPS_HEIGHT + _ROW_HEIGHT * min(len(periods), _MOST_ROWS) + 0.65


def _draw(figure: Any, periods: Rows, maps: ForecastMaps, left: float, top: float) -> float:
    """Draw the maps and each pathway's loss downwards from `top`, and return where they end."""
    width, height = figure.get_size_inches()

    def add_axes(x: float, down: float, across: float, tall: float) -> Any:
        box = (left + x) / width, (top - down - tall) / height, across / width, tall / height
        return figure.add_axes(box)

    ends = brief_text.mildest(periods), brief_text.hardest(periods)
    mapped, each = {row["scenario"]: row for row in ends}, _WIDTH / 2
    for place, (name, row) in enumerate(mapped.items()):
        x = each * (place if len(mapped) > 1 else 0.5)
        axes = add_axes(x + 0.45, 0.25, each - 0.55, _MAPS_HEIGHT - 0.85)
        draw_change(axes, row, maps.changes[name])
        axes.tick_params(labelsize=6, length=2, pad=1)
        axes.locator_params(nbins=5)
        for axis in axes.xaxis, axes.yaxis:
            axis.label.set_size(6)
            axis.labelpad = 1
    legend = add_axes(0, _MAPS_HEIGHT - 0.3, _WIDTH, 0.25)
    legend.set_axis_off()
    keys = class_keys(CHANGE_CLASSES)
    legend.legend(
        handles=keys,
        loc="center",
        ncols=6,
        frameon=False,
        fontsize=7,
        columnspacing=1,
        handlelength=1,
    )
    # The pathways that lose most are kept, in their own order.
    losses = np.nan_to_num([row["lost_share"] for row in periods])
    rows = [periods[i] for i in sorted(np.argsort(-losses, kind="stable")[:_MOST_ROWS])]
    axes = add_axes(2.5, _MAPS_HEIGHT + 0.3, 1.55, _ROW_HEIGHT * len(rows))
    draw_losses(axes, rows)
    _write_losses(axes, rows)
    if len(rows) < len(periods):
        note = f"The {len(rows)} largest losses of {len(periods)}"
        axes.text(-0.05, -0.9, note, ha="right", va="center", fontsize=7.5)
    return top - _figure_height(periods)


def draw_change(axes: Any, row: Mapping[str, Any], change: Thumbnail) -> None:
    draw_map(axes, change, **class_colours(CHANGE_CLASSES))
    _draw_coast(axes, change)
    axes.set_title(literal(plain_title(row), 48), fontsize=9, pad=3)


def _draw_coast(axes: Any, item: Thumbnail) -> None:
    """Outline the cells with data, by which the reader knows the place."""
    known, (west, south, east, north) = ~np.isnan(item.values), item.grid.bounds
    if min(known.shape) > 1 and known.any() and not known.all():
        place = {"extent": (west, east, south, north), "origin": "upper"}
        axes.contour(known.astype(float), [0.5], colors="#555555", linewidths=0.4, **place)


def draw_losses(axes: Any, rows: Rows) -> None:
    """Bars of the share lost, with their intervals."""
    places = range(len(rows))
    lost, low, high = ([row[f"lost_share{end}"] for row in rows] for end in ("", "_low", "_high"))
    tidy(axes).barh(places, np.nan_to_num(lost), 0.65, color=CHANGE_CLASSES[LOST].colour)
    axes.hlines(places, low, high, color="black", linewidth=1)
    axes.set_yticks(places, [literal(plain_title(row), 42) for row in rows])
    axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))


def _write_losses(axes: Any, rows: Rows) -> None:
    """Columns of figures to the right of the bars."""
    axes.tick_params(labelsize=7.5)
    axes.text(0, -1.1, "Today's range lost", va="center", fontsize=7.5, weight="bold")
    columns = (1.05, "", "lost_share", ""), (2.03, "Net change, with gains", "rci", "+")
    for x, heading, name, sign in columns:
        axes.text(x, -1.1, heading, va="center", fontsize=7.5, weight="bold")
        for place, row in enumerate(rows):
            axes.text(x, place, with_interval(row, name, sign), va="center", fontsize=7)


def _write(sheet: Any, paragraphs: list[_Paragraph], top: float, bottom: float) -> float:
    """Set text from `top` down, shrunk if it would pass `bottom`, and return where it ends."""
    wrapped = [(_wrapped(*paragraph), *paragraph[1:]) for paragraph in paragraphs]
    scale = 1.0
    while sum(_height(lines, size * scale) for lines, size, _ in wrapped) > top - bottom:
        scale *= 0.95
        wrapped = [(_wrapped(text, size * scale, w), size, w) for text, size, w in paragraphs]
    for lines, size, weight in wrapped:
        step = _LINE_SPACING * size * scale / 72
        # A heading stays close to its text.
        first = top - step * (1.3 if weight == "bold" else 0.9)
        for number, line in enumerate(lines):
            place = _MARGIN / _SHEET_WIDTH, (first - number * step) / _SHEET_HEIGHT
            sheet.text(*place, line, fontsize=size * scale, weight=weight, parse_math=False)
        top -= _height(lines, size * scale)
    return top


def _height(lines: list[str], size: float) -> float:
    return (len(lines) + 0.4) * _LINE_SPACING * size / 72


def _wrapped(text: str, size: float, weight: str) -> list[str]:
    """Break a text into lines that fit the sheet, as measured in its font."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font, letters = FontProperties(size=size, weight=weight), int(_WIDTH * 72 / size / 0.5)
    while True:
        lines = textwrap.wrap(text, letters)
        widths = (text_to_path.get_text_width_height_descent(x, font, False)[0] for x in lines)
        if all(points <= _WIDTH * 72 for points in widths):
            return lines
        letters = int(letters * 0.97)
