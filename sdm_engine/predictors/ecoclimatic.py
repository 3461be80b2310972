"""An ecoclimatic index after CLIMEX (Sutherst & Maywald 1985), without its stress interactions."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.climate.year import WEEKS, Year, capacity_option, total
from sdm_engine.predictors.box import trapezoid
from sdm_engine.predictors.monthly import Monthly

_RATE = "Stress for each unit past the threshold, in the first week of a spell; 0 turns it off."


@dataclass(frozen=True)
class Tolerances(Options):
    """A species' limits of growth and stress, under CLIMEX's names. The defaults are made up."""

    lowest_temperature: float = option(
        8.0,
        "Growth starts, °C (DV0)",
        "The population does not grow in a week whose mean is colder.",
        low=-50,
        high=60,
    )
    low_best_temperature: float = option(
        18.0,
        "Growth is best from, °C (DV1)",
        "The lower end of the best weekly mean temperatures.",
        low=-50,
        high=60,
    )
    high_best_temperature: float = option(
        24.0,
        "Growth is best up to, °C (DV2)",
        "The upper end of the best weekly mean temperatures.",
        low=-50,
        high=60,
    )
    highest_temperature: float = option(
        30.0,
        "Growth stops, °C (DV3)",
        "The population does not grow in a week whose mean is hotter.",
        low=-50,
        high=60,
    )
    lowest_moisture: float = option(
        0.2, "Growth starts, soil moisture (SM0)", "1 is a soil at capacity.", low=0, high=20
    )
    low_best_moisture: float = option(
        0.6,
        "Growth is best from, soil moisture (SM1)",
        "The dry end of the best conditions. 1 is a soil at capacity.",
        low=0,
        high=20,
    )
    high_best_moisture: float = option(
        1.5,
        "Growth is best up to, soil moisture (SM2)",
        "The wet end of the best conditions. 1 is a soil at capacity.",
        low=0,
        high=20,
    )
    highest_moisture: float = option(
        2.5,
        "Growth stops, soil moisture (SM3)",
        "Wetter soil is waterlogged for the species. 1 is a soil at capacity.",
        low=0,
        high=20,
    )
    cold_threshold: float = option(
        0.0,
        "Cold stress below a minimum of, °C (TTCS)",
        "Colder weeks add stress, at the cold stress rate.",
        low=-90,
        high=60,
    )
    cold_rate: float = option(
        0.0, "Cold stress rate (THCS)", _RATE + " The sign is ignored.", low=-1, high=1
    )
    heat_threshold: float = option(
        35.0,
        "Heat stress above a maximum of, °C (TTHS)",
        "Hotter weeks add stress, at the heat stress rate.",
        low=-50,
        high=70,
    )
    heat_rate: float = option(0.0, "Heat stress rate (THHS)", _RATE, low=0, high=1)
    dry_threshold: float = option(
        0.1,
        "Dry stress below soil moisture (SMDS)",
        "Drier weeks add stress, at the dry stress rate. 1 is a soil at capacity.",
        low=0,
        high=20,
    )
    dry_rate: float = option(
        0.0, "Dry stress rate (HDS)", _RATE + " The sign is ignored.", low=-1, high=1
    )
    wet_threshold: float = option(
        2.5,
        "Wet stress above soil moisture (SMWS)",
        "Wetter weeks add stress, at the wet stress rate. 1 is a soil at capacity.",
        low=0,
        high=20,
    )
    wet_rate: float = option(0.0, "Wet stress rate (HWS)", _RATE, low=0, high=1)
    degree_days: float = option(
        0.0, "Degree-days needed (PDD)", "In a year, above the start of growth.", low=0, high=20_000
    )
    soil_capacity: float = capacity_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        for what, corners in (("temperatures", self.temperatures), ("moistures", self.moistures)):
            if sorted(corners) != list(corners):
                raise InputError(
                    f"The four {what} of growth are {corners}; put them in rising order."
                )

    @property
    def temperatures(self) -> tuple[float, ...]:
        low, high = self.low_best_temperature, self.high_best_temperature
        return self.lowest_temperature, low, high, self.highest_temperature

    @property
    def moistures(self) -> tuple[float, ...]:
        low, high = self.low_best_moisture, self.high_best_moisture
        return self.lowest_moisture, low, high, self.highest_moisture


@dataclass(frozen=True, eq=False)
class Ecoclimatic(Monthly):
    """Mean weekly growth times the product of (1 - stress): CLIMEX's index over 100."""

    form = "ecoclimatic"

    tolerances: Tolerances

    @property
    def soil_capacity_mm(self) -> float:
        return self.tolerances.soil_capacity

    def score(self, year: Year) -> Floats:
        limits = self.tolerances
        soil = year.weekly_soil_moisture
        temperature_index = trapezoid(year.weekly_tmean, limits.temperatures)
        index = total(temperature_index * trapezoid(soil, limits.moistures)) / WEEKS
        for values, sign, threshold, rate in (
            (year.weekly_tmin, -1, limits.cold_threshold, limits.cold_rate),
            (year.weekly_tmax, 1, limits.heat_threshold, limits.heat_rate),
            (soil, -1, limits.dry_threshold, limits.dry_rate),
            (soil, 1, limits.wet_threshold, limits.wet_rate),
        ):
            if rate:
                index *= np.maximum(1 - abs(rate) * _stress(sign * (values - threshold)), 0)
        return index * (year.degree_days(limits.lowest_temperature) >= limits.degree_days)


def _stress(excess: Singles) -> Floats:
    """The sum of each week's excess times its number within the spell, which may span New Year."""
    stressed = excess > 0
    # The spell that is running as the year begins, unless it never ends.
    spell = np.argmin(stressed[::-1], axis=0).astype(np.float32)
    stress = np.zeros(excess.shape[1])
    for week in range(WEEKS):
        spell = (spell + 1) * stressed[week]
        stress += spell * excess[week]
    return stress
