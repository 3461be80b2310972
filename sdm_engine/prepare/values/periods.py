"""The years of a table's rows, and the values of dated layers in those years."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.climate.periods import period_in
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.dates import years_of
from sdm_engine.raster.resampling import commonest

Years = tuple[int, int]


def periods_of_rows(table: Table, date_field: str) -> Floats:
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


def in_own_period(
    values: Singles, layers: dict[Years, int], periods: Floats, nearest: bool, classes: bool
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


def _covering(known: Sequence[Years], first: int, last: int, nearest: bool) -> list[Years]:
    """The shortest period that holds these years, or else those that make them up."""
    if holding := [(start, end) for start, end in known if start <= first and last <= end]:
        return [min(holding, key=lambda period: period[1] - period[0])]
    within = [(start, end) for start, end in known if first <= start and end <= last]
    years = {year for start, end in within for year in range(start, end + 1)}
    if nearest and not within:
        return [min(known, key=lambda period: max(period[0] - last, first - period[1]))]
    return within if nearest or len(years) > last - first else []
