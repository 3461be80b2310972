"""A forecast against the change that a resurvey found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError, known
from sdm_engine.base.options import Value, seed_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.point_table import PointTable, staged_csv
from sdm_engine.data.rows import columns_of
from sdm_engine.data.sample import CONTINUOUS, as_columns
from sdm_engine.data.tables import Table
from sdm_engine.evaluation import resurvey as scoring
from sdm_engine.evaluation.calibration import calibrate, logits
from sdm_engine.evaluation.resurvey import ChangeScores
from sdm_engine.models.lag import has_lagged_forecast, lagged, trend_scores
from sdm_engine.models.model import PROBABILITY, Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.numerics.links import logistic
from sdm_engine.prepare.folds.blocks import equal_blocks, places_km
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.records.species import Records, read_records
from sdm_engine.prepare.resurvey import PairedVisits, SitePairing, Visits
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, single_band
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import stack_of
from sdm_engine.scenarios.matching import Matching, scenario_sites

LAGGED, CLIMATIC, MAPS = "expected occurrence", "climatic suitability", "the maps"

_MOST_BLOCKS, _SITES_IN_BLOCK = 32, 4
_EFFORT = {
    scoring.UNCHANGED: "Effort was the same, so the forecast is scored as it stands.",
    scoring.ALLOWED_FOR: "The change in effort is allowed for.",
    scoring.NOT_SEPARABLE: "Effort changed alike everywhere, so its effect cannot be told from a "
    "change in range. The observed change is left empty, and skill is for the pattern alone.",
    scoring.UNKNOWN: "No effort was given, so the observed change may be one of recording. Skill "
    "is for the pattern of change alone.",
}


@dataclass(frozen=True)
class ChangeTesting(SitePairing):
    seed: int = seed_option()


@dataclass(frozen=True, eq=False)
class ChangeTest:
    """The `scores` of each kind of forecast, the main one first, and its outcome at the `sites`."""

    scores: dict[str, ChangeScores]
    sites: PointTable

    @property
    def main(self) -> ChangeScores:
        return next(iter(self.scores.values()))

    @property
    def columns(self) -> dict[str, list]:
        return columns_of([{"forecast": name} | s.row() for name, s in self.scores.items()])


@takes(Fields, ChangeTesting, Matching)
def evaluate_change(
    survey: TableLike,
    resurvey: TableLike,
    model: ModelLike | None = None,
    *,
    predictors: Layers | None = None,
    later_predictors: Layers | None = None,
    current: LayerLike | None = None,
    future: LayerLike | None = None,
    output: PathLike | None = None,
    sites: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> ChangeTest:
    """Test a model, or any program's `current` and `future` maps, against "no change".

    A model takes each time's values from its layers, or without them from its table's columns.
    `output` and `sites` are CSV files.
    """
    if (model is None) == (current is None) or (current is None) != (future is None):
        raise InputError("Give either a model, or a current and a future map.")
    tables = as_table(survey, "the survey"), as_table(resurvey, "the resurvey")
    fitted = None if model is None else as_model(model)
    maps = [single_band(layer) for layer in (current, future) if layer is not None]
    layers = (
        [maps[:1], maps[1:]] if maps else list(map(optional_bands, (predictors, later_predictors)))
    )
    if bool(layers[0]) != bool(layers[1]):
        raise InputError(
            "Give the layers of both times, or of neither if the tables hold the values."
        )
    with Outputs(paths_of(model, list(tables), layers)) as outputs:
        table_path, sites_path = staged_csv(outputs, output), staged_csv(outputs, sites)
        fields = Fields.among(settings)
        species = fitted.species if fitted else maps[0].tags.get(tags.SPECIES, "")
        records = [read_survey(table, fields, species, progress) for table in tables]
        test = score_resurvey(records, fitted, layers, settings, progress)
        for line in _verdict(test):
            progress.log(line)
        if table_path:
            write_table(table_path, test.columns)
        if sites_path:
            test.sites.write(sites_path)
        progress.update(1)
    return test


def read_survey(table: Table, fields: Fields, species: str, progress: Progress) -> Records:
    records = read_records(table, fields, progress, expected=species)
    if records.response is None or fields.response_type == CONTINUOUS:
        raise InputError(
            f"{table.name} does not say where the species was looked for and not found, so no loss "
            "can be seen; choose a response field with presences and absences."
        )
    return records


def score_resurvey(
    records: Sequence[Records],
    model: Model | None,
    layers: Sequence[Sequence[Band]],
    settings: Mapping[str, Value],
    progress: Progress,
) -> ChangeTest:
    """Score a model on the `layers` or columns of two times; without one, they are its maps."""
    options = ChangeTesting.among(settings)
    first, second = (
        _visits(part, model, bands, layers[0], settings, progress)
        for part, bands in zip(records, layers, strict=True)
    )
    paired = PairedVisits.of(first, second, options, progress)
    now, *trend_now = map(paired.first_means, first.scores)
    (later, *trend_later), sites = second.scores[:, paired.rows[1]], paired.sites[1]
    forecasts = {CLIMATIC if model else MAPS: later}
    if trend_now:
        forecasts = {LAGGED: lagged(now[sites], trend_now[0][sites], trend_later[0])} | forecasts
    stated = {} if model else layers[0][0].tags
    cut = model.threshold if model else tags.number(stated, tags.THRESHOLD)
    before = paired.first_means(first.found > 0)
    if cut is None or np.isnan(cut):
        cut = _matching_threshold(now, before)
    scores = [now, np.array([cut]), *forecasts.values()]
    if (model.scale if model else stated.get(tags.SCALE)) != PROBABILITY:
        scores = _as_probabilities(scores, before)
    now, (cut,), *predictions = scores

    points, count = paired.points, min(_MOST_BLOCKS, len(now) // _SITES_IN_BLOCK)
    blocks = equal_blocks(places_km(points), np.ones(len(now), bool), count)
    blocks = np.unique(blocks, return_inverse=True)[1]
    tests = [paired.resurvey(now, prediction) for prediction in predictions]
    results = {
        name: scoring.score_change(test, cut, blocks, seeds.generator(options.seed, "resurvey"))
        for name, test in zip(forecasts, tests, strict=True)
    }
    main = tests[0]
    found = {"found_before": main.before, "found_after": main.after}
    columns = found | {"now": now, "forecast": main.later, "outcome": scoring.outcomes(main, cut)}
    return ChangeTest(results, PointTable.of(points, columns, [], np.empty((len(now), 0))))


def _visits(
    records: Records,
    model: Model | None,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    settings: Mapping[str, Value],
    progress: Progress,
) -> Visits:
    """Score a table's rows: by the map or the model, and then by any members that show a trend."""
    table, fields, step = records.table, Fields.among(settings), progress.part(0, 0)
    if model is None:
        sites = sites_on(stack_of(bands, step), table, fields, step)
        scores = sites.values.T
    else:
        matching = Matching.among(settings)
        sites = scenario_sites(model.training, table, fields, bands, baseline, matching, step)
        columns = as_columns(sites.values[sites.complete])
        found = [model.scores(columns)]
        found += [trend_scores(model, columns)] if has_lagged_forecast(model) else []
        scores = np.full((len(found), len(table)), np.nan)
        scores[:, sites.complete] = found
    points = sites.points if bands and sites.points else locate_on(table, fields, None)
    return Visits(table, points, known(records.response), scores)


