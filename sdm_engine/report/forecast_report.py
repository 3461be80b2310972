"""The report of a run over many scenarios."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.maps.range_change import CHANGE_CLASSES, GAINED, KEPT, LOST
from sdm_engine.maps.reach import assumption
from sdm_engine.models.model import Model
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.raster.thumbnails import Thumbnail
from sdm_engine.report.drawing import (
    COLOURS,
    as_map,
    literal,
    new_figure,
    new_plot,
    score_ramp,
)
from sdm_engine.report.page import (
    Block,
    Heading,
    Picture,
    Text,
    citation_blocks,
    shown,
    stacked,
    write_page,
)
from sdm_engine.scenarios.labels import middle_year

Rows = Sequence[Mapping[str, Any]]
_Window = tuple[slice, slice]

_MOST_PANELS = 60
_UNCOVERED_TO_MENTION = 0.01
_COLUMNS = {
    "scenario": "Scenario",
    "current_km2": "Baseline km²",
    "future_km2": "Future km²",
    "extrapolated_share": "Extrapolated",
    "lost_share": "Lost",
    "lost_share_lagged": "Lost so far, with a lag",
    "rci": "Change",
    "rci_limited": "With limited dispersal",
    "weighted_shift_km": "Shift km",
    "weighted_shift_bearing": "Bearing",
}
_PERCENTS = ("extrapolated_share", "rci", "rci_limited", "lost_share", "lost_share_lagged")

_TRACK_RECORD = (
    "On resurveys of 82 species after 6 to 28 years, maps of suitability like these foretold "
    "single sites no better than a map that never changes; no test reaches further ahead."
)
_LAG = (
    " The maps of expected occurrence allow for a lag, and did a little better. Their smaller loss "
    "is what a survey might find at the time, and the rest may still follow."
)


def write_forecast_report(
    path: Path,
    model: Model,
    rule: str,
    threshold: float,
    result: Mapping[str, Any],
    baseline: Thumbnail,
    changes: Mapping[str, Thumbnail],
) -> None:
    scenarios, periods = result["scenarios"], result["periods"]
    window = _range_window(list(changes.values()))
    by_period = {_title(row): changes[row["scenario"]] for row in periods}
    by_scenario = {row["scenario"]: changes[row["scenario"]] for row in scenarios[:_MOST_PANELS]}
    n_novel = sum(row.get("extrapolated_share", 0) > 0.1 for row in scenarios)
    caution = (
        f"In {n_novel} of the {len(scenarios)} scenarios, over a tenth of the lost, kept and "
        "gained range lies beyond the training data, where the model is a guess."
    )
    note = (
        f"Members are combined by {rule}, and cut at {shown(threshold)}. A pathway's figures "
        "are medians over its climate models, and its map pools them. Change is the future area "
        "over the baseline's, less 1. The intervals allow for the records, the members, the "
        "threshold and the climate models, but not for adaptation, lags or land use."
    )
    blocks: list[Block | None] = [
        *(Text(headline(row, scenarios), "verdict") for row in periods),
        Text(caution, "caution") if n_novel else None,
        Text(AT_EDGE, "caution") if AT_EDGE in model.training.cautions else None,
        Text(_assumptions(periods), "note"),
        Text(note, "note"),
        Text(_TRACK_RECORD + _LAG * ("lost_share_lagged" in periods[0]), "note"),
        *map(Text, result["notes"]),
        Heading("By pathway and period"),
        _table(periods),
        _baseline_picture(baseline, window, model.scale),
        _change_maps("Consensus change", by_period, window, most_across=3),
        _area_through_time(scenarios),
        Heading("Sources of uncertainty"),
        _shares_picture(result["shares"]),
        Heading("Each scenario"),
        _change_maps("Change by scenario", by_scenario, window, most_across=5),
        _table(scenarios),
        *citation_blocks(result["citations"]),
    ]
    write_page(path, f"{model.species or 'A species'} under {len(scenarios)} scenarios", blocks)


def headline(pathway: Mapping[str, Any], scenarios: Rows) -> str:
    """Say what a pathway does to the range by a period, from its row and every scenario's."""
    when, lost = _title(pathway), pathway["lost_share"]
    if np.isnan(lost):
        return (
            f"{when}: the baseline has no range, and the future has {_km2(pathway['future_km2'])}."
        )

    def interval(name: str, sign: str) -> str:
        low, high = pathway[f"{name}_low"], pathway[f"{name}_high"]
        return "" if np.isnan(low) else f" (80% interval {low:{sign}z.0%} to {high:{sign}z.0%})"

    text = (
        f"{when}: {lost:.0%} of the range of {_km2(pathway['current_km2'])} is lost"
        f"{interval('lost_share', '')}, which is the change if the species cannot move. With "
        f"gains, it changes by {pathway['rci']:+z.0%}{interval('rci', '+')}."
    )
    rows = [row for row in scenarios if _title(row) == when and not np.isnan(row["lost_share"])]
    uncovered = max(r["uncovered_km2"] / (r["uncovered_km2"] + r["current_km2"]) for r in rows)
    if uncovered >= _UNCOVERED_TO_MENTION:
        text += f" Up to {uncovered:.0%} of the range has no future data, and is not counted."
    if len(rows) < 2:
        return f"{text} This rests on one climate model."
    losses = [row["lost_share"] for row in rows]
    return f"{text} Its {len(rows)} climate models lose {min(losses):.0%} to {max(losses):.0%}."


