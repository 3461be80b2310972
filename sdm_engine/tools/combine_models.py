"""Joining several models into one ensemble."""

from collections.abc import Sequence

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.fitting.merging import merge_models
from sdm_engine.maps.consensus import Consensus
from sdm_engine.maps.pooling import Filter
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model, write_model
from sdm_engine.raster.inputs import paths_of


@takes(Consensus, Filter)
def combine_models(
    models: Sequence[ModelLike],
    output: PathLike | None = None,
    *,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Model:
    """One ensemble of all the members that pass the filter, with a new threshold."""
    if not models:
        raise InputError("No model was given; choose at least one.")
    with Outputs(paths_of(list(models))) as outputs:
        path = outputs.stage(output) if output else None
        loaded = [as_model(source) for source in models]
        model = merge_models(loaded, Filter.among(settings), Consensus.among(settings), progress)
        if path:
            write_model(model, path)
    progress.log(f"The members are {', '.join(member.label for member in model.members)}.")
    return model
