"""A plot of the correlations between variables."""

from collections.abc import Mapping, Sequence

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.report.drawing import literal, new_figure, variable_text
from sdm_engine.report.page import Picture

_MOST_NUMBERED = 20


def correlation_picture(
    variables: Sequence[str], matrix: Floats, labels: Mapping[str, str]
) -> Picture:
    count = len(variables)
    size = min(2.5 + 0.42 * count, 11)
    # The rows give the words, so the columns need only the names. Many rows get one line each.
    rows = [
        variable_text(name, labels, 42 if count <= _MOST_NUMBERED else 90) for name in variables
    ]
    longest = max(len(line) for row in rows for line in row.split("\n"))
    figure = new_figure(size + 0.7 + 0.06 * longest, size, "constrained")
    axes, columns = figure.add_subplot(), [literal(name) for name in variables]
    # With square cells, the layout would leave too little room for the rows' labels.
    drawn = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    axes.set_xticks(
        range(count), columns, rotation=60, ha="right", rotation_mode="anchor", fontsize=8
    )
    axes.set_yticks(range(count), rows, fontsize=8)
    for (row, column), value in np.ndenumerate(matrix) if count <= _MOST_NUMBERED else ():
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)
    figure.colorbar(drawn, shrink=0.6)
    data = {"": list(variables), **dict(zip(variables, matrix, strict=True))}
    return Picture("Correlations", figure, "Pearson's correlations.", data)
