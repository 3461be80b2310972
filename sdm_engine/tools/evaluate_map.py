"""Testing a suitability map, from any program, against records."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option, seed_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.sample import PRESENCE, Sample
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.metrics import best_threshold
from sdm_engine.models.assessment import Assessment, assessment_of, score_table
from sdm_engine.prepare.background.cells import draw_background
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.losses import check_placing
from sdm_engine.prepare.records.screening import screened
from sdm_engine.prepare.records.species import read_records
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.raster import tags
from sdm_engine.raster.band import LayerLike, single_band
from sdm_engine.raster.inputs import paths_of
from sdm_engine.raster.stack import stack_of
from sdm_engine.report.page import Text, write_page
from sdm_engine.report.scores import score_blocks, verdict

_BACKGROUND_CELLS = 10_000
_AT_THRESHOLD = (
    "tss",
    "kappa",
    "sensitivity",
    "specificity",
    "omission",
    "precision",
    "accuracy",
    "f_measure",
    "prevalence_match",
    "prevalence_error",
)


@dataclass(frozen=True)
class MapTest(Options):
    top_score: float = option(
        1.0,
        "Score that means certainty",
        "1000 for biomod2's maps and 100 for percentages, so that they are read as probabilities.",
        low=1e-9,
        high=1e9,
    )
    seed: int = seed_option()


@takes(Fields, MapTest)
def evaluate_map(
    suitability: LayerLike,
    occurrences: TableLike,
    *,
    threshold: float | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Assessment:
    """Score a map against records. Presences alone are compared with cells drawn by area.

    With no threshold given or carried by the map, each fifth of the records is cut where the rest
    have their highest TSS.
    """
    fields, options = Fields.among(settings), MapTest.among(settings)
    band, table = single_band(suitability), as_table(occurrences, "the occurrences")
    with Outputs(paths_of(band, table)) as outputs:
        table_path, report_path = outputs.stage_optional(output, report)
        stack = stack_of([band], progress)
        records = read_records(table, fields, progress, band.tags.get(tags.SPECIES, ""))
        records = screened(records, locate(records.table, fields), stack.grid, fields)
        sites = sites_on(stack, records.table, fields, progress.part(0, 0.3))
        check_placing(records.table, ~sites.complete, fields, stack)
        scores = sites.values[sites.complete, 0]
        rng = seeds.generator(options.seed, "map test")
        description, background = table.name, records.response is None or records.background
        if records.response is None:
            drawn = draw_background(stack, _BACKGROUND_CELLS, rng, progress.part(0.3, 0.9))
            observed = np.r_[np.ones(len(scores)), np.zeros(len(drawn.cells))]
            scores = np.r_[scores, drawn.values[:, 0]]
            description += f", against {len(drawn.cells):,} random cells"
        else:
            observed = records.response[sites.complete]
        if len(np.unique(observed)) < 2:
            raise InputError(
                f"The usable rows of {table.name} have one class only; add absences, or leave the "
                "response field empty."
            )
        cut = tags.number(band.tags, tags.THRESHOLD) if threshold is None else threshold
        cuts = {band.name: np.nan if cut is None else cut / options.top_score}
        scaled = {band.name: (scores / options.top_score).astype(np.float32)}
        kind = fields.response_type
        tested = assessment_of(observed, scaled, cuts, description, kind, background)
        if cut is None and kind == PRESENCE:
            tested = _cross_validate_threshold(tested, rng)
        tested = replace(tested, dropped=(*records.dropped, *sites.losses("records", stack.names)))
        for item in tested.dropped:
            progress.log(str(item))
        progress.log(f"{band.file_name} against {description}: {tested.summary(band.name)}")
        if table_path:
            write_table(table_path, score_table([tested]))
        if report_path:
            blocks = [Text(verdict(tested), "verdict"), *score_blocks(tested)]
            write_page(report_path, f"Test of {band.file_name}", blocks)
        progress.update(1)
    return tested


def _cross_validate_threshold(tested: Assessment, rng: np.random.Generator) -> Assessment:
    (label,) = tested.scores
    scores, present = tested.own_scores, tested.observed > 0
    sample = Sample.of([], np.empty((len(present), 0)), present)
    folds = np.zeros(len(present), np.int64)
    for split in make_splits(sample, FoldOptions("random"), rng).splits:
        folds[split.test] = split.fold
    held_out = HeldOut("", np.arange(len(present)), folds, scores[None], scores)
    held = held_out.metrics(present, scores)
    metrics = replace(tested.overall, **{name: getattr(held, name) for name in _AT_THRESHOLD})
    return replace(
        tested,
        description=f"{tested.description}; each fifth of the rows is cut where the others chose",
        metrics={label: metrics.against_background() if tested.background else metrics},
        thresholds={label: best_threshold(present, scores)},
    )
