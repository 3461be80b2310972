"""The years that a layer stands for, and its variable's name without them."""

import re
from pathlib import PurePath
from typing import NamedTuple

from sdm_engine.base import names
from sdm_engine.raster.band import Band

_YEAR = r"(?:1[89]|2[0-3])\d\d"
_PERIOD = re.compile(
    rf"(?:(?<![a-z])(?:x|y|yr|year|a))?(?<!\d)(?P<first>{_YEAR})"
    rf"(?:\s*[-_–/]\s*(?P<last>{_YEAR})|[-_.]?(?P<month>0[1-9]|1[0-2])(?:[-_.]?[0-3]\d)?)?"
    r"(?!\d|k?m(?![a-z]))",
    re.IGNORECASE,
)


class LayerPeriod(NamedTuple):
    """A layer's years and month, and a `name` without the years that ends in any month."""

    name: str
    first: int
    last: int
    month: int | None


def period_in(text: str) -> tuple[int, int] | None:
    """The first and last year, if the text is nothing but a period such as 2006-2011."""
    match = _PERIOD.fullmatch(text)
    return _years(match) if match and match["last"] else None


def period_of(band: Band) -> LayerPeriod | None:
    """Find a band's years, from its time axis, its name, or else its file's name."""
    file = PurePath(band.file_name).stem
    in_name, in_file = (list(_PERIOD.finditer(text)) for text in (band.name, file))
    name = _without_period(band.name) or _without_period(file) or "value"
    month = names.month_of(name)
    if len(matches := in_name or in_file) == 1 and (in_name or not band.date):
        first, last = _years(matches[0])
        month = int(matches[0]["month"]) if matches[0]["month"] else month
    elif band.date:
        first = last = band.date[0]
        if re.search(rf"_{band.date[1]:02}$", name):
            name, month = name[:-3], band.date[1]
        elif len(in_file) == 1:
            first, last = _years(in_file[0])
    else:
        return None
    if month:
        name = f"{names.climate_word(name) or name}_{month:02}"
    return LayerPeriod(name, first, last, month)


def _years(match: re.Match[str]) -> tuple[int, int]:
    first, last = sorted((int(match["first"]), int(match["last"] or match["first"])))
    return first, last


def _without_period(text: str) -> str:
    return re.sub(r"[ _-]{2,}", "_", _PERIOD.sub("_", text)).strip(" _.-")
