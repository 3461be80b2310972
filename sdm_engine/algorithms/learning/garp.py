"""GARP (Stockwell & Peters 1999) with best subsets (Anderson et al. 2003)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Finding, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.algorithms.learning.garp_evolution import RuleSet, evolve
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import TOP_LEVEL
from sdm_engine.predictors.rules import Levels, RuleSets
from sdm_engine.predictors.trees import recoded

# Drawn with replacement, for each run.
_POINTS_PER_CLASS = 512
# Runs that evolve together, which bounds the memory.
_BATCH_RUNS = 100


@dataclass(frozen=True)
class Garp(Algorithm):
    """Evolve sets of if-then rules many times, and map the share of the best that predict presence.

    The best sets miss few held-out presences, and predict neither unusually much nor little else.
    Use it to compare with older studies; newer methods are usually more accurate.
    """

    name = "garp"
    title = "GARP (genetic algorithm for rule-set production)"
    family = MACHINE_LEARNING
    calibrated = False
    least_records = 10

    runs: int = option(
        100,
        "Runs",
        "Each evolves its own set of rules. More give a steadier map, and take longer.",
        low=1,
        high=1000,
    )
    omission_share: float = option(
        0.2,
        "Share of runs kept for their low omission",
        "The runs that miss the fewest held-out presences.",
        low=0.001,
        high=1,
    )
    commission_share: float = option(
        0.5,
        "Share of those kept for commission near their median",
        "It drops the runs that predict an unusually large or small area.",
        low=0.001,
        high=1,
    )
    training_share: float = option(
        0.7,
        "Share of rows that a run learns from",
        "The rest measure its omission and commission.",
        low=0.1,
        high=0.9,
        advanced=True,
    )
    generations: int = option(
        30,
        "Generations",
        "How many times the rules of each run are bred and selected.",
        low=1,
        high=1000,
        advanced=True,
    )
    crossover: float = option(
        0.25,
        "Chance of crossover",
        "How often a new rule mixes the limits of two parents.",
        low=0,
        high=1,
        advanced=True,
    )
    mutations: float = option(
        1.5,
        "Mutations in an average child",
        "More mutations search more widely for rules.",
        low=0,
        high=10,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        classes = np.flatnonzero(sample.present), np.flatnonzero(~sample.present)
        if min(map(len, classes)) < 2:
            raise FitError("A class has only one row, so none can be held out; add records.")
        levels = _levels(sample)
        values = levels.of(sample.columns)
        sets, errors = [], []
        for first in range(0, self.runs, _BATCH_RUNS):
            count = min(_BATCH_RUNS, self.runs - first)
            splits = [self._split(sample, classes, rng) for _ in range(count)]
            training, held_out = zip(*splits, strict=True)
            points = values[:, np.array(training)]
            evolved = evolve(points, self.generations, self.crossover, self.mutations, rng)
            sets += evolved
            errors += [
                _error_rates(_as_predictor(levels, [rules]), sample, rows)
                for rules, rows in zip(evolved, held_out, strict=True)
            ]
        omission, commission = np.array(errors).T
        best = best_subset(omission, commission, self.omission_share, self.commission_share)
        rows = tuple((str(run + 1), str(len(sets[run][0])), *errors[run]) for run in best)
        finding = Finding("Best subset", ("Run", "Rules", "Omission", "Commission"), rows)
        predictor = _as_predictor(levels, [sets[run] for run in best])
        return Fit(predictor, findings=(finding,), scale="share of the best rule sets")

    def _split(
        self, sample: Sample, classes: Sequence[Integers], rng: np.random.Generator
    ) -> tuple[Integers, Integers]:
        """The rows that a run learns from, drawn by their weights, and those that test it."""
        training, held_out = [], []
        for rows in map(rng.permutation, classes):
            count = min(max(round(self.training_share * len(rows)), 1), len(rows) - 1)
            weights = sample.weights[rows[:count]]
            training.append(rng.choice(rows[:count], _POINTS_PER_CLASS, p=weights / weights.sum()))
            held_out.append(rows[count:])
        return np.concatenate(training), np.concatenate(held_out)


def best_subset(
    omission: Floats, commission: Floats, omission_share: float, commission_share: float
) -> Integers:
    """Of the runs with the least omission, those whose commission is nearest their median."""
    low = np.argsort(omission, kind="stable")[: max(round(omission_share * len(omission)), 1)]
    distances = np.abs(commission[low] - np.median(commission[low]))
    count = max(round(commission_share * len(low)), 1)
    return np.sort(low[np.argsort(distances, kind="stable")[:count]])


def _levels(sample: Sample) -> Levels:
    recodings = class_recodings(sample)
    values = recoded(sample.columns, recodings).astype(np.float64)
    ranges = np.ptp(values, axis=1)
    return Levels(values.min(axis=1), TOP_LEVEL / np.where(ranges, ranges, 1), tuple(recodings))


def _as_predictor(levels: Levels, sets: Sequence[RuleSet]) -> RuleSets:
    sizes = np.array([len(kinds) for kinds, _, _ in sets], np.int32)
    return RuleSets(levels, sizes, *map(np.concatenate, zip(*sets, strict=True)))


def _error_rates(rules: RuleSets, sample: Sample, rows: Integers) -> tuple[float, float]:
    """Omission and commission: the shares of presences missed, and of other rows predicted."""
    predicted = rules.predict(sample.columns.take(rows, axis=1))
    present, weights = sample.present[rows], sample.weights[rows]
    omission = np.average(1 - predicted[present], weights=weights[present])
    return float(omission), float(np.average(predicted[~present], weights=weights[~present]))
