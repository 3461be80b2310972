"""Which variables a model's scores rest on, and which move them. Nothing is refitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import as_columns
from sdm_engine.maps.pooling import Pool
from sdm_engine.models.model import Model
from sdm_engine.projection.forecast import joined_stacks
from sdm_engine.raster.stack import Stack

_MOST_ROWS = 500


class Driver(NamedTuple):
    """A variable's mean change at the presences, and what that alone does to their mean score."""

    name: str
    change: float
    effect: float


def reliance_of(model: Model) -> dict[str, float]:
    """Each variable's share of the squared change in scores when it alone is shuffled.

    This is permutation importance (Breiman 2001), on the final model's scores instead of its skill.
    The largest comes first. There are none if the scores never change.
    """
    sample, rng = model.sample, seeds.generator(0, "reliance")
    if not len(sample):
        return {}
    classes = (np.flatnonzero(sample.present == kind) for kind in (True, False))
    groups = [np.arange(len(sample))] if sample.is_quantity else classes
    rows = np.concatenate([rng.permutation(group)[:_MOST_ROWS] for group in groups])
    columns, order = sample.columns[:, rows], rng.permutation(len(rows))
    scores, changes = model.scores(columns).astype(float), {}
    for index, name in enumerate(sample.names):
        shuffled = columns.copy()
        shuffled[index] = columns[index, order]
        changes[name] = float(np.mean((model.scores(shuffled) - scores) ** 2))
    total, ranked = sum(changes.values()), sorted(changes.items(), key=lambda item: -item[1])
    return {name: change / total for name, change in ranked} if 0 < total < np.inf else {}


def change_drivers(
    model: Model, climates: Sequence[tuple[Stack, Stack, Pool]], clamp: bool, progress: Progress
) -> list[Driver]:
    """Move one variable at a time from baseline to future, and average over the `climates`.

    The variable that lowers the scores most comes first. A class has a `change` of NaN.
    """
    sample = model.sample
    if sample.points is None or not sample.has_range:
        return []
    rows = seeds.generator(0, "drivers").permutation(np.flatnonzero(sample.present))[:_MOST_ROWS]
    points, results = sample.points.take(rows), []
    for before, after, pool in climates:
        values = as_columns(joined_stacks([before, after]).at(points, progress))
        now, later = np.split(as_columns(values.T[~np.isnan(values).any(axis=0)]), 2)
        if not now.size:
            continue
        moved = np.eye(len(now) + 1, len(now), dtype=bool)[:, :, None]  # the last moves none
        *scores, unmoved = (
            pool.combine(model.member_scores(np.where(which, later, now), clamp)).mean()
            for which in moved
        )
        changes = np.where(sample.categorical, np.nan, (later - now).mean(axis=1))
        results.append([changes, np.array(scores) - unmoved])
    if not results:
        return []
    drivers = map(Driver, sample.names, *np.mean(results, axis=0).tolist())
    return sorted(drivers, key=lambda driver: driver.effect)
