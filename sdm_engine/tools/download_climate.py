"""The present and future climate of a region, from CHELSA or WorldClim."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Flags, Integers
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.output_record import OutputFolder, output_folder
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.bioclim import UNITS
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.geodesy import Points
from sdm_engine.maps.reach import KM_PER_DECADE, Reach
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.region.spread import RecordSpread
from sdm_engine.prepare.region.study_area import AreaLike, as_study_area
from sdm_engine.raster import tags
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels
from sdm_engine.sources.climate import land
from sdm_engine.sources.climate.choice import ClimateChoice
from sdm_engine.sources.climate.cutting import write_climate
from sdm_engine.sources.climate.extent import Extent, outline_of
from sdm_engine.sources.climate.plan import KM_PER_DEGREE, Plan, Planner, nothing_there
from sdm_engine.sources.climate.providers import PROVIDERS
from sdm_engine.sources.web import Network, Web
from sdm_engine.tools.study_area import presence_points

CURRENT, FUTURE, CITATION = "current.tif", "future", "citation.txt"

# A fit measures the records' spread again, on the cells and without those that lack values.
_SPARE_SHARE, _LEAST_REGION_KM = 1.1, 25.0
_PLANNING_SHARE = 0.15


@dataclass(frozen=True)
class Margin(Options):
    reach_km: float = option(
        0.0,
        "Reach (km)",
        f"How far the layers go beyond the region. 0 allows {KM_PER_DECADE:g} km a decade up to "
        "the last period, as a forecast does.",
        low=0,
        high=20_000,
        advanced=True,
    )


@dataclass(frozen=True)
class ClimateDownload:
    """The files of a download. After a dry run none exists.

    `bytes` is the size of the data, whether or not the cache had them. `extent` is west, south,
    east and north; across the antimeridian, east is above 180. `summary` is the logged plan.
    """

    current: Path
    scenarios: Path
    futures: tuple[Path, ...]
    bytes: int
    extent: tuple[float, float, float, float]
    resolution_km: float
    citation: str
    summary: str


@takes(ClimateChoice, Margin, Network, Fields)
def download_climate(
    occurrences: TableLike | None,
    output: PathLike,
    *,
    study_area: AreaLike | None = None,
    proxies: Mapping[str, str] | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> ClimateDownload:
    """Fill a folder with the climate of a species' region and its reach, or of a study area's."""
    choice, network = ClimateChoice.among(settings), Network.among(settings)
    provider, futures, fields = choice.provider, choice.futures, Fields.among(settings)
    names = choice.names
    address = network.address(choice.source, provider.address)
    reach = Reach(reach_km=Margin.among(settings).reach_km)
    reach_km = reach.km_by(futures[-1].period) if futures else reach.reach_km
    if study_area is not None:
        points, region_km = outline_of(as_study_area(study_area, fields.crs)), 0.0
    elif occurrences is not None:
        points, region_km = _region(occurrences, fields, progress)
    else:
        raise InputError("The region is unknown; give occurrences or a study area.")
    extent = Extent.around(points, region_km + reach_km)
    network.empty_cache_if_asked()
    other = next(name for name in PROVIDERS if name != choice.source)
    otherwise = f"or set the source to '{other}', or the address of the service if it has moved"
    web = Web(network, progress.part(0, _PLANNING_SHARE), otherwise, proxies or {})
    planner = Planner(web, address, choice, extent)
    if choice.dry_run:
        return _described(planner.plan(), choice, Path(output), progress)
    with output_folder(output) as folder:
        for name in (CITATION, *map(_file_name, (None, *futures))):
            folder.stage(name)
        plan = planner.plan()
        result = _described(plan, choice, Path(output), progress)
        if plan.bytes > choice.limit_mb * 1e6:
            raise InputError(
                f"The download is {_size(plan.bytes)}, and the largest allowed is "
                f"{choice.limit_mb:,g} MB; raise that setting, or choose larger cells or fewer "
                f"variables, climate models or periods, or set the source to '{other}'."
            )
        _show_arrivals(plan, progress.part(_PLANNING_SHARE, 1))
        known = _write_all(folder, plan, choice, web)
        if study_area is None:
            _warn_of_gaps(plan.grid.cells_at(points), known, progress)
        lines = [provider.citation, *[land.CREDIT] * choice.masks_sea, result.summary]
        lines += [f"{name}: {UNITS[name]}" for name in names]
        folder.stage(CITATION).write_text("\n".join(lines) + "\n", encoding="utf-8")
        progress.update(1)
    progress.log(provider.citation)
    return result


def _region(occurrences: TableLike, fields: Fields, progress: Progress) -> tuple[Points, float]:
    """The presences that are no strays, and how far around them a fit and its range can go."""
    table = as_table(occurrences, "the occurrences")
    points = presence_points(table, fields, geodesy.LONLAT, progress).to(geodesy.LONLAT)
    points = points.take(points.located & (np.abs(points.x) <= 360) & (np.abs(points.y) <= 90))
    if not len(points):
        raise InputError(f"No presence of {table.name} is left after cleaning; check the records.")
    spread = RecordSpread.of(points)
    if spread.strays.any():
        progress.log(f"The region leaves out {spread.strays.sum():,} records far from the others.")
    region_km = _SPARE_SHARE * max(spread.region_km(0), spread.limit_km)
    return points.take(~spread.strays), max(region_km, _LEAST_REGION_KM)


def _file_name(future: Labels | None) -> str:
    return f"{FUTURE}/{future.gcm}_{future.emissions}_{future.period}.tif" if future else CURRENT


def _size(count: int) -> str:
    return f"{max(count / 1e6, 0.1):,.{0 if count > 1e7 else 1}f} MB"


def _described(
    plan: Plan, choice: ClimateChoice, output: Path, progress: Progress
) -> ClimateDownload:
    grid, futures = plan.grid, choice.futures
    km = grid.cell_height * KM_PER_DEGREE
    times = f"the present ({choice.provider.present})"
    if futures:
        gcms, pathways, periods = (
            listing(dict.fromkeys(getattr(future, name) for future in futures), 99)
            for name in ("gcm", "emissions", "period")
        )
        times += f" and {len(futures)} futures ({gcms}; {pathways}; {periods})"
    summary = (
        f"The download from {choice.provider.title} is {_size(plan.bytes)}: "
        f"{listing(choice.names, 99)} for {times}, from "
        f"{Extent(*grid.bounds)}, in {grid.width:,} × {grid.height:,} cells of {km:.1f} km."
    )
    progress.log(summary)
    return ClimateDownload(
        current=output / CURRENT,
        scenarios=output / FUTURE,
        futures=tuple(output / _file_name(future) for future in futures),
        bytes=plan.bytes,
        extent=grid.bounds,
        resolution_km=km,
        citation=choice.provider.citation,
        summary=summary,
    )


def _show_arrivals(plan: Plan, progress: Progress) -> None:
    arrived, total = 0, plan.bytes

    def on_arrival(count: int) -> None:
        nonlocal arrived
        arrived += count
        progress.update(arrived / total)

    for file in plan.files.values():
        file.on_arrival = on_arrival


def _write_all(folder: OutputFolder, plan: Plan, choice: ClimateChoice, web: Web) -> Flags:
    """Write the present and then each future. Gives the cells that have a present climate."""
    grid, names = plan.grid, choice.names
    stated = {tags.KIND: tags.VARIABLES, tags.CITATION: choice.provider.citation}
    content = Content(names, tags=stated, units=[UNITS[name] for name in names])
    known = land.land_on(grid) if choice.masks_sea else np.ones(grid.whole[2:], bool)
    if known.any():
        known = write_climate(folder.stage(CURRENT), plan, plan.climates[None], content, known)
    if not known.any():
        raise nothing_there(choice, Extent(*grid.bounds))
    for future in choice.futures:
        labels = dict(zip((tags.GCM, tags.EMISSIONS, tags.PERIOD), astuple(future), strict=True))
        path, parts = folder.stage(_file_name(future)), plan.climates[future]
        if not write_climate(
            path, plan, parts, replace(content, tags=stated | labels), known
        ).any():
            raise web.failure(
                plan.files[parts[0].path].url, f"has no values for {future.name} here"
            )
    return known


def _warn_of_gaps(cells: Integers, known: Flags, progress: Progress) -> None:
    if lacking := int(((cells < 0) | ~known.ravel()[cells]).sum()):
        progress.warn(
            f"{lacking:,} of {len(cells):,} presences lie at sea or have no climate; a fit drops "
            "them. If they are on a small island, turn off 'Leave the sea empty'."
        )
