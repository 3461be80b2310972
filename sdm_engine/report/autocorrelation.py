"""The report on spatial autocorrelation: a verdict, a map, a correlogram and a semivariogram."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.geodesy import Points, in_degrees
from sdm_engine.evaluation.moran import Moran, SpatialStructure
from sdm_engine.report.drawing import COLOURS, as_map, literal, new_plot, obscured, thinned
from sdm_engine.report.page import Block, Heading, Picture, Text, headed_table, write_page

_LEVEL = 0.05
_HEADERS = {"moran_i": "Moran's I", "sd": "SD"}
_FEW_PAIRS = 30


def _test_columns(tests: Sequence[Moran]) -> dict[str, list]:
    return {
        "moran_i": [item.i for item in tests],
        "expected": [item.expected for item in tests],
        "sd": [item.sd_randomisation for item in tests],
        "p": [item.p for item in tests],
    }


def class_columns(structure: SpatialStructure) -> dict[str, list]:
    """A row for each distance class."""
    names = "from_km", "to_km", "mean_km", "pairs", "semivariance"
    columns = {name: [getattr(item, name) for item in structure.classes] for name in names}
    return columns | _test_columns([item.moran for item in structure.classes])


def verdict(structure: SpatialStructure, subject: str) -> str:
    test = structure.row_standardised
    if not test.p < _LEVEL:
        finding = "show no clear spatial autocorrelation overall"
    else:
        finding = f"are {'more' if test.z > 0 else 'less'} alike at nearby points than by chance"
    chance = "P < 0.001" if test.p < 0.001 else f"P = {test.p:.3f}"
    return (
        f"The {subject} {finding}: Moran's I is {test.i:.3f} over {structure.points:,} points, "
        f"where {test.expected:.3f} is expected ({chance})."
    )


def write_autocorrelation_report(
    path: Path,
    structure: SpatialStructure,
    subject: str,
    points: Points,
    values: Floats,
    notes: Sequence[str],
) -> None:
    overall = {"weights": ["1 / distance, row-standardised", "1 / distance"]}
    overall |= _test_columns([structure.row_standardised, structure.plain])
    columns = class_columns(structure)
    blocks: list[Block] = [
        Text(verdict(structure, subject), "verdict"),
        *(Text(note, "caution") for note in notes),
        headed_table("", overall, **_HEADERS),
        Text(
            "The standard deviation is that of shuffling the values among the points. Pairs at the "
            "same place are left out. For residuals, P is approximate.",
            "note",
        ),
        Heading("Map"),
        _map_picture(points, values, subject),
        Heading("By distance"),
        _correlogram(columns),
        _semivariogram(columns, structure.variance),
        headed_table("", columns, **_HEADERS),
    ]
    write_page(path, "Spatial autocorrelation", blocks)


def _map_picture(points: Points, values: Floats, subject: str) -> Picture:
    figure, axes = new_plot(8.6, 4.8)
    some, points = thinned(len(values)), obscured(points)
    x, y, shown = points.x[some], points.y[some], values[some]
    across = x % 360 if in_degrees(points.crs) and np.ptp(x % 360) < np.ptp(x) / 2 else x
    reach = np.quantile(np.abs(values), 0.98) or np.abs(values).max()
    signed = values.min() < 0 < values.max()
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if signed else {"cmap": "viridis"}
    size = np.clip(20_000 / len(x), 2, 24)
    drawn = axes.scatter(across, y, size, shown, edgecolors="#888888", linewidths=0.15, **colours)
    as_map(axes, points.crs, y)
    figure.colorbar(drawn, shrink=0.7, label=literal(subject.capitalize()))
    part = f" A sample of {len(x):,} is shown." if len(x) < len(values) else ""
    caption = f"Patches of one colour are spatial structure. Places are rounded.{part}"
    return Picture("Values", figure, caption, {})


def _by_distance(columns: dict[str, list], label: str) -> tuple[Any, Any]:
    figure, axes = new_plot(7, 3.2)
    axes.set(xlabel="Distance (km)", ylabel=label, xlim=(0, columns["to_km"][-1]))
    return figure, axes


def _correlogram(columns: dict[str, list]) -> Picture:
    figure, axes = _by_distance(columns, "Moran's I")
    km, i, expected, sd, p, pairs = (
        np.array(columns[name]) for name in ("mean_km", "moran_i", "expected", "sd", "p", "pairs")
    )
    axes.fill_between(km, expected - 1.96 * sd, expected + 1.96 * sd, color="#dddddd", linewidth=0)
    axes.axhline(expected[0], color="#777777", linewidth=0.8)
    axes.plot(km, i, "o-", color=COLOURS[0], markerfacecolor="white")
    clear = (p < _LEVEL / len(p)) & (pairs >= _FEW_PAIRS)
    axes.plot(km[clear], i[clear], "o", color=COLOURS[0])
    caption = (
        "Correlogram. Chance keeps 95% of classes within the grey band. Filled points have at "
        f"least {_FEW_PAIRS} pairs and P < {_LEVEL} after Bonferroni's correction."
    )
    data = {name: values for name, values in columns.items() if name != "semivariance"}
    return Picture("Correlogram", figure, caption, data)


def _semivariogram(columns: dict[str, list], variance: float) -> Picture:
    figure, axes = _by_distance(columns, "Semivariance")
    axes.axhline(variance, color="#777777", linewidth=0.8, linestyle="--")
    axes.plot(columns["mean_km"], columns["semivariance"], "o-", color=COLOURS[0])
    axes.set_ylim(0, 1.08 * np.nanmax([variance, *columns["semivariance"]]))
    caption = (
        "Semivariogram: half the mean squared difference of a pair. Points are about independent "
        "beyond the distance at which it levels off. The dashed line is the variance."
    )
    data = {k: columns[k] for k in ("from_km", "to_km", "mean_km", "pairs", "semivariance")}
    return Picture("Semivariogram", figure, caption, data)
