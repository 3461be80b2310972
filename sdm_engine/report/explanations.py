"""The reports that explain a model, partition deviance, test a diagram or describe occupancy."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.analysis.causal_paths import PathAnalysis
from sdm_engine.analysis.explanation import Response, Surface
from sdm_engine.analysis.importance import Importance
from sdm_engine.analysis.partitioning import DevianceShares
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.occupancy import OccupancyFit
from sdm_engine.models.model import Model
from sdm_engine.projection.preview import Preview
from sdm_engine.report import figures
from sdm_engine.report.causal_diagram import diagram_picture
from sdm_engine.report.correlations import correlation_picture
from sdm_engine.report.drawing import (
    COLOURS,
    literal,
    new_figure,
    new_plot,
    score_ramp,
    thinned,
    tidy,
    variable_text,
)
from sdm_engine.report.page import (
    Block,
    Columns,
    Heading,
    Picture,
    Text,
    headed_table,
    shown,
    stacked,
    table_of,
    write_page,
)

_INDEPENDENT = "Limits and tests assume independent rows, so spatial autocorrelation flatters them."


def _bar_chart(
    table: Columns,
    labels: Mapping[str, str],
    series: Mapping[str, str],
    label: str,
    ends: Any = None,
    axes: Any = None,
) -> Any:
    """Some columns as bars, labelled by the first. `ends` are for the first series."""
    rows = [variable_text(str(name), labels, 42) for name in next(iter(table.values()))]
    lines = max(row.count("\n") + 1 for row in rows)
    if axes is None:
        _, axes = new_plot(8, 1.3 + 0.17 * len(rows) * max(len(series) + 0.7, lines + 0.2))
    figure = axes.figure
    width = 0.8 / len(series)
    for index, (column, name) in enumerate(series.items()):
        places = np.arange(len(rows)) - 0.4 + width * (index + 0.5)
        axes.barh(places, table[column], width, color=COLOURS[index], label=name)
        if ends is not None and not index:
            axes.hlines(places, *ends, color="black", linewidth=1)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    axes.axvline(0, color="#555555", linewidth=0.8)
    if len(series) > 1:
        figure.legend(loc="outside upper center", ncols=len(series), frameon=False, fontsize=9)
    return figure


def reliance_picture(
    shares: Mapping[str, float], labels: Mapping[str, str], axes: Any = None
) -> Picture:
    table: Columns = {"variable": list(shares), "percent": [100 * x for x in shares.values()]}
    caption = (
        "How much the fitted model's scores change when one variable is shuffled among the rows, "
        "as a share of the squared change for all variables. It shows what the map relies on, not "
        "what causes the range, and correlated variables stand in for each other. The tool "
        "sdm:explain tests importance on held-out rows."
    )
    figure = _bar_chart(
        table, labels, {"percent": ""}, "Share of the change in scores (%)", axes=axes
    )
    return Picture("Variable importance", figure, caption, table)


def importance_picture(
    importance: Importance, table: Columns, labels: Mapping[str, str], axes: Any = None
) -> Picture:
    loss, spread = np.asarray(table["permutation_loss"]), np.asarray(table["sd_among_folds"])
    label, ends = f"Loss of held-out {importance.measure}", (loss - spread, loss + spread)
    caption = (
        "What is lost when a variable is shuffled, with the standard deviation among folds. "
        "Correlated variables stand in for each other, so each can seem unimportant."
    )
    figure = _bar_chart(table, labels, {"permutation_loss": ""}, label, ends, axes)
    return Picture("Importance", figure, caption, table)


def _importance_blocks(
    importance: Importance, table: Columns, labels: Mapping[str, str]
) -> list[Block]:
    picture = importance_picture(importance, table, labels)
    blocks: list[Block] = [Heading("Importance"), picture, headed_table("", table)]
    if not np.isnan(importance.only).all():
        series = {"with_only": "With only this variable", "without": "Without it"}
        figure = _bar_chart(table, labels, series, f"Held-out {importance.measure}")
        figure.axes[0].axvline(importance.skill, color="black", linestyle="--", linewidth=1)
        caption = "The model refitted with only, and without, each variable. Dashes: with all."
        blocks.append(Picture("Jackknife", figure, caption, table))
    return blocks


def _surfaces_picture(model: Model, surfaces: Sequence[Surface]) -> Picture:
    sample, across = model.sample, min(len(surfaces), 3)
    down, parts = math.ceil(len(surfaces) / across), []
    figure = new_figure(1.4 + 2.7 * across, 2.9 * down, "constrained")
    every = np.concatenate([item.scores.ravel() for item in surfaces])
    colours = {"cmap": score_ramp(), "vmin": np.nanmin(every), "vmax": np.nanmax(every)}
    marked = sample.columns[:, sample.present] if sample.has_range else sample.columns
    for place, item in enumerate(surfaces):
        axes = tidy(figure.add_subplot(down, across, place + 1))
        edges, dots = [], []
        sides = axes.xaxis, axes.yaxis
        for axis, index, values in zip(sides, item.pair, item.values, strict=True):
            variable, seen = sample.variables[index], marked[index, thinned(marked.shape[1], 400)]
            axis.set_label_text(variable_text(variable.name, model.labels, 30), fontsize=8)
            if variable.categorical:
                some = thinned(len(values), 15)
                labels = [literal(variable.class_name(code), 10) for code in values[some]]
                axis.set_ticks(np.arange(len(values))[some], labels)
            edges.append(np.arange(len(values)) if variable.categorical else values)
            dots.append(np.searchsorted(values, seen) if variable.categorical else seen)
        drawn = axes.pcolormesh(*edges, item.scores, shading="nearest", **colours)
        axes.plot(*dots, "o", color="#d55e00", markersize=1.5, markeredgewidth=0)
        first, second = (sample.names[index] for index in item.pair)
        x, y = (grid.ravel() for grid in np.meshgrid(*item.values))
        scores = item.scores.ravel()
        parts.append({"first": first, "second": second, "x": x, "y": y, "score": scores})
    figure.colorbar(drawn, ax=figure.axes, label=literal(model.scale), shrink=0.9)
    caption = (
        "Two variables together, with the others held as for the curves. Dots are "
        f"{'presences' if sample.has_range else 'rows'}; far from them the surface is a guess."
    )
    return Picture("Surfaces", figure, caption, stacked(parts))


def write_explanation(
    path: Path,
    model: Model,
    importance: Importance | None,
    table: Columns,
    correlations: tuple[Sequence[str], np.ndarray],
    responses: Sequence[Response],
    surfaces: Sequence[Surface],
    summary: str,
) -> None:
    blocks: list[Block | None] = [Text(summary, "verdict")]
    blocks += [Text("This describes the model. It does not show what causes the range.", "note")]
    blocks += _importance_blocks(importance, table, model.labels) if importance else []
    if len(correlations[0]) > 1:
        blocks += [Heading("Correlations"), correlation_picture(*correlations, model.labels)]
    blocks += [Heading("Responses"), figures.response_picture(responses, model)]
    blocks += [_surfaces_picture(model, surfaces) if surfaces else None]
    write_page(path, f"{model.species or 'The model'}: explanation", blocks)


def write_partition(
    path: Path, sample: Sample, labels: Mapping[str, str], shares: DevianceShares, method: str
) -> None:
    share, table = "Share of deviance", shares.hierarchical
    summary = f"Together the variables explain {shares.explained:.1%} of the deviance."
    blocks: list[Block] = [
        Text(summary, "verdict"),
        Text(f"Fitted to {sample.description}. {method} {_INDEPENDENT}", "note"),
    ]
    if parts := shares.variation:
        figure = _bar_chart(parts, {}, {"share": ""}, share, (parts["low"], parts["high"]))
        caption = (
            "Lines are 95% bootstrap limits. A shared fraction cannot be credited to either group, "
            "and is negative where one group masks the other's effect."
        )
        picture = Picture("Variation partitioning", figure, caption, parts)
        blocks += [Heading("Variation partitioning"), picture, headed_table("", parts)]
    series = {"independent": "Independent", "joint": "Joint with others"}
    figure = _bar_chart(table, labels, series, share, (table["low"], table["high"]))
    caption = (
        "The independent part is the mean gain over every order of entry; these add up to the "
        "whole. With the joint part it makes what the variable explains alone."
    )
    picture = Picture("Hierarchical partitioning", figure, caption, table)
    blocks += [Heading("Hierarchical partitioning"), picture, headed_table("", table)]
    write_page(path, "Partitioning of deviance", blocks)


def write_paths(
    path: Path, sample: Sample, labels: Mapping[str, str], analysis: PathAnalysis
) -> None:
    effects = analysis.effects

    def with_limits(name: str) -> list[str]:
        rows = zip(effects[name], effects[f"{name}_low"], effects[f"{name}_high"], strict=True)
        return [shown(x) + (f" ({shown(a)} to {shown(b)})" if a < b else "") for x, a, b in rows]

    pairs: dict[str, Any] = {"cause": effects["cause"], "effect": effects["effect"]}
    sizes = {name: with_limits(name) for name in ("direct", "indirect", "total")}
    note = (
        f"Fitted to {sample.description}. Every path is a straight line, which can miss a humped "
        f"response. The arrows' directions are assumed, not found. {_INDEPENDENT}"
    )
    blocks: list[Block] = [
        Text(analysis.verdict, "verdict"),
        Text(note, "note"),
        Heading("Paths"),
        diagram_picture(analysis, labels),
        headed_table("Standardised coefficients", analysis.paths),
        Heading("Effects"),
        headed_table("In standard deviations, with any 95% bootstrap limits", pairs | sizes),
    ]
    if analysis.degrees_of_freedom:
        title = "Pairs that the diagram says are independent; a small P says that they are not"
        blocks += [Heading("Test of the diagram"), headed_table(title, analysis.claims)]
    write_page(path, "Path analysis", blocks)


def write_occupancy(
    path: Path,
    fit: OccupancyFit,
    responses: Sequence[Response],
    cautions: Sequence[str],
    preview: Preview | None,
) -> None:
    model, member = fit.model, fit.model.members[0]
    assumptions = (
        "The model assumes that no site changed between visits, that there was no false detection, "
        "that visits are independent, and that the covariates capture the differences in "
        f"detection. Occupancy is not habitat quality. {_INDEPENDENT}"
    )
    used = {k: v for k, v in (member.settings | model.provenance).items() if v != ""}
    blocks = [
        Text(" ".join(fit.summary), "verdict"),
        *(Text(text, "caution") for text in cautions),
        figures.map_picture(model, preview) if preview else None,
        Text(assumptions, "note"),
        *(Text(str(item)) for item in model.training.dropped),
        Heading("Occupancy and detection"),
        *member.findings,
        Heading("Responses"),
        figures.response_picture(responses, model),
        Heading("Methods"),
        Text("Single-season occupancy (MacKenzie et al. 2002), with logit links."),
        table_of("", {"Setting": list(used), "Value": list(map(str, used.values()))}),
    ]
    write_page(path, f"{model.species}: occupancy" if model.species else "Occupancy", blocks)
