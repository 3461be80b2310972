"""Matching names as people vary them: `bio1`, `BIO_01` and `wc2.1_10m_bio_1` are one variable."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from sdm_engine.base.errors import InputError, listing

_NUMBER = r"0*(1\d|[1-9])(?![\da-z])"
_BIOCLIM = (
    re.compile(rf"wc2.*bioc_.*\d{{4}}_{_NUMBER}$"),  # a band of a WorldClim future
    re.compile(rf"chelsa.*bio10_{_NUMBER}"),  # CHELSA 1 calls its files bio10_01 to bio10_19
    re.compile(rf"(?<![a-z])bio(?:clim|c)?[ _.-]*{_NUMBER}"),
)
_BIOCLIM_WITHIN = re.compile(r"bio(?:clim|c)?[ _.-]*0*(1\d|[1-9])(?!\d|k?m(?![a-z]))")
# WorldClim 1.4, such as cc85bi7012 for CCSM4, RCP 8.5, 2070 and bio12, or cclgmtn1.
WORLDCLIM_1 = re.compile(
    r"(?<![a-z\d])(?P<gcm>[a-z]{2})(?:(?P<rcp>26|45|60|85)|(?P<age>lgm|mid))"
    r"(?P<variable>bi|tn|tx|pr)(?(rcp)(?P<year>50|70))_?(?P<number>\d\d?)?(?![a-z\d])",
    re.IGNORECASE,
)
TILE = re.compile(r"(?<![a-z])tile[ _-]?\d+", re.IGNORECASE)
# These make another variable of a bioclimatic one: bio1_sd is not bio1.
_STATISTICS = {"sd", "std", "cv", "var", "min", "max", "range", "anomaly", "delta", "change", "sq"}
MONTHLY_WORDS = {
    **dict.fromkeys(("tmin", "tasmin", "tmmn", "tn"), "tmin"),
    **dict.fromkeys(("tmax", "tasmax", "tmmx", "tx"), "tmax"),
    **dict.fromkeys(("tmean", "tavg", "tas", "tave"), "tmean"),
    **dict.fromkeys(("prcp", "prec", "precip", "pr", "ppt"), "prcp"),
}
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHLY = re.compile(
    rf"(?<![a-z])({'|'.join(MONTHLY_WORDS)})(?:[ _.-]*|_.*\d{{4}}_)"
    rf"0?(1[0-2]|[1-9]|{'|'.join(MONTH_NAMES)})(?![\da-z])"
)
_QUANTITIES = {
    **MONTHLY_WORDS,
    **dict.fromkeys(("temp", "temperature", "mat"), "tmean"),
    **dict.fromkeys(("rain", "rainfall", "precipitation", "map"), "prcp"),
}
# Whole words, and the starts of longer ones, that mark a variable as climate.
_CLIMATE = re.compile(
    r"mat|mwmt|mcmt|msp|[ap]et|gdd|ngd|cmi|cmd|cwd|vpd|vapr|srad|rsds|hurs|swe|sst|thetao|"
    r".?(temp|precip|rain|clim|arid|evapo|frost|snow|humid|drought|isotherm|warm|cold).*"
)
_NOT_CLIMATE = {"drain", "drainage", "grain", "rainfed", "rainforest", "temperate"}
_SCENARIO_WORD = re.compile(r"(19|20|21)\d\d+s?|(ssp|rcp)\d+|current|present|baseline|future")


def plain(name: str) -> str:
    """The name without case, accents, spaces and punctuation."""
    return "".join(_words(name)) or name.strip()


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def tokens(name: str) -> list[str]:
    """The runs of letters and of digits, without case or leading zeros."""
    runs = (run for word in _words(name) for run in re.findall(r"\d+|\D+", word))
    return [run.lstrip("0") or "0" for run in runs]


def statistics_in(name: str) -> set[str]:
    return _STATISTICS.intersection(tokens(name))


def meaning(name: str) -> set[str]:
    """The quantities and statistics in a name, which no other spelling of it can change."""
    return statistics_in(name) | {_QUANTITIES[w] for w in tokens(name) if w in _QUANTITIES}


def _spelt_out(name: str) -> str:
    """The name in lower case, without a tile's number and with WorldClim's codes in full."""

    def in_full(code: re.Match[str]) -> str:
        return f"{code['variable'].replace('bi', 'bio')}_{code['number'] or ''}"

    return WORLDCLIM_1.sub(in_full, re.sub(f"_?{TILE.pattern}", "", name.casefold()))


@lru_cache(4096)
def bioclim_key(name: str) -> str | None:
    """`bio1` to `bio19`, if the name is one of the bioclimatic variables."""
    if _STATISTICS.isdisjoint(_words(name)):
        for pattern in _BIOCLIM:
            if len(numbers := pattern.findall(_spelt_out(name))) == 1:
                return f"bio{numbers[0]}"
    return None


def bioclim_within(name: str) -> str | None:
    """As `bioclim_key`, but also where other letters touch it, as in `Mbio_1` or `bio05xy`."""
    numbers = [] if statistics_in(name) else _BIOCLIM_WITHIN.findall(name.casefold())
    return bioclim_key(name) or (f"bio{numbers[0]}" if len(numbers) == 1 else None)


def is_climate(name: str) -> bool:
    """Whether the name is of something that changes with the climate."""
    words = tokens(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    words = [word for word in words if word not in _NOT_CLIMATE]
    by_word = any(_CLIMATE.fullmatch(word) or word in MONTHLY_WORDS for word in words)
    return bool(by_word or bioclim_key(name) or _BIOCLIM_WITHIN.search(_spelt_out(name)))


@lru_cache(4096)
def monthly_key(name: str) -> str | None:
    """Such as `tmin1` or `prcp12`, if the name is one month of a usual climate variable."""
    matches = _MONTHLY.findall(_spelt_out(name))
    if len(matches) != 1 or not _STATISTICS.isdisjoint(_words(name)):
        return None
    word, month = matches[0]
    number = int(month) if month.isdigit() else MONTH_NAMES.index(month) + 1
    return f"{MONTHLY_WORDS[word]}{number}"


def climate_word(name: str) -> str | None:
    """`tmin`, `tmax`, `tmean` or `prcp`, if the name is of that variable at any time."""
    if key := monthly_key(name):
        return key.rstrip("0123456789")
    words = re.findall(r"[a-z]+", name.casefold())
    variables = {MONTHLY_WORDS[word] for word in words if word in MONTHLY_WORDS}
    return variables.pop() if len(variables) == 1 and _STATISTICS.isdisjoint(words) else None


def month_of(name: str) -> int | None:
    """1 to 12, if the name is one month of a usual climate variable."""
    key = monthly_key(name)
    return int(re.sub(r"\D", "", key)) if key else None


@lru_cache(4096)
def variable_key(name: str) -> str:
    """What is left of a variable's name once its source and scenario are taken out."""
    rest = "".join(word for word in _words(name) if not _SCENARIO_WORD.fullmatch(word))
    # A bare band number would match by position.
    if not rest or rest.isdigit():
        rest = plain(name)
    return bioclim_key(name) or monthly_key(name) or re.sub(r"(?<!\d)0+(?=\d)", "", rest)


