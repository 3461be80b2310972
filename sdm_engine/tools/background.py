"""Background points or pseudo-absences, as a fit would draw them."""

from dataclasses import dataclass

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, check_known, seed_option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data.delimited import TableLike
from sdm_engine.data.point_table import PointTable, staged_csv
from sdm_engine.fitting.assembly import ground_of, ground_paths
from sdm_engine.prepare.background.options import Drawing
from sdm_engine.prepare.background.sources import Account, background_on
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import Ranges, open_occurrences, records_of
from sdm_engine.prepare.region.study_area import AreaLike
from sdm_engine.prepare.training import training_stack, usable_records
from sdm_engine.raster.band import Layer, LayerLike
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands


@dataclass(frozen=True)
class Running(Options):
    seed: int = seed_option()
    threads: int = threads_option()


SETTINGS = (Fields, Drawing, Running)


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

    A distance band and an envelope are measured from the presences among the `occurrences`.
    """
    check_known(settings, SETTINGS)
    fields, options, run = Fields.among(settings), Drawing.among(settings), Running.among(settings)
    bands, ground = open_bands(predictors), ground_of(None, target_group, study_area, bias, fields)
    source = None if occurrences is None else open_occurrences(occurrences)
    with Outputs(paths_of(source, bands, ground_paths(ground))) as outputs:
        path = staged_csv(outputs, output)
        stack, _ = training_stack(bands, options.categorical, progress, run.threads)
        account, presences = Account(), None
        if source is not None:
            records = records_of(source, bands, fields, Ranges(), run.seed, progress)
            account.dropped.extend(records.dropped)
            sites, response = usable_records(
                stack, records, ground.area, fields, account, progress.part(0, 0.2), run.threads
            )
            presences = sites.take(response > 0)
            if not len(presences.ids):
                raise InputError(f"{records.table.name} has no usable presence; check the records.")
        step = progress.part(0.2, 1)
        found = background_on(
            stack, presences, ground, fields, options, run.seed, account, step, run.threads
        )
        account.tell(progress)
        assert found.sites.points is not None
        own = {"draw": found.numbers, "weight": found.weights}
        table = PointTable.of(found.sites.points, own, stack.names, found.sites.values)
        if path:
            table.write(path)
    return table
