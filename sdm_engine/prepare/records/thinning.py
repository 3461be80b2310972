"""Thinning records. Every result is maximal: no removed record could be put back."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.records.cleaning import repeats

_BATCH = 50_000
# Points that are meant to be exactly the distance apart both stay, despite rounding.
_SLACK = 1 - 1e-6


@dataclass(frozen=True)
class Thinning(Options):
    method: str = option(
        "distance",
        "Thin by",
        "distance: on the ground; cell: one record in each cell of the predictors; environment: "
        "distance among the predictors' values.",
        choices=("distance", "cell", "environment"),
    )
    distance_km: float = option(
        10.0, "Least distance (km)", "For thinning by distance.", low=1e-4, high=2000
    )
    distance_sd: float = option(
        0.25,
        "Least environmental distance (standard deviations)",
        "For thinning by environment, over all predictors, each scaled by its spread among the "
        "species' records.",
        low=1e-3,
        high=100,
    )
    categorical: str = option(
        "",
        "Categorical variables",
        "Names of predictors that hold classes. In thinning by environment, records in different "
        "classes are never neighbours.",
    )


def thin_by_cell(cells: Integers, groups: Integers) -> Flags:
    """The first row of each group in each cell."""
    return ~repeats([cells, groups], np.ones(len(cells), bool))


def thin_by_distance(
    points: Points, groups: Integers, distance_km: float, progress: Progress
) -> Flags:
    """Rows at least this far apart on the ellipsoid. Without a CRS, map units count as metres.

    A geodesic is compared through its chord, to within 1 part in 10,000 at 2,000 km.
    """
    places, reach = geodesy.positions_km(points), distance_km
    if points.crs is not None:
        reach = 2 * geodesy.MEAN_RADIUS_KM * np.sin(reach / (2 * geodesy.MEAN_RADIUS_KM))
    order = np.lexsort((points.y, points.x))
    return _keep_apart(places / (reach * _SLACK), groups, order, progress)


def thin_by_environment(
    values: Floats, species: Integers, groups: Integers, distance_sd: float, progress: Progress
) -> Flags:
    """Rows at least this far apart among `values` (rows, variables), standardised by species."""
    import pandas as pd

    grouped = pd.DataFrame(values).groupby(species)
    spread = grouped.transform("std").to_numpy()
    scores = (values - grouped.transform("mean").to_numpy()) / np.where(spread > 0, spread, 1)
    # Turning to the principal axes keeps distances, and puts most of the spread in the hashed ones.
    places = scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
    places = np.pad(places, [(0, 0), (0, max(3 - places.shape[1], 0))])
    order = np.lexsort(values.T[::-1])
    return _keep_apart(places / (distance_sd * _SLACK), groups, order, progress)


def _keep_apart(places: Floats, groups: Integers, order: Integers, progress: Progress) -> Flags:
    """Keep rows 1 apart by a sweep, which keeps more than a random order and ignores the file's."""
    from sdm_engine.kernels.spacing import keep_apart

    count = len(order)
    places, groups = np.ascontiguousarray(places[order]), groups[order]
    heads, links = np.full(2 << count.bit_length(), -1, np.int64), np.empty(count, np.int64)
    swept, kept = np.zeros(count, bool), np.empty(count, bool)
    for start in range(0, count, _BATCH):
        progress.update(start / count)
        keep_apart(places, groups, start, min(start + _BATCH, count), heads, links, swept)
    kept[order] = swept
    return kept
