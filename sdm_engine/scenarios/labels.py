"""What a file's name says of its climate: the GCM, the emissions and the period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sdm_engine.base import names

HINDCAST = "historical"

_START, _END = r"(?<![a-z\d])", r"(?![a-z\d])"
_PATHWAY = re.compile(rf"{_START}(ssp|rcp)[ _-]?(\d)[-_.]?(\d)\.?(\d)?{_END}", re.IGNORECASE)
_HINDCAST = re.compile(rf"{_START}(historical|hindcasts?|hist){_END}", re.IGNORECASE)
_PRESENT = re.compile(rf"{_START}(current|present|baseline){_END}", re.IGNORECASE)
_YEARS = re.compile(rf"{_START}((?:19|2[0-3])\d\d)(?:[-_–]((?:19|2[0-3])\d\d)|s)?{_END}")
# Rough ages in years, which only put the periods in order.
_PAST = {"lig": -125_000, "lgm": -21_000, "midholocene": -6_000}
_AGE = re.compile(rf"{_START}(lig|lgm|mid[ _-]?holocene){_END}", re.IGNORECASE)
_SOURCE = re.compile(
    rf"{_START}(wc2(\.\d)?|(2\.5|5|10)m|30s|chelsa|worldclim|cmip[56]|bioc(lim)?|bio|v\.?\d(\.\d)?|"
    rf"r\d+i\d+p\d+(f\d+)?|w5e5|norm|futures?|past|scenarios?|climates?){_END}",
    re.IGNORECASE,
)
# WorldClim 1.4, such as cc85bi7012 for CCSM4, RCP 8.5, 2070 and bio12.
_WORLDCLIM_1 = re.compile(r"([a-z]{2})(26|45|60|85)bi(50|70)(\d\d?)", re.IGNORECASE)
_BIOCLIM = re.compile(rf"{_START}bio(10_|[ _.-]?)\d\d?{_END}", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    gcm: str = ""
    emissions: str = ""
    period: str = ""

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.gcm, self.emissions, self.period))) or "scenario"

    @property
    def is_hindcast(self) -> bool:
        return bool(_HINDCAST.fullmatch(self.emissions))

    @property
    def year(self) -> float | None:
        return middle_year(self.period)


def baseline_among(climates: Sequence[Labels], index: int) -> int:
    """The place of this climate's own GCM's hindcast, or else 0, the training climate's."""
    hindcasts = {names.plain(c.gcm): i for i, c in enumerate(climates) if c.is_hindcast}
    return hindcasts.get(names.plain(climates[index].gcm), 0)


def middle_year(period: str) -> float | None:
    if found := _YEARS.search(period):
        return (int(found[1]) + int(found[2] or found[1])) / 2 + (
            5 if found[0].endswith("s") else 0
        )
    return _PAST.get(names.plain(period))


def is_present(path: PurePath) -> bool:
    text = path.with_suffix("").as_posix()
    return bool(_PRESENT.search(text)) and not (_PATHWAY.search(text) or _AGE.search(text))


def labels_of(path: PurePath, variables: Sequence[str] = ()) -> tuple[Labels, str]:
    """The labels in a path below the scenarios' folder, and any of `variables` that it names."""
    stem, variable = path.stem[:250], ""
    if found := _WORLDCLIM_1.fullmatch(stem):
        return Labels(found[1].upper(), f"rcp{found[2]}", f"20{found[3]}"), f"bio{found[4]}"
    if _BIOCLIM.search(stem):
        variable, stem = names.bioclim_key(stem) or "", _BIOCLIM.sub("/", stem, 1)
    for name in [] if variable else sorted(variables, key=len, reverse=True):
        words = r"[ _.-]*".join(map(re.escape, re.findall(r"[^\W_]+", name)))
        if words and (found := re.search(f"{_START}{words}{_END}", stem, re.IGNORECASE)):
            variable, stem = name, f"{stem[: found.start()]}/{stem[found.end() :]}"
            break
    own = _labels_in(stem)
    # Folders supply what the file's own name lacks, the nearest first.
    for folder in reversed(path.parent.parts):
        outer = _labels_in(folder)
        own = Labels(
            own.gcm or outer.gcm, own.emissions or outer.emissions, own.period or outer.period
        )
    return own, variable


def _labels_in(text: str) -> Labels:
    emissions = period = ""
    if found := _PATHWAY.search(text):
        emissions = "".join(filter(None, found.groups())).lower()
    elif _HINDCAST.search(text):
        emissions = HINDCAST
    text = _HINDCAST.sub("/", _PATHWAY.sub("/", text))
    if found := _AGE.search(text):
        period = found[1].upper() if len(found[1]) == 3 else "mid-Holocene"
    elif spans := list(_YEARS.finditer(text)):
        found = max(reversed(spans), key=lambda match: len(match[0]))
        period = f"{found[1]}-{found[2]}" if found[2] else found[0]
    if found and period:
        text = f"{text[: found.start()]}/{text[found.end() :]}"
    pieces = (piece.strip(" _-.") for piece in _SOURCE.sub("/", text).split("/"))
    return Labels("_".join(filter(None, pieces)), emissions, period)
