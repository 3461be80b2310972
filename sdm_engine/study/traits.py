"""Traits of a species' range and niche that may explain how well it is modelled.

Those of Zhang et al. (2015), and the geographical ones that Heikkinen et al. (2006) review.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from sdm_engine.algorithms.envelope.enfa import niche_of
from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.region.outlines import hull_of

TRAITS = (
    "prevalence",
    "marginality",
    "specialization",
    "latitudinal_range",
    "thermal_range",
    "thermal_range_pc1",
    "elevation_range",
    "clumping",
    "occupancy_km2",
    "extent_km2",
)

_THERMAL = re.compile(
    r"bio0?[1-9](?!\d)|bio1[01](?!\d)|^(mat|mwmt|mcmt|td|g?dd\d*)$|^(tmean|tmin|tmax|tavg|tas)"
    r"|temp(?!oral)"
)
_NEIGHBOURS = 8
_EQUAL_AREA = "EPSG:6933"
_OCCUPANCY_CELL_KM = 2


def species_traits(
    sample: Sample, elevation: np.ndarray | None = None, thermal: Sequence[str] | None = None
) -> dict[str, float]:
    """Each of `TRAITS`, or NaN where the sample cannot give it.

    `elevation` has a value or NaN for each row. `thermal` names the temperature variables, which
    are otherwise known by their usual names.
    """
    traits = dict.fromkeys(TRAITS, math.nan)
    traits["prevalence"] = sample.n_presences / max(len(sample), 1)
    if not sample.has_range:
        return traits
    numeric = sample.select(np.flatnonzero(~sample.categorical))
    traits |= _niche(numeric) | _thermal_ranges(numeric, thermal)
    if elevation is not None:
        traits["elevation_range"] = extreme_range(np.asarray(elevation, float)[sample.present])
    if sample.points is not None:
        located = sample.points.located
        points, present = sample.points.take(located), sample.present[located]
        traits["clumping"] = _clumping(points, present.astype(float))
        if points.crs is not None and present.any():
            traits |= _geography(points.take(present))
    return traits


def extreme_range(values: Floats) -> float:
    """The mean of the highest tenth of the known values, less that of the lowest tenth."""
    ordered = np.sort(values[np.isfinite(values)])
    count = math.ceil(len(ordered) / 10)
    return float(ordered[-count:].mean() - ordered[:count].mean()) if count else math.nan


def _niche(sample: Sample) -> dict[str, float]:
    """Hirzel's global marginality and specialization."""
    if not sample.variables:
        return {}
    try:
        summaries = niche_of(sample).summaries()
    except FitError:
        return {}
    return {
        "marginality": summaries["Marginality, Hirzel's |m| / 1.96"],
        "specialization": summaries["Specialization, root of the mean eigenvalue"],
    }


def _thermal_ranges(sample: Sample, thermal: Sequence[str] | None) -> dict[str, float]:
    """Ranges on the region's first two scaled principal components, averaged by their variance."""
    if thermal is None:
        thermal = [name for name in sample.names if _THERMAL.search(names.plain(name))]
    columns = [names.require(name, sample.names, "the numeric variables") for name in thermal]
    values = sample.values[:, columns]
    region = values[~sample.present] if sample.background else values
    varies = np.ptp(region, axis=0) > 0
    if not varies.any():
        return {}
    region = region[:, varies]
    scores = values[sample.present][:, varies] / region.std(axis=0, ddof=1)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(region.T)))
    ranges = [extreme_range(scores @ axis) for axis in axes.T[::-1][:2]]
    return {
        "thermal_range": float(np.average(ranges, weights=variances[::-1][:2])),
        "thermal_range_pc1": ranges[0],
    }


def _clumping(points: Points, present: Floats) -> float:
    """Moran's I of presence, with equal weights on each row's nearest neighbours."""
    from scipy.spatial import KDTree

    if len(points) <= _NEIGHBOURS or not np.ptp(present):
        return math.nan
    places, scores = points.in_space(), present - present.mean()
    nearest = KDTree(places).query(places, _NEIGHBOURS + 1)[1]
    # Where rows share a place, a row need not be the first of its own neighbours.
    others = nearest != np.arange(len(points))[:, None]
    around = (scores[nearest] * others).sum(axis=1) / others.sum(axis=1)
    return float(scores @ around / (scores @ scores))


def _geography(presences: Points) -> dict[str, float]:
    flat = presences.to(_EQUAL_AREA)
    cells = np.floor(np.column_stack([flat.x, flat.y]) / (1000 * _OCCUPANCY_CELL_KM))
    traits = {
        "latitudinal_range": extreme_range(presences.to(geodesy.LONLAT).y),
        "occupancy_km2": float(len(np.unique(cells, axis=0)) * _OCCUPANCY_CELL_KM**2),
    }
    # Records that span more than a hemisphere have no hull.
    with suppress(InputError):
        traits["extent_km2"] = float(hull_of(presences, 0).area_km2)
    return traits
