"""Bringing temperature to °C and precipitation to mm, and refusing what cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.raster.band import Band
from sdm_engine.raster.reading import positions_by
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.time_axis import MONTH_DAYS

AUTO, CELSIUS, MILLIMETRES = "auto", "celsius", "mm"

# The factor, and then the shift.
TEMPERATURES = {
    CELSIUS: (1.0, 0.0),
    "celsius x 10": (0.1, 0.0),
    "celsius x 100": (0.01, 0.0),
    "kelvin": (1.0, -273.15),
    "kelvin x 10": (0.1, -273.15),
    "fahrenheit": (5 / 9, -160 / 9),
}
# The factor, and whether it gives mm a day.
_PRECIPITATIONS = {
    MILLIMETRES: (1.0, False),
    "mm x 100": (0.01, False),
    "mm/day": (1.0, True),
    "kg/m2/s": (86400.0, True),
    "m": (1000.0, False),
    "m/day": (1000.0, True),
    "inches": (25.4, False),
}
# As `names.plain` gives the units that files state.
_SPELLINGS = {
    CELSIUS: "c degc degreec degreesc celsius degreecelsius degreescelsius",
    "kelvin": "k kelvin degk degreek degreesk",
    "fahrenheit": "f degf degreef degreesf fahrenheit",
    MILLIMETRES: "mm mmmonth mmmonth1 mmmon kgm2 kgm2month kgm2month1 millimeters millimetres",
    "mm/day": "mmday mmday1 mmd mmd1 kgm2d1 kgm2day1 kgm2day",
    "kg/m2/s": "kgm2s kgm2s1 mms mms1",
    "m/day": "mday mday1",
    "inches": "in inch inches",
}
_STATED = {word: units for units, words in _SPELLINGS.items() for word in words.split()}
_POSSIBLE = {CELSIUS: (-95.0, 65.0), MILLIMETRES: (-1.0, 10_000.0)}


def temperature_option(label: str) -> Any:
    help = "auto: as the files state, or else °C or kelvin by the values."
    return option(AUTO, label, help, choices=(AUTO, *TEMPERATURES))


@dataclass(frozen=True)
class Units(Options):
    temperature_units: str = temperature_option("Units of temperature")
    precipitation_units: str = option(
        AUTO,
        "Units of precipitation",
        "auto: as the files state, or else mm in the month.",
        choices=(AUTO, *_PRECIPITATIONS),
    )


def stated_units(text: str) -> str | None:
    """Our name for the units that a file states, if they are of temperature or precipitation."""
    return _STATED.get(names.plain(text))


def temperature_units_of(band: Band, given: str, sample: Singles) -> str:
    """A band's units: as the user gives them, as its file states, or as its values suggest."""
    if given != AUTO:
        return given
    if (stated := stated_units(band.units)) in TEMPERATURES:
        return str(stated)
    sample = sample[~np.isnan(sample)]
    # A warm region in tenths of a degree looks the same, unless it is known to hold decimals.
    fractional = bool((sample % 1 != 0).any())
    kelvin = fractional and sample.min() > 178 and sample.max() < 338
    return "kelvin" if kelvin else CELSIUS


def _precipitation_units_of(band: Band, given: str) -> str:
    if given != AUTO:
        return given
    stated = stated_units(band.units) if band.units.strip() else MILLIMETRES
    if stated not in _PRECIPITATIONS:
        raise InputError(
            f"'{band.name}' in {band.file_name} is in '{band.units}', which does not say how much "
            "falls in a month; set the units of precipitation."
        )
    return str(stated)


def converted(band: Band, factor: float, shift: float, units: str) -> Band:
    return replace(
        band, scale=band.scale * factor, offset=band.offset * factor + shift, units=units
    )


def in_standard_units(
    stack: Stack, months: Sequence[int | None], options: Units, progress: Progress, threads: int
) -> Stack:
    """Convert the bands that hold one month, 1 to 12, of temperature or precipitation."""
    if not any(months):
        return stack
    sample = stack.at_cells(stack.grid.transects(), progress.part(0, 0), threads)
    pairs = zip(stack.bands, months, strict=True)
    words = [names.climate_word(b.name) if month else None for b, month in pairs]
    bands = list(stack.bands)
    kinds = zip(words, (band.units for band in bands), strict=True)
    for (word, _), chosen in positions_by(kinds).items():
        first, values = bands[chosen[0]], sample[:, chosen]
        if word == "prcp":
            units = _precipitation_units_of(first, options.precipitation_units)
            factor, daily = _PRECIPITATIONS[units]
            for index in chosen:
                days = float(MONTH_DAYS[(months[index] or 1) - 1]) if daily else 1
                bands[index] = converted(bands[index], factor * days, 0, MILLIMETRES)
            if options.precipitation_units == AUTO and not first.units:
                _check_wet_enough(first, values)
        elif word:
            units = temperature_units_of(first, options.temperature_units, values)
            for index in chosen:
                bands[index] = converted(bands[index], *TEMPERATURES[units], CELSIUS)
        if word and units not in _POSSIBLE:
            progress.log(f"Converted {word} in {first.file_name} from {units}.")
    return replace(stack, bands=tuple(bands))


def _check_wet_enough(band: Band, values: Singles) -> None:
    most = float(np.fmax.reduce(values, None))
    # A rate has decimals, so small whole numbers are a desert's millimetres.
    if 0 < most < 30 and (values % 1 > 0).any():
        raise InputError(
            f"Precipitation in {band.file_name} reaches only {most:.3g}, so it may be a rate or in "
            "metres; set the units of precipitation, to mm if the region is that dry."
        )


def check_values(band: Band, values: Singles) -> None:
    """Refuse a month that no place on Earth has, in a band that was converted."""
    low, high = _POSSIBLE[band.units]
    least, most = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if least < low or most > high:
        kind, units = ("temperature", "°C") if band.units == CELSIUS else ("precipitation", "mm")
        raise InputError(
            f"'{band.name}' in {band.file_name} comes to {least if least < low else most:.6g} "
            f"{units}, which cannot be; set the units of {kind}, or declare that value as nodata."
        )
