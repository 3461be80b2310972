"""The tables of a model that averages candidate GLMs."""

from typing import NamedTuple

from sdm_engine.algorithms.regression.candidates import MODELS_TITLE, VARIABLES_TITLE
from sdm_engine.base.errors import InputError
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.data.delimited import write_table
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.raster.inputs import paths_of

Columns = dict[str, list[str | float]]


class CandidateWeights(NamedTuple):
    models: Columns
    variables: Columns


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
    return CandidateWeights(*tables)
