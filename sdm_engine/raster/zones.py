"""Named polygons on a grid. They may overlap; a cell belongs to each that holds its centre."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.raster.grid import Grid, Tile

_PIECES = 200


@dataclass(frozen=True, eq=False)
class Zones:
    """Shapely polygons in the grid's CRS, and for each its place in `names`."""

    names: tuple[str, ...]
    owners: np.ndarray
    polygons: np.ndarray
    grid: Grid

    @classmethod
    def of(
        cls, labels: Sequence[str], polygons: np.ndarray, crs: str | None, grid: Grid
    ) -> "Zones":
        import shapely

        def moved(pairs: Floats) -> Floats:
            points = Points(pairs[:, 0], pairs[:, 1], crs).to(grid.crs)
            return np.column_stack([points.x, points.y])

        names, owners = np.unique(labels, return_inverse=True)
        if crs and grid.crs and not geodesy.same_crs(crs, grid.crs):
            # Long edges would not bend as they should in the other CRS.
            steps = np.fmax(shapely.length(polygons) / _PIECES, 1e-9)
            polygons = shapely.transform(shapely.segmentize(polygons, steps), moved)
        if geodesy.in_degrees(grid.crs) and grid.bounds[2] > 180 + grid.cell_width:
            turned = shapely.transform(polygons, lambda pairs: pairs + np.array([360, 0]))
            polygons, owners = np.r_[polygons, turned], np.r_[owners, owners]
        return cls(tuple(names.tolist()), owners, polygons, grid)

    def within(self, tile: Tile) -> Iterator[tuple[int, tuple[slice, slice], Flags]]:
        """For each zone in the tile: its number, a window of the tile, and its cells there."""
        import shapely
        from rasterio.features import rasterize

        grid, boxes = self.grid, shapely.bounds(self.polygons)
        rows = (grid.north - boxes[:, [3, 1]]) / grid.cell_height - tile.row
        columns = (boxes[:, [0, 2]] - grid.west) / grid.cell_width - tile.column
        rows, columns = np.clip(rows, 0, tile.height), np.clip(columns, 0, tile.width)
        near = (rows[:, 0] < rows[:, 1]) & (columns[:, 0] < columns[:, 1])
        for zone in np.unique(self.owners[near]).tolist():
            parts = near & (self.owners == zone)
            down, across = (
                slice(int(ends[parts].min()), int(np.ceil(ends[parts].max())))
                for ends in (rows, columns)
            )
            shape = down.stop - down.start, across.stop - across.start
            window = grid.cropped(Tile(tile.row + down.start, tile.column + across.start, *shape))
            mask = rasterize(self.polygons[parts], shape, transform=window.transform, dtype="uint8")
            yield zone, (down, across), mask > 0
