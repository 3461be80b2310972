"""Lining a climate up with a model: names, units, static layers and fill values."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.data.geodesy import LONLAT
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate, locate_on
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.extraction import Sites, sites_in, sites_on
from sdm_engine.prepare.values.fill import fill_in_gaps, impossible_fill, with_fill
from sdm_engine.raster.band import COORDINATES, Band
from sdm_engine.raster.stack import Stack, open_bands, stack_of, stack_on
from sdm_engine.scenarios.files import Scenario
from sdm_engine.scenarios.units import (
    check_possible,
    check_units,
    clearly_same_units,
    warn_if_apart,
)

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_CONVERSION = re.compile(
    rf"(?P<name>.+?)\s*(?:(?P<operator>[*/×])\s*(?P<factor>{_NUMBER}))?"
    rf"\s*(?P<shift>[-+]\s*{_NUMBER})?"
)
_FIRST_SITES = 200
_MOST_SITES = 2000


@dataclass(frozen=True)
class Matching(Options):
    static: str = option(
        "",
        "Variables that do not change",
        "Names, separated by commas, of variables such as soil to take from the baseline layers.",
    )
    conversions: str = option(
        "",
        "Unit conversions",
        "What brings the layers to the model's units, such as: bio1 * 10, bio5 - 273.15",
        advanced=True,
    )
    check_units: bool = option(
        True,
        "Refuse layers that seem to be in other units",
        "They are compared with the training values at the training sites.",
        advanced=True,
    )

    def conversions_of(self, variables: Sequence[str]) -> tuple[Floats, Floats]:
        """The factor and then the shift for each variable."""
        factors, shifts = np.ones(len(variables)), np.zeros(len(variables))
        for text in names.split_list(self.conversions.replace("−", "-")):
            match = _CONVERSION.fullmatch(text[:200])
            factor = float(match["factor"] or 1) if match else 0
            if not match or not (match["factor"] or match["shift"]) or not 0 < factor < np.inf:
                raise InputError(
                    f"Cannot read the conversion '{text}'; write it like 'bio1 * 0.1 - 273.15'."
                )
            index = names.require(match["name"], variables, "the model's variables")
            factors[index] = 1 / factor if match["operator"] == "/" else factor
            shifts[index] = float((match["shift"] or "0").replace(" ", ""))
        return factors, shifts


def scenario_stack(
    training: Training,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
    onto: Stack | None = None,
) -> Stack:
    """The model's variables in its order and units. Static ones default to the training layers."""
    wanted = training.sample.names
    static_names = names.split_list(options.static)
    static = {names.require(name, wanted, "the model's variables") for name in static_names}
    at_hand = [band.name for band in baseline]
    needed = [wanted[index] for index in sorted(static)]
    lacking = [name for name in needed if names.find(name, at_hand, "the baseline") is None]
    if lacking:
        baseline = [*baseline, *(b for b in training_bands(training) if b.name in lacking)]
        if not baseline:
            raise InputError(
                f"The layers that the model was fitted to are not at hand, so {listing(lacking)} "
                "cannot be held constant; give them as the baseline."
            )
    factors, shifts = options.conversions_of(wanted)
    matched = []
    for index, variable in enumerate(training.sample.variables):
        band = _find_band(variable.name, baseline if index in static else bands, index in static)
        if variable.labels:
            raise InputError(
                f"The classes of '{variable.name}' were fitted as text, which a raster cannot "
                "hold; fit the model with the raster's class numbers."
            )
        scale, offset = band.scale * factors[index], band.offset * factors[index] + shifts[index]
        matched.append(replace(band, scale=scale, offset=offset, categorical=variable.categorical))
    _check_one_to_one(wanted, matched)
    pairs = (f"{n} = {b.name} in {b.file_name}" for n, b in zip(wanted, matched, strict=True))
    progress.log(f"Variables: {'; '.join(pairs)}.")
    changing = [i for i, band in enumerate(matched) if i not in static and not band.coordinate]
    if onto is None:
        stack = stack_of(matched, progress, leading=[matched[index] for index in changing])
    else:
        stack = stack_on(onto.grid, "the baseline", matched, progress)
    climate = [index for index in changing if not matched[index].categorical]
    if not climate:
        return stack
    return _check_fills_and_units(training, stack, climate, options, progress, threads)


