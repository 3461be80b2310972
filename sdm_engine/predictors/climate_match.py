"""How closely a climate matches that of a home site, after CLIMEX (Sutherst & Maywald 1985)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.climate.year import Year, total
from sdm_engine.predictors.monthly import Monthly
from sdm_engine.predictors.predictor import all_finite, require


@dataclass(frozen=True, eq=False)
class ClimateMatch(Monthly):
    """The best match to any of `homes` (variables, homes). Southern months are shifted by six."""

    form = "climate_match"

    homes: Singles

    def score(self, year: Year) -> Floats:
        homes = _in_northern_order(Year(self.homes))
        tmin, tmax, rain = _in_northern_order(year)
        annual = total(rain)
        pattern = rain / np.maximum(annual, 1e-6)
        least = np.full(len(annual), np.inf)
        for index in range(self.homes.shape[1]):
            home_tmin, home_tmax, home_rain = (months[:, [index]] for months in homes)
            home_annual = total(home_rain)
            warmth = 0.1 * (total(np.abs(tmin - home_tmin)) + total(np.abs(tmax - home_tmax))) / 12
            amount = 0.004 * np.abs(annual - home_annual) / (1 + 0.001 * (annual + home_annual))
            timing = 0.005 * total(np.abs(pattern * home_annual - home_rain)) / 12
            least = np.minimum(least, warmth + amount + timing)
        return np.exp(-least / 2)

    def check(self, n_variables: int) -> None:
        super().check(n_variables)
        require(self.homes.ndim == 2 and len(self.homes) == n_variables, "home sites")
        require(self.homes.size > 0 and all_finite(self.homes), "home sites")


def _in_northern_order(year: Year) -> list[Singles]:
    months = year.tmin, year.tmax, year.prcp
    return [np.where(year.latitude < 0, np.roll(values, 6, axis=0), values) for values in months]
