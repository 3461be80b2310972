"""Whether the layers that a model was fitted to are still what they were."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster.band import Band
from sdm_engine.raster.stack import stack_of
from sdm_engine.scenarios.values import training_bands

_SITES = 100
# Of a variable's standard deviation. Saving a layer again with fewer digits changes it less.
_TOLERANCE = 0.05


def is_trained_on(training: Training, band: Band) -> bool:
    return any(band.layer.path == layer.path for layer in training.layers)


def check_unchanged(
    training: Training, used: Sequence[str], progress: Progress, threads: int
) -> None:
    """Refuse training layers in which a `used` variable no longer has the model's stored values."""
    sample, quiet = training.sample, progress.quiet()
    # The values of a dated sample, or one of unknown coarsening, are those of no one layer.
    if training.dated or not training.coarsening or not used:
        return
    if sample.points is None or not (bands := training_bands(training)):
        return
    classes = {variable.name for variable in sample.variables if variable.categorical}
    stack = stack_of([replace(band, categorical=band.name in classes) for band in bands], quiet)
    stack = replace(stack, grid=stack.grid.coarsened(max(training.coarsening, 1)))
    # Elsewhere fills cannot reach the sample's values, and an older model may even hold some.
    if not all(band.grid.matches(stack.grid) for band in stack.bands):
        stack = without_fills(stack, quiet, threads)
    cells = stack.grid.cells_at(sample.points)
    rows = stack.grid.beside_transects(cells, _SITES)
    values, changed = stack.at_cells(cells[rows], quiet, threads), {}
    for name in (name for name in used if name in stack.names):
        place, stored = stack.names.index(name), sample.values[:, sample.names.index(name)]
        tolerance = 0 if name in classes else _TOLERANCE * stored.std()
        same = np.isclose(values[:, place], stored[rows], rtol=1e-6, atol=tolerance)
        if not rows.size or same.mean() < 0.9 or np.mean(cells < 0) > 0.1:
            changed[name] = stack.bands[place].file_name
    if changed:
        raise InputError(
            f"{listing(dict.fromkeys(changed.values()))} has changed since the model was fitted: "
            f"the values of {listing(changed)} at the training sites are not those in the model; "
            "fit the model again, or give the layers that you mean as the baseline, under another "
            "file name."
        )
