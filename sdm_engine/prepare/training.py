"""Assembling the sample that a model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import option
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.climate.possible import check_climate
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Dropped, Sample, Variable
from sdm_engine.prepare.background.around import region_around, takes_region
from sdm_engine.prepare.background.cells import draw_background
from sdm_engine.prepare.background.options import BackgroundOptions
from sdm_engine.prepare.background.sources import (
    BackgroundPoints,
    BackgroundSources,
    BackgroundTable,
    PreparationLog,
    background_on,
    first_of_each,
    given_background,
)
from sdm_engine.prepare.background.strata import check_classes
from sdm_engine.prepare.background.target_group import community_of, with_random_points
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate, locate_on
from sdm_engine.prepare.records.screening import places_for_folds
from sdm_engine.prepare.records.species import Records
from sdm_engine.prepare.region.occupied import OccupiedArea
from sdm_engine.prepare.usable import usable_records, usable_rows
from sdm_engine.prepare.values.dating import Dating, RecordYears
from sdm_engine.prepare.values.extraction import Sites, all_points, sites_in, variables_in
from sdm_engine.prepare.values.predictors import checked_predictors
from sdm_engine.raster.band import Band, Layer, layers_of
from sdm_engine.raster.class_names import have_class_names
from sdm_engine.raster.stack import Stack, stack_of

REPEATS = "repeats within a cell"


@dataclass(frozen=True)
class Sampling(BackgroundOptions):
    zeros: str = option(
        "absences",
        "Zeros in the response are",
        "absences: the species was looked for and not found; background: points that only "
        "describe the region.",
        choices=("absences", "background"),
        advanced=True,
    )
    pseudo_absences: bool = option(
        False,
        "Treat background as absences",
        "It then avoids the presences' cells and is not weighted to match them, so the scores "
        "depend on how much of it there is.",
        advanced=True,
    )
    add_random: str = option(
        "auto",
        "Add random background to a target group",
        "One random point for every four of the group's sites, so that conditions where nobody "
        "looked are not left unknown. auto does so when an ensemble is fitted.",
        choices=("auto", "yes", "no"),
        advanced=True,
    )

    def for_ensemble(self) -> "Sampling":
        return replace(self, add_random="yes") if self.add_random == "auto" else self


@dataclass(frozen=True, eq=False)
class Training:
    """A sample and where it came from. `gaps` are places where the layers had no data.

    `notes` say how the background was chosen, and `cautions` what that does to the scores.
    `coarsening` is the factor by which a study enlarged the cells of the `layers`, and 0 if that is
    unknown. With `dated`, each row has the values of its own years. `citations` are those that
    downloaded inputs carry. `occupied` is of the usable presences, before one is kept in each cell.
    Background lies within `region_km` of a presence, or anywhere if that is 0.
    """

    species: str
    sample: Sample
    dropped: tuple[Dropped, ...] = ()
    layers: tuple[Layer, ...] = ()
    gaps: Points | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    coarsening: int = 0
    dated: bool = False
    citations: tuple[str, ...] = ()
    occupied: OccupiedArea | None = None
    region_km: float = 0.0

    __repr__ = short_repr


def training_on_rasters(
    records: Records,
    bands: Sequence[Band],
    sources: BackgroundSources,
    fields: Fields,
    options: Sampling,
    seed: int,
    progress: Progress,
    threads: int = 0,
    dating: Dating | None = None,
) -> Training:
    """Assemble a sample from the layers' values at the records and at any background."""
    records = _beside(records, sources.points_table)
    background = _uses_background(records, sources.points_table, options)
    needs_background = records.response is None or sources.points_table is not None
    if not needs_background and (unused := options.raster_only_settings(sources.bias)):
        raise InputError(
            f"{records.table.name} has a response, so no background is drawn and "
            f"{listing(unused)} cannot apply; leave that out, or give presences only."
        )
    stack, gaps = training_stack(bands, options.categorical, progress, threads)
    log = PreparationLog([*records.dropped])
    step, years = progress.part(0, 0.3), None
    if any(band.series for band in bands):
        years = RecordYears.of(records.table, dating or Dating())
        covered = years.covered(stack.bands)
        log.drop("records", "no year, or no layers of its years", records.table.rows[~covered])
        log.notes.append(
            "Each row has the conditions of its own years; the baseline is their mean."
        )
        records = records.take(covered)
    sites, response = usable_records(stack, records, sources.area, fields, log, step, threads)
    if needs_background and takes_region(sources, options):
        keep, options = region_around(sites.take(response > 0), stack.grid, options, log)
        sites, response = sites.take(keep), response[keep]
    presences, others = sites.take(response > 0), None
    absent = options.pseudo_absences
    if background:
        rows = np.flatnonzero(response > 0)
        distinct = presences
        if years:
            distinct = replace(presences, cells=np.c_[presences.cells, years.at(presences.ids)])
        repeats = np.delete(rows, first_of_each(distinct))
        log.drop("records", REPEATS + " and year" * bool(years), sites.ids[repeats])
        keep = np.delete(np.arange(len(response)), repeats)
        sites, response = sites.take(keep), response[keep]
    if needs_background and len(presences.ids):
        step = progress.part(0.3, 1)
        others = background_on(
            stack, presences, sources, fields, options, seed, log, step, threads, absent
        )

    def random_points(count: int) -> BackgroundPoints:
        origin = BackgroundSources(sources.random_table, sources.area)
        drawing = replace(options, background_points=count)
        step, unused_log = progress.part(1, 1), PreparationLog()
        return background_on(
            stack, presences, origin, fields, drawing, seed, unused_log, step, threads, absent
        )

    community = community_of(records, sites, others, sources, fields, log)
    add_random = options.add_random == "yes"
    others = with_random_points(others, sources, random_points, add_random, seed, log)
    variables = [Variable(band.name, band.categorical) for band in stack.bands]
    sample = _build_sample(variables, sites, response, others, background, options, log, community)
    training = _checked_training(sample, presences, records, fields, log)
    if years:
        step = progress.part(1, 1)
        sample = years.in_own_years(training.sample, len(response), stack, step, threads)
        training = replace(training, sample=sample, dated=True)
    layers, region_km = layers_of(stack.bands), options.most_distance_km
    return replace(training, layers=layers, gaps=gaps, coarsening=1, region_km=region_km)


