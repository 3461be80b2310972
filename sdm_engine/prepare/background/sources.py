"""Drawing background and pseudo-absences by any strategy, or taking them from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table
from sdm_engine.prepare.background.cells import Background, draw_backgrounds
from sdm_engine.prepare.background.eligible import DistanceBand, Region
from sdm_engine.prepare.background.options import (
    ENVELOPE,
    MOST_POINTS,
    STRATIFIED,
    BackgroundOptions,
)
from sdm_engine.prepare.background.strata import POOL_CELLS, Strata, choose_evenly
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.losses import check_placing
from sdm_engine.prepare.records.screening import reasons_to_leave_out
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.prepare.values.extraction import Sites, sites_on
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.stack import Stack

_INFLATES = (
    "That makes presences easy to tell from background, so it inflates AUC, TSS and kappa; do "
    "not compare them with scores on random background."
)


@dataclass(frozen=True)
class BackgroundTable:
    """A table of background points. From a target group, only the distinct sites are used."""

    table: Table
    distinct: bool = False

    def fields(self, records: Fields) -> Fields:
        """How to read this table: by the records' coordinate fields, if it has them too."""
        named = {records.x_field, records.y_field}
        shared = self.table.geometry is None and named <= set(self.table.columns)
        return records if shared else replace(records, x_field="", y_field="")

    def faults(self, points: Points | None, grid: Grid | None, fields: Fields) -> dict[str, Flags]:
        """The rows to leave out, by reason. A target group is cleaned as the records are."""
        fields = replace(fields, clean=fields.clean and self.distinct, left_out_places="")
        reasons = reasons_to_leave_out(self.table, points, grid, fields)
        return {reason: reasons == reason for reason in dict.fromkeys(reasons[reasons != ""])}


@dataclass(frozen=True)
class BackgroundSources:
    """Where background comes from. `random_table` has random points to join a target group."""

    points_table: BackgroundTable | None = None
    area: StudyArea | None = None
    bias: Band | None = None
    random_table: BackgroundTable | None = None


@dataclass(frozen=True, eq=False)
class PreparationLog:
    """The rows left out, the notes and the cautions from preparing a sample."""

    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def drop(self, what: str, reason: str, ids: Integers) -> None:
        if ids.size:
            self.dropped.append(Dropped.rows(what, reason, ids))

    def send_to(self, progress: Progress) -> None:
        for item in (*self.dropped, *self.notes):
            progress.log(str(item))
        for caution in self.cautions:
            progress.warn(caution)


@dataclass(frozen=True, eq=False)
class BackgroundPoints:
    """Background points, with the weight of each and the number of its draw.

    For a target group, `point_of_row` gives the point of each of the table's rows, or -1.
    """

    sites: Sites
    weights: Floats
    draws: Integers
    point_of_row: Integers | None = None

    def take(self, rows: Flags | Integers) -> "BackgroundPoints":
        return BackgroundPoints(self.sites.take(rows), self.weights[rows], self.draws[rows])

    def pooled(self, log: PreparationLog) -> "BackgroundPoints":
        """Merge the draws into one row for each site, so that none is both fitted to and tested."""
        count = len(np.unique(self.draws))
        if count < 2:
            return self
        first, site_of_row = _distinct_sites(self.sites)
        log.notes.append(
            f"The {count} background draws are pooled into {len(first):,} sites, each weighted by "
            "how often it was drawn. Every member is fitted to all of them."
        )
        weights = np.bincount(site_of_row, self.weights) / count
        return BackgroundPoints(self.sites.take(first), weights, np.ones(len(first), np.int64))


def site_keys(sites: Sites) -> np.ndarray:
    """What tells sites apart: their cells, or without a grid their places and values."""
    if sites.cells is not None:
        return sites.cells
    if sites.points is not None and sites.points.located.all():
        return np.column_stack([sites.points.x, sites.points.y, sites.values])
    return sites.values


def _distinct_sites(sites: Sites) -> tuple[Integers, Integers]:
    """The first row of each site, in the order of `site_keys`, and the site of each row."""
    _, first, inverse = np.unique(site_keys(sites), axis=0, return_index=True, return_inverse=True)
    return first, inverse.ravel()


