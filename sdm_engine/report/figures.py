"""The figures of a model's report, each with its numbers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdm_engine.analysis.explanation import Response
from sdm_engine.data.sample import CONTINUOUS
from sdm_engine.models.assessment import Assessment
from sdm_engine.models.model import Model
from sdm_engine.numerics.links import logit
from sdm_engine.projection.preview import Preview
from sdm_engine.report.drawing import (
    COLOURS,
    as_map,
    line_style,
    literal,
    new_figure,
    new_plot,
    obscured,
    score_ramp,
    thinned,
    tidy,
    variable_text,
)
from sdm_engine.report.page import Columns, Picture, stacked

_PANELS_ACROSS = 3
_PANEL_HEIGHT = 1.6
_CURVE_POINTS = 400
_TITLE_WIDTH = 34


def map_picture(model: Model, preview: Preview) -> Picture:
    figure, axes = new_plot(8.6, 5.2, (0.08, 0.1, 0.78, 0.87))
    sample, places = model.sample, preview.points
    from_0_to_1 = not sample.is_quantity and "raw" not in model.scale
    colours = {"cmap": score_ramp(), **({"vmin": 0, "vmax": 1} if from_0_to_1 else {})}
    known = ~np.isnan(preview.scores)
    data: Columns = {}
    if preview.shape is None:
        places = obscured(places)
        drawn = axes.scatter(
            places.x, places.y, 14, preview.scores, edgecolors="#bbbbbb", linewidths=0.2, **colours
        )
        caption = "The model's scores at its own rows, whose places are rounded."
    else:
        scores = preview.scores.reshape(preview.shape)
        drawn = axes.imshow(scores, extent=preview.extent, interpolation="nearest", **colours)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), facecolor="#e8eef2")
        caption = "The model on its training layers, at reduced resolution."
        data = {"x": places.x[known], "y": places.y[known], "score": preview.scores[known]}
    if sample.points is not None and sample.has_range:
        records = obscured(sample.points.to(places.crs)).take(sample.present)
        some, size = thinned(len(records), 1500), 2.5 if len(records) < 300 else 1.5
        dots = records.x[some], records.y[some]
        axes.plot(*dots, "o", color="#d55e00", markersize=size, markeredgewidth=0)
        caption += " Orange dots are presences, with their places rounded."
    as_map(axes, places.crs, places.y)
    figure.colorbar(drawn, figure.add_axes((0.89, 0.25, 0.018, 0.55)), label=literal(model.scale))
    return Picture("Map", figure, caption, data)


def folds_picture(model: Model) -> Picture | None:
    sample, folds = model.sample, model.held_out.first_folds(len(model.sample))
    if sample.points is None:
        return None
    figure, axes = new_plot(7, 4.6, (0.1, 0.11, 0.87, 0.86))
    colours = np.array([*COLOURS[:6], "#999999"])[np.where(folds < 0, 6, folds % 6)]
    present = sample.present & sample.has_range
    places = obscured(sample.points)
    x, y = places.x, places.y
    size, alpha = 5 if sample.background else 9, 0.3 if sample.has_range else 1
    plain = {"s": size, "alpha": alpha, "linewidths": 0}
    edged = {"s": 14, "edgecolors": "black", "linewidths": 0.4}
    for rows, style in ((~present, plain), (present, edged)):
        for colour in np.unique(colours[rows]):
            some = np.flatnonzero(rows & (colours == colour))[thinned(int(rows.sum()))]
            axes.scatter(x[some], y[some], color=colour, **style)
    as_map(axes, sample.points.crs, y)
    outlined = "Outlined dots are presences. " if sample.has_range else ""
    tested = "Colours are the folds that test them." if (folds >= 0).any() else ""
    counts = np.bincount(folds + 1)
    data = {
        "fold": np.arange(len(counts)),
        "rows": counts,
        "presences": np.bincount(folds + 1, present),
    }
    caption = f"The rows of the fit, with their places rounded. {outlined}{tested}"
    return Picture("Rows and folds", figure, caption, data)


def roc_picture(assessment: Assessment) -> Picture:
    figure, axes = new_plot(6.2, 4.2, (0.1, 0.13, 0.56, 0.83))
    data = draw_roc(axes, assessment)
    figure.legend(loc="center right", frameon=False, fontsize=9)
    caption = "ROC curves of all the test rows together. The diagonal is chance."
    if assessment.data == "held-out":
        caption += " The table's AUC compares places only within a fold, so it can be lower."
    return Picture(f"ROC, {assessment.data}", figure, caption, data)


def draw_roc(axes: Any, assessment: Assessment) -> Columns:
    """Draw each model's curve, and return their points."""
    parts = []
    axes.plot([0, 1], [0, 1], color="#cccccc", linewidth=1)
    for index, (label, sweep) in enumerate(assessment.sweeps.items()):
        counts, cuts = sweep.confusion(slice(None)), np.r_[sweep.scores, np.inf]
        some = np.unique(np.linspace(0, len(cuts) - 1, _CURVE_POINTS).astype(int))
        rates = {"sensitivity": counts.sensitivity[some], "specificity": counts.specificity[some]}
        curve = 1 - rates["specificity"], rates["sensitivity"]
        axes.plot(*curve, label=literal(label), **line_style(index))
        parts.append({"model": label, "threshold": cuts[some], **rates})
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    return stacked(parts)


