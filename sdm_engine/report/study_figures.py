"""The figures of a study's report. Each is drawn from the data frame that its CSV holds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sdm_engine.climate.labels import label_of
from sdm_engine.report.drawing import (
    COLOURS,
    as_map,
    literal,
    new_figure,
    score_ramp,
    thinned,
    tidy,
    variable_text,
)

BOXES = (
    "Boxes hold the middle half, with a line at the median and a diamond at the mean. Whiskers "
    "reach the last value within 1.5 box lengths."
)
EXTREMES = "Dots are the extremes. Any change above +100% is on a logarithmic scale."
# From matplotlib's names.
BOX_COLUMNS = {
    "whislo": "low_whisker",
    "q1": "q1",
    "med": "median",
    "q3": "q3",
    "whishi": "high_whisker",
    "mean": "mean",
}
_WIDTH, _TALLEST, _MOST_LABELS = 8.4, 30, 160
_MARKERS = "os^Dv<>PX"
_TITLES = {"auc": "AUC", "tss": "TSS"}


def in_time_order(periods: Iterable[str]) -> list[str]:
    return sorted(set(periods), key=lambda period: (period != "baseline", period))


def _title(name: str) -> str:
    return _TITLES.get(name) or literal(name.replace("_", " ").capitalize())


def _figure(height: float) -> Any:
    return new_figure(_WIDTH, min(height, _TALLEST), "constrained")


def _panels(figure: Any, frame: Any, label: str = "", **shared: bool) -> Iterator[tuple[Any, Any]]:
    """Axes side by side, and their rows, for each value of the column `panel`."""
    parts = list(frame.groupby("panel", sort=False)) if "panel" in frame else [("", frame)]
    row = figure.subplots(1, len(parts), squeeze=False, **shared)[0]
    for axes, (name, rows) in zip(row, parts, strict=True):
        axes.set_title(_title(name), fontsize=10)
        axes.set_xlabel(label, fontsize=9)
        yield tidy(axes), rows


def _name_rows(axes: Any, labels: Sequence[str]) -> None:
    some = thinned(len(labels), _MOST_LABELS)
    axes.set_yticks(range(len(labels))[some], [literal(text) for text in labels[some]])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _legend(figure: Any, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.set_layout_engine("constrained", rect=(0, 0, 0.76, 1))
    place = {"loc": "center left", "bbox_to_anchor": (0.76, 0.5)}
    figure.legend(handles[:20], labels[:20], fontsize=8, frameon=False, **place)


def _style(index: int) -> dict[str, str]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def boxes(frame: Any, label: str = "") -> Any:
    levels = list(dict.fromkeys(frame["level"]))
    figure = _figure(0.9 + 0.24 * len(levels))
    for axes, rows in _panels(figure, frame, label, sharey=True):
        # Bars and lines, since `bxp` changed how it is told to lie on its side.
        for row in rows.to_dict("records"):
            y = levels.index(row["level"])
            axes.plot([row["low_whisker"], row["high_whisker"]], [y, y], "k", lw=0.8, zorder=1)
            axes.plot([row["median"]] * 2, [y - 0.3, y + 0.3], "k", lw=1.4)
        places = [levels.index(level) for level in rows["level"]]
        axes.use_sticky_edges = False
        axes.barh(places, rows["q3"] - rows["q1"], 0.6, rows["q1"], color=COLOURS[4], zorder=1.5)
        axes.plot(rows["mean"], places, "D", color=COLOURS[5], markersize=3.5)
        _name_rows(axes, levels)
    return figure


def boxes_by_test(frame: Any) -> Any:
    return boxes(frame.replace({"level": {"random": "Test splits", "holdout": "Held out"}}))


def change_boxes(frame: Any) -> Any:
    """Boxes of range change, on a scale where a few large gains do not flatten the losses."""
    figure = boxes(frame, "Range change (future / current − 1)")
    axes, places = figure.axes[0], range(len(frame))
    axes.axvline(0, color=COLOURS[6], linewidth=0.8, zorder=0)
    for end in "min", "max":
        axes.plot(frame[end], places, "k.", markersize=3)
    if (highest := frame["max"].max()) > 1:
        axes.set_xscale("symlog", linthresh=1, linscale=1.5)
        ticks = [-1, 0, 1, *10.0 ** np.arange(1, np.log10(highest))]
        axes.set_xticks(ticks + [-0.5, 0.5, 3] * int(highest < 10))
        axes.set_xlim(-1.08, 1.2 * highest)
    else:
        axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(lambda x, _: f"{100 * x:+,.6g}%".replace("-", "−") if x else "0")
    if "rests_on" in frame:
        some, side = thinned(len(frame), _MOST_LABELS), axes.secondary_yaxis("right")
        side.set_yticks(
            places[some], [text.replace("; ", "\n") for text in frame["rests_on"]][some]
        )
        side.tick_params(labelsize=6.5, length=0)
        side.spines["right"].set_visible(False)
    return figure


def intervals(frame: Any, label: str) -> Any:
    frame = frame.assign(name=frame["term"] + ": " + frame["level"])
    names = list(dict.fromkeys(frame.sort_values("term", kind="stable")["name"]))
    figure = _figure(1 + 0.21 * len(names))
    for axes, rows in _panels(figure, frame, label, sharey=True):
        y = [names.index(name) for name in rows["name"]]
        axes.axvline(0, color=COLOURS[6], linewidth=0.8)
        axes.hlines(y, rows["lower"].fillna(0), rows["upper"].fillna(0), COLOURS[0])
        faces = np.where(rows["reference"], "white", COLOURS[0])
        axes.scatter(rows["estimate"], y, 20, faces, edgecolors=COLOURS[0], zorder=3)
        _name_rows(axes, names)
    return figure


def rank_grid(frame: Any) -> Any:
    ranks = np.arange(1, frame["species"].nunique() + 1)
    counts = frame.pivot_table("count", "species", "rank").reindex(columns=ranks).fillna(0)
    counts = counts.iloc[np.argsort(counts.to_numpy() @ ranks, kind="stable")]
    figure = _figure(1.2 + 0.21 * len(ranks))
    axes = tidy(figure.subplots())
    extent = 0.5, len(ranks) + 0.5, len(ranks) - 0.5, -0.5
    shares = counts.div(counts.sum(axis=1), axis=0)
    drawn = axes.imshow(shares, score_ramp(), aspect="auto", extent=extent, vmin=0)
    axes.set(xlabel="Rank", xticks=ranks[thinned(len(ranks), 20)])
    _name_rows(axes, list(counts.index))
    figure.colorbar(drawn, label="Share")
    return figure


def bout_lines(frame: Any) -> Any:
    long = frame.melt(["bout", "algorithm"], var_name="panel")
    figure = _figure(3.2)
    for axes, rows in _panels(figure, long):
        wide = rows.pivot(index="algorithm", columns="bout", values="value")
        axes.plot(wide.to_numpy(), "o-", color=COLOURS[0], alpha=0.55, linewidth=0.9, markersize=3)
        axes.set_xticks(range(len(wide)), [literal(name, 16) for name in wide.index], rotation=90)
    return figure


def lettered_means(frame: Any) -> Any:
    periods, levels = in_time_order(frame["period"]), sorted(set(frame["level"]))
    figure = _figure(3.6)
    for axes, rows in _panels(figure, frame):
        for index, level in enumerate(levels):
            means = rows[rows["level"] == level]
            shift = 0.7 * ((index + 0.5) / len(levels) - 0.5)
            x = [periods.index(period) + shift for period in means["period"]]
            se = means["se"].fillna(0)
            style = {"linestyle": "", "markersize": 4, "label": literal(level), **_style(index)}
            axes.errorbar(x, means["mean"].to_numpy(), se.to_numpy(), **style)
            for *place, text in zip(x, means["mean"] + se, means["letters"], strict=True):
                axes.annotate(text, place, (0, 3), textcoords="offset points", ha="center", size=8)
        axes.set_xticks(range(len(periods)), map(literal, periods), rotation=30, ha="right")
        axes.margins(y=0.12)
    _legend(figure, figure.axes[0])
    return figure


def holdout_points(frame: Any) -> Any:
    return _about_equality(frame, ("random", "holdout"), ("Test splits", "Held out"))


def change_points(frame: Any) -> Any:
    columns = "predicted_change", "observed_change"
    return _about_equality(frame, columns, ("Predicted change", "Observed change"))


def _about_equality(frame: Any, columns: tuple[str, str], labels: tuple[str, str]) -> Any:
    figure, (x, y) = _figure(2.8), columns
    for axes, rows in _panels(figure, frame, labels[0]):
        some = rows.iloc[thinned(len(rows))]
        axes.plot(some[x], some[y], ".", color=COLOURS[0], alpha=0.5, markersize=5)
        axes.axline((rows[x].mean(),) * 2, slope=1, color="black", linewidth=0.8)
    figure.axes[0].set_ylabel(labels[1], fontsize=9)
    return figure


def climate_plane(frame: Any) -> Any:
    """Plot each GCM's scenarios, with the last two columns as the axes."""
    figure, (x, y) = _figure(4), frame.columns[-2:]
    axes = tidy(figure.subplots())
    for index, (gcm, rows) in enumerate(frame.groupby("gcm")):
        axes.plot(rows[x], rows[y], linestyle="", label=literal(gcm, 24), **_style(index))
    # A study's tables hold changes alone, which do not tell their units.
    labels = {name: label_of(name) for name in (x, y)}
    for axis, name in (axes.xaxis, x), (axes.yaxis, y):
        axis.set_label_text(f"{variable_text(name, labels, 40)}\nMean change, in the layers' units")
    _legend(figure, axes)
    return figure


def class_maps(frame: Any, crs: str | None, classes: dict[str, str]) -> Any:
    """A map for each column after x and y. Values count from 0 through the labels and colours."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    x, y, names = frame["x"].unique(), frame["y"].unique(), frame.columns[2:]
    down = -(-len(names) // 2)
    figure = _figure(0.5 + down * (0.6 + 3.8 * float(np.clip(len(y) / len(x), 0.3, 1))))
    colours = {"cmap": ListedColormap(list(classes.values())), "vmin": -0.5}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(down, 2, place)
        values = frame[name].to_numpy().reshape(len(y), len(x))
        axes.pcolormesh(x, y, values, vmax=len(classes) - 0.5, **colours)
        as_map(axes, crs, y)
        axes.set(xlabel="", ylabel="")
        axes.locator_params(nbins=4)
        axes.set_title(literal(name), fontsize=10)
    keys = [Patch(color=colour, label=label) for label, colour in classes.items()]
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - 0.35 / figure.get_figheight()))
    figure.legend(handles=keys, loc="upper center", ncols=len(keys), fontsize=8, frameon=False)
    return figure
