"""Choosing the conversions of all a climate's variables together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.climate.possible import (
    PRECIPITATION,
    SPAN,
    TEMPERATURE,
    Quantity,
    quantity_of,
    temperature_units,
)
from sdm_engine.climate.units import CELSIUS, TEMPERATURES
from sdm_engine.data.sample import Variable
from sdm_engine.scenarios import units
from sdm_engine.scenarios.conversions import Conversion

# In °C. Even an island on the equator has more.
_LEAST_ANNUAL_RANGE = 6.0


@dataclass(frozen=True, eq=False)
class Column:
    """One variable's training values and new ones, site by site if they are `paired`."""

    variable: Variable
    source: str
    trained: Floats
    values: Floats
    paired: bool

    @cached_property
    def quantity(self) -> Quantity:
        return quantity_of(self.variable.name)

    @property
    def label(self) -> str:
        return f"'{self.variable.name}' in {self.source}"

    @property
    def ranges(self) -> str:
        return (
            f"{'at the training sites ' * self.paired}it runs from {span(self.values)}, and the "
            f"model was fitted to {span(self.trained)}"
        )

    @property
    def is_shifted(self) -> bool:
        """Whether it is the training layer plus a constant, as in a test of sensitivity."""
        return self.paired and bool(np.ptp(self.values - self.trained) < 1e-3 * self.trained.std())

    def fitted(self, conversion: Conversion) -> Conversion:
        """A temperature's conversion as it applies to this variable: a span takes no shift."""
        return conversion._replace(shift=0) if self.quantity.kind == SPAN else conversion

    def distance(self, conversion: Conversion) -> float:
        """How unlike the training values the converted ones are."""
        values, tiny = self.fitted(conversion).of(self.values), 1e-9
        if self.quantity.kind != TEMPERATURE:
            return 20 * abs(np.log(max(values.mean(), tiny) / max(self.trained.mean(), tiny)))
        degree = 1 if self.quantity.allows(self.trained) or conversion.shift > 100 else 10
        spread = np.log(max(values.std(), tiny) / max(self.trained.std(), tiny))
        return float(
            abs(values.mean() - self.trained.mean()) / degree
            + (8 if self.paired else 5) * abs(spread)
        )


def span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"


def needed_conversions(columns: dict[int, Column]) -> dict[int, Conversion]:
    """The conversion of each variable that seems to be in other units."""
    thermal = {i: item for i, item in columns.items() if item.quantity.kind in (TEMPERATURE, SPAN)}
    conversions = {}
    for index, column in columns.items():
        if column.paired:
            conversion = units.conversion_at_sites(column.quantity, column.trained, column.values)
        else:
            conversion = _rain_conversion(column)
        if conversion:
            conversions[index] = conversion
    unexplained = {i: item for i, item in thermal.items() if i not in conversions}
    conversions |= _by_possibility(unexplained, list(thermal.values()))
    # A source has one unit for all its temperatures, although not all of them give it away.
    clear = sorted(thermal.keys() & conversions, key=lambda i: columns[i].quantity.kind == SPAN)
    for index in thermal.keys() - conversions if clear else ():
        column, slack = columns[index], 2 if len(clear) > 1 else 0.7
        slack *= 1 if column.paired else 2
        if column.distance(conversions[clear[0]]) < slack * column.distance(Conversion()):
            conversions[index] = column.fitted(conversions[clear[0]])
    return dict(sorted(conversions.items()))


def _rain_conversion(column: Column) -> Conversion | None:
    """In another region, the units of precipitation show only if there is more than can fall."""
    quantity, values = column.quantity, column.values
    if quantity.kind != PRECIPITATION or not quantity.allows(column.trained):
        return None
    factor = next((f for f in (1, 0.1, 0.01) if np.mean(values * f > quantity.high) <= 0.02), 1)
    return None if factor == 1 else units.by_factor(factor)


def _by_possibility(
    suspects: dict[int, Column], thermal: Sequence[Column]
) -> dict[int, Conversion]:
    """Convert the temperatures that are impossible in °C on one side only, all in one way."""
    levels = [item for item in thermal if item.quantity.kind == TEMPERATURE]
    others = [name for name in TEMPERATURES if name != CELSIUS]
    # One variable in tenths can pass for degrees, but hardly all of them.
    if levels and all(item.quantity.allows(item.trained) for item in levels):
        tenths = not any((item.trained % 1).any() for item in levels)
        odd = {
            index: item
            for index, item in suspects.items()
            if item.quantity.allows(item.trained)
            and not (item.quantity.allows(item.values) or item.is_shifted)
            and not (item.paired and (tenths or item.quantity.kind == SPAN))
        }
        options = [
            conversion
            for conversion in (units.between_units(name, CELSIUS) for name in others)
            if all(c.quantity.allows(c.fitted(conversion).of(c.values)) for c in odd.values())
            and _keeps_seasons(conversion, list(odd.values()))
        ]
    elif _are_degrees(levels):
        odd = {
            index: item
            for index, item in suspects.items()
            if item in levels and not (item.paired or item.quantity.allows(item.trained))
        }
        options = [
            units.between_units(CELSIUS, name)
            for name in others
            if all(name in temperature_units(c.quantity, c.trained) for c in odd.values())
        ]
    else:
        return {}
    if not (odd and options):
        return {}

    def misfit(conversion: Conversion) -> float:
        # Hundredths are rare, and make almost anything possible.
        rare = 100 * (not 0.05 < conversion.factor < 20)
        unchanged = (np.inf if c in odd.values() else 2 * c.distance(Conversion()) for c in thermal)
        return rare + sum(map(min, (c.distance(conversion) for c in thermal), unchanged))

    return {index: item.fitted(min(options, key=misfit)) for index, item in odd.items()}


def _keeps_seasons(conversion: Conversion, columns: Sequence[Column]) -> bool:
    """Kelvin look like tenths of a degree, but would then leave no room between bio5 and bio6."""
    means = {names.bioclim_key(item.variable.name): item.values.mean() for item in columns}
    annual_range = means.get("bio5", np.inf) - means.get("bio6", -np.inf)
    return bool(annual_range * conversion.factor > _LEAST_ANNUAL_RANGE)


def _are_degrees(temperatures: Sequence[Column]) -> bool:
    """Whether new values are °C. A cold place in tenths looks the same, but has no decimals."""
    possible = all(item.quantity.allows(item.values) for item in temperatures)
    return possible and any((item.values % 1).any() for item in temperatures)