def calibration_picture(assessment: Assessment) -> Picture:
    bins, line = assessment.reliability, assessment.overall
    figure, axes = new_plot(4.6, 4.2, (0.15, 0.13, 0.81, 0.83))
    axes.plot([0, 1], [0, 1], color="#cccccc", linewidth=1)
    predicted, observed = bins["predicted"], bins["observed"]
    spread = np.maximum([observed - bins["low"], bins["high"] - observed], 0)
    axes.errorbar(predicted, observed, spread, fmt="o", color=COLOURS[0], markersize=4)
    chance = np.linspace(0.002, 0.998, 200)
    link = line.calibration_intercept + line.calibration_slope * logit(chance)
    axes.plot(chance, 0.5 + np.tanh(link / 2) / 2, color="black")
    axes.set(xlabel="Predicted probability", xlim=(0, 1))
    axes.set(ylabel="Share of sites occupied", ylim=(-0.02, 1.02))
    caption = (
        "Groups of test rows with 95% intervals, and Miller's calibration curve. The diagonal is "
        "perfect."
    )
    return Picture(f"Calibration, {assessment.data}", figure, caption, bins)


def boyce_picture(assessment: Assessment) -> Picture:
    middles, ratios = assessment.boyce_curve
    figure, axes = new_plot(4.6, 3.2, (0.15, 0.16, 0.81, 0.8))
    axes.axhline(1, color="#cccccc", linewidth=1)
    axes.plot(middles, ratios, color="black")
    axes.set(xlabel="Score", ylabel="Presences, found / expected")
    caption = "The curve behind the Boyce index. It should rise steadily; 1 is chance."
    data: Columns = {"score": middles, "ratio": ratios}
    return Picture(f"Boyce, {assessment.data}", figure, caption, data)


def scatter_picture(assessment: Assessment) -> Picture:
    figure, axes = new_plot(4.6, 4.2, (0.15, 0.13, 0.81, 0.83))
    some = thinned(len(assessment.observed))
    scores, observed = assessment.own_scores[some], assessment.observed[some]
    axes.plot(scores, observed, "o", color=COLOURS[0], markersize=3, markeredgewidth=0, alpha=0.4)
    axes.axline((observed.mean(), observed.mean()), slope=1, color="#999999", linewidth=1)
    axes.set(xlabel="Predicted", ylabel="Observed")
    caption = "All the test rows together. The diagonal is a perfect prediction."
    data: Columns = {"predicted": scores, "observed": observed}
    return Picture(f"Fit, {assessment.data}", figure, caption, data)


