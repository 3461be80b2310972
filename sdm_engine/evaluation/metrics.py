"""How well scores tell presences from the rest, and whether they are probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.evaluation.boyce import boyce_index
from sdm_engine.evaluation.calibration import NORMAL_95, log_loss, logits, miller
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.thresholds import HIGHEST_TSS, ScoredRows, choose_threshold

_CALIBRATION = "calibration_intercept", "calibration_slope", "calibration_p"
_NEED_PROBABILITIES = "brier", "deviance_explained", *_CALIBRATION
_NEED_ABSENCES = *_NEED_PROBABILITIES, "prevalence_match", "prevalence_error"


@dataclass(frozen=True)
class Metrics:
    """Measures of discrimination and calibration. Where one is NaN, `undefined` says why."""

    auc: float = np.nan
    tss: float = np.nan
    kappa: float = np.nan
    sensitivity: float = np.nan
    specificity: float = np.nan
    auc_se: float = np.nan
    omission: float = np.nan
    precision: float = np.nan
    accuracy: float = np.nan
    f_measure: float = np.nan
    prevalence_match: float = np.nan
    prevalence_error: float = np.nan
    correlation: float = np.nan
    boyce: float = np.nan
    brier: float = np.nan
    deviance_explained: float = np.nan
    calibration_intercept: float = np.nan
    calibration_slope: float = np.nan
    calibration_p: float = np.nan

    @property
    def auc_interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the AUC."""
        low, high = np.clip(self.auc + np.array([-1, 1]) * NORMAL_95 * self.auc_se, 0, 1)
        return float(low), float(high)

    def defined(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if not np.isnan(value)}

    def against_background(self) -> "Metrics":
        """Blank the metrics that would take background for absence and mislead."""
        return replace(self, **dict.fromkeys(_NEED_ABSENCES, np.nan))

    def undefined(self, present: Flags, scores: np.ndarray, background: bool) -> dict[str, str]:
        """For each metric with no value, why these rows give none."""
        present, scores = present[~np.isnan(scores)], scores[~np.isnan(scores)]

        def reason(name: str) -> str:
            if not has_both_classes(present):
                return "the test rows lack one of the classes"
            if name in _NEED_ABSENCES and background:
                return "it needs probabilities and absences, which presence-only data cannot give"
            if name in ("auc_se", "boyce") and np.ptp(scores):
                return "too few presences were tested together"
            if name in ("correlation", "boyce", "calibration_slope") and not np.ptp(scores):
                return "the scores are all the same"
            if name not in _NEED_PROBABILITIES:
                no_threshold = np.isnan(self.tss)
                return "there is no threshold" if no_threshold else "no row was predicted present"
            within = scores.min() >= 0 and scores.max() <= 1
            return "the classes' scores do not overlap" if within else "the scores are not 0 to 1"

        return {name: reason(name) for name in asdict(self) if name not in self.defined()}


def has_both_classes(present: Flags) -> bool:
    return bool(present.any() and not present.all())


def auc_of(present: Flags, scores: np.ndarray) -> float:
    """The AUC of the rows that have a score, or NaN if they lack a class."""
    scored = ~np.isnan(scores)
    both = has_both_classes(present[scored])
    return Sweep.of(present[scored], scores[scored]).auc if both else np.nan


def fold_weight(present: Flags) -> float:
    """How much a fold's rows can say about the gap between the classes (Cochran 1954)."""
    return float(present.sum() * (~present).sum() / max(len(present), 1))


def mean_skill(skills: Iterable[float], weights: Iterable[float] | None = None) -> float:
    """The mean over the folds that have a value, or NaN."""
    values = np.fromiter(skills, float)
    sizes = np.ones(len(values)) if weights is None else np.fromiter(weights, float)
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=sizes[known])) if known.any() else np.nan


def mean_auc(folds: Sequence[tuple[Flags, np.ndarray]]) -> float:
    """The AUC of some folds' presences and scores, each fold counting by its `fold_weight`."""
    weights = (fold_weight(present[~np.isnan(scores)]) for present, scores in folds)
    return mean_skill((auc_of(*fold) for fold in folds), weights)


def discrimination(present: Flags, scores: np.ndarray, threshold: float) -> Metrics:
    """AUC, and the confusion table's rates at a threshold that was chosen without these rows."""
    sweep = Sweep.of(present, scores)
    metrics = Metrics(sweep.auc, auc_se=sweep.auc_se)
    if np.isnan(threshold):
        return metrics
    counts = sweep.at(threshold)
    names = "tss", "kappa", "sensitivity", "specificity", "precision", "accuracy", "f_measure"
    error = float(counts.predicted_prevalence - present.mean())
    return replace(
        metrics,
        **{name: float(getattr(counts, name)) for name in names},
        omission=float(1 - counts.sensitivity),
        prevalence_match=1 - abs(error),
        prevalence_error=error,
    )


def agreement(present: Flags, scores: np.ndarray, relative: bool = False) -> Metrics:
    """Correlation, Boyce index and, unless the scores are only `relative`, calibration."""
    scores = scores.astype(np.float64)
    metrics = Metrics(
        correlation=float(np.corrcoef(present, scores)[0, 1]) if np.ptp(scores) else np.nan,
        boyce=boyce_index(scores[present], scores),
    )
    if relative or scores.min() < 0 or scores.max() > 1:
        return metrics
    null = log_loss(present, logits(np.full(len(scores), present.mean()))).sum()
    line = miller(present, scores)
    return replace(
        metrics,
        brier=float(np.mean((scores - present) ** 2)),
        deviance_explained=float(1 - log_loss(present, logits(scores)).sum() / null),
        calibration_intercept=line.intercept,
        calibration_slope=line.slope,
        calibration_p=line.p,
    )


def metrics_at(present: Flags, scores: np.ndarray, threshold: float) -> Metrics:
    """Every metric of the rows that have a score."""
    present, scores = present[~np.isnan(scores)], scores[~np.isnan(scores)]
    if not has_both_classes(present):
        return Metrics()
    metrics = discrimination(present, scores, threshold)
    return replace(metrics, **agreement(present, scores).defined())


def best_threshold(present: Flags, scores: np.ndarray) -> float:
    """The cut of highest TSS among the rows that have a score, if they hold both classes."""
    scored = ~np.isnan(scores)
    if not has_both_classes(present[scored]):
        return np.nan
    return choose_threshold(ScoredRows(present[scored], scores[scored]), HIGHEST_TSS)
