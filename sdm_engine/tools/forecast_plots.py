"""A forecast's figures on matplotlib axes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.projection.forecast_maps import map_file
from sdm_engine.raster.thumbnails import thumbnail
from sdm_engine.report.brief_text import hardest
from sdm_engine.report.drawing import literal
from sdm_engine.report.forecast_pictures import around_ranges
from sdm_engine.report.on_axes import check_kind, plot_change, plot_losses
from sdm_engine.report.sentences import Rows
from sdm_engine.tools.range_change import CHANGE


def plot_forecast(
    periods: Rows, scenarios: Rows, maps: Sequence[Path], kind: str, ax: Any, scenario: str
) -> Any:
    check_kind(kind, ("change", "loss"), "A forecast")
    if kind == "loss":
        return plot_losses(periods, ax)
    rows = [*periods, *scenarios]
    known = [row["scenario"] for row in rows]
    row = rows[names.require(scenario, known, "the forecast")] if scenario else hardest(periods)
    file = map_file(CHANGE, row["scenario"])
    path = next((path for path in maps if path.as_posix().endswith(file)), Path(file))
    if not path.is_file():
        raise InputError(f"The map {path} is gone; run the forecast again.")
    axes = plot_change(row, thumbnail(path, around_ranges([thumbnail(path)])), ax)
    if row.get("gcm"):
        axes.set_title(f"{axes.get_title()}, {literal(row['gcm'])}", fontsize=9, pad=3)
    return axes