def _title(row: Mapping[str, Any]) -> str:
    return ", ".join(filter(None, (row["emissions"], row["period"]))) or "The future"


def _km2(area: float) -> str:
    return f"{float(f'{area:.3g}'):,.{0 if area >= 100 else 1}f} km²"


def _assumptions(pathways: Rows) -> str:
    reaches = {row["period"] or "the future": row["reach_km"] for row in pathways}
    if np.isnan(list(reaches.values())).any():
        return assumption(np.nan)
    by_period = ", ".join(f"{km:,.0f} km for {period}" for period, km in reaches.items())
    return (
        "The range is the suitable ground that links to the records; another "
        f"{_km2(pathways[0]['elsewhere_km2'])} are suitable elsewhere, and are in no total. Gains "
        f"count only within reach of the range: {by_period}."
    )


def _table(rows: Rows) -> Finding:
    kept = [name for name in _COLUMNS if name in rows[0]]

    def cell(name: str, value: Any) -> Any:
        if name == "scenario":  # so that a line breaks between its parts
            return value.replace("_", " ")
        return round(100 * value) if name in _PERCENTS and not np.isnan(value) else value

    body = tuple(tuple(cell(name, row.get(name, np.nan)) for name in kept) for row in rows)
    return Finding("", tuple(_COLUMNS[name] + " %" * (name in _PERCENTS) for name in kept), body)