def first_of_each(sites: Sites) -> Integers:
    """The first row in each cell, or at each site where there are no cells."""
    return np.sort(_distinct_sites(sites)[0])


def background_on(
    stack: Stack,
    presences: Sites | None,
    sources: BackgroundSources,
    fields: Fields,
    options: BackgroundOptions,
    seed: int,
    log: PreparationLog,
    progress: Progress,
    threads: int = 0,
    absent: bool = False,
) -> BackgroundPoints:
    """Draw background, or filter the given points. `absent` keeps it off the presences' cells."""
    region = _eligible_region(stack, presences, sources, options, log, absent)
    source = sources.points_table
    if source is None:
        return _draw_points(stack, region, options, seed, log, progress, threads)
    if unused := options.drawing_only(sources.bias):
        raise InputError(
            f"{source.table.name} gives the background, so {listing(unused)} cannot apply; use one "
            "or the other."
        )
    sites = sites_on(stack, source.table, source.fields(fields), progress, threads)
    reading = source.fields(fields)
    check_placing(source.table, known(sites.points).located & ~sites.complete, reading, stack)
    refusals = source.faults(locate(source.table, reading), stack.grid, reading)
    refusals |= region.refusals(known(sites.points), known(sites.cells))
    refusals["inside the presences' envelope"] = region.in_envelope(sites.values.T)
    return given_background(sites, source, stack.names, refusals, log)


def given_background(
    sites: Sites,
    points_table: BackgroundTable,
    variables: Sequence[str],
    refusals: dict[str, Flags],
    log: PreparationLog,
) -> BackgroundPoints:
    """The usable rows of a table. Its `weight` column counts only beside a `draw` column."""
    table, keep = points_table.table, sites.complete
    log.dropped.extend(sites.losses("background points", variables))
    for reason, rows in refusals.items():
        log.drop("background points", reason, sites.ids[keep & rows])
        keep &= ~rows
        if sites.complete.any() and not keep.any():
            raise InputError(f"Every point of {table.name} is {reason}; widen that limit.")
    points = BackgroundPoints(sites, np.ones(len(table)), np.ones(len(table), np.int64))
    if points_table.distinct:
        first, site_of_row = _distinct_sites(sites.take(keep))
        point_of_row = np.full(len(table), -1)
        point_of_row[keep] = np.argsort(np.argsort(first))[site_of_row]
        return replace(points.take(keep).take(np.sort(first)), point_of_row=point_of_row)
    if draw := names.positions_named(("draw",), table.columns):
        numbers = np.unique(table.texts(draw[0]).to_numpy(str), return_inverse=True)[1] + 1
        points = replace(points, draws=numbers)
        if weight := names.positions_named(("weight",), table.columns):
            points = replace(points, weights=table.numbers(weight[0]))
            if (wrong := ~(points.weights > 0)).any():
                raise InputError(f"{table.cell(weight[0], wrong)}; give a weight above 0.")
    return points.take(keep)


def _eligible_region(
    stack: Stack,
    presences: Sites | None,
    sources: BackgroundSources,
    options: BackgroundOptions,
    log: PreparationLog,
    absent: bool,
) -> Region:
    region = Region(sources.area, bias=sources.bias)
    least, most = options.least_distance_km, options.most_distance_km
    outside = options.background_strategy == ENVELOPE
    if sources.bias is not None:
        log.notes.append(f"Background follows the effort in {sources.bias.file_name}.")
    if presences is None:
        if least or most or outside:
            raise InputError(
                "A distance band or an envelope is measured from presences; give the occurrences."
            )
        return region
    region = replace(region, held=known(presences.cells))
    if least or outside or absent:
        region = replace(region, barred=known(presences.cells))
    if least or most:
        nearest = geodesy.NearestSites(known(presences.points))
        region = replace(region, band=DistanceBand(nearest, least, most))
    if most:
        log.notes.append(f"Background lies within {most:g} km of a presence.")
    if least:
        log.cautions.append(f"No background lies within {least:g} km of a presence. {_INFLATES}")
    if outside:
        envelope = _presence_envelope(stack, presences, options.envelope_quantile)
        region = replace(region, envelope=envelope)
        log.cautions.append(
            "Background lies only outside the presences' envelope (quantile "
            f"{options.envelope_quantile:g}). {_INFLATES}"
        )
    if sources.bias is not None:
        effort = region.effort(region.with_bias(stack).at_cells(known(presences.cells))[:, -1])
        if unsought := int((effort == 0).sum()):
            log.cautions.append(
                f"{unsought:,} of the presences lie where {sources.bias.file_name} shows no "
                "effort. With no background there, those places will look too suitable."
            )
    return region


