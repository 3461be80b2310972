"""A model's scores at the rows of a table."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import as_columns
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.projection.projector import CHUNK_ROWS, MEMBERS, SUITABILITY, Projection, Projector
from sdm_engine.raster.inputs import Layers, optional_bands
from sdm_engine.raster.tags import NOVELTY, UNCERTAINTY
from sdm_engine.scenarios.matching import Matching, scenario_sites

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Columns(Options):
    add_uncertainty: bool = option(
        False, "Add the spread among members", "Their standard deviation: where they disagree."
    )
    add_novelty: bool = option(
        False,
        "Add the similarity to the training data (MESS)",
        "Below 0, the model extrapolates there.",
    )
    add_members: bool = option(
        False, "Add each member's score", "A field for each algorithm of an ensemble."
    )


class Prediction(dict[str, Singles]):
    """An array for each new column."""

    def __init__(self, columns: dict[str, Singles], sites: object = None) -> None:
        super().__init__(columns)
        self._sites = sites

    def to_frame(self) -> "pd.DataFrame":
        """The columns, on the index of the sites if those were a DataFrame."""
        return frame_of_table(self, self._sites)


@takes(Fields, Columns, Matching, Projection)
def predict(
    model: ModelLike,
    sites: TableLike,
    predictors: Layers | None = None,
    *,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Prediction:
    """New columns for the table's rows, in their order: `suitability`, and any that were asked.

    Values come from `predictors`, or else from the table's columns. A row that lacks one gets NaN.
    """
    options, extra = Projection.among(settings), Columns.among(settings)
    fitted, table = as_model(model), as_table(sites, "the sites")
    located = scenario_sites(
        fitted.training,
        table,
        Fields.among(settings),
        optional_bands(predictors),
        optional_bands(baseline),
        Matching.among(settings),
        progress.part(0, 0.3),
        options.threads,
    )
    for item in located.losses("rows", fitted.sample.names):
        progress.warn(f"No score for {item.count:,} of the rows: {item.reason} ({item.examples}).")
    asked = extra.add_uncertainty, extra.add_novelty, extra.add_members
    wanted = [SUITABILITY, *compress((UNCERTAINTY, NOVELTY, MEMBERS), asked)]
    projector = Projector(fitted, wanted, options, progress)
    chunks = np.array_split(as_columns(located.values), len(table) // CHUNK_ROWS + 1, axis=1)
    with in_parallel(projector.on_rows, chunks, progress.part(0.3, 1), options.threads) as results:
        parts = list(results)
    columns: dict[str, Singles] = {}
    for name in wanted:
        labels = [member.label for member in fitted.members] if name == MEMBERS else [name]
        columns |= dict(zip(labels, np.hstack([part[name] for part in parts]), strict=True))
    return Prediction(columns, sites)
