"""What a file's name says of its climate: the GCM, the emissions and the period."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sdm_engine.base import names
from sdm_engine.raster import tags

HINDCAST = "historical"
# Starts the period of a future that states none, and is followed by the future's name.
UNDATED = "undated "

_FIRST_FUTURE_YEAR = 2026
_START, _END = r"(?<![a-z\d])", r"(?![a-z\d])"
_PATHWAY = re.compile(
    r"(ssp)[ _-]?(\d)(?:[-_.]?(?:rcp)?(19|26|34|45|60|70|85|\d[._p-]\d(?!\d)))?(?!\d)|"
    r"(ssp)[ _-]?(\d\d\d?)(?!\d)|(rcp)[ _-]?(\d(?:[-_.p]?\d)?)(?!\d)|"
    rf"{_START}(sres)[ _-]?(a1b|a1fi|[ab][12]){_END}",
    re.IGNORECASE,
)
_BARE_PATHWAY = re.compile(
    r"(?<![^_ /])(?:(?P<ssp>119|126|245|370|585)|(?P<rcp>26|45|60|85)|"
    r"(?P<sres>a1b|[ab]2a))(?![^_ /])",
    re.IGNORECASE,
)
_BARE_DECADE = re.compile(r"(?<![^_ /])[3-9]0(?![^_ /])")
_HINDCAST = re.compile(rf"{_START}(historical|hindcasts?|hist){_END}", re.IGNORECASE)
_PRESENT = re.compile(
    rf"{_START}(current|present|baseline)(day|clim(ate)?)?(?![a-z])", re.IGNORECASE
)
_YEAR = r"(?:19|2[0-3])\d\d"
_YEARS = re.compile(
    rf"(?<!\d)(?<!wgs)(?<!epsg)({_YEAR})(?:(?:[-_–]|[ _]?to[ _]?)?({_YEAR})|s)?{_END}",
    re.IGNORECASE,
)
# Rough ages in years, which only put the periods in order.
_PAST = {
    "LIG": (-125_000, "lig|last[ _-]?inter[ _-]?glacial"),
    "LGM": (-21_000, "lgm|last[ _-]?glacial([ _-]?maximum)?"),
    "mid-Holocene": (-6_000, "mid(dle)?[ _-]?holocene"),
}
_AGES = {k: re.compile(rf"{_START}({v[1]}){_END}", re.IGNORECASE) for k, v in _PAST.items()}
_KILOYEARS = re.compile(
    rf"{_START}(\d{{1,3}}(?:\.\d)?) ?(ka|kya|kyr)(?:[ _]?bp)?{_END}", re.IGNORECASE
)
_SOURCE = re.compile(
    rf"{_START}(wc2(\.\d)?|(2\.5|5|10)m|30s|chelsa|worldclim|cmip[56]|bioc(lim)?|bio|v\.?\d(\.\d)?|"
    rf"r\d+i\d+p\d+(f\d+)?|w5e5|norm|futures?|past|scenarios?|climates?){_END}",
    re.IGNORECASE,
)
# What a browser or a file manager adds to the name of a copy.
_COPY = re.compile(rf"\(\d+\)|\(?{_START}copy( of| \d+)?{_END}\)?", re.IGNORECASE)
_VARIABLE = re.compile(
    r"bio10_(?:0\d|1\d)(?!\d)|bio(?:clim|c)?[ _.-]?0?\d\d?(?!\d)|"
    rf"{_START}({'|'.join(names.MONTHLY_WORDS)})"
    rf"([ _.-]?(\d\d?|{'|'.join(names.MONTH_NAMES)}))?{_END}",
    re.IGNORECASE,
)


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
        period = "" if self.gcm and self.period.startswith(UNDATED) else self.period
        return "_".join(filter(None, (self.gcm, self.emissions, period))) or "scenario"

    @property
    def is_hindcast(self) -> bool:
        return bool(_HINDCAST.fullmatch(self.emissions))

    @property
    def year(self) -> float | None:
        return middle_year(self.period)

    @property
    def is_another_time(self) -> bool:
        return _is_another_time(self.period)


# A present-day climate that came with the scenarios. It serves every GCM that has no hindcast.
PRESENT = Labels("present", HINDCAST)


@dataclass(frozen=True)
class PathText:
    """What a file's name and then its folders say, the nearest first. `rests` is all else.

    It `is_complete` if the name alone gives a GCM beside a pathway or period.
    """

    rests: tuple[str, ...] = ()
    pathways: tuple[str, ...] = ()
    periods: tuple[str, ...] = ()
    is_present: bool = False
    is_complete: bool = False

    @property
    def labels(self) -> Labels:
        return Labels(*(next(iter(x), "") for x in (self.rests, self.pathways, self.periods)))

    @property
    def words(self) -> set[str]:
        return {names.plain(word) for rest in self.rests for word in re.split("[_ ]+", rest)}


def baseline_among(climates: Sequence[Labels], index: int) -> int:
    """The index of this climate's GCM's hindcast, or of the present, or 0: the training climate."""
    hindcasts = {names.plain(c.gcm): i for i, c in enumerate(climates) if c.is_hindcast}
    return hindcasts.get(names.plain(climates[index].gcm), hindcasts.get(PRESENT.gcm, 0))


def middle_year(period: str) -> float | None:
    if match := _YEARS.search(period):
        half_decade = 5 if match[0].endswith("s") else 0
        return (int(match[1]) + int(match[2] or match[1])) / 2 + half_decade
    if match := _KILOYEARS.fullmatch(period):
        return -1000 * float(match[1])
    return next((_PAST[age][0] for age, spelt in _AGES.items() if spelt.fullmatch(period)), None)


def _is_another_time(period: str) -> bool:
    """Whether the period is in the future or the distant past."""
    year = middle_year(period)
    return year is not None and not 0 < year < _FIRST_FUTURE_YEAR


def labels_of(path: PurePath) -> Labels:
    """The labels in one path. Folders supply what the file's own name lacks."""
    return read_path([path.stem, *reversed(path.parent.parts)]).labels


