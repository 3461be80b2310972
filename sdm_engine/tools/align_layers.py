"""Putting layers from any grids into one file, with one grid and one mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Integers, Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.maps.files import write_variables
from sdm_engine.prepare.region.study_area import AreaLike, StudyArea, as_study_area
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, LayerLike, bands_of, single_band
from sdm_engine.raster.class_names import have_class_names
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands, stack_of, stack_on
from sdm_engine.raster.writer import Content


@dataclass(frozen=True)
class AlignOptions(Options):
    categorical: str = option(
        "",
        "Categorical variables",
        "Names, separated by commas, of the bands or files that hold classes, which are never "
        "averaged.",
    )
    template_masks: bool = option(
        True, "Leave out the template's nodata", "Otherwise the template gives only its grid."
    )
    threads: int = threads_option()


def with_classes(bands: Sequence[Band], categorical: str) -> list[Band]:
    """Mark the bands that are listed by name or by file, or that their file says hold classes."""
    marked = set(np.flatnonzero(have_class_names(bands)).tolist())
    sources = [(names.plain(band.layer.name), names.plain(band.file_name)) for band in bands]
    for name in names.split_list(categorical):
        files = {index for index, pair in enumerate(sources) if names.plain(name) in pair}
        marked |= files or {names.require(name, [band.name for band in bands], "the layers")}
    return [replace(band, categorical=index in marked) for index, band in enumerate(bands)]


@takes(AlignOptions)
def align_layers(
    layers: Layers,
    output: PathLike,
    *,
    template: LayerLike | None = None,
    mask: LayerLike | None = None,
    polygons: AreaLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> int:
    """Write the layers on the template's grid, or on that of most of them. Gives the cells kept.

    A cell is kept if every layer has data there, `mask` is neither 0 nor nodata, and its centre
    is in the `polygons`, to whose extent the grid is cropped.
    """
    options = AlignOptions.among(settings)
    bands = with_classes(open_bands(layers), options.categorical)
    labels, count = [band.name for band in bands], len(bands)
    names.check_distinct(labels, [band.file_name for band in bands])
    guide = [replace(bands_of(template)[0], categorical=True)] if template else []
    masks = [replace(single_band(mask), categorical=True)] if mask else []
    quiet = replace(progress, log=lambda message: None)
    grid = stack_of([*guide, *bands], quiet, leading=guide).grid
    source = next(band.file_name for band in (*guide, *bands) if band.grid.matches(grid))
    stack = stack_on(grid, source, [*bands, *guide * options.template_masks, *masks], progress)
    area = None if polygons is None else as_study_area(polygons)
    threads = options.threads
    if area:
        stack = replace(stack, grid=grid.cropped(_window(grid, area)))

    def work(tile: Tile, values: Singles) -> tuple[Singles, Integers]:
        missing = np.isnan(values[:count])
        wanted = ~missing.all(axis=0) & ~np.isnan(values[count:]).any(axis=0)
        if masks:
            wanted &= values[-1] != 0
        if area:
            rows, columns = np.nonzero(wanted)
            cells = stack.grid.cells_in(tile, rows, columns)
            wanted[rows, columns] = area.covers(stack.grid.centres(cells))
        kept = wanted & ~missing.any(axis=0)
        lost = (missing & wanted).sum(axis=(1, 2))
        return np.where(kept, values[:count], np.float32(np.nan)), np.r_[kept.sum(), lost]

    classes = {tags.CATEGORICAL: ",".join(band.name for band in bands if band.categorical)}
    content = Content(labels, tags=classes, units=[band.units for band in bands])
    with Outputs(paths_of(bands, guide, masks, area and area.path)) as outputs:
        path, stack = outputs.stage(output), without_fills(stack, progress, threads)
        kept, *lost = np.sum(write_variables(stack, path, content, work, progress, threads), axis=0)
    progress.log(f"Kept {kept:,} cells with data in every layer.")
    if losses := [f"{name} {cells:,}" for name, cells in zip(labels, lost, strict=True) if cells]:
        progress.log(f"Cells that a layer lacks although another has them: {listing(losses, 40)}.")
    return int(kept)


def _window(grid: Grid, area: StudyArea) -> Tile:
    """The cells around the polygons."""
    west, south, east, north = area.shape.bounds
    # A lattice, since in another CRS the farthest point may be a pole within.
    x, y = np.meshgrid(np.linspace(west, east, 201), np.linspace(south, north, 201))
    points = Points(x.ravel(), y.ravel(), area.crs).to(grid.crs)
    if not points.located.all():
        return grid.whole
    same = area.crs is None or geodesy.same_crs(area.crs, grid.crs)
    turns = [-360, 0, 360] if geodesy.in_degrees(grid.crs) else [0]
    columns = (np.add.outer(turns, [points.x.min(), points.x.max()]) - grid.west) / grid.cell_width
    columns = columns[(columns[:, 1] > 0) & (columns[:, 0] < grid.width)]
    rows = (grid.north - points.y) / grid.cell_height
    if not columns.size or rows.max() <= 0 or rows.min() >= grid.height:
        raise InputError(f"The polygons of {area.name} lie outside the layers; check their CRS.")
    ends = []
    for positions, size in ((rows, grid.height), (columns, grid.width)):
        slack = -1e-6 if same else np.ptp(positions) / 100
        edges = np.floor(positions.min() - slack), np.ceil(positions.max() + slack) - 1
        ends.append(np.clip(edges, 0, size - 1).astype(np.int64))
    return Tile.around(*ends)
