"""Scoring many rows at once: one pass gives the members, consensus, spread and novelty."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.maps.consensus import spread
from sdm_engine.maps.novelty import DETAIL_BANDS, Reference
from sdm_engine.maps.range_change import binary
from sdm_engine.models.member import Member
from sdm_engine.models.model import Model
from sdm_engine.raster.tags import NOVELTY, UNCERTAINTY

SUITABILITY = "suitability"
BINARY = "binary"
MEMBERS = "members"
EXTRAPOLATION = "extrapolation"
NOVELTY_DETAILS = "novelty_details"
NOVELTY_BANDS = (*DETAIL_BANDS, "change by clamping")

# Rows scored at once: they stay in the processor's cache, and a cancel never waits long.
CHUNK_ROWS = 2**15


@dataclass(frozen=True)
class Projection(Options):
    clamp: bool = option(
        True,
        "Clamp to the training range",
        "Holds values beyond it at its edge, for regression and machine-learning members. "
        "Envelope and distance members are never clamped.",
        advanced=True,
    )
    mask_novel: bool = option(
        False,
        "Leave novel conditions empty",
        "Gives no score where a variable is beyond the training range or a class is new.",
        advanced=True,
    )
    raw_members: bool = option(
        False,
        "Members on their own scales",
        "Gives each member's score before calibration and any spatial step.",
        advanced=True,
    )
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class Projector:
    """Computes the `wanted` products of a model, each as an array (bands, rows)."""

    model: Model
    wanted: Collection[str]
    options: Projection
    progress: Progress

    def __post_init__(self) -> None:
        if BINARY in self.wanted and np.isnan(self.model.threshold):
            raise InputError(
                "The model has no threshold, so there is no binary map; give it one with the "
                "threshold rule 'fixed'."
            )
        novel = {NOVELTY, EXTRAPOLATION, NOVELTY_DETAILS}.intersection(self.wanted)
        if (novel or self.options.mask_novel) and not len(self.model.sample):
            raise InputError(
                "The model has no training data to measure novelty by; leave that out."
            )

    @cached_property
    def _reference(self) -> Reference:
        return Reference.of(self.model.sample.columns, self.model.sample.categorical)

    @cached_property
    def margin(self) -> int:
        """The cells around a tile that members with a spatial step must see."""
        return max(member.predictor.reach for member in self.model.members)

    def on_grid(self, values: Singles, row: int = 0, column: int = 0) -> dict[str, Singles]:
        """Products for a tile at `row` and `column`, flattened; NaN where any value is missing.

        The values (variables, height, width) include the `margin`, and the products do not.
        """
        from sdm_engine.kernels.blocks import pack

        cells, columns = pack(self.without_margin(values))
        spatial = self.spatial_scores(values, row, column)
        size = np.prod(np.array(values.shape[1:]) - 2 * self.margin)
        return self._scatter(cells, columns, size, spatial)

    def on_rows(
        self, columns: Singles, spatial: Mapping[Member, Singles] | None = None
    ) -> dict[str, Singles]:
        """Products for values (variables, rows); NaN where any is missing."""
        rows = np.flatnonzero(~np.isnan(columns).any(axis=0))
        if 0 < len(rows) == columns.shape[1] <= CHUNK_ROWS:
            products = self._products(columns, spatial or {}).items()
            return {name: np.atleast_2d(np.asarray(p, np.float32)) for name, p in products}
        return self._scatter(rows, columns[:, rows], columns.shape[1], spatial or {})

    @cached_property
    def _seen_classes(self) -> dict[int, Singles]:
        sample = self.model.sample
        classes = np.flatnonzero(sample.categorical).tolist() if len(sample) else []
        return {index: np.unique(sample.columns[index]) for index in classes}

    def count_unseen_classes(self, values: Singles) -> Integers:
        """For each variable, a tile's cells with data whose class is not in the training rows."""
        counts = np.zeros(len(values), np.int64)
        for index, seen in self._seen_classes.items():
            inner = self.without_margin(values)
            unseen = ~np.isin(inner[index], seen) & ~np.isnan(inner[index])
            counts[index] = np.count_nonzero(~np.isnan(inner[:, unseen]).any(axis=0))
        return counts

    def without_margin(self, values: Singles) -> Singles:
        inner = slice(self.margin, -self.margin or None)
        return np.ascontiguousarray(values[:, inner, inner])

    def spatial_scores(self, values: Singles, row: int, column: int) -> dict[Member, Singles]:
        """Score the members that look at neighbouring cells, on a tile with its margin."""
        spatial = {}
        for member in (member for member in self.model.members if member.predictor.reach):
            scores = self._member_map(member, values)
            scores = member.predictor.in_context(scores, row - self.margin, column - self.margin)
            spatial[member] = self.without_margin(scores[None]).ravel()
        return spatial

    def chunks(self, n_rows: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
        for first in range(0, n_rows, size):
            self.progress.check()
            yield slice(first, first + size)

    def _member_map(self, member: Member, values: Singles) -> Singles:
        from sdm_engine.kernels.blocks import pack

        cells, columns = pack(values)
        scores = np.full(values[0].size, np.nan, np.float32)
        for chunk in self.chunks(len(cells)):
            scores[cells[chunk]] = member.predict(columns[:, chunk], self.options.clamp)
        return scores.reshape(values.shape[1:])

    def _scatter(
        self, places: np.ndarray, columns: Singles, size: int, spatial: Mapping[Member, Singles]
    ) -> dict[str, Singles]:
        """Score rows and put them at their `places`. `spatial` has some members' scores for all."""
        several = {MEMBERS: len(self.model.members), NOVELTY_DETAILS: len(NOVELTY_BANDS)}
        bands = {name: several.get(name, 1) for name in self.wanted}
        out = {name: np.full((count, size), np.nan, np.float32) for name, count in bands.items()}
        for chunk in self.chunks(len(places)):
            known = {member: scores[places[chunk]] for member, scores in spatial.items()}
            for name, product in self._products(columns[:, chunk], known).items():
                for band, values in zip(out[name], np.atleast_2d(product), strict=True):
                    band[places[chunk]] = values
        return out

    def _products(self, columns: Singles, known: Mapping[Member, Singles]) -> dict[str, np.ndarray]:
        model, options, wanted = self.model, self.options, self.wanted
        members = np.stack(
            [known[m] if m in known else m.predict(columns, options.clamp) for m in model.members]
        )
        products: dict[str, np.ndarray] = {MEMBERS: members}
        if SUITABILITY in wanted or BINARY in wanted:
            products[SUITABILITY] = model.combined(members)
        if BINARY in wanted:
            products[BINARY] = binary(products[SUITABILITY], model.threshold)
        if UNCERTAINTY in wanted:
            products[UNCERTAINTY] = spread(members)
        if MEMBERS in wanted and options.raw_members:
            products[MEMBERS] = model.member_scores(columns, options.clamp, raw=True)
        if EXTRAPOLATION in wanted or options.mask_novel:
            novel = self._reference.extrapolation(columns)
            if options.mask_novel:
                products = {k: np.where(novel > 0, np.nan, v) for k, v in products.items()}
            products[EXTRAPOLATION] = novel
        if NOVELTY in wanted:
            products[NOVELTY] = self._reference.mess(columns)
        if NOVELTY_DETAILS in wanted:
            clamping = model.scores(columns) - model.scores(columns, clamp=False)
            products[NOVELTY_DETAILS] = np.vstack([self._reference.details(columns), clamping])
        return {name: products[name] for name in wanted}
