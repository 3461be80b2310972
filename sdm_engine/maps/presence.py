"""Reading suitability maps as present and absent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.maps.range_change import binary
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import Stack, stack_of, stack_on


@dataclass(frozen=True)
class MapThresholds:
    """Cuts each map at the `given` threshold, or else at the one that it carries.

    A map with neither is binary, or else shares the threshold of the first map that has one.
    """

    bands: Sequence[Band]
    given: float | None = None

    @cached_property
    def thresholds(self) -> list[float | None]:
        if self.given is not None:
            return [self.given] * len(self.bands)
        return [tags.number(band.tags, tags.THRESHOLD) for band in self.bands]

    def binaries(self, values: Singles) -> Singles:
        """1, 0 or NaN for the first of the values (bands, ...), one for each of the maps."""
        return np.stack([self.one(index, values[index]) for index in range(len(self.bands))])

    def one(self, index: int, values: Singles) -> Singles:
        """1, 0 or NaN for the values of one of the maps."""
        if (threshold := self.thresholds[index]) is not None:
            return binary(values, threshold)
        graded = values[(values != 0) & (values != 1) & ~np.isnan(values)]
        if not graded.size:
            return values
        if (shared := next((cut for cut in self.thresholds if cut is not None), None)) is None:
            raise InputError(
                f"{self.bands[index].file_name} is not a map of 0 and 1 (it holds {graded[0]:.4g}) "
                "and carries no threshold; give the threshold."
            )
        return binary(values, shared)


def measured_stack(maps: Sequence[Band], others: Sequence[Band], progress: Progress) -> Stack:
    """Stack bands on the first map's grid, which needs a CRS. Maps are resampled as classes."""
    grid = stack_of(maps[:1], progress).grid
    if grid.crs is None:
        raise InputError(
            f"{maps[0].file_name} has no CRS, so its areas are unknown; assign it a CRS."
        )
    bands = [*(replace(band, categorical=True) for band in maps), *others]
    return stack_on(grid, maps[0].file_name, bands, progress)
