"""The reports' figures on a user's own matplotlib axes, or on new ones that a notebook shows."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdm_engine.analysis.explanation import Response
from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.maps.range_change import CHANGE_CLASSES
from sdm_engine.models.model import Model
from sdm_engine.raster.thumbnails import Thumbnail
from sdm_engine.report import figures
from sdm_engine.report.brief import draw_change, draw_losses
from sdm_engine.report.drawing import literal, new_plot, tidy
from sdm_engine.report.figure_files import screen_bytes
from sdm_engine.report.forecast_pictures import class_keys
from sdm_engine.report.sentences import Rows


class Panels(list[Any]):
    """Several axes of one figure."""

    @property
    def figure(self) -> Any:
        return self[0].figure

    def _repr_png_(self) -> bytes:
        return screen_bytes(self.figure)


def check_kind(kind: str, kinds: Sequence[str], subject: str) -> None:
    if kind not in kinds:
        raise InputError(f"{subject} has no figure {kind!r}; choose one of {listing(kinds)}.")


def axes_for(ax: Any, width: float = 6, height: float = 4) -> Any:
    """The user's axes, or those of a new figure of this size in inches."""
    from matplotlib.axes import Axes

    if ax is None:
        figure, ax = new_plot(width, height)
        # A notebook shows by itself only the figures of pyplot.
        ax._repr_png_ = partial(screen_bytes, figure)
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}; give one matplotlib Axes, or leave it out.")
    return ax


def plot_responses(responses: Sequence[Response], model: Model, ax: Any, variable: str) -> Any:
    """One `variable`'s curves on one axes, or every variable's on as many."""
    if variable:
        known = [item.variable.name for item in responses]
        responses = [responses[names.require(variable, known, "the model's variables")]]
    if ax is None and not variable:
        return Panels(figures.response_picture(responses, model).figure.axes)
    several = isinstance(ax, list | tuple | np.ndarray)
    given = np.ravel(np.array(ax, object)).tolist() if several else [ax]
    if len(given) < len(responses):
        raise InputError(
            f"There are {len(responses)} variables and {len(given)} axes; give axes for each, or "
            f"choose one, as in variable={responses[0].variable.name!r}."
        )
    panels = Panels(tidy(axes_for(item, 4.5, 3.2)) for item in given[: len(responses)])
    figures.draw_responses(panels, responses, model)
    panels[0].set_ylabel(literal(model.scale[0].upper() + model.scale[1:]), fontsize=9)
    if len(responses[0].scores) > 1:
        panels[0].legend(frameon=False, fontsize=7)
    return panels if several else panels[0]


def plot_change(row: Mapping[str, Any], change: Thumbnail, ax: Any) -> Any:
    axes = axes_for(ax, 7, 4.5)
    draw_change(axes, row, change)
    keys = class_keys(tuple(item for item in CHANGE_CLASSES if (change.values == item.code).any()))
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=7)
    return axes


def plot_losses(rows: Rows, ax: Any) -> Any:
    axes = axes_for(ax, 6, 0.9 + 0.3 * len(rows))
    draw_losses(axes, rows)
    axes.set_xlabel("Today's range lost, with its 80% interval", fontsize=9)
    return axes