def _range_window(changes: Sequence[Thumbnail]) -> _Window:
    """The rows and columns that hold every range, with a margin."""
    ranges = np.any([np.isin(item.values, (LOST, GAINED, KEPT)) for item in changes], axis=0)
    spans = []
    for filled in (ranges.any(axis=1), ranges.any(axis=0)):
        used = np.flatnonzero(filled) if filled.any() else np.arange(len(filled))
        margin = max((used[-1] - used[0]) // 8, 4)
        spans.append(slice(max(used[0] - margin, 0), min(used[-1] + margin + 1, len(filled))))
    return spans[0], spans[1]


def _draw_map(axes: Any, item: Thumbnail, window: _Window, **colours: Any) -> Any:
    grid, (rows, columns) = item.grid, window
    x = grid.west + grid.cell_width * np.array([columns.start, columns.stop])
    y = grid.north - grid.cell_height * np.array([rows.stop, rows.start])
    drawn = axes.imshow(item.values[window], extent=(*x, *y), interpolation="nearest", **colours)
    as_map(axes, grid.crs, y)
    return drawn


def _aspect_ratio(window: _Window) -> float:
    rows, columns = (part.stop - part.start for part in window)
    return float(np.clip(1.15 * rows / columns, 0.3, 1.4))


def _baseline_picture(item: Thumbnail, window: _Window, scale: str) -> Picture:
    figure, axes = new_plot(8.6, min(7 * _aspect_ratio(window), 5) + 0.6)
    axes.set_facecolor("#e8eef2")
    limits = {"vmin": 0, "vmax": 1} if 0.2 < np.nanmax(item.values, initial=0) <= 1 else {}
    drawn = _draw_map(axes, item, window, cmap=score_ramp(), **limits)
    figure.colorbar(drawn, shrink=0.6, label=literal(scale))
    cells = np.flatnonzero(~np.isnan(item.values))
    places = item.grid.centres(cells)
    data: dict[str, np.ndarray] = {"x": places.x, "y": places.y}
    return Picture("Baseline", figure, "The baseline.", data | {"score": item.values.take(cells)})


def _change_maps(
    name: str, maps: Mapping[str, Thumbnail], window: _Window, most_across: int
) -> Picture:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    across = min(len(maps), most_across if _aspect_ratio(window) > 0.6 else (most_across + 1) // 2)
    down = math.ceil(len(maps) / across)
    height = down * (min(8.4 / across * _aspect_ratio(window), 4.5) + 0.3) + 0.4
    figure = new_figure(8.6, height)
    ramp = ListedColormap([item.colour for item in CHANGE_CLASSES])
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.6 / height, 0.04, 0.25)
    for place, (label, item) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(down, across, place)
        _draw_map(axes, item, window, cmap=ramp, vmin=-0.5, vmax=len(CHANGE_CLASSES) - 0.5)
        axes.set_axis_off()
        axes.set_title(literal(label, 34), fontsize=10 if across < 3 else 7, pad=2)
    keys = [Patch(color=item.colour, label=item.label) for item in CHANGE_CLASSES]
    figure.legend(handles=keys, loc="upper center", ncols=6, frameon=False, fontsize=8)
    # Each cell's class would make the page tens of megabytes; the maps themselves hold those.
    labels, codes = zip(*((item.label, item.code) for item in CHANGE_CLASSES), strict=True)
    data = stacked(
        {"map": label, "class": labels, "cells": [(item.values == code).sum() for code in codes]}
        for label, item in maps.items()
    )
    return Picture(name, figure, "Where the range is lost, gained and kept.", data)


def _area_through_time(scenarios: Rows) -> Picture:
    periods = list(dict.fromkeys(row["period"] for row in scenarios))
    figure, axes = new_plot(7, 3.8, (0.11, 0.12, 0.68, 0.84))
    parts = []
    past = (middle_year(periods[0]) or 0) < 0
    labels = [*periods, "baseline"] if past else ["baseline", *periods]
    for turn, emissions in enumerate(dict.fromkeys(row["emissions"] for row in scenarios)):
        rows = [row for row in scenarios if row["emissions"] == emissions]
        areas = {p: [row["future_km2"] for row in rows if row["period"] == p] for p in periods}
        areas["baseline"] = [row["current_km2"] for row in rows]
        x = [place for place, label in enumerate(labels) if areas[label]]
        shown_areas = [areas[labels[i]] for i in x]
        low, middle, high = (
            np.array(list(map(pick, shown_areas))) for pick in (min, np.median, max)
        )
        colour = COLOURS[turn % len(COLOURS)]
        axes.fill_between(x, low / 1000, high / 1000, color=colour, alpha=0.18, linewidth=0)
        axes.plot(x, middle / 1000, "o-", color=colour, label=literal(emissions or "scenarios"))
        spread = {"least_km2": low, "median_km2": middle, "most_km2": high}
        parts.append({"emissions": emissions, "period": [labels[i] for i in x], **spread})
    axes.set_xticks(range(len(labels)), [literal(label or "scenarios") for label in labels])
    axes.set(ylabel="Range (1,000 km²)", ylim=(0, None))
    figure.legend(loc="center right", frameon=False, fontsize=9)
    caption = "The median of the GCMs, and their spread."
    return Picture("Area through time", figure, caption, stacked(parts))


def _shares_picture(shares: Rows) -> Picture:
    periods = list(dict.fromkeys(row["period"] for row in shares))
    sources = list(dict.fromkeys(row["source"] for row in shares))
    share_of = {(row["period"], row["source"]): np.nan_to_num(row["share"]) for row in shares}
    height = 1.1 + 0.4 * len(periods)
    figure, axes = new_plot(7, height, (0.14, 0.5 / height, 0.83, 1 - 0.95 / height))
    labels, left = [literal(period) for period in periods], np.zeros(len(periods))
    for turn, source in enumerate(sources):
        widths = np.array([share_of.get((period, source), 0) for period in periods])
        colour = "#999999" if source == "interactions" else COLOURS[turn]
        axes.barh(labels, widths, left=left, color=colour, label=source)
        left = left + widths
    axes.set(xlabel="Share of the variance in scores", xlim=(0, 1))
    axes.invert_yaxis()
    figure.legend(loc="upper center", ncols=5, frameon=False, fontsize=9)
    caption = "Why the maps of one period differ, over all cells and weighted by area."
    return Picture("Variance shares", figure, caption, stacked(shares))
