"""The look that all figures share. Users' text is never read as mathematics."""

import colorsys
import itertools
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np

from sdm_engine.climate.labels import with_name
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
# Lightness falls steadily along this ramp. Maps in QGIS use it too.
SCORE_COLOURS = ("#f4f4e4", "#c9e5a8", "#6cc0a8", "#2b87b0", "#253494", "#0b1550")
MOST_POINTS = 20_000

_LONGEST_TEXT = 40
_DASHES = ("-", "--", ":")


def distinct_colours(count: int) -> list[str]:
    """Colours for classes. Beyond the eight that suit the colour-blind, lightness alternates."""
    # Steps of the golden angle keep neighbouring hues apart.
    hues = (colorsys.hsv_to_rgb(0.382 * k % 1, 0.7, (0.5, 0.95)[k % 2]) for k in itertools.count())
    more = (f"#{bytes(round(255 * part) for part in hue).hex()}" for hue in hues)
    return list(itertools.islice(itertools.chain(COLOURS[:6], ["#f0e442", "#332288"], more), count))


def obscured(points: Points) -> Points:
    """Round places to about a hundredth of their extent, and at least a kilometre.

    Reports are passed around, also for species that are poached.
    """
    known = points.take(points.located)
    extent = max(np.ptp(known.x), np.ptp(known.y)) if len(known) else 0
    least = 0.01 if geodesy.in_degrees(points.crs) else 1000 if points.crs else 1e-9
    step = float(f"{max(extent / 100, least):.1g}")
    return Points(np.round(points.x / step) * step, np.round(points.y / step) * step, points.crs)


def new_figure(width: float, height: float, layout: Any = None, dpi: int = 110) -> Any:
    """A figure of this size in inches."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=dpi, layout=layout)


def new_plot(width: float, height: float, box: tuple[float, ...] = ()) -> tuple[Any, Any]:
    """A figure and its only axes, which fill `box` or else leave room for their labels."""
    figure = new_figure(width, height, None if box else "constrained")
    return figure, tidy(figure.add_axes(box) if box else figure.add_subplot())


def tidy(axes: Any) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    return axes


def literal(text: str, most: int = _LONGEST_TEXT) -> str:
    """A user's text, shortened, with matplotlib's marker for mathematics escaped."""
    return _shortened(text, most).replace("$", r"\$")


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def variable_text(name: str, labels: Mapping[str, str], width: int) -> str:
    """A variable's label and name, in lines of up to `width` letters."""
    text = with_name(name, labels).replace(name, _shortened(name, _LONGEST_TEXT))
    # A unit stays whole.
    text = text.replace(" × ", "\N{NBSP}×\N{NBSP}")
    return literal(textwrap.fill(text, width, max_lines=5, placeholder="…"), 6 * width)


def line_style(index: int) -> dict[str, Any]:
    """The style of a line: bold and black for the model (0), thin and coloured for its members."""
    if index == 0:
        return {"color": "black", "linewidth": 2.2, "zorder": 3}
    turn, colour = divmod(index - 1, len(COLOURS))
    return {"color": COLOURS[colour], "linewidth": 1.1, "linestyle": _DASHES[turn % len(_DASHES)]}


def score_ramp() -> Any:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("scores", SCORE_COLOURS)


def as_map(axes: Any, crs: str | None, y: np.ndarray) -> None:
    """Label the axes, and keep shapes true around the middle of `y`."""
    degrees = geodesy.in_degrees(crs)
    middle = min(abs(float(np.median(y))), 60) if degrees else 0
    axes.set_aspect(1 / np.cos(np.radians(middle)))
    axes.set(xlabel="Longitude" if degrees else "X", ylabel="Latitude" if degrees else "Y")
    tidy(axes)


def thinned(count: int, most: int = MOST_POINTS) -> slice:
    return slice(None, None, count // most + 1)
