"""Rules that turn scores into present and absent (Liu et al. 2005; Steen et al. 2017)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.options import Options, option
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.confusion import Confusion, Ranking, Sweep

RANGE = "range"

# Without absences, a range ends where the odds fall to this share of those at the lower quartile
# of the presences. `make ranges` scores it.
_EDGE_ODDS, _EDGE_OF_MEDIAN = 0.3, 0.6
_TIE = 1e-12
_BRANCHES = 32
_CUTS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Scored rows of both classes, from which the rules choose a threshold.

    `weights` are those of the fit, which set the scale of the scores. `training` holds the final
    model's scores at its own presences, and `at_absences` those at any true absences. With
    `own_scale`, the scores are an algorithm's own, and not probabilities of any kind.
    """

    present: Flags
    scores: np.ndarray
    weights: Floats | None = None
    training: np.ndarray | None = None
    at_absences: np.ndarray | None = None
    own_scale: bool = False

    @classmethod
    def of(cls, sample: Sample, rows: Integers, scores: np.ndarray) -> "ScoredRows":
        """Take some of a sample's rows with their scores, leaving out those that have none."""
        rows, scores = rows[~np.isnan(scores)], scores[~np.isnan(scores)]
        return cls(sample.present[rows], scores, sample.fit_weights[rows])

    def with_final(
        self, sample: Sample, scores_at: Callable[[Flags], np.ndarray], own_scale: bool
    ) -> "ScoredRows":
        """Add the final model's scores, which `scores_at` gives for some of the sample's rows."""
        absences = None if sample.background else scores_at(~sample.present)
        own_scale = own_scale or sample.is_quantity
        return replace(
            self, training=scores_at(sample.present), at_absences=absences, own_scale=own_scale
        )

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep.of(self.present, self.scores)

    @cached_property
    def presences(self) -> Integers:
        # Rows are taken several times faster by number than by flag.
        return np.flatnonzero(self.present)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(np.sort(self.scores), np.sort(self.scores[self.presences]))

    def mean(self, rows: Integers | slice = slice(None)) -> float:
        weights = None if self.weights is None else self.weights[rows]
        return float(np.average(self.scores[rows].astype(np.float64), weights=weights))

    @cached_property
    def ranked_training(self) -> np.ndarray:
        return self.ranking.presences if self.training is None else np.sort(self.training)


class Rule(NamedTuple):
    meaning: str
    cut: Callable[[ScoredRows, "Thresholding"], float]


Measure = Callable[[Confusion], np.ndarray]


def _highest(meaning: str, merit: Measure) -> Rule:
    """A rule that maximises a merit, which rises with true positives and falls with false ones."""

    def upper_bound(low: Confusion, high: Confusion) -> np.ndarray:
        return merit(replace(low, fp=high.fp, tn=high.tn))

    return Rule(meaning, lambda rows, _: _search(rows.ranking, merit, upper_bound))


def _equal(meaning: str, gap: Measure) -> Rule:
    """A rule that brings closest to 0 a gap, which falls as the threshold rises."""

    def upper_bound(low: Confusion, high: Confusion) -> np.ndarray:
        return np.minimum(np.minimum(gap(low), -gap(high)), 0)

    return Rule(meaning, lambda e, _: _search(e.ranking, lambda c: -abs(gap(c)), upper_bound))


