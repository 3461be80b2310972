"""A model's scores on held-out or independent rows, and what they amount to in words."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.reprs import repr_of
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import CONTINUOUS, PRESENCE, Dropped
from sdm_engine.evaluation.boyce import boyce_curve
from sdm_engine.evaluation.calibration import reliability
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.metrics import Metrics, metrics_at
from sdm_engine.evaluation.quantities import Errors, errors_of
from sdm_engine.evaluation.thresholds import HIGHEST_TSS, choose_threshold
from sdm_engine.models.model import Model
from sdm_engine.predictors.additive import Additive

if TYPE_CHECKING:
    import pandas as pd

_FEW_RECORDS = 15
_ROWS_PER_DEGREE = 10
# For AUC after Swets (1988); for kappa, and so for TSS, after Landis & Koch (1977).
_AUC_BANDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "poor"), (-1, "a fail"))
_KAPPA_BANDS = (
    (0.805, "almost perfect"),
    (0.605, "substantial"),
    (0.405, "moderate"),
    (0.205, "fair"),
    (-2, "a fail"),
)


@dataclass(frozen=True, eq=False)
class Assessment:
    """Scores and metrics on some rows, keyed as in `Model.labelled`. Quantities have `errors`."""

    data: str
    description: str
    observed: Floats
    scores: dict[str, Singles]
    metrics: dict[str, Metrics]
    errors: dict[str, Errors]
    thresholds: dict[str, float]
    background: bool
    dropped: tuple[Dropped, ...] = ()
    relative: bool = False

    def __repr__(self) -> str:
        parts = {"data": self.data, "presences": self.presences, "others": self.others}
        scores = self.overall_errors if self.errors else self.overall
        return repr_of(self, parts | {k: x for k, x in asdict(scores).items() if x == x})

    @property
    def presences(self) -> int:
        return int((self.observed > 0).sum())

    @property
    def others(self) -> int:
        return len(self.observed) - self.presences

    @property
    def overall(self) -> Metrics:
        return next(iter(self.metrics.values()))

    @property
    def overall_errors(self) -> Errors:
        return next(iter(self.errors.values()), Errors())

    @property
    def sweeps(self) -> dict[str, Sweep]:
        present = self.observed > 0
        return {
            label: Sweep.of(present[~np.isnan(row)], row[~np.isnan(row)])
            for label, row in self.scores.items()
        }

    @property
    def own_scores(self) -> Singles:
        """The scores of the model itself, as opposed to its members'."""
        return next(iter(self.scores.values()))

    @property
    def _scored(self) -> tuple[Flags, Singles]:
        known = ~np.isnan(self.own_scores)
        return self.observed[known] > 0, self.own_scores[known]

    @property
    def reliability(self) -> dict[str, Floats]:
        return reliability(*self._scored)

    @property
    def boyce_curve(self) -> tuple[Floats, Floats]:
        present, scores = self._scored
        return boyce_curve(scores[present], scores)

    @property
    def undefined(self) -> dict[str, list[str]]:
        """Each reason why the model lacks some metrics, with those metrics."""
        by_reason: dict[str, list[str]] = {}
        reasons = self.overall.undefined(*self._scored, self.background or self.relative)
        for name, reason in ({} if self.errors else reasons).items():
            by_reason.setdefault(reason, []).append(name)
        return by_reason

    def rows(self) -> list[dict[str, Any]]:
        counts = {"presences": self.presences, "others": self.others}
        return [
            {"model": label, "data": self.data, **asdict(metrics)}
            | dict(zip(("auc_low", "auc_high"), metrics.auc_interval, strict=True))
            | (asdict(self.errors[label]) if self.errors else {})
            | {"threshold": self.thresholds[label], **counts}
            for label, metrics in self.metrics.items()
        ]

    def summary(self, label: str) -> str:
        """The headline scores that are defined."""
        metrics, errors = self.metrics[label], self.errors.get(label, Errors())
        shown = {
            "correlation": errors.correlation,
            "RMSE": errors.rmse,
            "share explained": errors.explained,
            "AUC": metrics.auc,
            "TSS": metrics.tss,
            "kappa": metrics.kappa,
        }
        return ", ".join(f"{k} {v:.3f}" for k, v in shown.items() if not np.isnan(v)) or "no scores"


def held_out_assessment(model: Model) -> Assessment:
    held, sample = model.held_out, model.sample
    return Assessment(
        data=held.kind,
        description=held.design,
        observed=sample.response[held.rows[held.tested]],
        scores=model.labelled(held.members[:, held.tested], held.consensus[held.tested]),
        metrics=model.all_metrics,
        errors=model.all_errors if sample.is_quantity else {},
        thresholds=member_thresholds(model),
        background=sample.background,
    )


