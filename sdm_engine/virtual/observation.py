"""What people see of a virtual species: collectors' records and planned surveys."""

from collections.abc import Iterable

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.data.geodesy import Points
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.virtual.climate import Layers

SURVEY_YEARS = (2006, 2007, 2008, 2009, 2010)
RECORD_YEARS = tuple(range(1981, 2011))
COORDINATE_DECIMALS = 5

_REVISIT_SHARE = 0.15
_YEARLY_GROWTH_OF_RECORDING = 1.07


class CandidateSites:
    """Points spread evenly by area, which collect the layers' values tile by tile.

    Records and sites are drawn from these, so no whole layer is ever in memory.
    """

    def __init__(
        self, grid: Grid, count: int, names: Iterable[str], rng: np.random.Generator
    ) -> None:
        west, south, east, north = grid.bounds
        across, up = rng.random((count, 2)).T
        low, high = np.sin(np.radians([south, north]))
        x = np.round(west + across * (east - west), COORDINATE_DECIMALS)
        y = np.round(np.degrees(np.arcsin(low + up * (high - low))), COORDINATE_DECIMALS)
        # Programs disagree about which cell holds a point on an edge, so leave those out.
        cells, shifted = (grid.cells_at(Points(x + d, y + d, grid.crs)) for d in (-1e-7, 1e-7))
        clear = (cells == shifted) & (cells >= 0)
        self.points = Points(x, y, grid.crs).take(clear)
        self.layers = {name: np.full(len(self.points), np.nan, np.float32) for name in names}
        rows, columns = np.divmod(cells[clear], grid.width)
        self._by_row = np.argsort(rows)
        self._rows, self._columns = rows[self._by_row], columns[self._by_row]

    def collect(self, tile: Tile, layers: Layers) -> None:
        """Keep the values under the points that lie in this tile."""
        start, stop = np.searchsorted(self._rows, tile.ranges[0])
        rows, columns = self._rows[start:stop] - tile.row, self._columns[start:stop] - tile.column
        inside = (columns >= 0) & (columns < tile.width)
        indices = self._by_row[start:stop][inside]
        for name, values in self.layers.items():
            values[indices] = layers[name][rows[inside], columns[inside]]

    def on_land(self, most: int | None = None) -> tuple[Points, Layers]:
        """The points that have data, in random order, and their values."""
        keep = np.flatnonzero(np.isfinite(self.layers["landcover"]))[:most]
        return self.points.take(keep), {name: item[keep] for name, item in self.layers.items()}


def draw_records(chance: Floats, count: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """The places (as positions in `chance`) and years of presence-only records, oldest first."""
    revisits = int(count * _REVISIT_SHARE)
    first_visits = rng.choice(len(chance), count - revisits, p=chance / chance.sum())
    # Collectors go back to a few well-known localities far more often than to the rest.
    popularity = rng.lognormal(0, 1.5, len(first_visits))
    repeats = rng.choice(first_visits, revisits, p=popularity / popularity.sum())
    places = np.concatenate([first_visits, repeats])
    activity = _YEARLY_GROWTH_OF_RECORDING ** np.arange(len(RECORD_YEARS))
    years = rng.choice(RECORD_YEARS, count, p=activity / activity.sum())
    return rng.permutation(places), np.sort(years)


def draw_counts(probability: Floats, rng: np.random.Generator) -> Integers:
    """Poisson counts (sites, years) that are above zero with each site's probability."""
    return rng.poisson(-np.log1p(-probability)[:, None], (len(probability), len(SURVEY_YEARS)))
