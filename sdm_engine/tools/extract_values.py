"""The values of layers at the rows of a table, in each row's own year if need be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.periods import period_of
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import Dropped
from sdm_engine.data.tables import Table, unused
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.prepare.values.periods import Years, in_own_period, periods_of_rows
from sdm_engine.raster.band import Band
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.reading import positions_by
from sdm_engine.raster.stack import Stack, open_bands, stack_of
from sdm_engine.tools.align_layers import with_classes

if TYPE_CHECKING:
    import pandas as pd

_ALL, _OWN, _NEAREST = "all", "own", "nearest"
MOST_VALUES = 500_000_000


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
) -> "pd.DataFrame":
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
    periods = periods_of_rows(table, options.date_field) if by_year else np.empty((0, 2))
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
                columns[name], undated = in_own_period(values, layers, periods, nearest, classes)
            gaps.append((name, undated, np.isnan(columns[name]) & ~undated))
        if path:
            typed = {name: table.typed(index) for index, name in enumerate(table.columns)}
            taken = {name.lower() for name in typed}
            write_table(path, typed | {unused(name, taken): v for name, v in columns.items()})
            progress.check()
    _warn_of_gaps(table, gaps, progress)
    return frame_of_table(columns, sites)


def _bands_by_period(bands: Sequence[Band], by_year: bool) -> dict[str, dict[Years, int]]:
    """Each variable's bands by period, which is (0, 0) for a layer of no date."""
    variables: dict[str, dict[Years, int]] = {}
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
