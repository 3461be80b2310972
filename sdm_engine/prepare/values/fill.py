"""Finding an undeclared fill value, such as 0 in every climate layer over the sea."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.progress import Progress
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.reading import Fill, positions_by
from sdm_engine.raster.stack import Stack

# No climate has all of any one of these groups at 0: it would have no seasons, or no nights.
_NEVER_ZERO = [{"bio2"}, {"bio3"}, {"bio4"}, {"bio7"}, {"bio5", "bio6"}, {"bio10", "bio11"}]
_USUAL_FILLS = (-9999, -32768, -999)
_LONE_SHARE = 0.02


def impossible_fill(stack: Stack, bands: Sequence[int], values: Singles) -> Fill | None:
    """A fill that shows in these values (cells, bands) as a climate that cannot exist."""
    keys = {names.bioclim_key(stack.bands[index].name) for index in bands}
    months = {names.monthly_key(stack.bands[index].name) or "" for index in bands}
    never_zero = any(group <= keys for group in _NEVER_ZERO)
    never_zero |= sum(key.startswith("t") for key in months) >= 12
    zero = [0] if len(bands) > 1 and never_zero else []
    # A lone layer of another kind, such as depth, can hold any number now and then.
    least = 1 if len(bands) > 1 or None not in keys else max(_LONE_SHARE * len(values), 2)
    for value in (*zero, *_USUAL_FILLS) if bands else ():
        if (_stored(stack, bands, values) == value).all(axis=1).sum() >= least:
            return Fill(value, tuple(bands))
    return None


def without_fills(stack: Stack, progress: Progress, threads: int = 0) -> Stack:
    """Clear the fill that the continuous bands of a grid share, or else that of each file."""
    return clear_fills(stack, {}, progress, threads)


def clear_fills(
    stack: Stack, on_transects: Mapping[Grid, Singles], progress: Progress, threads: int
) -> Stack:
    """Clear fills, reusing all the bands' values along any grid's transects that were read."""
    continuous = [not (band.categorical or band.coordinate) for band in stack.bands]
    for grid, on_grid in positions_by(band.grid for band in stack.bands).items():
        if not (chosen := [index for index in on_grid if continuous[index]]):
            continue
        part = Stack(tuple(stack.bands[index] for index in chosen), grid)
        if grid in on_transects:
            values = on_transects[grid][:, chosen]
        else:
            values = part.at_cells(grid.transects(), progress.part(0, 0), threads)
        shared = impossible_fill(part, range(len(chosen)), values)
        files = positions_by(band.layer for band in part.bands).values()
        for fill in [shared] if shared else [impossible_fill(part, f, values) for f in files]:
            if fill:
                fill = replace(fill, bands=tuple(chosen[index] for index in fill.bands))
                stack = with_fill(stack, fill, progress)
    return stack


def fill_in_gaps(stack: Stack, bands: Sequence[int], at_gaps: Singles) -> Fill | None:
    """A fill that shows as one value in all these bands where the training layers had no data.

    Real new land, such as a glacial shelf, has a varied climate instead.
    """
    stored = _stored(stack, bands, at_gaps)
    stored = stored[~np.isnan(stored).any(axis=1)]
    if not stored.size:
        return None
    value = float(np.median(stored[:, 0]))
    filled = (stored == value).all(axis=1).sum()
    if filled < max(len(stored), len(at_gaps) / 4, 10) / 2:
        return None
    return Fill(value, tuple(bands))


def _stored(stack: Stack, bands: Sequence[int], values: Singles) -> Floats:
    """The values before scale and offset, to the nearest thousandth."""
    scales = np.array([stack.bands[index].scale for index in bands])
    offsets = np.array([stack.bands[index].offset for index in bands])
    return np.round((values[:, list(bands)] - offsets) / scales, 3)


def with_fill(stack: Stack, fill: Fill | None, progress: Progress) -> Stack:
    if fill is None:
        return stack
    progress.log(
        f"Cells where every climate variable of {stack.bands[fill.bands[0]].file_name} is "
        f"{fill.value + 0:g} hold an undeclared fill value, and are treated as nodata."
    )
    return replace(stack, fills=(*stack.fills, fill))
