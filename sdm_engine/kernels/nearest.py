"""The distance to the nearest of many sites, without comparing every row with every site."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.kernels.compiler import kernel

_BLOCK = 64
# Rows that share one list of the sites that may be nearest to any of them.
_CHUNK = 16 * _BLOCK


@kernel
def _bounds(
    sites: Floats,
    scales: Floats,
    squared: bool,
    columns: Floats,
    first: int,
    last: int,
    out: Floats,
) -> None:
    """Fill `out` with a lower bound on each site's distance to the rows `first` to `last`."""
    out[:] = 0.0
    for variable in range(len(scales)):
        values, places, scale = columns[variable, first:last], sites[variable], scales[variable]
        low = high = values[0]
        for row in range(len(values)):
            low = values[row] if values[row] < low else low
            high = values[row] if values[row] > high else high
        for site in range(len(out)):
            below, above = low - places[site], places[site] - high
            gap = below if below > above else above
            gap = gap * scale if gap > 0 else 0.0
            out[site] += gap * gap if squared else gap


@kernel
def _improve(
    sites: Floats,
    site: int,
    scales: Floats,
    squared: bool,
    columns: Floats,
    first: int,
    best: Floats,
    sums: Floats,
) -> float:
    """Lower the `best` distances of the rows from `first` by one site, and return the worst."""
    for row in range(len(best)):
        sums[row] = 0.0
    for variable in range(len(scales)):
        place, scale = sites[variable, site], scales[variable]
        for row in range(len(best)):
            gap = abs(columns[variable, np.uint64(first + row)] - place) * scale
            sums[row] += gap * gap if squared else gap
    # Distances are not negative, so their bits sort as integers, whose maximum vectorises.
    worst = np.int64(0)
    for row in range(len(best)):
        best[row] = sums[row] if sums[row] < best[row] else best[row]
        worst = max(worst, np.float64(best[row]).view(np.int64))
    return np.int64(worst).view(np.float64)


@kernel
def nearest_distance(sites: Floats, scales: Floats, squared: bool, columns: Floats) -> Floats:
    """The least sum of scaled differences, absolute or squared, from each row to any site."""
    out = np.full(columns.shape[1], np.inf)
    wide, narrow, sums = np.empty(sites.shape[1]), np.empty(sites.shape[1]), np.empty(_BLOCK)
    for start in range(0, len(out), _CHUNK):
        _bounds(sites, scales, squared, columns, start, start + _CHUNK, wide)
        order = np.argsort(wide)
        ranked, floors = np.ascontiguousarray(sites[:, order]), wide[order]
        for first in range(start, min(start + _CHUNK, len(out)), _BLOCK):
            best, count, worst = out[first : first + _BLOCK], 0, np.inf
            # Look at ever more of the sites, until the rest are too far from the whole chunk.
            while count < len(floors) and floors[count] < worst:
                done = count
                in_reach = int(np.searchsorted(floors, worst)) if done else 0
                count = max(in_reach, min(256, len(floors)))
                _bounds(ranked, scales, squared, columns, first, first + _BLOCK, narrow[:count])
                likeliest = np.argmin(narrow[:count])
                worst = _improve(ranked, likeliest, scales, squared, columns, first, best, sums)
                for site in range(done, count):
                    if narrow[site] < worst:
                        worst = _improve(ranked, site, scales, squared, columns, first, best, sums)
    return out
