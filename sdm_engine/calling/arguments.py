"""Python's own objects as the engine's inputs, and a clear error for any that is not one."""

import os
import sys
from collections.abc import Iterable, Mapping
from inspect import Parameter
from numbers import Integral, Real
from types import UnionType
from typing import Any, ForwardRef, Protocol, Union, get_args, get_origin

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy, vectors
from sdm_engine.data.delimited import as_table
from sdm_engine.data.tables import Table
from sdm_engine.models.model import Model
from sdm_engine.raster import arrays
from sdm_engine.raster.band import Layer

_WORDS = {
    Layer: "a raster's path, or an xarray Dataset or DataArray",
    Table: "a table's path, a DataFrame or a GeoDataFrame",
    Model: "a Model, or its file's path",
}
_PLAIN_WORDS = {os.PathLike: "a path", str: "text", bool: "True or False", float: "a number"}
_LIKE: dict[type, Any] = {float: Real, int: Integral, bool: (bool, np.bool_)}


def accepted(parameter: Parameter, value: Any) -> Any:
    """A value in a form that the parameter's annotation allows, or an `InputError`."""
    name, wanted = parameter.name, parameter.annotation
    if parameter.kind is parameter.VAR_KEYWORD:
        return {k: geodesy.crs_text(x) or "" if k == "crs" else x for k, x in value.items()}
    kinds = _classes_in(wanted)
    if name == "scenarios" and (arrays.is_array(value) or isinstance(value, Mapping)):
        return arrays.scenario_folder(value)
    takes_frames = vectors.is_frame(value) and _is_a(value, wanted)
    if Table in kinds and not takes_frames and (vectors.is_frame(value) or vectors.is_file(value)):
        return as_table(value, f"the {name.replace('_', ' ')}")
    if isinstance(value, Iterable) and hasattr(value, "__next__"):
        value = list(value)
    if Layer in kinds:
        value = _as_layers(value, name)
    if not _is_a(value, wanted):
        words = [x for kind, x in _WORDS.items() if kind in kinds]
        words = words or [x for kind, x in _PLAIN_WORDS.items() if kind in kinds][:1]
        remedy = " or ".join(words) or "what the function's help describes"
        if _is_a([], wanted):
            remedy = f"{remedy}, or a list of them" if _is_a("", wanted) else "a list"
        raise InputError(f"The argument {name} is {_described(value)}; give {remedy}.")
    return value


def _as_layers(value: Any, name: str) -> Any:
    if isinstance(value, list | tuple):
        return [_as_layers(item, name) for item in value]
    return arrays.as_layer(value, name) if arrays.is_array(value) else value


def _classes_in(annotation: Any) -> set[Any]:
    return {get_origin(annotation) or annotation}.union(*map(_classes_in, get_args(annotation)))


def _is_a(value: Any, annotation: Any) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_is_a(value, part) for part in parts)
    if isinstance(annotation, ForwardRef):
        return _is_pandas(value, "DataFrame")
    if origin is not None and issubclass(origin, Iterable) and not issubclass(origin, Mapping):
        # A text and a DataFrame can be iterated too, but not over what is meant.
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        if not is_list or _is_pandas(value, "DataFrame") or getattr(value, "ndim", 1) != 1:
            return False
        return all(_is_a(item, parts[0]) for item in value)
    kind = origin or annotation
    # What is known only by its methods is left to the function's own check.
    return (
        annotation is Any or Protocol in kind.__bases__ or isinstance(value, _LIKE.get(kind, kind))
    )


def _is_pandas(value: object, name: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], name))


def _described(value: object) -> str:
    if value is None:
        return "None"
    if isinstance(value, list | tuple) and value:
        return f"a list of {' and '.join(dict.fromkeys(type(item).__name__ for item in value))}"
    return f"of the type {type(value).__name__}"