def training_in_columns(
    records: Records,
    columns: Sequence[str],
    sources: BackgroundSources,
    fields: Fields,
    options: Sampling,
    seed: int,
    needs_places: bool = False,
) -> Training:
    """Assemble a sample from columns of the records, and of any background table."""
    records = _beside(records, sources.points_table)
    points_table, log = sources.points_table, PreparationLog([*records.dropped])
    if records.response is None and points_table is None:
        raise InputError(
            f"{records.table.name} gives presences only; choose a response field with absences, "
            "add background points with the same columns, or use raster predictors."
        )
    if unused := options.raster_only_settings(sources.bias):
        raise InputError(
            f"With predictor fields no background is drawn, so {listing(unused)} cannot apply; "
            "leave that out, or use raster predictors."
        )
    tables = [records.table, *(item.table for item in (points_table, sources.random_table) if item)]
    variables = variables_in(tables, columns, names.split_list(options.categorical))
    labels = [variable.name for variable in variables]
    sites, response = usable_rows(variables, records, sources.area, fields, log, needs_places)

    def read_background(source: BackgroundTable, log: PreparationLog) -> BackgroundPoints:
        table, reading = source.table, source.fields(fields)
        places = places_for_folds(table, locate(table, reading), needs_places)
        refusals = source.faults(places, None, reading)
        if sources.area is not None:
            points = locate_on(table, reading, None)
            refusals["outside the study area"] = ~sources.area.holds(points)
        table_sites = replace(sites_in(table, variables), points=places)
        return given_background(table_sites, source, labels, refusals, log)

    others = None if points_table is None else read_background(points_table, log)
    background = _uses_background(records, points_table, options)
    community = community_of(records, sites, others, sources, fields, log)
    extra = sources.random_table
    random_points = None if extra is None else lambda _: read_background(extra, PreparationLog())
    add_random = options.add_random == "yes"
    others = with_random_points(others, sources, random_points, add_random, seed, log)
    sample = _build_sample(variables, sites, response, others, background, options, log, community)
    return _checked_training(sample, sites.take(response > 0), records, fields, log)


def training_stack(
    bands: Sequence[Band], categorical: str, progress: Progress, threads: int = 0
) -> tuple[Stack, Points]:
    """The bands on one grid, less any undeclared fill, and some places where they have no data."""
    names.check_distinct([band.name for band in bands], [band.file_name for band in bands])
    stack = stack_of(mark_categorical(bands, categorical, "the predictor layers"), progress)
    cells = stack.grid.transects()
    values = stack.at_cells(cells, progress.part(0, 0), threads)
    gaps = np.isnan(values[:, [not band.categorical for band in stack.bands]]).all(axis=1)
    stack = checked_predictors(stack, values, progress, threads)
    return stack, stack.grid.centres(cells[gaps])


