"""Scoring a tile under every scenario of one period, and pooling the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import as_columns
from sdm_engine.evaluation.metrics import best_threshold
from sdm_engine.fitting.merging import member_skills
from sdm_engine.maps.pooling import VOTES, MemberSkill, Moments, Pool, Pooling
from sdm_engine.maps.uncertainty import (
    Quantiles,
    VariancePartition,
    dispersion,
    shares_and_dominant,
)
from sdm_engine.models.model import Model
from sdm_engine.projection.projector import (
    EXTRAPOLATION,
    MEMBERS,
    NOVELTY_DETAILS,
    SUITABILITY,
    UNCERTAINTY,
    Projection,
    Projector,
)
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.scenarios.labels import Labels

CONSENSUS, SHARES, DOMINANT, CLUSTERS = "consensus", "variance", "dominant", "clusters"

# Members' scores held at once by a thread, which sets how much of a tile it takes at a time.
_SCORES_HELD = 2**22
_CORRELATED_CELLS = 100_000

Products = dict[tuple[str, int | None], Singles]


def joined(stacks: Sequence[Stack]) -> Stack:
    """Stacks on one grid as one, so that a tile of each is read together."""
    fills, size = [], len(stacks[0].bands)
    for place, stack in enumerate(stacks):
        fills += [replace(f, bands=tuple(i + place * size for i in f.bands)) for f in stack.fills]
    return Stack(
        tuple(band for stack in stacks for band in stack.bands), stacks[0].grid, tuple(fills)
    )


def lattice_of(stack: Stack, most_cells: int, progress: Progress, threads: int) -> Singles:
    """Columns of the cells that have every band: all of a small grid, a lattice of a large one."""
    grid = stack.grid
    step = int(np.ceil(np.sqrt(grid.width * grid.height / most_cells)))
    cells = np.arange(0, grid.height, step)[:, None] * grid.width + np.arange(0, grid.width, step)
    columns = as_columns(stack.at_cells(cells.ravel(), progress, threads))
    return columns[:, ~np.isnan(columns).any(axis=0)]


def correlations_under(
    climates: Sequence[Singles],
    scores: Callable[[Singles], Singles],
    n_members: int,
    progress: Progress,
) -> Floats:
    """Between the `scores` of every member under every climate, given on the same cells."""
    count = len(climates) * n_members
    total, step = Moments.of(np.empty((count, 0))), _SCORES_HELD // count + 1
    for start in range(0, climates[0].shape[1], step):
        progress.check()
        total += Moments.of(np.vstack([scores(own[:, start : start + step]) for own in climates]))
    return total.correlations


def pooled_threshold(model: Model, options: Pooling) -> float:
    """The model's own, or for another rule the cut of highest TSS on its held-out scores."""
    if len(model.members) == 1 and options.method not in VOTES:
        return model.threshold
    if (options.method, options.cutoff) == (model.consensus.method, model.consensus.cutoff):
        return model.threshold
    held = model.held_out
    scores = held.members[:, held.unseen]
    if not (scores.size and model.sample.has_range):
        alike = np.ones((len(scores), len(scores)))
        return Pool(options, member_skills(model), alike).threshold()
    pooled = Pool(options, member_skills(model), Moments.of(scores).correlations).combine(scores)
    return float(np.float32(best_threshold(model.sample.present[held.rows[held.unseen]], pooled)))


