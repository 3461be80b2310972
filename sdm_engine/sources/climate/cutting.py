"""Fetching the planned parts of one climate, and writing them as one raster."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.climate.possible import quantity_of
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.writer import Content, raster_writer
from sdm_engine.sources.climate.plan import Plan
from sdm_engine.sources.climate.providers import Part

# The most values of a source that are held at once.
_MOST_VALUES = 2**24


def write_climate(
    path: Path, plan: Plan, parts: Sequence[Part], content: Content, wanted: Flags
) -> Flags:
    """Write the `wanted` cells (height, width), and give those that have every variable."""
    grid, complete = plan.grid, np.zeros_like(wanted)
    rows = _MOST_VALUES // (len(content.bands) * grid.width * plan.averaged**2)
    shape = max(rows - rows % 16 or rows, 1), grid.width
    with TemporaryDirectory() as scratch, raster_writer(path, grid, content, shape) as write:
        for part in (part for part in parts if part.member):
            plan.files[part.path].unpack(part.member, Path(scratch, part.member))
        for tile in grid.tiles(*shape):
            strip = slice(*tile.ranges[0])
            fine = (len(content.bands), tile.height * plan.averaged, tile.width * plan.averaged)
            values = np.full(fine, np.nan, np.float32)
            for part in parts:
                _fill(values, content.bands, plan, part, tile, Path(scratch))
            values = np.where(wanted[strip], _block_means(values, plan.averaged), np.nan)
            complete[strip] = ~np.isnan(values).any(axis=0)
            write(tile, values)
    return complete


def _fill(
    values: np.ndarray, names: Sequence[str], plan: Plan, part: Part, tile: Tile, scratch: Path
) -> None:
    """Put what a part has of a tile into `values` (variables, fine rows, fine columns)."""
    file, bands = plan.files[part.path], list(part.bands.values())
    with file.raster(plan.overview, scratch / part.member if part.member else None) as raster:
        scales, offsets = raster.packing(bands)
        for window, row, column in plan.overlaps(file, raster.grid, tile):
            stored = raster.stored(window, bands)
            for number, band, scale, offset in zip(
                part.bands, stored, scales, offsets, strict=True
            ):
                name, band = f"bio{number}", band * scale + offset
                known = band[~np.isnan(band)]
                if known.size and not quantity_of(name).allows(np.median(known)):
                    raise file.damaged(f"gives {name} as {np.median(known):.6g}, in unknown units")
                place = np.s_[row : row + window.height, column : column + window.width]
                values[names.index(name)][place] = band


def _block_means(values: np.ndarray, side: int) -> np.ndarray:
    """The mean of the known values in each square of cells."""
    if side == 1:
        return values
    blocks = values.reshape(len(values), -1, side, values.shape[2] // side, side)
    known = ~np.isnan(blocks)
    with np.errstate(invalid="ignore"):
        return blocks.sum(axis=(2, 4), where=known, dtype=np.float64) / known.sum(axis=(2, 4))
