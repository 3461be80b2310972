"""The tables of a model that averages candidate GLMs."""

from typing import TYPE_CHECKING, NamedTuple

from sdm_engine.algorithms.regression.candidates import MODELS_TITLE, VARIABLES_TITLE
from sdm_engine.base.errors import InputError
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.data.rows import frame_of_table
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.raster.inputs import paths_of

if TYPE_CHECKING:
    import pandas as pd


class CandidateWeights(NamedTuple):
    models: "pd.DataFrame"
    variables: "pd.DataFrame"


@takes()
def candidate_weights(
    model: ModelLike, output: PathLike | None = None, variables: PathLike | None = None
) -> CandidateWeights:
    """Each candidate's criteria and weights, best first, and the weights summed by variable."""
    findings = {item.title: item for m in as_model(model).members for item in m.findings}
    if MODELS_TITLE not in findings:
        raise InputError("The model has no candidates; fit it with the algorithm 'candidates'.")
    tables = [
        {
            name.lower().replace(" ", "_"): [row[index] for row in item.rows]
            for index, name in enumerate(item.header)
        }
        for item in (findings[MODELS_TITLE], findings[VARIABLES_TITLE])
    ]
    with Outputs(paths_of(model)) as outputs:
        for path, table in zip((output, variables), tables, strict=True):
            if path:
                write_table(outputs.stage(path), table)
    return CandidateWeights(*map(frame_of_table, tables))
