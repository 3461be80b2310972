"""A model's scores in each test fold, and whether two models had the same test."""

from dataclasses import asdict

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.data.rows import Row
from sdm_engine.evaluation.metrics import Metrics, agreement
from sdm_engine.models.model import Model

_RATES = "auc", "tss", "kappa", "sensitivity", "specificity"


def has_folds(model: Model) -> bool:
    return model.held_out.draws is None and bool(model.held_out.tested.any())


def fold_rows(model: Model, label: str) -> list[Row]:
    """The scores in each fold of one of `Model.labelled`, at the other folds' best cut for TSS.

    Folds count from 1. A score is NaN where the fit failed or the fold lacks a class.
    """
    held, sample = model.held_out, model.sample
    if not has_folds(model):
        raise InputError(
            f"The model has no held-out folds (its test: {held.design}); fit it with a design "
            "such as blocks or random."
        )
    scores = model.labelled(held.members, held.consensus)[label]
    errors = held.errors_by_fold(sample, scores) if sample.is_quantity else {}
    rates = {} if sample.is_quantity else held.by_fold(sample.present, scores)
    rows = []
    for fold in np.unique(held.folds[held.tested]).tolist():
        entries = held.folds == fold
        present, tested = sample.present[held.rows[entries]], scores[entries]
        row: Row = {"model": label, "fold": fold + 1, "rows": len(present)}
        if sample.is_quantity:
            rows.append(row | asdict(errors[fold]))
            continue
        known, others = ~np.isnan(tested), Metrics()
        if fold in rates:
            others = agreement(present[known], tested[known], sample.background)
        row["presences"] = int(present.sum())
        row |= {name: getattr(rates.get(fold, others), name) for name in _RATES}
        row["boyce"] = others.boyce
        rows.append(row if sample.background else row | {"brier": others.brier})
    return rows


def how_tests_differ(first: Model, second: Model) -> str:
    """Say how the rows or folds of two models' tests differ; empty if they are the same."""
    one, other = first.sample, second.sample
    if one.description != other.description:
        return f"one has {one.description}, and the other {other.description}"
    pairs = [(one.response, other.response), (one.ids, other.ids)]
    if one.points is not None and other.points is not None:
        pairs += [(one.points.x, other.points.x), (one.points.y, other.points.y)]
    if not all(np.array_equal(*pair) for pair in pairs):
        return "their records or background points are different ones"
    tests = first.held_out, second.held_out
    if all(np.array_equal(*(getattr(t, name) for t in tests)) for name in ("rows", "folds")):
        return ""
    return f"their folds differ ({tests[0].design}; {tests[1].design})"
