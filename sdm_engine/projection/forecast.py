"""Scoring a tile under every scenario of one period, and pooling the results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import known
from sdm_engine.base.progress import Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import as_columns
from sdm_engine.maps.pooling import MemberSkill, Moments, Pool, Pooling
from sdm_engine.maps.uncertainty import (
    Quantiles,
    VariancePartition,
    dispersion,
    shares_and_dominant,
)
from sdm_engine.models.member import next_label
from sdm_engine.prepare.training import Training
from sdm_engine.projection.projector import CHUNK_ROWS, MEMBERS, SUITABILITY, Projector
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.tags import SHARES, UNCERTAINTY
from sdm_engine.scenarios.faults import Review
from sdm_engine.scenarios.files import Scenario
from sdm_engine.scenarios.labels import Labels
from sdm_engine.scenarios.matching import Matching, reviewed_stack, scenario_stacks

CONSENSUS, DOMINANT, CLUSTERS = "consensus", "dominant", "clusters"

# Members' scores held at once by a thread, which sets how much of a tile it takes at a time.
_SCORES_HELD = 2**22
_CORRELATED_CELLS = 100_000

# The places of some of a period's scenarios.
Group = tuple[int, ...]
# By kind of map and the scenarios that it is of.
Products = dict[tuple[str, Group], Singles]


def forecast_stacks(
    training: Training,
    baseline: Sequence[Band],
    scenarios: Sequence[Scenario],
    options: Matching,
    progress: Progress,
    threads: int,
) -> list[Stack]:
    """Line up and check the baseline, and then each scenario on the baseline's grid."""
    # Conversions and pairs are for the scenarios, and a baseline other than the training layers.
    is_training = {band.layer.path for band in baseline} <= {
        layer.path for layer in training.layers
    }
    review = Review.of_baseline(is_training)
    unpaired = replace(options, name_pairs="") if is_training else options
    now = reviewed_stack(training, baseline, baseline, unpaired, review, progress, threads)
    if now and now.grid.crs is None:
        review.faults.append("The baseline has no CRS, so its areas are unknown; assign it one.")
        now = None
    later = scenario_stacks(training, scenarios, baseline, options, progress, threads, now, review)
    return [known(now), *later]


def joined_stacks(stacks: Sequence[Stack]) -> Stack:
    """Join stacks on one grid, so that a tile of each is read together."""
    size = len(stacks[0].bands)
    fills = []
    for place, stack in enumerate(stacks):
        fills += [replace(f, bands=tuple(i + place * size for i in f.bands)) for f in stack.fills]
    bands = tuple(band for stack in stacks for band in stack.bands)
    return Stack(bands, stacks[0].grid, tuple(fills))


def futures_by_period(climates: Sequence[Labels]) -> dict[str, list[int]]:
    """The places of each period's futures. The first climate is the baseline."""
    periods: dict[str, list[int]] = {}
    for index, labels in enumerate(climates):
        if index and not labels.is_hindcast:
            periods.setdefault(labels.period, []).append(index)
    return periods


def futures_by_pathway(climates: Sequence[Labels]) -> dict[Labels, list[int]]:
    """The places of the futures that are pooled: those of one pathway and period."""
    groups: dict[Labels, list[int]] = {}
    for indices in futures_by_period(climates).values():
        for index in sorted(indices, key=lambda index: climates[index].emissions):
            groups.setdefault(replace(climates[index], gcm=""), []).append(index)
    return groups


