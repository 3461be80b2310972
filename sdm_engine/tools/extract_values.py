"""The values of layers at the rows of a table, in each row's own year if need be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option, takes, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.climate.periods import period_in, period_of
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table, unused
from sdm_engine.prepare.records.dates import years_of
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster.band import Band
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.reading import positions_by
from sdm_engine.raster.resampling import commonest
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.tools.align_layers import with_classes

_ALL, _OWN, _NEAREST = "all", "own", "nearest"
MOST_VALUES = 500_000_000

_Period = tuple[int, int]


@dataclass(frozen=True)
class ExtractOptions(Options):
    years: str = option(
        _ALL,
        "Years of the layers",
        "all: a field for each band. own: one field for each variable, from the layer of the "
        "row's year or period. nearest: the same, or else from the layer closest in time.",
        choices=(_ALL, _OWN, _NEAREST),
    )
    date_field: str = option(
        "",
        "Date, year or period field",
        "Usual names, such as year, eventDate and period, are found. A period reads 2006-2011.",
    )
    categorical: str = option(
        "",
        "Categorical variables",
        "Names of bands or files, separated by commas. Over a period they give their commonest "
        "class, and the others their mean.",
        advanced=True,
    )
    threads: int = threads_option()


@takes(Fields, ExtractOptions)
def extract_values(
    sites: TableLike,
    predictors: Layers,
    output: PathLike | None = None,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> dict[str, Singles]:
    """New columns for the table's rows, NaN where a layer has no value. `output` is a CSV.

    Each layer is read on its own grid, so the values are those that a GIS shows at the points.
    """
    options, table = ExtractOptions.among(settings), as_table(sites, "the sites")
    bands = with_classes(open_bands(predictors), options.categorical)
    if not 0 < len(table) * len(bands) <= MOST_VALUES:
        raise InputError(
            f"{table.name} has {len(table):,} rows for {len(bands):,} bands; give from 1 to "
            f"{MOST_VALUES // len(bands):,} rows."
        )
    by_year = options.years != _ALL or bool(options.date_field)
    variables = _bands_by_period(bands, by_year)
    periods = _periods_of(table, options.date_field) if by_year else np.empty((0, 2))
    with Outputs(paths_of(table, bands)) as outputs:
        path = outputs.stage(output) if output else None
        if path and path.suffix.lower() != ".csv":
            raise InputError(f"Tables are written as CSV; change '{path.name}' to end in .csv.")
        values = _values_at_rows(bands, table, Fields.among(settings), progress, options.threads)
        columns, gaps = {}, []
        for name, layers in variables.items():
            index, undated = next(iter(layers.values())), np.zeros(len(table), bool)
            columns[name] = values[:, index]
            if by_year and (0, 0) not in layers:
                nearest, classes = options.years == _NEAREST, bands[index].categorical
                columns[name], undated = _in_own_period(values, layers, periods, nearest, classes)
            gaps.append((name, undated, np.isnan(columns[name]) & ~undated))
        if path:
            typed = {name: table.typed(index) for index, name in enumerate(table.columns)}
            taken = {name.lower() for name in typed}
            write_table(path, typed | {unused(name, taken): v for name, v in columns.items()})
            progress.check()
    _warn_of_gaps(table, gaps, progress)
    return columns


def _bands_by_period(bands: Sequence[Band], by_year: bool) -> dict[str, dict[_Period, int]]:
    """Each variable's bands by period, which is (0, 0) for a layer of no date."""
    variables: dict[str, dict[_Period, int]] = {}
    dates = [period_of(band) if by_year else None for band in bands]
    if by_year and not any(dates):
        raise InputError(
            f"No layer has a year in its name ({listing(band.name for band in bands)}); name bands "
            "or files like landcover_2014 or bio1_1981-2010."
        )
    for index, (band, date) in enumerate(zip(bands, dates, strict=True)):
        name, period = (date.name, (date.first, date.last)) if date else (band.name, (0, 0))
        layers = variables.setdefault(names.bioclim_key(name) or name if date else name, {})
        if layers and (period in layers or (0, 0) in (period, *layers)):
            other = bands[layers.get(period, next(iter(layers.values())))]
            raise InputError(
                f"'{other.name}' in {other.file_name} and '{band.name}' in {band.file_name} would "
                "fill the same field; rename one, or take each row's own year."
            )
        layers[period] = index
    return variables


