"""Explaining what a model's variables do overall: importance, response curves and surfaces."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.algorithms.table import ALGORITHMS
from sdm_engine.analysis.explanation import (
    Response,
    Surface,
    curves_of,
    levels_of,
    surfaces_of,
    typical_values,
)
from sdm_engine.analysis.importance import Importance, importance_of
from sdm_engine.analysis.intervals import ConfidenceOptions, intervals_of
from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.collinearity import correlations, varying_continuous
from sdm_engine.raster.inputs import paths_of
from sdm_engine.report.explanations import importance_picture, write_explanation
from sdm_engine.report.figures import response_table
from sdm_engine.report.on_axes import axes_for, check_kind, plot_responses

if TYPE_CHECKING:
    import pandas as pd

_MOST_PAIRS = 12


@dataclass(frozen=True)
class ExplainOptions(Options):
    factor: str = option(
        "",
        "Draw a line for each level of",
        "A variable's name. One with over seven values gives its commonest classes, or its 10th, "
        "50th and 90th percentiles.",
    )
    pairs: str = option(
        "",
        "Pairs of variables for surfaces",
        "Such as: bio1, bio12; bio5, soil. By default, the pairs of the three most important.",
    )
    jackknife: bool = option(
        True,
        "Jackknife the variables",
        "Refits with only, and without, each variable. It takes twice as many fits as there are "
        "variables, for each fold.",
    )
    bands: bool = option(
        True,
        "Confidence bands",
        "Quick for a single GLM or GAM with absences. Any other is refitted to every resample.",
    )
    shuffles: int = option(
        5,
        "Shuffles of each variable",
        "More steady the importance.",
        low=1,
        high=100,
        advanced=True,
    )

    def pairs_in(self, sample: Sample) -> list[tuple[int, int]]:
        pairs = []
        for text in filter(str.strip, self.pairs.split(";")):
            listed = names.split_list(text)
            pair = [names.require(name, sample.names, "the model's variables") for name in listed]
            if len(pair) != 2 or pair[0] == pair[1]:
                raise InputError(
                    f"'{text.strip()[:60]}' is not a pair of variables; write pairs like "
                    "'bio1, bio12; bio5, soil'."
                )
            pairs.append((pair[0], pair[1]))
        if len(pairs) > _MOST_PAIRS:
            raise InputError(f"There are {len(pairs)} pairs; choose at most {_MOST_PAIRS}.")
        return pairs


@dataclass(frozen=True, eq=False)
class Explanation:
    """`table` has a row for each variable, the most important first."""

    table: "pd.DataFrame"
    importance: Importance | None = field(repr=False)
    responses: list[Response] = field(repr=False)
    surfaces: list[Surface] = field(repr=False)
    model: Model = field(repr=False)

    @property
    def curves(self) -> "pd.DataFrame":
        """The response curves, with a row for each point."""
        return frame_of_table(response_table(self.responses))

    def plot(self, kind: str = "importance", ax: Any = None, variable: str = "") -> Any:
        """Draw the "importance", or the "responses" to one `variable` or on axes for each."""
        check_kind(kind, ("importance", "responses"), "An explanation")
        if kind == "responses":
            return plot_responses(self.responses, self.model, ax, variable)
        if self.importance is None:
            raise InputError("This model has no held-out importance; draw 'responses'.")
        axes = axes_for(ax, 7, 1.3 + 0.4 * len(self.table))
        importance_picture(self.importance, self.table.to_dict("list"), self.model.labels, axes)
        return axes


@takes(ExplainOptions, ConfidenceOptions)
def explain(
    model: ModelLike,
    *,
    output: PathLike | None = None,
    curves: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Explanation:
    """Held-out importance beside correlations, response curves with bands, and surfaces."""
    options, confidence = ExplainOptions.among(settings), ConfidenceOptions.among(settings)
    fitted = as_model(model)
    sample = fitted.sample
    # What is wrong with the request is refused before any refit.
    typical_values(sample)
    pairs = options.pairs_in(sample)
    if options.factor:
        levels_of(sample, options.factor)
    with Outputs(paths_of(model)) as outputs:
        table_path, curves_path, report_path = outputs.stage_optional(output, curves, report)
        intervals, importance = None, None
        if options.bands:
            intervals = intervals_of(fitted, confidence, progress.part(0.5, 1))
        if all(member.unstorable or member.algorithm in ALGORITHMS for member in fitted.members):
            how = options.shuffles, options.jackknife, confidence.seed, progress.part(0, 0.5)
            importance = importance_of(Refitter.of(fitted, progress), *how, confidence.threads)
        continuous = varying_continuous(sample)
        matrix = correlations(sample.values[:, continuous]) if continuous else np.empty((0, 0))
        table = {"variable": np.array(sample.names), **(importance.columns() if importance else {})}
        table |= _most_correlated(sample, continuous, matrix)
        losses = table.get("permutation_loss", np.zeros(len(sample.names)))
        order = np.argsort(-losses, kind="stable")
        table = {name: column[order] for name, column in table.items()}
        summary = _summary(importance, table)
        (progress.log if importance else progress.warn)(summary)
        responses = curves_of(fitted, intervals, options.factor)
        surfaces = surfaces_of(fitted, pairs or list(itertools.combinations(order[:3].tolist(), 2)))
        if table_path:
            write_table(table_path, table)
        if curves_path:
            write_table(curves_path, response_table(responses))
        if report_path:
            related = [sample.names[index] for index in continuous], matrix
            write_explanation(
                report_path, fitted, importance, table, related, responses, surfaces, summary
            )
        progress.update(1)
    return Explanation(frame_of_table(table), importance, responses, surfaces, fitted)


def _most_correlated(
    sample: Sample, continuous: Sequence[int], matrix: Floats
) -> dict[str, np.ndarray]:
    partners, sizes = [""] * len(sample.names), np.full(len(sample.names), np.nan)
    for place, index in enumerate(continuous if len(continuous) > 1 else ()):
        other = int(np.argmax(np.abs(matrix[place]) - 2 * (np.arange(len(matrix)) == place)))
        partners[index], sizes[index] = sample.names[continuous[other]], matrix[place, other]
    return {"most_correlated": np.array(partners), "correlation": sizes}


def _summary(importance: Importance | None, table: dict[str, np.ndarray]) -> str:
    if importance is None:
        return "This model cannot be refitted from its file, so it has no held-out importance."
    skill = f"Held-out {importance.measure} is {importance.skill:.3f} ({importance.design})."
    if not (loss := table["permutation_loss"][0]) > 0:
        return f"{skill} Shuffling no variable lowers it."
    text = f"{skill} Shuffling {table['variable'][0]} costs most: {loss:.3f}."
    if (correlated := table["variable"][np.abs(table["correlation"]) > 0.7]).size:
        text += f" Correlations above 0.7 blur the importance of {listing(correlated)}."
    return text
