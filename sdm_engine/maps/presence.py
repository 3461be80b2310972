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
    """Each map is cut at the given threshold, or else at the one that it carries.

    A map with neither is binary, or else shares the threshold of the first map that has one.
    """

    bands: Sequence[Band]
    given: float | None = None

    @cached_property
    def own(self) -> list[float | None]:
        return [
            tags.number(b.tags, tags.THRESHOLD) if self.given is None else self.given
            for b in self.bands
        ]

    def binaries(self, values: Singles) -> Singles:
        """1, 0 or NaN for the first of the values (bands, ...), one for each of the maps."""
        return np.stack([self.one(index, values[index]) for index in range(len(self.bands))])

    def one(self, index: int, values: Singles) -> Singles:
        shared = next((cut for cut in self.own if cut is not None), None)
        return _presence(values, self.bands[index], self.own[index], shared)


def _presence(values: Singles, band: Band, cut: float | None, other: float | None) -> Singles:
    if cut is not None:
        return binary(values, cut)
    graded = values[(values != 0) & (values != 1) & ~np.isnan(values)]
    if not graded.size:
        return values
    if other is None:
        raise InputError(
            f"{band.file_name} is not a map of 0 and 1 (it holds {graded[0]:.4g}) and carries no "
            "threshold; give the threshold."
        )
    return binary(values, other)


def measured_stack(maps: Sequence[Band], others: Sequence[Band], progress: Progress) -> Stack:
    """On the first map's grid, which must have a CRS.

    Maps are resampled as classes, never blended.
    """
    grid = stack_of(maps[:1], progress).grid
    if grid.crs is None:
        raise InputError(
            f"{maps[0].file_name} has no CRS, so its areas are unknown; assign it a CRS."
        )
    return stack_on(
        grid, maps[0].file_name, [*(replace(b, categorical=True) for b in maps), *others], progress
    )
