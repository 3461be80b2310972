"""A box on physiological indices, after the Florida Model (Box et al. 1993)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.climate.year import Year, total
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.monthly import Monthly

# Model files hold limits in this order.
INDICES: dict[str, Callable[[Year], np.ndarray]] = {
    "warmest_month": lambda year: year.tmean.max(axis=0),
    "coldest_month": lambda year: year.tmean.min(axis=0),
    "coldest_minimum": lambda year: year.tmin.min(axis=0),
    "annual_range": lambda year: np.ptp(year.tmean, axis=0),
    "precipitation": lambda year: total(year.prcp),
    "driest_month": lambda year: year.prcp.min(axis=0),
    "moisture_index": lambda year: year.moisture_index,
}


def indices_of(year: Year) -> Singles:
    return np.array([index(year) for index in INDICES.values()], np.float32)


@dataclass(frozen=True, eq=False)
class Florida(Monthly):
    form = "florida"

    box: Box

    def score(self, year: Year) -> Floats:
        return self.box.predict(indices_of(year))

    def check(self, n_variables: int) -> None:
        super().check(n_variables)
        self.box.check(len(INDICES))
