"""Giving each row of a sample its value of the fold field, and picking rows by those values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.data.sample import Sample
from sdm_engine.data.tables import Table, as_seen


def with_groups(sample: Sample, field: str, records: Table, others: Table | None) -> Sample:
    """Code each row's `field`. `others` holds any zeros that are not records, and may lack it."""
    labels = np.full(len(sample), "", object)
    elsewhere = (sample.ids == 0) | (~sample.present & (others is not None))
    sources = [(records, ~elsewhere)]
    if others is not None and names.find(field, others.columns, others.name) is not None:
        sources.append((others, elsewhere & (sample.ids > 0)))
    for table, rows in sources:
        texts = table.texts(table.position(field)).str.removesuffix(".0")
        labels[rows] = texts[~texts.index.duplicated()].loc[sample.ids[rows]].to_numpy(object)
        if (empty := rows & (labels == "")).any():
            raise InputError(
                f"Row {sample.ids[empty][0]} of {table.name} has no '{field}'; give every row one."
            )
    # One label in several letter cases is one group.
    spellings = {text.casefold(): text for text in sorted(set(labels) - {""})}
    order = sorted(spellings, key=lambda key: (names.natural_order(key), key))
    codes = {key: code for code, key in enumerate(order)}
    groups = np.array([codes.get(text.casefold(), -1) for text in labels], np.int64)
    return replace(sample, groups=groups, group_names=tuple(spellings[key] for key in order))


def held_out_rows(
    groups: Integers, labels: Sequence[str], listed: str, rng: np.random.Generator
) -> Flags:
    """The rows that a list such as `north, 1988 to 1992` names, and a like share of drawn ones."""
    test = np.isin(groups, [k for item in names.split_list(listed) for k in _codes(item, labels)])
    test[groups < 0] = rng.random((groups < 0).sum()) < test[groups >= 0].mean()
    return test


def check_listed(listed: str, labels: Sequence[str], field: str) -> None:
    for item in names.split_list(listed) or [""]:
        if not _codes(item, labels):
            raise InputError(f"No row has '{item}' in {field}; hold out some of {listing(labels)}.")


def _codes(item: str, labels: Sequence[str]) -> list[int]:
    def number(word: str) -> float:
        try:
            return float(word)
        except ValueError:
            return np.nan

    item = as_seen(item)
    low, _, high = item.partition(" to ")
    return [
        code
        for code, label in enumerate(labels)
        if label.casefold() == item.casefold()
        or number(low) <= number(label) <= number(high or low)
    ]
