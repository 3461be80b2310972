"""A range that can move only so far in each period, and not through barriers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.maps.reach import BASELINE_YEAR
from sdm_engine.prepare.folds.blocks import places_km
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.writer import MapClass

MOST_CELLS = 25_000_000
OCCUPIED = 2
DISPERSAL_CLASSES = (
    MapClass(0, "Unsuitable", "#ebebeb"),
    MapClass(1, "Suitable, not reached", "#56b4e9"),
    MapClass(OCCUPIED, "Occupied", "#1b7837"),
)


@dataclass(frozen=True)
class DispersalRate(Options):
    km_per_decade: float = option(
        0.0,
        "Dispersal (km per decade)",
        "How far the range's edge can advance.",
        low=0,
        high=40_000,
    )
    cross_nodata: bool = option(
        False,
        "Cross cells with no data",
        "Such as the sea. Otherwise they are barriers.",
        advanced=True,
    )


def check_size(grid: Grid) -> None:
    if grid.width * grid.height > MOST_CELLS:
        raise InputError(
            f"Dispersal takes at most {MOST_CELLS:,} cells, and the maps have "
            f"{grid.width * grid.height:,}; crop or coarsen them."
        )


def disperse(
    current: Singles,
    futures: Iterable[tuple[float, Singles]],
    barriers: Flags,
    grid: Grid,
    options: DispersalRate,
) -> Iterator[Singles]:
    """The `DISPERSAL_CLASSES` after each step, from binary maps and the years that each step takes.

    A range spreads over any ground but barriers, and settles where it is suitable. Distance that is
    too short for a whole cell is saved up, so slow species still move on coarse grids.
    """
    from sdm_engine.kernels.spread import spread

    places = _places(grid)
    most_saved = np.sqrt(2 * grid.middle_area_km2) * 2
    budget_km = np.where(current == 1, 0, -1).astype(np.float32)
    for years, suitable in futures:
        budget_km[budget_km >= 0] += options.km_per_decade * years / 10
        open_cells = ~barriers & (options.cross_nodata | ~np.isnan(suitable))
        spread(budget_km, open_cells, places, grid.circles_globe)
        settled = (suitable == 1) & (budget_km >= 0)
        budget_km = np.where(settled, np.minimum(budget_km, most_saved), -1).astype(np.float32)
        yield suitable + (budget_km >= 0)


def _places(grid: Grid) -> Singles:
    """Each cell's position in km, from the middle cell so that float32 is precise enough."""
    places = np.empty((grid.height, grid.width, 3), np.float32)
    middle = places_km(grid.centres(np.array([grid.height // 2 * grid.width + grid.width // 2])))
    for tile in grid.tiles(max(2**18 // grid.width, 1), grid.width):
        rows = slice(*tile.ranges[0])
        cells = np.arange(rows.start * grid.width, rows.stop * grid.width)
        with np.errstate(invalid="ignore"):
            positions = places_km(grid.centres(cells))
        places[rows] = (positions - middle).reshape(-1, grid.width, 3)
    return places


@dataclass(frozen=True)
class DispersalOptions(DispersalRate):
    baseline_year: float = option(
        BASELINE_YEAR,
        "Middle year of the baseline",
        "Dispersal starts then.",
        low=0,
        high=3000,
        advanced=True,
    )
