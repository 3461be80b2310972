"""The one declaration of a public function's settings, from which its checks and help are made."""

import inspect
import textwrap
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from sdm_engine.base.errors import MissingPackage
from sdm_engine.base.options import Options, Setting, check_known
from sdm_engine.calling.arguments import accepted

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_EXTRAS = {"geopandas": "vector", "xarray": "xarray", "rioxarray": "xarray"}


def takes(
    *kinds: type[Options],
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Declare the options that a function takes as keywords, and check and convert its inputs."""

    def declare(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)
        named = {k: x for k, x in signature.parameters.items() if x.kind is not x.VAR_KEYWORD}

        @wraps(function)
        def checked(*positional: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            check_known(keywords, kinds, named)
            bound = signature.bind(*positional, **keywords)
            try:
                for name, value in bound.arguments.items():
                    bound.arguments[name] = accepted(signature.parameters[name], value)
                return function(*bound.args, **bound.kwargs)
            except ModuleNotFoundError as error:
                raise MissingPackage(_how_to_install(error.name), name=error.name) from error

        settings = {
            name: setting
            for kind in reversed(kinds)
            for name, setting in kind.settings().items()
            if name not in named
        }
        settings = dict(sorted(settings.items(), key=lambda item: (item[1].advanced, item[0])))
        keyword = inspect.Parameter.KEYWORD_ONLY
        shown = [item.replace(annotation=item.empty) for item in named.values()]
        shown += [inspect.Parameter(k, keyword, default=x.default) for k, x in settings.items()]
        vars(checked).update(options=kinds, __signature__=signature.replace(parameters=shown))
        if settings:
            entries = "\n".join(_entry(*item) for item in settings.items())
            checked.__doc__ = f"{inspect.getdoc(function)}\n\nSettings\n--------\n{entries}"
        return checked

    return declare


@cache
def _entry(name: str, setting: Setting) -> str:
    kind = type(setting.default).__name__
    if setting.choices:
        kind = f"{{{', '.join(map(repr, setting.choices))}}}"
    elif setting.low is not None:
        kind += f" from {setting.low:,}" + ("" if setting.high is None else f" to {setting.high:,}")
    text = textwrap.fill(f"{setting.label}. {setting.help}", 84, subsequent_indent="    ")
    return f"{name} : {kind}, default {setting.default!r}\n    {text}"


def _how_to_install(package: str | None) -> str:
    remedy = "install sdm-engine again with pip, which adds all that it needs"
    if package in _EXTRAS:
        remedy = f"install sdm-engine with its extra [{_EXTRAS[package]}]"
    return f"The Python package '{package}' is missing; {remedy}."
