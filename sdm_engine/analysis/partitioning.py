"""Sharing out the deviance that a GLM explains among correlated variables, or groups of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.algorithms.regression.estimation import regress
from sdm_engine.algorithms.regression.glm import Glm
from sdm_engine.algorithms.regression.glm_design import TermInputs, independent
from sdm_engine.algorithms.regression.likelihoods import FAMILIES
from sdm_engine.analysis.attribution import shapley_values, subsets
from sdm_engine.analysis.intervals import resample
from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample

if TYPE_CHECKING:
    import pandas as pd

MOST_PARTS = 12
LEAST_RESAMPLES = 39

Groups = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class BootstrapOptions(Options):
    resamples: int = option(
        200,
        "Bootstrap resamples",
        "For 95% limits. 0 leaves them out.",
        low=0,
        high=5000,
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.resamples < LEAST_RESAMPLES:
            raise InputError(
                f"{self.resamples} resamples are too few for 95% limits; use at least "
                f"{LEAST_RESAMPLES}, or 0."
            )

    def limits(
        self, measure: Callable[[Sample], Floats], sample: Sample, size: int, progress: Progress
    ) -> Floats:
        """Percentile limits (2, size) of some figures; NaN if too many resamples have none."""
        for library in Glm.libraries:
            import_module(library)

        def repeat(number: int) -> Floats | None:
            with suppress(FitError):
                return measure(resample(sample, seeds.generator(self.seed, "resample", number)))
            return None

        with in_parallel(repeat, range(self.resamples), progress, self.threads) as results:
            figures = [item for item in results if item is not None]
        if failed := self.resamples - len(figures):
            progress.warn(f"{failed} of the {self.resamples} resamples could not be fitted.")
        if not figures or failed > self.resamples / 5:
            return np.full((2, size), np.nan)
        return np.quantile(figures, [0.025, 0.975], axis=0, method="weibull")


@dataclass(frozen=True)
class PartitionOptions(BootstrapOptions):
    groups: str = option(
        "",
        "Groups of variables",
        "Two or three, such as: climate: bio1, bio12; soil: ph, clay. Leave it empty to compare "
        "single variables only.",
    )
    degree: int = option(
        2, "Degree", "1: straight lines; 2: humps; 3: skewed humps.", low=1, high=3
    )
    adjusted: bool = option(
        False,
        "Adjust for the number of coefficients",
        "Otherwise a larger group, or a variable with many classes, explains more by chance alone.",
    )
    most_fits: int = option(
        20_000,
        "Most regressions for limits",
        "The limits of the hierarchical partition are left out if they need more.",
        low=0,
        high=10_000_000,
        advanced=True,
    )

    def named_groups(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for text in filter(str.strip, self.groups.replace("\n", ";").split(";")):
            label, _, members = (part.strip() for part in text.partition(":"))
            if not (label and names.split_list(members)) or label in groups:
                raise InputError(
                    f"Cannot read the group '{text.strip()[:60]}'; give each its own name and "
                    "some variables, like 'climate: bio1, bio12; soil: ph'."
                )
            groups[label] = names.split_list(members)
        if len(groups) not in (0, 2, 3):
            raise InputError(
                f"The number of groups is {len(groups)}; give two or three, between semicolons."
            )
        return groups


@dataclass(frozen=True, eq=False)
class DevianceShares:
    """Two tables of shares of the null deviance. `variation` is empty without groups."""

    explained: float
    hierarchical: "pd.DataFrame"
    variation: "pd.DataFrame"

    __repr__ = short_repr


def partition_of(sample: Sample, options: PartitionOptions, progress: Progress) -> DevianceShares:
    """Hierarchical (Chevan & Sutherland 1991) and variation partitioning (Borcard et al. 1992)."""
    groups = _group_indices(options.named_groups(), sample)
    used = sorted(i for group in groups.values() for i in group) or range(len(sample.variables))
    parts: Groups = {sample.names[index]: [index] for index in used}
    if len(parts) > MOST_PARTS and groups:
        progress.log(f"With over {MOST_PARTS} variables, the hierarchical partition is of groups.")
        parts = groups
    if not 2 <= len(parts) <= MOST_PARTS:
        raise InputError(
            f"Hierarchical partitioning takes from 2 to {MOST_PARTS} variables, not {len(parts)}; "
            "choose others, or name groups."
        )

    def explained(rows: Sample, among: Groups) -> Floats:
        return explained_by_subsets(rows, among, options.degree, options.adjusted, progress)

    shares = explained(sample, parts)
    shapley, alone = shapley_values(shares), shares[2 ** np.arange(len(parts))]
    limits = np.full((2, len(parts)), np.nan)
    fits = len(shares) * options.resamples
    if fits > options.most_fits:
        progress.warn(
            f"Limits for the hierarchical partition need {fits:,} regressions, so they are left "
            "out; use fewer variables, or allow more regressions."
        )
    else:
        step = progress.part(0.1, 0.8)
        limits = options.limits(
            lambda rows: shapley_values(explained(rows, parts)), sample, len(parts), step
        )
    hierarchical = {
        "variable": np.array(list(parts)),
        "independent": shapley,
        "low": limits[0],
        "high": limits[1],
        "joint": alone - shapley,
        "total": alone,
        "percent_independent": 100 * shapley / (shapley.sum() if shapley.sum() > 0 else np.nan),
    }
    variation = {}
    if groups:
        overlaps = fractions(explained(sample, groups))
        step = progress.part(0.8, 1)
        low, high = options.limits(
            lambda s: fractions(explained(s, groups)), sample, len(overlaps), step
        )
        labels = [_label(np.array(list(groups))[row].tolist()) for row in subsets(len(groups))]
        order = np.roll(np.argsort(subsets(len(groups)).sum(axis=1), kind="stable"), -1)
        table = {"fraction": np.array(labels), "share": overlaps, "low": low, "high": high}
        variation = {name: column[order] for name, column in table.items()}
    return DevianceShares(float(shares[-1]), hierarchical, variation)


def _label(groups: Sequence[str]) -> str:
    if len(groups) > 1:
        return f"shared by {' and '.join(groups)}"
    return f"{groups[0]} alone" if groups else "unexplained"


def _group_indices(groups: Mapping[str, Sequence[str]], sample: Sample) -> Groups:
    indices = {
        label: [names.require(name, sample.names, "the variables") for name in members]
        for label, members in groups.items()
    }
    every = [index for group in indices.values() for index in group]
    for index in every:
        if every.count(index) > 1:
            raise InputError(f"'{sample.names[index]}' is listed twice; put it in one group only.")
    return indices


def explained_by_subsets(
    sample: Sample, parts: Groups, degree: int, adjusted: bool, progress: Progress
) -> Floats:
    """The share of deviance (D²) that each of the `subsets` of the parts explains."""
    inputs = TermInputs(sample)
    owner = {index: place for place, group in enumerate(parts.values()) for index in group}
    terms = [term for term in inputs.polynomial(degree) if term[0].variable in owner]
    design = inputs.design(terms, full_rank=False)[0]
    owners = np.array([owner[column[0].variable] for column in design.columns], np.int64)
    data = sample.response, FAMILIES[sample.response_type], sample.fit_weights
    rows = sample.fit_weights.sum()
    deviances = []
    if rows <= (needed := int(independent(design.matrix).sum()) + 2):
        raise FitError(
            f"{sample.description.capitalize()} cannot support {needed - 1} coefficients; lower "
            "the degree or use fewer variables."
        )
    for subset in subsets(len(parts)):
        progress.check()
        matrix = design.matrix[:, subset[owners]]
        matrix = matrix[:, independent(matrix)]
        residual_df = rows - 1 - matrix.shape[1] if adjusted else 1
        deviances.append(regress(matrix, *data).deviance / residual_df)
    return 1 - np.array(deviances) / deviances[0]


def fractions(explained: Floats) -> Floats:
    """The share that each subset of groups has in common and no other; first, the unexplained."""
    members = subsets(len(explained).bit_length() - 1).astype(int)
    # A set of groups explains every fraction that one of them has a part in.
    overlaps = (members @ members.T > 0)[1:, 1:]
    return np.r_[1 - explained[-1], np.linalg.solve(overlaps.astype(float), explained[1:])]
