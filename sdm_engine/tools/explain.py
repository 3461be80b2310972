"""A model in; what its variables do, overall, in each cell and at chosen points, out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine import names
from sdm_engine.algorithms.table import ALGORITHMS
from sdm_engine.arrays import Floats, Singles
from sdm_engine.attribution import Contributing, contributions_of, limiting_variable
from sdm_engine.delimited import TableLike, as_table, write_table
from sdm_engine.errors import InputError, listing
from sdm_engine.explanation import (
    Response,
    Surface,
    curves_of,
    levels_of,
    surfaces_of,
    typical_values,
)
from sdm_engine.importance import Importance, importance_of
from sdm_engine.intervals import Confidence, intervals_of
from sdm_engine.model import Model
from sdm_engine.options import Options, Value, check_known, option, threads_option
from sdm_engine.outputs import Outputs, PathLike
from sdm_engine.prepare.collinearity import correlations, measured
from sdm_engine.prepare.records import Fields
from sdm_engine.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.projection import CHUNK_ROWS, SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.writer import Content, MapClass
from sdm_engine.refitting import Refitter
from sdm_engine.report.drawing import distinct_colours
from sdm_engine.report.explanations import write_explanation
from sdm_engine.report.figures import response_table
from sdm_engine.sample import Sample, as_columns
from sdm_engine.scenario import Matching, scenario_sites, scenario_stack
from sdm_engine.tools.inputs import Layers, ModelLike, as_model, optional_bands, paths_of
from sdm_engine.tools.map_files import write_maps

LIMITING, RISE = "limiting", "rise"

_MOST_PAIRS = 12
_MOST_CLASSES = 250


@dataclass(frozen=True)
class Explaining(Options):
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
            found = [
                names.require(name, sample.names, "the model's variables")
                for name in names.split_list(text)
            ]
            if len(found) != 2 or found[0] == found[1]:
                raise InputError(
                    f"'{text.strip()[:60]}' is not a pair of variables; write pairs like "
                    "'bio1, bio12; bio5, soil'."
                )
            pairs.append((found[0], found[1]))
        if len(pairs) > _MOST_PAIRS:
            raise InputError(f"There are {len(pairs)} pairs; choose at most {_MOST_PAIRS}.")
        return pairs


@dataclass(frozen=True)
class Limiting(Options):
    threads: int = threads_option()


SETTINGS = (Explaining, Confidence)
LIMITING_SETTINGS = (Matching, Limiting)
CONTRIBUTION_SETTINGS = (Fields, Matching, Contributing)


@dataclass(frozen=True, eq=False)
class Explanation:
    """`table` has a row for each variable, the most important first."""

    table: dict[str, np.ndarray]
    importance: Importance | None
    responses: list[Response]
    surfaces: list[Surface]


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
    check_known(settings, SETTINGS)
    options, confidence = Explaining.among(settings), Confidence.among(settings)
    fitted = as_model(model)
    sample = fitted.sample
    # What is wrong with the request is refused before any refit.
    typical_values(sample)
    pairs = options.pairs_in(sample)
    if options.factor:
        levels_of(sample, options.factor)
    with Outputs(paths_of(model)) as outputs:
        paths = [outputs.stage(path) if path else None for path in (output, curves, report)]
        intervals = (
            intervals_of(fitted, confidence, progress.part(0.5, 1)) if options.bands else None
        )
        importance, step = None, progress.part(0, 0.5)
        if all(member.algorithm in ALGORITHMS for member in fitted.members):
            how = options.shuffles, options.jackknife, confidence.seed, step, confidence.threads
            importance = importance_of(Refitter.of(fitted, progress), *how)
        continuous = measured(sample)
        matrix = correlations(sample.values[:, continuous]) if continuous else np.empty((0, 0))
        table = {"variable": np.array(sample.names), **(importance.columns() if importance else {})}
        table |= _closest(sample, continuous, matrix)
        order = np.argsort(
            -table.get("permutation_loss", np.zeros(len(sample.names))), kind="stable"
        )
        table = {name: column[order] for name, column in table.items()}
        summary = _summary(importance, table)
        (progress.log if importance else progress.warn)(summary)
        responses = curves_of(fitted, intervals, options.factor)
        surfaces = surfaces_of(fitted, pairs or list(itertools.combinations(order[:3].tolist(), 2)))
        if paths[0]:
            write_table(paths[0], table)
        if paths[1]:
            write_table(paths[1], response_table(responses))
        if paths[2]:
            related = [sample.names[index] for index in continuous], matrix
            write_explanation(
                paths[2], fitted, importance, table, related, responses, surfaces, summary
            )
        progress.update(1)
    return Explanation(table, importance, responses, surfaces)


def _closest(sample: Sample, continuous: Sequence[int], matrix: Floats) -> dict[str, np.ndarray]:
    partners, sizes = [""] * len(sample.names), np.full(len(sample.names), np.nan)
    for place, index in enumerate(continuous if len(continuous) > 1 else ()):
        other = int(np.argmax(np.abs(matrix[place]) - 2 * (np.arange(len(matrix)) == place)))
        partners[index], sizes[index] = sample.names[continuous[other]], matrix[place, other]
    return {"most_correlated": np.array(partners), "correlation": sizes}


def _summary(importance: Importance | None, table: dict[str, np.ndarray]) -> str:
    if importance is None:
        return "This model cannot be refitted from its file, so it has no held-out importance."
    skill = f"Held-out {importance.measure} is {importance.skill:.3f} ({importance.design})."
    if not table["permutation_loss"][0] > 0:
        return f"{skill} Shuffling no variable lowers it."
    text = (
        f"{skill} Shuffling {table['variable'][0]} costs most: {table['permutation_loss'][0]:.3f}."
    )
    if (tangled := table["variable"][np.abs(table["correlation"]) > 0.7]).size:
        text += f" Correlations above 0.7 blur the importance of {listing(tangled)}."
    return text


def limiting_factor(
    model: ModelLike,
    predictors: Layers,
    output: PathLike,
    *,
    rise: PathLike | None = None,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> dict[str, int]:
    """Map the variable that would raise the score most, were it at the presences' mean.

    `rise` maps by how much. Gives the number of cells in each class.
    """
    from sdm_engine.kernels.blocks import pack

    check_known(settings, LIMITING_SETTINGS)
    threads, matching = Limiting.among(settings).threads, Matching.among(settings)
    fitted, bands, static = as_model(model), open_bands(predictors), optional_bands(baseline)
    typical, classes = typical_values(fitted.sample, mean=True), _classes(fitted.sample.names)
    _warn_of_context(fitted, progress)
    stack = scenario_stack(fitted.training, bands, static, matching, progress, threads)

    def score(columns: Singles) -> Singles:
        progress.check()
        return fitted.predict(columns)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], np.ndarray]:
        cells, columns = pack(values)
        maps = np.full((2, 1, values[0].size), np.nan, np.float32)
        for first in range(0, len(cells), CHUNK_ROWS):
            chunk = slice(first, first + CHUNK_ROWS)
            maps[:, 0, cells[chunk]] = limiting_variable(score, columns[:, chunk], typical)
        codes = maps[0][~np.isnan(maps[0])].astype(np.int64)
        return {LIMITING: maps[0], RISE: maps[1]}, np.bincount(codes, minlength=len(classes))

    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        about = {tags.SPECIES: fitted.species}
        files = {LIMITING: (outputs.stage(output), Content(["limiting variable"], classes, about))}
        if rise:
            files[RISE] = outputs.stage(rise), Content(["rise in score"], tags=about)
        counts = np.sum(write_maps(stack, files, work, progress, threads), axis=0)
        if not counts.any():
            raise InputError("No cell got a score; check that the layers cover the same area.")
    found = {item.label: int(count) for item, count in zip(classes, counts, strict=True)}
    progress.log(
        f"Cells by limiting variable: {listing((f'{k} {n:,}' for k, n in found.items()), 40)}."
    )
    return found


def _classes(variables: Sequence[str]) -> list[MapClass]:
    if len(variables) > _MOST_CLASSES:
        raise InputError(f"The model has {len(variables)} variables; use at most {_MOST_CLASSES}.")
    named = zip(variables, distinct_colours(len(variables)), strict=True)
    classes = [MapClass(code, name, colour) for code, (name, colour) in enumerate(named, 1)]
    return [MapClass(0, "No variable limits", "#eeeeee"), *classes]


def _warn_of_context(model: Model, progress: Progress) -> None:
    if spatial := listing(member.label for member in model.members if member.predictor.reach):
        progress.warn(
            f"The spatial step of {spatial} is left out: places are explained one by one."
        )


def contributions(
    model: ModelLike,
    sites: TableLike,
    predictors: Layers | None = None,
    *,
    baseline: Layers | None = None,
    output: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> dict[str, Floats]:
    """New columns for the table's rows: `suitability`, `mean_score`, and `from_` each variable.

    The last add up to the score less the mean. A row that lacks a value gets NaN.
    """
    check_known(settings, CONTRIBUTION_SETTINGS)
    options, fields = Contributing.among(settings), Fields.among(settings)
    fitted, table = as_model(model), as_table(sites, "the sites")
    layers, variables = (optional_bands(predictors), optional_bands(baseline)), fitted.sample.names
    with Outputs(paths_of(model, table, layers)) as outputs:
        path, matching = outputs.stage(output) if output else None, Matching.among(settings)
        step = progress.part(0, 0.1)
        found = scenario_sites(
            fitted.training, table, fields, *layers, matching, step, options.threads
        )
        for item in found.losses("rows", variables):
            progress.warn(str(item))
        _warn_of_context(fitted, progress)
        columns = as_columns(found.values[found.complete])
        if not columns.size:
            raise InputError(f"No row of {table.name} has every variable; fill in the values.")
        shares, mean = contributions_of(fitted, columns, options, progress.part(0.1, 1))
        rows = np.full((2 + len(variables), len(table)), np.nan)
        rows[:, found.complete] = [
            fitted.predict(columns),
            np.full(columns.shape[1], mean),
            *shares,
        ]
        labels = SUITABILITY, "mean_score", *(f"from_{name}" for name in variables)
        added = dict(zip(labels, rows, strict=True))
        if path:
            write_table(path, table.as_columns(added))
    kind = "Exact" if len(variables) <= options.exact_variables else "Sampled"
    progress.log(f"{kind} contributions at {columns.shape[1]:,} points, from a mean of {mean:.4g}.")
    return added
