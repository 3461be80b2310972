"""Using only some of the layers' variables."""

from collections.abc import Sequence
from dataclasses import dataclass

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.raster.band import Band


@dataclass(frozen=True)
class VariableChoice(Options):
    unused_variables: str = option(
        "",
        "Variables to leave out",
        "Names, separated by commas, of bands that the model should not use.",
        advanced=True,
    )

    def used(self, bands: Sequence[Band]) -> list[Band]:
        known, unwanted = [band.name for band in bands], names.split_list(self.unused_variables)
        unused = {names.require(name, known, "the predictor layers") for name in unwanted}
        if unused and len(unused) == len(bands):
            raise InputError("Every variable is left out; keep at least one.")
        return [band for place, band in enumerate(bands) if place not in unused]
