"""The maps in a forecast's report and brief."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.data import geodesy
from sdm_engine.maps.range_change import CHANGE_CLASSES, GAINED, KEPT, LOST
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.thumbnails import Thumbnail
from sdm_engine.raster.writer import MapClass
from sdm_engine.report.drawing import as_map, literal, new_figure, score_ramp
from sdm_engine.report.page import Columns, Picture, stacked

_NO_DATA_COLOUR = "#f2f8fc"
_BEYOND = (
    MapClass(0, "Within the training range", "#ebebeb"),
    MapClass(1, "Beyond it in up to half of the climate models", "#c2a5cf"),
    MapClass(2, "Beyond it in most or all", "#762a83"),
)


@dataclass(frozen=True, eq=False)
class ForecastMaps:
    """The `whole` baseline, and close-ups by the name of their scenario or pathway.

    `extrapolation` is the share of a pathway's climate models that are beyond the training range.
    """

    whole: Thumbnail
    baseline: Thumbnail
    changes: Mapping[str, Thumbnail]
    extrapolation: Mapping[str, Thumbnail]


def around_ranges(changes: Sequence[Thumbnail]) -> Tile:
    """The cells that hold every range, with a margin that its longer side sets."""
    ranges = np.any([np.isin(item.values, (LOST, GAINED, KEPT)) for item in changes], axis=0)
    rows, columns = np.nonzero(ranges if ranges.any() else ~ranges)
    sizes = np.array([np.ptp(rows), np.ptp(columns)])
    # A narrow range gets more ground beside it, so that the reader can tell where it lies.
    margins = np.maximum(max(sizes.max() // 8, 4), (sizes.max() - sizes) // 4)
    starts = np.maximum([rows.min(), columns.min()] - margins, 0)
    stops = np.minimum([rows.max(), columns.max()] + margins + 1, ranges.shape)
    return Tile(*(np.r_[starts, stops - starts] * changes[0].step).tolist())


def draw_map(axes: Any, item: Thumbnail, **colours: Any) -> Any:
    west, south, east, north = item.grid.bounds
    extent = west, east, south, north
    drawn = axes.imshow(item.values, extent=extent, interpolation="nearest", **colours)
    as_map(axes, item.grid.crs, np.array([south, north]))
    axes.set_facecolor(_NO_DATA_COLOUR)
    return drawn


def class_colours(classes: tuple[MapClass, ...]) -> dict[str, Any]:
    from matplotlib.colors import ListedColormap

    ramp = ListedColormap([item.colour for item in classes])
    return {"cmap": ramp, "vmin": -0.5, "vmax": len(classes) - 0.5}


def class_keys(classes: tuple[MapClass, ...]) -> list[Any]:
    from matplotlib.patches import Patch

    return [Patch(color=item.colour, label=item.label) for item in classes]


def _aspect_ratio(item: Thumbnail) -> float:
    west, south, east, north = item.grid.bounds
    middle = min(abs(south + north) / 2, 60) if geodesy.in_degrees(item.grid.crs) else 0
    return float(np.clip((north - south) / (east - west) / np.cos(np.radians(middle)), 0.3, 1.4))


def baseline_picture(maps: ForecastMaps, scale: str) -> Picture:
    """All of the layers, beside the part around the range if that is smaller."""
    from matplotlib.patches import Rectangle

    whole, near = maps.whole, maps.baseline
    west, south, east, north = near.grid.bounds
    cells = whole.values.size * whole.step**2
    items = [whole, near] if near.values.size * near.step**2 < 0.9 * cells else [whole]
    widths = [1 / _aspect_ratio(item) for item in items]
    figure = new_figure(8.6, min(6.8 / sum(widths), 5) + 0.7, "compressed")
    panels = figure.subplots(1, len(items), width_ratios=widths, squeeze=False)[0]
    known = np.concatenate([item.values[~np.isnan(item.values)] for item in items])
    low, high = float(known.min(initial=0)), float(known.max(initial=0))
    limits = {"vmin": low, "vmax": 1 if 0.2 < high <= 1 else high}
    for axes, item in zip(panels, items, strict=True):
        drawn = draw_map(axes, item, cmap=score_ramp(), **limits)
    figure.colorbar(drawn, ax=panels, label=literal(scale))
    caption = "The baseline, over all of the layers."
    if len(items) > 1:
        box = Rectangle((west, south), east - west, north - south, fill=False, color="#d55e00")
        panels[0].add_patch(box)
        caption += " The box holds the ranges; it is enlarged here and in the other maps."
    cells_known = np.flatnonzero(~np.isnan(whole.values))
    places = whole.grid.centres(cells_known)
    data: Columns = {"x": places.x, "y": places.y, "score": whole.values.take(cells_known)}
    return Picture("Baseline", figure, caption, data)


def change_maps(name: str, maps: Mapping[str, Thumbnail], most_across: int) -> Picture:
    caption = "Where the range is lost, gained and kept."
    return _class_maps(name, caption, maps, CHANGE_CLASSES, most_across)


def extrapolation_maps(shares: Mapping[str, Thumbnail]) -> Picture:
    maps = {k: Thumbnail(np.ceil(2 * item.values), item.grid) for k, item in shares.items()}
    caption = (
        "Where a variable is beyond the range of the training data, or a class is new. There the "
        "model is a guess."
    )
    return _class_maps("Extrapolation", caption, maps, _BEYOND, 3)


def _class_maps(
    name: str,
    caption: str,
    maps: Mapping[str, Thumbnail],
    classes: tuple[MapClass, ...],
    most_across: int,
) -> Picture:
    aspect = _aspect_ratio(next(iter(maps.values())))
    across = min(len(maps), most_across if aspect > 0.6 else (most_across + 1) // 2)
    down = math.ceil(len(maps) / across)
    height = down * (min(8.4 / across * aspect, 4.5) + 0.3) + 0.4
    figure = new_figure(8.6, height)
    figure.subplots_adjust(0.01, 0.01, 0.99, 1 - 0.6 / height, 0.04, 0.25)
    for place, (label, item) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(down, across, place)
        draw_map(axes, item, **class_colours(classes))
        axes.set_axis_off()
        axes.set_title(literal(label, 34), fontsize=10 if across < 4 else 7, pad=2)
    keys = class_keys(classes)
    figure.legend(handles=keys, loc="upper center", ncols=6, frameon=False, fontsize=8)
    # Each cell's class would make the page tens of megabytes; the maps themselves hold those.
    labels, codes = zip(*((item.label, item.code) for item in classes), strict=True)
    data = stacked(
        {"map": label, "class": labels, "cells": [(item.values == code).sum() for code in codes]}
        for label, item in maps.items()
    )
    return Picture(name, figure, caption, data)
