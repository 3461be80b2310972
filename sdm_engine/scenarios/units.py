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


class Conversion(NamedTuple):
    cause: str
    remedy: str


def clearly_same_units(trained: Floats, given: np.ndarray) -> bool:
    """Whether a few sites already show a like spread and level, so that no more need be read."""
    known = ~np.isnan(given)
    trained, given = trained[known], given[known].astype(np.float64)
    if len(given) < _LEAST_SITES or suspected_conversion(trained, given):
        return False
    return bool(trained.std() / 2 < given.std() < 2 * trained.std())


def suspected_conversion(trained: Floats, given: Floats) -> Conversion | None:
    """What would bring `given` to the units of `trained`, if they seem to differ.

    The spread must change as well as the level, so warming from -3.0 to -0.2 passes.
    """
    known = ~np.isnan(given)
    trained, given = trained[known], given[known]
    if len(given) < _LEAST_SITES or not np.ptp(trained) or not np.ptp(given):
        return None
    ratio = given.std() / trained.std()
    rescaled = max(ratio, 1 / ratio) > _SUSPECT_RATIO
    factor = 10.0 ** np.round(np.log10(1 / ratio)) if rescaled else 1.0
    scaling = f"* {factor:g} " if rescaled else ""
    alike = np.corrcoef(trained, given)[0, 1] > 0.8
    for unit in (1, 10, 100):
        before, after = trained / unit, given * factor / unit
        for sign, celsius, kelvin in (("-", before, after), ("+", after, before)):
            plausible = _CELSIUS[0] < celsius.min() and celsius.max() < _CELSIUS[1]
            if alike and plausible and np.abs(kelvin - celsius - _KELVIN).max() < _LARGEST_CHANGE:
                return Conversion("kelvin against degrees", f"{scaling}{sign} {_KELVIN * unit:g}")
    level = np.sqrt(np.mean(given**2) / np.mean(trained**2))
    if not rescaled or not (alike or 0.5 < level / ratio < 2):
        return None
    if not 0.55 < ratio * factor < 1.8:
        factor = float(f"{1 / ratio:.2g}")
    return Conversion(f"a factor of about {max(factor, 1 / factor):.6g}", f"* {factor:g}")


def check_units(name: str, source: str, trained: Floats, given: Floats) -> None:
    """Refuse values at the training sites that are the training values in other units."""
    if found := suspected_conversion(trained, given):
        known = ~np.isnan(given)
        raise InputError(
            f"'{name}' in {source} seems to be in other units ({found.cause}): at the training "
            f"sites it runs from {given[known].min():.4g} to {given[known].max():.4g}, and the "
            f"model was fitted to {trained[known].min():.4g} to {trained[known].max():.4g}; give "
            f"the conversion '{name} {found.remedy}', or turn the check of units off."
        )


def check_possible(variable: Variable, source: str, given: np.ndarray) -> None:
    """Refuse values that cannot be in the units that a model prescribes."""
    given = given[~np.isnan(given)]
    if given.size and np.mean((given < variable.low) | (given > variable.high)) > 0.02:
        raise InputError(
            f"'{variable.name}' in {source} runs from {given.min():.4g} to {given.max():.4g}, "
            f"which cannot be {variable.units}; give a conversion like '{variable.name} * 0.1'."
        )


def warn_if_apart(
    name: str, source: str, trained: Floats, given: np.ndarray, progress: Progress
) -> None:
    """Away from the training sites, other units cannot be told from another climate."""
    given = given[~np.isnan(given)]
    if (
        given.size
        and trained.size
        and np.mean((given < trained.min()) | (given > trained.max())) > 0.9
    ):
        progress.warn(
            f"Nearly all values of '{name}' in {source} ({given.min():.4g} to {given.max():.4g}) "
            f"are beyond the training range ({trained.min():.4g} to {trained.max():.4g}); check "
            "that the units are the same."
        )
