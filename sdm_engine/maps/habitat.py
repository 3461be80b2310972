"""Limiting suitability to the classes of land cover that a species can use."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option


@dataclass(frozen=True)
class HabitatFilter(Options):
    habitat_classes: str = option(
        "", "Usable classes of land cover", "Such as: 1, 2, 4 to 6. By default, all but 0."
    )

    def filter(self, scores: Singles, cover: Singles) -> Singles:
        """0 outside the usable classes, and no score where the cover is unknown."""
        usable = np.zeros(cover.shape, bool) if self.habitat_classes else cover != 0
        for item in names.split_list(self.habitat_classes):
            low, _, high = item.partition(" to ")
            try:
                usable |= (cover >= float(low)) & (cover <= float(high or low))
            except ValueError:
                raise InputError(
                    f"Cannot read the classes '{item}'; write them like '1, 4 to 6'."
                ) from None
        return np.where(np.isnan(cover), cover, scores * usable)
