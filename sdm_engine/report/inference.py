"""The reports of a learning curve and of null models."""

import math
from pathlib import Path

import numpy as np

from sdm_engine.analysis.learning import LearningCurve
from sdm_engine.analysis.null_scores import NullTest
from sdm_engine.report.drawing import COLOURS, new_figure, new_plot, tidy
from sdm_engine.report.page import Picture, Text, table_of, write_page


def learning_picture(curve: LearningCurve) -> Picture:
    from matplotlib.ticker import NullLocator

    figure = new_figure(8.6, 3.6, "constrained")
    skill, precision = map(tidy, figure.subplots(1, 2))
    skill.errorbar(curve.trained, curve.scores, curve.score_sds, fmt="o-", color=COLOURS[0])
    skill.set(xlabel=f"Training {curve.counted}", ylabel=f"Held-out {curve.measure}")
    precision.plot(curve.records, curve.errors, "o-", color=COLOURS[0], label="Measured")
    rule = curve.errors[-1] * np.sqrt(curve.records[-1] / curve.records)
    label = "Halved by four times as many"
    precision.plot(curve.records, rule, "--", color=COLOURS[6], label=label)
    if curve.target_error:
        precision.axhline(curve.target_error, color=COLOURS[5], linewidth=1, label="Target")
    precision.set(xlabel=curve.counted.capitalize(), ylabel="Standard error of a score")
    precision.set_ylim(bottom=0)
    precision.legend(frameon=False, fontsize=8)
    for axes, sizes in ((skill, curve.trained), (precision, curve.records)):
        ticks = sizes[:: -(len(sizes) // 7 + 1)]
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{size:,.0f}" for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    caption = (
        f"Left: tested on {curve.design}; bars are one standard deviation among subsets. Right: "
        "how much a score varies among resamples, as a root mean square over the model's rows."
    )
    return Picture("Learning curve", figure, caption, curve.columns)


def learning_verdict(curve: LearningCurve) -> str:
    text = (
        f"From {curve.trained[-2]:,.0f} to {curve.trained[-1]:,.0f} training {curve.counted}, the "
        f"held-out {curve.measure} goes from {curve.scores[-2]:.3f} to {curve.scores[-1]:.3f}. "
        f"With all {curve.records[-1]:,}, a score's standard error is about {curve.errors[-1]:.3g}."
    )
    if math.isfinite(curve.needed):
        text += f" One of {curve.target_error:g} takes about {curve.needed:,.0f} {curve.counted}."
    return text


def write_learning_report(path: Path, species: str, curve: LearningCurve) -> None:
    note = (
        "A curve that still climbs says that more records would help. More records shrink "
        "sampling error only: they cannot mend biased sampling or a missing variable."
    )
    shown = {name.replace("_", " ").capitalize(): column for name, column in curve.columns.items()}
    blocks = (
        Text(learning_verdict(curve), "verdict"),
        learning_picture(curve),
        table_of("By sample size", {k.replace("Auc", "AUC"): v for k, v in shown.items()}),
        Text(note, "note"),
    )
    write_page(path, f"Learning curve of {species}", blocks)


def null_picture(test: NullTest) -> Picture:
    figure, axes = new_plot(6.5, 3.6)
    axes.hist(test.nulls, 15, color=COLOURS[4], label="Random records")
    axes.axvline(test.null_95, color=COLOURS[6], linestyle="--", label="95% of them")
    axes.axvline(test.auc, color="black", linewidth=2.2, label="Real records")
    axes.set(xlabel="Held-out AUC", ylabel="Null models")
    figure.legend(frameon=False, fontsize=8, loc="outside upper center", ncols=3)
    return Picture("Null models", figure, f"Tested on {test.design}.", test.columns)


def write_null_report(path: Path, species: str, test: NullTest) -> None:
    note = (
        "Records that cluster where people looked also beat chance. To ask whether the species "
        "differs from the sampling effort, fit with a target group or a bias layer."
    )
    blocks = Text(test.verdict, "verdict"), null_picture(test), Text(note, "note")
    write_page(path, f"Null models of {species}", blocks)
