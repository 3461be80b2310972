"""Checking the layers that a model is to be fitted to."""

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import listing
from sdm_engine.base.progress import Progress
from sdm_engine.climate.possible import check_climate
from sdm_engine.prepare.values.fill import clear_fills, empty_faults, finds_fill
from sdm_engine.raster.stack import Stack


def checked_predictors(stack: Stack, values: Singles, progress: Progress, threads: int) -> Stack:
    """Clear fills, and refuse empty or impossible layers, by their `values` along the transects."""
    stack = clear_fills(stack, {stack.grid: values}, progress, threads)
    if finds_fill(stack):
        values = stack.at_cells(stack.grid.transects(), progress.part(0, 0), threads)
    empty = empty_faults(stack, values, progress, threads)
    check_climate(stack.names, [band.file_name for band in stack.bands], values, empty)
    if classes := [band.name for band in stack.bands if band.categorical]:
        progress.log(f"Taken as classes: {listing(classes)}.")
    return stack
