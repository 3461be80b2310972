"""Finding undeclared codes for nodata, such as -99 or 65535, by their isolation."""

import math

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.climate.possible import Quantity
from sdm_engine.raster.codes import Codes, looks_like_code

# A gap of this many times the range of all other values isolates a value by itself.
FAR = 3.0
# The outermost values, whose spacing says how wide a gap is to be expected beyond them.
_TAIL = 10
_LEAST_REPEATS = 3


def isolated_codes(values: Floats, index: int, quantity: Quantity) -> list[float]:
    """The values of one column of (rows, variables) that stand apart as no measurement would.

    A number that looks like a code needs less isolation than another.
    """
    column = values[:, index]
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    like_code = looks_like_code(distinct)
    rest = distinct[~like_code]
    codes = []
    for end in (0, -1):
        if len(rest) > _TAIL and _is_spike(values, index, rest[end], rest, quantity):
            codes.append(float(rest[end]))
            rest = np.delete(rest, end)
    # From the inside out, so that a run of real values such as 249 to 255 leaves no gap.
    outwards = np.argsort(np.abs(distinct - (rest.mean() if rest.size else 0)))
    for place in outwards[like_code[outwards]]:
        if _is_apart(distinct[place], counts[place], rest, quantity):
            codes.append(float(distinct[place]))
        else:
            rest = np.insert(rest, np.searchsorted(rest, distinct[place]), distinct[place])
    return codes


def codes_of(values: Floats, index: int, quantity: Quantity) -> Codes:
    """The codes in a sample of a raster's cells, and the limits beyond which others would be."""
    found, column = isolated_codes(values, index, quantity), values[:, index]
    rest = column[~np.isnan(column) & ~np.isin(column, found)]
    # Without a fair sample, only the largest codes are beyond doubt.
    if len(np.unique(rest)) < _TAIL:
        return Codes(tuple(found), rest.min(initial=-9998), math.inf)
    reach = FAR * np.ptp(rest)
    low = 0 if quantity.low == 0 <= rest.min() else rest.min() - reach
    # Small codes are ordinary values of many variables, in the cells that the sample missed.
    floor, ceiling = (-998, 9998) if quantity == Quantity() else (-98, 998)
    return Codes(tuple(found), min(low, floor), max(rest.max() + reach, ceiling))


def class_codes(column: Floats) -> list[float]:
    """Classes are numbered freely, so only the most glaring codes among them count."""
    distinct = np.unique(column[~np.isnan(column)])
    glaring = looks_like_code(distinct) & ((distinct < 0) | (distinct >= 9999))
    largest = np.abs(distinct[~glaring]).max(initial=0)
    return [float(value) for value in distinct[glaring] if abs(value) > FAR * largest or value < 0]


def _gap_and_tail(value: float, rest: Floats) -> tuple[float, float]:
    tail = rest[:_TAIL] if value < rest[0] else rest[-_TAIL:]
    return max(rest[0] - value, value - rest[-1]), float(np.ptp(tail))


def _is_apart(value: float, count: int, rest: Floats, quantity: Quantity) -> bool:
    # Among a few values that span orders of magnitude, one more round number is no sign.
    is_round = value > 0 and math.isclose(value, 10 ** round(math.log10(value)), rel_tol=1e-6)
    if is_round and len(rest) < _TAIL and count < _LEAST_REPEATS:
        return False
    if len(rest) < 2:
        return value <= -999 or value >= 9999
    gap, tail = _gap_and_tail(value, rest)
    if gap <= 0:
        return False
    if value < quantity.low == 0 <= rest[0]:
        return True
    far, repeated = gap > FAR * np.ptp(rest), count >= _LEAST_REPEATS
    if abs(value) < 99 or 0 < value <= 100:  # as likely a percentage or a cold night
        return bool(far and repeated and value < 0)
    if far and (repeated or abs(value) >= 9999 or (len(rest) >= _TAIL and not 0 < value < 999)):
        return True
    if 0 < value < 255:  # bright slopes pile up here in a hillshade
        return bool(repeated and gap > np.ptp(rest))
    # The more often a value recurs, the less of a gap it takes to show that it is no accident.
    return bool(repeated and gap > tail / 2 and count * gap > 10 * tail)


def _is_spike(values: Floats, index: int, value: float, rest: Floats, quantity: Quantity) -> bool:
    """Whether any number at an end of the values recurs, far from all the others."""
    others = rest[rest != value]
    gap, tail = _gap_and_tail(value, others)
    impossible = (value < quantity.low == 0) or (value == 0 and quantity.positive)
    # Real zeros and percentages pile up too.
    far = gap > FAR * np.ptp(others) and not 0 <= value <= 100
    if not (far or (impossible and gap > 2 * tail)):
        return False
    rows = values[values[:, index] == value]
    # The records of one outlying site repeat each other in every variable.
    count = len(rows) if (rows == value).all() else len(np.unique(np.nan_to_num(rows), axis=0))
    return count >= _LEAST_REPEATS


def without_codes(values: Floats, quantities: list[Quantity | None]) -> Floats:
    """A table's values (rows, variables) with NaN for codes. Classes have no quantity."""
    cleared = values.copy()
    for index, quantity in enumerate(quantities):
        column = values[:, index]
        codes = isolated_codes(values, index, quantity) if quantity else class_codes(column)
        cleared[np.isin(column, codes), index] = np.nan
    return cleared
