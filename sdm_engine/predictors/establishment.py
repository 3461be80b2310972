"""Bioclimatic limits on a tree's establishment, after STASH (Sykes et al. 1996)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.climate.year import Year, capacity_option
from sdm_engine.predictors.monthly import Monthly

_BASE = 5.0
# How far inside each limit establishment reaches 63%.
_DEGREES, _DEGREE_DAYS, _RATIO = 2.0, 200.0, 0.05


@dataclass(frozen=True)
class Requirements(Options):
    """The climate that a tree needs to establish. The defaults describe no real species."""

    coldest_from: float = option(-15.0, "Coldest month at least, °C", "Its mean.", low=-99, high=99)
    coldest_to: float = option(
        99.0, "Coldest month at most, °C", "99 is no limit.", low=-99, high=99
    )
    warmest_from: float = option(
        -99.0, "Warmest month at least, °C", "−99 is no limit.", low=-99, high=99
    )
    degree_days: float = option(
        1000.0,
        "Degree-days above 5 °C at least",
        "The warmth that the species needs in a year to grow and reproduce.",
        low=0,
        high=20_000,
    )
    chilling_extra: float = option(
        0.0,
        "More degree-days with no chilling",
        "Buds burst late after a mild winter.",
        low=0,
        high=20_000,
    )
    chilling_rate: float = option(
        0.02,
        "Decay of that need for each day below 5 °C",
        "The higher it is, the fewer cold days meet the need for chilling.",
        low=0,
        high=1,
    )
    evaporative_ratio: float = option(
        0.6, "Actual over potential evapotranspiration at least", "0 is no limit.", low=0, high=0.99
    )
    soil_capacity: float = capacity_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.coldest_from >= self.coldest_to:
            raise InputError(
                f"The coldest month must be from {self.coldest_from:g} to {self.coldest_to:g} °C, "
                "which none is; raise the upper limit."
            )


@dataclass(frozen=True, eq=False)
class Establishment(Monthly):
    """0 beyond any limit; inside, the product of 1 - exp(-margin / width) over the limits."""

    form = "establishment"

    requirements: Requirements

    @property
    def soil_capacity_mm(self) -> float:
        return self.requirements.soil_capacity

    def score(self, year: Year) -> Floats:
        needs = self.requirements
        coldest = year.tmean.min(axis=0)
        chilling = needs.chilling_extra * np.exp(-needs.chilling_rate * year.days_below(_BASE))
        margins = [
            (coldest - needs.coldest_from) / _DEGREES,
            (needs.coldest_to - coldest) / _DEGREES,
            (year.tmean.max(axis=0) - needs.warmest_from) / _DEGREES,
            (year.degree_days(_BASE) - needs.degree_days - chilling) / _DEGREE_DAYS,
        ]
        if needs.evaporative_ratio:
            margins.append((year.evaporative_ratio - needs.evaporative_ratio) / _RATIO)
        return np.prod(-np.expm1(-np.maximum(margins, 0)), axis=0)
