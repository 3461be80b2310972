"""Why a place has its score: the variable that limits it, and each variable's contribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.models.model import Model
from sdm_engine.projection.projector import CHUNK_ROWS

MOST_SCORES = 2_000_000_000

Scorer = Callable[[Singles], Singles]


def limiting_variable(score: Scorer, columns: Singles, typical: Singles) -> tuple[Singles, Singles]:
    """The variable whose `typical` value would raise each row's score most (Elith et al. 2010).

    Gives its number counted from 1, or 0 where none would, and the rise. NaN without a score.
    """
    actual = score(columns)
    changed = columns.copy()
    rise = np.where(np.isnan(actual), actual, np.float32(0))
    number = rise.copy()
    for index, value in enumerate(typical):
        changed[index] = value
        gain = score(changed) - actual
        changed[index] = columns[index]
        better = gain > rise
        number[better], rise[better] = index + 1, gain[better]
    return number, rise


def subsets(count: int) -> Flags:
    """Every subset (2^count, count). Member j is in row i if bit j of i is set."""
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1 > 0


def shapley_values(values: Floats) -> Floats:
    """Each member's gain, averaged over all orders of entry, from the values of the `subsets`."""
    count = len(values).bit_length() - 1
    members = subsets(count)
    shares = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    means = []
    for index in range(count):
        lacking = np.flatnonzero(~members[:, index])
        gains = values[lacking + 2**index] - values[lacking]
        means.append(np.sum(shares[members[lacking].sum(axis=1)] * gains))
    return np.array(means)


@dataclass(frozen=True)
class ContributionOptions(Options):
    reference_rows: int = option(
        100,
        "Reference rows",
        "How many of the model's background points, or else of its rows, stand for the average "
        "place.",
        low=1,
        high=2000,
        advanced=True,
    )
    exact_variables: int = option(
        8,
        "Most variables for exact values",
        "With more, orders of the variables are sampled. Each one more doubles the time.",
        low=0,
        high=12,
        advanced=True,
    )
    orders: int = option(
        5,
        "Sampled orders for each reference row",
        "Each is also taken in reverse. Four times as many halve the sampling error.",
        low=1,
        high=50,
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()


def contributions_of(
    model: Model, columns: Singles, options: ContributionOptions, progress: Progress
) -> tuple[Floats, float]:
    """Shapley values (variables, rows), and the mean score from which they add up to a row's own.

    A variable that is left out takes the values of reference rows (Štrumbelj & Kononenko 2014).
    """
    sample = model.sample
    count = len(columns)
    if not len(sample):
        raise InputError(
            "The model was not fitted to records, so it has no average place; choose a fitted one."
        )
    rng = seeds.generator(options.seed, "contributions")
    pool = np.flatnonzero(~(sample.present & sample.background))
    size = min(options.reference_rows, len(pool))
    weights = sample.weights[pool]
    chosen = rng.choice(pool, size, replace=bool(np.ptp(weights)), p=weights / weights.sum())
    reference = sample.columns[:, chosen]
    exact = count <= options.exact_variables
    cost = columns.shape[1] * size * (2**count if exact else 2 * options.orders * (count + 1))
    if cost > MOST_SCORES:
        raise InputError(
            f"{columns.shape[1]:,} points need {cost:,} scores, over the limit of "
            f"{MOST_SCORES:,}; choose fewer points or reference rows."
        )
    # For each order, every variable's turn to take the point's value.
    turns = rng.permuted(np.tile(np.arange(count), (size * options.orders, 1)), axis=1).T
    turns = np.hstack([turns, count - 1 - turns])
    taken = subsets(count)[:, :, None] if exact else turns < np.arange(count + 1)[:, None, None]
    others = reference if exact else np.tile(reference, 2 * options.orders)

    def explain(row: int) -> Floats:
        parts = []
        for part in np.array_split(taken, len(taken) * others.shape[1] // CHUNK_ROWS + 1):
            progress.check()
            mixed = np.where(part, columns[:, row, None], others).transpose(1, 0, 2)
            parts += [model.scores(mixed.reshape(count, -1))] if len(part) else []
        scores = np.concatenate(parts).astype(np.float64).reshape(len(taken), -1)
        if exact:
            return shapley_values(scores.mean(axis=1))
        return np.take_along_axis(np.diff(scores, axis=0), turns, axis=0).mean(axis=1)

    mean = float(model.scores(reference).mean(dtype=np.float64))
    with in_parallel(explain, range(columns.shape[1]), progress, options.threads) as results:
        return np.array(list(results)).reshape(-1, count).T, mean
