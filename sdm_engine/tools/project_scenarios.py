"""One model under many climates: maps, consensus, uncertainty and range change in one run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from sdm_engine.analysis.reliance import change_drivers
from sdm_engine.base.errors import InputError, OutputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.output_record import OutputFolder, output_folder
from sdm_engine.base.outputs import PathLike, safe_names
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.scratch import new_scratch_folder
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.data.tables import Table
from sdm_engine.fitting.consensus import member_skills, pooled_threshold
from sdm_engine.fitting.merging import without_weak_members
from sdm_engine.maps.dispersal import DispersalOptions, check_size
from sdm_engine.maps.habitat import HabitatFilter
from sdm_engine.maps.horizon import Horizon
from sdm_engine.maps.patches import write_patches
from sdm_engine.maps.pooling import POOL_HELP, POOLS, VOTES, Pool, Pooling
from sdm_engine.maps.presence import RangeFinder
from sdm_engine.maps.range_details import Change
from sdm_engine.maps.reach import Reach
from sdm_engine.maps.uncertainty import Quantiles
from sdm_engine.models.lag import has_lagged_forecast
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.prepare.region.study_area import check_geojson_name
from sdm_engine.projection.forecast import Group, Period, forecast_stacks, joined_stacks
from sdm_engine.projection.forecast_maps import map_file
from sdm_engine.projection.lagged_maps import map_lagged
from sdm_engine.projection.loss_error import LossErrors
from sdm_engine.projection.projector import (
    EXTRAPOLATION,
    MEMBERS,
    NOVELTY_DETAILS,
    Projection,
    Projector,
)
from sdm_engine.raster import tags
from sdm_engine.raster.band import LayerLike, single_band
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.report.brief import check_brief_name, write_brief
from sdm_engine.report.brief_text import BriefFacts, hardest
from sdm_engine.report.forecast_report import write_forecast_report
from sdm_engine.report.sentences import period_title
from sdm_engine.scenarios.files import FoundClimates, find_climates, scenario_table
from sdm_engine.scenarios.labels import Labels, baseline_among
from sdm_engine.scenarios.matching import Matching
from sdm_engine.scenarios.values import training_bands
from sdm_engine.tools.forecast_pages import forecast_maps
from sdm_engine.tools.range_change import CHANGE, ChangeDetails, measure_change
from sdm_engine.tools.scenario_run import BASELINE, TABLES, ZONE_TOTALS, Forecast, ForecastRun
from sdm_engine.tools.uncertainty import Refugia


@dataclass(frozen=True)
class ForecastOptions(Options):
    method: str = option(
        "model", "Consensus", f"model: the model's own; {POOL_HELP}", choices=("model", *POOLS)
    )
    novelty_maps: bool = option(
        False,
        "Map novelty in detail",
        "MESS, the most dissimilar variable, ExDet, distance and the effect of clamping, for each "
        "scenario. It takes several times as long.",
        advanced=True,
    )


@takes(
    Matching,
    ForecastOptions,
    Reach,
    Pooling,
    Projection,
    Quantiles,
    Refugia,
    DispersalOptions,
    HabitatFilter,
    Horizon,
)
def project_scenarios(
    model: ModelLike,
    scenarios: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    baseline: Layers | None = None,
    report: PathLike | None = None,
    brief: PathLike | None = None,
    patches: PathLike | None = None,
    threshold: float | None = None,
    elevation: LayerLike | None = None,
    zones: LayerLike | Table | None = None,
    zone_field: str = "",
    barriers: LayerLike | None = None,
    habitat: LayerLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Forecast:
    """Fill the folder `output` for the scenarios in folders, tables or rasters, on one grid.

    That is the baseline's, by default a present-day file's among the scenarios, or else the
    training layers'. A GCM with a hindcast is compared with its hindcast. `brief` is one page of
    HTML or PDF, and `patches` a GeoJSON file of the present range and each pathway's.

    xarray scenarios are one Dataset with dimensions such as gcm, ssp and period, or a dict of them
    by names such as "MIROC6_ssp370_2061-2080". Without `output`, the maps last until Python ends.
    """
    output = output or new_scratch_folder()
    fitted = as_model(model)
    pooling = _pooling(fitted, settings)
    fitted = without_weak_members(fitted, pooling, progress)
    cut = pooled_threshold(fitted, pooling) if threshold is None else float(np.float32(threshold))
    if not np.isfinite(cut):
        raise InputError("The model has no threshold, so it has no range; give the threshold.")
    if isinstance(scenarios, str) or not isinstance(scenarios, Sequence):
        scenarios = [scenarios]
    matching, threads = Matching.among(settings), Projection.among(settings).threads
    chosen = optional_bands(baseline)
    bands = chosen or training_bands(fitted.training)
    variables, pairs = fitted.sample.names, matching.name_pairs
    found = find_climates(scenarios, variables, bands, progress, pairs, bool(chosen))
    climates, bands = found.scenarios, list(found.present) or bands
    if not bands:
        raise InputError(
            "The layers that the model was fitted to are not at hand; give the baseline."
        )
    future_periods = [item.labels.period for item in climates if not item.labels.is_hindcast]
    Horizon.among(settings).check(future_periods, DispersalOptions.among(settings).baseline_year)
    stacks = forecast_stacks(fitted.training, bands, climates, matching, progress, threads)
    cover = None
    if habitat:
        cover = replace(single_band(habitat), categorical=True), HabitatFilter.among(settings)
    if DispersalOptions.among(settings).km_per_decade:
        check_size(stacks[0].grid)

    layers = [stack.bands for stack in stacks]
    inputs = paths_of(model, list(scenarios), layers, elevation, zones, barriers, habitat)
    with output_folder(output, inputs) as folder:
        folder.check_free([*TABLES, *[ZONE_TOTALS] * (zones is not None)])
        labels = [Labels(), *(item.labels for item in climates)]
        files = safe_names([BASELINE, *(item.labels.name for item in climates)])
        run = ForecastRun(folder, labels, files, settings)
        _write_scenarios(found, scenarios, folder)
        report_path, brief_path, patches_path = folder.outputs.stage_optional(
            report, brief, patches
        )
        if brief_path:
            check_brief_name(brief_path)
        if patches_path:
            check_geojson_name(patches_path)

        kinds = [MEMBERS, *[EXTRAPOLATION] * bool(len(fitted.sample))]
        kinds += [NOVELTY_DETAILS] * ForecastOptions.among(settings).novelty_maps
        projection = replace(Projection.among(settings), raw_members=False)
        skills = member_skills(fitted)
        pools: dict[int, Pool] = {}

        def period(climates: Sequence[int], groups: Sequence[Group], step: Progress) -> Period:
            made = Period(
                projector=Projector(fitted, kinds, projection, step),
                skills=skills,
                weights=fitted.weights if fitted.consensus.method == "weighted" else None,
                rules=[pooling],
                labels=[labels[index] for index in climates],
                stack=joined_stacks([stacks[index] for index in climates]),
                groups=groups,
                quantiles=Quantiles.among(settings),
            )
            pools.update({index: made.pools[k,][0] for k, index in enumerate(climates)})
            return made

        reach, details = Reach.among(settings), ChangeDetails(elevation, zones, zone_field)
        finder = RangeFinder(reach, replace(progress.quiet(), warn=cache(progress.warn)), threads)
        errors = LossErrors.of(fitted, stacks, projection, progress.part(0, 0))

        def change(now: Path, later: Path, name: str, novel: Path | None) -> Change:
            path = folder.stage(map_file(CHANGE, name)) if name else None
            return measure_change(now, later, path, finder, details, novel)

        def loss_error(before: int, after: int) -> float:
            return errors.between(before, after, pools[after], cut)

        # Without the sites, every later tool counts all of these maps' suitable cells too.
        score_tags = {tags.THRESHOLD: repr(cut)} | ({} if reach.is_limited else {tags.SITES: ""})
        run.map_all(period, score_tags, cover, progress.part(0, 0.75))
        run.compare_all(change, loss_error, bool(len(fitted.sample)), progress.part(0.75, 0.92))
        if has_lagged_forecast(fitted) and pooling.method not in VOTES:
            step = progress.part(0.92, 0.96)
            write = partial(map_lagged, fitted, stacks, options=projection, progress=step)
            run.add_lag(write, change)
        run.disperse(barriers, progress.quiet())
        result = run.finish(progress)
        cited = (band.tags.get(tags.CITATION) for stack in stacks for band in stack.bands)
        result.citations = list(dict.fromkeys([*fitted.training.citations, *filter(None, cited)]))
        result.folder = folder.path
        result.occupied = fitted.training.occupied
        if patches_path:
            changes = {
                period_title(row): folder.stage(map_file(CHANGE, row["scenario"]))
                for row in result.periods
            }
            write_patches(patches_path, changes, progress)
        if AT_EDGE in fitted.training.cautions:
            progress.warn(AT_EDGE)
        if report_path or brief_path:
            maps, rule = forecast_maps(run, bool(len(fitted.sample))), POOLS[pooling.method]
        if report_path:
            write_forecast_report(report_path, fitted, rule, cut, asdict(result), maps)
        if brief_path:
            worst = run.pathways[hardest(result.periods)["scenario"]]
            pairs_of = [(stacks[baseline_among(labels, i)], stacks[i], pools[i]) for i in worst]
            facts = BriefFacts(
                model=fitted,
                result=asdict(result),
                drivers=change_drivers(fitted, pairs_of, projection.clamp, progress.quiet()),
                rule=rule,
                threshold=cut,
                projection=projection,
                static=matching.static_among(variables),
                has_habitat=cover is not None,
                has_hindcasts=any(item.is_hindcast for item in labels),
                has_zones=zones is not None,
            )
            write_brief(brief_path, facts, maps)
        progress.update(1)
    return result


def _write_scenarios(
    climates: FoundClimates, sources: Sequence[PathLike], folder: OutputFolder
) -> None:
    """Write what was inferred, unless the folder's table is itself one of the `sources`."""
    name = "scenarios.csv"
    if any(Path(source).resolve() == (folder.path / name).resolve() for source in sources):
        return
    if folder.is_edited(name):
        raise OutputError(
            f"{folder.path / name} has been edited; give it as the scenarios, or delete it."
        )
    write_table(folder.stage(name), scenario_table(climates))


def _pooling(model: Model, settings: dict[str, Value]) -> Pooling:
    as_fitted = ForecastOptions.among(settings).method == "model"
    return Pooling.among(settings | asdict(model.consensus) if as_fitted else settings)
