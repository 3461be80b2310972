"""A small map of a model, for its report."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import as_columns
from sdm_engine.models.model import Model
from sdm_engine.projection.projector import SUITABILITY, Projection, Projector
from sdm_engine.scenarios.matching import Matching, scenario_stack
from sdm_engine.scenarios.values import training_bands

_CELLS = 60_000
# Reading more than this for a picture would take longer than the fit.
_MOST_CELLS_READ = 50_000_000


@dataclass(frozen=True, eq=False)
class Preview:
    """Scores at points, on a grid if there is a `shape`. `extent` is west, east, south, north."""

    points: Points
    scores: Singles
    shape: tuple[int, int] | None = None
    extent: tuple[float, ...] = ()
    cell_km2: float = 0.0


def preview_of(model: Model, progress: Progress) -> Preview | None:
    """Score the training layers around the sample, or failing that the sample's own rows."""
    points = model.sample.points
    if points is None:
        return None
    with suppress(InputError):  # the layers may have changed since the fit
        if preview := _on_layers(model, points, progress):
            return preview
    return Preview(points, model.scores(model.sample.columns))


def _on_layers(model: Model, points: Points, progress: Progress) -> Preview | None:
    bands = training_bands(model.training)
    if not bands:
        return None
    quiet = progress.quiet()
    stack = scenario_stack(model.training, bands, bands, Matching(check_units=False), quiet)
    grid, cells = stack.grid, stack.grid.cells_at(points)
    if (cells < 0).all():
        return None
    axes = np.divmod(cells[cells >= 0], grid.width)
    spans = [np.arange(axis.min(), axis.max() + 1) for axis in axes]
    size = len(spans[0]) * len(spans[1])
    if size > _MOST_CELLS_READ:
        return None
    step = int(np.ceil(np.sqrt(size / _CELLS)))
    rows, columns = (span[::step] for span in spans)
    cells = (rows[:, None] * grid.width + columns).ravel()
    values = as_columns(stack.at_cells(cells, quiet))
    scores = Projector(model, [SUITABILITY], Projection(), quiet).on_rows(values)[SUITABILITY][0]
    west, east = grid.west + grid.cell_width * np.array([columns[0], columns[-1] + step])
    north, south = grid.north - grid.cell_height * np.array([rows[0], rows[-1] + step])
    area = grid.middle_area_km2 if grid.crs else 0.0
    shape = len(rows), len(columns)
    return Preview(grid.centres(cells), scores, shape, (west, east, south, north), area)
