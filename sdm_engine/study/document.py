"""The keys and values of a study file."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.table import ALGORITHMS
from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.data.delimited import read_text
from sdm_engine.data.sample import CONTINUOUS
from sdm_engine.evaluation.thresholds import RANGE, RULES
from sdm_engine.fitting.recipe import candidates_of
from sdm_engine.maps.pooling import POOLS
from sdm_engine.prepare.collinearity import Collinearity
from sdm_engine.prepare.values.dating import Dating
from sdm_engine.raster.stack import open_bands
from sdm_engine.scenarios.matching import Matching
from sdm_engine.study.analyses.map_names import ALL
from sdm_engine.study.design import KINDS, SETTINGS, Decisions, StudyInputs, folding_of

FORMAT_VERSION = 1

_FILES = ("elevation", "background", "target_group", "study_area", "bias", "resurvey")
_LATER = "resurvey_predictors"
_KEYS: dict[str, Collection[str]] = {
    "data": (
        "occurrences",
        "species",
        "predictors",
        "predictor_fields",
        "scenarios",
        *_FILES,
        _LATER,
    ),
    "decisions": ("resolutions", "collinearity", "algorithms", "consensus", "thresholds"),
    "settings": SETTINGS,
}
_SETS = "predictor_sets"
_STEPS = "prepare"
_NAME_LISTS = ("categorical", "static", "protected")
# The memory that tomllib needs for a dotted key grows with the square of its parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){50}""")
_LEVEL = re.compile(r"(vif|correlation) *(\d+\.?\d*|\.\d+)")


class Document(NamedTuple):
    occurrences: tuple[Path, ...]
    species: tuple[str, ...]
    inputs: StudyInputs
    decisions: Decisions
    settings: dict[str, Value]


