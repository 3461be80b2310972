"""How a model responds to each variable, and to pairs of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.analysis.intervals import Intervals, link_intervals
from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.data.sample import Sample, Variable
from sdm_engine.models.model import Model

MOST_LEVELS = 7

_POINTS = 100
_SURFACE_POINTS = 50


@dataclass(frozen=True, eq=False)
class Response:
    """Response curves: scores, by name, along the values or classes of one variable.

    The names are those of `Model.labelled`, or `by_level` those of a factor's levels. `limits` are
    the lower and upper ones (2, values) of some of the lines, and `bands` says what they are.
    """

    variable: Variable
    values: Singles
    scores: dict[str, Singles]
    limits: dict[str, Singles]
    bands: str = ""
    by_level: bool = False


@dataclass(frozen=True, eq=False)
class Surface:
    """Scores (values of the second, values of the first) for two variables, by their indices."""

    pair: tuple[int, int]
    values: tuple[Singles, Singles]
    scores: Singles


def typical_values(sample: Sample, mean: bool = False) -> Singles:
    """The presences' median or mean of each variable, or their commonest class."""
    if not len(sample):
        raise InputError(
            "The model was not fitted to records, so it has no typical conditions to compare "
            "with; choose a fitted model."
        )
    presences = (sample.take(sample.present) if sample.has_range else sample).columns
    typical = presences.mean(axis=1, dtype=np.float64) if mean else np.median(presences, axis=1)
    for index in np.flatnonzero(sample.categorical).tolist():
        classes, counts = np.unique(presences[index], return_counts=True)
        typical[index] = classes[np.argmax(counts)]
    return typical.astype(np.float32)


def response_curves(model: Model) -> list[Response]:
    """A model's response curves, with confidence bands where these need no refit."""
    return curves_of(model, link_intervals(model)) if len(model.sample) else []


def curves_of(model: Model, intervals: Intervals | None, factor: str = "") -> list[Response]:
    """Vary each variable over its training range, the others at their `typical_values`.

    This is the evaluation strip of Elith et al. (2005). Each level of `factor` gets its own line.
    """
    sample = model.sample
    typical = typical_values(sample)
    factor_index, levels = levels_of(sample, factor) if factor else (-1, {"": 0.0})
    along = [_axis_values(sample, index, _POINTS) for index in range(len(typical))]
    strips = {}
    for index, values in enumerate(along):
        for label, level in ({"All levels": 0.0} if index == factor_index else levels).items():
            strips[index, label] = columns = np.repeat(typical[:, None], len(values), axis=1)
            if factor:
                columns[factor_index] = level
            columns[index] = values
    # All at once, because a bootstrap may refit for each call.
    columns = np.hstack(list(strips.values()))
    members = model.member_scores(columns)
    lines = model.labelled(members, model.combined(members))
    limits = intervals.limits(columns) if intervals else None
    bands = f"{intervals.level * 100:g}% limits from {intervals.description}" if intervals else ""
    responses = [
        Response(variable, values, {}, {}, bands, bool(factor))
        for variable, values in zip(sample.variables, along, strict=True)
    ]
    main_line = next(iter(lines))
    start = 0
    for index, label in strips:
        part = slice(start, start := start + len(along[index]))
        shown = {label: lines[main_line]} if factor else lines
        responses[index].scores.update({name: row[part] for name, row in shown.items()})
        if limits is not None:
            responses[index].limits[label or main_line] = limits[:, part]
    return responses


def levels_of(sample: Sample, factor: str) -> tuple[int, dict[str, float]]:
    """A variable's index and its levels by label. One with many values gives three quantiles."""
    index = names.require(factor, sample.names, "the model's variables")
    variable = sample.variables[index]
    levels, counts = np.unique(sample.columns[index], return_counts=True)
    if len(levels) > MOST_LEVELS and variable.categorical:
        levels = np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
    elif len(levels) > MOST_LEVELS:
        levels = np.unique(np.quantile(sample.columns[index], [0.1, 0.5, 0.9]))
    name = variable.class_name if variable.categorical else "{:.6g}".format
    return index, {f"{variable.name} = {name(level)}": level for level in levels.tolist()}


def surfaces_of(model: Model, pairs: Sequence[tuple[int, int]]) -> list[Surface]:
    """Vary two variables together, the others at their `typical_values`."""
    typical = typical_values(model.sample)
    surfaces = []
    for pair in pairs:
        first, second = (_axis_values(model.sample, index, _SURFACE_POINTS) for index in pair)
        columns = np.repeat(typical[:, None], len(first) * len(second), axis=1)
        columns[list(pair)] = [grid.ravel() for grid in np.meshgrid(first, second)]
        scores = model.scores(columns).reshape(len(second), len(first))
        surfaces.append(Surface(pair, (first, second), scores))
    return surfaces


def _axis_values(sample: Sample, index: int, count: int) -> Singles:
    seen = sample.columns[index]
    if sample.variables[index].categorical:
        return np.unique(seen)
    return np.linspace(seen.min(), seen.max(), count, dtype=np.float32)
