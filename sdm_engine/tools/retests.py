"""A model's learning curve, and its test against null models."""

from sdm_engine.analysis.learning import LearningCurve, LearningOptions, learning_curve_of
from sdm_engine.analysis.null_scores import NullOptions, NullTest, null_test
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.raster.inputs import paths_of
from sdm_engine.report.inference import learning_verdict, write_learning_report, write_null_report


@takes(LearningOptions)
def learning_curve(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> LearningCurve:
    """The held-out score and the standard error of the map, at several sample sizes."""
    options, fitted = LearningOptions.among(settings), as_model(model)
    with Outputs(paths_of(model)) as outputs:
        table, page = outputs.stage_optional(output, report)
        curve = learning_curve_of(fitted, options, progress)
        if table:
            write_table(table, curve.columns)
        if page:
            write_learning_report(page, fitted.species, curve)
    progress.log(learning_verdict(curve))
    return curve


@takes(NullOptions)
def null_models(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> NullTest:
    """The model's held-out AUC against those of the same recipe on records placed at random."""
    options, fitted = NullOptions.among(settings), as_model(model)
    with Outputs(paths_of(model)) as outputs:
        table, page = outputs.stage_optional(output, report)
        test = null_test(fitted, options, progress)
        if table:
            write_table(table, test.columns)
        if page:
            write_null_report(page, fitted.species, test)
    progress.log(test.verdict)
    return test
