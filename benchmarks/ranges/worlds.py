"""Real climates, present and future, for virtual species to live in."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio import Affine, warp, windows
from scipy import ndimage

GCMS = "GFDL-ESM4", "IPSL-CM6A-LR", "MPI-ESM1-2-HR", "MRI-ESM2-0", "UKESM1-0-LL"
_KM_PER_DEGREE = 111.2
_TROPICS = -92, -15, -58, 24


@dataclass(frozen=True, eq=False)
class World:
    """Values are (variables, rows, columns). Each of `pathways` holds its futures by file name.

    A species of this world can have reached the ground within some `radius_km` of its origin.
    """

    name: str
    transform: Affine
    variables: tuple[str, ...]
    now: np.ndarray
    pathways: list[dict[str, np.ndarray]]
    radius_km: tuple[float, float]

    @cached_property
    def land(self) -> np.ndarray:
        return ~np.isnan(self.now).any(axis=0)

    @cached_property
    def lonlat(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.indices(self.land.shape) + 0.5
        return self.transform * (columns, rows)

    @cached_property
    def positions_km(self) -> np.ndarray:
        lon, lat = map(np.radians, self.lonlat)
        return 6371 * np.dstack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    @property
    def cell_km(self) -> float:
        return self.transform.a * _KM_PER_DEGREE

    @cached_property
    def areas_km2(self) -> np.ndarray:
        return self.cell_km**2 * np.cos(np.radians(self.lonlat[1])) * self.land

    @cached_property
    def islands(self) -> np.ndarray:
        """Land that is not part of a mass of over a million km²."""
        masses = ndimage.label(self.land, np.ones((3, 3)))[0]
        return self.land & (np.bincount(masses.ravel(), self.areas_km2.ravel()) < 1e6)[masses]

    def distances_km(self, cell: int) -> np.ndarray:
        lon, lat = map(np.radians, self.lonlat)
        east, north = lon - lon.flat[cell], lat - lat.flat[cell]
        chord = (
            np.sin(north / 2) ** 2 + np.cos(lat) * np.cos(lat.flat[cell]) * np.sin(east / 2) ** 2
        )
        return 2 * 6371 * np.arcsin(np.sqrt(np.minimum(chord, 1)))

    def write(self, path: Path, values: np.ndarray, window: tuple[slice, slice]) -> Path:
        values = values[:, window[0], window[1]]
        transform = self.transform * Affine.translation(window[1].start, window[0].start)
        shape = values.shape[::-1]
        with rasterio.open(path, "w", "GTiff", *shape, "EPSG:4326", transform, "float32") as file:
            file.write(values)
            file.descriptions, file.nodata = self.variables, np.nan
        return path


def _read(path: Path, bounds: tuple[float, ...] | None = None) -> tuple[np.ndarray, Affine, tuple]:
    with rasterio.open(path) as file:
        window = windows.from_bounds(*(bounds or file.bounds), file.transform)
        window = window.round_offsets().round_lengths()
        values = file.read(window=window, masked=True).astype(np.float32).filled(np.nan)
        return values, file.window_transform(window), file.descriptions


@cache
def globe(data: Path) -> World:
    """Half a degree, with five climate models under three pathways in two periods."""
    folder = data / "global_cmip6"
    now, transform, variables = _read(folder / "current_1980-2009.tif")
    pathways = [
        {name: _read(folder / "future" / name)[0] for name in (f"{g}_{s}_{p}.tif" for g in GCMS)}
        for s in ("ssp126", "ssp370", "ssp585")
        for p in ("2036-2065", "2066-2095")
    ]
    return World("globe", transform, variables, now, pathways, (500, 2500))


@cache
def australia(data: Path) -> World:
    """0.05°, with one climate model under two pathways."""
    folder = data / "koala_australia"
    now, transform, variables = _read(folder / "current.tif")
    names = "ssp126_2090.tif", "ssp370_2090.tif"
    pathways = [{name: _read(folder / name)[0] + 0 * now} for name in names]
    return World("australia", transform, variables, now, pathways, (200, 1000))


@cache
def tropics(data: Path) -> World:
    """2.5′, from the Caribbean to Peru. Its futures add the globe's changes, interpolated."""
    coarse, variables = globe(data), ("bio1", "bio4", "bio5", "bio6", "bio12", "bio15")
    layers = [_read(data / "neotropics" / "bioclim" / f"{v}.tif", _TROPICS) for v in variables]
    now, transform = np.concatenate([layer[0] for layer in layers]), layers[0][1]
    bands = [coarse.variables.index(name) for name in variables]
    nearest = tuple(ndimage.distance_transform_edt(~coarse.land, return_indices=True)[1])

    def downscaled(future: np.ndarray) -> np.ndarray:
        # Temperatures shift; seasonality and rain change by a factor.
        shifts = np.isin(variables, ("bio1", "bio5", "bio6"))[:, None, None]
        before, after = coarse.now[bands], future[bands]
        change = np.where(shifts, after - before, (abs(after) + 1) / (abs(before) + 1))[:, *nearest]
        fine, crs = np.empty_like(now), "EPSG:4326"
        grids = {"src_transform": coarse.transform, "dst_transform": transform}
        warp.reproject(change, fine, src_crs=crs, dst_crs=crs, resampling=1, **grids)
        return np.where(shifts, now + fine, now * fine)

    pathways = [
        {name: downscaled(future) for name, future in list(coarse.pathways[k].items())[::2]}
        for k in (0, 2, 3)
    ]
    return World("tropics", transform, variables, now, pathways, (150, 800))