def _periods_of(table: Table, date_field: str) -> Floats:
    """Each row's first and last year (rows, 2), NaN if it has none."""
    column = table.find(date_field, (("period", "periode", "years"),), "period")
    periods = np.full((len(table), 2), np.nan)
    if column is not None:
        codes, texts = table.distinct(column)
        periods = np.array([period_in(text) or (np.nan, np.nan) for text in texts], float)[codes]
    rest = np.isnan(periods[:, 0])
    years = np.full(len(table), np.nan)
    asked = rest if date_field else np.ones(len(table), bool)
    years[asked] = years_of(table.take(asked), date_field)
    periods = np.where(np.isnan(years)[:, None], periods, years[:, None])
    if np.isnan(periods).all():
        raise InputError(
            f"No row of {table.name} has a year (columns: {listing(table.columns, 25)}); choose "
            "the field that holds it."
        )
    return periods


def _values_at_rows(
    bands: Sequence[Band], table: Table, fields: Fields, progress: Progress, threads: int
) -> Singles:
    values = np.empty((len(table), len(bands)), np.float32)
    grids = positions_by(band.grid for band in bands)
    stacks: list[Stack] = []
    for step, chosen in enumerate(grids.values()):
        part = progress.part(step / len(grids), (step + 1) / len(grids))
        stacks.append(without_fills(stack_of([bands[i] for i in chosen], part), part, threads))
        points = locate_on(table, fields, stacks[-1].grid.crs)
        values[:, chosen] = stacks[-1].at(points, part, threads)
    if np.isnan(values).all():
        # This refuses, with the likely cause.
        sites_on(stacks[0], table, fields, replace(progress, show=lambda share: None), threads)
    return values


def _in_own_period(
    values: Singles, layers: dict[_Period, int], periods: Floats, nearest: bool, classes: bool
) -> tuple[Singles, Flags]:
    """A variable's values, and the rows whose time no layer covers."""
    result, undated = np.full(len(values), np.nan, np.float32), np.ones(len(values), bool)
    for first, last in np.unique(periods[~np.isnan(periods[:, 0])], axis=0).astype(int).tolist():
        if chosen := _covering(sorted(layers), first, last, nearest):
            rows = (periods == (first, last)).all(axis=1)
            series = values[np.ix_(rows, [layers[period] for period in chosen])].T
            weights = np.array([[end - start + 1.0] for start, end in chosen])
            mean = (series * weights).sum(axis=0) / weights.sum()
            result[rows] = commonest(series, weights) if classes else mean
            undated[rows] = False
    return result, undated


def _covering(known: Sequence[_Period], first: int, last: int, nearest: bool) -> list[_Period]:
    """The shortest period that holds these years, or else those that make them up."""
    if holding := [(start, end) for start, end in known if start <= first and last <= end]:
        return [min(holding, key=lambda period: period[1] - period[0])]
    within = [(start, end) for start, end in known if first <= start and end <= last]
    years = {year for start, end in within for year in range(start, end + 1)}
    if nearest and not within:
        return [min(known, key=lambda period: max(period[0] - last, first - period[1]))]
    return within if nearest or len(years) > last - first else []


def _warn_of_gaps(
    table: Table, gaps: Sequence[tuple[str, Flags, Flags]], progress: Progress
) -> None:
    reasons = "no year, or no layer of that year", "no coordinates, or no data at that place"
    for side, reason in enumerate(reasons):
        masks = [(undated, empty)[side] for _, undated, empty in gaps]
        for places in positions_by(mask.tobytes() for mask in masks).values():
            if (rows := table.rows[masks[places[0]]]).size:
                lost = Dropped.rows("rows", reason, rows)
                progress.warn(
                    f"No value of {listing(gaps[place][0] for place in places)} for {lost.count:,} "
                    f"of the rows: {reason} ({lost.examples})."
                )
