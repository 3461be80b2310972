"""Grouping rows that lie together, in space or in climate."""

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.data.geodesy import MEAN_RADIUS_KM, Points
from sdm_engine.data.sample import Sample

_PAIRED_ROWS = 1200
_LAGS = 30


def places_km(points: Points) -> Floats:
    """Positions (rows, 3) whose straight distances are chords. With no CRS, units are metres."""
    return points.in_space() * (1e-3 if points.crs is None else MEAN_RADIUS_KM)


def equal_blocks(places: Floats, balanced: Flags, count: int) -> Integers:
    """Halve the records across their longest axis, again and again. Other rows go by location."""
    folds = np.zeros(len(places), np.int64)
    records = places[balanced]
    if count == 1 or len(records) < 2:
        return folds
    axis = np.linalg.svd(records - records.mean(axis=0), full_matrices=False)[2][0]
    # The sign of a singular vector is arbitrary, and must not change the blocks.
    position = (places * axis * np.sign(axis[np.argmax(np.abs(axis))])).sum(axis=1)
    first = count // 2
    beyond = position > np.quantile(position[balanced], first / count)
    folds[~beyond] = equal_blocks(places[~beyond], balanced[~beyond], first)
    folds[beyond] = first + equal_blocks(places[beyond], balanced[beyond], count - first)
    return folds


def squares(places: Floats, size_km: float) -> Integers:
    """Each row's square: its cube in a lattice that faces the middle of the rows."""
    middle = places.mean(axis=0)
    up = middle / np.linalg.norm(middle) if places[:, 2].any() else np.array([0, 0, 1.0])
    east = np.cross([0, 0, 1], up) if abs(up[2]) < 0.999 else np.cross([0, 1, 0], up)
    east /= np.linalg.norm(east)
    turned = places @ np.array([east, np.cross(up, east), up]).T
    cubes = np.floor((turned.max(axis=0) - turned) / size_km)
    return np.unique(cubes, axis=0, return_inverse=True)[1].ravel()


def assign_to_folds(
    groups: Integers, balanced: Flags, count: int, rng: np.random.Generator
) -> Integers:
    """Give whole groups to folds, the fullest first, so that the folds' records are about equal."""
    groups = np.unique(groups, return_inverse=True)[1]
    records, others = (np.bincount(groups, rows) for rows in (balanced, ~balanced))
    shuffled = rng.permutation(len(records))
    loads, folds = np.zeros((2, count)), np.empty(len(records), np.int64)
    for group in shuffled[np.argsort(-records[shuffled], kind="stable")]:
        folds[group] = np.argmin(loads[0 if records[group] else 1])
        loads[:, folds[group]] += records[group], others[group]
    return folds[groups]


def autocorrelation_range_km(sample: Sample, places: Floats, rng: np.random.Generator) -> float:
    """The variables' median range of autocorrelation, as Valavi et al. (2019) size their blocks.

    A variable's range is the distance at which its semivariance reaches 90% of its variance.
    """
    from scipy.spatial.distance import pdist

    rows = rng.permutation(len(sample))[:_PAIRED_ROWS]
    distances = pdist(places[rows])
    width = (distances.max() or 1.0) / 2 / _LAGS
    lags = np.minimum(distances / width, _LAGS).astype(np.int64)
    pairs, ranges = np.bincount(lags, minlength=_LAGS + 1), []
    for values, categorical in zip(sample.values[rows].T, sample.categorical, strict=True):
        gaps = pdist(values[:, None], "hamming" if categorical else "sqeuclidean")
        reached = np.bincount(lags, gaps, _LAGS + 1) > 0.9 * gaps.mean() * pairs
        ranges.append((np.argmax(reached) + 1 if reached.any() else _LAGS) * width)
    return float(np.median(ranges))
