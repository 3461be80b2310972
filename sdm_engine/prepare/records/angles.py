"""Coordinates as people write them: degrees and minutes, hemispheres, or both in one column."""

import re

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.data.tables import Table

LONGITUDE, LATITUDE = "EW", "NS"

# The patterns below take minutes on a cell of thousands of digits.
_MOST_CHARACTERS = 200

_PART = r"(\d+(?:[.,]\d+)?)"
_GAP = r"""[\s°º˚:'′’´"″”dm]"""
_ANGLE = re.compile(
    rf"([NSEW]?)\s*([-+−]?){_PART}(?:{_GAP}+{_PART})?(?:{_GAP}+{_PART})?{_GAP}*([NSEW]?)"
)
_PAIRS = (
    re.compile(r"([NSEW][^NSEW]*\d[^NSEW,;/]*)[\s,;/]*([NSEW][^NSEW]+)"),
    re.compile(r"([^NSEW]+[NSEW])[\s,;/]*([^NSEW]+[NSEW])"),
)
_DECIMAL = r"([-+]?\d+(?:\.\d+)?)"
_WKT = re.compile(rf"POINT\s*Z?\s*\(\s*{_DECIMAL}\s+{_DECIMAL}[^)]*\)", re.IGNORECASE)
# A bare comma with no decimal points around it is a decimal comma.
_PLAIN_PAIR = re.compile(rf"(?!-?\d+,\d+$)\(?{_DECIMAL}[\s;,]+{_DECIMAL}\)?")


def coordinates(table: Table, column: int, axis: str) -> Floats:
    """A column of one axis as decimal numbers, NaN where it is empty or, in a few rows, unread."""
    numbers, unread = table.parsed(column)
    if unread.any():
        codes, texts = table.only([column]).take(unread).distinct(0)
        numbers[unread] = np.array([_degrees(text, axis) for text in texts])[codes]
        wrong = unread & np.isnan(numbers)
        if wrong.sum() >= (~np.isnan(numbers)).sum():
            example = "49°07.15'E" if axis == LONGITUDE else "12°58'03\"S"
            raise InputError(
                f"{table.cell(column, wrong)}, which is not a coordinate on that axis; give a "
                f"decimal number, or degrees and minutes such as {example}."
            )
    return numbers


def positions(table: Table, column: int) -> Floats:
    """X and Y (2, rows) from a column that holds both."""
    codes, texts = table.distinct(column)
    order = re.findall("lat|lon|lng|xy", names.plain(table.columns[column]))[:1]
    pairs = np.array([_pair(text, order) for text in texts], np.float64).reshape(-1, 2)
    wrong = (np.isnan(pairs).any(axis=1) & np.array([bool(text) for text in texts], bool))[codes]
    if wrong.any() and wrong.sum() >= (~np.isnan(pairs).any(axis=1))[codes].sum():
        raise InputError(
            f"{table.cell(column, wrong)}, which does not show a latitude and a longitude; add N "
            "or S and E or W, name the column 'lat lon' or 'lon lat', or use two columns."
        )
    return pairs[codes].T


def _pair(text: str, order: list[str]) -> tuple[float, float]:
    if len(text) > _MOST_CHARACTERS:
        return np.nan, np.nan
    if match := _WKT.fullmatch(text):
        return float(match[1]), float(match[2])
    if order and (match := _PLAIN_PAIR.fullmatch(text)):
        first, second = float(match[1]), float(match[2])
        return (second, first) if order == ["lat"] else (first, second)
    for pattern in _PAIRS:
        if match := pattern.fullmatch(text.upper()):
            x, y = match.groups()[:: -1 if re.search("[NS]", match[1]) else 1]
            return _degrees(x, LONGITUDE), _degrees(y, LATITUDE)
    return np.nan, np.nan


def _degrees(text: str, axis: str) -> float:
    """Read one angle on this axis. NaN if it is none, or if its sign and hemisphere disagree."""
    if len(text) > _MOST_CHARACTERS:
        return np.nan
    # After minutes marked with m, a small s is seconds and not south.
    text = re.sub(r"(m\s*[\d.,]+)s", r"\1 ", text.strip())
    match = _ANGLE.fullmatch(text.upper().replace("D", "d").replace("M", "m"))
    if not match:
        return np.nan
    before, sign, *written, after = match.groups()
    parts = [float(part.replace(",", ".")) for part in written if part]
    side, negative = before + after, sign in ("-", "−")
    if (
        side not in ("", *axis)
        or (negative and side == axis[0])
        or any(part % 1 for part in parts[:-1])
        or any(part > 60 for part in parts[1:])
        or parts[0] > 360
    ):
        return np.nan
    size = sum(part / 60**place for place, part in enumerate(parts))
    return -size if negative or side == axis[1] else size
