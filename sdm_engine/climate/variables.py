"""The sets of variables that can be made from a year of monthly climate."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.climate.bioclim import UNITS, bioclim
from sdm_engine.climate.year import Year, capacity_option, total

_INITIALS = "jfmamjjasond"
_MONTHLY = "tmin", "tmax", "prcp"
_ZHANG_UNITS = {
    **dict.fromkeys(("mat", "mwmt", "mcmt", "td"), "°C"),
    **dict.fromkeys(("map", "msp"), "mm"),
}


@dataclass(frozen=True)
class Group:
    """Variables that are computed together: their `units` by name, and the monthly `needs`."""

    units: dict[str, str]
    needs: tuple[str, ...]
    compute: Callable[[Year], Sequence[np.ndarray] | np.ndarray]


@dataclass(frozen=True)
class ClimateSets(Options):
    bioclim: bool = option(True, "The 19 bioclimatic variables", "bio1 to bio19, as in WorldClim.")
    zhang: bool = option(
        False,
        "The seven variables of Zhang et al. (2015)",
        "Mean temperature of the year (mat) and of the warmest and coldest month (mwmt, mcmt), "
        "their difference (td), precipitation of the year (map) and of May to September (msp), "
        "and degree-days above 5 °C (dd5).",
    )
    water: bool = option(
        False,
        "Evapotranspiration and moisture index",
        "Potential (pet) and actual (aet) evapotranspiration, and precipitation over pet.",
    )
    degree_days: str = option(
        "", "Degree-days above (°C)", "Bases separated by commas, such as: 0, 5, 12.5"
    )
    seasons: str = option(
        "",
        "Seasons",
        "Runs of months, such as: 12-2, 3-5, 6-8, 9-11. Each gives a mean temperature and a "
        "total precipitation, named like tmean_djf and prcp_djf.",
    )
    capacity_mm: float = capacity_option()

    def groups(self) -> list[Group]:
        groups = []
        if self.bioclim:
            groups.append(Group(UNITS, _MONTHLY, lambda y: bioclim(y.tmin, y.tmax, y.prcp)))
        if self.zhang:
            groups.append(Group(_ZHANG_UNITS, ("tmean", "prcp"), _zhang))
        bases = [5.0] * self.zhang + list(map(_parse_base, names.split_list(self.degree_days)))
        groups += map(_degree_days_group, dict.fromkeys(bases))
        if self.water:
            units = {"pet": "mm", "aet": "mm", "moisture_index": ""}
            needs = *_MONTHLY, "latitude"
            groups.append(Group(units, needs, lambda y: [y.pet, y.aet, y.moisture_index]))
        seasons = [season_months(text) for text in names.split_list(self.seasons)]
        groups += map(_season_group, dict.fromkeys(seasons))
        if not groups:
            raise InputError("No climate variable is chosen; choose at least one set.")
        return groups


def _zhang(year: Year) -> list[np.ndarray]:
    warmest, coldest = year.tmean.max(axis=0), year.tmean.min(axis=0)
    rain = total(year.prcp), total(year.prcp[4:9])
    return [total(year.tmean) / 12, warmest, coldest, warmest - coldest, *rain]


def _parse_base(text: str) -> float:
    text = text.replace("−", "-")
    if not re.fullmatch(r"[-+]?\d\d?(\.\d{1,2})?", text):
        raise InputError(
            f"'{text}' is not a base for degree-days; give temperatures in °C, such as 0, 5, 12.5."
        )
    return float(text) + 0.0


def _degree_days_group(base: float) -> Group:
    # Names are matched without punctuation, so the sign and the point are spelt out.
    name = f"dd{base:g}".replace("-", "_minus").replace(".", "p")
    return Group({name: "°C days"}, ("tmean",), lambda year: [year.degree_days(base)])


def season_months(text: str) -> tuple[int, ...]:
    """The months, counted from 0, of a run such as 12-2."""
    match = re.fullmatch(r"0?(1[0-2]|[1-9])\s*[-–]\s*0?(1[0-2]|[1-9])", text)
    if not match or match[1] == match[2]:
        raise InputError(f"'{text}' is not a season; give its first and last month, such as 12-2.")
    first, last = int(match[1]) - 1, int(match[2]) - 1
    return tuple((first + step) % 12 for step in range((last - first) % 12 + 1))


def season_label(months: tuple[int, ...]) -> str:
    return "annual" if months == tuple(range(12)) else "".join(_INITIALS[m] for m in months)


def _season_group(months: tuple[int, ...]) -> Group:
    label, rows = season_label(months), list(months)
    return Group(
        {f"tmean_{label}": "°C", f"prcp_{label}": "mm"},
        ("tmean", "prcp"),
        lambda year: [total(year.tmean[rows]) / len(rows), total(year.prcp[rows])],
    )
