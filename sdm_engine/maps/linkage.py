"""Which suitable cells belong to the range: those in patches that link to the species' records."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.background.eligible import Blocks, DistanceBand, Region
from sdm_engine.prepare.region.spread import RecordSpread, one_in_each_cube
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.stack import Stack

# As a share of the records' spread: how finely sites are kept, and the gap that parts two patches.
_STEP = 0.05


@dataclass(frozen=True, eq=False)
class RecordSites:
    """Where a species was recorded, to the nearest `step_km`, so that no map gives a site away.

    Its range ends within `limit_km` of them.
    """

    points: Points
    step_km: float
    limit_km: float

    @classmethod
    def of(cls, sample: Sample) -> "RecordSites | None":
        """The sites of a sample's presences, less strays; None if they are not on the globe."""
        if not sample.has_range or sample.points is None or sample.points.crs is None:
            return None
        points = sample.points.take(sample.present).to(geodesy.LONLAT)
        points = points.take(points.located & (np.abs(points.y) <= 90))
        if len(points) < 2:
            return None
        spread = RecordSpread.of(points)
        step = float(f"{_STEP * spread.km:.2g}")
        verticals = points.take(~spread.strays).in_space() * geodesy.MEAN_RADIUS_KM
        centres = one_in_each_cube(verticals, step)[0]
        digits = max(round(3.5 - np.log10(step)), 0)
        lon, lat = np.round([geodesy.lonlat_of(centre) for centre in centres], digits).T
        return cls(Points(lon, lat, geodesy.LONLAT), step, float(f"{spread.limit_km:.3g}"))

    @classmethod
    def in_tags(cls, stated: Mapping[str, str], source: str) -> "RecordSites | None":
        if not stated.get(tags.SITES):
            return None
        try:
            content = json.loads(stated[tags.SITES])
            lon, lat = np.array([content["lon"], content["lat"]], np.float64)
            step, limit = float(content["step_km"]), float(content["limit_km"])
            if not (lon.ndim == 1 and np.abs(lat).max() <= 90 and np.isfinite(lon).all()):
                raise ValueError
            if not 0 < step <= limit < np.inf:
                raise ValueError
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"The tag {tags.SITES} of {source} is damaged; make the map again."
            ) from error
        return cls(Points(lon, lat, geodesy.LONLAT), step, limit)

    @property
    def as_tags(self) -> dict[str, str]:
        distances = {"step_km": self.step_km, "limit_km": self.limit_km}
        content = distances | {"lon": self.points.x.tolist(), "lat": self.points.y.tolist()}
        return {tags.SITES: json.dumps(content, separators=(",", ":"))}


