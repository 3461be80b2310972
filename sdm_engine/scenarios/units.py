"""Telling a change of units from a change of climate, by values at the same sites."""

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.climate.possible import (
    ANY_TEMPERATURE,
    PRECIPITATION,
    SPAN,
    TEMPERATURE,
    Quantity,
    temperature_units,
)
from sdm_engine.climate.units import CELSIUS, TEMPERATURES
from sdm_engine.scenarios.conversions import Conversion

LEAST_SITES = 8

_KELVIN = 273.15
# No climate multiplies the spread between places by this much; the smallest usual factor is 10.
_SUSPECT_RATIO = 5.0
_CELSIUS = (-75.0, 62.0)
_LARGEST_CHANGE = 25.0
# Where a dry season has next to no rain, a real future can have ten times as much, or a tenth.
_DRY_MM = 20.0
_DESERT_MM = 300.0
# Inches, and a day's or a second's share of a month or a year.
_RAIN_FACTORS = np.array([25.4, 30.44, 365.25, 30.44 * 86400, 365.25 * 86400])


def clearly_same_units(trained: Floats, values: np.ndarray) -> bool:
    """Whether a few sites already show a like spread, so that no more need be read."""
    known = ~np.isnan(values)
    trained, values = trained[known], values[known]
    if len(values) < LEAST_SITES:
        return False
    return bool(trained.std() / 2 < values.std() < 2 * trained.std())


def suspected_conversion(trained: Floats, values: Floats) -> Conversion | None:
    """What would bring any variable to the units of `trained`, if they seem to differ.

    The spread must change as well as the level, so warming from -3.0 to -0.2 passes.
    """
    if not np.ptp(trained) or not np.ptp(values):
        return None
    both = np.r_[trained, values]
    if both.min() == 0 and both.max() < _DRY_MM and np.mean(both == 0) > 0.05:
        return None
    ratio = values.std() / trained.std()
    rescaled = max(ratio, 1 / ratio) > _SUSPECT_RATIO
    factor = 10.0 ** round(float(np.log10(1 / ratio))) if rescaled else 1.0
    alike = _correlation(trained, values) > 0.8
    for unit in (1, 10, 100):
        before, after = trained / unit, values * factor / unit
        for sign, celsius, kelvin in ((-1, before, after), (1, after, before)):
            plausible = _CELSIUS[0] < celsius.min() and celsius.max() < _CELSIUS[1]
            if alike and plausible and np.abs(kelvin - celsius - _KELVIN).max() < _LARGEST_CHANGE:
                return Conversion(factor, sign * _KELVIN * unit, "kelvin against degrees")
    level = np.sqrt(np.mean(values**2) / np.mean(trained**2))
    if not rescaled or not (alike or 0.5 < level / ratio < 2):
        return None
    return by_factor(factor if 0.55 < ratio * factor < 1.8 else float(f"{1 / ratio:.2g}"))


def by_factor(factor: float) -> Conversion:
    return Conversion(factor, 0, f"a factor of about {max(factor, 1 / factor):.6g}")


def conversion_at_sites(quantity: Quantity, trained: Floats, values: Floats) -> Conversion | None:
    """As `suspected_conversion`, helped by what the variable is known to measure.

    Over a small region the spread can change a great deal, so the level says more.
    """
    suspected = suspected_conversion(trained, values)
    if quantity.kind == TEMPERATURE:
        moved = abs(values.mean() - trained.mean()) > abs(trained.mean()) / 2
        alike = _correlation(trained, values) > (0.8 if moved else 0.95)
        plain = suspected and alike and suspected.factor in (0.01, 0.1, 1, 10, 100)
        return _temperature_conversion(quantity, trained, values) or (suspected if plain else None)
    if quantity.low < 0 or trained.min() < 0 or not (trained.mean() > 0 < values.mean()):
        return suspected
    ratio = float(trained.mean() / values.mean())
    if not suspected and not is_out_of_scale(quantity, trained, values):
        return None
    # Amounts of change vary far more, or less, for their size than the climate does.
    same_shape = trained.std() / 3 <= values.std() * ratio <= 3 * trained.std()
    # Wet places stay the wetter ones, whereas a small region's bio4 can take any pattern.
    least = 0.9 if not same_shape else 0.5 if quantity.kind == PRECIPITATION else -1
    if 1 / 3 < ratio < 3 or _correlation(trained, values) < least:
        return None
    usual = [10.0 ** np.round(np.log10(ratio))]
    if quantity.kind == PRECIPITATION and not 0.6 < usual[0] / ratio < 1.6:
        usual += [*_RAIN_FACTORS, *1 / _RAIN_FACTORS]
    factor = float(min(usual, key=lambda item: abs(np.log(item / ratio))))
    if 0.5 < factor / ratio < 2:
        return by_factor(factor)
    return None if quantity.kind == SPAN else suspected


