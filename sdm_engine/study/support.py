"""What a range change rests on: how its baseline fits the records, and how far it extrapolates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import known
from sdm_engine.data.rows import Row
from sdm_engine.maps.novelty import Reference
from sdm_engine.maps.range_change import ABSENT, Cells, change_classes
from sdm_engine.maps.tally import Summable
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.study.ensemble import Ensemble


class RecordCounts(NamedTuple):
    """For each of a tile's cells, the presences and the surveyed sites that lie in it."""

    presences: Integers
    sites: Integers


@dataclass(frozen=True, eq=False)
class FittedRows:
    """The cells of an ensemble's records, in order, and each saved model's range of conditions."""

    grid: Grid
    presences: Integers
    sites: Integers
    references: Sequence[tuple[list[int], Reference]]

    @classmethod
    def of(cls, ensemble: Ensemble, grid: Grid, surveyed: bool) -> "FittedRows":
        """Only `surveyed` rows count as sites, since background says nothing of absence."""
        sample = ensemble.sample
        cells = grid.cells_at(known(sample.points))
        references = [
            (list(map(sample.names.index, own.names)), Reference.of(own.columns, own.categorical))
            for own in (model.sample for model in ensemble.models.values())
        ]
        presences = cells[sample.present & sample.has_range]
        sites = cells if surveyed and sample.has_range else cells[:0]
        return cls(grid, np.sort(presences), np.sort(sites), references)

    def counts(self, tile: Tile, cells: Cells) -> RecordCounts:
        numbers = self.grid.cells_in(tile, *np.divmod(cells.places, tile.width))
        presences, sites = (
            np.searchsorted(ranked, numbers, "right") - np.searchsorted(ranked, numbers)
            for ranked in (self.presences, self.sites)
        )
        return RecordCounts(presences, sites)

    def beyond(self, columns: Singles) -> Flags:
        """Whether any of the models extrapolates to each cell of a climate (variables, cells)."""
        codes = [known.extrapolation(columns[places]) for places, known in self.references]
        return np.any(codes, axis=0)


@dataclass(frozen=True, eq=False)
class Support(Summable):
    """Tiles' totals add up. `changing_km2` is the area that is lost, kept or gained."""

    occupied_km2: float
    presences_in_range: float
    sites_in_range: float
    changing_km2: float
    changing_beyond_km2: float
    land_km2: float
    land_beyond_km2: float

    @classmethod
    def of(cls, ranges: Singles, beyond: Floats, counts: RecordCounts, cells: Cells) -> "Support":
        """Total two ranges (2, cells). `beyond` is the share of the futures that extrapolate."""
        classes, areas, now = change_classes(*ranges), cells.areas_km2, ranges[0] == 1
        changing, land = areas * (classes > ABSENT), areas * ~np.isnan(classes)
        return cls(
            occupied_km2=float(areas @ (counts.presences > 0)),
            presences_in_range=float(counts.presences @ now),
            sites_in_range=float(counts.sites @ now),
            changing_km2=float(changing.sum()),
            changing_beyond_km2=float(changing @ beyond),
            land_km2=float(land.sum()),
            land_beyond_km2=float(land @ beyond),
        )

    def row(self, rows: FittedRows) -> Row:
        records = {
            "occupied_km2": self.occupied_km2,
            "presences": float(len(rows.presences)),
            "presences_in_range": self.presences_in_range,
            "sites_in_range": self.sites_in_range if len(rows.sites) else np.nan,
        }
        # A measurement has no presences.
        return (records if len(rows.presences) else {}) | {
            "extrapolated_share": self.changing_beyond_km2 / (self.changing_km2 or np.nan),
            "extrapolated_land_share": self.land_beyond_km2 / (self.land_km2 or np.nan),
        }
