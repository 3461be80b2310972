"""The dates of a NetCDF variable's bands, by the CF conventions."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

Date = tuple[int, int, int]

MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])

_UNITS = re.compile(r"(second|minute|hour|day|month|year)s? since (\d{1,4})-(\d\d?)-(\d\d?)")
_STEPS_A_DAY = {"second": 86400, "minute": 1440, "hour": 24, "day": 1}
_LEAP_DAYS = MONTH_DAYS + (np.arange(12) == 1)
_CALENDARS = {
    "360_day": np.full(12, 30),
    "365_day": MONTH_DAYS,
    "noleap": MONTH_DAYS,
    "366_day": _LEAP_DAYS,
    "all_leap": _LEAP_DAYS,
}
_DIMENSION = "NETCDF_DIM_"
# The standard calendar is Julian before this day, and numpy's is not.
_GREGORIAN_START = (1582, 10, 15)


def date_of(file_tags: Mapping[str, str], band_tags: Mapping[str, str]) -> Date | None:
    """Year, month and day, if the band lies on a time axis."""
    for key, text in band_tags.items():
        axis = key.removeprefix(_DIMENSION)
        units = _UNITS.match(file_tags.get(f"{axis}#units", "").strip().lower())
        if axis == key or not units or not re.fullmatch(r"-?\d{1,12}(\.\d*)?(e[-+]0?\d)?", text):
            continue
        unit, steps = units[1], float(text)
        year, month, day = int(units[2]), int(units[3]), int(units[4])
        if not 1 <= month <= 12:
            continue
        if unit not in _STEPS_A_DAY:
            years, month = divmod(month - 1 + int(steps * (12 if unit == "year" else 1) // 1), 12)
            return year + years, month + 1, day
        days = int(steps // _STEPS_A_DAY[unit]) + day - 1
        calendar = file_tags.get(f"{axis}#calendar", "").lower()
        lengths = _CALENDARS.get(calendar)
        if lengths is None:
            date = np.datetime64(f"{year:04}-{month:02}-01") + np.timedelta64(days, "D")
            if calendar != "proleptic_gregorian" and (year, month, day) < _GREGORIAN_START:
                moved = date + np.timedelta64(_julian_lag(year, month), "D")
                date = moved if moved >= np.datetime64("1582-10-15") else date
            year, month, day = map(int, str(date).rsplit("-", 2))
            return year, month, day
        starts = np.cumsum(lengths) - lengths
        years, days = divmod(int(starts[month - 1]) + days, int(lengths.sum()))
        month = int(np.searchsorted(starts, days, "right"))
        return year + years, month, days - int(starts[month - 1]) + 1
    return None


def _julian_lag(year: int, month: int) -> int:
    """The days by which a Julian month starts later than the Gregorian one: -2 in the year 1."""
    centuries = (year - (month < 3)) // 100
    return centuries - centuries // 4 - 2


def labels_of(dates: Sequence[Date | None]) -> list[str] | None:
    """The shortest labels that tell the dates apart: `01` in one year, `2005` or `2005_01`."""
    known = [date for date in dates if date]
    if len(known) < len(dates):
        return None
    if sorted(date[1] for date in known) == list(range(1, 13)):
        return [f"{date[1]:02}" for date in known]
    for parts in (1, 2, 3):
        labels = ["_".join(f"{part:02}" for part in date[:parts]) for date in known]
        if len(set(labels)) == len(labels):
            return labels
    return None