@dataclass(frozen=True, eq=False)
class Period:
    """A model under scenarios whose members are pooled by some `rules`, with a band for each rule.

    `stack` holds the model's variables under each scenario in turn. `weights` replace the members'
    TSS in the weighted mean. Each of the `groups` of scenarios has a consensus, and with
    `quantiles` the spread among all members and scenarios is then mapped too.
    """

    projector: Projector
    skills: Sequence[MemberSkill]
    weights: Floats | None
    rules: Sequence[Pooling]
    labels: Sequence[Labels]
    stack: Stack
    groups: Sequence[Group]
    quantiles: Quantiles | None = None

    def __post_init__(self) -> None:
        # What is cached is worked out before any threads start.
        _ = [pool.weights for pools in self.pools.values() for pool in pools]

    @cached_property
    def partition(self) -> VariancePartition:
        members = self.projector.model.members
        by_replicate: dict[int, Counter[str]] = defaultdict(Counter)
        variants = [next_label(by_replicate[m.replicate], m.algorithm) for m in members]
        return VariancePartition(
            {
                "algorithm": variants * len(self.labels),
                "replicate": [str(member.replicate) for member in members] * len(self.labels),
                "GCM": [labels.gcm for labels in self.labels for _ in members],
                "emissions": [labels.emissions for labels in self.labels for _ in members],
            }
        )

    @cached_property
    def pools(self) -> dict[Group, list[Pool]]:
        """For each scenario and each group, the pools of its members by each rule."""
        skills = [
            replace(skill, label=f"{skill.label} under {labels.name}", run=f"{place}/{skill.run}")
            for place, labels in enumerate(self.labels)
            for skill in self.skills
        ]
        weights = None if self.weights is None else np.tile(self.weights, len(self.labels))
        needed = any(rule.needs_correlations for rule in self.rules)
        correlations = self._correlations() if needed else None
        whole = [Pool(rule, skills, correlations, weights) for rule in self.rules]
        rows = np.arange(len(skills)).reshape(len(self.labels), -1)
        groups = [*((place,) for place in range(len(self.labels))), *self.groups]
        return {group: [p.among(rows[list(group)].ravel()) for p in whole] for group in groups}

    def _chunks(self, n_cells: int) -> Iterator[slice]:
        size = min(max(_SCORES_HELD // len(self.labels) // len(self.skills), 4096), CHUNK_ROWS)
        return self.projector.chunks(n_cells, size)

    def _correlations(self) -> Floats:
        """Correlate the members on all the cells of a small grid, or a lattice of a large one."""
        grid, projector = self.stack.grid, self.projector
        step = int(np.ceil(np.sqrt(grid.width * grid.height / _CORRELATED_CELLS)))
        rows, columns = np.arange(0, grid.height, step), np.arange(0, grid.width, step)
        cells = (rows[:, None] * grid.width + columns).ravel()
        progress, options = projector.progress.part(0, 0), projector.options
        values = as_columns(self.stack.at_cells(cells, progress, options.threads))
        climates = np.split(values[:, ~np.isnan(values).any(axis=0)], len(self.labels))

        def moments(chunk: slice) -> Moments:
            scores = [projector.model.member_scores(c[:, chunk], options.clamp) for c in climates]
            return Moments.of(np.vstack(scores))

        none = Moments.of(np.empty((len(self.labels) * len(self.skills), 0)))
        chunks = list(self._chunks(climates[0].shape[1]))
        with in_parallel(moments, chunks, progress, options.threads, ahead=1) as parts:
            return sum(parts, none).correlations

    def on_tile(self, tile: Tile, values: Singles) -> tuple[Products, Floats]:
        """Give a tile's products (bands, cells), and its area-weighted sums of squares by source.

        The values include the projector's margin.
        """
        from sdm_engine.kernels.blocks import pack

        projector, climates = self.projector, np.split(values, len(self.labels))
        spatial = [projector.spatial_scores(c, tile.row, tile.column) for c in climates]
        climates = [projector.without_margin(climate) for climate in climates]
        missing = np.all([np.isnan(climate).any(axis=0) for climate in climates], axis=0)
        land = pack(np.where(missing, np.float32(np.nan), np.float32(0))[None])[0]
        products: Products = {}
        squares = np.zeros(len(self.partition.sources) if self.quantiles else 0)
        # A tile with no land still needs every product.
        for cells in [land[chunk] for chunk in self._chunks(len(land))] or [land]:
            scored = [
                projector.on_rows(
                    climate.reshape(len(climate), -1).take(cells, axis=1),
                    {member: scores[cells] for member, scores in known.items()},
                )
                for climate, known in zip(climates, spatial, strict=True)
            ]
            parts, by_cell = self._pool(scored)
            if by_cell is not None and cells.size:
                squares += np.nan_to_num(by_cell) @ self.stack.grid.areas_km2(tile).flat[cells]
            for key, bands in parts.items():
                if key not in products:
                    shape = len(np.atleast_2d(bands)), missing.size
                    products[key] = np.full(shape, np.nan, np.float32)
                products[key][:, cells] = bands
        return products, squares

    def _pool(self, scored: list[dict[str, Singles]]) -> tuple[Products, Floats | None]:
        """Pool some cells' scores under each scenario, and give their sums of squares if wanted."""
        members = [products.pop(MEMBERS) for products in scored]
        parts: Products = {}
        for place, scores in enumerate(members):
            parts |= {(kind, (place,)): bands for kind, bands in scored[place].items()}
            parts[SUITABILITY, (place,)] = np.stack([p.combine(scores) for p in self.pools[place,]])
        for group in self.groups:
            scores, pools = np.vstack([members[place] for place in group]), self.pools[group]
            parts[CONSENSUS, group] = np.stack([pool.combine(scores) for pool in pools])
            if self.quantiles and self.rules[0].method == "cluster":
                parts[CLUSTERS, group] = pools[0].by_cluster(scores)
        if not (self.groups and self.quantiles):
            return parts, None
        scores, every = np.vstack(members), tuple(range(len(members)))
        by_cell = self.partition.squares(scores)
        parts[UNCERTAINTY, every] = dispersion(scores, self.quantiles)
        parts[SHARES, every], parts[DOMINANT, every] = shares_and_dominant(by_cell)
        return parts, by_cell
