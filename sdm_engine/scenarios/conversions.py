"""The conversions that bring climates to a model's units, as the user types them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, option

# Scopes besides a scenario's own labels. Conversions that name no scope have the first.
ANY, SCENARIOS, BASELINE = "", "scenarios", "baseline"

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_CONVERSION = re.compile(
    rf"(?P<name>.+?)\s*(?:(?P<operator>[*/×])\s*(?P<factor>{_NUMBER}))?"
    rf"\s*(?P<shift>[-+]\s*{_NUMBER})?"
)


class Conversion(NamedTuple):
    """A factor, and then a shift. `cause` says why it is thought to be needed."""

    factor: float = 1.0
    shift: float = 0.0
    cause: str = ""

    @property
    def remedy(self) -> str:
        scaling = f"* {self.factor:.6g}" * (f"{self.factor:.6g}" != "1")
        moving = f"{'-' if self.shift < 0 else '+'} {abs(self.shift):.6g}"
        return f"{scaling} {moving}".strip() if abs(self.shift) > 1e-4 else scaling

    def of(self, values: np.ndarray) -> np.ndarray:
        return values * self.factor + self.shift

    def then(self, other: "Conversion") -> "Conversion":
        return Conversion(self.factor * other.factor, self.shift * other.factor + other.shift)


@dataclass(frozen=True)
class UnitOptions(Options):
    conversions: str = option(
        "",
        "Unit conversions",
        "What brings the layers to the model's units, such as: bio1 * 10, bio5 - 273.15. For some "
        "scenarios only, put their GCM or name first: MIROC6: bio1 * 10; baseline: bio1 / 10",
        advanced=True,
    )
    check_units: bool = option(
        True,
        "Refuse layers that seem to be in other units",
        "They are compared with the training values, and with what a climate can be.",
        advanced=True,
    )

    def conversions_of(
        self, variables: Sequence[str], scopes: Sequence[str] = (ANY,)
    ) -> list[Conversion]:
        """Each variable's conversion in a climate with these scopes. Later scopes prevail."""
        conversions, typed = [Conversion()] * len(variables), list(self._typed(variables))
        for scope in map(names.plain, scopes):
            for other, index, conversion in typed:
                if names.plain(other) == scope:
                    conversions[index] = conversion
        return conversions

    def check_scopes(self, variables: Sequence[str], known: Collection[str]) -> None:
        """Refuse a conversion for a scenario that does not exist, which would do nothing."""
        possible = {names.plain(scope) for scope in (ANY, *known)}
        for scope, _, _ in self._typed(variables):
            if names.plain(scope) not in possible:
                others = listing(filter(None, dict.fromkeys(known)), 25)
                raise InputError(
                    f"The conversions are for '{scope}', which is none of these climates; leave "
                    f"that name out{f', or use one of {others}' * bool(others)}."
                )

    def _typed(self, variables: Sequence[str]) -> Iterator[tuple[str, int, Conversion]]:
        """Each conversion with its scope, which reaches to the next semicolon, and variable."""
        for group in self.conversions.replace("−", "-").split(";"):
            scope = ANY
            for text in names.split_list(group):
                if ":" in text and not any(":" in v and text.startswith(v) for v in variables):
                    scope, text = (part.strip() for part in text.split(":", 1))
                yield scope, *_parsed(text, variables)


def _parsed(text: str, variables: Sequence[str]) -> tuple[int, Conversion]:
    match = _CONVERSION.fullmatch(text[:200])
    factor = float(match["factor"] or 1) if match else 0
    if not match or not (match["factor"] or match["shift"]) or not 0 < factor < np.inf:
        raise InputError(
            f"Cannot read the conversion '{text}'; write it like 'bio1 * 0.1 - 273.15'."
        )
    index = names.require(match["name"], variables, "the model's variables")
    shift = float((match["shift"] or "0").replace(" ", ""))
    return index, Conversion(1 / factor if match["operator"] == "/" else factor, shift)


def conversions_text(needs: Sequence[tuple[Sequence[str], Mapping[str, Conversion]]]) -> str:
    """What to type for climates with these scopes, widest first, and variables' conversions.

    Each conversion gets the widest scope in which every climate that has the variable needs it.
    """
    groups: dict[str, dict[str, str]] = {ANY: {}}
    for scopes, conversions in needs:
        for name, conversion in conversions.items():
            if not (remedy := conversion.remedy):
                continue
            differing = {
                names.plain(scope)
                for others, theirs in needs
                if name in theirs and theirs[name].remedy != remedy
                for scope in others
            }
            widest = next((s for s in scopes if names.plain(s) not in differing), scopes[-1])
            groups.setdefault(widest, {})[name] = f"{name} {remedy}"
    return "; ".join(
        f"{re.sub('[,;:]', ' ', scope)}: " * bool(scope) + ", ".join(items.values())
        for scope, items in groups.items()
        if items
    )
