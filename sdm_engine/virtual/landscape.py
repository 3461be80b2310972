"""The virtual country: its coast, relief, exposure to the sea and the wind, towns and roads."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.seeds import generator
from sdm_engine.data.geodesy import LONLAT
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.virtual.noise import Mesh, Noise, spline

# In the open North Atlantic, so that nobody takes it for a real place.
WEST, NORTH, WIDTH_DEGREES, HEIGHT_DEGREES = -45.0, 55.0, 18.0, 15.0
# The surfaces are drawn on a plane of the extent's size at its middle latitude.
WIDTH_KM, HEIGHT_KM = 1356.0, 1668.0

_SEA_SHARE = 0.3
_TOWNS = 36


def country_grid(columns: int, rows: int) -> Grid:
    return Grid(WEST, NORTH, WIDTH_DEGREES / columns, HEIGHT_DEGREES / rows, columns, rows, LONLAT)


def mesh_of(grid: Grid, tile: Tile) -> Mesh:
    width_km, height_km = WIDTH_KM / grid.width, HEIGHT_KM / grid.height
    rows, columns = (np.arange(*span, dtype=np.float64) + 0.5 for span in tile.ranges)
    return Mesh(columns * width_km, rows * height_km, min(width_km, height_km))


# Whatever depends on the whole country is worked out on this grid, whichever grid is asked for.
OVERVIEW_GRID = country_grid(180, 222)
OVERVIEW = mesh_of(OVERVIEW_GRID, OVERVIEW_GRID.whole)


@dataclass(frozen=True, eq=False)
class Terrain:
    """Arrays (height, width) for one mesh. All but the first two run from 0 to 1."""

    land: Flags
    elevation_m: Singles
    inland: Singles
    shelter: Singles
    settlement: Singles
    access: Singles


class Landscape:
    """The country of one seed: sea to the west and south, and mountains across the west wind."""

    def __init__(self, seed: int) -> None:
        from scipy.ndimage import binary_fill_holes, distance_transform_edt, gaussian_filter

        self._coast = Noise.seeded(seed, "coast", 150, roughness=0.66)
        self._crests = Noise.seeded(seed, "crests", 60, roughness=0.66)
        self._hills = Noise.seeded(seed, "hills", 110, roughness=0.62)
        self._outline, self._uplift = _outline_and_uplift(seed)
        self._sea_level = float(np.quantile(self._rise(OVERVIEW), _SEA_SHARE))
        land, elevation_m = self._relief(OVERVIEW)
        # Lakes do not make a climate oceanic.
        coast_km = distance_transform_edt(binary_fill_holes(land), sampling=OVERVIEW.cell_km)
        self._inland = gaussian_filter(1 - np.exp(-coast_km / 400), 4)
        self._shelter = gaussian_filter(_shelter(gaussian_filter(elevation_m, 1)), (4, 1.5))
        appeal = land * np.exp(-elevation_m / 200) * (0.3 + np.exp(-coast_km / 40))
        self._settlement, self._access = _towns_and_roads(seed, appeal)

    def terrain(self, mesh: Mesh) -> Terrain:
        fields = self._inland, self._shelter, self._settlement, self._access
        return Terrain(*self._relief(mesh), *(_interpolate(field, mesh) for field in fields))

    def _rise(self, mesh: Mesh) -> Singles:
        return _interpolate(self._outline, mesh) + self._coast.at(mesh)

    def _relief(self, mesh: Mesh) -> tuple[Flags, Singles]:
        rise = np.maximum(self._rise(mesh) - self._sea_level, 0)
        uplift, crests = _interpolate(self._uplift, mesh), self._crests.ridges(mesh)
        plains = 25 * rise + 130 * np.exp(0.6 * self._hills.at(mesh)) * (0.3 + 2 * crests)
        mountains = uplift * (400 + 4200 * crests)
        return rise > 0, np.round(np.tanh(0.6 * rise) * (plains + mountains))


def _interpolate(overview: np.ndarray, mesh: Mesh) -> Singles:
    """A field of the overview grid, smoothly, on any mesh."""
    rows = mesh.south_km * OVERVIEW_GRID.height / HEIGHT_KM + 1.5
    columns = mesh.east_km * OVERVIEW_GRID.width / WIDTH_KM + 1.5
    return spline(np.pad(overview.astype(np.float32), 2, mode="edge"), rows, columns)


def _outline_and_uplift(seed: int) -> tuple[Floats, Floats]:
    """The rough shape of the land, in the units of the coast's noise, and its uplift (0-1).

    Every seed has a main range that is broadest in the north, so that upland species have
    somewhere to go as the climate warms, and a branch to the east.
    """
    rng = generator(seed, "ranges")
    bend_east, bend_south, strength, massifs = (
        Noise.seeded(seed, name, 240, 50, 0.5).at(OVERVIEW)
        for name in ("bend east", "bend south", "strength", "massifs")
    )
    east = OVERVIEW.east_km + 55 * bend_east
    south = OVERVIEW.south_km[:, None] + 55 * bend_south
    axis = rng.uniform(520, 600) - rng.uniform(0.05, 0.25) * (south - HEIGHT_KM / 2)
    north = np.exp(-(((south - 230) / 330) ** 2))
    main = np.exp(-(((east - axis) / (90 + 110 * north)) ** 2) - ((south - 550) / 800) ** 6)
    branch_axis = rng.uniform(900, 1100) + rng.uniform(-0.3, 0.3) * (east - 900)
    branch = np.exp(-(((south - branch_axis) / 80) ** 2) - ((east - 900) / 350) ** 4)
    ranges = np.maximum(main * (0.75 + 0.25 * north), 0.65 * branch)
    ranges *= 0.9 + 0.1 * np.tanh(strength)

    def gulf(at_east: float, at_south: float, width_km: float, height_km: float) -> Floats:
        return np.exp(-(((east - at_east) / width_km) ** 2) - ((south - at_south) / height_km) ** 2)

    sea = 9 * np.exp(-east / 230) + 8 * np.exp((south - HEIGHT_KM) / 150)
    sea += 6 * gulf(150, rng.uniform(650, 1050), 230, 130)
    sea += 7 * gulf(rng.uniform(800, 1100), 1520, 170, 240)
    return 3 * ranges - sea, np.maximum(ranges, 0.35 / (1 + np.exp(3 - 2.5 * massifs)))


def _shelter(elevation_m: Singles) -> Floats:
    """The rain shadow (0-1): how far each cell lies below the high ground to its west."""
    fade = np.exp(-OVERVIEW.east_km / 550)
    barrier_m = np.maximum.accumulate(elevation_m / fade, axis=1) * fade
    return 1 - np.exp((elevation_m - barrier_m) / 700)


def _towns_and_roads(seed: int, appeal: Floats) -> tuple[Floats, Floats]:
    """Closeness (0-1) to a town's centre, and to a town or road, on the overview grid."""
    rng = generator(seed, "towns")
    weights = appeal.ravel().astype(np.float64)
    cells = rng.choice(weights.size, _TOWNS, replace=False, p=weights / weights.sum())
    # As complex numbers, distances and projections take a line each.
    places = OVERVIEW.east_km + 1j * OVERVIEW.south_km[:, None]
    towns = places.ravel()[cells]
    settlement, access = np.zeros(places.shape), np.zeros(places.shape)
    for rank, town in enumerate(towns):
        distance_km, radius_km = np.abs(places - town), 26 / (rank + 1) ** 0.3
        settlement = np.maximum(settlement, np.exp(-distance_km / radius_km))
        access = np.maximum(access, np.exp(-distance_km / (3 * radius_km)))
        if rank:
            road = towns[np.abs(towns[:rank] - town).argmin()] - town
            along = np.clip(((places - town) / road).real, 0, 1)
            access = np.maximum(access, 0.5 * np.exp(-np.abs(places - town - along * road) / 14))
    return settlement, access
