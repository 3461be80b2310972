"""Checking a climate's values against those that a model was fitted to."""

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.dating import joined_by_variable
from sdm_engine.prepare.values.extraction import Sites
from sdm_engine.prepare.values.fill import (
    clear_fills,
    empty_faults,
    fill_in_gaps,
    finds_fill,
    impossible_fill,
    with_fill,
)
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import Stack, open_bands
from sdm_engine.scenarios.comparison import Findings, compare
from sdm_engine.scenarios.conversions import UnitOptions
from sdm_engine.scenarios.faults import Review, conclude
from sdm_engine.scenarios.units import clearly_same_units

_FIRST_SITES = 200
_MOST_SITES = 2000


def training_bands(training: Training) -> list[Band]:
    """The layers that the model was fitted to, if they are still local files."""
    layers = training.layers
    if not layers or not all(os.path.isfile(layer.path) for layer in layers):
        return []
    return joined_by_variable(open_bands(layers)) if training.dated else open_bands(layers)


def checked_stack(
    training: Training,
    stack: Stack,
    climate: list[int],
    check_units: bool,
    review: Review,
    progress: Progress,
    threads: int,
) -> Stack:
    """Clear any fill and note any faults, from transects, training gaps and training sites."""
    sample, grid, quiet = training.sample, stack.grid, progress.part(0, 0)
    sites, gaps = (
        np.empty(0, np.int64) if points is None else grid.cells_at(points)
        for points in (sample.points, training.gaps)
    )
    gaps, near = gaps[gaps >= 0], grid.beside_transects(sites, _FIRST_SITES)
    cells = np.r_[sites[near], gaps, grid.transects()]
    values = stack.at_cells(cells, quiet, threads)
    _, at_gaps, on_transects = np.split(values, [len(near), len(near) + len(gaps)])
    stack = clear_fills(stack, {grid: on_transects}, progress, threads)
    if climate and not stack.fills:
        stack = _without_sea(training, stack, climate, values, at_gaps, progress)
    if finds_fill(stack):
        values = stack.at_cells(cells, quiet, threads)
    review.faults += empty_faults(stack, values, progress, threads)
    if not check_units:
        return stack

    own = {
        n: b.file_name for n, b in zip(sample.names, stack.bands, strict=True) if n in review.needs
    }
    at_near = values[: len(near)]
    findings = _compared(sample, own, near, at_near, values)
    continuous = np.flatnonzero(~sample.categorical)
    sure = all(clearly_same_units(sample.values[near, i], at_near[:, i]) for i in continuous)
    covered = np.flatnonzero(sites >= 0)
    if len(covered) > len(near) and (findings.faults or not sure):
        rows = covered[:: len(covered) // _MOST_SITES + 1]
        at_sites = stack.at_cells(sites[rows], quiet, threads)
        findings = _compared(sample, own, rows, at_sites, values)
    review.add(findings)
    return stack


def _without_sea(
    training: Training,
    stack: Stack,
    climate: list[int],
    values: Singles,
    at_gaps: Singles,
    progress: Progress,
) -> Stack:
    """Clear a fill that shows only at the training sites, or where their layers had no data."""
    fill = impossible_fill(stack, climate, values)
    if fill is None and (fill := fill_in_gaps(stack, climate, at_gaps)):
        first = training.sample.names[climate[0]]
        witnesses = [band for band in training_bands(training) if band.name == first]
        fill = replace(fill, witness=next(iter(witnesses), None))
    return with_fill(stack, fill, progress)


def _compared(
    sample: Sample,
    sources: Mapping[str, str],
    rows: Integers,
    at_rows: np.ndarray,
    anywhere: np.ndarray,
) -> Findings:
    """Compare the continuous variables that have `sources`, given values at the sample's `rows`."""
    at_sites = np.full(sample.values.shape, np.nan)
    at_sites[rows] = at_rows
    chosen = [i for i, v in enumerate(sample.variables) if v.name in sources and not v.categorical]
    return compare(
        [sample.variables[index] for index in chosen],
        [sources[sample.names[index]] for index in chosen],
        trained=sample.values[:, chosen],
        at_sites=at_sites[:, chosen],
        anywhere=anywhere[:, chosen].astype(np.float64),
    )


def checked_sites(
    sample: Sample,
    sites: Sites,
    table: Table,
    fields: Fields,
    options: UnitOptions,
    progress: Progress,
) -> Sites:
    """Convert a table's values to the model's units, and check them."""
    options.check_scopes(sample.names, ())
    conversions = options.conversions_of(sample.names)
    values = np.column_stack([c.of(v) for c, v in zip(conversions, sites.values.T, strict=True)])
    if options.check_units:
        review = Review(needs=dict(zip(sample.names, conversions, strict=True)))
        sample_rows, table_rows = _shared_sites(sample, table, fields)
        sources = dict.fromkeys(sample.names, table.name)
        review.add(_compared(sample, sources, sample_rows, values[table_rows], values))
        conclude([review], progress)
    return replace(sites, values=values)


def _shared_sites(sample: Sample, table: Table, fields: Fields) -> tuple[Integers, Integers]:
    """The rows of the sample and of the table that have the same coordinates."""
    try:
        points = locate(table, fields)
    except InputError:  # a table with the variables in its columns needs no coordinates
        points = None
    if points is None or sample.points is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    trained, tabled = (item.x + 1j * item.y for item in (sample.points, points))
    return np.intersect1d(trained, tabled, return_indices=True)[1:]
