"""Means and variability over years, from yearly or monthly layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.periods import period_of
from sdm_engine.climate.units import MILLIMETRES, Units, check_values, in_standard_units
from sdm_engine.climate.variables import season_label, season_months
from sdm_engine.climate.year import total
from sdm_engine.maps.files import write_variables
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.raster.writer import Content

_STATISTICS = ("mean", "sd", "cv", "min", "max")
# A whole tile of every year, in several float64 copies, would take hundreds of megabytes.
_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Summary(Options):
    statistics: str = option(
        "mean, sd",
        "Statistics",
        "Any of mean, sd (standard deviation among years), cv (sd as a percentage of the mean), "
        "min and max. A mean keeps the variable's name; the others add theirs, as in prcp_01_sd.",
    )
    first_year: int = option(0, "First year", "0 starts with the layers.", low=0, high=9999)
    last_year: int = option(0, "Last year", "0 ends with the layers.", low=0, high=9999)
    seasons: str = option(
        "",
        "Seasons",
        "For monthly layers: runs of months, such as 12-2, 3-5, 1-12, to summarise in place of "
        "single months. Precipitation is added up over a season, and the rest is averaged.",
    )
    threads: int = threads_option()


class _TimeStep(NamedTuple):
    variable: str
    month: int | None
    year: int


@takes(Summary, Units)
def summarise_years(
    series: Layers, output: PathLike, *, progress: Progress = DEFAULT_PROGRESS, **settings: Value
) -> list[str]:
    """Write a band for each variable and statistic, and give their names.

    A cell needs data in every year, so that no mean is of other years than its neighbour's.
    """
    options, layers = Summary.among(settings), open_bands(series)
    statistics = list(dict.fromkeys(names.split_list(options.statistics.lower())))
    if not statistics or not set(statistics) <= set(_STATISTICS):
        raise InputError(f"The statistics are '{options.statistics}'; use {listing(_STATISTICS)}.")
    steps = _bands_by_time(layers, options)
    seasons = [season_months(text) for text in names.split_list(options.seasons)]
    runs = _bands_by_output(list(steps), seasons)
    for name, years in runs.items():
        if len(years) < 1 + bool({"sd", "cv"} & set(statistics)):
            raise InputError(
                f"'{name}' is complete in {len(years)} of the years, which is too few; add years, "
                "or ask only for the mean."
            )
    labels = [n if kind == "mean" else f"{n}_{kind}" for n in runs for kind in statistics]
    months = [step.month if names.climate_word(step.variable) else None for step in steps]

    def work(tile: Tile, values: Singles) -> tuple[Singles, None]:
        values = values.reshape(len(values), -1)
        for band, month, row in zip(stack.bands, months, values, strict=True):
            if month:
                check_values(band, row)
        parts = np.array_split(values, values.size // _VALUES_AT_ONCE + 1, axis=1)
        return np.hstack(list(map(summarised, parts))), None

    def summarised(values: Singles) -> Singles:
        result: list[np.ndarray] = []
        for years in runs.values():
            added = stack.bands[years[0][0]].units == MILLIMETRES and months[years[0][0]]
            yearly = np.array([total(values[run]) / (1 if added else len(run)) for run in years])
            by_kind = _statistics(yearly)
            result += (by_kind[kind].astype(np.float32) for kind in statistics)
        return np.array(result)

    with Outputs(paths_of(layers)) as outputs:
        path = outputs.stage(output)
        stack = without_fills(stack_of(list(steps.values()), progress), progress, options.threads)
        stack = in_standard_units(stack, months, Units.among(settings), progress, options.threads)
        input_units = [stack.bands[years[0][0]].units for years in runs.values()]
        units = ["%" if kind == "cv" else unit for unit in input_units for kind in statistics]
        write_variables(stack, path, Content(labels, units=units), work, progress, options.threads)
    progress.log(f"Years used: {listing((f'{n} {len(years)}' for n, years in runs.items()), 40)}.")
    return labels


def _bands_by_time(bands: Sequence[Band], options: Summary) -> dict[_TimeStep, Band]:
    steps: dict[_TimeStep, Band] = {}
    for band in bands:
        date = period_of(band)
        if date is None or date.first != date.last:
            raise InputError(
                f"'{band.name}' in {band.file_name} is not of one year; name each band or file "
                "like ndvi_2005 or prcp_2005_01."
            )
        step = _TimeStep(date.name[:-3] if date.month else date.name, date.month, date.first)
        if step in steps:
            raise InputError(
                f"'{steps[step].name}' and '{band.name}' are both {date.name} in {step.year}; "
                "give one layer for each year or month."
            )
        if options.first_year <= step.year <= (options.last_year or step.year):
            steps[step] = replace(band, name=f"{date.name}_{step.year}")
    if not steps:
        raise InputError(
            f"No layer is from {options.first_year} to {options.last_year or 'the end'}; "
            "choose other years."
        )
    return steps


def _bands_by_output(
    steps: Sequence[_TimeStep], seasons: Sequence[tuple[int, ...]]
) -> dict[str, list[list[int]]]:
    """For each output, the bands that make up each of its years. A winter spans New Year."""
    places = {step: place for place, step in enumerate(steps)}
    runs: dict[str, list[list[int]]] = {}
    for step in sorted(steps, key=lambda step: (step.variable, step.month or 0, step.year)):
        if not (seasons and step.month):
            name = f"{step.variable}_{step.month:02}" if step.month else step.variable
            runs.setdefault(name, []).append([places[step]])
            continue
        for season in dict.fromkeys(seasons):
            years = runs.setdefault(f"{step.variable}_{season_label(season)}", [])
            wanted = [_TimeStep(step.variable, m + 1, step.year + (m < season[0])) for m in season]
            if wanted[0] == step and all(item in places for item in wanted):
                years.append([places[item] for item in wanted])
    return runs


def _statistics(yearly: np.ndarray) -> dict[str, np.ndarray]:
    mean = total(yearly) / len(yearly)
    spread = np.sqrt(total(np.square(yearly - mean)) / max(len(yearly) - 1, 1))
    # Where it never rains, nothing varies.
    relative = np.divide(
        100 * spread, np.abs(mean), out=np.where(spread == 0, 0, np.nan), where=mean != 0
    )
    values = mean, spread, relative, yearly.min(axis=0), yearly.max(axis=0)
    return dict(zip(_STATISTICS, values, strict=True))
