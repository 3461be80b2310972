"""Judging all of a climate's variables against the training values, and against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.climate.possible import (
    PRECIPITATION,
    SPAN,
    TEMPERATURE,
    Quantity,
    order_faults,
    quantity_of,
    reversed_pairs,
)
from sdm_engine.climate.units import CELSIUS
from sdm_engine.data.sample import Variable
from sdm_engine.scenarios import units
from sdm_engine.scenarios.conversions import Conversion

# These jump when another quarter becomes the wettest or the driest.
_JUMPY = ("bio8", "bio9")


@dataclass
class Findings:
    """What is wrong with a climate, and the `conversions` of the variables in other units."""

    faults: list[str] = field(default_factory=list)
    conversions: dict[str, Conversion] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Column:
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
            f"{'at the training sites ' * self.paired}it runs from {_span(self.values)}, and the "
            f"model was fitted to {_span(self.trained)}"
        )

    @property
    def is_shifted(self) -> bool:
        """Whether it is the training layer plus a constant, as in a test of sensitivity."""
        return self.paired and bool(np.ptp(self.values - self.trained) < 1e-3 * self.trained.std())

    def distance(self, conversion: Conversion) -> float:
        """How unlike the training values the converted ones are."""
        values, tiny = conversion.of(self.values), 1e-9
        if self.quantity.kind != TEMPERATURE:
            return abs(np.log(max(values.mean(), tiny) / max(self.trained.mean(), tiny)))
        degree = 1 if self.quantity.allows(self.trained) else 10
        spread = np.log(max(values.std(), tiny) / max(self.trained.std(), tiny))
        return float(abs(values.mean() - self.trained.mean()) / degree + 8 * abs(spread))


def _span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"


def compare(
    variables: Sequence[Variable],
    sources: Sequence[str],
    trained: Floats,
    at_sites: Floats,
    anywhere: Floats,
) -> Findings:
    """Judge values at the sites of the `trained` rows and `anywhere`, each (rows, variables).

    Where few of those sites have values, only what cannot be a climate is refused.
    """
    findings, columns = Findings(), {}
    for index, (variable, source) in enumerate(zip(variables, sources, strict=True)):
        known, others = (~np.isnan(values[:, index]) for values in (at_sites, anywhere))
        findings.faults += _beyond_prescribed(variable, source, anywhere[others, index])
        if known.sum() >= units.LEAST_SITES:
            pair = trained[known, index], at_sites[known, index]
            columns[index] = _Column(variable, source, *pair, paired=True)
        elif len(trained) and others.any():
            pair = trained[:, index], anywhere[others, index]
            columns[index] = _Column(variable, source, *pair, paired=False)
    conversions = _conversions(columns)
    hopeless = [
        f"{column.label} is not that variable, but perhaps its change or another one: "
        f"{column.ranges}; add anomalies to the baseline first, and check the bands' names."
        for index, column in columns.items()
        if _is_negative(column) or (index not in conversions and _is_change(column))
    ]
    converted = anywhere.copy()
    for index, conversion in conversions.items():
        column, converted[:, index] = columns[index], conversion.of(anywhere[:, index])
        findings.faults.append(
            f"{column.label} seems to be in other units ({conversion.cause}): {column.ranges}."
        )
    labels = [variable.name for variable in variables]
    shifted = {index for index, column in columns.items() if column.is_shifted}
    accepted = reversed_pairs(labels, trained)
    pairs = [p for p in reversed_pairs(labels, converted) if p not in accepted and {*p} - shifted]
    hopeless += order_faults(labels, sources, pairs)
    findings.faults += hopeless
    # Beside anomalies or muddled names, a factor that fits is an accident.
    if not hopeless:
        findings.conversions = {labels[index]: item for index, item in conversions.items()}
    findings.doubts = [text for column in columns.values() for text in _doubts(column)]
    return findings


def _beyond_prescribed(variable: Variable, source: str, values: Floats) -> Iterator[str]:
    """Values that cannot be in the units that a model prescribes."""
    if values.size and not Quantity(low=variable.low, high=variable.high).allows(values):
        yield (
            f"'{variable.name}' in {source} runs from {_span(values)}, which cannot be "
            f"{variable.units}; give a conversion like '{variable.name} * 0.1'."
        )


def _is_negative(column: _Column) -> bool:
    """Interpolation leaves a dry season a little below 0, which does not count."""
    slack = max(0.05 * column.trained.mean(), 2 * (column.quantity.kind == PRECIPITATION))
    never = bool(column.quantity.low == 0 <= column.trained.min())
    return never and bool(np.mean(column.values < -slack) > 0.05)


def _is_change(column: _Column) -> bool:
    if not column.paired or column.is_shifted or names.bioclim_key(column.variable.name) in _JUMPY:
        return False
    return units.looks_like_change(column.quantity, column.trained, column.values)


def _conversions(columns: dict[int, _Column]) -> dict[int, Conversion]:
    temperatures = [item for item in columns.values() if item.quantity.kind == TEMPERATURE]
    conversions = {}
    for index, column in columns.items():
        if column.paired:
            conversion = units.conversion_at_sites(column.quantity, column.trained, column.values)
        else:
            conversion = _conversion_elsewhere(column, temperatures)
        if conversion:
            conversions[index] = conversion
    # A source has one unit for all its temperatures, although not all of them give it away.
    clear = [item for index, item in conversions.items() if columns[index] in temperatures]
    for index, column in columns.items():
        if clear and index not in conversions and column.quantity.kind in (TEMPERATURE, SPAN):
            shared = clear[0]._replace(shift=0) if column.quantity.kind == SPAN else clear[0]
            if column.distance(shared) < 0.7 * column.distance(Conversion()):
                conversions[index] = shared
    return dict(sorted(conversions.items()))


def _conversion_elsewhere(column: _Column, temperatures: Sequence[_Column]) -> Conversion | None:
    """In another region, units show only where one side is impossible in °C or mm."""
    quantity, trained, values = column.quantity, column.trained, column.values
    # One variable in tenths can pass for degrees, but hardly all of them.
    trained_in_degrees = all(item.quantity.allows(item.trained) for item in temperatures)
    if quantity.kind != TEMPERATURE:
        # The tropics' bio4 is small in any units, so it takes a temperature to know them.
        known = quantity.kind == PRECIPITATION or (trained_in_degrees and bool(temperatures))
        too_large = quantity.allows(trained) and np.mean(values > quantity.high) > 0.02
        if not (known and too_large):
            return None
        options = [units.by_factor(f) for f in (0.1, 0.01) if quantity.allows(values * f)]
    elif trained_in_degrees and not quantity.allows(values):
        given = units.temperature_units(quantity, values)
        options = [units.between_units(item, CELSIUS) for item in given]
    elif not quantity.allows(trained) and _are_degrees(temperatures):
        wanted = units.temperature_units(quantity, trained)
        options = [units.between_units(CELSIUS, item) for item in wanted]
    else:
        return None
    return min(options, key=column.distance, default=None)


def _are_degrees(temperatures: Sequence[_Column]) -> bool:
    """Whether new values are °C. A cold place in tenths looks the same, but has no decimals."""
    possible = all(item.quantity.allows(item.values) for item in temperatures)
    return possible and any((item.values % 1).any() for item in temperatures)


def _doubts(column: _Column) -> Iterator[str]:
    trained, values = column.trained, column.values
    if not column.paired and np.mean((values < trained.min()) | (values > trained.max())) > 0.9:
        yield (
            f"Nearly all values of {column.label} ({_span(values)}) are beyond the training range "
            f"({_span(trained)}); check that the units are the same."
        )
