"""Bands read onto a grid: nodata, masks and fill values first, and only then resampling."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sdm_engine.base.arrays import Flags, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.raster.band import COORDINATES, Band, Layer
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.resampling import NEAREST, Resampler, method_between

Key = TypeVar("Key", bound=Hashable)

# No measurement is this large; writers use such values for nodata without always saying so.
_LARGEST_VALUE = 1e30
# Systems allow a process as few as 256 open files.
_MOST_OPEN_FILES = 48
# One call to GDAL costs about as much as reading this many cells.
_CELLS_A_CALL = 2**14


@dataclass(frozen=True)
class Fill:
    """An undeclared nodata value: a cell is empty where all these bands hold it.

    With a `witness`, only cells where that band has no data count, which spares true zeros.
    """

    value: float
    bands: tuple[int, ...]
    witness: Band | None = None


def positions_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """Where each distinct key occurs."""
    positions: dict[Key, list[int]] = {}
    for position, key in enumerate(keys):
        positions.setdefault(key, []).append(position)
    return positions


class _OpenFiles:
    """The files of one reader, each opened when it is first read."""

    def __init__(self, handles: ExitStack) -> None:
        self._handles = handles
        self._open: dict[Layer, Any] = {}

    @contextmanager
    def opened(self, layer: Layer) -> Iterator[Any]:
        if layer not in self._open and len(self._open) < _MOST_OPEN_FILES:
            self._open[layer] = layer.open()
            self._handles.callback(self._open[layer].close)
        dataset = self._open[layer] if layer in self._open else layer.open()
        try:
            yield dataset
        finally:
            if layer not in self._open:
                dataset.close()


class _NativeReader:
    """Some of a stack's bands that share a grid, read on that grid."""

    def __init__(
        self, bands: Sequence[Band], chosen: Sequence[int], fills: Sequence[Fill], files: _OpenFiles
    ) -> None:
        self._bands, self._files = [bands[index] for index in chosen], files
        self._sources = positions_by((band.layer, band.stored_type) for band in self._bands)
        self._all_bands = bands
        self._places = {index: place for place, index in enumerate(chosen)}
        self._fills = [fill for fill in fills if not self._places.keys().isdisjoint(fill.bands)]

    def read(self, tile: Tile) -> Singles:
        return self.read_all([tile]).reshape(-1, tile.height, tile.width)

    def read_all(self, tiles: Sequence[Tile]) -> Singles:
        """The cells of the tiles, one after another: (bands, cells)."""
        size = sum(tile.height * tile.width for tile in tiles)
        values = np.empty((len(self._bands), size), np.float32)
        for (layer, _), places in self._sources.items():
            together = len(tiles) == 1 and places[-1] - places[0] == len(places) - 1
            out = values[places[0] : places[-1] + 1] if together else values[places]
            with self._files.opened(layer) as dataset:
                _read_into(out, dataset, [self._bands[place] for place in places], tiles)
            if not together:
                values[places] = out
        for band, row in zip(self._bands, values, strict=True):
            if band.series and not band.categorical:
                years = _NativeReader(band.series, range(len(band.series)), (), self._files)
                mean = years.read_all(tiles).mean(axis=0, dtype=np.float64)
                row[:] = mean * band.scale + band.offset
        for fill in self._fills:
            empty = self._filled_cells(fill, values, tiles)
            for index in self._places.keys() & fill.bands:
                np.copyto(values[self._places[index]], np.nan, where=empty)
        return values

    def _filled_cells(self, fill: Fill, values: Singles, tiles: Sequence[Tile]) -> Flags:
        empty = np.ones(values.shape[1], bool)
        for index in fill.bands:
            band, place = self._all_bands[index], self._places.get(index)
            band_values = self._nearest(band, tiles) if place is None else values[place]
            same = band_values == np.float32(fill.value * band.scale + band.offset)
            # Another band may have been cleared already, or end sooner.
            empty &= same | np.isnan(band_values) if place is None else same
        if fill.witness:
            empty &= np.isnan(self._nearest(fill.witness, tiles))
        return empty

    def _nearest(self, band: Band, tiles: Sequence[Tile]) -> Singles:
        grid = self._bands[0].grid
        native = _NativeReader([band], [0], (), self._files)
        if band.grid.matches(grid):
            return native.read_all(tiles)[0]
        resampler = Resampler(native.read, 1, band.grid, grid, NEAREST)
        return np.concatenate([resampler.read(tile).ravel() for tile in tiles])


def _read_into(out: Singles, dataset: Any, bands: Sequence[Band], tiles: Sequence[Tile]) -> None:
    """Fill `out` (bands, cells) with the values as a GIS shows them, NaN where there are none."""
    from rasterio.errors import RasterioError

    start = 0
    for tile in tiles:
        shape, stop = (len(bands), tile.height, tile.width), start + tile.height * tile.width
        try:
            _read_tile(out[:, start:stop].reshape(shape), dataset, bands, tile)
        except RasterioError as error:
            raise InputError(
                f"Cannot read '{bands[0].name}' in {bands[0].file_name} near row {tile.row + 1}; "
                "the file is damaged or incomplete, so copy or download it again."
            ) from error
        start = stop
    for band, values in zip(bands, out, strict=True):
        _decode(band, values)


