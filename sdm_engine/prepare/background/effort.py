"""Sampling effort as a Gaussian kernel density of records on the globe."""

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.raster.grid import Grid, Tile

# In bandwidths. The kernel has fallen to 0.03% at its reach.
_REACH, _MERGED_WITHIN, _NODE_SPACING = 4, 1 / 8, 1 / 5
_BATCH = 512


def cell_size_km(grid: Grid) -> float:
    """The longer side of the middle cell."""
    middle = grid.height // 2 * grid.width + grid.width // 2
    shift = 1 if middle % grid.width + 1 < grid.width else 0
    cells = np.array([middle, middle + shift, middle - grid.width])
    places = geodesy.positions_km(grid.centres(cells))
    sides = np.linalg.norm(places[1:] - places[0], axis=1)
    return float(np.nanmax([*sides, np.sqrt(grid.middle_area_km2)]))


def scott_bandwidth_km(grid: Grid, cells: Integers) -> float:
    """Scott's rule in two dimensions."""
    places = geodesy.positions_km(grid.centres(np.unique(cells)))
    return float(np.sqrt(np.nanvar(places, axis=0).sum() / 2) * len(places) ** (-1 / 6))


class Effort:
    """The density of visits to cells, as a share of its peak. Distances are chords.

    Visits that are close together are merged, and a wide kernel is summed at a lattice of cells and
    interpolated. Both keep within about 1% of the peak, and neither depends on the tile.
    """

    def __init__(
        self, grid: Grid, cells: Integers, bandwidth_km: float, progress: Progress
    ) -> None:
        from scipy.spatial import KDTree

        self._grid, self._bandwidth, self._progress = grid, bandwidth_km, progress
        self._step = max(int(_NODE_SPACING * bandwidth_km / cell_size_km(grid)), 1)
        places = self._places(cells)
        places = places[np.isfinite(places).all(axis=1)]
        boxes = np.floor(places / _MERGED_WITHIN)
        groups = np.unique(boxes, axis=0, return_inverse=True)[1].ravel()
        self._visits = np.bincount(groups)
        centres = np.column_stack([np.bincount(groups, axis) / self._visits for axis in places.T])
        self._tree = KDTree(centres)
        self._peak = self._kernel_sums(centres).max()

    def on(self, tile: Tile, wanted: Flags) -> Floats:
        """Values (height, width) from 0 to 1, and NaN where they are not wanted."""
        if not wanted.any():
            return np.full(wanted.shape, np.nan)
        width = self._grid.width
        rows, columns = (np.arange(*limits) for limits in tile.ranges)
        density = np.full(wanted.shape, np.nan)
        if self._step > 1:
            down, above, south = self._nodes(rows, self._grid.height)
            across, left, east = self._nodes(columns, width)
            nodes = self._kernel_sums(self._places((down[:, None] * width + across).ravel()))
            nodes = nodes.reshape(len(down), len(across))
            nodes = nodes[:, left] * (1 - east) + nodes[:, left + 1] * east
            density = nodes[above] * (1 - south[:, None]) + nodes[above + 1] * south[:, None]
        # With a lattice, these are the cells beside a node that lies off the globe.
        rest = wanted & np.isnan(density)
        density[rest] = self._kernel_sums(self._places((rows[:, None] * width + columns)[rest]))
        return np.where(wanted, np.minimum(density / self._peak, 1), np.nan)

    def _nodes(self, positions: Integers, size: int) -> tuple[Integers, Integers, Floats]:
        """Along one axis: the nodes, the one before each position, and the share to the next."""
        first = positions[0] // self._step
        before = positions // self._step - first
        nodes = np.minimum((first + np.arange(before[-1] + 2)) * self._step, size - 1)
        return nodes, before, (positions - nodes[before]) / np.maximum(np.diff(nodes)[before], 1)

    def _places(self, cells: Integers) -> Floats:
        return geodesy.positions_km(self._grid.centres(cells)) / self._bandwidth

    def _kernel_sums(self, places: Floats) -> Floats:
        from scipy.spatial import KDTree

        known = np.flatnonzero(np.isfinite(places).all(axis=1))
        sums = np.full(len(places), np.nan)
        sums[known] = 0
        near = known[np.isfinite(self._tree.query(places[known], distance_upper_bound=_REACH)[0])]
        for start in range(0, len(near), _BATCH):
            self._progress.check()
            rows = near[start : start + _BATCH]
            tree = KDTree(places[rows])
            pairs = tree.sparse_distance_matrix(self._tree, _REACH, output_type="ndarray")
            kernels = self._visits[pairs["j"]] * np.exp(-(pairs["v"] ** 2) / 2)
            # Whole numbers add up exactly, in whatever order the pairs were found.
            sums[rows] = np.bincount(pairs["i"], np.round(kernels * 2**24), len(rows))
        return sums
