"""The report of a run over many scenarios."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.maps.range_change import CHANGE_CLASSES
from sdm_engine.models.model import Model
from sdm_engine.raster.thumbnails import Thumbnail
from sdm_engine.report.drawing import COLOURS, as_map, literal, new_figure, score_ramp, tidy
from sdm_engine.report.page import Block, Heading, Picture, Text, shown, stacked, write_page
from sdm_engine.scenarios.labels import middle_year

Rows = Sequence[Mapping[str, Any]]

_MOST_PANELS = 60
_COLUMNS = {
    "scenario": "Scenario",
    "current_km2": "Baseline km²",
    "future_km2": "Future km²",
    "extrapolated_share": "Extrapolated",
    "rci": "Change",
    "rci_limited": "With limited dispersal",
    "rci_no_dispersal": "With no dispersal",
    "weighted_shift_km": "Shift km",
    "weighted_shift_bearing": "Bearing",
}
_PERCENTS = ("extrapolated_share", "rci", "rci_limited", "rci_no_dispersal")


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
    window = _window(list(changes.values()))
    blocks: list[Block | None] = [Text(_verdict(row, scenarios), "verdict") for row in periods]
    novel = [row for row in scenarios if row.get("extrapolated_share", 0) > 0.1]
    if novel:
        blocks.append(
            Text(
                f"In {len(novel)} of the {len(scenarios)} scenarios, over a tenth of the "
                "range lies beyond the training data, where the model is a guess.",
                "caution",
            )
        )
    blocks += [
        Text(
            f"Members are combined by {rule}, and cut at {shown(threshold)}. Change is the "
            "future area over the baseline's, less 1, if the species reaches every suitable "
            "place.",
            "note",
        ),
        *map(Text, result["notes"]),
        Heading("Consensus by period"),
        _table(periods),
        _baseline_picture(baseline, window, model.scale),
        _multiples(
            "Consensus change",
            {row["period"] or row["scenario"]: changes[row["scenario"]] for row in periods},
            window,
            2,
        ),
        _through_time(scenarios),
        Heading("Sources of uncertainty"),
        _shares_picture(result["shares"]),
        Heading("Each scenario"),
        _multiples(
            "Change by scenario",
            {row["scenario"]: changes[row["scenario"]] for row in scenarios[:_MOST_PANELS]},
            window,
            5,
        ),
        _table(scenarios),
    ]
    write_page(path, f"{model.species or 'A species'} under {len(scenarios)} scenarios", blocks)


def _verdict(period: Mapping[str, Any], scenarios: Rows) -> str:
    own = [
        row["rci"]
        for row in scenarios
        if row["period"] == period["period"] and not np.isnan(row["rci"])
    ]
    when = period["period"] or "The scenarios"
    if np.isnan(period["rci"]) or not own:
        return (
            f"{when}: the baseline has no range, and the consensus has "
            f"{period['future_km2']:,.0f} km²."
        )
    return (
        f"{when}: the consensus range changes by {period['rci']:+.0%}, or by "
        f"{period['rci_no_dispersal']:+.0%} if the species cannot move. Its {len(own)} scenarios "
        f"run from {min(own):+.0%} to {max(own):+.0%}."
    )


def _table(rows: Rows) -> Finding:
    kept = [name for name in _COLUMNS if name in rows[0]]

    def cell(name: str, value: Any) -> Any:
        if name == "scenario":  # so that a line breaks between its parts
            return value.replace("_", " ")
        return round(100 * value) if name in _PERCENTS and not np.isnan(value) else value

    body = tuple(tuple(cell(name, row.get(name, np.nan)) for name in kept) for row in rows)
    return Finding("", tuple(_COLUMNS[name] + " %" * (name in _PERCENTS) for name in kept), body)


def _window(changes: Sequence[Thumbnail]) -> tuple[slice, slice]:
    """Around every range, with a margin."""
    ranges = np.any([item.values > 0 for item in changes], axis=0)
    spans = []
    for filled in (ranges.any(axis=1), ranges.any(axis=0)):
        found = np.flatnonzero(filled) if filled.any() else np.arange(len(filled))
        margin = max((found[-1] - found[0]) // 8, 4)
        spans.append(slice(max(found[0] - margin, 0), min(found[-1] + margin + 1, len(filled))))
    return spans[0], spans[1]


def _draw(axes: Any, item: Thumbnail, window: tuple[slice, slice], **colours: Any) -> Any:
    grid, (rows, columns) = item.grid, window
    x = grid.west + grid.cell_width * np.array([columns.start, columns.stop])
    y = grid.north - grid.cell_height * np.array([rows.stop, rows.start])
    drawn = axes.imshow(item.values[window], extent=(*x, *y), interpolation="nearest", **colours)
    as_map(axes, grid.crs, y)
    return drawn


def _cells(item: Thumbnail, kept: np.ndarray, name: str) -> dict[str, np.ndarray]:
    cells = np.flatnonzero(kept)
    places = item.grid.centres(cells)
    return {"x": places.x, "y": places.y, name: item.values.ravel()[cells]}


def _shape(window: tuple[slice, slice]) -> float:
    rows, columns = (part.stop - part.start for part in window)
    return float(np.clip(1.15 * rows / columns, 0.3, 1.4))


def _baseline_picture(item: Thumbnail, window: tuple[slice, slice], scale: str) -> Picture:
    figure = new_figure(8.6, min(7 * _shape(window), 5) + 0.6)
    figure.set_layout_engine("constrained")
    limits = {"vmin": 0, "vmax": 1} if 0.2 < np.nanmax(item.values, initial=0) <= 1 else {}
    drawn = _draw(
        figure.add_subplot(facecolor="#e8eef2"), item, window, cmap=score_ramp(), **limits
    )
    figure.colorbar(drawn, shrink=0.6, label=literal(scale))
    return Picture(
        "Baseline", figure, "The baseline.", _cells(item, ~np.isnan(item.values), "score")
    )


def _multiples(
    name: str, maps: Mapping[str, Thumbnail], window: tuple[slice, slice], most_across: int
) -> Picture:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    across = min(len(maps), most_across if _shape(window) > 0.6 else (most_across + 1) // 2)
    down = math.ceil(len(maps) / across)
    height = down * (min(8.4 / across * _shape(window), 4.5) + 0.3) + 0.4
    figure, ramp = new_figure(8.6, height), ListedColormap([item.colour for item in CHANGE_CLASSES])
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.6 / height, 0.04, 0.25)
    for place, (label, item) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(down, across, place)
        _draw(axes, item, window, cmap=ramp, vmin=-0.5, vmax=3.5)
        axes.set_axis_off()
        axes.set_title(literal(label, 34), fontsize=10 if across < 3 else 7, pad=2)
    keys = [Patch(color=item.colour, label=item.label) for item in CHANGE_CLASSES]
    figure.legend(handles=keys, loc="upper center", ncols=4, frameon=False, fontsize=9)
    # Each cell's class would make the page tens of megabytes; the maps themselves hold those.
    data = stacked(
        {
            "map": label,
            "class": [c.label for c in CHANGE_CLASSES],
            "cells": [(item.values == c.code).sum() for c in CHANGE_CLASSES],
        }
        for label, item in maps.items()
    )
    return Picture(name, figure, "Where the range is lost, gained and kept.", data)


def _through_time(scenarios: Rows) -> Picture:
    periods = list(dict.fromkeys(row["period"] for row in scenarios))
    figure = new_figure(7, 3.8)
    axes, parts = tidy(figure.add_axes((0.11, 0.12, 0.68, 0.84))), []
    past = (middle_year(periods[0]) or 0) < 0
    labels = [*periods, "baseline"] if past else ["baseline", *periods]
    for turn, emissions in enumerate(dict.fromkeys(row["emissions"] for row in scenarios)):
        own = [row for row in scenarios if row["emissions"] == emissions]
        areas = {
            period: [row["future_km2"] for row in own if row["period"] == period]
            for period in periods
        }
        areas["baseline"] = [row["current_km2"] for row in own]
        x = [place for place, label in enumerate(labels) if areas[label]]
        low, mean, high = (
            np.array([pick(areas[labels[i]]) for i in x]) for pick in (min, np.mean, max)
        )
        colour = COLOURS[turn % len(COLOURS)]
        axes.fill_between(x, low / 1000, high / 1000, color=colour, alpha=0.18, linewidth=0)
        axes.plot(x, mean / 1000, "o-", color=colour, label=literal(emissions or "scenarios"))
        parts.append(
            {
                "emissions": emissions,
                "period": [labels[i] for i in x],
                "least_km2": low,
                "mean_km2": mean,
                "most_km2": high,
            }
        )
    axes.set_xticks(range(len(labels)), [literal(label or "scenarios") for label in labels])
    axes.set(ylabel="Range (1,000 km²)", ylim=(0, None))
    figure.legend(loc="center right", frameon=False, fontsize=9)
    return Picture(
        "Area through time", figure, "The mean of the GCMs, and their spread.", stacked(parts)
    )


def _shares_picture(shares: Rows) -> Picture:
    periods, sources = (
        list(dict.fromkeys(row[key] for row in shares)) for key in ("period", "source")
    )
    found = {(row["period"], row["source"]): np.nan_to_num(row["share"]) for row in shares}
    height = 1.1 + 0.4 * len(periods)
    figure, left = new_figure(7, height), np.zeros(len(periods))
    axes = tidy(figure.add_axes((0.14, 0.5 / height, 0.83, 1 - 0.95 / height)))
    for turn, source in enumerate(sources):
        widths = np.array([found.get((period, source), 0) for period in periods])
        colour = "#999999" if source == "interactions" else COLOURS[turn]
        axes.barh(
            [literal(period) for period in periods], widths, left=left, color=colour, label=source
        )
        left = left + widths
    axes.set(xlabel="Share of the variance in scores", xlim=(0, 1))
    axes.invert_yaxis()
    figure.legend(loc="upper center", ncols=5, frameon=False, fontsize=9)
    caption = "Why the maps of one period differ, over all cells and weighted by area."
    return Picture("Variance shares", figure, caption, stacked(shares))
