"""The one calculation of degree-days and soil water, in 52 weekly steps from monthly means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import option
from sdm_engine.data.sample import Variable
from sdm_engine.raster.time_axis import MONTH_DAYS

WEEKS = 52
WEEK_DAYS = 365 / WEEKS
LATITUDE = Variable("latitude")
# The rows of the values that `Year` takes.
MONTHLY_VARIABLES = (
    *(
        Variable(f"{name}_{month:02}", False, (), -90, 65, "°C")
        for name in ("tmin", "tmax")
        for month in range(1, 13)
    ),
    *(Variable(f"prcp_{month:02}", False, (), 0, 6000, "mm a month") for month in range(1, 13)),
    LATITUDE,
)

_SPIN_UP_YEARS = 2
_LATITUDE_STEPS = 20
# Rows at once, so that a year of weeks stays in the processor's cache.
_CHUNK_ROWS = 4096


def capacity_option() -> Any:
    return option(
        100.0,
        "Soil water capacity (mm)",
        "What the soil holds within reach of roots.",
        low=1,
        high=2000,
        advanced=True,
    )


@dataclass(frozen=True, eq=False)
class Year:
    """A year of climate in °C and mm. Months are (12, rows), weeks (52, rows), totals (rows,)."""

    values: Singles
    capacity_mm: float = 100.0

    @property
    def tmin(self) -> Singles:
        return self.values[:12]

    @property
    def tmax(self) -> Singles:
        return self.values[12:24]

    @property
    def prcp(self) -> Singles:
        return self.values[24:36]

    @property
    def latitude(self) -> Singles:
        return self.values[36]

    @cached_property
    def tmean(self) -> Singles:
        return (self.tmin + self.tmax) * np.float32(0.5)

    @cached_property
    def weekly_tmin(self) -> Singles:
        return _weekly(self.tmin, _interpolation())

    @cached_property
    def weekly_tmax(self) -> Singles:
        return _weekly(self.tmax, _interpolation())

    @cached_property
    def weekly_tmean(self) -> Singles:
        return (self.weekly_tmin + self.weekly_tmax) * np.float32(0.5)

    def degree_days(self, base: float) -> Floats:
        return total(np.maximum(self.weekly_tmean - np.float32(base), 0)) * WEEK_DAYS

    def days_below(self, base: float) -> Floats:
        return total(self.weekly_tmean < base) * WEEK_DAYS

    @cached_property
    def weekly_pet(self) -> Singles:
        """Potential evapotranspiration by Hargreaves' equation (Allen et al. 1998, eq. 52)."""
        steps = np.rint((np.clip(self.latitude, -90, 90) + 90) * _LATITUDE_STEPS).astype(np.intp)
        warmth = np.maximum(self.weekly_tmean + np.float32(17.8), 0)
        clearness = np.sqrt(np.maximum(self.weekly_tmax - self.weekly_tmin, 0))
        radiation = _radiation_mm().take(steps, axis=1)
        return np.float32(0.0023 * WEEK_DAYS) * radiation * warmth * clearness

    @cached_property
    def _water_balance(self) -> tuple[Singles, Singles]:
        """Weekly soil moisture and evaporation, by Thornthwaite & Mather's (1955) bucket model."""
        capacity = np.float32(self.capacity_mm)
        rain = _weekly(self.prcp, _overlap())
        gain = np.maximum(rain - self.weekly_pet, 0)
        # The soil dries in proportion to what it holds.
        kept = np.exp(np.minimum(rain - self.weekly_pet, 0) / capacity)
        soil = np.full(rain.shape[1], capacity)
        before, after = np.empty_like(rain), np.empty_like(rain)
        for week in list(range(WEEKS)) * (_SPIN_UP_YEARS + 1):
            before[week] = soil
            after[week] = soil * kept[week] + gain[week]
            soil = np.minimum(after[week], capacity)
        return after / capacity, rain + before - after

    @property
    def weekly_soil_moisture(self) -> Singles:
        """Soil water as a share of the capacity. Above 1 it includes the week's run-off."""
        return self._water_balance[0]

    @property
    def pet(self) -> Floats:
        return total(self.weekly_pet)

    @property
    def aet(self) -> Floats:
        """Actual evapotranspiration."""
        return np.clip(total(self._water_balance[1]), 0, self.pet)

    @property
    def evaporative_ratio(self) -> Floats:
        """Actual over potential evapotranspiration; 1 where there is no demand."""
        return np.divide(self.aet, self.pet, out=np.ones(len(self.latitude)), where=self.pet > 0)

    @property
    def moisture_index(self) -> Floats:
        """Precipitation over potential evapotranspiration, taken as at least 1 mm."""
        return total(self.prcp) / np.maximum(self.pet, 1)


def total(steps: np.ndarray) -> Floats:
    """The sum over months or weeks, in one order for any number of rows."""
    return sum(steps, np.zeros(steps.shape[1]))


def for_each_chunk(
    values: Singles, capacity_mm: float, work: Callable[[Year], np.ndarray]
) -> np.ndarray:
    """Join `work(year)` along its last axis, for a few thousand rows at a time."""
    starts = range(0, max(values.shape[1], 1), _CHUNK_ROWS)
    chunks = (np.ascontiguousarray(values[:, first : first + _CHUNK_ROWS]) for first in starts)
    return np.concatenate([work(Year(chunk, capacity_mm)) for chunk in chunks], axis=-1)


def _weekly(months: Singles, shares: Floats) -> Singles:
    """Turn months into weeks, each from the two months that have a share (weeks, 12) in it."""
    pair = np.argsort(-shares, axis=1, kind="stable")[:, :2]
    weights = np.take_along_axis(shares, pair, axis=1).astype(np.float32)
    return months[pair[:, 0]] * weights[:, :1] + months[pair[:, 1]] * weights[:, 1:]


@cache
def _interpolation() -> Floats:
    """Each month's share (weeks, 12) in a linear interpolation between mid-months."""
    middles = np.cumsum(MONTH_DAYS) - MONTH_DAYS / 2
    days = (np.arange(WEEKS) + 0.5) * WEEK_DAYS
    return np.column_stack([np.interp(days, middles, month, period=365) for month in np.eye(12)])


@cache
def _overlap() -> Floats:
    """The share of each month's days in each week, which keeps the totals."""
    edges = np.arange(WEEKS + 1)[:, None] * WEEK_DAYS - (np.cumsum(MONTH_DAYS) - MONTH_DAYS)
    return np.diff(np.clip(edges / MONTH_DAYS, 0, 1), axis=0)


@cache
def _radiation_mm() -> Singles:
    """Daily radiation above the atmosphere (weeks, latitudes), as the water it would evaporate."""
    latitude = np.radians(np.linspace(-90, 90, 180 * _LATITUDE_STEPS + 1))
    angle = 2 * np.pi * ((np.arange(WEEKS)[:, None] + 0.5) * WEEK_DAYS + 0.5) / 365
    declination = 0.409 * np.sin(angle - 1.39)
    sunset = np.arccos(np.clip(-np.tan(latitude) * np.tan(declination), -1, 1))
    height = sunset * np.sin(latitude) * np.sin(declination)
    height += np.cos(latitude) * np.cos(declination) * np.sin(sunset)
    megajoules = 24 * 60 / np.pi * 0.0820 * (1 + 0.033 * np.cos(angle)) * height
    return (0.408 * megajoules).astype(np.float32)
