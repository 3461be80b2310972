"""The 19 bioclimatic variables, with the conventions of WorldClim and `dismo::biovars`."""

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.climate.year import total

UNITS = {
    **{f"bio{number}": "°C" if number < 12 else "mm" for number in range(1, 20)},
    "bio3": "%",
    "bio4": "°C × 100",
    "bio15": "%",
}

# Quarters that differ by less are tied: the difference is the rounding of float32.
_TIED_DEGREES = 1e-4
_TIED_SHARE = 1e-6
WORDS = {
    "bio1": "Annual mean temperature",
    "bio2": "Mean daily range of temperature",
    "bio3": "Evenness of temperature",
    "bio4": "Temperature seasonality",
    "bio5": "Max temperature of the warmest month",
    "bio6": "Min temperature of the coldest month",
    "bio7": "Annual range of temperature",
    "bio8": "Mean temperature of the wettest quarter",
    "bio9": "Mean temperature of the driest quarter",
    "bio10": "Mean temperature of the warmest quarter",
    "bio11": "Mean temperature of the coldest quarter",
    "bio12": "Annual precipitation",
    "bio13": "Precipitation of the wettest month",
    "bio14": "Precipitation of the driest month",
    "bio15": "Precipitation seasonality",
    "bio16": "Precipitation of the wettest quarter",
    "bio17": "Precipitation of the driest quarter",
    "bio18": "Precipitation of the warmest quarter",
    "bio19": "Precipitation of the coldest quarter",
}


def bioclim(tmin: np.ndarray, tmax: np.ndarray, prcp: np.ndarray) -> Floats:
    """bio1 to bio19 (19, rows) from months (12, rows) in °C and mm.

    Quarters run on into the next year, and the first of equal ones counts. bio4 is 100 times the
    standard deviation, and bio15 the coefficient of variation of precipitation + 1.
    """
    tmin, tmax, prcp = (months.astype(np.float64) for months in (tmin, tmax, prcp))
    tmean = (tmin + tmax) / 2
    quarter_tmean, quarter_prcp = _quarter_sums(tmean), _quarter_sums(prcp)
    wettest = quarter_prcp.max(axis=0)
    rows = np.arange(prcp.shape[1])
    wet, dry = (_first_best(sign * quarter_prcp, wettest * _TIED_SHARE) for sign in (1, -1))
    warm, cold = (_first_best(sign * quarter_tmean, _TIED_DEGREES) for sign in (1, -1))
    highest, lowest = tmax.max(axis=0), tmin.min(axis=0)
    daily, annual = total(tmax - tmin) / 12, highest - lowest
    mean, rainfall = total(tmean) / 12, total(prcp)
    return np.array(
        [
            mean,
            daily,
            np.divide(100 * daily, annual, out=np.full(len(rows), np.nan), where=annual != 0),
            100 * _sd(tmean, mean),
            highest,
            lowest,
            annual,
            *(quarter_tmean[quarter, rows] / 3 for quarter in (wet, dry, warm, cold)),
            rainfall,
            prcp.max(axis=0),
            prcp.min(axis=0),
            100 * _sd(prcp, rainfall / 12) / (rainfall / 12 + 1),
            *(quarter_prcp[quarter, rows] for quarter in (wet, dry, warm, cold)),
        ]
    )


def _quarter_sums(months: Floats) -> Floats:
    longer = np.concatenate([months, months[:2]])
    return longer[:-2] + longer[1:-1] + longer[2:]


def _first_best(quarters: Floats, tolerance: Floats | float) -> Integers:
    return np.argmax(quarters >= quarters.max(axis=0) - tolerance, axis=0)


def _sd(months: Floats, mean: Floats) -> Floats:
    return np.sqrt(total(np.square(months - mean)) / 11)
