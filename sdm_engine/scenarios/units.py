"""Telling a change of units from a change of climate, by values at the same sites."""

from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Variable

_KELVIN = 273.15
_LEAST_SITES = 8
# No climate multiplies the spread between places by this much; the smallest usual factor is 10.
_SUSPECT_RATIO = 5.0
_CELSIUS = (-75.0, 62.0)
_LARGEST_CHANGE = 25.0
# Where a dry season has next to no rain, a real future can have ten times as much, or a tenth.
_DRY_MM = 20.0


class Conversion(NamedTuple):
    cause: str
    remedy: str


def clearly_same_units(trained: Floats, values: np.ndarray) -> bool:
    """Whether a few sites already show a like spread and level, so that no more need be read."""
    known = ~np.isnan(values)
    trained, values = trained[known], values[known].astype(np.float64)
    if len(values) < _LEAST_SITES or suspected_conversion(trained, values):
        return False
    return bool(trained.std() / 2 < values.std() < 2 * trained.std())


def suspected_conversion(trained: Floats, values: Floats) -> Conversion | None:
    """What would bring `given` to the units of `trained`, if they seem to differ.

    The spread must change as well as the level, so warming from -3.0 to -0.2 passes.
    """
    known = ~np.isnan(values)
    trained, values = trained[known], values[known]
    if len(values) < _LEAST_SITES or not np.ptp(trained) or not np.ptp(values):
        return None
    both = np.r_[trained, values]
    if both.min() == 0 and both.max() < _DRY_MM and np.mean(both == 0) > 0.05:
        return None
    ratio = values.std() / trained.std()
    rescaled = max(ratio, 1 / ratio) > _SUSPECT_RATIO
    factor = 10.0 ** np.round(np.log10(1 / ratio)) if rescaled else 1.0
    scaling = f"* {factor:g} " if rescaled else ""
    alike = np.corrcoef(trained, values)[0, 1] > 0.8
    for unit in (1, 10, 100):
        before, after = trained / unit, values * factor / unit
        for sign, celsius, kelvin in (("-", before, after), ("+", after, before)):
            plausible = _CELSIUS[0] < celsius.min() and celsius.max() < _CELSIUS[1]
            if alike and plausible and np.abs(kelvin - celsius - _KELVIN).max() < _LARGEST_CHANGE:
                return Conversion("kelvin against degrees", f"{scaling}{sign} {_KELVIN * unit:g}")
    level = np.sqrt(np.mean(values**2) / np.mean(trained**2))
    if not rescaled or not (alike or 0.5 < level / ratio < 2):
        return None
    if not 0.55 < ratio * factor < 1.8:
        factor = float(f"{1 / ratio:.2g}")
    return Conversion(f"a factor of about {max(factor, 1 / factor):.6g}", f"* {factor:g}")


def check_units(name: str, source: str, trained: Floats, values: Floats) -> None:
    """Refuse values at the training sites that are the training values in other units."""
    if conversion := suspected_conversion(trained, values):
        known = ~np.isnan(values)
        trained, values = trained[known], values[known]
        raise InputError(
            f"'{name}' in {source} seems to be in other units ({conversion.cause}): at the "
            f"training sites it runs from {values.min():.4g} to {values.max():.4g}, and the model "
            f"was fitted to {trained.min():.4g} to {trained.max():.4g}; give the conversion "
            f"'{name} {conversion.remedy}', or turn the check of units off."
        )


def check_possible(variable: Variable, source: str, values: np.ndarray) -> None:
    """Refuse values that cannot be in the units that a model prescribes."""
    values = values[~np.isnan(values)]
    if values.size and np.mean((values < variable.low) | (values > variable.high)) > 0.02:
        raise InputError(
            f"'{variable.name}' in {source} runs from {values.min():.4g} to {values.max():.4g}, "
            f"which cannot be {variable.units}; give a conversion like '{variable.name} * 0.1'."
        )


def warn_if_apart(
    name: str, source: str, trained: Floats, values: np.ndarray, progress: Progress
) -> None:
    """Warn of values beyond the training range, which may be other units or another climate."""
    values = values[~np.isnan(values)]
    if not (values.size and trained.size):
        return
    if np.mean((values < trained.min()) | (values > trained.max())) > 0.9:
        progress.warn(
            f"Nearly all values of '{name}' in {source} ({values.min():.4g} to {values.max():.4g}) "
            f"are beyond the training range ({trained.min():.4g} to {trained.max():.4g}); check "
            "that the units are the same."
        )