@dataclass(frozen=True)
class Lattice:
    """A grid's cells in square blocks, which are numbered row by row."""

    grid: Grid
    side: int
    block_km: float

    @property
    def width(self) -> int:
        return -(-self.grid.width // self.side)

    def blocks_at(self, tile: Tile, places: Integers) -> Integers:
        """The block of each of these places in a flattened tile."""
        rows, columns = np.divmod(places, tile.width)
        return (rows + tile.row) // self.side * self.width + (columns + tile.column) // self.side

    def positions_km(self, blocks: Integers) -> Floats:
        """The blocks' centres (blocks, 3). One that is off the globe lies far from all others."""
        rows, columns = (np.array(np.divmod(blocks, self.width)) + 0.5) * self.side
        centres = self.grid.points(rows.clip(0, self.grid.height), columns.clip(0, self.grid.width))
        return np.nan_to_num(geodesy.positions_km(centres))

    def highest(self, tile: Tile, scores: Singles) -> tuple[Integers, Singles]:
        """A tile's blocks with data, and the highest of the scores (maps, cells) in each."""
        starts = [
            np.unique(np.maximum(np.arange(-(low % self.side), high - low, self.side), 0))
            for low, high in tile.ranges
        ]
        scores = scores.reshape(len(scores), tile.height, tile.width)
        scores = np.fmax.reduceat(np.fmax.reduceat(scores, starts[0], 1), starts[1], 2)
        blocks = self.blocks_at(tile, (starts[0][:, None] * tile.width + starts[1]).ravel())
        known = ~np.isnan(scores).all(axis=0).ravel()
        return blocks[known], scores.reshape(len(scores), -1)[:, known]

    def neighbours(self, blocks: Integers) -> Integers:
        """The pairs (2, pairs) of these sorted blocks that touch, as places among them."""
        rows, columns = np.divmod(blocks, self.width)
        pairs = []
        for down, right in (0, 1), (1, -1), (1, 0), (1, 1):
            beside = (columns + right) % self.width
            places, found = _find(blocks, (rows + down) * self.width + beside)
            found &= self.grid.circles_globe | (beside == columns + right)
            pairs.append([np.flatnonzero(found), places[found]])
        return np.hstack(pairs)


@dataclass(frozen=True, eq=False)
class Linkage:
    """For the `blocks` near the records, the highest threshold at which each links to one.

    A cell is in the range if its score and its block's level both reach the threshold, so one
    linkage serves every threshold.
    """

    lattice: Lattice
    sites: RecordSites
    blocks: Integers
    levels: Singles

    def levels_at(self, tile: Tile, places: Integers) -> Singles:
        """The levels of these places in a flattened tile; -inf far from the records."""
        among, found = _find(self.blocks, self.lattice.blocks_at(tile, places))
        return np.where(found, self.levels[among], -np.inf).astype(np.float32)

    @cached_property
    def positions_km(self) -> Floats:
        return self.lattice.positions_km(self.blocks)


@dataclass(frozen=True, eq=False)
class RangeRule:
    """Tells the range from the rest of the suitable ground, now and within `reach_km` later."""

    linkage: Linkage
    threshold: float
    reach_km: float

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        linkage = self.linkage
        return KDTree(linkage.positions_km[linkage.levels >= np.float32(self.threshold)])

    def reaches(self, tile: Tile, places: Integers) -> Flags:
        """Which of these places in a flattened tile lie within reach of the present range."""
        lattice = self.linkage.lattice
        blocks, block_of_place = np.unique(lattice.blocks_at(tile, places), return_inverse=True)
        if not blocks.size:
            return np.zeros(0, bool)
        # From edge to edge, and as a chord, which is what the tree measures.
        angle = min((self.reach_km + lattice.block_km) / geodesy.MEAN_RADIUS_KM, np.pi)
        chord = 2 * geodesy.MEAN_RADIUS_KM * np.sin(angle / 2) if angle < np.pi else np.inf
        distances = self._tree.query(lattice.positions_km(blocks), distance_upper_bound=chord)[0]
        return np.isfinite(distances)[block_of_place]

    def present(self, suitable: Singles, tile: Tile) -> Singles:
        """Cut a tile of a binary map of the present down to the range."""
        return self.ranges(np.stack([suitable, suitable]), tile)[0]

    def ranges(self, suitable: Singles, tile: Tile, places: Integers | None = None) -> Singles:
        """Cut binary maps of now and later (2, ...) down to the range. NaN stays.

        They cover the tile, or else its `places`. Ground that is suitable now but outside the
        range is never a gain, so an unchanged climate changes nothing.
        """
        now, later = ranges = suitable.reshape(2, -1).copy()
        occupied, opened = np.flatnonzero(now == 1), np.flatnonzero((now != 1) & (later == 1))
        at = (occupied, opened) if places is None else (places[occupied], places[opened])
        apart = occupied[self.linkage.levels_at(tile, at[0]) < np.float32(self.threshold)]
        ranges[:, apart] *= 0
        later[opened[~self.reaches(tile, at[1])]] = 0
        return ranges.reshape(suitable.shape)


def find_linkages(
    stack: Stack,
    sites: RecordSites,
    scores_of: Callable[[Tile, Singles], Singles],
    progress: Progress,
    threads: int = 0,
    margin: int = 0,
) -> list[Linkage] | None:
    """Link each of the maps (maps, cells) that `scores_of` gives, reading only near the sites.

    It is None if the maps have no data there, as when a model is carried to another continent.
    """
    from scipy.spatial import KDTree

    grid, cell_km = stack.grid, stack.grid.cell_km_at(sites.points)
    side = max(int(sites.step_km / cell_km), 1)
    lattice = Lattice(grid, side, side * cell_km)
    limit_km = sites.limit_km + lattice.block_km
    band = DistanceBand(geodesy.NearestSites(sites.points), 0, limit_km + lattice.block_km)
    tiles = Blocks(grid, Region(band=band)).tiles(stack.tile_shape)

    def work(tile: Tile, values: Singles) -> tuple[Integers, Singles]:
        return lattice.highest(tile, scores_of(tile, values))

    with stack.each_tile(work, progress, threads, tiles, margin=margin) as results:
        parts = [part for part in results if part[0].size]
    if not parts:
        return None
    # A block can lie across tiles.
    blocks, scores = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    order = np.argsort(blocks)
    blocks, first = np.unique(blocks[order], return_index=True)
    scores = np.nan_to_num(np.fmax.reduceat(scores[:, order], first, 1), nan=-np.inf)

    centres, records = lattice.positions_km(blocks), geodesy.positions_km(sites.points)
    distances = KDTree(records).query(centres, distance_upper_bound=limit_km)[0]
    if not (near := np.isfinite(distances)).any():
        return None
    recorded = distances[near] <= sites.step_km + 0.75 * lattice.block_km
    # A record just off the map, or off its coast, counts at the nearest ground.
    gaps, nearest = KDTree(centres[near]).query(records, distance_upper_bound=limit_km)
    recorded[nearest[np.isfinite(gaps)]] = True
    blocks, pairs = blocks[near], lattice.neighbours(blocks[near])
    return [Linkage(lattice, sites, blocks, _levels(row[near], pairs, recorded)) for row in scores]


def _levels(scores: Singles, pairs: Integers, recorded: Flags) -> Singles:
    """For each block, the lowest score on the best path to a recorded block.

    Such paths run along the spanning tree that joins high scores first (Hu 1961).
    """
    from scipy.sparse import coo_matrix, csgraph

    root, seeds = len(scores), np.flatnonzero(recorded)
    ends = np.hstack([pairs, [seeds, np.full(len(seeds), root)]]).astype(np.int32)
    levels = np.append(scores, np.float32(np.inf))
    costs = np.unique(-levels, return_inverse=True)[1][ends].max(axis=0) + 1.0
    tree = csgraph.minimum_spanning_tree(coo_matrix((costs, tuple(ends)), (root + 1, root + 1)))
    parents = csgraph.breadth_first_order(tree, root, directed=False)[1]
    levels[:root][parents[:root] < 0] = -np.inf
    parents[parents < 0] = root
    while (parents != root).any():
        levels, parents = np.minimum(levels, levels[parents]), parents[parents]
    return levels[:root]


def _find(ordered: Integers, wanted: Integers) -> tuple[Integers, Flags]:
    """The places of some numbers among sorted ones, and whether each is there."""
    places = np.searchsorted(ordered, wanted).clip(0, len(ordered) - 1)
    return places, ordered[places] == wanted