def is_out_of_scale(quantity: Quantity, trained: Floats, values: Floats) -> bool:
    """Whether a quantity that is never 0 is many times larger or smaller than it was."""
    less, more = sorted((trained.mean(), values.mean()))
    dry = quantity.kind == PRECIPITATION and more < _DESERT_MM and less > more / 20
    apart = more > _SUSPECT_RATIO * less and not dry
    return bool(quantity.positive and trained.min() >= 0 and apart)


def looks_like_change(quantity: Quantity, trained: Floats, values: Floats) -> bool:
    """Whether values at the training sites are anomalies: small, and without the geography."""
    flat = values.std() < trained.std() / 2
    if quantity.kind != TEMPERATURE:
        signed = 0.1 < np.mean(values < 0) < 0.9 and trained.min() > 0
        small = np.abs(values).mean() < trained.mean() / 4 and trained.mean() > 2 * trained.std()
        return is_out_of_scale(quantity, trained, values) or bool(signed and small and flat)
    degree = 1 if ANY_TEMPERATURE.allows(trained) else 10
    if np.quantile(np.abs(values), 0.98) > 15 * degree:
        return False
    # Ice ages cool the land to below freezing by as much, but never the tropics to just above it.
    if values.mean() > 0.5 * degree and trained.mean() - values.mean() > 18 * degree:
        return True
    unrelated = flat and _correlation(trained, values) * values.std() < 0.3 * trained.std()
    moved = np.abs(values - trained).mean()
    return bool(unrelated and moved > 3 * degree and (trained.std() > degree or moved > 8 * degree))


def between_units(given: str, wanted: str) -> Conversion:
    (factor, shift), (wanted_factor, wanted_shift) = TEMPERATURES[given], TEMPERATURES[wanted]
    ratio = factor / wanted_factor
    if shift == wanted_shift == 0:
        return by_factor(ratio)
    return Conversion(ratio, (shift - wanted_shift) / wanted_factor, f"{given} against {wanted}")


def _temperature_conversion(
    quantity: Quantity, trained: Floats, values: Floats
) -> Conversion | None:
    """The change of units that brings far-off temperatures close in both level and spread."""
    if not (np.ptp(trained) and np.ptp(values)):
        return None
    possible = ANY_TEMPERATURE.allows(values) and ANY_TEMPERATURE.allows(trained)
    if possible and _correlation(trained, values) < 0.5:
        return None
    # A polar winter can warm by as much as its °F exceed its °C.
    if possible and max(values.mean(), trained.mean()) < 20:
        return None
    stretch, fits = np.log(values.std() / trained.std()), []
    for wanted in [CELSIUS] if quantity.allows(trained) else temperature_units(quantity, trained):
        degree = 1 / TEMPERATURES[wanted][0]
        for given in temperature_units(ANY_TEMPERATURE, values):
            conversion = between_units(given, wanted)
            before, after = (
                abs(v.mean() - trained.mean()) for v in (values, conversion.of(values))
            )
            expected = -np.log(conversion.factor)
            # Only the spread tells °F from a hot climate, so it must have moved the right way.
            stretched = not expected or stretch / expected > (0.55 if possible else 0.2)
            left = abs(stretch - expected)
            near = after < min(12 * degree, before / 2.5) and before > 10 * min(degree, 2)
            if stretched and left < 1.1 and near:
                fits.append((after / degree + 10 * left, conversion))
    return min(fits)[1] if fits else None


def _correlation(trained: Floats, values: Floats) -> float:
    return float(np.corrcoef(trained, values)[0, 1]) if np.ptp(trained) and np.ptp(values) else 0.0
