"""Confidence limits of a model's scores. They cover sampling error only."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import TUNING_TITLE
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.refitting import Refit, Refitter
from sdm_engine.models.model import Model
from sdm_engine.numerics.links import INVERSE_LINKS
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.blend import Blend
from sdm_engine.predictors.predictor import Predictor
from sdm_engine.predictors.rotated import Rotated
from sdm_engine.projection.projector import CHUNK_ROWS

_BATCH_BYTES = 256 * 2**20
_SORTED_AT_ONCE = 64
_MOST_FAILED = 0.2


@dataclass(frozen=True)
class ConfidenceOptions(Options):
    level: float = option(
        0.95, "Confidence level", "Of the two-sided interval.", low=0.5, high=0.999
    )
    method: str = option(
        "auto",
        "Method",
        "link: from the standard errors of a GLM, a GAM or candidate models; bootstrap: refit the "
        "model to resamples of its rows; auto: link where its standard errors hold, which is not "
        "against background or after selection or tuning.",
        choices=("auto", "link", "bootstrap"),
    )
    resamples: int = option(
        200,
        "Bootstrap resamples",
        "Each takes as long as one fit and one map.",
        low=20,
        high=5000,
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class Intervals(ABC):
    model: Model
    level: float

    @property
    @abstractmethod
    def description(self) -> str:
        """How the limits are found, to follow "limits from"."""

    @abstractmethod
    def limits(self, columns: Singles, clamp: bool = True) -> Singles:
        """Lower and upper limits (2, rows) for finite values (the model's variables, rows)."""

    def widened_to_score(self, limits: np.ndarray, columns: Singles, clamp: bool) -> Singles:
        """Widen limits to hold the model's own score, so that they never contradict its map."""
        score = self.model.scores(columns, clamp)
        ends = np.minimum(limits[0], score), np.maximum(limits[1], score)
        return np.stack(ends).astype(np.float32)


@dataclass(frozen=True, eq=False)
class LinkIntervals(Intervals):
    """Limits that are symmetric on the link scale, so that scores' limits stay in range."""

    link: str

    @property
    def description(self) -> str:
        kind = "nominal standard errors" if self.model.sample.background else "standard errors"
        return f"{kind} on the {self.link} scale"

    def link_and_error(self, columns: Singles, clamp: bool = True) -> tuple[Floats, Floats]:
        """Each row's score on the link scale, and its standard error."""
        member = self.model.members[0]
        columns = np.ascontiguousarray(columns[member.variables], np.float32)
        if not clamp:
            return _link_and_error(member.predictor.unclamped(), columns)
        clamped = np.clip(columns, member.low[:, None], member.high[:, None])
        return _link_and_error(member.predictor, clamped)

    def limits(self, columns: Singles, clamp: bool = True) -> Singles:
        from scipy.special import ndtri, stdtrit

        share = (1 + self.level) / 2
        residual_df = len(self.model.sample) - self.model.members[0].degrees_of_freedom - 1
        # A measurement's variance is itself estimated.
        quantile = stdtrit(max(residual_df, 1), share) if self.link == "identity" else ndtri(share)
        centre, error = self.link_and_error(columns, clamp)
        ends = np.stack([centre - quantile * error, centre + quantile * error])
        return self.widened_to_score(INVERSE_LINKS[self.link](ends), columns, clamp)


def _link_and_error(predictor: Predictor, columns: Singles) -> tuple[Floats, Floats]:
    """The link and its error; of candidates, unconditional (Burnham & Anderson 2004, eq. 4)."""
    if isinstance(predictor, Rotated):
        return _link_and_error(predictor.inner, predictor.inputs(columns))
    if isinstance(predictor, Additive):
        return predictor.linear(columns), predictor.standard_errors(columns)
    if not isinstance(predictor, Blend):
        raise TypeError(f"A {type(predictor).__name__} has no standard errors.")
    mean, squares = np.zeros((2, columns.shape[1]))
    total = 0.0
    for part in predictor.parts:
        link, error = _link_and_error(part.predictor, columns[part.variables])
        total += part.weight
        gap = link - mean
        mean += gap * (part.weight / total)
        squares += part.weight * (error**2 + gap * (link - mean))
    return mean, np.sqrt(squares / total)


def _link_of(predictor: Predictor) -> str | None:
    """The link's name, or None without standard errors (or with ones that omit cutpoints)."""
    if isinstance(predictor, Rotated):
        return _link_of(predictor.inner)
    if isinstance(predictor, Blend) and predictor.rivals:
        links = {_link_of(part.predictor) for part in predictor.parts}
        return links.pop() if len(links) == 1 else None
    if isinstance(predictor, Additive) and predictor.covariance.size and not predictor.classes.size:
        return predictor.link
    return None


@dataclass(frozen=True, eq=False)
class Batch:
    """As many refits as fit in memory. `count` includes those of earlier batches."""

    refits: Sequence[Refit]
    count: int
    last: bool
    progress: Progress


@dataclass(frozen=True, eq=False)
class BootstrapIntervals(Intervals):
    """Percentiles of refits to resampled rows (Efron & Tibshirani 1993, chapter 13).

    Only the tails of each row's scores are kept. Refits that fit in memory together are made once;
    larger ones are made again by each call of `limits`, so ask for all the rows at once.
    """

    options: ConfidenceOptions
    refitter: Refitter
    progress: Progress
    _only_batch: list[Batch] = field(default_factory=list)

    @property
    def description(self) -> str:
        return f"{self.options.resamples} bootstrap resamples"

    def limits(self, columns: Singles, clamp: bool = True) -> Singles:
        chunks = np.array_split(columns, columns.shape[1] // CHUNK_ROWS + 1, axis=1)
        tails: list[Singles | None] = [None] * len(chunks)
        limits = []
        for batch in self.batches():
            for index, chunk in enumerate(chunks):
                merged = self.tails(batch, chunk, tails[index], clamp)
                tails[index] = None if batch.last else merged
                if batch.last:
                    limits.append(self.limits_of(batch, merged, chunk, clamp))
                batch.progress.update((index + 1) / len(chunks))
            del batch
        return np.hstack(limits)

    def batches(self) -> Iterator[Batch]:
        """Yield the refits in batches. To bound memory, drop each before asking for the next."""
        if self._only_batch:
            yield self._only_batch[0]
            return
        total = self.options.resamples
        count = 0
        size = max(_BATCH_BYTES // _bytes_of(self.model.members), 1)
        for first in range(0, total, size):
            numbers = range(first, min(first + size, total))
            step = self.progress.part(first / total, numbers.stop / total)
            with in_parallel(self._refit, numbers, step.part(0, 0.5), self.options.threads) as done:
                refits = [refit for refit in done if refit.members]
            count += len(refits)
            self._check_failures(numbers.stop - count, numbers.stop == total)
            if size >= total:
                self._only_batch.append(Batch(refits, count, True, step.part(0.5, 1)))
            yield Batch(refits, count, numbers.stop == total, step.part(0.5, 1))
            del refits

    def _refit(self, number: int) -> Refit:
        seed = self.options.seed
        sample = resample(self.model.sample, seeds.generator(seed, "resample", number))
        return self.refitter.fit(sample, "resample", seed, number)

    def _check_failures(self, failed: int, finished: bool) -> None:
        message = f"The model could not be fitted to {failed} of {self.options.resamples} resamples"
        if failed > _MOST_FAILED * self.options.resamples:
            raise FitError(f"{message}; add records or use a simpler model.")
        if failed and finished:
            self.progress.warn(f"{message}, so the limits may be too narrow.")

    def tails(self, batch: Batch, columns: Singles, before: Singles | None, clamp: bool) -> Singles:
        """Each row's lowest and highest scores in order (rows, kept), with those from `before`."""
        kept = int(_rank(self.options.resamples, self.level)) + 1
        tails = np.empty((columns.shape[1], 0), np.float32) if before is None else before
        for first in range(0, len(batch.refits), _SORTED_AT_ONCE):
            scores = []
            for refit in batch.refits[first : first + _SORTED_AT_ONCE]:
                self.progress.check()
                scores.append(refit.predict(columns, clamp))
            tails = np.sort(np.hstack([tails, np.stack(scores).T]), axis=1)
            if tails.shape[1] > 2 * kept:
                tails = np.hstack([tails[:, :kept], tails[:, -kept:]])
        return tails

    def limits_of(self, last: Batch, tails: Singles, columns: Singles, clamp: bool) -> Singles:
        rank, share = divmod(max(_rank(last.count, self.level), 1), 1)
        ends = np.stack(
            [
                (1 - share) * side[:, int(rank) - 1] + share * side[:, int(rank)]
                for side in (tails, tails[:, ::-1])
            ]
        )
        # NaN sorts last: a row that any refit cannot score has no limits.
        ends[:, np.isnan(tails[:, -1])] = np.nan
        return self.widened_to_score(ends, columns, clamp)


def _rank(count: int, level: float) -> float:
    """The rank of the lower limit among sorted scores, counted from 1."""
    return round((count + 1) * (1 - level) / 2, 9)


def _bytes_of(item: object) -> int:
    if is_dataclass(item):
        return 400 + sum(_bytes_of(getattr(item, part.name)) for part in fields(item))
    return sum(map(_bytes_of, item)) if isinstance(item, tuple) else getattr(item, "nbytes", 32)


def resample(sample: Sample, rng: np.random.Generator, share: float = 1.0) -> Sample:
    """Draw rows with replacement. `share` scales the number of records, but not of background.

    Presences and absences are drawn together, because their ratio is itself an estimate.
    """
    records = sample.present if sample.background else np.ones(len(sample), bool)
    drawn = [
        rng.choice(np.flatnonzero(rows), max(round(rows.sum() * part), 1))
        for rows, part in ((records, share), (~records, 1))
        if rows.any()
    ]
    return sample.take(np.sort(np.concatenate(drawn)))


def link_intervals(model: Model, level: float = 0.95) -> LinkIntervals | None:
    """Limits that need no refit, or None if the model has no standard errors."""
    member, *others = model.members
    link = None if others or member.calibration else _link_of(member.predictor)
    return LinkIntervals(model, level, link) if link else None


def intervals_of(
    model: Model, options: ConfidenceOptions | None = None, progress: Progress = DEFAULT_PROGRESS
) -> Intervals:
    """Choose how the model's limits are found. No refit is made until they are asked for."""
    options = options or ConfidenceOptions()
    by_link = link_intervals(model, options.level)
    reason = _why_nominal(model)
    if options.method == "link":
        if by_link is None:
            raise InputError(
                "Only a single GLM or GAM or an average of candidates, with no lasso or ordered "
                "classes, has standard errors; use the method 'bootstrap'."
            )
        if reason:
            progress.warn(f"The standard errors are only nominal {reason}; prefer the bootstrap.")
        return by_link
    if options.method == "auto" and by_link and not reason:
        return by_link
    if _rank(options.resamples, options.level) < 1:
        least = math.ceil(round(2 / (1 - options.level), 6)) - 1
        raise InputError(
            f"{options.resamples} resamples are too few for the level {options.level:g}; use at "
            f"least {least}."
        )
    refitter = Refitter.of(model, progress, testing=False)
    return BootstrapIntervals(model, options.level, options, refitter, progress)


def _why_nominal(model: Model) -> str:
    """Why the first member's standard errors do not hold, or "" if they do."""
    member = model.members[0]
    if model.sample.background:
        return "against weighted background"
    selected = member.settings.get("selection", "none") != "none"
    if selected or member.settings.get("smoothness") == "bruto":
        return "after selection"
    return "after tuning" if any(item.title == TUNING_TITLE for item in member.findings) else ""