def natural_order(name: str) -> str:
    """A sorting key that puts bio2 before bio12, however they are spelt."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), bioclim_key(name) or plain(name))


def check_distinct(names: Sequence[str], sources: Sequence[str]) -> None:
    """Refuse a variable that is given twice, under any of its spellings."""
    seen: dict[str, str] = {}
    for name, source in zip(names, sources, strict=True):
        key, label = bioclim_key(name) or plain(name), f"'{name}' in {source}"
        if key in seen:
            raise InputError(
                f"The variable {key} is given twice, as {seen[key]} and {label}; "
                "remove or rename one."
            )
        seen[key] = label


def alike(name: str, candidates: Sequence[str]) -> list[int]:
    """The positions of the candidates that are spelt most like `name`, if any means it."""
    for key in (str, plain, variable_key):
        own = key(name)
        if matches := [index for index, other in enumerate(candidates) if key(other) == own]:
            return matches
    return []


def find(name: str, candidates: Sequence[str], where: str) -> int | None:
    """The position of the one candidate that means `name`, or None if none does."""
    matches = alike(name, candidates)
    if len(matches) > 1:
        raise InputError(
            f"'{name}' occurs more than once in {where} "
            f"({listing(candidates[i] for i in matches)}); remove or rename all but one."
        )
    return matches[0] if matches else None


def require(name: str, candidates: Sequence[str], where: str, remedy: str = "") -> int:
    """The position of the one candidate that means `name`, or an `InputError` if none does."""
    index = find(name, candidates, where)
    if index is None:
        raise InputError(
            f"There is no '{name}' in {where} (found: {listing(candidates, 25)}); "
            f"{remedy or 'use one of these names'}."
        )
    return index


def split_list(text: str) -> list[str]:
    """The names in a list that was typed with commas or semicolons."""
    return [name.strip() for name in re.split(r"[,;]", text) if name.strip()]


def positions_named(names: Sequence[str], candidates: Sequence[str]) -> list[int]:
    """The positions of the candidates that have one of these `plain` names."""
    return [index for index, other in enumerate(candidates) if plain(other) in names]