def _matching_threshold(scores: Floats, before: Floats) -> float:
    """The cut that calls the nearest number of sites suitable to the number that was occupied."""
    cuts, counts = np.unique(scores, return_counts=True)
    gaps = np.abs(np.cumsum(counts[::-1])[::-1] - before.sum())
    gaps[0] = np.inf  # the lowest score would leave no site out
    return float(cuts[gaps.argmin()])


def _as_probabilities(scores: list[Floats], before: Floats) -> list[Floats]:
    """Put scores on the scale that best turns the first of them into the first survey."""
    if not 0 < before.mean() < 1:
        raise InputError(
            "The first survey has one class only, so it cannot give the scores a scale."
        )
    within = all(part.min() >= 0 and part.max() <= 1 for part in scores)
    links = [logits(np.clip(part, 0.001, 0.999)) for part in scores] if within else scores
    present = np.arange(2 * len(before)) < len(before)
    line = calibrate(present, np.tile(links[0], 2), np.r_[before, 1 - before])
    return [logistic(line.intercept + line.slope * part) for part in links]


def _verdict(test: ChangeTest) -> list[str]:
    lines = []
    for name, scores in test.scores.items():
        word = "better than" if scores.skill_low > 0 else "no different from"
        word = "worse than" if scores.skill_high < 0 else word
        lines.append(
            f"The forecast by {name} is {word} no change: skill {scores.skill:+.3f} (95% interval "
            f"{scores.skill_low:+.3f} to {scores.skill_high:+.3f})."
        )
    main = test.main
    seen = "" if np.isnan(main.observed_change) else f", and {main.observed_change:+.0%} was seen"
    change = f"It predicted a change in range of {main.predicted_change:+.0%}{seen}."
    return [*lines, change, _EFFORT[main.effort]]