def independent_assessment(
    model: Model, columns: Singles, observed: Floats, description: str, background: bool
) -> Assessment:
    """Score rows that the model has not seen, at the thresholds that it already has."""
    members = model.member_scores(columns)
    scores = model.labelled(members, model.combined(members))
    kind = model.sample.response_type
    test = assessment_of(observed, scores, member_thresholds(model), description, kind, background)
    if not model.sample.background:
        return test
    # Relative suitability does not claim to be a probability.
    metrics = {label: item.against_background() for label, item in test.metrics.items()}
    return replace(test, metrics=metrics, relative=True)


def assessment_of(
    observed: Floats,
    scores: dict[str, Singles],
    thresholds: dict[str, float],
    description: str,
    response_type: str,
    background: bool,
) -> Assessment:
    """Assess any scores against independent observations."""
    present = (observed > 0) & (response_type != CONTINUOUS)
    metrics = {label: metrics_at(present, row, thresholds[label]) for label, row in scores.items()}
    if background or response_type != PRESENCE:
        metrics = {label: item.against_background() for label, item in metrics.items()}
    errors = {}
    if response_type != PRESENCE:
        errors = {label: errors_of(observed, row, response_type) for label, row in scores.items()}
    return Assessment(
        "independent", description, observed, scores, metrics, errors, thresholds, background
    )


def member_thresholds(model: Model) -> dict[str, float]:
    """The model's threshold and each member's of highest TSS, keyed as in `Model.labelled`."""
    members = range(len(model.members)) if len(model.members) > 1 else ()
    has_range = model.sample.has_range
    cuts = [
        choose_threshold(model.evidence(index), HIGHEST_TSS) if has_range else np.nan
        for index in members
    ]
    return dict(zip(model.all_metrics, [model.threshold, *cuts], strict=True))


def skill_word(metric: str, value: float) -> str:
    """The usual word for an AUC, a TSS or a kappa."""
    bands = _AUC_BANDS if metric == "AUC" else _KAPPA_BANDS
    return next((word for least, word in bands if value >= least), "undefined")


def cautions(model: Model) -> list[str]:
    """List the reasons to distrust a model, in sentences."""
    sample, auc = model.sample, model.metrics.auc
    notes = list(model.training.cautions)
    if 0 < sample.n_informative < _FEW_RECORDS:
        what = sample.informative_rows
        notes.append(
            f"This model is weak: it rests on only {sample.n_informative} {what}. Its scores are "
            "very uncertain, and its map shows places like the known sites rather than a range."
        )
    if sample.is_quantity:
        if model.errors.explained <= 0:
            notes.append("On held-out rows the model does no better than their mean.")
    elif np.isnan(auc) and len(sample):
        notes.append("No held-out score could be computed, so the model is untested.")
    elif auc < 0.7:
        notes.append(f"A held-out AUC of {auc:.2f} is low; treat maps and forecasts with caution.")
    if model.held_out.kind == "resubstitution":
        notes.append("The scores are from the training rows, so they are too high; use folds.")
    flexible = not all(isinstance(member.predictor, Additive) for member in model.members)
    if model.held_out.kind == "optimism-corrected" and flexible:
        notes.append(
            "The bootstrap's correction is too small for trees and other flexible members."
        )
    # Nobody reads the coefficients of the members that we choose for presences alone.
    if len(model.members) == 1 or not sample.background:
        notes += _rule_of_ten_cautions(model)
    notes += [f"{item.label} is not in the ensemble. {item.reason}" for item in model.failures]
    return notes + [f"{member.label}: {note}" for member in model.members for note in member.notes]


def _rule_of_ten_cautions(model: Model) -> Iterator[str]:
    """Warn of members with under ten informative rows for each degree of freedom (Harrell 2001)."""
    sample = model.sample
    for member in model.members:
        if member.degrees_of_freedom * _ROWS_PER_DEGREE > sample.n_informative:
            yield (
                f"{member.label} has {member.degrees_of_freedom:.3g} degrees of freedom, and "
                f"{sample.n_informative:,} {sample.informative_rows} support about "
                f"{sample.n_informative // _ROWS_PER_DEGREE} by the rule of ten; its coefficients "
                "are unreliable, so use fewer terms if you mean to interpret them."
            )


def score_table(assessments: Sequence[Assessment]) -> "pd.DataFrame":
    """A table with a row for each model and kind of data."""
    return frame_of_table([row for item in assessments for row in item.rows()])
