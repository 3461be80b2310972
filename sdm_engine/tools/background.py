"""Background points or pseudo-absences, as a fit would draw them."""

from dataclasses import dataclass

from sdm_engine.base.errors import InputError, known
from sdm_engine.base.options import Options, Value, seed_option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike
from sdm_engine.data.point_table import PointTable, staged_csv
from sdm_engine.fitting.assembly import background_paths, open_background_sources
from sdm_engine.prepare.background.around import region_around, takes_region
from sdm_engine.prepare.background.options import BackgroundOptions
from sdm_engine.prepare.background.sources import PreparationLog, background_on
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions, open_occurrences, records_of
from sdm_engine.prepare.region.study_area import AreaLike
from sdm_engine.prepare.training import training_stack
from sdm_engine.prepare.usable import usable_records
from sdm_engine.raster.band import Layer, LayerLike
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands


@dataclass(frozen=True)
class SeedAndThreads(Options):
    seed: int = seed_option()
    threads: int = threads_option()


@takes(Fields, BackgroundOptions, SeedAndThreads)
def background(
    predictors: Layers,
    occurrences: TableLike | Layer | None = None,
    *,
    study_area: AreaLike | None = None,
    bias: LayerLike | None = None,
    target_group: TableLike | None = None,
    output: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> PointTable:
    """Points with their `draw`, `weight` and the layers' values. `output` is a CSV file.

    The region, a distance band and an envelope are measured from the `occurrences`.
    """
    fields = Fields.among(settings)
    options = BackgroundOptions.among(settings)
    run = SeedAndThreads.among(settings)
    bands = open_bands(predictors)
    sources = open_background_sources(None, target_group, study_area, bias, fields)
    source = None if occurrences is None else open_occurrences(occurrences)
    with Outputs(paths_of(source, bands, background_paths(sources))) as outputs:
        path = staged_csv(outputs, output)
        stack, _ = training_stack(bands, options.categorical, progress, run.threads)
        log, presences = PreparationLog(), None
        if source is not None:
            records = records_of(source, bands, fields, RangeOptions(), run.seed, progress)
            log.dropped.extend(records.dropped)
            sites, response = usable_records(
                stack, records, sources.area, fields, log, progress.part(0, 0.2), run.threads
            )
            presences = sites.take(response > 0)
            if not len(presences.ids):
                raise InputError(f"{records.table.name} has no usable presence; check the records.")
            if takes_region(sources, options):
                keep, options = region_around(presences, stack.grid, options, log)
                presences = presences.take(keep)
        step = progress.part(0.2, 1)
        drawn = background_on(
            stack, presences, sources, fields, options, run.seed, log, step, run.threads
        )
        log.send_to(progress)
        attributes = {"draw": drawn.draws, "weight": drawn.weights}
        table = PointTable.of(
            known(drawn.sites.points), attributes, stack.names, drawn.sites.values
        )
        if path:
            table.write(path)
    return table
