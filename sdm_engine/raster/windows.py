"""Windows of a GeoTIFF that is read through Python, and the bytes that each window needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.raster.grid import Grid, Tile

Span = tuple[int, int]

_NAME = "remote.tif"
# Some files mark the sea with the lowest float32, and state it with too few digits.
_LARGEST_VALUE = 1e30


class Unreadable(Exception):
    """The bytes are not a whole GeoTIFF in longitude and latitude."""


@dataclass(frozen=True)
class WindowedRaster:
    """An open GeoTIFF, or one of its overviews. Bands count from 1."""

    _dataset: Any
    # An overview states no scale or offset of its own.
    _whole: Any

    @property
    def grid(self) -> Grid:
        data, t = self._dataset, self._dataset.transform
        return Grid(t.c, t.f, t.a, -t.e, data.width, data.height, "EPSG:4326")

    @property
    def band_count(self) -> int:
        return self._dataset.count

    @property
    def overview_factors(self) -> list[int]:
        return self._dataset.overviews(1)

    @property
    def has_unscaled_integers(self) -> bool:
        return np.dtype(self._whole.dtypes[0]).kind in "iu" and self._whole.scales[0] == 1

    def packing(self, bands: Sequence[int]) -> np.ndarray:
        """The scales and offsets (2, bands) that turn stored numbers into values."""
        return np.array([self._whole.scales, self._whole.offsets])[:, np.array(bands) - 1]

    def spans(self, window: Tile, bands: Sequence[int]) -> set[Span]:
        """Where the blocks under a window start and stop in the file."""
        rows, columns = (
            range(start // side, (stop - 1) // side + 1)
            for (start, stop), side in zip(
                window.ranges, self._dataset.block_shapes[0], strict=True
            )
        )
        spans = set()
        for band, row, column in ((b, r, c) for b in bands for r in rows for c in columns):
            start, length = (
                int(self._dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
                for item in ("OFFSET", "SIZE")
            )
            if length:
                spans.add((start, start + length))
        return spans

    def stored(self, window: Tile, bands: Sequence[int]) -> np.ndarray:
        """The stored numbers (bands, height, width), with NaN for nodata."""
        values = self._dataset.read(list(bands), window=window.ranges)
        missing = (values == self._dataset.nodata) | (np.abs(values) > np.float64(_LARGEST_VALUE))
        return np.where(missing, np.float32(np.nan), values.astype(np.float32))


@contextmanager
def open_windows(source: Path | Callable[[], Any], factor: int = 1) -> Iterator[WindowedRaster]:
    """Open a path, or the file objects that a function gives, at the overview of this factor.

    Only GDAL's GeoTIFF driver may read it, since other formats can point to files and hosts.
    """
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    def opener(path: str, mode: str = "rb") -> Any:
        if not (callable(source) and path.endswith(_NAME)):
            raise FileNotFoundError(path)
        return source()

    def opened(**more: Any) -> Any:
        if isinstance(source, Path):
            return rasterio.open(source, driver="GTiff", **more)
        return rasterio.open(_NAME, driver="GTiff", opener=opener, **more)

    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), opened() as whole:
            grid = WindowedRaster(whole, whole).grid
            if not (whole.crs and grid.cell_height > 0 and grid.fits_in_degrees):
                raise Unreadable
            if factor == 1:
                yield WindowedRaster(whole, whole)
            else:
                with opened(overview_level=whole.overviews(1).index(factor)) as overview:
                    yield WindowedRaster(overview, whole)
    except (RasterioError, NotGeoreferencedWarning) as error:
        raise Unreadable from error


def cells_touching(shapes: Sequence[Any], grid: Grid) -> Flags:
    """The cells (height, width) that any of some GeoJSON geometries touches."""
    from rasterio.features import geometry_mask

    if not shapes:
        return np.zeros(grid.whole[2:], bool)
    return geometry_mask(shapes, grid.whole[2:], grid.transform, all_touched=True, invert=True)
