"""A study area from records."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.background.sources import PreparationLog
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.records.screening import screened
from sdm_engine.prepare.records.species import read_records
from sdm_engine.prepare.region.outlines import buffer_of, hull_of
from sdm_engine.prepare.region.study_area import (
    AreaLike,
    StudyArea,
    as_study_area,
    check_geojson_name,
    write_geojson,
)
from sdm_engine.raster.inputs import paths_of


@dataclass(frozen=True)
class Outline(Options):
    method: str = option(
        "auto",
        "Method",
        "buffer: within a distance of any presence; hull: the convex outline of the presences; "
        "polygons: those of your polygons that hold a presence; auto: polygons if you give them, "
        "and else a buffer.",
        choices=("auto", "buffer", "hull", "polygons"),
    )
    distance_km: float = option(
        200.0,
        "Buffer distance (km)",
        "On the ground. About as far as the species could have spread.",
        low=0.001,
        high=5000,
    )
    margin_km: float = option(
        0.0, "Margin around the hull (km)", "On the ground.", low=0, high=5000
    )


@takes(Fields, Outline)
def study_area(
    occurrences: TableLike,
    *,
    polygons: AreaLike | None = None,
    output: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> StudyArea:
    """The area around a species' presences. `output` is a GeoJSON file.

    Buffers and hulls are in EPSG:4326, cut at the antimeridian; polygons keep their CRS.
    """
    fields, options = Fields.among(settings), Outline.among(settings)
    if options.method != "auto" and (options.method == "polygons") == (polygons is None):
        raise InputError(
            f"The method '{options.method}' takes {'' if polygons is None else 'no '}polygons; "
            "give polygons together with the method 'polygons'."
        )
    table = as_table(occurrences, "the occurrences")
    regions = None if polygons is None else as_study_area(polygons, fields.crs)
    with Outputs(paths_of(table, regions and regions.path)) as outputs:
        if path := outputs.stage(output) if output else None:
            check_geojson_name(path)
        points = presence_points(
            table, fields, regions.crs if regions else geodesy.LONLAT, progress
        )
        if regions is not None:
            area = regions.holding(points)
            progress.log(f"{len(area.polygons):,} of the polygons hold a presence.")
            if missed := int((~area.holds(points)).sum()):
                progress.warn(f"{missed:,} of the presences lie in no polygon; a fit drops them.")
        elif options.method == "hull":
            area = hull_of(points, options.margin_km)
        else:
            area = buffer_of(points, options.distance_km, progress)
        progress.log(f"The study area covers {area.area_km2:,.0f} km².")
        if path:
            write_geojson(path, area)
        progress.update(1)
    return area


def presence_points(table: Table, fields: Fields, crs: str | None, progress: Progress) -> Points:
    """Where the cleaned presences are, in their own CRS. It must be known if `crs` is."""
    records = read_records(table, fields, progress)
    if records.response is not None:
        records = records.take(records.response > 0)
    table, points = records.table, locate_on(records.table, fields, None)
    if crs and not points.crs and points.located.any():
        raise InputError(
            f"The coordinates in {table.name} are not degrees and have no CRS; set their CRS."
        )
    possible = points.located
    if geodesy.in_degrees(points.crs):
        possible &= (np.abs(points.x) <= 360) & (np.abs(points.y) <= 90)
    if not possible.any():
        raise InputError(f"{table.name} has no presence with coordinates; check the records.")
    records = screened(records, points, None, fields)
    PreparationLog([*records.dropped]).send_to(progress)
    return locate_on(records.table, fields, None)
