"""Telling whether two bands are copies of one another, in any format."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.base.progress import DEFAULT_PROGRESS
from sdm_engine.raster.band import RASTER_SUFFIXES, Band
from sdm_engine.raster.stack import Stack


def are_copies(first: Band, second: Band) -> bool:
    """Whether they have one grid, and the same values along its transects."""
    if first == second:
        return True
    if not first.grid.matches(second.grid):
        return False
    cells, quiet = first.grid.transects(), DEFAULT_PROGRESS.quiet()
    ours, theirs = (Stack((b,), b.grid).at_cells(cells, quiet, 1) for b in (first, second))
    return bool(np.isfinite(ours).any() and np.allclose(ours, theirs, 1e-6, 0, equal_nan=True))


def original_among(copies: Sequence[Band]) -> Band:
    """The copy to keep: one with a CRS, in the most usual format, with the shortest path."""

    def rank(band: Band) -> tuple[object, ...]:
        path = band.layer.path
        formats = [not path.lower().endswith(suffix) for suffix in RASTER_SUFFIXES]
        return band.grid.crs is None, formats, len(path), path

    return min(copies, key=rank)
