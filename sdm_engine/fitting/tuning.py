"""Trying an algorithm's settings within a fit's own rows, by the measures of ENMeval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm, Finding
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import FitError, InputError, known
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.boyce import boyce_index
from sdm_engine.evaluation.metrics import auc_of, fold_weight, has_both_classes, mean_skill
from sdm_engine.evaluation.quantities import errors_of
from sdm_engine.evaluation.thresholds import ScoredRows, Thresholding, choose_threshold
from sdm_engine.models.member import Member, checked_fit, fit_member
from sdm_engine.models.tuning_table import TUNING_RULES, Trial, tuning_finding
from sdm_engine.prepare.folds.designs import Split


@dataclass(frozen=True, eq=False)
class InnerTest:
    """A fit's own rows, and the splits of them that test what it may choose."""

    sample: Sample
    splits: Sequence[Split]
    progress: Progress

    def _fits(
        self, algorithm: Algorithm, rng: np.random.Generator
    ) -> Iterator[tuple[Member, Sample, Sample]]:
        for split in self.splits:
            self.progress.check()
            train, test = self.sample.take(split.train), self.sample.take(split.test)
            yield fit_member(algorithm, "", train, calibrated=False, rng=rng), train, test

    def trial(self, algorithm: Algorithm, rng: np.random.Generator, full: bool = False) -> Trial:
        """The mean held-out skill and, if `full`, the other measures. NaN if any fold fails."""
        tests: list[tuple[Sample, Singles]] = []
        trained: list[tuple[Sample, Singles]] = []
        try:
            for member, train, test in self._fits(algorithm, rng):
                tests.append((test, member.predict(test.columns)))
                if full and not test.is_quantity:
                    trained.append((train, member.predict(train.columns)))
        except FitError:
            return Trial()
        if self.sample.is_quantity:
            kind = self.sample.response_type
            shares = (errors_of(test.response, scores, kind).explained for test, scores in tests)
            return Trial(explained=mean_skill(shares))
        aucs = np.array([auc_of(test.present, scores) for test, scores in tests])
        weights = [fold_weight(test.present) for test, _ in tests]
        trial = Trial(auc=mean_skill(aucs, weights))
        if not trained or np.isnan(trial.auc):
            return trial
        apparent = np.array([auc_of(train.present, scores) for train, scores in trained])
        held = [_scored(*item) for item in tests]
        presences = np.concatenate([rows.scores[rows.present] for rows in held])
        return replace(
            trial,
            auc_difference=mean_skill(np.abs(apparent - aucs), weights),
            omission_10=mean_skill(map(_omission, (_scored(*item) for item in trained), held)),
            boyce=boyce_index(presences, np.concatenate([rows.scores for rows in held])),
        )

    def with_aicc(self, trial: Trial, algorithm: Algorithm, rng: np.random.Generator) -> Trial:
        """Add what a fit to all the rows says, if the algorithm has a likelihood."""
        if not algorithm.has_likelihood:
            return trial
        self.progress.check()
        try:
            fit = checked_fit(algorithm, self.sample, rng)
        except FitError:
            return trial
        likelihood = known(fit.likelihood)()
        return replace(trial, coefficients=float(likelihood.n_parameters), aicc=likelihood.aicc)


def _scored(sample: Sample, scores: Singles) -> ScoredRows:
    known = ~np.isnan(scores)
    return ScoredRows(sample.present[known], scores[known])


def _omission(train: ScoredRows, test: ScoredRows) -> float:
    """The share of the test's presences below the score that keeps 90% of the training ones."""
    if not (has_both_classes(train.present) and test.present.any()):
        return np.nan
    return float(np.mean(test.scores[test.present] < choose_threshold(train, Thresholding("p10"))))


@dataclass(frozen=True)
class Choice:
    best: Algorithm
    finding: Finding
    notes: tuple[str, ...]


def choose_settings(
    candidates: Sequence[Algorithm], test: InnerTest, rule: str, seed: int, tabulate: bool
) -> Choice:
    """Pick the best candidate. Unless it must `tabulate`, it measures only what the rule needs."""
    if test.sample.is_quantity and rule in ("omission", "boyce"):
        raise InputError(
            f"The tuning rule '{rule}' is for presences, and the response is of the type "
            f"'{test.sample.response_type}'; use the rule 'auc' or 'aicc'."
        )

    def trials_for(rule: str) -> list[Trial]:
        trials = []
        # Every candidate gets the same random numbers, so that only its settings differ.
        for item in candidates:
            trial = Trial()
            if tabulate or rule != "aicc":
                trial = test.trial(item, np.random.default_rng(seed), tabulate or rule != "auc")
            if tabulate or rule == "aicc":
                trial = test.with_aicc(trial, item, np.random.default_rng(seed))
            trials.append(trial)
        return trials

    trials, notes = trials_for(rule), []
    if rule != "auc" and all(np.isnan(_merits(trial, rule)[0]) for trial in trials):
        notes.append(
            f"No setting could be ranked by {TUNING_RULES[rule]}, so held-out skill chose; add "
            "records, or try simpler settings."
        )
        rule = "auc"
        trials = trials if tabulate else trials_for(rule)
    merits = np.nan_to_num([_merits(trial, rule) for trial in trials], nan=-np.inf).tolist()
    best = merits.index(max(merits))
    return Choice(candidates[best], tuning_finding(candidates, trials, best), tuple(notes))


def _merits(trial: Trial, rule: str) -> tuple[float, ...]:
    """What a rule maximises. The second number breaks ties."""
    return {
        "auc": (trial.skill,),
        "aicc": (-trial.aicc,),
        "omission": (-round(trial.omission_10, 10), trial.auc),
        "boyce": (trial.boyce, trial.auc),
    }[rule]
