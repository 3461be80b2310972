"""A case's Processing parameters as a call of the Python API."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import sdm_engine as sdm
from sdm_engine.algorithms.regression.candidates import Candidates

_FUNCTIONS = {name.replace("_", ""): getattr(sdm, name) for name in sdm.__all__} | {
    "confidenceatpoints": sdm.confidence_at,
    "habitatfilter": sdm.filter_by_habitat,
    "fitensemble": sdm.fit,
    "fitcandidates": lambda subsets, **others: sdm.fit(
        algorithms=Candidates(subsets=subsets), **others
    ),
    "autocorrelation": partial(sdm.autocorrelation, None),
    **{f"fit{name}": partial(sdm.fit, algorithms=name) for name in sdm.ALGORITHMS},
}
# Each of these is the function's first argument that the case does not name.
_UNNAMED = "input", "equation"
_RENAMED = {
    "createexample": {"output": "folder"},
    "runstudy": {"study": "path"},
    "nicheoverlap": {"occurrences": "first", "second_occurrences": "second"},
    "matchclimates": {"occurrences": "homes"},
}


def function_of(tool: str) -> Callable[..., Any] | None:
    """None for the workflows, the installer and the diagnostic, which exist only in QGIS."""
    return _FUNCTIONS.get(tool)


def _as_text(value: Any) -> Any:
    """The API reads and writes CSV files where QGIS has layers."""
    if isinstance(value, Path) and value.suffix == ".gpkg":
        return value.with_name(value.stem.replace("points", "records") + ".csv")
    return value.replace(".gpkg", ".csv") if isinstance(value, str) else value


def call(tool: str, parameters: dict[str, Any]) -> None:
    function, renamed = _FUNCTIONS[tool], _RENAMED.get(tool, {})
    accepted = inspect.signature(function).parameters
    keywords = {
        renamed.get(name.lower(), name.lower()): _as_text(value)
        for name, value in parameters.items()
    }
    for name in keywords.keys() & _UNNAMED:
        keywords[next(other for other in accepted if other not in keywords)] = keywords.pop(name)
    output, path = keywords.get("output"), keywords.pop("map", None)
    if path:
        layers = keywords["predictors"]
        for name in {"output", "predictors"} - accepted.keys():
            del keywords[name]
        sdm.save_model(model := function(**keywords), output)
        sdm.project(model, layers, path)
    else:
        if tool in ("predict", "comparemaps"):
            del keywords["output"]
        function(**keywords)
