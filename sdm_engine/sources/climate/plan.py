"""The grid of a download and the bytes that it needs, from the files' indexes alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sdm_engine.base.errors import DownloadError, InputError, listing
from sdm_engine.raster.grid import GRID_TOLERANCE, Grid, Tile
from sdm_engine.raster.windows import Span
from sdm_engine.scenarios.labels import Labels
from sdm_engine.sources.climate.choice import ClimateChoice
from sdm_engine.sources.climate.extent import Extent
from sdm_engine.sources.climate.providers import Part
from sdm_engine.sources.remote_file import RemoteFile
from sdm_engine.sources.web import Web, host_of

KM_PER_DEGREE = 111.2
# An automatic resolution is the finest with at most this many cells.
_SUITABLE_CELLS = 400_000
# It is made coarser if the download would be larger than this, while enough cells remain.
_MODEST_BYTES, _LEAST_CELLS = 500e6, 5_000
_MOST_CELLS = 200_000_000
_FACTORS = tuple(2**power for power in range(7))
# A store that may not be listed answers 403 for a file that it lacks.
_ABSENT = 403, 404


class Overlap(NamedTuple):
    """A window of a file, and its first row and column among the fine cells of the output."""

    window: Tile
    row: int
    column: int


@dataclass(frozen=True, eq=False)
class Plan:
    """Each cell of `grid` is the mean of `averaged` by `averaged` cells of an `overview`.

    `climates` has the parts of each future, and those of the present under None.
    """

    grid: Grid
    overview: int
    averaged: int
    climates: dict[Labels | None, list[Part]]
    files: dict[str, RemoteFile]

    @property
    def bytes(self) -> int:
        return sum(file.planned_bytes for file in self.files.values())

    def overlaps(self, file: RemoteFile, source: Grid, tile: Tile) -> Iterator[Overlap]:
        """Where a file, at its overview, meets a tile of the output: twice across its seam."""
        target, size = self.grid.cropped(tile), self.grid.cell_width / self.averaged
        height, width = tile.height * self.averaged, tile.width * self.averaged
        for turn in (-360, 0, 360):
            shifts = np.array([target.north - source.north, source.west + turn - target.west])
            row, column = (round(shift / size) for shift in shifts)
            top, left = max(row, 0), max(column, 0)
            bottom, right = min(row + source.height, height), min(column + source.width, width)
            if top >= bottom or left >= right:
                continue
            # An overview of an odd number of cells is stretched, by less than one cell in all.
            stretch = abs(source.cell_width / size - 1) * source.width
            if np.abs(shifts / size - [row, column]).max() > 10 * GRID_TOLERANCE or stretch > 1:
                raise file.damaged("is not on the grid of the other files")
            yield Overlap(Tile(top - row, left - column, bottom - top, right - left), top, left)


@dataclass(frozen=True, eq=False)
class Planner:
    web: Web
    address: str
    choice: ClimateChoice
    extent: Extent
    _files: dict[str, RemoteFile] = field(default_factory=dict)

    def plan(self) -> Plan:
        """Open every file, so that a missing one is found before the bulk is fetched."""
        futures, sizes = self.choice.futures, self.choice.provider.cell_sizes
        if not sizes:
            return self._plan(0, futures)
        cell = self._suitable(sizes)
        trial = replace(self, web=replace(self.web, progress=self.web.progress.quiet()))
        # Files in strips that circle the globe can be large even for a small region.
        for coarser in sizes[sizes.index(cell) + 1 :]:
            if self.choice.resolution_km or self.extent.cells(coarser) < _LEAST_CELLS:
                break
            present, both = (trial._plan(cell, futures[:n]).bytes for n in (0, 1))
            if present + (both - present) * len(futures) <= _MODEST_BYTES:
                break
            cell = coarser
        return self._plan(cell, futures)

    def _suitable(self, sizes: Sequence[float]) -> float:
        if wanted := self.choice.resolution_km / KM_PER_DEGREE:
            return min(sizes, key=lambda size: abs(math.log(size) - math.log(wanted)))
        return next((s for s in sizes if self.extent.cells(s) <= _SUITABLE_CELLS), sizes[-1])

    def _plan(self, cell: float, futures: Sequence[Labels]) -> Plan:
        provider, numbers = self.choice.provider, self.choice.numbers
        climates = {f: provider.parts(f, numbers, cell, self.extent) for f in (None, *futures)}
        if not climates[None]:
            raise nothing_there(self.choice, self.extent)
        files = self._open(climates)
        parts = [part for parts in climates.values() for part in parts]
        grids, overviews = [], {1} if any(part.member for part in parts) else set(_FACTORS)
        for number, part in enumerate(part for part in parts if not part.member):
            self.web.progress.update(0.5 + 0.2 * number / len(parts))
            with files[part.path].raster() as raster:
                grids.append(raster.grid)
                # One level for all, lest a difference in resampling pass for a change of climate.
                overviews &= {1, *raster.overview_factors}
        lattice = provider.lattice(cell) or grids[0]
        # Larger cells must still meet at the seam.
        factors = [f for f in _FACTORS if not (lattice.circles_globe and lattice.width % f)]
        size = self._suitable([lattice.cell_width * factor for factor in factors])
        factor = round(size / lattice.cell_width)
        overview = max(item for item in overviews if item <= factor)
        grid = self._within(lattice.coarsened(factor), grids or [lattice])
        plan = Plan(grid, overview, factor // overview, climates, files)
        spans: dict[str, set[Span]] = defaultdict(set)
        for number, part in enumerate(parts):
            self.web.progress.update(0.7 + 0.3 * number / len(parts))
            spans[part.path] |= _spans(plan, part)
        for path, file in files.items():
            file.plan(spans[path])
        return plan

    def _open(self, climates: dict[Labels | None, list[Part]]) -> dict[str, RemoteFile]:
        missing: dict[str, list[str]] = defaultdict(list)
        for number, (future, parts) in enumerate(climates.items()):
            self.web.progress.update(0.5 * number / len(climates))
            try:
                for path in (part.path for part in parts if part.path not in self._files):
                    self._files[path] = RemoteFile(self.web, f"{self.address}/{path}")
            except DownloadError as error:
                if error.status not in _ABSENT:
                    raise
                if future is None:
                    cause = f"has no {path} (error {error.status}), so the files may have moved"
                    raise self.web.failure(self.address, cause, error.status) from None
                missing[future.gcm].append(f"{future.emissions} {future.period}")
        if missing:
            raise self._missing(missing)
        return {part.path: self._files[part.path] for parts in climates.values() for part in parts}

    def _missing(self, missing: dict[str, list[str]]) -> DownloadError:
        """Nothing is left out unasked: pathways can be compared only under the same models."""
        others = dict.fromkeys(f.gcm for f in self.choice.futures if f.gcm not in missing)
        lacking = "; ".join(f"{gcm} for {listing(items)}" for gcm, items in missing.items())
        remedy = f"Set the climate models to '{listing(others or self.choice.provider.gcms, 99)}'"
        return DownloadError(
            f"{host_of(self.address)} lacks {lacking}. {remedy}, or choose other pathways or "
            f"periods; {self.web.otherwise}.",
            404,
        )

    def _within(self, lattice: Grid, sources: Sequence[Grid]) -> Grid:
        """The cells of the extent, less the rows and columns beyond all the files."""
        grid = self.extent.on(lattice)
        centres = grid.points(np.arange(grid.height) + 0.5, np.arange(grid.width) + 0.5)
        rows, columns = np.zeros(grid.height, bool), np.zeros(grid.width, bool)
        for west, south, east, north in {source.bounds for source in sources}:
            rows |= (centres.y > south) & (centres.y < north)
            columns |= (centres.x - west) % 360 < east - west
        if not (rows.any() and columns.any()):
            raise nothing_there(self.choice, self.extent)
        grid = grid.cropped(Tile.around(np.flatnonzero(rows), np.flatnonzero(columns)))
        if grid.width * grid.height > _MOST_CELLS:
            raise InputError(
                f"The region would have {grid.width * grid.height:,} cells, and the limit is "
                f"{_MOST_CELLS:,}; choose larger cells."
            )
        return replace(grid, west=grid.west - 360) if grid.west > 179.99 else grid


def _spans(plan: Plan, part: Part) -> set[Span]:
    file, bands = plan.files[part.path], list(part.bands.values())
    if part.member:
        return {file.member_span(part.member)}
    with file.raster(plan.overview) as raster:
        if raster.band_count < max(bands):
            raise file.damaged("has too few bands")
        overlaps = plan.overlaps(file, raster.grid, plan.grid.whole)
        spans = {span for item in overlaps for span in raster.spans(item.window, bands)}
        # GDAL opens a file whose index is cut off, as if it had no scale or no blocks.
        if file.was_read_past_end and (raster.has_unscaled_integers or not spans):
            raise file.damaged()
    return spans


def nothing_there(choice: ClimateChoice, extent: Extent) -> InputError:
    return InputError(
        f"{choice.provider.title} has no climate on land from {extent}; check the coordinates and "
        "their CRS, and that longitude and latitude are not swapped. A marine species needs layers "
        "of the sea, from elsewhere."
    )
