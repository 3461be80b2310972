"""One fitted algorithm, and the only path from values to its scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm, Finding, Fit
from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.base.reprs import short_repr
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.calibration import Calibration, calibrate
from sdm_engine.predictors.blend import scores_of
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits

_CALIBRATION_FOLDS = 5
_OVERFITTING_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Member:
    """A predictor on some of a model's variables, which are clamped between `low` and `high`.

    `calibration` puts its score on the scale that members share; `raw_scale` names the score
    without it. `unstorable` is its algorithm, if that is code which no model file can hold.
    """

    label: str
    algorithm: str
    settings: dict[str, Value]
    predictor: Predictor
    variables: Integers
    low: Singles
    high: Singles
    calibration: Calibration | None
    raw_scale: str
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]
    degrees_of_freedom: float = 0.0
    replicate: int = 1
    unstorable: Algorithm | None = field(default=None, metadata={"stored": False})

    __repr__ = short_repr

    def predict(self, columns: Singles, clamp: bool = True, raw: bool = False) -> Singles:
        """Scores for finite values (the model's variables, rows)."""
        columns = np.ascontiguousarray(columns[self.variables], np.float32)
        predictor = self.predictor if clamp else self.predictor.unclamped()
        if clamp:
            np.clip(columns, self.low[:, None], self.high[:, None], out=columns)
        return scores_of(predictor, None if raw else self.calibration, columns).astype(np.float32)

    def with_note(self, note: str) -> "Member":
        return replace(self, notes=(*self.notes, note))

    def check(self, n_variables: int) -> None:
        require(self.variables.ndim == 1 and self.variables.size > 0, "variables of a member")
        require(all_within(self.variables, n_variables), "variables of a member")
        require(self.low.shape == self.high.shape == self.variables.shape, "clamping limits")
        require((self.low <= self.high).all(), "clamping limits")
        if self.calibration is not None:
            require(all_finite(self.calibration.intercept, self.calibration.slope), "calibration")
        self.predictor.check(len(self.variables))


def given_member(
    name: str,
    predictor: Predictor,
    n_variables: int,
    scale: str,
    settings: Mapping[str, Value],
    findings: Sequence[Finding] = (),
) -> Member:
    """A member that was not fitted. It uses every variable of its model, and is not clamped."""
    limit = np.full(n_variables, np.inf, np.float32)
    return Member(
        label=name,
        algorithm=name,
        settings=dict(settings),
        predictor=predictor,
        variables=np.arange(n_variables, dtype=np.int64),
        low=-limit,
        high=limit,
        calibration=None,
        raw_scale=scale,
        notes=(),
        findings=tuple(findings),
    )


def on_own_scale(members: Sequence[Member]) -> bool:
    """Whether these are one member, whose scores are on its algorithm's own scale."""
    return len(members) == 1 and members[0].calibration is None and bool(members[0].raw_scale)


def next_label(counts: Counter[str], name: str) -> str:
    """Count one more member of an algorithm, and label it: `rf`, then `rf_2` and so on."""
    counts[name] += 1
    return name if counts[name] == 1 else f"{name}_{counts[name]}"


def fit_member(
    algorithm: Algorithm, label: str, sample: Sample, calibrated: bool, rng: np.random.Generator
) -> Member:
    """Fit to the variables that the algorithm can use, and calibrate it if asked and needed."""
    fit = checked_fit(algorithm, sample, rng)
    member = member_of_fit(algorithm, label, sample, fit)
    if algorithm.calibrated or not calibrated or sample.is_quantity:
        return member
    used = sample.select(member.variables)
    scores = np.array(fit.predictor.linear(used.columns))
    if algorithm.memorises and sample.n_presences > 1:
        presences = rng.permutation(np.flatnonzero(sample.present))
        parts = np.array_split(presences, min(_CALIBRATION_FOLDS, len(presences)))
        _hold_out(algorithm, used, parts, scores, rng)
    elif algorithm.overfits:
        splits = make_splits(used, FoldOptions("random", _OVERFITTING_FOLDS), rng).splits
        _hold_out(algorithm, used, [split.test for split in splits], scores, rng)
    return replace(member, calibration=calibrate(sample.present, scores, sample.fit_weights))


def checked_fit(algorithm: Algorithm, sample: Sample, rng: np.random.Generator) -> Fit:
    """Fit to the sample's `usable_variables`, or raise a `FitError`."""
    variables = usable_variables(algorithm, sample)
    try:
        fit = algorithm.fit(sample.select(variables), rng)
        fit.predictor.check(len(variables))
    except (np.linalg.LinAlgError, InputError) as error:
        raise FitError(str(error)) from error
    return fit


def usable_variables(algorithm: Algorithm, sample: Sample) -> Integers:
    if len(np.unique(sample.response)) < 2:
        raise FitError("The response does not vary; add records.")
    accepted = algorithm.accepts_categorical | ~sample.categorical
    variables = np.flatnonzero(varying(sample) & accepted)
    if not variables.size:
        refused = _refused_classes(algorithm, sample)
        cause = f"it cannot use classes ({refused})" if refused else "no variable varies"
        raise FitError(f"Nothing is left to fit, because {cause}; add a continuous variable.")
    return variables


def _refused_classes(algorithm: Algorithm, sample: Sample) -> str:
    return listing(compress(sample.names, sample.categorical & (not algorithm.accepts_categorical)))


def member_of_fit(algorithm: Algorithm, label: str, sample: Sample, fit: Fit) -> Member:
    """The uncalibrated member for a fit to the sample's `usable_variables`."""
    variables = usable_variables(algorithm, sample)
    columns = sample.columns[variables]
    unclamped = sample.categorical[variables] | (not algorithm.clamped)
    refused = _refused_classes(algorithm, sample)
    notes = (f"It cannot use classes, so it left out {refused}.",) if refused else ()
    return Member(
        label=label,
        algorithm=algorithm.name,
        settings=algorithm.setting_values(),
        predictor=fit.predictor,
        variables=variables,
        low=np.where(unclamped, np.float32(-np.inf), columns.min(axis=1)),
        high=np.where(unclamped, np.float32(np.inf), columns.max(axis=1)),
        calibration=None,
        raw_scale=fit.scale,
        notes=notes + fit.notes,
        findings=fit.findings,
        degrees_of_freedom=float(fit.degrees_of_freedom),
        unstorable=None if algorithm.storable else algorithm,
    )


def varying(sample: Sample) -> np.ndarray:
    return sample.columns.min(axis=1) < sample.columns.max(axis=1)


def _hold_out(
    algorithm: Algorithm,
    sample: Sample,
    parts: Sequence[Integers],
    scores: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Replace the scores of each part's rows by those of a fit that did not see them."""
    for part in parts:
        rest = sample.take(np.delete(np.arange(len(sample)), part))
        if varying(rest).all():
            with suppress(FitError):
                predictor = algorithm.fit(rest, rng).predictor
                scores[part] = predictor.linear(sample.take(part).columns)
