"""A plot of the correlations between variables."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.report.drawing import literal, new_figure
from sdm_engine.report.page import Picture

_MOST_NUMBERED = 20


def correlation_picture(variables: Sequence[str], matrix: Floats) -> Picture:
    count = len(variables)
    size = min(2.5 + 0.42 * count, 11)
    figure = new_figure(size + 0.9, size, "constrained")
    axes, labels = figure.add_subplot(), [literal(name, 24) for name in variables]
    drawn = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set_xticks(
        range(count), labels, rotation=60, ha="right", rotation_mode="anchor", fontsize=8
    )
    axes.set_yticks(range(count), labels, fontsize=8)
    for (row, column), value in np.ndenumerate(matrix) if count <= _MOST_NUMBERED else ():
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)
    figure.colorbar(drawn, shrink=0.6)
    data = {"": list(variables), **dict(zip(variables, matrix, strict=True))}
    return Picture("Correlations", figure, "Pearson's correlations.", data)
