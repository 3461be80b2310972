"""Commented study files to start from, with the designs of two papers."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from sdm_engine.base.outputs import PathLike
from sdm_engine.study.design import SETTINGS
from sdm_engine.study.document import FORMAT_VERSION, refuse_unknown

_NOTES = {
    "occurrences": "Points, a long or wide site table, range polygons or presence rasters.",
    "species": "Leave this out to model every species.",
    "predictors": "Rasters of the training climate, and of anything static.",
    "predictor_fields": "Columns of the occurrences, in place of rasters.",
    "scenarios": "Folders or tables of climates. A GCM's hindcast is its baseline.",
    "elevation": "For the trait 'elevation range'.",
    "background": "Your own background points.",
    "target_group": "Records of similar species, as background.",
    "study_area": "Polygons that limit the records and background.",
    "bias": "A raster of sampling effort.",
    "resurvey": "The same sites at a later time, to test the forecast of change.",
    "resurvey_predictors": "With rasters, those of the resurvey's time.",
}
_DECISIONS = {
    "resolutions": "Multiples of the predictors' cell.",
    "collinearity": "none, pca, sequential, or with a limit: vif 10, correlation 0.7.",
    "algorithms": 'Ids, or with settings: { name = "rf", trees = 500 }. By default, as in a fit.',
    "consensus": "How members are pooled. Accuracy is that of the first.",
    "thresholds": "Rules that turn scores into a range. Maps carry the first.",
}
_GENERAL: dict[str, Any] = {
    "resolutions": [1],
    "collinearity": ["none"],
    "consensus": ["mean"],
    "thresholds": ["range"],
    "seed": 0,
    "maps": "periods",
}
# Both papers use all of their layers, count every suitable cell, and pool a period's scenarios.
_AS_PUBLISHED: dict[str, Any] = {"region": "layers", "reach": "anywhere", "pool_pathways": True}
_ZHANG = _AS_PUBLISHED | {
    "algorithms": [
        "glm",
        {"name": "gam", "smoothness": "fixed", "degrees_of_freedom": 3},
        *("mars", "mda", "cart", "brt", "ann", "rf"),
    ],
    "consensus": ["mean", "frequency", "pca"],
    "thresholds": ["fixed"],
    "value": 0.5,
    "background_strategy": "outside_envelope",
    "background_share": 0.7,
    "background_points": 10_000,
    "pseudo_absences": True,
    "draws": 3,
    "design": "repeated",
    "repeats": 3,
    "test_share": 0.3,
    "members": "splits",
    "min_auc": 0.7,
    "min_tss": 0.4,
    "min_kappa": 0.4,
}
_STEEN = _AS_PUBLISHED | {
    "collinearity": ["none", "vif 10", "vif 2"],
    "algorithms": ["glm", "gam", "mars", "cart", "brt", "ann", "rf"],
    "consensus": ["weighted"],
    "thresholds": [
        *("tss", "kappa", "ops", "fmeasure", "sespeql", "roc", "prplot", "predprevobs"),
        *("obsprev", "avgprob", "midptprob", "fixed"),
    ],
    "design": "repeated",
    "repeats": 10,
    "test_share": 0.18,
    "threshold_rows": "training",
}
_PRESETS: dict[str, tuple[str, Mapping[str, Any]]] = {
    "general": ("An ensemble for each species, tested on spatial blocks", {}),
    "zhang": ("Zhang et al. (2015): 72 models a species, and three consensus rules", _ZHANG),
    "steen": ("Steen et al. (2017): predictor sets, collinearity and 12 thresholds", _STEEN),
}
PRESETS = tuple(_PRESETS)
_EXAMPLES = {
    "algorithms": ["glm", "maxent"],
    "static": "soil",
    "categorical": "soil",
    "holdout_field": "year",
    "holdout": "2005",
}

Paths = PathLike | Sequence[PathLike] | None


def study_text(
    preset: str, occurrences: Paths, predictors: Paths = None, scenarios: Paths = None, **more: Any
) -> str:
    """The text of a study file. `more` sets any other key; `predictor_sets` takes names by set."""
    refuse_unknown([preset], PRESETS, "preset")
    refuse_unknown(more, (*_NOTES, *_DECISIONS, *SETTINGS, "predictor_sets"), "key")
    title, defaults = _PRESETS[preset]
    given = {"occurrences": occurrences, "predictors": predictors, "scenarios": scenarios, **more}
    values = (
        _GENERAL | dict(defaults) | {k: v for k, v in given.items() if v not in (None, "", [], ())}
    )
    helps = {name: f"{item.label}. {item.help}".strip() for name, item in SETTINGS.items()}
    lines = [f"# {title}.", "# Paths count from this file's folder.", f"version = {FORMAT_VERSION}"]
    for section, notes in ("data", _NOTES), ("decisions", _DECISIONS), ("settings", helps):
        lines += ["", f"[{section}]"]
        for key, note in notes.items():
            if key in values:
                lines += [f"# {note}", f"{key} = {_toml(values[key])}"]
            elif key in _EXAMPLES:
                lines += [f"# {note}", f"# {key} = {_toml(_EXAMPLES[key])}"]
    lines += ["", "[predictor_sets]", "# With none, all the predictors form one set."]
    sets = [f"{_toml(k)} = {_toml(v)}" for k, v in dict(values.get("predictor_sets", {})).items()]
    return "\n".join([*lines, *(sets or ['# bioclimatic = ["bio1", "bio12"]']), ""])


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    plain = os.fspath(value) if isinstance(value, os.PathLike) else value
    # JSON and TOML write text alike, but for the delete character.
    return json.dumps(plain, ensure_ascii=False).replace("\x7f", "\\u007f")
