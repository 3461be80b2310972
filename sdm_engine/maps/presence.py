"""Reading suitability maps as present and absent, and finding the range in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.maps.linkage import Linkage, RangeRule, RecordSites, find_linkages
from sdm_engine.maps.range_change import binary
from sdm_engine.maps.reach import Reach
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.stack import Stack, stack_of, stack_on
from sdm_engine.scenarios.map_tags import climate_of

FAR_FROM_RECORDS = "No record lies on the map or near it, so every suitable cell counts as range."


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


@dataclass(frozen=True, eq=False)
class RangeFinder:
    """Finds the range in maps that carry their species' sites. It links each map once."""

    reach: Reach
    progress: Progress
    threads: int = 0
    _linkages: dict[object, Linkage | None] = field(default_factory=dict)

    def rule(self, stack: Stack, cuts: MapThresholds, now: int, later: int) -> RangeRule | None:
        """The rule for two of the stack's maps, or None if every suitable cell counts."""
        band = stack.bands[now]
        _check_one_species([band, stack.bands[later]])
        if (key := (band, stack.grid, cuts.thresholds[now])) not in self._linkages:
            self._linkages[key] = self.linkage(band, stack.grid, partial(cuts.one, now))
        linkage = self._linkages[key]
        return RangeRule(linkage, 1, self.reach_km(stack.bands[later])) if linkage else None

    def linkage(
        self, band: Band, grid: Grid, scores_of: Callable[[Singles], Singles] = np.asarray
    ) -> Linkage | None:
        sites = RecordSites.in_tags(band.tags, band.file_name) if self.reach.is_limited else None
        if sites is None:
            return None
        stack, step = Stack((band,), grid), self.progress.part(0, 0)
        found = find_linkages(stack, sites, lambda _, values: scores_of(values), step, self.threads)
        if found is None:
            self.progress.warn(FAR_FROM_RECORDS)
        return found[0] if found else None

    def reach_km(self, future: Band) -> float:
        stated = None if self.reach.reach_km else tags.number(future.tags, tags.REACH_KM)
        return self.reach.km_by(climate_of(future).period) if stated is None else stated


def _check_one_species(bands: Sequence[Band]) -> None:
    named = [(band.tags.get(tags.SPECIES, ""), band.file_name) for band in bands]
    if len({names.plain(species) for species, _ in named if species}) > 1:
        maps = " and ".join(f"{file} is of {species}" for species, file in named)
        raise InputError(
            f"The maps are of different species: {maps}. Give one species' present and future, or "
            "use the tool that compares maps."
        )


def measured_stack(maps: Sequence[Band], others: Sequence[Band], progress: Progress) -> Stack:
    """Stack bands on the first map's grid, which needs a CRS. Maps are resampled as classes."""
    grid = stack_of(maps[:1], progress).grid
    if grid.crs is None:
        raise InputError(
            f"{maps[0].file_name} has no CRS, so its areas are unknown; assign it a CRS."
        )
    bands = [*(replace(band, categorical=True) for band in maps), *others]
    return stack_on(grid, maps[0].file_name, bands, progress)
