"""A drawing of a causal diagram with its path coefficients."""

from collections.abc import Mapping

import numpy as np

from sdm_engine.analysis.causal_paths import PathAnalysis
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.report.drawing import COLOURS, new_figure, variable_text
from sdm_engine.report.page import Picture

_ACROSS, _DOWN = 2.8, 1.35
_BENDS = (0.0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45)


def _layout(arrows: Flags) -> Floats:
    """Places in inches (nodes, 2), with each node to the right of all its causes."""
    depths = np.zeros(len(arrows), int)
    for node in range(len(arrows)):
        depths[node] = depths[arrows[:, node]].max(initial=-1) + 1
    heights = np.zeros(len(arrows))
    for depth in np.unique(depths):
        count = (depths == depth).sum()
        heights[depths == depth] = (count - 1) / 2 - np.arange(count)
    return np.column_stack([depths * _ACROSS, heights * _DOWN])


def _curve(start: Floats, end: Floats, bend: float) -> Floats:
    """Points along matplotlib's arc3, which is a quadratic Bézier curve."""
    gap, along = end - start, np.linspace(0.25, 0.75, 21)[:, None]
    control = (start + end) / 2 + bend * np.array([gap[1], -gap[0]])
    return (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end


def _clearance(points: Floats, taken: Floats) -> Floats:
    """Each point's distance from the nearest label. Labels are wider than they are tall."""
    return np.linalg.norm((points[:, None] - taken) * [0.5, 1], axis=2).min(axis=1, initial=9)


def diagram_picture(analysis: PathAnalysis, labels: Mapping[str, str]) -> Picture:
    nodes, places = analysis.diagram.labels, _layout(analysis.diagram.arrows)
    figure = new_figure(1, 1)
    axes, boxes, taken = figure.add_axes((0, 0, 1, 1)), [], places
    for label, place in zip(nodes, places, strict=True):
        share = f"\nR² = {analysis.explained[label]:.2f}" if label in analysis.explained else ""
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#f4f4f4", "edgecolor": "#555555"}
        words = variable_text(label, labels, 22) + share
        text = axes.text(*place, words, ha="center", va="center", fontsize=8, bbox=box)
        boxes.append(text.get_bbox_patch())
    arrows, paths = np.argwhere(analysis.diagram.arrows), analysis.paths
    for (cause, effect), size, p in zip(arrows, paths["coefficient"], paths["p"], strict=True):
        start, end, others = places[cause], places[effect], np.delete(places, [cause, effect], 0)
        bend = max(_BENDS, key=lambda b: min(_clearance(_curve(start, end, b), others).min(), 0.5))
        style = {
            "arrowstyle": "-|>",
            "connectionstyle": f"arc3,rad={bend}",
            "color": COLOURS[0] if size >= 0 else COLOURS[5],
            "linewidth": 0.8 + 3 * min(abs(size), 1),
            "linestyle": "-" if p < 0.05 else "--",
            "patchA": boxes[cause],
            "patchB": boxes[effect],
        }
        axes.annotate("", end, start, arrowprops=style)
        points = _curve(start, end, bend)
        spot = points[np.argmax(_clearance(points, taken))]
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        label = f"{size:.2f}"
        axes.text(*spot, label, ha="center", va="center", fontsize=9, bbox=backing, zorder=5)
        taken = np.vstack([taken, spot])
    margin = np.array([1, 0.55])
    low, high = taken.min(axis=0) - margin, taken.max(axis=0) + margin
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    figure.set_size_inches(high - low)
    caption = "Standardised paths: blue raises, orange lowers, and dashes mark P of 0.05 or more."
    return Picture("Path diagram", figure, caption, analysis.paths)
