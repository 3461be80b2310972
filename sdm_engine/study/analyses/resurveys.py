"""Forecasts against the change that a resurvey found, across species."""

from sdm_engine.report import study_figures as draw
from sdm_engine.report.page import Text
from sdm_engine.study.analyses.tables import AnalysisOutput, ResultTable, StudyTables, present

_SCORES = "skill", "skill_low", "skill_high", "brier", "brier_no_change", "auc", "auc_no_change"
_CHANGES = "predicted_change", "observed_change"


def observed_change(tables: StudyTables) -> AnalysisOutput:
    frame = tables.table("resurveys", "forecast", *_SCORES[:3], _CHANGES[0])
    columns = present(frame, (*_SCORES, *_CHANGES))
    frame = frame.groupby(["forecast", "species"], as_index=False, sort=False)[columns].mean()
    for forecast, rows in frame.groupby("forecast", sort=False):
        better, worse = (rows["skill_low"] > 0).sum(), (rows["skill_high"] < 0).sum()
        text = (
            f"The forecast by {forecast} is better than no change for {better} of {len(rows)} "
            f"species, and worse for {worse}."
        )
        changes = rows.reindex(columns=_CHANGES).dropna()
        if len(changes) > 2 and changes.nunique().min() > 1:
            r = changes.corr("spearman").iloc[0, 1]
            text += f" Predicted and observed change in range have a rank correlation of {r:.2f}."
        yield Text(text, "verdict")
    yield ResultTable(
        "skill_over_no_change",
        "Skill over a forecast of no change, as means over any other decisions",
        frame,
    )
    if _CHANGES[1] in frame:
        yield ResultTable(
            "predicted_and_observed_change",
            "Each species' change in range. On the line, the forecast is right.",
            frame.rename(columns={"forecast": "panel"})[["panel", "species", *_CHANGES]].dropna(),
            draw.change_points,
        )
