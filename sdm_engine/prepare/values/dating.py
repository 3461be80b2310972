"""Fitting to dated layers: each row takes the conditions of its own years."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.climate.periods import period_of
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table
from sdm_engine.prepare.values.periods import Years, in_own_period, periods_of_rows
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import Stack

# Fewer layers, such as land cover at two dates, are more often meant as separate variables.
_LEAST_LAYERS = 4
_OTHERWISE = "set the dated layers to 'separate', or give their mean from 'Summarise years'"


@dataclass(frozen=True)
class Dating(Options):
    dated_layers: str = option(
        "own",
        "Dated layers",
        f"For a variable with layers of {_LEAST_LAYERS} or more years or periods, such as "
        "bio1_2001. own: each record takes the layer of its own year; separate: each layer is a "
        "variable.",
        choices=("own", "separate"),
        advanced=True,
    )
    date_field: str = option(
        "",
        "Date, year or period field",
        "For dated layers. Usual names, such as year and eventDate, are found.",
        advanced=True,
    )
    window_years: int = option(
        1,
        "Years of climate for a record",
        "For dated layers: the mean of so many years, ending with the record's own.",
        low=1,
        high=200,
        advanced=True,
    )

    def finds_years(self, occurrences: Table | Band) -> bool:
        """Whether the records are dated. If not, each of the layers is a variable."""
        try:
            return isinstance(occurrences, Table) and bool(periods_of_rows(occurrences, "").size)
        except InputError:
            return bool(self.date_field)

    def variables_of(self, bands: Sequence[Band]) -> list[Band]:
        return joined_by_variable(bands) if self.dated_layers == "own" else list(bands)


def joined_by_variable(bands: Sequence[Band]) -> list[Band]:
    """Make one band of each variable's dated layers. It reads as their mean."""
    groups: dict[object, list[Band]] = {}
    for place, band in enumerate(bands):
        date = None if band.series else period_of(band)
        key = (names.bioclim_key(date.name) or date.name) if date else place
        groups.setdefault(key, []).append(band)
    joined = []
    for name, series in groups.items():
        if len(series) < _LEAST_LAYERS:
            joined += series
            continue
        series.sort(key=_years_of)
        for earlier, band in pairwise(series):
            same_years = _years_of(earlier) == _years_of(band)
            if same_years or not earlier.grid.matches(band.grid):
                fault = "are of the same years" if same_years else "are on different grids"
                raise InputError(
                    f"'{earlier.name}' in {earlier.file_name} and '{band.name}' in "
                    f"{band.file_name} {fault}; give one of {name} for each year, on one grid."
                )
        joined.append(replace(series[-1], name=str(name), scale=1, offset=0, series=tuple(series)))
    return joined if len(joined) < len(bands) else list(bands)


def _years_of(band: Band) -> Years:
    date = known(period_of(band))
    return date.first, date.last


@dataclass(frozen=True, eq=False)
class RecordYears:
    """The first and last year (rows, 2) whose conditions each of a table's rows takes."""

    table: Table
    periods: Floats

    @classmethod
    def of(cls, table: Table, options: Dating) -> "RecordYears":
        try:
            periods = periods_of_rows(table, options.date_field)
        except InputError as error:
            raise InputError(f"The layers are dated. {error} Or {_OTHERWISE}.") from error
        return cls(table, periods - [options.window_years - 1, 0])

    def at(self, ids: Integers) -> Floats:
        order = np.argsort(self.table.rows)
        return self.periods[order[np.searchsorted(self.table.rows[order], ids)]]

    def covered(self, bands: Sequence[Band]) -> Flags:
        """The rows whose years every dated variable has. Most of those with a year must be."""
        known = covered = ~np.isnan(self.periods[:, 0])
        for band in (band for band in bands if band.series):
            blank = np.zeros((len(covered), len(band.series)), np.float32)
            covered = covered & ~_in_own_years(band, blank, self.periods)[1]
            if 2 * covered.sum() < len(known):
                spans = listing(
                    (f"{a}" if a == b else f"{a}-{b}" for a, b in map(_years_of, band.series)), 60
                )
                raise InputError(
                    f"Only {covered.sum():,} of the {len(known):,} rows of {self.table.name} have "
                    f"years that the layers of {band.name} cover ({spans}); add layers, leave out "
                    f"the other rows, shorten the window, or {_OTHERWISE}."
                )
        return covered

    def in_own_years(
        self, sample: Sample, n_records: int, stack: Stack, progress: Progress, threads: int
    ) -> Sample:
        """Replace the mean values. The rows after the records take the years of `donors_of`."""
        own = self.at(sample.ids[:n_records])
        periods = np.vstack([own, own[donors_of(sample, len(sample) - n_records)]])
        cells, values = stack.grid.cells_at(known(sample.points)), sample.values.copy()
        for place, band in enumerate(stack.bands):
            if band.series:
                years = tuple(replace(year, categorical=band.categorical) for year in band.series)
                series = Stack(years, stack.grid).at_cells(cells, progress, threads)
                dated = _in_own_years(band, series, periods)[0]
                values[:, place] = np.where(np.isnan(dated), values[:, place], dated)
        return replace(sample, values=values)


def donors_of(sample: Sample, count: int) -> Integers:
    """The presences' rows, in turn, so that background has the same mix of years as they do."""
    return np.resize(np.flatnonzero(sample.present), count)


def _in_own_years(band: Band, values: np.ndarray, periods: Floats) -> tuple[np.ndarray, Flags]:
    layers = {_years_of(year): place for place, year in enumerate(band.series)}
    # Land cover is seldom mapped every year, and changes slowly.
    return in_own_period(values, layers, periods, band.categorical, band.categorical)
