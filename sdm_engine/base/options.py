"""Settings, each declared once as a dataclass field with its label, bounds and choices."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Self

from sdm_engine.base.errors import InputError, listing

Value = bool | int | float | str


@dataclass(frozen=True)
class Setting:
    """What dialogs, files and the manual need to know about one field of an `Options`."""

    default: Value
    label: str
    help: str
    low: float | None
    high: float | None
    choices: tuple[str, ...]
    advanced: bool

    def parsed(self, name: str, text: str) -> Value:
        """Convert the text that a user typed to a checked value."""
        value: object = text.strip()
        if isinstance(self.default, bool):
            value = {"true": True, "false": False}.get(text.strip().lower(), value)
        elif not isinstance(self.default, str):
            with suppress(ValueError):
                value = type(self.default)(text)
        return self.checked(name, value)

    def checked(self, name: str, value: object) -> Value:
        """The value as the plain type of the default, or an `InputError`."""
        if isinstance(self.default, bool):
            if isinstance(value, bool):
                return value
            wanted = "true or false"
        elif isinstance(self.default, str):
            if isinstance(value, str) and (not self.choices or value in self.choices):
                return value
            wanted = f"one of {listing(self.choices, 30)}" if self.choices else "text"
        else:
            whole = isinstance(self.default, int)
            low = -math.inf if self.low is None else self.low
            high = math.inf if self.high is None else self.high
            if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
                # Compared as it is, because an integer can be too large for a float.
                number: Any = value
                if low <= number <= high and abs(number) <= sys.float_info.max:
                    return int(number) if whole else float(number)
            wanted = f"a {'whole ' if whole else ''}number from {low:,} to {high:,}"
        raise InputError(f"The setting {name} ({self.label}) is {value!r}; make it {wanted}.")


def option(
    default: Value,
    label: str,
    help: str = "",
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Iterable[str] = (),
    advanced: bool = False,
) -> Any:
    """Declare a field of an `Options`. Its type is that of the default."""
    setting = Setting(default, label, help, low, high, tuple(choices), advanced)
    return field(default=default, metadata={"setting": setting})


@dataclass(frozen=True)
class Options:
    """A flat, checked set of settings."""

    def __post_init__(self) -> None:
        for name, setting in self.settings().items():
            object.__setattr__(self, name, setting.checked(name, getattr(self, name)))

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {item.name: item.metadata["setting"] for item in fields(cls)}

    @classmethod
    def among(cls, settings: Mapping[str, object]) -> Self:
        """These options from a tool's flat settings, ignoring those of other classes."""
        return cls(**{name: settings[name] for name in cls.settings() if name in settings})


def check_known(
    settings: Iterable[str], kinds: Iterable[type[Options]], arguments: Iterable[str] = ()
) -> None:
    """Refuse a name that is neither one of a tool's `arguments` nor a setting of its options."""
    known = [name for kind in kinds for name in kind.settings()]
    allowed = [*arguments, *known]
    for name in settings:
        if name not in allowed:
            close = get_close_matches(name.lower(), allowed, 1)
            remedy = (
                f"did you mean '{close[0]}'?" if close else f"use {listing(known, 40) or 'none'}."
            )
            raise InputError(f"There is no setting '{name}'; {remedy}")


def options_of(function: Callable[..., object]) -> tuple[type[Options], ...]:
    """The groups of settings that a tool's function takes. Each lists its own `settings()`."""
    return getattr(function, "options", ())


def seed_option() -> Any:
    return option(
        0,
        "Random seed",
        "The same seed and inputs give the same result.",
        low=0,
        high=2**31 - 1,
        advanced=True,
    )


def threads_option() -> Any:
    return option(
        0,
        "Threads",
        "0 uses every core. The result does not depend on it.",
        low=0,
        high=256,
        advanced=True,
    )


@dataclass(frozen=True)
class Threads(Options):
    threads: int = threads_option()
