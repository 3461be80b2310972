"""Mapping and totalling the range that is lost, kept and gained between two maps."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.tables import Table
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.patches import write_patches
from sdm_engine.maps.presence import MapThresholds, RangeFinder, measured_stack
from sdm_engine.maps.range_change import (
    CHANGE_CLASSES,
    ELSEWHERE,
    GAINED,
    KEPT,
    LOST,
    Cells,
    change_classes,
    check_cover,
    with_elsewhere,
)
from sdm_engine.maps.range_details import Change, Extent
from sdm_engine.maps.reach import Reach, assumption
from sdm_engine.maps.tally import Tally
from sdm_engine.prepare.region.study_area import check_geojson_name
from sdm_engine.raster import tags
from sdm_engine.raster.band import LayerLike, single_band
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.inputs import paths_of
from sdm_engine.raster.writer import Content
from sdm_engine.raster.zones import Zones
from sdm_engine.scenarios.map_tags import subject_tags

CHANGE = "change"


@takes(Reach)
def range_change(
    current: LayerLike,
    future: LayerLike,
    output: PathLike | None = None,
    *,
    threshold: float | None = None,
    elevation: LayerLike | None = None,
    extrapolation: LayerLike | None = None,
    zones: LayerLike | Table | None = None,
    zone_field: str = "",
    patches: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    threads: int = 0,
    **settings: Value,
) -> Change:
    """Compare two maps over the cells where both have data, on the current map's grid.

    Without `threshold`, each map is cut at the one that it carries, or must be binary. `zones` are
    a raster of whole numbers, or polygons named by `zone_field`. If the current map carries its
    species' sites, as ours do, only the range and its reach count. `patches` is a GeoJSON file
    of the present and future ranges.
    """
    finder = RangeFinder(Reach.among(settings), progress, threads)
    details = ChangeDetails(elevation, zones, zone_field)
    measure = partial(
        measure_change,
        current,
        future,
        finder=finder,
        details=details,
        extrapolation=extrapolation,
        threshold=threshold,
    )
    if patches:
        inputs = paths_of(current, future, elevation, extrapolation, zones)
        with Outputs(inputs) as outputs, TemporaryDirectory() as scratch:
            check_geojson_name(path := outputs.stage(patches))
            mapped = outputs.stage(output) if output else Path(scratch, "change.tif")
            change = measure(mapped)
            write_patches(path, {"future": mapped}, progress)
    else:
        change = measure(output)
    _log_change(change, progress)
    return change


class ChangeDetails(NamedTuple):
    elevation: LayerLike | None
    zones: LayerLike | Table | None
    zone_field: str


def measure_change(
    current: LayerLike,
    future: LayerLike,
    output: PathLike | None,
    finder: RangeFinder,
    details: ChangeDetails,
    extrapolation: LayerLike | None,
    threshold: float | None = None,
) -> Change:
    """The work of `range_change`, with a finder that several comparisons can share."""
    (elevation, zones, zone_field), progress = details, finder.progress
    bands = [single_band(layer) for layer in (current, future)]
    extras = {
        name: replace(single_band(layer), categorical=name != "elevation")
        for name, layer in (("elevation", elevation), ("novel", extrapolation), ("zones", zones))
        if layer is not None and not isinstance(layer, Table)
    }
    stack = measured_stack(bands, list(extras.values()), progress)
    cuts = MapThresholds(bands, threshold)
    polygons = _polygon_zones(zones, zone_field, stack.grid) if isinstance(zones, Table) else None

    rule = finder.rule(stack, cuts, 0, 1)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Change]:
        suitable, cells = cuts.binaries(values), Cells.with_data(values[:2], stack.grid, tile)
        binaries = rule.ranges(suitable, tile) if rule else suitable
        classes, extra = change_classes(*binaries), dict(zip(extras, values[2:], strict=True))
        change = Change.of(
            cells.pick(binaries), cells.pick(suitable), cells.pick(values[:2]), cells
        )
        if np.isnan(classes).all():
            return {CHANGE: classes}, change
        areas, heights = stack.grid.areas_km2(tile), extra.get("elevation")
        ranges = [areas * ((classes == KEPT) | (classes == code)) for code in (LOST, GAINED)]
        now, later = (Extent.of(sizes, heights, stack.grid, tile) for sizes in ranges)
        by_zone = Tally()
        if "zones" in extra:
            by_zone = Tally.of(4 * np.rint(extra["zones"]).astype(float) + classes, areas)
        for zone, at, inside in polygons.within(tile) if polygons is not None else ():
            by_zone += Tally.of(4.0 * zone + classes[at][inside].astype(float), areas[at][inside])
        if "novel" in extra:
            flagged = extra["novel"] > 0
            codes = np.r_[0, extra["novel"][flagged]]
            either = np.maximum(*ranges)
            in_range, on_land = (Tally.of(codes, np.r_[0, a[flagged]]) for a in (either, areas))
            change = replace(change, novel_range=in_range, novel_land=on_land)
        classes = with_elsewhere(classes, suitable) if rule else classes
        return {CHANGE: classes}, replace(change, current=now, future=later, by_zone=by_zone)

    with Outputs(paths_of(stack.bands, zones)) as outputs:
        keys = tags.SPECIES, tags.GCM, tags.EMISSIONS, tags.PERIOD
        inherited = {key: bands[1].tags[key] for key in keys if key in bands[1].tags}
        legend = CHANGE_CLASSES if rule else CHANGE_CLASSES[:ELSEWHERE]
        content = Content(["range change"], legend, subject_tags(bands[1:2]) | inherited)
        files = {CHANGE: (outputs.stage(output), content)} if output else {}
        change = reduce(add, write_maps(stack, files, work, progress, finder.threads))
        if not change.areas_km2.any():
            raise InputError(
                f"{bands[0].file_name} and {bands[1].file_name} have no cell with data in common; "
                "check that they cover the same area and have the right CRS."
            )
        if rule:
            check_cover(change, bands[1].file_name)
    for band, cut in zip(bands, cuts.thresholds, strict=True):
        if cut is not None:
            progress.log(f"{band.file_name} is cut at {cut:.6g}.")
    reach_km = rule.reach_km if rule else np.nan
    return replace(change, zone_names=polygons.names if polygons else (), reach_km=reach_km)


def _polygon_zones(table: Table, field: str, grid: Grid) -> Zones:
    """Make zones of polygons, named by a field. With no field, they are all one zone."""
    import shapely

    if table.shapes is None:
        raise InputError(f"{table.name} holds no polygons; give polygons or a raster as the zones.")
    labels = list(table.texts(table.position(field))) if field else [table.name] * len(table)
    return Zones.of(labels, shapely.from_wkb(table.shapes.wkb), table.shapes.crs, grid)


def _log_change(change: Change, progress: Progress) -> None:
    progress.log(
        f"The range goes from {change.current_km2:,.0f} to {change.future_km2:,.0f} km²: "
        f"{change.lost_km2:,.0f} lost, {change.kept_km2:,.0f} kept, "
        f"{change.gained_km2:,.0f} gained."
    )
    elsewhere = f" Another {change.elsewhere_km2:,.0f} km² are suitable elsewhere."
    progress.log(assumption(change.reach_km) + elsewhere * bool(change.elsewhere_km2))
    if change.left_out_km2:
        progress.log(
            f"{change.left_out_km2:,.0f} km² have data in one period only and are left out; "
            f"{change.range_left_out_km2:,.0f} km² of them are in the range."
        )
    if not change.current_km2:
        progress.warn("The current range is empty, so the index and the shift are undefined.")
    elif not change.future_km2:
        progress.warn("The whole range is lost, so the shift is undefined.")
