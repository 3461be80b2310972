"""Background points or pseudo-absences, as a fit would draw them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdm_engine import geodesy
from sdm_engine.delimited import TableLike, write_table
from sdm_engine.errors import InputError, OutputError
from sdm_engine.geodesy import Points
from sdm_engine.options import Options, Value, check_known, seed_option, threads_option
from sdm_engine.outputs import Outputs, PathLike
from sdm_engine.prepare.contrast import Account, background_on
from sdm_engine.prepare.drawing import Drawing
from sdm_engine.prepare.fields import Fields
from sdm_engine.prepare.ranges import Ranges, open_occurrences, records_of
from sdm_engine.prepare.study_area import AreaLike
from sdm_engine.prepare.training import training_stack, usable_records
from sdm_engine.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.raster.band import Layer, LayerLike
from sdm_engine.raster.stack import open_bands
from sdm_engine.tools.assembly import ground_of, ground_paths
from sdm_engine.tools.inputs import Layers, paths_of


@dataclass(frozen=True)
class Running(Options):
    seed: int = seed_option()
    threads: int = threads_option()


SETTINGS = (Fields, Drawing, Running)


@dataclass(frozen=True, eq=False)
class PointTable:
    """Points in the layers' CRS, and columns that begin with their coordinates."""

    points: Points
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def of(
        cls,
        points: Points,
        own: Mapping[str, np.ndarray],
        variables: Sequence[str],
        values: np.ndarray,
    ) -> "PointTable":
        """Coordinates are longitude and latitude, so that a CSV needs no CRS."""
        lonlat = points.to(geodesy.LONLAT)
        axes = ("longitude", "latitude") if points.crs else ("x", "y")
        columns = {axes[0]: lonlat.x, axes[1]: lonlat.y, **own}
        for name, column in zip(variables, values.T, strict=True):
            columns[f"{name}_value" if name.lower() in columns else name] = column
        return cls(points, columns)

    def write(self, path: Path) -> None:
        write_table(path, {name: column.tolist() for name, column in self.columns.items()})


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


def staged_csv(outputs: Outputs, output: PathLike | None) -> Path | None:
    if output and Path(output).suffix.lower() != ".csv":
        raise OutputError(f"Points are written as CSV; end '{Path(output).name}' in .csv.")
    return outputs.stage(output) if output else None
