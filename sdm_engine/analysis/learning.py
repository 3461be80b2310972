"""Learning curves: how a model's skill and precision grow with its records."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from sdm_engine.analysis.intervals import resample
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.retesting import Retester
from sdm_engine.models.model import Model
from sdm_engine.prepare.folds.designs import Split

_LEAST_INFORMATIVE = 10
_SMALLEST_SHARE = 1 / 16
_PROBES = 2000


@dataclass(frozen=True)
class LearningOptions(Options):
    sizes: int = option(
        5, "Sample sizes", "From a sixteenth of the records up to all of them.", low=2, high=20
    )
    repeats: int = option(
        10, "Repeats at each size", "Each is one fit for each fold, and one more.", low=3, high=200
    )
    target_error: float = option(
        0.0,
        "Standard error to aim for",
        "In units of the score, such as 0.03. Estimates the records that it takes; 0 skips that.",
        low=0,
        high=1e12,
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """Skill and error by size. `records` counts presences against background, and else rows.

    Each score is of fits to that share of a fold's training rows, of which there are `trained` on
    average. `errors` is the standard error of a score, as a root mean square over the sample.
    """

    measure: str
    design: str
    counted: str
    records: Integers
    trained: Floats
    scores: Floats
    score_sds: Floats
    errors: Floats
    target_error: float

    __repr__ = short_repr

    @property
    def needed(self) -> float:
        """The records for the target error, if four times as many halve it. NaN with no target."""
        if not self.target_error:
            return math.nan
        with np.errstate(over="ignore"):
            return float(np.ceil(self.records[-1] * (self.errors[-1] / self.target_error) ** 2))

    @property
    def columns(self) -> dict[str, np.ndarray]:
        name = self.measure.lower().replace(" ", "_")
        return {
            "records": self.records,
            "standard_error": self.errors,
            "records_in_training": self.trained,
            name: self.scores,
            f"{name}_sd": self.score_sds,
        }


def learning_curve_of(model: Model, options: LearningOptions, progress: Progress) -> LearningCurve:
    """Score subsets of each fold's training rows, and find standard errors from resamples.

    Subsets would understate the error, since near the full size they are all alike.
    """
    tester = Retester.of(model, progress)
    sample = model.sample
    if sample.n_informative < 2 * _LEAST_INFORMATIVE:
        raise InputError(
            f"{sample.n_informative} {sample.informative_rows} are too few for a learning curve; "
            f"it takes at least {2 * _LEAST_INFORMATIVE}."
        )
    design = tester.design(sample, seeds.generator(tester.refitter.seed, "folds"))
    counted = sample.present if sample.background else np.ones(len(sample), bool)
    least = max(_SMALLEST_SHARE, _LEAST_INFORMATIVE / sample.n_informative)
    records = np.unique(np.rint(np.geomspace(least, 1, options.sizes) * counted.sum()))
    shares = records / counted.sum()
    rows = seeds.generator(options.seed, "probes").permutation(len(sample))[:_PROBES]
    probes = sample.take(rows)

    def work(task: tuple[int, int]) -> tuple[float, Singles]:
        purpose = "learning", options.seed, *task
        share = shares[task[0]]
        rng = seeds.generator(options.seed, *purpose)
        splits = [Split(_subset(sample, s.train, share, rng), s.test) for s in design.splits]
        refit = tester.refitter.fit(resample(sample, rng, share), *purpose)
        return tester.score(sample, splits, *purpose), refit.predict(probes.columns)

    tasks = list(product(range(len(shares)), range(options.repeats)))
    with in_parallel(work, tasks, progress, options.threads) as results:
        scores, mapped = zip(*results, strict=True)
    means, variances = _moments(np.reshape(scores, (len(shares), -1)).T)
    at_probes = _moments(np.reshape(mapped, (len(shares), options.repeats, -1)).swapaxes(0, 1))[1]
    if failed := int(np.isnan(scores).sum()):
        progress.warn(f"{failed} of the {len(tasks)} repeats had too few records for a score.")
    return LearningCurve(
        measure=tester.measure,
        design=design.description,
        counted="presences" if sample.background else "sites",
        records=records.astype(np.int64),
        trained=shares * np.mean([counted[split.train].sum() for split in design.splits]),
        scores=means,
        score_sds=np.sqrt(variances),
        errors=np.sqrt(_moments(at_probes.T)[0]),
        target_error=options.target_error,
    )


def _subset(sample: Sample, rows: Integers, share: float, rng: np.random.Generator) -> Integers:
    """Draw a share of each class among the rows, but keep all the background."""
    present, kept = sample.present[rows], []
    for part, size in ((present, share), (~present, 1 if sample.background else share)):
        kept.append(rng.permutation(rows[part])[: max(round(part.sum() * size), 1)])
    return np.sort(np.concatenate(kept))


def _moments(values: np.ndarray) -> tuple[Floats, Floats]:
    """The mean and variance of the defined values along the first axis."""
    count = (~np.isnan(values)).sum(axis=0)
    mean = np.nansum(values, axis=0, dtype=np.float64) / np.where(count, count, np.nan)
    return mean, np.nansum((values - mean) ** 2, axis=0) / np.where(count > 1, count - 1, np.nan)
