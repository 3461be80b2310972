"""Drawing cells by area: in one pass over the layers, or on a huge grid by rejection sampling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.progress import Progress
from sdm_engine.base.seeds import cell_uniform
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.background.eligible import Blocks, Region
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.stack import Stack

# Up to this many cells, a whole pass takes a few seconds.
LARGE_CELLS = 50_000_000
# Reading one scattered cell costs about as much as this many cells of a pass.
_CELLS_PER_TRIAL = 500
_FIRST_TRIALS = 1000
_PROPOSALS = 50_000


@dataclass(frozen=True, eq=False)
class Background:
    """Cells in rising order, their values (cells, bands), and the area that each stands for.

    `lost` counts, for each band, the cells that it lacks although another band has them.
    `eligible` counts the cells that could have been drawn. It is None if only some cells were
    tried, and `lost` then counts among those.
    """

    cells: Integers
    values: Singles
    weights: Floats
    lost: Integers
    eligible: int | None = None


def draw_background(
    stack: Stack,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
    threads: int = 0,
    region: Region | None = None,
) -> Background:
    """Draw cells with data, without replacement, each as likely as its area times any bias."""
    return draw_backgrounds(stack, count, [rng], progress, threads, region or Region())[0]


def draw_backgrounds(
    stack: Stack,
    count: int,
    rngs: Sequence[np.random.Generator],
    progress: Progress,
    threads: int,
    region: Region,
    share: float = 0,
) -> list[Background]:
    """An independent draw for each generator. A `share` of the eligible cells lowers `count`."""
    blocks = Blocks(stack.grid, region)
    salts = [rng.integers(2**63, dtype=np.uint64) for rng in rngs]
    # Trials cannot count the eligible cells, nor know the largest bias.
    if blocks.cell_count > LARGE_CELLS and not share and region.bias is None:
        most_trials = blocks.cell_count // _CELLS_PER_TRIAL // len(rngs)
        draws = []
        for index, rng in enumerate(rngs):
            step = progress.part(index / len(rngs), (index + 1) / len(rngs))
            draw = _draw_by_rejection(stack, blocks, count, most_trials, rng, step, threads)
            if draw is None:
                break
            draws.append(draw)
        else:
            return draws
    return _draw_in_one_pass(stack, blocks, count, share, salts, progress, threads)


def _draw_in_one_pass(
    stack: Stack,
    blocks: Blocks,
    count: int,
    share: float,
    salts: Sequence[np.uint64],
    progress: Progress,
    threads: int,
) -> list[Background]:
    """Draw the cells with the lowest random keys (Efraimidis & Spirakis 2006).

    A key comes from the cell's number, so the draw does not depend on how the files are laid out.
    """
    grid, region, bands = stack.grid, blocks.region, len(stack.bands)

    def candidates(tile: Tile, values: Singles) -> tuple[list[list[np.ndarray]], Integers, int]:
        values = values.reshape(len(values), -1)
        missing = np.isnan(values[:bands])
        places = np.flatnonzero(~missing.all(axis=0))
        rows, columns = np.divmod(places, tile.width)
        cells = grid.cells_in(tile, rows, columns)
        inside = region.admits(grid, cells) if region.is_bounded else np.ones(len(cells), bool)
        partial = missing.any(axis=0)[places]
        lost = missing[:, places[inside & partial]].sum(axis=1)
        usable = inside & ~partial
        sizes = grid.areas_at(tile, rows, columns) if usable.any() else np.zeros(len(cells))
        sizes = np.maximum(sizes, 1e-30)
        if region.envelope is not None:
            usable &= ~region.in_envelope(values[:bands, places])
        if region.bias is not None:
            sizes[usable] *= region.effort(values[-1, places[usable]])
            usable &= sizes > 0
        places, cells, sizes = places[usable], cells[usable], sizes[usable]
        per_draw: list[list[np.ndarray]] = []
        for salt in salts:
            keys = -np.log(cell_uniform(cells, salt)) / sizes
            best = _lowest_keys(keys, count + 1)
            per_draw.append([keys[best], cells[best], sizes[best], values[:bands, places[best]].T])
        return per_draw, lost, len(cells)

    none: list[np.ndarray] = [np.empty(0), np.empty(0, np.int64), np.empty(0)]
    none.append(np.empty((0, bands), np.float32))
    kept, lost, eligible = [none for _ in salts], np.zeros(bands, np.int64), 0
    with_bias = region.with_bias(stack)
    tiles = blocks.tiles(with_bias.tile_shape)
    with with_bias.each_tile(candidates, progress, threads, tiles, working_bands=20) as results:
        for per_draw, lost_here, eligible_here in results:
            for index, more in enumerate(per_draw):
                joined = list(map(np.concatenate, zip(kept[index], more, strict=True)))
                best = _lowest_keys(joined[0], count + 1)
                kept[index] = [array[best] for array in joined]
            lost, eligible = lost + lost_here, eligible + eligible_here
    wanted = min(count, max(round(share * eligible), 1)) if share else count
    return [Background(*_select_cells(wanted, *arrays), lost, eligible) for arrays in kept]


def _select_cells(
    count: int, keys: Floats, cells: Integers, sizes: Floats, values: Singles
) -> tuple[Integers, Singles, Floats]:
    """The cells with the lowest keys, their values and their weights.

    The weights are about equal until nearly all cells are drawn, when they become the sizes.
    """
    cutoff = np.partition(keys, count)[count] if len(keys) > count else np.inf
    drawn = np.flatnonzero(keys < cutoff)
    drawn = drawn[np.argsort(cells[drawn])]
    weights = sizes[drawn] / -np.expm1(-sizes[drawn] * cutoff)
    weights /= weights.mean() if drawn.size else 1
    return cells[drawn], values[drawn], weights


def _draw_by_rejection(
    stack: Stack,
    blocks: Blocks,
    count: int,
    most_trials: int,
    rng: np.random.Generator,
    progress: Progress,
    threads: int,
) -> Background | None:
    """Read random cells until enough are usable; None if a whole pass would be quicker."""
    grid, region = stack.grid, blocks.region
    largest = _areas(grid, blocks.random_cells(_PROPOSALS, rng)).max()
    queue, tried, proposed = np.empty(0, np.int64), 0, 0
    values, usable = np.empty((0, len(stack.bands)), np.float32), np.empty(0, bool)
    while (n_usable := int(usable.sum())) < count:
        # A little more than the rate so far asks for, so that one more round is usually enough.
        needed = tried + int((count - n_usable) * 1.03 * (tried + 1) / (n_usable + 1)) + 20
        if needed > most_trials:
            return None
        needed = needed if tried else min(needed, _FIRST_TRIALS)
        while len(queue) < needed:
            progress.check()
            if (proposed := proposed + _PROPOSALS) > 10 * most_trials + _PROPOSALS:
                return None
            cells = blocks.random_cells(_PROPOSALS, rng)
            cells = cells[rng.random(len(cells)) * largest < _areas(grid, cells)]
            queue = np.r_[queue, cells[region.admits(grid, cells)]]
            queue = queue[np.sort(np.unique(queue, return_index=True)[1])]
        step = progress.part(n_usable / count, 1 if tried else 0)
        values = np.vstack([values, stack.at_cells(queue[tried:needed], step, threads)])
        usable = ~np.isnan(values).any(axis=1) & ~region.in_envelope(values.T)
        tried = needed
    missing = np.isnan(values)
    drawn = np.flatnonzero(usable)[:count]
    drawn = drawn[np.argsort(queue[drawn])]
    lost = missing[~missing.all(axis=1)].sum(axis=0)
    return Background(queue[drawn], values[drawn], np.ones(count), lost)


def _areas(grid: Grid, cells: Integers) -> Floats:
    """The areas of scattered cells, in proportion; 0 off the globe."""
    if grid.crs is None:
        return np.ones(len(cells))
    centres, halves = grid.centres(cells), np.array([-0.5, 0.5])
    x, y = np.broadcast_arrays(
        centres.x + halves[:, None] * grid.cell_width,
        centres.y + halves[:, None, None] * grid.cell_height,
    )
    with np.errstate(invalid="ignore"):
        corners = Points(x.ravel(), y.ravel(), grid.crs).in_space().reshape(2, 2, -1, 3)
        return np.nan_to_num(geodesy.mesh_areas_km2(corners).ravel())


def _lowest_keys(keys: Floats, count: int) -> Integers:
    return np.argpartition(keys, count)[:count] if len(keys) > count else np.arange(len(keys))
