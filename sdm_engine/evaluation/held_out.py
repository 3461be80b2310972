"""Scores from the folds of a test, and their metrics at thresholds chosen on other folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import starmap

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.metrics import (
    Metrics,
    agreement,
    best_threshold,
    discrimination,
    fold_weight,
    has_both_classes,
    mean_skill,
    metrics_at,
)
from sdm_engine.evaluation.quantities import Errors, errors_of

# From a fold and the entries that may choose its threshold, to that threshold.
ChooseThreshold = Callable[[int, Flags | Integers], float]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An entry for each row that a fold tested, with its scores; NaN where a fit failed.

    Folds below 0 only choose thresholds and weights. `draws` is set where the fits saw the rows
    that they score, and says how often: fold 0 is then the fit to all rows, and any others are
    bootstrap resamples.
    """

    design: str
    rows: Integers
    folds: Integers
    members: Singles
    consensus: Singles
    draws: Integers | None = None

    @classmethod
    def empty(cls, design: str, n_members: int = 1) -> "HeldOut":
        """The scores of a model that was not tested. `design` says why."""
        rows, scores = np.empty(0, np.int64), np.empty((n_members, 0), np.float32)
        return cls(design, rows=rows, folds=rows, members=scores, consensus=scores[0])

    @property
    def kind(self) -> str:
        if self.draws is None:
            return "held-out"
        return "optimism-corrected" if self.folds.any() else "resubstitution"

    @property
    def unseen(self) -> Flags:
        """The entries whose fits did not see their rows; under resubstitution, all of them."""
        if self.draws is None or not self.folds.any():
            return np.ones(len(self.rows), bool)
        return self.draws == 0

    @property
    def tested(self) -> Flags:
        """The unseen entries of the test folds, which scores and figures report."""
        return self.unseen & (self.folds >= 0)

    def first_folds(self, n_rows: int) -> Integers:
        """For each row of the sample, the first fold that tests it, or -1."""
        folds = np.full(n_rows, -1)
        entries = np.flatnonzero(self.tested)[::-1]
        folds[self.rows[entries]] = self.folds[entries]
        return folds

    def mean_scores(self, n_rows: int) -> Floats:
        """For each row of the sample, the mean of its tested scores, or NaN."""
        entries = self.tested & ~np.isnan(self.consensus)
        counts = np.bincount(self.rows[entries], minlength=n_rows)
        sums = np.bincount(self.rows[entries], self.consensus[entries], n_rows)
        return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)

    def guides(self, fold: int) -> Flags:
        """The entries that may choose a fold's threshold and weights: none of its own rows."""
        if self.draws is None:
            return ~np.isin(self.rows, self.rows[self.folds == fold])
        return self.unseen & (self.folds != fold) if self.folds.any() else self.unseen

    def skill(self, present: Flags, scores: Singles, entries: Flags) -> float:
        """The mean TSS over the folds of some entries, at their own best threshold."""
        present, scores, folds = present[self.rows[entries]], scores[entries], self.folds[entries]
        cut = best_threshold(present, scores)
        tests = (test for _, test in _scored_folds(present, scores, folds))
        return mean_skill(discrimination(present[test], scores[test], cut).tss for test in tests)

    def by_fold(
        self, present: Flags, scores: Singles, choose: ChooseThreshold | None = None
    ) -> dict[int, Metrics]:
        """Test each fold at the cut that `choose` gives, by default that of highest TSS.

        `present` is for the sample's rows, and `scores` for the entries. Fits that saw their test
        rows give one result, as fold 0.
        """
        present = present[self.rows]
        cut = choose or (lambda _, entries: best_threshold(present[entries], scores[entries]))
        if self.draws is None:
            return {
                fold: discrimination(present[k], scores[k], cut(fold, self.guides(fold)))
                for fold, k in _scored_folds(present, scores, self.folds)
                if fold >= 0
            }

        def measure(fitted: Integers, tested: Integers) -> dict[str, float]:
            threshold = cut(self.folds[fitted[0]], fitted)
            return metrics_at(present[tested], scores[tested], threshold).defined()

        return {0: Metrics(**self._corrected(measure))}

    def metrics(
        self, present: Flags, scores: Singles, relative: bool = False, threshold: float = np.nan
    ) -> Metrics:
        """Count the rates over all tested rows, and average AUC over the folds.

        Without a `threshold`, each fold is cut where the others have their highest TSS. Pooling
        the folds for AUC would count differences between regions as skill or as error.
        """
        fixed = None if np.isnan(threshold) else lambda *_: threshold
        if self.draws is not None:
            return self.by_fold(present, scores, fixed)[0]
        present, pooled = present[self.rows], self.tested & ~np.isnan(scores)
        tests = [test for fold, test in _scored_folds(present, scores, self.folds) if fold >= 0]
        if not tests:
            return Metrics()
        cuts = np.full(len(scores), threshold, np.float32)
        for fold in () if fixed else np.unique(self.folds[pooled]).tolist():
            guides = self.guides(fold)
            cuts[self.folds == fold] = best_threshold(present[guides], scores[guides])
        known = pooled & ~np.isnan(cuts)
        result = Metrics()
        if has_both_classes(present[known]):
            result = discrimination(present[known], (scores >= cuts)[known].astype(float), 0.5)
        repeats = pooled.sum() / len(np.unique(self.rows[pooled]))
        auc, error = _auc_and_error([(present[k], scores[k]) for k in tests], repeats)
        others = agreement(present[pooled], scores[pooled], relative).defined()
        result = replace(result, auc=auc, auc_se=error, **others)
        return replace(result, calibration_p=np.nan) if repeats > 1 else result

    def errors(self, response: Floats, scores: Singles, response_type: str) -> Errors:
        """For a quantity, the errors of all the tested rows together."""
        observed = response[self.rows]
        if self.draws is None:
            return errors_of(observed[self.tested], scores[self.tested], response_type)
        return Errors(
            **self._corrected(lambda _, k: asdict(errors_of(observed[k], scores[k], response_type)))
        )

    def errors_by_fold(self, sample: Sample, scores: Singles) -> dict[int, Errors]:
        """For a quantity, the errors of each test fold, numbered as in `by_fold`."""
        observed, kind = sample.response[self.rows], sample.response_type
        if self.draws is not None:
            return {0: self.errors(sample.response, scores, kind)}
        tests = {fold: self.folds == fold for fold in np.unique(self.folds[self.tested]).tolist()}
        return {fold: errors_of(observed[test], scores[test], kind) for fold, test in tests.items()}

    def _corrected(
        self, measure: Callable[[Integers, Integers], dict[str, float]]
    ) -> dict[str, float]:
        """The apparent scores less their mean optimism in the resamples (Harrell et al. 1996)."""
        all_rows = np.flatnonzero(self.folds == 0)
        apparent = measure(all_rows, all_rows)
        optimism = []
        for fold in range(1, int(self.folds.max()) + 1):
            entries = np.flatnonzero(self.folds == fold)
            drawn = np.repeat(entries, 1 if self.draws is None else self.draws[entries])
            inside, outside = measure(drawn, drawn), measure(drawn, entries)
            optimism.append({k: inside[k] - outside[k] for k in inside.keys() & outside.keys()})
        if not optimism:
            return apparent
        means = _mean_by_name(optimism)
        corrected = {k: apparent[k] - means[k] for k in apparent.keys() & means.keys()}
        # Optimism means nothing for a standard error or a P value.
        corrected.pop("calibration_p", None)
        return corrected | {k: apparent[k] for k in corrected.keys() & {"auc_se"}}