def response_picture(responses: Sequence[Response], model: Model) -> Picture:
    scale = model.scale
    titles = [variable_text(item.variable.name, model.labels, _TITLE_WIDTH) for item in responses]
    # Inches under each panel, for its ticks and title.
    below = 0.45 + 0.15 * max(title.count("\n") + 1 for title in titles)
    below += 0.3 * any(item.variable.labels for item in responses)
    across = min(len(responses), _PANELS_ACROSS)
    down = math.ceil(len(responses) / across)
    fullest = int(np.argmax([len(item.scores) for item in responses]))
    entries = 4 if responses[0].by_level else 6
    legend = 0.25 * math.ceil(len(responses[fullest].scores) / entries) + 0.2
    height = (_PANEL_HEIGHT + below) * down + legend
    figure = new_figure(8.6, height)
    figure.subplots_adjust(
        0.08, below / height, 0.98, 1 - legend / height, 0.2, below / _PANEL_HEIGHT
    )
    panels = [tidy(figure.add_subplot(down, across, k + 1)) for k in range(len(responses))]
    draw_responses(panels, responses, model)
    figure.supylabel(literal(scale[0].upper() + scale[1:]), fontsize=10, x=0.01)
    handles, labels = figure.axes[fullest].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=entries, frameon=False, fontsize=9)
    caption = (
        "Each variable over its training range, with the others at the presences' median or "
        "commonest class. Ticks mark the presences. Where variables are correlated, some of these "
        "combinations do not occur in nature."
    )
    if responses[0].bands:
        caption += f" Bands are {responses[0].bands}, and cover sampling error only."
    return Picture("Response curves", figure, caption, response_table(responses))


def draw_responses(panels: Sequence[Any], responses: Sequence[Response], model: Model) -> None:
    """Draw each variable's curves on its own axes, all to one scale."""
    sample = model.sample
    every = np.concatenate([row for item in responses for row in item.scores.values()])
    ends = np.concatenate([every, *(k.ravel() for item in responses for k in item.limits.values())])
    # A band of counts can be wide enough to flatten every curve.
    lowest, highest = np.nanmin(ends), np.nanmax(ends)
    highest = min(highest, max(3 * np.nanmax(every) - 2 * np.nanmin(every), 1))
    top = 1.0 if 0.2 < highest <= 1 and not sample.is_quantity else highest or 1.0
    bottom = lowest if sample.response_type == CONTINUOUS else 0.0
    margin = 0.05 * (top - bottom) or 1.0
    marked = sample.values[sample.present] if sample.has_range else sample.values
    for axes, response in zip(panels, responses, strict=True):
        name = response.variable.name
        axes.set_ylim(bottom - margin, top + margin)
        _draw_response(axes, response, marked[:, sample.names.index(name)])
        axes.set_xlabel(variable_text(name, model.labels, _TITLE_WIDTH), fontsize=9)


def response_table(responses: Sequence[Response]) -> Columns:
    return stacked(
        {
            "variable": item.variable.name,
            "value": item.values,
            "level" if item.by_level else "model": label,
            "score": scores,
            **dict(zip(("low", "high"), item.limits.get(label, (np.nan, np.nan)), strict=True)),
        }
        for item in responses
        for label, scores in item.scores.items()
    )


def _draw_response(axes: Any, response: Response, presences: np.ndarray) -> None:
    variable, x = response.variable, response.values
    marks: dict[str, Any] = {}
    if variable.categorical:
        x = np.arange(len(x), dtype=np.float32)
        marks = {"marker": "o", "markersize": 4, "linestyle": ""}
        step = math.ceil(len(x) / 14)
        labels = [literal(variable.class_name(code), 10) for code in response.values[::step]]
        axes.set_xticks(x[::step], labels, rotation=45 if variable.labels else 0)
    else:
        rug = np.quantile(presences, np.linspace(0, 1, min(len(presences), 100)))
        heights = np.full(len(rug), 0.02)
        axes.plot(rug, heights, "|", color="#555555", transform=axes.get_xaxis_transform())
    for index, (label, scores) in enumerate(response.scores.items()):
        style, places = line_style(index), x
        if response.by_level and len(response.scores) > 1:
            style = line_style(index + 1) | {"linewidth": 1.8}
            places = x + variable.categorical * 0.5 * ((index + 0.5) / len(response.scores) - 0.5)
        axes.plot(places, scores, label=literal(label), **style | marks)
        limits = response.limits.get(label)
        if limits is not None and variable.categorical:
            axes.vlines(places, *limits, color=style["color"], linewidth=1)
        elif limits is not None:
            axes.fill_between(x, *limits, color=style["color"], alpha=0.15, linewidth=0)
