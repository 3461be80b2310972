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


def bioclim(tmin: np.ndarray, tmax: np.ndarray, prcp: np.ndarray) -> Floats:
    """bio1 to bio19 (19, rows) from months (12, rows) in °C and mm.

    Quarters run on into the next year, and the first of equal ones counts. bio4 is 100 times the
    standard deviation, and bio15 the coefficient of variation of precipitation + 1.
    """
    tmin, tmax, prcp = (months.astype(np.float64) for months in (tmin, tmax, prcp))
    tmean = (tmin + tmax) / 2
    heat, rain = _quarters(tmean), _quarters(prcp)
    most_rain, rows = rain.max(axis=0), np.arange(prcp.shape[1])
    wet, dry = (_first_best(sign * rain, most_rain * _TIED_SHARE) for sign in (1, -1))
    warm, cold = (_first_best(sign * heat, _TIED_DEGREES) for sign in (1, -1))
    daily, highest, lowest = total(tmax - tmin) / 12, tmax.max(axis=0), tmin.min(axis=0)
    yearly, mean, rainfall = highest - lowest, total(tmean) / 12, total(prcp)
    return np.array(
        [
            mean,
            daily,
            np.divide(100 * daily, yearly, out=np.full(len(rows), np.nan), where=yearly != 0),
            100 * _deviation(tmean, mean),
            highest,
            lowest,
            yearly,
            *(heat[quarter, rows] / 3 for quarter in (wet, dry, warm, cold)),
            rainfall,
            prcp.max(axis=0),
            prcp.min(axis=0),
            100 * _deviation(prcp, rainfall / 12) / (rainfall / 12 + 1),
            *(rain[quarter, rows] for quarter in (wet, dry, warm, cold)),
        ]
    )


def _quarters(months: Floats) -> Floats:
    longer = np.concatenate([months, months[:2]])
    return longer[:-2] + longer[1:-1] + longer[2:]


def _first_best(quarters: Floats, tolerance: Floats | float) -> Integers:
    return np.argmax(quarters >= quarters.max(axis=0) - tolerance, axis=0)


def _deviation(months: Floats, mean: Floats) -> Floats:
    return np.sqrt(total(np.square(months - mean)) / 11)