def _scored_folds(present: Flags, scores: Singles, folds: Integers) -> Iterator[tuple[int, Flags]]:
    """The folds whose scored entries hold both classes."""
    for fold in np.unique(folds).tolist():
        test = (folds == fold) & ~np.isnan(scores)
        if has_both_classes(present[test]):
            yield fold, test


def _auc_and_error(folds: Sequence[tuple[Flags, Singles]], repeats: float) -> tuple[float, float]:
    """The folds' mean AUC and its standard error, from within the folds and between them."""
    aucs, errors = np.array([(fold.auc, fold.auc_se) for fold in starmap(Sweep.of, folds)]).T
    weights = np.array([fold_weight(present) for present, _ in folds])
    weights /= weights.sum()
    mean, overlap = weights @ aucs, weights @ weights
    # Folds are independent (LeDell et al. 2015), but a row that is tested again adds nothing.
    known = ~np.isnan(errors)
    within = weights[known] ** 2 @ errors[known] ** 2 / (weights[known].sum() or np.nan)
    between = weights @ (aucs - mean) ** 2 * overlap / (1 - overlap) if len(folds) > 1 else 0
    return float(mean), float(np.sqrt(within * repeats + between))


def _mean_by_name(results: Sequence[dict[str, float]]) -> dict[str, float]:
    names = {name for result in results for name in result}
    return {k: float(np.mean([result[k] for result in results if k in result])) for k in names}
