"""Drawing a result on matplotlib axes, and saving a figure for publication."""

import os
from pathlib import Path
from typing import Any

from sdm_engine.analysis.explanation import curves_of
from sdm_engine.analysis.intervals import link_intervals
from sdm_engine.analysis.reliance import reliance_of
from sdm_engine.base.errors import InputError, OutputError, listing
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.models.assessment import held_out_assessment
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import as_model
from sdm_engine.report.explanations import reliance_picture
from sdm_engine.report.figure_files import FORMATS, figure_bytes
from sdm_engine.report.figures import draw_roc
from sdm_engine.report.on_axes import axes_for, check_kind, plot_responses
from sdm_engine.tools.explain import Explanation
from sdm_engine.tools.niche_overlap import NicheOverlap
from sdm_engine.tools.scenario_run import Forecast


def plot(result: Any, kind: str = "", ax: Any = None, **choice: str) -> Any:
    """Draw one of a result's figures on `ax` or on a new figure, and return the axes.

    The kinds are these, of which the first is the default:

    - a model: "roc", "responses", "importance"
    - from `explain`: "importance", "responses"
    - from `project_scenarios`: "change", "loss"
    - from `niche_overlap`: "niches", "equivalency", "similarity_of_first",
      "similarity_of_second"

    "responses" takes axes for each variable, or one with `variable="bio1"`. "change" maps the
    pathway that loses most, or the `scenario` that you name.
    """
    takes = {"responses": "variable", "change": "scenario"}
    shown = kind or ("change" if isinstance(result, Forecast) else "")
    if unknown := choice.keys() - {takes.get(shown)}:
        raise InputError(
            f"This figure takes no {listing(sorted(unknown))}; only 'responses' takes a variable, "
            "and 'change' a scenario."
        )
    if isinstance(result, Model | str | os.PathLike):
        return _plot_model(as_model(result), kind or "roc", ax, choice.get("variable", ""))
    if not isinstance(result, Explanation | Forecast | NicheOverlap):
        raise InputError(
            f"Cannot draw a {type(result).__name__}; give a model, or the result of explain, "
            "project_scenarios or niche_overlap."
        )
    return result.plot(kind, ax=ax, **choice) if kind else result.plot(ax=ax, **choice)


def _plot_model(model: Model, kind: str, ax: Any, variable: str) -> Any:
    check_kind(kind, ("roc", "responses", "importance"), "A model")
    if kind == "responses":
        return plot_responses(curves_of(model, link_intervals(model)), model, ax, variable)
    if kind == "importance":
        if not (shares := reliance_of(model)):
            raise InputError("The model has no rows whose scores vary; choose a fitted model.")
        axes = axes_for(ax, 7, 1.3 + 0.4 * len(shares))
        reliance_picture(shares, model.labels, axes)
        return axes
    if not (model.sample.has_range and model.held_out.tested.any()):
        raise InputError("The model has no tested presences, so no ROC curve; draw 'responses'.")
    axes = axes_for(ax, 4.6, 4.2)
    draw_roc(axes, held_out_assessment(model))
    axes.legend(loc="lower right", frameon=False, fontsize=8)
    return axes


def save_figure(figure: Any, path: PathLike) -> None:
    """Save a figure, or the one that holds these axes, as SVG, PDF or PNG by the name's ending.

    Text stays editable, crowds of dots become an image at 300 dpi, and no date is stored.
    """
    kind = Path(path).suffix[1:].lower()
    if kind not in FORMATS:
        raise OutputError(f"Cannot save a figure as '{Path(path).name}'; use .svg, .pdf or .png.")
    whole = getattr(figure, "figure", None)
    if not hasattr(whole, "savefig"):
        raise InputError(
            f"Cannot save a {type(figure).__name__}; give a matplotlib figure or axes."
        )
    with Outputs() as outputs:
        outputs.stage(path).write_bytes(figure_bytes(whole, kind))
