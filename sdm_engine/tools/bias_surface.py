"""A map of sampling effort, from records of any number of species."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import known
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.maps.files import write_maps
from sdm_engine.prepare.background.effort import Effort, cell_size_km, scott_bandwidth_km
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.training import training_stack
from sdm_engine.prepare.values.extraction import sites_on
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.tags import BIAS
from sdm_engine.raster.writer import Content

WIDEST_KM = 2000


@dataclass(frozen=True)
class Smoothing(Options):
    bandwidth_km: float = option(
        0.0,
        "Bandwidth (km)",
        "The standard deviation of the kernel. 0 chooses it from the spread of the records.",
        low=0,
        high=WIDEST_KM,
    )
    effort: str = option(
        "cells",
        "Effort is counted in",
        "cells: each visited cell once, as a fit counts presences; records: every row.",
        choices=("cells", "records"),
    )
    floor: float = option(
        0.001,
        "Least effort, as a share of the peak",
        "With 0, places far from every record get no background.",
        low=0,
        high=1,
        advanced=True,
    )
    threads: int = threads_option()


@takes(Fields, Smoothing)
def bias_surface(
    records: TableLike,
    predictors: Layers,
    output: PathLike,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> float:
    """Write effort on the predictors' grid, with 1 at its peak. Gives the bandwidth in km.

    Every row counts as a visit, whatever its species and whether or not that was found.
    """
    options = Smoothing.among(settings)
    table, bands = as_table(records, "the records"), open_bands(predictors)
    with Outputs(paths_of(table, bands)) as outputs:
        path = outputs.stage(output)
        stack, _ = training_stack(bands, "", progress, options.threads)
        step = progress.part(0, 0.2)
        sites = sites_on(stack, table, Fields.among(settings), step, options.threads)
        sites.log_losses("records", stack.names, progress.log)
        cells, grid = known(sites.cells)[sites.complete], stack.grid
        cells = np.unique(cells) if options.effort == "cells" else cells
        usual = min(max(scott_bandwidth_km(grid, cells), cell_size_km(grid)), WIDEST_KM)
        bandwidth = options.bandwidth_km or usual
        progress.log(f"Smoothing {len(cells):,} {options.effort} over {bandwidth:.4g} km.")
        effort = Effort(grid, cells, bandwidth, progress)

        def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
            density = effort.on(tile, ~np.isnan(values).any(axis=0))
            return {BIAS: np.maximum(density, options.floor).astype(np.float32)}, None

        maps = {BIAS: (path, Content([BIAS]))}
        write_maps(stack, maps, work, progress.part(0.2, 1), options.threads)
    return bandwidth
