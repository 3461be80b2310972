"""Named variables on one grid, read a tile at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import TypeVar

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel, thread_count
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.raster.band import Band, LayerLike, bands_of
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.reading import Fill, Reader
from sdm_engine.raster.resampling import AVERAGE, method_between

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_BANDS = 3000

_KM2_A_SQUARE_DEGREE = 111.2**2
_TILE_CELLS = 2**18
_TILE_BYTES = 64 * 2**20
_ALL_TILES_BYTES = 384 * 2**20
# GDAL's default is a share of the machine's memory, which a single pass fills and never reuses.
_GDAL_CACHE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Stack:
    """Bands and the grid that they are read onto."""

    bands: tuple[Band, ...]
    grid: Grid
    fills: tuple[Fill, ...] = ()

    @property
    def names(self) -> list[str]:
        return [band.name for band in self.bands]

    @property
    def paths(self) -> list[str]:
        return [band.layer.path for band in self.bands]

    @property
    def tile_shape(self) -> tuple[int, int]:
        """A tile's height and width. They follow the files' blocks, to decompress each once."""
        width = self.grid.width
        most = min(_TILE_BYTES // (4 * len(self.bands)), 8 * _TILE_CELLS)
        strips = [band.block_shape[0] for band in self.bands if band.block_shape[1] >= width]
        if not strips and width > 512:
            side = 512 if most >= 512 * 512 else 256 if most >= 128 * 256 else 128
            return side, side
        wanted = max(_TILE_CELLS // width, 64, *strips)
        return 2 ** max(min(wanted, most // width).bit_length() - 1, 0), width

    def with_mask(self, band: Band) -> "Stack":
        """Add a band whose zeros must stay zero: averaged if it is finer, never interpolated."""
        finer = method_between(band.grid, self.grid, band.categorical) == AVERAGE
        return replace(self, bands=(*self.bands, replace(band, categorical=not finer)))

    @contextmanager
    def each_tile(
        self,
        work: Callable[[Tile, Singles], Result],
        progress: Progress = DEFAULT_PROGRESS,
        threads: int = 0,
        tiles: Sequence[Tile] | None = None,
        working_bands: int = 4,
        margin: int = 0,
    ) -> Iterator[Iterator[Result]]:
        """Give `work(tile, values)` for each tile in order, computed on threads.

        The values are (bands, height, width), NaN where a band has no data. `working_bands` is how
        many more such bands `work` holds, which limits the threads that fit in memory. The values
        reach `margin` cells beyond the tile on every side, and are NaN off the grid.
        """
        height, width = self.tile_shape
        cells = (height + 2 * margin) * (width + 2 * margin)

        def read_and_work(reader: Reader, tile: Tile) -> Result:
            return work(tile, reader.read(tile, margin))

        if tiles is None:
            tiles = self.grid.tiles(height, width)
        held = cells * (len(self.bands) + working_bands)
        with self._reading(read_and_work, tiles, progress, threads, held) as results:
            yield results

    @contextmanager
    def _reading(
        self,
        work: Callable[[Reader, Item], Result],
        items: Sequence[Item],
        progress: Progress,
        threads: int,
        values_held: int,
    ) -> Iterator[Iterator[Result]]:
        import rasterio

        threads = min(thread_count(threads), max(_ALL_TILES_BYTES // (4 * values_held), 2))
        idle: SimpleQueue[Reader] = SimpleQueue()

        def with_reader(item: Item) -> Result:
            try:
                reader = idle.get_nowait()
            except Empty:
                reader = Reader(self.bands, self.grid, self.fills, handles)
            result = work(reader, item)
            idle.put(reader)
            return result

        with (
            rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
            ExitStack() as handles,
            in_parallel(with_reader, items, progress, threads) as results,
        ):
            yield results

    def at_cells(
        self, cells: Integers, progress: Progress = DEFAULT_PROGRESS, threads: int = 0
    ) -> Singles:
        """The values (cells, bands), NaN for cell -1. Scattered cells cost only their blocks."""
        height, width = self.tile_shape
        rows, columns = np.divmod(cells, self.grid.width)
        keys = rows // height * self.grid.width + columns // width
        order = np.flatnonzero(cells >= 0)
        order = order[np.argsort(keys[order], kind="stable")]
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if order.size else []
        values = np.full((len(cells), len(self.bands)), np.nan, np.float32)

        def pick(reader: Reader, group: Integers) -> None:
            values[group] = reader.pick(rows[group], columns[group]).T

        held = height * width * len(self.bands)
        with self._reading(pick, groups, progress, threads, held) as results:
            list(results)
        return values

    def at(
        self, points: Points, progress: Progress = DEFAULT_PROGRESS, threads: int = 0
    ) -> Singles:
        """The values (points, bands), NaN off the grid."""
        return self.at_cells(self.grid.cells_at(points), progress, threads)


def open_bands(layers: LayerLike | Iterable[LayerLike]) -> list[Band]:
    """Every band of one raster or several."""
    if isinstance(layers, str) or not isinstance(layers, Iterable):
        layers = [layers]
    bands = [band for layer in layers for band in bands_of(layer)]
    if not bands:
        raise InputError("No raster layer was given; choose at least one.")
    if len(bands) > MOST_BANDS:
        raise InputError(
            f"The layers have {len(bands):,} bands, and the limit is {MOST_BANDS:,}; give fewer "
            "variables or years at a time."
        )
    return bands


def stack_of(
    bands: Sequence[Band], progress: Progress = DEFAULT_PROGRESS, leading: Sequence[Band] = ()
) -> Stack:
    """Put bands on the grid that most of them have, or most of the `leading` ones.

    Of grids that tie, the coarsest is taken, and then the smallest.
    """
    counts = Counter(band.grid for band in leading or bands)
    votes = {g: sum(n for other, n in counts.items() if other.matches(g)) for g in counts}
    tied = [grid for grid in votes if votes[grid] == max(votes.values())]
    grid = tied[0] if all(map(tied[0].matches, tied[1:])) else min(tied, key=_coarsest_first)
    grids = dict.fromkeys(band.grid for band in bands)
    known = (other.crs for other in grids if other.crs and other.matches(grid))
    grid = replace(grid, crs=grid.crs or next(known, None))
    if grid.crs is None and grid.fits_in_degrees:
        progress.log("The layers have no CRS; their extent suggests longitude and latitude.")
        grid = replace(grid, crs=geodesy.LONLAT)
    first = next(band for band in bands if band.grid.matches(grid))
    return stack_on(grid, first.file_name, bands, progress)


def _coarsest_first(grid: Grid) -> tuple[object, ...]:
    """An order that does not depend on that of the layers. A coarse grid invents no detail."""
    assumed = geodesy.LONLAT if grid.crs is None and grid.fits_in_degrees else grid.crs
    area = replace(grid, crs=assumed).middle_area_km2
    # Two crops of one lattice in degrees differ in area by their latitudes alone.
    if geodesy.in_degrees(assumed):
        area = grid.cell_width * grid.cell_height * _KM2_A_SQUARE_DEGREE
    return -float(f"{area:.2g}"), grid.width * grid.height, grid.bounds, grid.crs or ""


def stack_on(grid: Grid, source: str, bands: Sequence[Band], progress: Progress) -> Stack:
    """Put bands on the grid of the file `source`, and say which must be resampled."""
    placed, to_resample = {}, set()
    for native, band in {band.grid: band for band in bands}.items():
        placed[native] = replace(native, crs=native.crs or grid.crs)
        if native.matches(grid):
            continue
        if native.crs is None and grid.crs is not None and native.fits_in_degrees:
            if not geodesy.in_degrees(grid.crs):
                placed[native] = replace(native, crs=geodesy.LONLAT)
            progress.log(
                f"{band.file_name} has no CRS; its extent suggests longitude and latitude."
            )
        elif (native.crs is None) != (grid.crs is None):
            raise InputError(
                f"{band.file_name} is on another grid than {source}, and one of them has no CRS; "
                "assign a CRS to each layer."
            )
        to_resample.add(placed[native])
    bands = [replace(band, grid=placed[band.grid]) for band in bands]
    if moved := [band for band in bands if band.grid in to_resample]:
        methods = (f"{b.name} ({method_between(b.grid, grid, b.categorical)})" for b in moved)
        progress.log(f"Resampled to the grid of {source}: {listing(methods, 40)}.")
    return Stack(tuple(bands), grid)
