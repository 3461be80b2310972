"""Matching names as people vary them: `bio1`, `BIO_01` and `wc2.1_10m_bio_1` are one variable."""

import re
import unicodedata
from collections.abc import Sequence

from sdm_engine.base.errors import InputError, listing

_NUMBER = r"0*(1\d|[1-9])(?![\da-z])"
_BIOCLIM = (
    re.compile(rf"wc2.*bioc_.*\d{{4}}_{_NUMBER}$"),  # a band of a WorldClim future
    re.compile(rf"chelsa.*bio10_{_NUMBER}"),  # CHELSA 1 calls its files bio10_01 to bio10_19
    re.compile(rf"(?<![a-z])bio(?:clim|c)?[ _.-]*{_NUMBER}"),
)
# These make another variable of a bioclimatic one: bio1_sd is not bio1.
_STATISTICS = {"sd", "std", "cv", "var", "min", "max", "range", "anomaly", "delta", "change", "sq"}
_MONTHLY_WORDS = {
    **dict.fromkeys(("tmin", "tasmin", "tmmn", "tn"), "tmin"),
    **dict.fromkeys(("tmax", "tasmax", "tmmx", "tx"), "tmax"),
    **dict.fromkeys(("tmean", "tavg", "tas", "tave"), "tmean"),
    **dict.fromkeys(("prcp", "prec", "precip", "pr", "ppt"), "prcp"),
}
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHLY = re.compile(
    rf"(?<![a-z])({'|'.join(_MONTHLY_WORDS)})(?:[ _.-]*|_.*\d{{4}}_)"
    rf"0?(1[0-2]|[1-9]|{'|'.join(_MONTH_NAMES)})(?![\da-z])"
)
_SCENARIO_WORD = re.compile(r"(19|20|21)\d\d+s?|(ssp|rcp)\d+|current|present|baseline|future")


def plain(name: str) -> str:
    """The name without case, accents, spaces and punctuation."""
    return "".join(_words(name)) or name.strip()


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def bioclim_key(name: str) -> str | None:
    """`bio1` to `bio19`, if the name is one of the bioclimatic variables."""
    if _STATISTICS.isdisjoint(_words(name)):
        for pattern in _BIOCLIM:
            if len(numbers := pattern.findall(name.casefold())) == 1:
                return f"bio{numbers[0]}"
    return None


def monthly_key(name: str) -> str | None:
    """Such as `tmin1` or `prcp12`, if the name is one month of a usual climate variable."""
    matches = _MONTHLY.findall(name.casefold())
    if len(matches) != 1 or not _STATISTICS.isdisjoint(_words(name)):
        return None
    word, month = matches[0]
    number = int(month) if month.isdigit() else _MONTH_NAMES.index(month) + 1
    return f"{_MONTHLY_WORDS[word]}{number}"


def climate_word(name: str) -> str | None:
    """`tmin`, `tmax`, `tmean` or `prcp`, if the name is of that variable at any time."""
    if key := monthly_key(name):
        return key.rstrip("0123456789")
    words = re.findall(r"[a-z]+", name.casefold())
    variables = {_MONTHLY_WORDS[word] for word in words if word in _MONTHLY_WORDS}
    return variables.pop() if len(variables) == 1 and _STATISTICS.isdisjoint(words) else None


def month_of(name: str) -> int | None:
    """1 to 12, if the name is one month of a usual climate variable."""
    key = monthly_key(name)
    return int(re.sub(r"\D", "", key)) if key else None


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


def find(name: str, candidates: Sequence[str], where: str) -> int | None:
    """The position of the one candidate that means `name`, or None if none does."""
    for key in (str, plain, variable_key):
        matches = [index for index, other in enumerate(candidates) if key(other) == key(name)]
        if len(matches) > 1:
            raise InputError(
                f"'{name}' occurs more than once in {where} "
                f"({listing(candidates[i] for i in matches)}); remove or rename all but one."
            )
        if matches:
            return matches[0]
    return None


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