def _presence_envelope(stack: Stack, presences: Sites, quantile: float) -> Floats:
    """The presences' limits (2, bands). Classes have no range, so they set none."""
    classes = np.array([band.categorical for band in stack.bands])
    if classes.all():
        raise InputError("An envelope cannot be made of classes; add a continuous variable.")
    limits = np.quantile(presences.values[first_of_each(presences)], [quantile, 1 - quantile], 0)
    return np.where(classes, np.array([[-np.inf], [np.inf]]), limits)


def _draw_points(
    stack: Stack,
    region: Region,
    options: BackgroundOptions,
    seed: int,
    log: PreparationLog,
    progress: Progress,
    threads: int,
) -> BackgroundPoints:
    count, share = options.background_points, options.background_share
    labels: list[tuple[int, ...]] = [(), *((number,) for number in range(2, options.draws + 1))]
    rngs = [seeds.generator(seed, "background", *label) for label in labels]
    if options.background_strategy == STRATIFIED:
        if share:
            raise InputError("A stratified draw takes a number of cells; set the share to 0.")
        size = min(max(10 * count, POOL_CELLS), 2 * MOST_POINTS)
        pool_rng = seeds.generator(seed, "strata")
        draws = draw_backgrounds(stack, size, [pool_rng], progress, threads, region)
        if draws[0].cells.size:
            draws = _stratified_draws(stack, draws[0], options, pool_rng, rngs, log)
    else:
        draws = draw_backgrounds(stack, count, rngs, progress, threads, region, share)
    first = draws[0]
    if not first.cells.size:
        limits = ["the study area"] * (region.area is not None) + options.raster_only_settings(
            region.bias
        )
        raise InputError(
            f"No cell with data is left for background with {listing(limits) or 'these layers'}; "
            "loosen the limits, and check that the layers overlap."
        )
    what = "cells" if first.eligible else "cells that were tried"
    for name, lost in zip(stack.names, first.lost, strict=True):
        if lost:
            reason = f"no value of {name}, unlike other layers"
            log.dropped.append(Dropped(what, int(lost), reason))
    among = f" of the {first.eligible:,} eligible" if first.eligible else ""
    capped = ", which is the cap" if round(share * (first.eligible or 0)) > count else ""
    each = f"Each of {len(draws)} draws" if len(draws) > 1 else "The background"
    log.notes.append(f"{each} has {len(first.cells):,}{among} cells{capped}.")
    cells = np.concatenate([draw.cells for draw in draws])
    values = np.concatenate([draw.values for draw in draws]).astype(np.float64)
    return BackgroundPoints(
        Sites(np.zeros(len(cells), np.int64), values, stack.grid.centres(cells), cells),
        np.concatenate([draw.weights for draw in draws]),
        np.repeat(np.arange(1, len(draws) + 1), len(first.cells)),
    )


def _stratified_draws(
    stack: Stack,
    pool: Background,
    options: BackgroundOptions,
    pool_rng: np.random.Generator,
    rngs: Sequence[np.random.Generator],
    log: PreparationLog,
) -> list[Background]:
    strata = Strata.of(stack, pool, options.strata, pool_rng).assign(pool.values)
    log.cautions.append(
        f"Background is spread evenly over {len(np.unique(strata))} environmental strata, so "
        "scores compare presences with the range of conditions, not with how common each is."
    )
    draws, none = [], np.empty(0, np.int64)
    for rng in rngs:
        rows = np.sort(choose_evenly(strata, pool.weights, options.background_points, none, rng))
        cells, values = pool.cells[rows], pool.values[rows]
        draws.append(replace(pool, cells=cells, values=values, weights=np.ones(len(rows))))
    return draws
