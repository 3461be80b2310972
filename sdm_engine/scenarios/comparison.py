"""Judging all of a climate's variables against the training values, and against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.climate.possible import (
    PRECIPITATION,
    Quantity,
    order_faults,
    reversed_pairs,
)
from sdm_engine.data.sample import Variable
from sdm_engine.scenarios import units
from sdm_engine.scenarios.conversions import Conversion
from sdm_engine.scenarios.unit_choice import Column, needed_conversions, span

# These jump when another quarter becomes the wettest or the driest.
_JUMPY = ("bio8", "bio9")


@dataclass
class Findings:
    """What is wrong with a climate, and the `conversions` of the variables in other units."""

    faults: list[str] = field(default_factory=list)
    conversions: dict[str, Conversion] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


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
            columns[index] = Column(variable, source, *pair, paired=True)
        elif len(trained) and others.any():
            pair = trained[:, index], anywhere[others, index]
            columns[index] = Column(variable, source, *pair, paired=False)
    conversions = needed_conversions(columns)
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
            + " In another region the units are a guess, so look them up." * (not column.paired)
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
            f"'{variable.name}' in {source} runs from {span(values)}, which cannot be "
            f"{variable.units}; give a conversion like '{variable.name} * 0.1'."
        )


def _is_negative(column: Column) -> bool:
    """Interpolation leaves a dry season a little below 0, which does not count."""
    slack = max(0.05 * column.trained.mean(), 2 * (column.quantity.kind == PRECIPITATION))
    never = bool(column.quantity.low == 0 <= column.trained.min())
    return never and bool(np.mean(column.values < -slack) > 0.05)


def _is_change(column: Column) -> bool:
    if not column.paired or column.is_shifted or names.bioclim_key(column.variable.name) in _JUMPY:
        return False
    return units.looks_like_change(column.quantity, column.trained, column.values)


def _doubts(column: Column) -> Iterator[str]:
    trained, values = column.trained, column.values
    if not column.paired and np.mean((values < trained.min()) | (values > trained.max())) > 0.9:
        yield (
            f"Nearly all values of {column.label} ({span(values)}) are beyond the training range "
            f"({span(trained)}); check that the units are the same."
        )
