"""The rows of a study's table of accuracy: the tools' held-out scores, split by split."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from sdm_engine.base.arrays import Flags, Integers, Singles
from sdm_engine.data.rows import Row
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.metrics import Metrics, discrimination, has_both_classes
from sdm_engine.evaluation.quantities import errors_of
from sdm_engine.evaluation.thresholds import (
    HIGHEST_TSS,
    RANGE,
    ScoredRows,
    Thresholding,
    choose_threshold,
)
from sdm_engine.fitting.consensus import fold_pools, pooled_by_fold
from sdm_engine.fitting.ensemble import Fits
from sdm_engine.maps.pooling import VOTES, Pooling
from sdm_engine.models.model import ENSEMBLE
from sdm_engine.study.design import StudyOptions

_COLUMNS = (
    "auc",
    "kappa",
    "tss",
    "prevalence_match",
    "prevalence_error",
    "sensitivity",
    "specificity",
)


def threshold_of(rows: ScoredRows, rule: Thresholding, consensus: str = "") -> float:
    """Choose a threshold, or give NaN if the rows lack a class. A tied vote is an absence."""
    if rule.rule != "fixed" and not has_both_classes(rows.present):
        return np.nan
    cut = np.float32(choose_threshold(rows, rule))
    tied = rule.rule == "fixed" and consensus in VOTES
    return float(np.nextafter(cut, np.float32(np.inf)) if tied else cut)


def training_rows(fits: Fits, scores: Singles, fold: int) -> ScoredRows:
    """The rows that a fold was fitted to, with their part of the `scores` of all folds' rows."""
    entries = fits.on_training.folds == fold
    return ScoredRows.of(fits.training.sample, fits.on_training.rows[entries], scores[entries])


def member_metrics(fits: Fits, options: StudyOptions) -> list[dict[int, Metrics]]:
    """Test each member in each fold, as the tools do or at the best cuts of its training rows."""
    tests = []
    for scores in zip(fits.held_out.members, fits.on_training.members, strict=True):
        metrics = _by_fold(fits, *scores, HIGHEST_TSS, options.judges_on_training)
        if options.judges_on_training:
            at_kappa = _by_fold(fits, *scores, Thresholding("kappa"), on_training=True)
            metrics = {k: replace(metrics[k], kappa=at_kappa[k].kappa) for k in metrics}
        tests.append(metrics)
    return tests


def _by_fold(
    fits: Fits,
    test_scores: Singles,
    training_scores: Singles,
    rule: Thresholding,
    on_training: bool,
    consensus: str = "",
) -> dict[int, Metrics]:
    sample, held = fits.training.sample, fits.held_out

    def choose(fold: int, entries: Flags | Integers) -> float:
        rows = fitted = training_rows(fits, training_scores, fold)
        if not on_training:
            rows = ScoredRows.of(sample, held.rows[entries], test_scores[entries])
        return threshold_of(replace(rows, training=fitted.scores[fitted.present]), rule, consensus)

    return held.by_fold(sample.present, test_scores, choose) if sample.has_range else {}


def split_accuracy(
    fits: Fits,
    draw: int,
    pooling: Pooling,
    rules: list[Thresholding],
    map_cuts: dict[str, float],
    options: StudyOptions,
) -> Iterator[Row]:
    """Give a row for each member in each fold, and for their consensus at each threshold rule.

    The consensus keeps its weak members, since the filter has seen the test rows. The default rule
    belongs to the final map, so every fold is cut at its value in `map_cuts`.
    """
    sample, held = fits.training.sample, fits.held_out
    pools = fold_pools(sample, held, pooling)
    pooled, fitted = (pooled_by_fold(scored, pools) for scored in (held, fits.on_training))
    on_training = options.threshold_rows == "training"

    def rows(label: str, rule: str, scores: Singles, tests: dict[int, Metrics]) -> Iterator[Row]:
        how = {"test_design": fits.validation.description}
        if label != ENSEMBLE:
            how["cut_rows"] = "training" if options.judges_on_training else "held_out"
        errors = held.errors_by_fold(sample, scores) if sample.is_quantity else {}
        for fold in errors or tests:
            row = _row(f"{draw}.{fold + 1}", label, "random", rule, tests.get(fold, Metrics()))
            present = sample.present[held.rows[(held.folds == fold) & ~np.isnan(scores)]]
            row |= {"presences": int(present.sum()), "others": int((~present).sum())}
            yield row | (asdict(errors[fold]) if errors else {}) | how

    members = zip(fits.members, held.members, member_metrics(fits, options), strict=True)
    for member, scores, tests in members:
        yield from rows(member.label, "maximised", scores, tests)
    for rule in rules:
        if rule.rule == RANGE and sample.has_range:
            tests = held.by_fold(sample.present, pooled, lambda *_: map_cuts[RANGE])
        else:
            tests = _by_fold(fits, pooled, fitted, rule, on_training, pooling.method)
        yield from rows(ENSEMBLE, rule.rule, pooled, tests)


def holdout_accuracy(withheld: Sample, scores: Singles, cuts: dict[str, float]) -> Iterator[Row]:
    """Give a row for the consensus at each threshold, on rows that were never fitted to."""
    for rule, cut in cuts.items():
        metrics = discrimination(withheld.present, scores, cut) if withheld.has_range else Metrics()
        row = _row("holdout", ENSEMBLE, "holdout", rule, metrics)
        if withheld.is_quantity:
            row |= asdict(errors_of(withheld.response, scores, withheld.response_type))
        yield row


def _row(bout: str, algorithm: str, test: str, threshold: str, metrics: Metrics) -> Row:
    labels = {"bout": bout, "algorithm": algorithm, "test": test, "threshold": threshold}
    return labels | {name: getattr(metrics, name) for name in _COLUMNS}