def labels_above(folder: PurePath) -> Labels:
    """The pathway and period of the nearest folders, as far as they can mean nothing else."""
    emissions = period = ""
    for name in folder.parts[:-4:-1]:
        text = read_path([name])
        if text.pathways or not text.rests:
            emissions = emissions or text.labels.emissions
            period = period or text.labels.period * text.labels.is_another_time
    return Labels("", emissions, period)


def read_path(levels: Sequence[str]) -> PathText:
    """Read a file's name without its suffix, and then its folders' names, the nearest first."""
    rests: list[str] = []
    pathways: list[str] = []
    periods: list[str] = []
    is_present = is_complete = False
    for depth, level in enumerate(levels):
        rest, own_pathways, own_periods = _read_level(level[:250])
        rests.append(rest)
        pathways += own_pathways
        periods += own_periods
        # A present may lie in a future's folder, and a future in a folder called current.
        is_now = set(pathways) <= {HINDCAST} and not any(map(_is_another_time, periods))
        is_present |= is_now and bool(_PRESENT.search(rest))
        is_complete |= not depth and bool(_tidy(rest) and (own_pathways or own_periods))
    # Beside a pathway, 50 is a decade; beside a period, 245 is a pathway.
    for depth, rest in enumerate(rests):
        if pathways and not periods and (match := _BARE_DECADE.search(rest)):
            periods.append(f"20{match[0]}")
        elif periods and not pathways and (match := _BARE_PATHWAY.search(rest)):
            pathways.append(f"{match.lastgroup}{match[0].lower()}")
        else:
            continue
        rests[depth] = f"{rest[: match.start()]}/{rest[match.end() :]}"
    if HINDCAST not in pathways:
        periods.sort(key=_is_another_time, reverse=True)
    tidy = tuple(filter(None, map(_tidy, rests)))
    return PathText(tidy, tuple(pathways), tuple(periods), is_present, is_complete)


def _read_level(text: str) -> tuple[str, list[str], list[str]]:
    """A name with / in place of all that is understood, its pathways, and its periods."""
    if code := names.WORLDCLIM_1.search(text):
        age = {"lgm": "LGM", "mid": "mid-Holocene"}.get((code["age"] or "").lower())
        when = age or f"rcp{code['rcp']}_20{code['year']}"
        text = f"{text[: code.start()]}{code['gcm'].upper()}_{when}{text[code.end() :]}"
    for noise in (_COPY, names.TILE, _VARIABLE):
        text = noise.sub("/", text)
    pathways = [
        re.sub(r"(?<=\d)p|(?<=\d)rcp|[\W_]", "", m[0].lower()) for m in _PATHWAY.finditer(text)
    ]
    pathways = pathways or [HINDCAST] * bool(_HINDCAST.search(text))
    text = _HINDCAST.sub("/", _PATHWAY.sub("/", text))
    periods = []
    for age, spelt in _AGES.items():
        text, count = spelt.subn("/", text)
        periods += [age] * bool(count)
    periods += [f"{match[1]}ka" for match in _KILOYEARS.finditer(text)]
    text = _YEARS.sub(lambda m: f"{m[1]}/{m[2]}" if m[2] and m[2] < m[1] else m[0], text)
    # An earlier year is more likely that of the reference period, or of the download.
    spans = sorted(_YEARS.finditer(text), key=lambda m: (m[2] or m[1], m[0]), reverse=True)
    periods += [f"{match[1]}-{match[2]}" if match[2] else match[0].lower() for match in spans]
    return _YEARS.sub("/", _KILOYEARS.sub("/", text)), pathways, periods


def _tidy(rest: str) -> str:
    pieces = (piece.strip(" _-.") for piece in _SOURCE.sub("/", rest).split("/"))
    return "_".join(filter(None, pieces))
