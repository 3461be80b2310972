"""Whether a model's AUC beats that of records placed at random.

After Raes & ter Steege (2007) and Bohl et al. (2019). Null records come from the background and
the records together, which makes each a permutation test, with a P value that needs no assumption
about the shape of the null distribution.
"""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.retesting import Retester
from sdm_engine.models.model import Model

_LEAST_SCORED = 0.8


@dataclass(frozen=True)
class NullOptions(Options):
    null: str = option(
        "random",
        "Null models are tested on",
        "random: their own random records, in every fold (Raes & ter Steege); withheld: the real "
        "records of the first fold (Bohl et al.), which is quicker and harder to beat.",
        choices=("random", "withheld"),
    )
    replicates: int = option(
        99, "Null models", "P cannot be below 1 / (this + 1).", low=19, high=9999
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class NullTest:
    """The real records' held-out AUC, and those of the null models."""

    design: str
    auc: float
    nulls: Floats

    __repr__ = short_repr

    @property
    def p(self) -> float:
        """The one-sided P value. The real records count as one draw (Phipson & Smyth 2010)."""
        return float(1 + (self.nulls >= self.auc - 1e-12).sum()) / (1 + len(self.nulls))

    @property
    def null_mean(self) -> float:
        return float(self.nulls.mean())

    @property
    def null_95(self) -> float:
        return float(np.quantile(self.nulls, 0.95, method="weibull"))

    @property
    def effect_size(self) -> float:
        """The lead over the nulls' mean, in their standard deviations."""
        sd = float(self.nulls.std(ddof=1))
        return (self.auc - self.null_mean) / sd if sd else np.nan

    @property
    def columns(self) -> dict[str, list[str] | list[float]]:
        return {
            "records": ["real", *["null"] * len(self.nulls)],
            "auc": [self.auc, *self.nulls.tolist()],
        }

    @property
    def verdict(self) -> str:
        beats = "beats" if self.p <= 0.05 else "does not beat"
        return (
            f"The AUC of {self.auc:.3f} {beats} chance (P = {self.p:.3g}): {len(self.nulls)} null "
            f"models average {self.null_mean:.3f}, and 95% are below {self.null_95:.3f}."
        )


def null_test(model: Model, options: NullOptions, progress: Progress) -> NullTest:
    """Test the AUC against null models, each with its own selection, tuning and folds."""
    tester = Retester.of(model, progress)
    sample = model.sample
    if sample.is_quantity:
        raise InputError(
            f"Null models move presences, and the response is of the type "
            f"'{sample.response_type}'; judge this model by its held-out share explained."
        )
    description, splits = tester.design(sample, seeds.generator(tester.refitter.seed, "folds"))
    rows = np.arange(len(sample))
    if options.null == "withheld":
        # Real folds train each other and null ones do not, so a mean over folds would make P small.
        splits = [s for s in splits if sample.take(s.test).has_range][:1] or splits[:1]
        rows = splits[0].train
        description = f"the first fold of {description}"

    def work(number: int) -> float:
        purpose = "null", options.seed, number
        if not number:
            return tester.score(sample, splits, *purpose)
        rng = seeds.generator(options.seed, *purpose)
        moved = _permuted(sample, rows, rng)
        try:
            folds = splits if options.null == "withheld" else tester.design(moved, rng).splits
        except InputError:  # no blocks hold both classes
            return np.nan
        return tester.score(moved, folds, *purpose)

    with in_parallel(work, range(options.replicates + 1), progress, options.threads) as results:
        real, *others = results
    nulls = np.array([score for score in others if not np.isnan(score)])
    if np.isnan(real):
        raise FitError(f"The model has no AUC on {description}; add records.")
    message = f"Only {len(nulls)} of the {options.replicates} null models could be tested"
    if len(nulls) < _LEAST_SCORED * options.replicates:
        raise FitError(f"{message}; add records or use a simpler model.")
    if len(nulls) < options.replicates:
        progress.warn(f"{message}.")
    return NullTest(description, real, nulls)


def _permuted(sample: Sample, rows: Integers, rng: np.random.Generator) -> Sample:
    """Reassign the sites of these rows at random. A presence lands in proportion to area."""
    present = sample.present
    areas = np.where(present, sample.weights[~present].mean(), sample.weights)
    records, others = rows[present[rows]], rows[~present[rows]]
    sites = np.arange(len(sample))
    sites[records] = rng.choice(rows, len(records), False, areas[rows] / areas[rows].sum())
    sites[others] = rng.permutation(np.setdiff1d(rows, sites[records]))
    return replace(
        sample.take(sites),
        response=sample.response,
        weights=np.where(present, sample.weights, areas[sites]),
        groups=sample.groups,
    )