def _search(
    ranking: Ranking, merit: Measure, upper_bound: Callable[[Confusion, Confusion], np.ndarray]
) -> float:
    """Find the best threshold exactly, by branch and bound.

    A stretch of the ranked scores is divided only while its `upper_bound`, from the counts at its
    two ends, reaches the best merit so far.
    """
    scores, last = ranking.scores, len(ranking.scores) - 1
    starts, width = np.zeros(1, np.int64), len(scores)
    best = -np.inf
    tried: list[tuple[np.ndarray, np.ndarray]] = []
    while starts.size:
        step = 1 if width * len(starts) <= _CUTS_AT_ONCE else -(-width // _BRANCHES)
        offsets = np.minimum(np.arange(0, width + step, step), width)
        ranks = np.minimum(starts[:, None] + offsets, last)
        cuts = scores[ranks]
        counts = ranking.at(cuts)
        merits = merit(counts)
        merits[np.isnan(merits) | ((cuts == 0) & (scores[0] == 0) & (scores[-1] > 0))] = -np.inf
        best = max(best, merits.max())
        close = merits >= best - _TIE
        tried.append((cuts[close], merits[close]))
        if step == 1:
            break
        highest = upper_bound(counts[:, :-1], counts[:, 1:])
        starts = ranks[:, :-1][~(highest < best - 2 * _TIE) & (cuts[:, :-1] < cuts[:, 1:])]
        width = step
    cuts, merits = map(np.concatenate, zip(*tried, strict=True))
    # The mean of separate optima need not be one, so take the middle optimum itself.
    optima = np.unique(cuts[merits >= best - _TIE])
    cut = optima[(len(optima) - 1) // 2]
    # Any cut in the gap below gives the same counts; its middle is safest for new rows.
    below = scores[max(np.searchsorted(scores, cut) - 1, 0)]
    middle = below / 2 + cut / 2
    return float(middle if middle > below else cut)


def _keeping(ranked: np.ndarray, share: float) -> float:
    """The highest cut that keeps at least this share of the sorted scores."""
    return float(ranked[-max(math.ceil(share * len(ranked) - 1e-9), 1)])


def _range_edge(rows: ScoredRows, options: "Thresholding") -> float:
    """The threshold that suits the final model's map, from that model's own scores."""
    ranked = rows.ranked_training
    own_scale = rows.own_scale or ranked[0] < 0 or ranked[-1] > 1
    if rows.at_absences is not None:
        scores = np.sort(np.r_[ranked, rows.at_absences])
        expected = len(ranked) if own_scale else scores.sum(dtype=np.float64)
        return _keeping(scores, min(round(expected) / len(scores), 1))
    quartile, median = np.quantile(ranked.astype(np.float64), [0.25, 0.5])
    if own_scale:
        # Where a model gives every training presence its top score, those say nothing.
        return RULES["tss"].cut(rows, options) if median == ranked[-1] else _keeping(ranked, 0.9)
    cut = _EDGE_ODDS * quartile / (1 - (1 - _EDGE_ODDS) * quartile)
    # A forest alone scores its own presences near 1, and other suitable places far lower.
    return float(min(cut, _EDGE_OF_MEDIAN * median))


RULES: dict[str, Rule] = {
    "tss": _highest("highest sensitivity plus specificity", lambda c: c.tss),
    "kappa": _highest("highest kappa", lambda c: c.kappa),
    "ops": _highest("highest overall prediction success", lambda c: c.accuracy),
    "fmeasure": _highest("highest F-measure", lambda c: c.f_measure),
    "sespeql": _equal("sensitivity equals specificity", lambda c: c.sensitivity - c.specificity),
    "roc": _highest(
        "nearest to the corner of the ROC plot",
        lambda c: -np.hypot(1 - c.sensitivity, 1 - c.specificity),
    ),
    "prplot": _highest(
        "nearest to the corner of the precision-recall plot",
        lambda c: -np.hypot(1 - c.sensitivity, 1 - c.precision),
    ),
    "predprevobs": _equal(
        "predicted prevalence equals observed", lambda c: (c.fp - c.fn) / c.total
    ),
    "obsprev": Rule(
        "the observed prevalence", lambda e, _: float(np.average(e.present, weights=e.weights))
    ),
    "avgprob": Rule("the mean score", lambda e, _: e.mean()),
    "midptprob": Rule(
        "midway between the mean scores of presences and of the rest",
        lambda e, _: (e.mean(e.presences) + e.mean(np.flatnonzero(~e.present))) / 2,
    ),
    "fixed": Rule("a value that you give", lambda _, options: options.value),
    "mtp": Rule("minimum training presence", lambda e, _: _keeping(e.ranked_training, 1)),
    "p10": Rule("10th-percentile training presence", lambda e, _: _keeping(e.ranked_training, 0.9)),
    "sensitivity": Rule(
        "a sensitivity that you give",
        lambda e, options: _keeping(e.ranking.presences, options.sensitivity),
    ),
    RANGE: Rule("the edge of the range, by the final model's own scores", _range_edge),
}


@dataclass(frozen=True)
class Thresholding(Options):
    rule: str = option(
        RANGE,
        "Rule",
        "; ".join(f"{name}: {rule.meaning}" for name, rule in RULES.items()) + ".",
        choices=RULES,
    )
    value: float = option(
        0.5, "Value, for the rule 'fixed'", "Places that score at least this count as suitable."
    )
    sensitivity: float = option(
        0.95,
        "Sensitivity, for the rule 'sensitivity'",
        "The share of the presences that must fall in suitable places.",
        low=0,
        high=1,
    )


HIGHEST_TSS = Thresholding("tss")


def choose_threshold(rows: ScoredRows, options: Thresholding) -> float:
    """The threshold by one rule. A score of 0, such as outside an envelope, is never present."""
    return RULES[options.rule].cut(rows, options) or float(np.finfo(np.float32).tiny)