def _read_tile(out: Singles, dataset: Any, bands: Sequence[Band], tile: Tile) -> None:
    """Fill `out` (bands, height, width) north-up, however the file's rows and columns run."""
    rows_rise, columns_rise = dataset.transform.e > 0, dataset.transform.a > 0
    if bands[0].transposed:
        tile, out = Tile(tile.column, tile.row, tile.width, tile.height), out.swapaxes(1, 2)
    if rows_rise != bands[0].transposed:
        tile, out = tile._replace(row=dataset.height - tile.row - tile.height), out[:, ::-1]
    if columns_rise and bands[0].transposed:
        tile, out = tile._replace(column=dataset.width - tile.column - tile.width), out[..., ::-1]
    stored = out if out.flags.c_contiguous else np.empty(out.shape, np.float32)
    dataset.read([band.index for band in bands], window=tile.ranges, out=stored)
    for band, values in zip(bands, stored, strict=True):
        if band.masked:
            values[dataset.read_masks([band.index], window=tile.ranges)[0] == 0] = np.nan
    if stored is not out:
        out[:] = stored


def _decode(band: Band, values: Singles) -> None:
    if band.nodata is not None and abs(band.nodata) < _LARGEST_VALUE:
        np.copyto(values, np.nan, where=values == np.float32(band.nodata))
    least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if max(-least, most) >= _LARGEST_VALUE:
        values[np.abs(values) >= _LARGEST_VALUE] = np.nan
    band.codes.clear(values, least, most)
    for item in band.layer.extra_nodata:
        if item.band == band.index:
            low, high = np.clip([item.low, item.high], -1e38, 1e38).astype(np.float32)
            values[(values >= low) & (values <= high)] = np.nan
    if (band.scale, band.offset) != (1, 0):
        values[:] = values.astype(np.float64) * band.scale + band.offset


class Reader:
    """Reads bands onto `grid`. It holds open files, so each thread needs its own."""

    def __init__(
        self, bands: Sequence[Band], grid: Grid, fills: Sequence[Fill], handles: ExitStack
    ) -> None:
        self._count, self._grid, files = len(bands), grid, _OpenFiles(handles)
        self._parts: list[tuple[list[int], Callable[[Sequence[Tile]], Singles]]] = []
        stays = {other: other.matches(grid) for other in {band.grid for band in bands}}
        keys = (
            (b.coordinate, None, False) if stays[b.grid] else (b.coordinate, b.grid, b.categorical)
            for b in bands
        )
        for (coordinate, source, categorical), chosen in positions_by(keys).items():
            native = _NativeReader(bands, chosen, fills, files)
            if coordinate:
                self._parts.append((chosen, _tile_by_tile(self._coordinate(coordinate))))
            elif source is None:
                self._parts.append((chosen, native.read_all))
            else:
                method = method_between(source, grid, categorical)
                resampler = Resampler(native.read, len(chosen), source, grid, method)
                self._parts.append((chosen, _tile_by_tile(resampler.read)))

    def _coordinate(self, name: str) -> Callable[[Tile], np.ndarray]:
        axis = COORDINATES.index(name)
        return lambda tile: np.broadcast_to(self._grid.lonlat(tile)[axis], (1, *tile[2:]))

    def _read_all(self, tiles: Sequence[Tile]) -> Singles:
        if len(self._parts) == 1:
            return self._parts[0][1](tiles)
        values = np.empty((self._count, sum(t.height * t.width for t in tiles)), np.float32)
        for chosen, read in self._parts:
            values[chosen] = read(tiles)
        return values

    def read(self, tile: Tile, margin: int = 0) -> Singles:
        """The values (bands, height, width), reaching `margin` cells beyond the tile."""
        if not margin:
            return self._read_all([tile]).reshape(-1, tile.height, tile.width)
        wanted = np.array(tile.ranges) + np.array([-margin, margin])
        on_grid = np.clip(wanted, 0, [[self._grid.height], [self._grid.width]])
        (top, bottom), (left, right) = on_grid.tolist()
        values = self.read(Tile(top, left, bottom - top, right - left))
        return np.pad(values, [(0, 0), *np.abs(wanted - on_grid)], constant_values=np.nan)

    def pick(self, rows: Integers, columns: Integers) -> Singles:
        """The values (bands, cells) at cells of one tile: singly if they are few, else together."""
        window = Tile.around(rows, columns)
        cells, places = np.unique(rows * self._grid.width + columns, return_inverse=True)
        if len(cells) * _CELLS_A_CALL < window.height * window.width:
            singles = [self._grid.tile_of(cell) for cell in cells.tolist()]
            return self._read_all(singles)[:, places]
        return self.read(window)[:, rows - window.row, columns - window.column]


def _tile_by_tile(read: Callable[[Tile], np.ndarray]) -> Callable[[Sequence[Tile]], Singles]:
    def read_all(tiles: Sequence[Tile]) -> Singles:
        parts = [read(tile).reshape(-1, tile.height * tile.width) for tile in tiles]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    return read_all
