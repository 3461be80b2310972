"""The part of a report that says how well some scores did."""

from collections.abc import Iterator

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.base.errors import listing
from sdm_engine.models.assessment import Assessment, skill_word
from sdm_engine.models.fold_scores import fold_rows, has_folds
from sdm_engine.models.model import Model
from sdm_engine.report import figures
from sdm_engine.report.page import Block, Heading, Text, shown

_TABLES = {
    "Telling presences from the rest": {
        "auc": "AUC",
        "auc_low": "95% from",
        "auc_high": "to",
        "boyce": "Boyce index",
        "correlation": "Correlation",
    },
    "At the threshold": {
        "threshold": "Threshold",
        "tss": "TSS",
        "kappa": "Kappa",
        "sensitivity": "Sensitivity",
        "specificity": "Specificity",
        "omission": "Omission",
        "precision": "Precision",
        "f_measure": "F",
        "accuracy": "Correct",
    },
    "As probabilities": {
        "brier": "Brier score",
        "deviance_explained": "Deviance explained",
        "calibration_intercept": "Intercept (ideal 0)",
        "calibration_slope": "Slope (ideal 1)",
        "calibration_p": "P of the ideal",
        "prevalence_match": "Prevalence match",
        "prevalence_error": "Predicted − observed",
    },
}
_ERRORS = {
    "correlation": "Correlation",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "explained": "Share explained",
}
_MOST_FOLDS_SHOWN = 20
_HOW = {
    "held-out": "Each fold is scored by models that did not see it. AUC is the mean over the "
    "folds, weighted by their size. The first row's rates are at the map's threshold, and each "
    "member's at the cut of highest TSS in the other folds. Maps come from refits to all the rows.",
    "optimism-corrected": "Each score is the apparent one, less how much better the resamples' "
    "models did on their own rows than on all rows. Figures show the rows that each resample "
    "left out.",
    "resubstitution": "These are the rows of the fit, so every score is too high.",
    "independent": "Thresholds were not chosen on these rows.",
}


def verdict(assessment: Assessment) -> str:
    """The main scores in one sentence."""
    lead = f"By the {assessment.data} test"
    scores, errors = assessment.overall, assessment.overall_errors
    if assessment.errors:
        return (
            f"{lead}, its correlation with the observations is {shown(errors.correlation)}, and "
            f"the share that it explains is {shown(errors.explained)}."
        )
    named = {"AUC": scores.auc, "TSS": scores.tss}
    if not assessment.background:
        named["kappa"] = scores.kappa
    parts = [f"{k} is {shown(x)} ({skill_word(k, x)})" for k, x in named.items() if not np.isnan(x)]
    return f"{lead}, {', '.join(parts)}." if parts else "It could not be tested."


def fold_blocks(model: Model) -> Iterator[Block]:
    """The model's own scores in each fold, unless there is only one or there are very many."""
    rows = fold_rows(model, next(iter(model.all_metrics))) if has_folds(model) else []
    if not 1 < len(rows) <= _MOST_FOLDS_SHOWN:
        return
    words = {"fold": "Fold", "rows": "Rows", "presences": "Presences"} | _ERRORS
    words |= {name: word for columns in _TABLES.values() for name, word in columns.items()}
    names = [name for name in rows[0] if name in words]
    yield Heading("Scores in each fold", 3)
    if not model.sample.is_quantity:
        yield Text("Each fold is cut where the other folds have their highest TSS.", "note")
    body = tuple(tuple(row[name] for name in names) for row in rows)
    yield Finding("", tuple(words[name] for name in names), body)


def score_blocks(assessment: Assessment) -> Iterator[Block]:
    yield Heading(f"{assessment.data.capitalize()} scores")
    if not len(assessment.observed):
        yield Text(f"Test: {assessment.description}.")
        return
    yield Text(f"Test: {assessment.description}. {_HOW[assessment.data]}")
    yield from (Text(item.summary) for item in assessment.dropped)
    rows, scores = assessment.rows(), assessment.overall
    tables = ({"Against the observations": _ERRORS} if assessment.errors else {}) | _TABLES
    for title, columns in tables.items():
        kept = [k for k in columns if not np.isnan([row[k] for row in rows]).all()]
        if assessment.errors and columns is not _ERRORS:
            kept = [name for name in kept if name != "correlation"]
        if kept and kept != ["threshold"]:
            body = tuple((row["model"], *(row[name] for name in kept)) for row in rows)
            yield Finding(title, ("Model", *(columns[name] for name in kept)), body)
    for reason, metrics in assessment.undefined.items():
        undefined = listing(metrics, 20).replace("_", " ")
        yield Text(f"Undefined, because {reason}: {undefined}.", "note")
    if assessment.errors:
        yield figures.scatter_picture(assessment)
    elif not np.isnan(scores.auc):
        yield figures.roc_picture(assessment)
        if not np.isnan(scores.calibration_slope):
            yield figures.calibration_picture(assessment)
        elif not np.isnan(scores.boyce):
            yield figures.boyce_picture(assessment)
