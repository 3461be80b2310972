"""The conversions that bring a climate to a model's units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_CONVERSION = re.compile(
    rf"(?P<name>.+?)\s*(?:(?P<operator>[*/×])\s*(?P<factor>{_NUMBER}))?"
    rf"\s*(?P<shift>[-+]\s*{_NUMBER})?"
)


@dataclass(frozen=True)
class UnitOptions(Options):
    conversions: str = option(
        "",
        "Unit conversions",
        "What brings the layers to the model's units, such as: bio1 * 10, bio5 - 273.15",
        advanced=True,
    )
    check_units: bool = option(
        True,
        "Refuse layers that seem to be in other units",
        "They are compared with the training values at the training sites.",
        advanced=True,
    )

    def conversions_of(self, variables: Sequence[str]) -> tuple[Floats, Floats]:
        """The factor and then the shift for each variable."""
        factors, shifts = np.ones(len(variables)), np.zeros(len(variables))
        for text in names.split_list(self.conversions.replace("−", "-")):
            match = _CONVERSION.fullmatch(text[:200])
            factor = float(match["factor"] or 1) if match else 0
            if not match or not (match["factor"] or match["shift"]) or not 0 < factor < np.inf:
                raise InputError(
                    f"Cannot read the conversion '{text}'; write it like 'bio1 * 0.1 - 273.15'."
                )
            index = names.require(match["name"], variables, "the model's variables")
            factors[index] = 1 / factor if match["operator"] == "/" else factor
            shifts[index] = float((match["shift"] or "0").replace(" ", ""))
        return factors, shifts
