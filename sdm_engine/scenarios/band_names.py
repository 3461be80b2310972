"""Finding variables among bands, by the bands' own names or else by their files'."""

import re
from collections import Counter
from collections.abc import Sequence

from sdm_engine.base import names
from sdm_engine.base.pairing import HandPairs, Matches, match, only_matches, unmatched_error
from sdm_engine.raster.band import COORDINATES, Band

# Some of WorldClim's futures name their bands so, whatever the variable.
_WORLDCLIM_BAND = re.compile(r"wc2[._]0?(\d\d?)")


def match_bands(
    wanted: Sequence[str], bands: Sequence[Band], by_hand: HandPairs | None = None
) -> Matches:
    """The places of the bands that may hold each variable."""
    counts = Counter(band.layer for band in bands)
    has_19 = {band.layer for band in bands if band.name == "wc2_19"}
    second = [_second_name(b, counts[b.layer] == 1, b.layer in has_19) for b in bands]
    numbered = [
        place
        for place, band in enumerate(bands)
        if counts[band.layer] > 1 and band.name == f"{band.layer.name}_{band.index}"
    ]
    matches = match(wanted, [band.name for band in bands], by_hand, second, numbered)
    # Which of bio1 and BIO_01 was meant cannot be told from the model's spelling.
    for name, places in zip(wanted, matches, strict=True):
        if (key := names.bioclim_key(name)) and places and name not in (by_hand or {}):
            twins = (i for i, band in enumerate(bands) if names.bioclim_key(band.name) == key)
            places[:] = sorted({*places, *twins})
    return matches


def _second_name(band: Band, alone: bool, among_19: bool) -> str:
    file = band.layer.name
    number = _WORLDCLIM_BAND.fullmatch(band.name)
    if number and not (alone and (names.bioclim_within(file) or names.monthly_key(file))):
        if word := names.climate_word(file):
            return f"{word}_{number[1]}"
        if among_19 or "bio" in file.lower():
            return f"bio{number[1]}"
    return file if alone and not is_self_named(band) else ""


def is_self_named(band: Band) -> bool:
    """Whether the band's name says what it holds, so that its file's name cannot overrule it."""
    name = band.name
    return bool(names.bioclim_within(name) or names.monthly_key(name) or names.statistics_in(name))


def find_bands(
    wanted: Sequence[str], bands: Sequence[Band], by_hand: HandPairs | None, where: str
) -> list[Band | None]:
    """The one band of each variable, if it has any."""
    matches = match_bands(wanted, bands, by_hand)
    shown = [f"{band.name} in {band.layer.path}" for band in bands]
    return [None if i is None else bands[i] for i in only_matches(wanted, matches, shown, where)]


def lacking_in(
    bands: Sequence[Band], variables: Sequence[str], by_hand: HandPairs | None = None
) -> list[str]:
    """The variables that no band holds. Coordinates need none."""
    pairs = zip(variables, match_bands(variables, bands, by_hand), strict=True)
    return [name for name, places in pairs if not places and name not in COORDINATES]


def require_bands(
    wanted: Sequence[str],
    bands: Sequence[Band],
    by_hand: HandPairs | None,
    where: str,
    static: Sequence[str] | None = None,
) -> dict[str, Band]:
    """The band of each variable, less the `static` ones. If that is None, none can be static."""
    found = dict(zip(wanted, find_bands(wanted, bands, by_hand, where), strict=True))
    found = {name: band for name, band in found.items() if name not in (static or ())}
    for name in COORDINATES:
        if name in found and bands:
            found[name] = found[name] or bands[0].as_coordinate(name)
    if lacking := [name for name, band in found.items() if band is None]:
        remedy = "add what is missing"
        if static is not None and (steady := [n for n in lacking if not names.is_climate(n)]):
            remedy += f", or list {', '.join(steady)} as static if that does not change"
        raise unmatched_error(lacking, [band.name for band in bands], where, remedy)
    return {name: band for name, band in found.items() if band}
