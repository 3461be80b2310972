"""What the usual climate variables can be, and how they relate."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import refuse
from sdm_engine.climate.units import TEMPERATURES

TEMPERATURE, SPAN, PRECIPITATION, OTHER = "temperature", "span", "precipitation", "other"


@dataclass(frozen=True)
class Quantity:
    """The `low` and `high` of any past or coming climate, in °C or mm.

    A span is a difference of temperatures. A `positive` quantity is hardly ever 0.
    """

    kind: str = OTHER
    low: float = -math.inf
    high: float = math.inf
    positive: bool = False

    def allows(self, values: np.ndarray) -> bool:
        return bool(np.mean((values < self.low) | (values > self.high)) <= 0.02)


ANY_TEMPERATURE = Quantity(TEMPERATURE, -95, 65)
_ANY_PRECIPITATION = Quantity(PRECIPITATION, 0, 20_000)
_BIOCLIM = {
    "bio5": ANY_TEMPERATURE,
    **dict.fromkeys(("bio8", "bio9", "bio10"), Quantity(TEMPERATURE, -95, 52)),
    **dict.fromkeys(("bio1", "bio6", "bio11"), Quantity(TEMPERATURE, -95, 45)),
    **dict.fromkeys(("bio14", "bio17", "bio18", "bio19"), _ANY_PRECIPITATION),
    **dict.fromkeys(("bio12", "bio13", "bio16"), Quantity(PRECIPITATION, 0, 20_000, True)),
    "bio2": Quantity(SPAN, 0, 35, True),
    "bio3": Quantity(OTHER, 0, positive=True),
    "bio4": Quantity(SPAN, 0, 3500, True),
    "bio7": Quantity(SPAN, 0, 95, True),
    "bio15": Quantity(OTHER, 0),
}
_WORDS = {
    ANY_TEMPERATURE: {"temp", "temperature", "tmin", "tmax", "tmean", "tavg", "tas", "mat", "sst"},
    _ANY_PRECIPITATION: {"prec", "prcp", "precip", "precipitation", "ppt", "rain", "rainfall"},
}
# Any other word may make another quantity of it, as in "temp range" or "rain days".
_QUALIFIERS = {"mean", "annual", "ann", "avg", "air", "total", "summer", "winter", "c", "mm"}
# In any one place, each of a chain is at most those after it. Pairs that are often equal, such as
# bio8 and bio10, are left out, since a small bias between two sources would reverse them.
_CHAINS = [
    *(f"bio6 {middle} bio5" for middle in ("bio11 bio1 bio10", "bio8", "bio9")),
    *(f"bio14 {middle} bio12" for middle in ("bio13 bio16", "bio17 bio16", "bio18", "bio19")),
    "bio2 bio7",
    *(f"tmin{month} tmean{month} tmax{month}" for month in range(1, 13)),
]
_ORDERED = list(dict.fromkeys(p for chain in _CHAINS for p in combinations(chain.split(), 2)))
# Standard scores, logarithms and shares stay below this. They obey none of the rules.
RESCALED = 10.0
_MOST_PLACES = 0.75


def quantity_of(name: str) -> Quantity:
    """What a variable's name says that it measures."""
    if key := names.bioclim_key(name):
        return _BIOCLIM[key]
    if key := names.monthly_key(name):
        return _ANY_PRECIPITATION if key.startswith("prcp") else ANY_TEMPERATURE
    words = set(re.findall(r"[^\W\d_]+", name.casefold())) - _QUALIFIERS
    return next((item for item, known in _WORDS.items() if words and words <= known), Quantity())


def temperature_units(quantity: Quantity, values: np.ndarray) -> Iterator[str]:
    """The units in which these are possible temperatures."""
    for units, (factor, shift) in TEMPERATURES.items():
        if quantity.allows(values * factor + shift):
            yield units


def reversed_pairs(variables: Sequence[str], values: np.ndarray) -> list[tuple[int, int]]:
    """Each variable that exceeds, in most rows, one that it never can; and that other."""
    keys = [names.bioclim_key(name) or names.monthly_key(name) for name in variables]
    places = {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    pairs = [(places[a], places[b]) for a, b in _ORDERED if a in places and b in places]
    return [p for p in pairs if _is_reversed(quantity_of(variables[p[0]]), values[:, list(p)])]


def _is_reversed(quantity: Quantity, pair: np.ndarray) -> bool:
    pair = pair[~np.isnan(pair).any(axis=1)]
    if not len(pair) or np.abs(pair).max() < RESCALED or all(map(is_centred, pair.T)):
        return False
    # Tenths of a degree beside degrees do a fit no harm, and say nothing of the order.
    in_degrees = {ANY_TEMPERATURE.allows(column) for column in pair.T}
    if quantity.kind != PRECIPITATION and len(in_degrees) > 1:
        return False
    return bool(np.mean(pair[:, 0] > pair[:, 1]) > _MOST_PLACES)


def is_centred(values: np.ndarray) -> bool:
    return bool(values.min() < 0 and abs(values.mean()) < values.std() / 4)


def order_faults(
    variables: Sequence[str], sources: Sequence[str], pairs: Sequence[tuple[int, int]]
) -> Iterator[str]:
    """One message for all the reversed pairs, if there are any."""
    if not pairs:
        return
    above: dict[int, list[str]] = {}
    for low, high in pairs:
        source = f" in {sources[high]}" * (sources[high] != sources[low])
        above.setdefault(low, []).append(f"'{variables[high]}'{source}")
    parts = (f"'{variables[i]}' in {sources[i]} is above {', '.join(above[i])}" for i in above)
    yield (
        f"In most places {'; '.join(parts)}, which no climate can be. The names probably do not "
        "fit the values, as when bands in alphabetical order (bio1, bio10, bio11…) are numbered "
        "1, 2, 3; name each for what it holds."
    )


def possibility_faults(
    variables: Sequence[str], sources: Sequence[str], values: np.ndarray
) -> Iterator[str]:
    """What is impossible, in any units, about these values (rows, variables)."""
    for name, source, column in zip(variables, sources, values.T, strict=True):
        known = column[~np.isnan(column)]
        if known.size and quantity_of(name).low == 0 and np.mean(known < -RESCALED) > _MOST_PLACES:
            yield (
                f"'{name}' in {source} is mostly negative ({known.min():.4g} to "
                f"{known.max():.4g}), which it cannot be; give the climate itself."
            )
    yield from order_faults(variables, sources, reversed_pairs(variables, values))


def check_climate(
    variables: Sequence[str],
    sources: Sequence[str],
    values: np.ndarray,
    other_faults: Sequence[str] = (),
) -> None:
    """Refuse predictors that cannot be the climate that their names say, with any other faults."""
    if faults := list(possibility_faults(variables, sources, values)):
        faults[-1] += " If you transformed a variable, give it a name of its own, such as 'wet'."
    refuse([*other_faults, *faults])