def refuse_unknown(given: Iterable[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name not in known:
            close = get_close_matches(name.lower(), known, 1) or get_close_matches(name, known, 1)
            remedy = f"did you mean '{close[0]}'?" if close else f"use {listing(known, 60)}."
            raise InputError(f"There is no {what} '{name}'; {remedy}")


def parse(path: Path) -> Document:
    """Read a study file and check its keys and values. Paths count from the file's folder."""
    sections = _sections(_load(path), path)
    data, settings = sections["data"], _settings(sections["settings"])

    def paths(key: str) -> tuple[Path, ...]:
        named = tuple(path.parent / text.replace("\\", "/") for text in listed(data, key))
        for file in named:
            if not os.path.exists(file):
                raise InputError(
                    f"'{key}' names {str(file)!r}, which does not exist; correct the path, which "
                    "counts from the study file's folder."
                )
        if key in _FILES and len(named) > 1:
            raise InputError(f"'{key}' names {len(named)} files; give one.")
        return named

    if not (occurrences := paths("occurrences")):
        raise InputError(f"{path.name} names no records; give 'occurrences' under [data].")
    rasters, columns = paths("predictors"), listed(data, "predictor_fields")
    if bool(rasters) == bool(columns):
        raise InputError("[data] needs either 'predictors' or 'predictor_fields'; give just one.")
    dating = Dating.among(settings)
    bands = dating.variables_of(open_bands(rasters)) if rasters else []
    known = columns or tuple(band.name for band in bands)
    sets = {label: _predictor_set(sections[_SETS], label, known) for label in sections[_SETS]}
    sets = sets or {ALL: known}
    variables = tuple(name for name in known if any(name in each for each in sets.values()))
    for key in _NAME_LISTS:
        for name in names.split_list(str(settings.get(key, ""))):
            names.require(name, variables, "the predictors in use", f"correct '{key}'")
    Matching.among(settings).conversions_of(variables)
    files: dict[str, Any] = {key: next(iter(paths(key)), None) for key in _FILES}
    pairs = Matching.among(settings).name_pairs
    inputs = StudyInputs(variables, rasters, paths("scenarios"), **files, name_pairs=pairs)
    inputs = replace(inputs, resurvey_predictors=paths(_LATER), dating=dating)
    if bool(inputs.resurvey_predictors) != bool(inputs.resurvey and rasters):
        raise InputError(
            f"With rasters, 'resurvey' and '{_LATER}' go together; give both, or neither."
        )
    decisions = _decisions(sections["decisions"], sets)
    if any(band.series for band in bands) and decisions.resolutions != (1,):
        raise InputError("Dated layers are fitted on their own grid; leave out 'resolutions'.")
    if columns and (inputs.scenarios or decisions.resolutions != (1,)):
        raise InputError("Scenarios and resolutions need rasters; give 'predictors' or omit them.")
    possible = decisions.algorithms or [kind() for kind in ALGORITHMS.values()]
    candidates_of({a.name: a for a in possible}, str(settings.get("tune", "")))
    return Document(occurrences, listed(data, "species"), inputs, decisions, settings)


def _predictor_set(sets: Mapping[str, Any], label: str, known: Sequence[str]) -> tuple[str, ...]:
    """A set's variables, each once and spelt as the predictors spell them."""
    places = (names.require(n, known, "the predictors") for n in listed(sets, label, empty=False))
    return tuple(dict.fromkeys(known[place] for place in places))


def step_entries(path: Path) -> list[dict[str, Any]]:
    """The preparation steps, after checking all of the rest that does not need their files."""
    document = _load(path)
    sections, entries = _sections(document, path), document.get(_STEPS, [])
    _settings(sections["settings"])
    _decisions(sections["decisions"], {})
    if not isinstance(entries, list) or not all(isinstance(item, dict) for item in entries):
        raise InputError(f"'{_STEPS}' must list steps; write [[{_STEPS}]] above each one's keys.")
    return entries


def _load(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        _check_integers(document := tomllib.loads(text))
    except RecursionError:
        raise InputError(
            f"{path.name} nests its lists or keys too deeply; check that it is a study file."
        ) from None
    except ValueError as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}; correct that line, with text in straight "
            "quotes and / in paths."
        ) from error
    return document


def _check_integers(value: object) -> None:
    """Refuse integers beyond TOML's 64 bits, which Python reads but a float may not hold."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_integers(item)
    elif isinstance(value, int) and value.bit_length() > 63:
        raise ValueError("a whole number has more than 18 digits")


def _sections(document: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    home_of = {key: section for section, keys in _KEYS.items() for key in keys}
    sections = {name: document.get(name, {}) for name in (*_KEYS, _SETS)}
    for name, section in {"": document, **sections}.items():
        if not isinstance(section, dict):
            raise InputError(f"'{name}' must be a section; write [{name}] above its keys.")
        for key in section if name != _SETS else ():
            if home_of.get(key, name) != name:
                raise InputError(f"'{key}' is in the wrong place; move it under [{home_of[key]}].")
            known = _KEYS[name] if name else ("version", _STEPS, *sections)
            refuse_unknown([key], known, f"[{name}] key" if name else "section")
    version = document.get("version", "missing")
    if version != FORMAT_VERSION or isinstance(version, bool):
        raise InputError(
            f"The version of {path.name} is {version!r}; start the file with 'version = "
            f"{FORMAT_VERSION}', unquoted, or update the software if the file is newer."
        )
    return sections


def listed(
    section: Mapping[str, Any], key: str, default: Iterable[str] = (), empty: bool = True
) -> tuple[str, ...]:
    """A key's value as a list of texts. One text stands for a list of one."""
    items = _items(section, key, default, empty)
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise InputError(f"'{key}' is {section[key]!r}; give text in quotes, or a list of texts.")
    return tuple(items)


def _items(section: Mapping[str, Any], key: str, default: Iterable[Any], empty: bool) -> list[Any]:
    value = section.get(key, list(default))
    items = value if isinstance(value, list) else [value]
    if not items and not empty:
        raise InputError(f"'{key}' is empty; list at least one, or leave the key out.")
    for item, count in Counter(map(repr, items)).items():
        if count > 1:
            raise InputError(f"'{key}' lists {item} twice; list it once.")
    return items


def _settings(section: Mapping[str, Any]) -> dict[str, Value]:
    settings = {}
    for name, value in section.items():
        if name in (*_NAME_LISTS, "holdout", "ignored_fields"):
            value = ", ".join(map(str, _items(section, name, (), True)))
        settings[name] = SETTINGS[name].checked(name, value)
    for kind in KINDS:
        kind.among(settings)
    design, has_field = folding_of(settings).design, bool(settings.get("holdout_field"))
    if design == "holdout" and has_field:
        raise InputError("'holdout' serves the design 'holdout' or 'holdout_field'; choose one.")
    if design != "holdout" and bool(settings.get("holdout")) != has_field:
        raise InputError("The extrapolation test needs 'holdout_field' and 'holdout'; give both.")
    untested = design in ("bootstrap", "resubstitution") or settings.get("replicates", 1) != 1
    no_presences = settings.get("response_type") == CONTINUOUS
    if settings.get("members") == "splits" and (untested or no_presences):
        raise InputError(
            "members = 'splits' needs each fit to be tested on presences that it has not seen, and "
            "takes no replicates; use members = 'final'."
        )
    return settings


def _decisions(section: Mapping[str, Any], sets: dict[str, tuple[str, ...]]) -> Decisions:
    resolutions = _items(section, "resolutions", [1], False)
    if not all(type(item) is int and 1 <= item <= 100 for item in resolutions):
        raise InputError(
            f"'resolutions' is {resolutions}; give whole multiples of the predictors' cell, from 1 "
            "to 100."
        )
    levels = {text: _level(text) for text in listed(section, "collinearity", ["none"], False)}
    algorithms = map(_algorithm, _items(section, "algorithms", (), "algorithms" not in section))
    consensus = listed(section, "consensus", ["mean"], False)
    thresholds = listed(section, "thresholds", [RANGE], False)
    refuse_unknown(consensus, POOLS, "consensus rule")
    refuse_unknown(thresholds, RULES, "threshold rule")
    distinct = tuple(dict.fromkeys(algorithms)) or None
    return Decisions(tuple(resolutions), sets, levels, distinct, consensus, thresholds)


def _level(text: str) -> dict[str, Value]:
    """The settings of a collinearity level: `none`, `pca`, `vif 10`, `correlation 0.7`..."""
    match = _LEVEL.fullmatch(text)
    level: dict[str, Value] = {"collinearity": match[1] if match else text}
    if match:
        level[f"{match[1]}_limit"] = float(match[2])
    else:
        choices = Collinearity.settings()["collinearity"].choices
        refuse_unknown([text], (*choices, "vif 10", "correlation 0.7"), "collinearity level")
    Collinearity.among(level)
    return level


def _algorithm(entry: object) -> Algorithm:
    settings = dict(entry) if isinstance(entry, dict) else {"name": entry}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise InputError(
            f'The algorithm {entry!r} has no name; write "rf" or {{ name = "rf", trees = 500 }}.'
        )
    refuse_unknown([name], ALGORITHMS, "algorithm")
    refuse_unknown(settings, ALGORITHMS[name].settings(), f"{name} setting")
    return ALGORITHMS[name](**settings)
