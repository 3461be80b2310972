"""The methods of a model, headed and ordered as in the ODMAP protocol (Zurell et al. 2020)."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

import numpy as np

from sdm_engine.algorithms.common.algorithm import ERRORS_TITLE, TERMS_TITLE, Finding
from sdm_engine.algorithms.table import REFITTABLE
from sdm_engine.base.errors import listing
from sdm_engine.base.options import Value
from sdm_engine.data import geodesy
from sdm_engine.maps.consensus import METHODS
from sdm_engine.models.assessment import Assessment
from sdm_engine.models.member import Member
from sdm_engine.models.model import Model
from sdm_engine.models.tuning_table import TUNING_RULES
from sdm_engine.prepare.values.visits import OCCUPANCY_SCALE
from sdm_engine.projection.preview import Preview
from sdm_engine.report.drawing import obscured
from sdm_engine.report.page import Block, Heading, Text

_YOURS = "For the authors to state."
REDUCTIONS = {
    "vif": (
        "Variables were dropped one at a time until no variance inflation exceeded {vif_limit:g}"
    ),
    "correlation": "One of each pair correlated above {correlation_limit:g} was dropped",
    "pca": (
        "Principal components holding {variance_kept:.0%} of the variance replaced the variables"
    ),
    "sequential": "Each variable was replaced by its residuals from the earlier ones",
}
SPATIAL_TERMS = {
    "trend": "A trend surface of degree {trend_degree}",
    "eigenvectors": "Up to {most_eigenvectors} Moran's eigenvectors, chosen from the residuals,",
    "autologistic": "The mean response of the {autologistic_sites} nearest other sites",
}


def title_of(member: Member) -> str:
    kind = REFITTABLE.get(member.algorithm)
    return kind.title if kind else member.algorithm


def allows_for_detection(member: Member) -> bool:
    return member.raw_scale == OCCUPANCY_SCALE


def methods_blocks(
    model: Model, assessments: Sequence[Assessment], preview: Preview | None
) -> Iterator[Block]:
    yield Heading("Methods (ODMAP)")
    yield Text("Filled from what was run. Only you can supply the lines that say so.", "note")
    for title, rows in (
        ("Overview", _overview(model, preview)),
        ("Data", _data(model)),
        ("Model", _model(model)),
        ("Assessment", _assessment(model, assessments)),
        ("Prediction", _prediction(model)),
    ):
        yield Heading(title, 3)
        yield Finding("", ("", ""), tuple((name, text) for name, text in rows.items() if text))


def _listed(settings: Mapping[str, Value]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items() if value != "")


def _overview(model: Model, preview: Preview | None) -> dict[str, str]:
    sample, place = model.sample, ""
    if sample.points is not None and len(sample):
        rounded = obscured(sample.points)
        x, y = rounded.x, rounded.y
        place = (
            f"X {x.min():.6g} to {x.max():.6g}, Y {y.min():.6g} to {y.max():.6g} "
            f"({geodesy.crs_name(sample.points.crs)})."
        )
    cells = f"Cells of about {preview.cell_km2:.3g} km². " if preview and preview.cell_km2 else ""
    unbiased = "no presence was missed"
    if sample.background:
        unbiased = "records are unbiased, or share the background's bias"
    elif allows_for_detection(model.members[0]):
        unbiased = "the covariates explain who is detected"
    workflow = "Members were tested as below, then refitted to all rows for the maps."
    return {
        "Authorship": _YOURS,
        "Model objective": f"To map the {model.scale}.",
        "Focal taxon": model.species or _YOURS,
        "Location": place or _YOURS,
        "Scale of analysis": f"{cells}The period is for the authors to state.",
        "Biodiversity data": sample.description.capitalize() + "." if len(sample) else "None.",
        "Predictors": f"{listing(sample.names, 60)}.",
        "Hypotheses": _YOURS,
        "Assumptions": (
            f"The species is in equilibrium with these variables; they limit it; {unbiased}."
        ),
        "Algorithms": f"{listing(map(title_of, model.members), 40)}.",
        "Workflow": workflow if len(sample) else "",
        "Software": ", ".join(f"{name} {value}" for name, value in model.provenance.items()) + ".",
    }


def _data(model: Model) -> dict[str, str]:
    sample, training = model.sample, model.training
    if not len(sample):
        return {"Biodiversity data": "The model was not fitted to records."}
    files = dict.fromkeys(PurePath(layer.path).name for layer in training.layers)
    classes = listing(np.array(sample.names)[sample.categorical])
    weighting = "Rows were weighted equally."
    if sample.background:
        weighting = "The background weighed as much as the presences."
    records = model.settings.get("records", "a table")
    origin = f"From {listing(files, 60)}." if files else "From columns of the records."
    return {
        "Biodiversity data": f"{sample.description.capitalize()}, from {records}. {weighting}",
        "Cleaning": " ".join(item.summary for item in training.dropped) or "Nothing was left out.",
        "Background data": " ".join(training.notes),
        "Data partitioning": f"{model.held_out.design.capitalize()}; the same for every algorithm.",
        "Predictor variables": origin + (f" Categorical: {classes}." if classes else ""),
    }


def _model(model: Model) -> dict[str, str]:
    settings, choices = model.settings, []
    reduction = REDUCTIONS.get(str(settings.get("collinearity")), "").format(**settings)
    protected = f", protecting {settings['protected']}" if settings.get("protected") else ""
    reduction = reduction and f"{reduction}{protected}, within each fold."
    if settings.get("tune"):
        rule = TUNING_RULES.get(str(settings.get("tuning_rule")), TUNING_RULES["auc"])
        choices.append(f"Settings were chosen within each fold from: {settings['tune']}.")
        choices.append(f"The rule was {rule}.")
    if settings.get("small_models"):
        choices.append("Each member averages small models on pairs of variables.")
    if calibrated := listing(member.label for member in model.members if member.calibration):
        choices.append(f"Calibrated by logistic regression: {calibrated}.")
    if len(model.members) > 1:
        pairs = zip(model.members, model.weights, strict=True)
        weights = listing(f"{member.label} {weight:.3f}" for member, weight in pairs)
        choices.append(f"Members were combined by {METHODS[model.consensus.method]} ({weights}).")
    choices += (f"{item.label} was left out. {item.reason}" for item in model.failures)
    threshold = f"{model.threshold:.6g}: {settings.get('threshold', 'given by the user')}."
    return {
        "Multicollinearity": reduction or "No variable was dropped for it.",
        **{f"Model settings, {m.label}": _listed(m.settings) or "None." for m in model.members},
        "Model selection, averaging and ensembles": " ".join(choices) or "None.",
        "Non-independence": _non_independence(model),
        "Threshold selection": "" if np.isnan(model.threshold) else threshold,
    }


def _non_independence(model: Model) -> str:
    def having(title: str) -> str:
        return listing(m.label for m in model.members if any(f.title == title for f in m.findings))

    settings, sentences = model.settings, []
    if members := having(TERMS_TITLE):
        terms = SPATIAL_TERMS.get(str(settings.get("spatial_terms")), "Spatial terms")
        fate = "kept" if settings.get("keep_spatial_terms") else "held at the mean"
        sentences.append(
            f"{terms.format(**settings)} entered {members}: made from each fold's training rows, "
            f"and {fate} in scores and maps."
        )
    if members := having(ERRORS_TITLE):
        sentences.append(
            f"Errors were spatially correlated in {members}, and 0 in scores and maps."
        )
    return " ".join(sentences) or "Not modelled, unless the predictors include spatial terms."


def _assessment(model: Model, assessments: Sequence[Assessment]) -> dict[str, str]:
    rows = {
        f"Performance, {item.data}": (
            f"{item.description.capitalize()}: {item.summary(next(iter(item.metrics)))}."
        )
        for item in assessments
    }
    plausible = "Response curves and a map are shown above; judging them is for the authors."
    return rows | {"Plausibility check": plausible if len(model.sample) else ""}


def _prediction(model: Model) -> dict[str, str]:
    clamped = listing(member.label for member in model.members if np.isfinite(member.low).any())
    return {
        "Prediction output": f"The {model.scale}.",
        "Extrapolation": f"By default clamped to the training range: {clamped or 'no member'}.",
        "Uncertainty": (
            "Intervals cover sampling error only: not a wrong model, biased records or errors in "
            "the predictors."
        ),
    }
