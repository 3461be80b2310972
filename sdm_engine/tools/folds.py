"""A model's rows with their folds and held-out scores."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdm_engine.base.errors import InputError
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.rows import frame_of_table
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.raster.inputs import paths_of

if TYPE_CHECKING:
    import pandas as pd


class Folds(NamedTuple):
    table: "pd.DataFrame"
    points: Points | None


@takes()
def folds(model: ModelLike, output: PathLike | None = None) -> Folds:
    """A table of the rows of the fit, with their folds and scores, and the rows' locations.

    `fold` counts from 1, and is 0 for a row that was never tested. A row that was tested several
    times has its first fold and its mean score.
    """
    fitted = as_model(model)
    sample, held = fitted.sample, fitted.held_out
    if not len(sample):
        raise InputError("The model was not fitted to records, so it has no folds; choose another.")
    columns: dict[str, np.ndarray] = {
        "row": sample.ids,
        "response": sample.response,
        "fold": held.first_folds(len(sample)) + 1,
        "held_out": held.mean_scores(len(sample)),
        "fitted": fitted.scores(sample.columns),
    }
    if output:
        places = {"x": sample.points.x, "y": sample.points.y} if sample.points else {}
        table = {name: column.tolist() for name, column in (columns | places).items()}
        with Outputs(paths_of(model)) as outputs:
            write_table(outputs.stage(output), table)
    return Folds(frame_of_table(columns), sample.points)
