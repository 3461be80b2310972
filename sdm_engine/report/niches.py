"""The report that compares two niches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.analysis.niche_comparison import NicheComparison
from sdm_engine.analysis.niche_tests import OverlapTest
from sdm_engine.report.drawing import COLOURS, literal, new_plot
from sdm_engine.report.page import (
    Block,
    Columns,
    Heading,
    Picture,
    Text,
    headed_table,
    table_of,
    write_page,
)

_MEASURES = {
    "schoener_d": "Schoener's D: 0 is no overlap, and 1 the same niche",
    "warren_i": "Warren's I, on the same scale",
    "expansion": "Expansion: the second niche outside the first, in conditions of both regions",
    "stability": "Stability: the second niche inside the first, in those conditions",
    "unfilling": "Unfilling: the first niche outside the second, in those conditions",
    "first_unshared": "The first niche in conditions that the second region lacks",
    "second_unshared": "The second niche in conditions that the first region lacks",
}
_EQUIVALENCY = {
    "simulated": "The null is that one niche gave both sets of records, each in its own region. "
    "Records of that niche are simulated, and fewer of them where the real ones cluster. D gives "
    "most weight to conditions that both regions have, so it differs from the D above.",
    "pooled": "The null is that any record is as likely in one set as in the other. Different "
    "regions or clustered records are enough to reject it, even if the niches are equal.",
}
_SIMILARITY = (
    "The null is that the {} niche is centred anywhere in the conditions of its own region "
    "where it fits. A small P says that the niches are more alike than that. The verdict "
    "takes the larger P of the two directions."
)


def verdict(comparison: NicheComparison) -> str:
    measures, tests = comparison.measures, comparison.tests
    text = (
        f"The niches overlap by D = {measures['schoener_d']:.2f} (I = {measures['warren_i']:.2f})."
    )
    p = tests["equivalency"].p
    if np.isnan(p):
        return f"{text} Too few records lie in conditions of both regions to test for a difference."
    if p > 0.05:
        text += f" The records do not show that they differ (P = {p:.3f}), nor prove them equal."
    elif comparison.options.equivalency == "pooled":
        text += f" The two sets of records differ (P = {p:.3f})."
    else:
        text += f" They differ more than their regions explain (P = {p:.3f})."
    p = comparison.p_values["similarity"]
    alike = "They are" if p <= 0.05 else "They are not shown to be"
    return f"{text} {alike} more alike than chance (P = {p:.3f})."


def draw_niches(axes: Any, comparison: NicheComparison, titles: Sequence[str]) -> None:
    from matplotlib.colors import to_rgba
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    space = comparison.space
    keys: list[Any] = []
    for niche, title, colour in zip(comparison.niches, titles, COLOURS, strict=False):
        surface = niche.surface(comparison.options.correct_availability).T
        levels = [1e-6, 0.25, 0.5, 0.75, 1]
        shades = [to_rgba(colour, alpha) for alpha in (0.18, 0.35, 0.5, 0.7)]
        axes.contourf(*space.centres, surface / surface.max(), levels, colors=shades)
        region = niche.available.T.astype(float)
        axes.contour(*space.centres, region, [0.5], colors=colour, linewidths=1)
        keys.append(Patch(color=colour, alpha=0.5, label=literal(title)))
    keys.append(Line2D([], [], color="#555555", linewidth=1, label="Conditions in each region"))
    axes.legend(handles=keys, edgecolor="none", fontsize=8)
    x, y = (f"Component {k + 1} ({space.shares[k]:.0%} of the variance)" for k in (0, 1))
    axes.set(xlabel=x, ylabel=y)


def draw_test(axes: Any, test: OverlapTest) -> None:
    axes.hist(test.nulls, np.linspace(0, 1, 51), color=COLOURS[4], label="Under the null")
    axes.axvline(test.observed, color="black", label=f"Observed (P = {test.p:.3f})")
    axes.set(xlabel="Schoener's D", ylabel="Repeats", xlim=(-0.01, 1.01))
    axes.margins(y=0.25)
    axes.legend(edgecolor="none", fontsize=8)


def _niches_picture(comparison: NicheComparison, titles: Sequence[str]) -> Picture:
    figure, axes = new_plot(7, 5.2)
    draw_niches(axes, comparison, titles)
    x, y = np.meshgrid(*comparison.space.centres, indexing="ij")
    corrected = comparison.options.correct_availability
    first, second = (niche.surface(corrected) for niche in comparison.niches)
    used = first + second > 0
    data = {"component_1": x, "component_2": y, "first": first, "second": second}
    allowed = ", for how common they are" if corrected else ""
    caption = f"Shading is darker where conditions hold more records{allowed}."
    return Picture("Niches", figure, caption, {name: item[used] for name, item in data.items()})


def write_overlap(
    path: Path,
    comparison: NicheComparison,
    titles: Sequence[str],
    components: Columns,
    notes: Sequence[str],
    cautions: Sequence[str],
) -> None:
    values = [comparison.measures[name] for name in _MEASURES]
    blocks: list[Block] = [
        Text(verdict(comparison), "verdict"),
        *(Text(text, "caution") for text in cautions),
        _niches_picture(comparison, titles),
        table_of("", {"Measure": list(_MEASURES.values()), "Value": values}),
        Heading("Tests"),
    ]
    captions = {
        "equivalency": _EQUIVALENCY[comparison.options.equivalency],
        "similarity_of_second": _SIMILARITY.format("second"),
        "similarity_of_first": _SIMILARITY.format("first"),
    }
    for name, test in comparison.tests.items():
        if len(test.nulls):
            figure, axes = new_plot(6, 2.6)
            draw_test(axes, test)
            title = name.replace("_", " ").capitalize()
            blocks += [Heading(title, 3), Picture(title, figure, captions[name], {"d": test.nulls})]
    options = comparison.options
    methods = (
        "The records' densities are smoothed on a grid of 100 × 100 cells over the first two "
        "principal components of both regions"
        f"{', and divided by those of their regions' * options.correct_availability} (Broennimann "
        "et al. 2012). Expansion, stability and unfilling follow Petitpierre et al. (2012) and "
        f"Guisan et al. (2014), with niches that hold {1 - options.margin:.0%} of their records. "
        f"Each test is one-sided, with {options.repeats:,} repeats and the seed {options.seed}. "
        "The records show where a species was found, which other species, history and "
        "collectors shape too."
    )
    blocks += [Heading("Components"), headed_table("Correlations with the variables", components)]
    blocks += [Heading("Data used"), *map(Text, notes), Heading("Methods"), Text(methods)]
    write_page(path, f"Niche overlap: {titles[0]} and {titles[1]}", blocks)
