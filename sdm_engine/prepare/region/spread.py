"""How widely a species' records are spread, which sets the scale of its region and its range."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points

# The distances below are multiples of the spread. `make ranges` scores them.
_REGION, _STRAY_GAP, _LEAST_LIMIT, _MOST_LIMIT = 0.7, 1.5, 0.3, 0.8
_REGION_CELLS = 4
# Under a half, so that two populations far apart are measured within each.
_SPREAD_QUANTILE = 0.4
_MOST_MEASURED = 1000
_LEAST_FOR_STRAYS = 8
_MOST_STRAY_SHARE = 0.06


@dataclass(frozen=True, eq=False)
class RecordSpread:
    """`km` is a typical distance between two records, and `strays` lie far from all the rest.

    The range ends within `limit_km` of a record that is no stray.
    """

    km: float
    strays: Flags
    limit_km: float

    @classmethod
    def of(cls, points: Points, cell_km: float = 0.0) -> "RecordSpread":
        """Measure two or more located points. Their order does not matter."""
        from scipy.spatial import KDTree
        from scipy.spatial.distance import pdist

        places, site_of_row = np.unique(geodesy.positions_km(points), axis=0, return_inverse=True)
        distances = pdist(places[:: -(-len(places) // _MOST_MEASURED)])
        km = float(np.quantile(distances, _SPREAD_QUANTILE)) if distances.size else 0.0
        km = max(km, 2 * cell_km, 0.01)
        # Where most records crowd into one place, the others are the range, and not errors.
        while (strays := _strays(places, km)).sum() > max(3, _MOST_STRAY_SHARE * len(places)):
            km *= 1.5
        kept = places[~strays]
        gaps = KDTree(kept).query(kept, [2])[0] if len(kept) > 1 else np.zeros(1)
        limit = np.clip(4 * np.quantile(gaps, 0.9), _LEAST_LIMIT * km, _MOST_LIMIT * km)
        return cls(km, strays[site_of_row.ravel()], float(limit))

    def region_km(self, cell_km: float) -> float:
        """How far from the records the species is taken to have had its chance to live."""
        return float(f"{_REGION * self.km + _REGION_CELLS * cell_km:.2g}")


def one_in_each_cube(places: Floats, side_km: float) -> tuple[Floats, Integers]:
    """The centres of the cubes that hold places (rows, 3), and the cube of each place."""
    cubes, cube_of_row = np.unique(np.rint(places / side_km), axis=0, return_inverse=True)
    return cubes * side_km, cube_of_row.ravel()


def _strays(places: Floats, spread_km: float) -> Flags:
    """The places in very small groups that a wide gap parts from every other place."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    if len(places) < _LEAST_FOR_STRAYS:
        return np.zeros(len(places), bool)
    centres, cube_of_row = one_in_each_cube(places, spread_km / 5)
    tree = KDTree(centres)
    links = tree.sparse_distance_matrix(tree, _STRAY_GAP * spread_km, output_type="coo_matrix")
    groups = connected_components(links, directed=False)[1][cube_of_row]
    return np.bincount(groups)[groups] < np.clip(len(places) / 100, 2, 5)