def mark_categorical(bands: Sequence[Band], categorical: str, where: str) -> list[Band]:
    """Mark as categorical the bands that a typed list names, and those with class names."""
    labels = [band.name for band in bands]
    classes = {names.require(name, labels, where) for name in names.split_list(categorical)}
    classes.update(np.flatnonzero(have_class_names(bands)).tolist())
    return [replace(band, categorical=index in classes) for index, band in enumerate(bands)]


def sample_of_cells(stack: Stack, seed: int, progress: Progress) -> Sample:
    """A sample of up to 10,000 cells drawn by area, to describe the layers. All responses are 0."""
    drawn = draw_background(stack, 10_000, seeds.generator(seed, "background"), progress)
    variables = [Variable(band.name, band.categorical) for band in stack.bands]
    points = stack.grid.centres(drawn.cells)
    return Sample.of(variables, drawn.values, np.zeros(len(points)), points=points)


def _beside(records: Records, points_table: BackgroundTable | None) -> Records:
    """A table of background takes the place of any that the records' own file holds."""
    if points_table is None or not records.background or records.response is None:
        return records
    found = records.response > 0
    dropped = Dropped.rows("records", "no response", records.table.rows[~found])
    return replace(records.take(found, [dropped]), response=None, background=False)


def _uses_background(
    records: Records, points_table: BackgroundTable | None, options: Sampling
) -> bool:
    if points_table is not None and records.response is not None and not records.response.all():
        raise InputError(
            f"{records.table.name} has absences, and {points_table.table.name} gives background "
            "too; use one or the other."
        )
    given = points_table is not None or records.background or options.zeros == "background"
    return records.response is None or given


def _build_sample(
    variables: Sequence[Variable],
    sites: Sites,
    response: Floats,
    others: BackgroundPoints | None,
    background: bool,
    options: Sampling,
    log: PreparationLog,
    community: Flags | None,
) -> Sample:
    parts, weights = [sites], np.empty(0)
    if others is not None:
        if options.pseudo_absences:
            others, background = replace(others, weights=np.ones(len(others.weights))), False
            log.cautions.append(
                "Background is treated as absences, so the scores depend on how much of it there "
                "is and are not true probabilities of presence."
            )
        others = others.pooled(log)
        parts, weights = [sites, others.sites], others.weights
    if community is not None:  # random points have no records
        community = np.pad(community, ((0, len(response) + len(weights) - len(community)), (0, 0)))
    return Sample(
        tuple(variables),
        values=np.concatenate([part.values for part in parts]),
        response=np.r_[response, np.zeros(len(weights))],
        background=background,
        weights=np.r_[np.ones(len(response)), weights],
        ids=np.concatenate([part.ids for part in parts]),
        points=all_points([part.points for part in parts]),
        community=community,
    )


def _checked_training(
    sample: Sample, presences: Sites, records: Records, fields: Fields, log: PreparationLog
) -> Training:
    sample = replace(sample, response_type=fields.response_type)
    name = records.table.name
    check_climate(sample.names, ["the predictors"] * len(sample.names), sample.values)
    if sample.is_quantity and sample.background:
        raise InputError(f"A {sample.response_type} response takes no background; leave it out.")
    if sample.is_quantity and len(np.unique(sample.response)) < 2:
        raise InputError(f"The response in {name} does not vary; choose another response field.")
    if not sample.is_quantity and sample.n_presences == len(sample):
        raise InputError(
            f"{name} has one class only: every usable row is a presence; add absences or "
            "background, or leave the response field empty to draw background from rasters."
        )
    if not sample.is_quantity and sample.n_presences < 2:
        lack = "one class only: no presence" if not sample.n_presences else "one usable presence"
        why = "".join(f"; {item.count:,} left out: {item.reason}" for item in log.dropped[:3])
        raise InputError(f"{name} has {lack}{why}; a model needs presences in at least 2 places.")
    for index in np.flatnonzero(sample.categorical):
        variable, count = sample.names[index], len(np.unique(sample.values[:, index]))
        check_classes(variable, count)
        if sample.background and count > (others := len(sample) - sample.n_presences):
            raise InputError(
                f"'{variable}' has {count:,} classes, and {others:,} background points cannot show "
                "how common each is; use more background, or merge classes."
            )
    notes, cautions = tuple(log.notes), tuple(log.cautions)
    occupied = (
        OccupiedArea.of(presences.points) if sample.has_range and records.are_points else None
    )
    return Training(
        records.species,
        sample,
        tuple(log.dropped),
        notes=notes,
        cautions=cautions,
        occupied=occupied,
    )
