"""What a file's name says of its climate: the GCM, the emissions and the period."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import PurePath

from sdm_engine.base import names
from sdm_engine.raster import tags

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

    @classmethod
    def in_tags(cls, stated: Mapping[str, str]) -> "Labels":
        return cls(*(stated.get(key, "") for key in (tags.GCM, tags.EMISSIONS, tags.PERIOD)))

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
    """The index of the hindcast of this climate's GCM, or else 0, the training climate."""
    hindcasts = {names.plain(c.gcm): i for i, c in enumerate(climates) if c.is_hindcast}
    return hindcasts.get(names.plain(climates[index].gcm), 0)


def middle_year(period: str) -> float | None:
    if match := _YEARS.search(period):
        half_decade = 5 if match[0].endswith("s") else 0
        return (int(match[1]) + int(match[2] or match[1])) / 2 + half_decade
    return _PAST.get(names.plain(period))


def is_present(path: PurePath) -> bool:
    text = path.with_suffix("").as_posix()
    return bool(_PRESENT.search(text)) and not (_PATHWAY.search(text) or _AGE.search(text))


def labels_of(path: PurePath, variables: Sequence[str] = ()) -> tuple[Labels, str]:
    """The labels in a path below the scenarios' folder, and any of `variables` that it names."""
    stem, variable = path.stem[:250], ""
    if match := _WORLDCLIM_1.fullmatch(stem):
        return Labels(match[1].upper(), f"rcp{match[2]}", f"20{match[3]}"), f"bio{match[4]}"
    if _BIOCLIM.search(stem):
        variable, stem = names.bioclim_key(stem) or "", _BIOCLIM.sub("/", stem, 1)
    for name in [] if variable else sorted(variables, key=len, reverse=True):
        words = r"[ _.-]*".join(map(re.escape, re.findall(r"[^\W_]+", name)))
        if words and (match := re.search(f"{_START}{words}{_END}", stem, re.IGNORECASE)):
            variable, stem = name, f"{stem[: match.start()]}/{stem[match.end() :]}"
            break
    # Folders supply what the file's own name lacks, the nearest first.
    levels = [astuple(_labels_in(text)) for text in (stem, *reversed(path.parent.parts))]
    return Labels(*(next(filter(None, texts), "") for texts in zip(*levels, strict=True))), variable


def _labels_in(text: str) -> Labels:
    emissions = period = ""
    if match := _PATHWAY.search(text):
        emissions = "".join(filter(None, match.groups())).lower()
    elif _HINDCAST.search(text):
        emissions = HINDCAST
    text = _HINDCAST.sub("/", _PATHWAY.sub("/", text))
    if match := _AGE.search(text):
        period = match[1].upper() if len(match[1]) == 3 else "mid-Holocene"
    elif spans := list(_YEARS.finditer(text)):
        match = max(reversed(spans), key=lambda span: len(span[0]))
        period = f"{match[1]}-{match[2]}" if match[2] else match[0]
    if match and period:
        text = f"{text[: match.start()]}/{text[match.end() :]}"
    pieces = (piece.strip(" _-.") for piece in _SOURCE.sub("/", text).split("/"))
    return Labels("_".join(filter(None, pieces)), emissions, period)
