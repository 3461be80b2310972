"""Checking a climate's values against those that a model was fitted to."""

import os
from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.extraction import Sites
from sdm_engine.prepare.values.fill import fill_in_gaps, impossible_fill, with_fill
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import Stack, open_bands
from sdm_engine.scenarios.conversions import UnitOptions
from sdm_engine.scenarios.units import (
    check_possible,
    check_units,
    clearly_same_units,
    warn_if_apart,
)

_FIRST_SITES = 200
_MOST_SITES = 2000


def training_bands(training: Training) -> list[Band]:
    """The layers that the model was fitted to, if they are still local files."""
    layers = training.layers
    if not layers or not all(os.path.isfile(layer.path) for layer in layers):
        return []
    return open_bands(layers)


def checked_stack(
    training: Training,
    stack: Stack,
    climate: list[int],
    options: UnitOptions,
    progress: Progress,
    threads: int,
) -> Stack:
    """Clear any fill and check the units, from transects, training gaps and training sites."""
    sample, grid, quiet = training.sample, stack.grid, progress.part(0, 0)
    sites, gaps = (
        np.empty(0, np.int64) if points is None else grid.cells_at(points)
        for points in (sample.points, training.gaps)
    )
    gaps, covered = gaps[gaps >= 0], np.flatnonzero(sites >= 0)
    transects = grid.transects()
    # Sites beside the transects lie in blocks that are read anyway.
    offsets = np.abs(sites[covered, None] // grid.width - np.unique(transects // grid.width))
    near = covered[np.argsort(offsets.min(axis=1), kind="stable")[:_FIRST_SITES]]
    values = stack.at_cells(np.r_[sites[near], gaps, transects], quiet, threads)
    at_near, at_gaps, sampled = np.split(values, [len(near), len(near) + len(gaps)])

    fill = impossible_fill(stack, climate, values)
    if fill is None and (fill := fill_in_gaps(stack, climate, at_gaps)):
        witnesses = [b for b in training_bands(training) if b.name == sample.names[climate[0]]]
        fill = replace(fill, witness=next(iter(witnesses), None))
    stack = with_fill(stack, fill, progress)

    checked = np.flatnonzero(~sample.categorical & options.check_units).tolist()
    for index in checked:
        check_possible(sample.variables[index], stack.bands[index].file_name, values[:, index])
    if len(sample) and not all(
        clearly_same_units(sample.values[near, i], at_near[:, i]) for i in checked
    ):
        rows = covered[:: len(covered) // _MOST_SITES + 1]
        at_sites = stack.at_cells(sites[rows], quiet, threads).astype(np.float64)
        for index in checked:
            name, source = sample.names[index], stack.bands[index].file_name
            check_units(name, source, sample.values[rows, index], at_sites[:, index])
            if np.isnan(at_sites).all():
                warn_if_apart(name, source, sample.values[:, index], sampled[:, index], progress)
    return stack


def checked_sites(
    sample: Sample,
    sites: Sites,
    table: Table,
    fields: Fields,
    options: UnitOptions,
    progress: Progress,
) -> Sites:
    """Convert a table's values to the model's units, and check them."""
    factors, shifts = options.conversions_of(sample.names)
    values = sites.values * factors + shifts
    if options.check_units:
        sample_rows, table_rows = _shared_sites(sample, table, fields)
        for index in np.flatnonzero(~sample.categorical):
            name, known = sample.names[index], sample.values[:, index]
            check_possible(sample.variables[index], table.name, values[:, index])
            check_units(name, table.name, known[sample_rows], values[table_rows, index])
            warn_if_apart(name, table.name, known, values[:, index], progress)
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