@dataclass(frozen=True, eq=False)
class Period:
    """Scenarios that are pooled. `stack` holds the model's variables under each in turn.

    Products are keyed by kind and scenario, or None for the whole period.
    """

    model: Model
    labels: Sequence[Labels]
    stack: Stack
    options: Pooling
    projection: Projection
    quantiles: Quantiles
    details: bool
    pooled: bool
    progress: Progress

    @cached_property
    def projector(self) -> Projector:
        kinds = [MEMBERS, *([EXTRAPOLATION] if len(self.model.sample) else [])]
        kinds += [NOVELTY_DETAILS] if self.details else []
        return Projector(
            self.model, kinds, replace(self.projection, raw_members=False), self.progress
        )

    @cached_property
    def partition(self) -> VariancePartition:
        runs = [(labels, member) for labels in self.labels for member in self.model.members]
        return VariancePartition(
            {
                "algorithm": [
                    member.label.removesuffix(f"_{member.replicate}") for _, member in runs
                ],
                "replicate": [str(member.replicate) for _, member in runs],
                "GCM": [labels.gcm for labels, _ in runs],
                "emissions": [labels.emissions for labels, _ in runs],
            }
        )

    @cached_property
    def pool(self) -> Pool:
        """Every member under every scenario."""
        own = member_skills(self.model)
        voices: list[MemberSkill] = [
            replace(voice, label=f"{voice.label} under {labels.name}", run=f"{place}/{voice.run}")
            for place, labels in enumerate(self.labels)
            for voice in own
        ]
        weights = (
            np.tile(self.model.weights, len(self.labels))
            if self.model.consensus.method == "weighted"
            else None
        )
        return Pool(
            self.options,
            voices,
            self._correlations() if self.options.needs_correlations else None,
            weights,
        )

    @cached_property
    def pools(self) -> list[Pool]:
        """Each scenario's own."""
        return [
            self.pool.among(part)
            for part in np.split(np.arange(len(self.pool.voices)), len(self.labels))
        ]

    def _correlations(self) -> Floats:
        step, threads = self.progress.part(0, 0), self.projection.threads
        columns = lattice_of(self.stack, _CORRELATED_CELLS, step, threads)
        scores = partial(self.model.member_scores, clamp=self.projection.clamp)
        climates = np.split(columns, len(self.labels))
        return correlations_under(climates, scores, len(self.model.members), self.progress)

    def on_tile(self, tile: Tile, values: Singles) -> tuple[Products, Floats]:
        """The tile's products (bands, cells), and its area-weighted sums of squares by source."""
        margin, products = self.projector.margin, {}
        most = max(_SCORES_HELD // len(self.pool.voices), 4096)
        width = min(tile.width, max(most // 32, 64))
        squares = np.zeros(len(self.partition.sources))
        for piece in replace(self.stack.grid, height=tile.height, width=tile.width).tiles(
            max(most // width, 1), width
        ):
            (top, bottom), (left, right) = piece.ranges
            window = values[:, top : bottom + 2 * margin, left : right + 2 * margin]
            placed = piece._replace(row=tile.row + top, column=tile.column + left)
            found, more = self._on_piece(placed, window)
            squares += more
            for key, bands in found.items():
                if key not in products:
                    products[key] = np.full(
                        (len(bands), tile.height, tile.width), np.nan, np.float32
                    )
                products[key][:, top:bottom, left:right] = bands.reshape(
                    -1, piece.height, piece.width
                )
        return products, squares

    def _on_piece(self, piece: Tile, values: Singles) -> tuple[Products, Floats]:
        found: Products = {}
        members = []
        for place, climate in enumerate(np.split(values, len(self.labels))):
            own = self.projector.on_grid(np.ascontiguousarray(climate), piece.row, piece.column)
            members.append(own.pop(MEMBERS))
            found |= {(kind, place): bands for kind, bands in own.items()}
        land = np.flatnonzero(np.any([~np.isnan(scores).all(axis=0) for scores in members], axis=0))
        scores = np.vstack([part[:, land] for part in members])
        parts = zip(self.pools, np.split(scores, len(members)), strict=True)
        on_land: Products = {
            (SUITABILITY, i): pool.combine(own) for i, (pool, own) in enumerate(parts)
        }
        squares = np.zeros(len(self.partition.sources))
        if self.pooled:
            on_land[CONSENSUS, None] = self.pool.combine(scores)
            on_land[UNCERTAINTY, None] = dispersion(scores, self.quantiles)
            by_cell = self.partition.squares(scores)
            on_land[SHARES, None], on_land[DOMINANT, None] = shares_and_dominant(by_cell)
            squares = np.nan_to_num(by_cell) @ self.stack.grid.areas_km2(piece).ravel()[land]
            if self.options.method == "cluster":
                on_land[CLUSTERS, None] = self.pool.by_cluster(scores)
        for key, bands in on_land.items():
            found[key] = np.full(
                (len(np.atleast_2d(bands)), piece.height * piece.width), np.nan, np.float32
            )
            found[key][:, land] = bands
        return found, squares
