"""When each row of a table was recorded. The order of day and month is never guessed."""

import calendar
import datetime
import re
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.data.tables import Table

YEARS = (("year",), ("yr", "annee", "ano", "anno", "jahr", "yearcollected", "surveyyear"))
_DATES = (
    ("eventdate",),
    ("observedon", "observationdate"),
    ("date", "fecha", "datecollected", "collectiondate", "dateobserved", "surveydate", "obsdate"),
    ("earliestdatecollected", "datetime", "timestamp"),
)
_MONTH_WORDS = (
    "jan ene gen i|feb fev ii|mar mrz iii|apr avr abr iv|may mai mag v|jun juin giu vi|"
    "jul juil lug vii|aug aou ago viii|sep set ix|oct okt out ott x|nov xi|dec dez dic xii"
)
_MONTHS = {w: n for n, words in enumerate(_MONTH_WORDS.split("|"), 1) for w in words.split()}
_TIME = re.compile(r"[T\s]+\d{1,2}:\d\d[^/]*")
_INTERVAL = re.compile(r"(\d{4}(?:-\d\d){0,2})/(?:(\d{4})(?:-\d\d){0,2}|\d\d-\d\d|\d\d)")
_MOST_CHARACTERS = 200
_UNKNOWN = (np.nan, np.nan, np.nan)

_Parts = tuple[float, float, float]


@dataclass(frozen=True)
class DateOptions(Options):
    date_field: str = option(
        "", "Date or year field", "Usual names, such as year and eventDate, are found."
    )
    date_order: str = option(
        "unknown",
        "Order in dates like 01/02/2024",
        "Needed only where months matter and no date in the column shows the order.",
        choices=("unknown", "day first", "month first"),
        advanced=True,
    )


def date_columns(table: Table, date_field: str = "") -> list[int]:
    """The given column, or else those of the year and the date, as far as there are any."""
    if date_field:
        return [table.position(date_field)]
    columns = table.find("", YEARS, "year"), table.find("", _DATES, "date")
    return [column for column in columns if column is not None]


def years_of(table: Table, date_field: str = "") -> Floats:
    """Each row's year, NaN where it has none. An interval over several years has none."""
    years = np.full(len(table), np.nan)
    for column in date_columns(table, date_field):
        rest = np.isnan(years)
        years[rest] = _read_in_both_orders(table.only([column]).take(rest))[:, 0, 0]
    # The year is the same in either order, so it needs no choice between them.
    return years


def dates_of(table: Table, options: DateOptions) -> Floats:
    """Year, month and day (rows, 3), NaN where a row does not give them."""
    dates = np.full((len(table), 3), np.nan)
    for column in reversed(date_columns(table, options.date_field)):
        rest = np.isnan(dates[:, 0])
        dates[rest] = _read_in_order(table.only([column]).take(rest), options.date_order)
    for part, name in ((1, "month"), (2, "day")):
        separate = None if options.date_field else table.find("", ((name,),), name)
        if separate is not None:
            missing = np.isnan(dates[:, part])
            dates[missing, part] = table.parsed(separate)[0][missing]
    return dates


def _read_in_order(table: Table, order: str) -> Floats:
    readings = _read_in_both_orders(table)
    impossible = readings[:, :, 1] < 0
    fitting = [side for side in (0, 1) if not impossible[:, side].any()]
    if order != "unknown":
        fitting = [side for side in fitting if side == (order == "month first")]
    if not fitting:
        raise InputError(
            f"{table.cell(0, impossible[:, int(order == 'month first')])}, with day and month in "
            "another order than expected; write the dates as 2024-02-01."
        )
    differing = np.nan_to_num(readings[:, 0, 1]) != np.nan_to_num(readings[:, 1, 1])
    if len(fitting) == 2 and differing.any():
        raise InputError(
            f"{table.cell(0, differing)}, where the day or the month may come first; set the "
            "order of dates, or write them as 2024-02-01."
        )
    return readings[:, fitting[0]]


def _read_in_both_orders(table: Table) -> Floats:
    """The first column's dates (rows, 2, 3), day first and month first; -1 if impossible."""
    codes, texts = table.distinct(0)
    days = [text if len(text) > _MOST_CHARACTERS else _TIME.sub("", text) for text in texts]
    read = {text: _parse_date(text) for text in set(days)}
    unread = np.array([read[text] is None for text in days], bool)[codes]
    if unread.any():
        raise InputError(
            f"{table.cell(0, unread)}, which is not a date with a four-digit year; write it as "
            "2024-02-01 or 2024, or choose another date field."
        )
    return np.array([read[text] for text in days], np.float64).reshape(-1, 2, 3)[codes]


def _parse_date(text: str) -> tuple[_Parts, _Parts] | None:
    if len(text) > _MOST_CHARACTERS:
        return None
    if interval := _INTERVAL.fullmatch(re.sub(r"^(\d{4})-(?=\d{4}$)", r"\1/", text)):
        year = interval[1][:4]
        if "-" in text or interval[2]:
            parts = (int(year), np.nan, np.nan) if interval[2] in (None, year) else _UNKNOWN
            return parts, parts
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    words = [names.plain(word) for word in re.findall(r"[^\W\d_]+", text)]
    months = [m for w in words if (m := _MONTHS.get(w[:4]) or _MONTHS.get(w[:3]))]
    digits = re.findall(r"\d+", text)
    if not any(map(int, digits)):
        return _UNKNOWN, _UNKNOWN
    years = [index for index, item in enumerate(digits) if len(item) == 4]
    rest = [int(item) for item in digits if len(item) < 3]
    if len(years) != 1 or len(rest) + 1 != len(digits) or len(rest) + len(months[-1:]) > 2:
        return None
    numbers = [*months[-1:], *rest, 0, 0][:2]
    orders = [numbers[::-1] if years[0] and len(rest) == 2 else numbers, numbers]
    first, second = (_date_parts(int(digits[years[0]]), *order) for order in orders)
    return None if first[1] < 0 and second[1] < 0 else (first, second)


def _date_parts(year: int, month: int, day: int) -> _Parts:
    """A date, NaN where unknown (written as 0, or as the year 9999), and -1 where impossible."""
    if year in (0, datetime.MAXYEAR):
        return _UNKNOWN
    if month > 12 or day > calendar.monthrange(year, month or 1)[1]:
        return year, -1, -1
    return year, month or np.nan, day or np.nan
