"""Confusion counts at every threshold, from one sort. Present means score >= threshold."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers


def _ratio(top: np.ndarray, bottom: np.ndarray) -> Floats:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom != 0)


@dataclass(frozen=True, eq=False)
class Confusion:
    """True and false positives and negatives, for one cut or many. Undefined rates are NaN."""

    tp: Integers
    fp: Integers
    fn: Integers
    tn: Integers

    def __getitem__(self, cuts: tuple[slice, ...]) -> "Confusion":
        return Confusion(self.tp[cuts], self.fp[cuts], self.fn[cuts], self.tn[cuts])

    @property
    def total(self) -> Integers:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def sensitivity(self) -> Floats:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Floats:
        return _ratio(self.tn, self.tn + self.fp)

    @property
    def precision(self) -> Floats:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def accuracy(self) -> Floats:
        return _ratio(self.tp + self.tn, self.total)

    @property
    def predicted_prevalence(self) -> Floats:
        return _ratio(self.tp + self.fp, self.total)

    @property
    def f_measure(self) -> Floats:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def tss(self) -> Floats:
        """The true skill statistic (Allouche et al. 2006)."""
        return self.sensitivity + self.specificity - 1

    @property
    def kappa(self) -> Floats:
        tp, fp, fn, tn = self.tp, self.fp, self.fn, self.tn
        return _ratio(2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@dataclass(frozen=True, eq=False)
class Ranking:
    """All the scores, and those of the presences, in rising order: for counts at a few cuts."""

    scores: np.ndarray
    presences: np.ndarray

    def at(self, cuts: np.ndarray) -> Confusion:
        fn = np.searchsorted(self.presences, cuts)
        tn = np.searchsorted(self.scores, cuts) - fn
        others = len(self.scores) - len(self.presences)
        return Confusion(len(self.presences) - fn, others - tn, fn, tn)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The distinct scores in rising order, with the presences and others below each.

    The counts have one more entry, for a cut above every score.
    """

    scores: np.ndarray
    presences_below: Integers
    others_below: Integers

    @classmethod
    def of(cls, present: Flags, scores: np.ndarray) -> "Sweep":
        ranked, presences = np.sort(scores), np.sort(scores[present])
        below = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1], True][: len(ranked) + 1])
        distinct = ranked[below[:-1]]
        tally = np.bincount(np.searchsorted(distinct, presences), minlength=len(distinct))
        presences_below = np.r_[0, np.cumsum(tally)]
        return cls(distinct, presences_below, below - presences_below)

    def confusion(self, cuts: int | slice = slice(None, -1)) -> Confusion:
        """The counts for cuts at these places in `scores`; by default at each of them."""
        fn, tn = self.presences_below[cuts], self.others_below[cuts]
        return Confusion(self.presences_below[-1] - fn, self.others_below[-1] - tn, fn, tn)

    def at(self, threshold: float) -> Confusion:
        """The counts at one threshold, compared at the precision of the scores."""
        return self.confusion(int(np.searchsorted(self.scores, self.scores.dtype.type(threshold))))

    @property
    def auc(self) -> float:
        """The chance that a presence outscores another row, ties counting half."""
        beaten = self.others_below[:-1] + self.others_below[1:]
        pairs = 2 * self.presences_below[-1] * self.others_below[-1]
        return float(_ratio(np.diff(self.presences_below) @ beaten, pairs))

    @property
    def auc_se(self) -> float:
        """The standard error of DeLong et al. (1988). It needs two rows of each class."""
        variance = 0.0
        by_class = self.presences_below, self.others_below
        for below, other in by_class, by_class[::-1]:
            if below[-1] < 2 or not other[-1]:
                return np.nan
            size, counts = below[-1], np.diff(below)
            placements = (other[:-1] + other[1:]) / (2 * other[-1])
            variance += counts @ (placements - counts @ placements / size) ** 2 / (size - 1) / size
        return float(np.sqrt(variance))
