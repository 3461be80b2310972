"""Finding an undeclared fill value, such as 0 in every climate layer over the sea."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import listing
from sdm_engine.base.progress import Progress
from sdm_engine.climate.possible import Quantity, quantity_of
from sdm_engine.prepare.values.codes import class_codes, codes_of
from sdm_engine.raster.band import Band
from sdm_engine.raster.codes import Codes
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
    """Clear each band's codes, and the fill that a grid's or a file's continuous bands share."""
    return clear_fills(stack, {}, progress, threads)


def clear_fills(
    stack: Stack, on_transects: Mapping[Grid, Singles], progress: Progress, threads: int
) -> Stack:
    """Clear fills and codes, reusing all the bands' values along any transects that were read."""
    for grid, on_grid in positions_by(band.grid for band in stack.bands).items():
        if not (chosen := [index for index in on_grid if not stack.bands[index].coordinate]):
            continue
        part = Stack(tuple(stack.bands[index] for index in chosen), grid)
        known = [values for other, values in on_transects.items() if other.matches(grid)]
        if known:
            values = known[0][:, chosen]
        else:
            values = part.at_cells(grid.transects(), progress.part(0, 0), threads)
        bands = dict(zip(chosen, _with_codes(part, values, progress), strict=True))
        stack = replace(stack, bands=tuple(bands.get(i, b) for i, b in enumerate(stack.bands)))
        continuous = [place for place, band in enumerate(part.bands) if not band.categorical]
        files = positions_by(part.bands[place].layer for place in continuous).values()
        groups = [[continuous[index] for index in file] for file in files]
        shared = impossible_fill(part, continuous, values)
        for fill in [shared] if shared else [impossible_fill(part, g, values) for g in groups]:
            if fill:
                fill = replace(fill, bands=tuple(chosen[index] for index in fill.bands))
                stack = with_fill(stack, fill, progress)
    return stack


def _with_codes(stack: Stack, values: Singles, progress: Progress) -> list[Band]:
    """The bands, each with the codes that show in these values (cells, bands)."""
    stored = _stored(stack, range(len(stack.bands)), values)
    bands, holders = [], defaultdict(list)
    for index, band in enumerate(stack.bands):
        column = stored[:, index]
        if band.categorical:
            codes = Codes(tuple(class_codes(column)))
        else:
            quantity = Quantity() if band.offset else quantity_of(band.name)
            codes = codes_of(stored, index, quantity)
        bands.append(replace(band, codes=codes))
        for code in codes.found:
            holders[code].append(f"'{band.name}' in {band.file_name}")
    for code, held_by in holders.items():
        progress.log(
            f"{code + 0:.7g} stands apart from all other values of {listing(held_by)}, so it is "
            "an undeclared fill value, and is treated as nodata."
        )
    return bands


def empty_faults(stack: Stack, values: Singles, progress: Progress, threads: int) -> list[str]:
    """A message for each file with bands that hold no data at all.

    Only bands with none in `values` (cells, bands) are searched, and only up to their first.
    """
    suspects = np.flatnonzero(np.isnan(values).all(axis=0))
    empty = []
    for grid, places in positions_by(stack.bands[index].grid for index in suspects).items():
        unseen = suspects[places]
        search = replace(stack, grid=grid).each_tile(
            lambda _, tile: np.isnan(tile).all(axis=(1, 2)), progress.part(0, 0), threads
        )
        with search as results:
            for blank in results:
                if not (unseen := unseen[blank[unseen]]).size:
                    break
        empty += [stack.bands[index] for index in unseen]
    return [
        f"{file} is empty: every cell of {listing(repr(empty[i].name) for i in places)} is "
        "nodata; download or make the file again, or leave it out."
        for file, places in positions_by(band.file_name for band in empty).items()
    ]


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
    """The values before scale and offset, less the rounding errors of whole numbers."""
    scales = np.array([stack.bands[index].scale for index in bands])
    offsets = np.array([stack.bands[index].offset for index in bands])
    stored = (values[:, list(bands)] - offsets) / scales
    rounded = np.rint(stored)
    error = 2e-7 * np.abs(stored) + 2e-7 * np.abs(offsets / scales)
    return np.where(np.abs(stored - rounded) <= error, rounded, stored)


def with_fill(stack: Stack, fill: Fill | None, progress: Progress) -> Stack:
    if fill is None:
        return stack
    progress.log(
        f"Cells where every climate variable of {stack.bands[fill.bands[0]].file_name} is "
        f"{fill.value + 0:g} hold an undeclared fill value, and are treated as nodata."
    )
    return replace(stack, fills=(*stack.fills, fill))


def finds_fill(stack: Stack) -> bool:
    """Whether any fill or code was found, so that values read before then are out of date."""
    return bool(stack.fills) or any(band.codes.found for band in stack.bands)