def scenario_stacks(
    training: Training,
    scenarios: Sequence[Scenario],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
    onto: Stack | None = None,
) -> list[Stack]:
    """Line every scenario up with a model, and name the scenario in any error."""
    stacks = []
    for scenario in scenarios:
        labels, files = scenario.labels, dict.fromkeys(band.file_name for band in scenario.bands)
        progress.log(
            f"GCM {labels.gcm or '?'}, emissions {labels.emissions or '?'}, period "
            f"{labels.period or '?'}: {listing(files)}"
        )
        try:
            stack = scenario_stack(
                training, scenario.bands, baseline, options, progress, threads, onto
            )
            _check_overlap(stack)
        except InputError as error:
            raise InputError(f"In the scenario {labels.name}: {error}") from error
        stacks.append(stack)
    return stacks


def _check_overlap(stack: Stack) -> None:
    """Refuse a layer that lies wholly outside the grid, as one with the wrong CRS does."""
    for grid, band in {band.grid: band for band in stack.bands}.items():
        if not grid.overlaps(stack.grid):
            raise InputError(
                f"{band.file_name} does not overlap the baseline; check its extent and its CRS."
            )


def lacking_in(bands: Sequence[Band], variables: Sequence[str]) -> list[str]:
    """The variables that no band holds, under any spelling."""
    keys = {names.variable_key(band.name) for band in bands}
    return [name for name in variables if names.variable_key(name) not in keys]


def _find_band(name: str, bands: Sequence[Band], static: bool) -> Band:
    labels = [band.name for band in bands]
    if name in COORDINATES and names.find(name, labels, "the layers") is None:
        return bands[0].as_coordinate(name)
    remedy = "add that layer" + ("" if static else ", or list it as static to hold it constant")
    where = "the baseline layers" if static else "the predictor layers"
    band = bands[names.require(name, labels, where, remedy)]
    key = names.bioclim_key(name) or ""
    alike = [other for other in bands if other is band or names.bioclim_key(other.name) == key]
    names.check_distinct([b.name for b in alike], [b.file_name for b in alike])
    return band


def _check_one_to_one(wanted: Sequence[str], matched: Sequence[Band]) -> None:
    sources = [(band.layer, band.index, band.coordinate) for band in matched]
    shared = [name for name, key in zip(wanted, sources, strict=True) if sources.count(key) > 1]
    if shared:
        raise InputError(
            f"The model's variables {listing(shared)} match the same layer; give each its own "
            "layer, named as in the model."
        )


def training_bands(training: Training) -> list[Band]:
    """The layers that the model was fitted to, if they are still local files."""
    layers = training.layers
    if not layers or not all(os.path.isfile(layer.path) for layer in layers):
        return []
    return open_bands(layers)


def _check_fills_and_units(
    training: Training,
    stack: Stack,
    climate: list[int],
    options: Matching,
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


def scenario_sites(
    training: Training,
    table: Table,
    fields: Fields,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
) -> Sites:
    """The model's variables at a table's rows: from the layers if given, else its columns."""
    if bands:
        stack = scenario_stack(training, bands, baseline, options, progress, threads)
        return sites_on(stack, table, fields, progress, threads)
    sample = training.sample
    table = _with_coordinates(table, fields, sample.names)
    sites = sites_in(table, sample.variables, "add that column, or give predictor layers")
    columns = [table.columns[table.position(name)] for name in sample.names]
    pairs = zip(sample.names, columns, strict=True)
    progress.log(f"Variables in {table.name}: " + "; ".join(f"{n} = {c}" for n, c in pairs) + ".")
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


def _with_coordinates(table: Table, fields: Fields, wanted: Sequence[str]) -> Table:
    """Add the columns `longitude` and `latitude`, if a model needs them and they are lacking."""
    needed = [name for name in COORDINATES if name in wanted]
    missing = [name for name in needed if names.find(name, table.columns, table.name) is None]
    if not missing:
        return table
    points = locate_on(table, fields, LONLAT)
    values = dict(zip(COORDINATES, (points.x, points.y), strict=True))
    return replace(table, frame=table.frame.assign(**{name: values[name] for name in missing}))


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
