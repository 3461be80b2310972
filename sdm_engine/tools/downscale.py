"""Change-factor downscaling: a coarse model's change, laid over a fine baseline."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.pairing import pairs_option, read_pairs, unmatched_error
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate import units
from sdm_engine.maps.files import write_variables
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster.band import Band, bands_of
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.band_names import find_bands, require_bands

# A level of temperature; a range of it; anything else that changes by a difference; by a ratio.
_LEVEL, _RANGE, _DIFFERENCE, _RATIO = "level", "range", "difference", "ratio"
_KINDS = {
    **dict.fromkeys((f"bio{n}" for n in (1, 5, 6, 8, 9, 10, 11)), _LEVEL),
    **dict.fromkeys(("tmin", "tmax", "tmean", "mat", "mwmt", "mcmt"), _LEVEL),
    **dict.fromkeys(("bio2", "bio7", "td"), _RANGE),
    **dict.fromkeys((f"bio{n}" for n in (3, 4, *range(12, 20))), _RATIO),
    **dict.fromkeys(("prcp", "map", "msp", "pet", "aet"), _RATIO),
}


@dataclass(frozen=True)
class Downscaling(Options):
    differences: str = option(
        "",
        "Other variables that change by a difference",
        "Names, separated by commas. Temperatures are known by their usual names.",
    )
    ratios: str = option(
        "",
        "Other variables that change by a ratio",
        "Names, separated by commas. Precipitation is known by its usual names.",
    )
    baseline_temperature_units: str = units.temperature_option("Units of the fine temperature")
    ratio_offset: float = option(
        1.0,
        "Added to both sides of a ratio",
        "In mm for precipitation. It keeps a trace of rain in a dry month from counting much.",
        low=0,
        high=1000,
        advanced=True,
    )
    largest_ratio: float = option(
        5.0, "Largest ratio", "Larger ones are cut to this.", low=1, high=1000, advanced=True
    )
    reach_cells: int = option(
        3,
        "Reach beyond the coarse coast (cells)",
        "Coarse cells with no data take the change of their neighbours, up to this far.",
        low=0,
        high=30,
        advanced=True,
    )
    name_pairs: str = pairs_option()
    threads: int = threads_option()


@takes(Downscaling, units.Units)
def downscale(
    baseline: Layers,
    coarse_baseline: Layers,
    scenario: Layers,
    output: PathLike,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> list[str]:
    """Write the scenario on the baseline's grid, under its names and in its units.

    `coarse_baseline` is the scenario's own model in the baseline's period. Gives the names.
    """
    options, coarse_units = Downscaling.among(settings), units.Units.among(settings)
    inputs = [open_bands(layers) for layers in (baseline, coarse_baseline, scenario)]
    fine, before, after = _match_bands(inputs, options.name_pairs, progress)
    labels, count, threads = [band.name for band in fine], len(fine), options.threads
    kinds = _kinds_of_change(labels, options)
    ratio = np.array([kind == _RATIO for kind in kinds])[:, None, None]
    # These come in many scalings, of which a plain ratio is independent.
    amounts = [names.bioclim_within(name) not in ("bio3", "bio4", "bio15") for name in labels]
    offsets = options.ratio_offset * np.array(amounts)[:, None, None]
    # An amount or a range cannot fall below 0.
    floors = np.array([0 if k in (_RATIO, _RANGE) else -np.inf for k in kinds], np.float32)

    def change(tile: Tile, values: Singles) -> tuple[Singles, int]:
        old, new = np.split(values.astype(np.float64), 2)
        low, high = (np.maximum(side, 0) + offsets for side in (old, new))
        factors = np.divide(high, low, out=np.where(high > 0, np.inf, high + 1), where=low != 0)
        reach = options.reach_cells
        core = np.s_[:, reach : reach + tile.height, reach : reach + tile.width]
        cut = int((ratio & (factors > options.largest_ratio))[core].sum())
        changes = np.where(ratio, np.minimum(factors, options.largest_ratio), (new - old) / degree)
        filled = np.array([_fill_from_neighbours(band, reach) for band in changes], np.float32)
        return filled[core], cut

    def apply(tile: Tile, values: Singles) -> tuple[Singles, int]:
        base, changes = np.split(values, 2)
        result = np.maximum(np.where(ratio, base * changes, base + changes), floors[:, None, None])
        return result, int((np.isnan(changes) & ~np.isnan(base)).any(axis=0).sum())

    with Outputs(paths_of(inputs)) as outputs:
        path = outputs.stage(output)
        target = without_fills(stack_of(fine, progress), progress, threads)
        fine_units = units.Units(options.baseline_temperature_units)
        degree = _in_degrees(target, kinds, fine_units, progress, threads)[1][:, None, None]
        coarse = stack_of([*before, *after], progress, leading=after)
        sides = [
            _standardised(Stack(side, coarse.grid), kinds, coarse_units, progress, threads)
            for side in (coarse.bands[:count], coarse.bands[count:])
        ]
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            changes, reach = Path(folder) / "change.tif", options.reach_cells
            first, second = progress.part(0, 0.2), progress.part(0.2, 1)
            both = _concatenate(*sides)
            cuts = write_variables(both, changes, Content(labels), change, first, threads, reach)
            stack = stack_of([*target.bands, *bands_of(changes)], progress, leading=target.bands)
            stack = replace(stack, fills=target.fills)
            content = Content(labels, units=[band.units for band in fine])
            lost = sum(write_variables(stack, path, content, apply, second, threads))
    ways = [_RATIO if kind == _RATIO else _DIFFERENCE for kind in kinds]
    how = (f"{name} ({way})" for name, way in zip(labels, ways, strict=True))
    progress.log(f"Downscaled {listing(how, 60)}.")
    if cut := sum(cuts):
        progress.warn(f"{cut:,} of the coarse ratios were cut to {options.largest_ratio:g}.")
    if lost:
        progress.warn(f"{lost:,} of the baseline's cells lie beyond the scenario, and are nodata.")
    return labels


def _match_bands(
    inputs: Sequence[Sequence[Band]], name_pairs: str, progress: Progress
) -> tuple[list[Band], list[Band], list[Band]]:
    fine, before, after = inputs
    names.check_distinct([band.name for band in fine], [band.file_name for band in fine])
    wanted = [band.name for band in fine]
    by_hand = read_pairs(name_pairs, wanted)
    later = dict(zip(wanted, find_bands(wanted, after, by_hand, "the scenario"), strict=True))
    left = [name for name in wanted if later[name] is None]
    if left == wanted:
        offered = [band.name for band in after]
        raise unmatched_error(left, offered, "the scenario", "name them alike")
    if left:
        progress.warn(f"Left out, because the scenario lacks them: {listing(left, 40)}.")
    kept = [band for band in fine if band.name not in left]
    earlier = require_bands([band.name for band in kept], before, by_hand, "the coarse baseline")
    return kept, list(earlier.values()), list(filter(None, later.values()))


def _kinds_of_change(labels: Sequence[str], options: Downscaling) -> list[str]:
    keys = (
        names.bioclim_within(n) or names.climate_word(n) or names.variable_key(n) for n in labels
    )
    kinds = [_KINDS.get(key, "") for key in keys]
    for text, kind in ((options.differences, _DIFFERENCE), (options.ratios, _RATIO)):
        for name in names.split_list(text):
            index = names.require(name, labels, "the variables to downscale")
            if kind == _RATIO or kinds[index] not in (_LEVEL, _RANGE):
                kinds[index] = kind
    if unknown := [name for name, kind in zip(labels, kinds, strict=True) if not kind]:
        raise InputError(
            f"It is not known how {listing(unknown)} should change; list each under the variables "
            "that change by a difference or by a ratio."
        )
    return kinds


def _in_degrees(
    stack: Stack, kinds: Sequence[str], stated: units.Units, progress: Progress, threads: int
) -> tuple[Stack, np.ndarray]:
    """The stack with its temperatures in °C, and the degrees in one unit of each band."""
    sample = stack.at_cells(stack.grid.transects(), progress.part(0, 0), threads)
    levels = sample[:, [kind == _LEVEL for kind in kinds]]
    bands, degrees = list(stack.bands), np.ones(len(kinds))
    for index, kind in enumerate(kinds):
        if kind in (_LEVEL, _RANGE):
            unit = units.temperature_units_of(bands[index], stated.temperature_units, levels)
            factor, shift = units.TEMPERATURES[unit]
            degrees[index], shift = factor, shift * (kind == _LEVEL)
            bands[index] = units.converted(bands[index], factor, shift, units.CELSIUS)
            # A year's range reaches 75 °C, beyond any one temperature.
            allowance = 20 * (kind == _RANGE)
            units.check_values(bands[index], sample[:, index] * factor + shift - allowance)
    return replace(stack, bands=tuple(bands)), degrees


def _standardised(
    stack: Stack, kinds: Sequence[str], stated: units.Units, progress: Progress, threads: int
) -> Stack:
    stack = without_fills(stack, progress, threads)
    stack = _in_degrees(stack, kinds, stated, progress, threads)[0]
    pairs = zip(stack.names, kinds, strict=True)
    months = [names.month_of(name) if kind == _RATIO else None for name, kind in pairs]
    return units.in_standard_units(stack, months, stated, progress, threads)


def _concatenate(first: Stack, second: Stack) -> Stack:
    count = len(first.bands)
    fills = [replace(f, bands=tuple(index + count for index in f.bands)) for f in second.fills]
    return Stack((*first.bands, *second.bands), first.grid, (*first.fills, *fills))


def _fill_from_neighbours(values: np.ndarray, steps: int) -> np.ndarray:
    """Give each empty cell the mean of its neighbours, ring by ring."""
    height, width = values.shape
    for _ in range(steps):
        padded = np.pad(values, 1, constant_values=np.nan)
        around = np.array([padded[r : r + height, c : c + width] for r, c in np.ndindex(3, 3)])
        counts = (~np.isnan(around)).sum(axis=0)
        means = np.nansum(around, axis=0) / np.where(counts, counts, np.nan)
        values = np.where(np.isnan(values), means, values)
    return values
