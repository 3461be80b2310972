"""A variable in words, with its unit where that is known."""

import calendar
from collections.abc import Mapping, Sequence

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.progress import Progress
from sdm_engine.climate.bioclim import UNITS, WORDS
from sdm_engine.climate.possible import (
    PRECIPITATION,
    RESCALED,
    SPAN,
    TEMPERATURE,
    is_centred,
    quantity_of,
    temperature_units,
)
from sdm_engine.climate.units import CELSIUS, MILLIMETRES, TEMPERATURES, stated_units
from sdm_engine.data.sample import Sample
from sdm_engine.raster.band import Band
from sdm_engine.raster.reading import positions_by
from sdm_engine.raster.stack import Stack

_TENTHS = "celsius x 10"
_SYMBOLS = {CELSIUS: "°C", _TENTHS: "°C × 10", "kelvin": "K", "fahrenheit": "°F"}
_NO_UNITS = {"1", "-", "none", "na", "unknown", "unitless", "dimensionless", "class"}
_MONTHLY = {
    "tmin": "Min temperature",
    "tmax": "Max temperature",
    "tmean": "Mean temperature",
    "prcp": "Precipitation",
}
# Anomalies do not reach this many °C, and hardly any region has this many inches of rain.
_WARM, _WET = 15, 200
# A seasonality that is not multiplied by 100 stays below this.
_LARGEST_DEVIATION = 35


def label_of(name: str, units: str = "") -> str:
    """Such as 'Max temperature of the warmest month, °C'. An unknown variable keeps its name."""
    words = name
    if key := names.bioclim_key(name):
        words = WORDS[key]
    elif month := names.month_of(name):
        words = f"{_MONTHLY[str(names.climate_word(name))]} of {calendar.month_name[month]}"
    return f"{words}, {units}" if units else words


def with_name(name: str, labels: Mapping[str, str]) -> str:
    """A label with the name by which the reader finds the variable in files and tables."""
    label = labels.get(name, name)
    return label if label.partition(", ")[0] == name or label == name else f"{label} ({name})"


def variable_labels(sample: Sample, bands: Sequence[Band] = ()) -> dict[str, str]:
    """Each variable's label, in the units that its band states, or else that its values show."""
    stated = {band.name: band.units for band in bands}
    stated |= {item.name: item.units for item in sample.variables if item.units}
    pairs = zip(sample.variables, sample.values.T, strict=True)
    amounts = {item.name: values for item, values in pairs if not item.categorical}
    return {name: name for name in sample.names} | _labels(amounts, stated)


def layer_labels(bands: Sequence[Band], sample: Sample, progress: Progress) -> dict[str, str]:
    """The labels of a sample's variables, and of the bands that it does not use."""
    values = dict(zip(sample.names, sample.values.T, strict=True))
    others = [band for band in bands if band.name not in values]
    for grid, places in positions_by(band.grid for band in others).items():
        stack = Stack(tuple(others[place] for place in places), grid)
        columns = stack.at_cells(grid.transects(), progress).T
        values |= {k: x[~np.isnan(x)] for k, x in zip(stack.names, columns, strict=True)}
    stated = {band.name: band.units for band in bands}
    return _labels(values, stated) | variable_labels(sample, bands)


def _labels(values: Mapping[str, np.ndarray], stated: Mapping[str, str]) -> dict[str, str]:
    # Standard scores, logarithms and centred values have no unit that could be told.
    telling = {
        name: column
        for name, column in values.items()
        if label_of(name) != name
        and column.size
        and np.abs(column).max() >= RESCALED
        and not is_centred(column)
    }
    scale = _temperature_scale(telling)
    rain = [x for name, x in telling.items() if quantity_of(name).kind == PRECIPITATION]
    wet = any(column.max() >= _WET for column in rain)
    labels = {}
    for name, column in values.items():
        text = stated.get(name, "").strip()
        if text and names.plain(text) not in _NO_UNITS:
            units = _stated(name, text, column)
        else:
            units = _inferred(name, column, scale, wet) if scale and name in telling else ""
        labels[name] = label_of(name, units)
    return labels


def _stated(name: str, text: str, values: np.ndarray) -> str:
    """The units that a file states, unless its values rule them out."""
    units, quantity = stated_units(text) or text, quantity_of(name)
    checked = units in TEMPERATURES and quantity.kind == TEMPERATURE and values.size
    if checked and units not in temperature_units(quantity, values):
        return ""
    return _SYMBOLS.get(units, units)


def _temperature_scale(values: Mapping[str, np.ndarray]) -> str:
    """°C or its tenths, if only in that are all the temperatures possible, and some warm."""
    heat = {name: x for name, x in values.items() if quantity_of(name).kind == TEMPERATURE}
    if not heat:
        return ""
    warmest = max(np.quantile(column, 0.98) for column in heat.values())
    scales = {k for k, (factor, shift) in TEMPERATURES.items() if warmest * factor + shift >= _WARM}
    for name, column in heat.items():
        scales &= set(temperature_units(quantity_of(name), column))
    return scales.pop() if scales in ({CELSIUS}, {_TENTHS}) else ""


def _inferred(name: str, values: np.ndarray, scale: str, wet: bool) -> str:
    """A variable's units, beside temperatures whose `scale` shows that the layers are not raw."""
    quantity, key = quantity_of(name), names.bioclim_key(name)
    whole, possible = not (values % 1).any(), quantity.allows(values)
    if quantity.kind == PRECIPITATION:
        return MILLIMETRES if wet and possible else ""
    if key == "bio4":
        hundreds = scale == CELSIUS and possible and values.max() > _LARGEST_DEVIATION
        return UNITS[key] if hundreds else ""
    if quantity.kind not in (TEMPERATURE, SPAN):
        return "%" if possible and values.max() <= (100 if key == "bio3" else 350) else ""
    if scale == CELSIUS:
        # Whole numbers are as likely the tenths of a cold place.
        return _SYMBOLS[scale] if possible and not whole else ""
    # Decimals that make sense as they are, or as kelvin, may come from another source.
    in_kelvin = quantity.kind == TEMPERATURE and "kelvin" in temperature_units(quantity, values)
    tenths = quantity.allows(values / 10) and (whole or not (possible or in_kelvin))
    return _SYMBOLS[scale] if tenths else ""
