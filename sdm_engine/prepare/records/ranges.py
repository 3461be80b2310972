"""Range polygons and presence rasters as records: the cells that they cover."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.errors import InputError, known
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.base.seeds import cell_uniform
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import PRESENCE
from sdm_engine.data.tables import Shapes, Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.response import beside_variables
from sdm_engine.prepare.records.species import Records, read_records
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.raster.band import RASTER_SUFFIXES, Band, Layer, bands_of
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.stack import Stack, stack_of

# 1, 0 or NaN for some cells, given the values of the stack's last band there.
_Marks = Callable[[Integers, Singles], Floats]


@dataclass(frozen=True)
class RangeOptions(Options):
    outside_range: str = option(
        "unknown",
        "Cells outside a range are",
        "For polygons, and the nodata of a presence raster. unknown: the range is compared with "
        "background; absence: the species is known not to live there.",
        choices=("unknown", "absence"),
        advanced=True,
    )
    range_cells: int = option(
        20_000,
        "Most cells taken from a range",
        "For polygons and presence rasters. Beyond this, cells are drawn at random by area.",
        low=10,
        high=1_000_000,
        advanced=True,
    )


def open_occurrences(source: TableLike | Layer) -> Table | Band:
    """A table, or the band of a presence raster."""
    if not isinstance(source, Layer | str | os.PathLike) or not (
        isinstance(source, Layer) or str(source).lower().endswith(RASTER_SUFFIXES)
    ):
        return as_table(source, "the occurrences")
    first, *others = bands_of(source)
    if others:
        raise InputError(f"{first.file_name} has several bands; give a presence raster with one.")
    return first


def records_of(
    source: Table | Band,
    bands: Sequence[Band],
    fields: Fields,
    options: RangeOptions,
    seed: int,
    progress: Progress,
) -> Records:
    """The records of one species. A range gives one for each cell of the predictors."""
    fields = beside_variables(fields, (band.name for band in bands))
    if isinstance(source, Table) and (source.shapes is None or fields.x_field or not bands):
        return read_records(source, fields, progress)
    if not bands or fields.response_type != PRESENCE:
        raise InputError(
            "A range gives presences on the cells of raster predictors; give predictor layers, "
            "and leave the type of response as 'presence'."
        )
    stack = stack_of(bands, replace(progress, log=lambda message: None))
    if isinstance(source, Table):
        source = _extant(source, progress)
        if source.shapes and not source.shapes.crs:
            source = replace(source, shapes=Shapes(source.shapes.wkb, fields.crs or None))
    occurrences = source if isinstance(source, Band) else read_records(source, fields, progress)
    table = covered_cells(occurrences, stack, options, seed, progress)
    response = table.numbers(0)
    progress.log(
        f"{table.name} gives {(response > 0).sum():,} cells with presence and "
        f"{(response == 0).sum():,} with absence."
    )
    if isinstance(occurrences, Band):
        occurrences = Records(table, fields.species or occurrences.name, None, ())
    return replace(
        occurrences, table=table, response=None if response.all() else response, are_points=False
    )


def covered_cells(
    source: Records | Band, stack: Stack, options: RangeOptions, seed: int, progress: Progress
) -> Table:
    """A point at the centre of each covered cell that has data, with `presence` 1 or 0."""
    import pandas as pd

    grid, count = stack.grid, len(stack.bands)
    if isinstance(source, Band):
        name, path, marks = source.file_name, source.layer.path, _raster_marks(source)
        stack = stack.with_mask(source)
    else:
        name, path, marks = source.table.name, source.table.path, _polygon_marks(source, grid)
    salt = np.uint64(seeds.generator(seed, "range").integers(2**62))

    def covered(tile: Tile, values: Singles) -> Floats:
        rows, columns = np.nonzero(~np.isnan(values[:count]).any(axis=0))
        cells = grid.cells_in(tile, rows, columns)
        response = marks(cells, values[-1, rows, columns])
        if options.outside_range == "absence":
            response = np.nan_to_num(response)
        keys = -np.log(cell_uniform(cells, salt)) / grid.areas_at(tile, rows, columns)
        return np.column_stack([cells, response, keys])[~np.isnan(response)]

    kept, total = np.empty((0, 3)), 0
    # One thread, because prepared polygons cannot be shared.
    with stack.each_tile(covered, progress.part(0, 0), 1) as parts:
        for part in parts:
            kept, total = np.vstack([kept, part]), total + len(part)
            if len(kept) > options.range_cells:
                kept = kept[np.argpartition(kept[:, 2], options.range_cells)[: options.range_cells]]
    if not kept[:, 1].any():
        raise InputError(
            f"{name} gives no presence on a cell where every layer has data; check its CRS and "
            "extent, or take more cells from the range."
        )
    if total > len(kept):
        progress.log(f"Drew {len(kept):,} of the {total:,} cells of {name}, by area.")
    kept = kept[np.argsort(kept[:, 0])]
    frame = pd.DataFrame({"presence": kept[:, 1]}, np.arange(1, len(kept) + 1))
    return Table(name, frame, grid.centres(kept[:, 0].astype(np.int64)), path=path)


def _extant(table: Table, progress: Progress) -> Table:
    """Leave out the extinct and uncertain parts of an IUCN range: presence 4, 5 and 6."""
    columns = [
        names.positions_named((name,), table.columns) for name in ("presence", "origin", "seasonal")
    ]
    if not all(columns):
        return table
    gone = table.parsed(columns[0][0])[0] >= 4
    if gone.any():
        progress.warn(f"Left out {gone.sum():,} of the polygons: extinct or uncertain (IUCN).")
    return table.take(~gone)


def _raster_marks(band: Band) -> _Marks:
    def marks(cells: Integers, values: Singles) -> Floats:
        if (values < 0).any():
            raise InputError(
                f"{band.file_name} holds {np.nanmin(values):g}; use 1 for a presence, 0 for an "
                "absence, and declare any other value as nodata."
            )
        return np.where(np.isnan(values), np.nan, values > 0)

    return marks


def _polygon_marks(records: Records, grid: Grid) -> _Marks:
    """Mark the cells whose centres lie in the polygons, tested in the polygons' own CRS."""
    import shapely

    shapes = known(records.table.shapes)
    polygons = shapely.make_valid(shapely.from_wkb(shapes.wkb))
    present = np.ones(len(polygons), bool) if records.response is None else records.response > 0
    areas: list[tuple[int, StudyArea, Integers]] = []
    for mark in (0, 1):
        parts = shapely.get_parts(shapely.get_parts(polygons[present == mark]))
        parts = parts[shapely.area(parts) > 0]
        # An island that covers no centre still counts, in the cell where it lies.
        inner = shapely.get_coordinates(shapely.point_on_surface(parts))
        islands = grid.cells_at(Points(inner[:, 0], inner[:, 1], shapes.crs))
        areas.append((mark, StudyArea(parts, shapes.crs or grid.crs), islands))

    def marks(cells: Integers, values: Singles) -> Floats:
        centres, response = grid.centres(cells).to(shapes.crs), np.full(len(cells), np.nan)
        for mark, area, islands in areas:
            response[area.covers(centres) | np.isin(cells, islands)] = mark
        return response

    return marks
