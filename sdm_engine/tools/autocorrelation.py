"""Whether a model's residuals, or any values at points, are alike at nearby places."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option, threads_option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.data import geodesy
from sdm_engine.data.delimited import TableLike, as_table, write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.places import Places
from sdm_engine.data.rows import frame_of_table
from sdm_engine.data.sample import Dropped
from sdm_engine.evaluation.moran import (
    MOST_CLASSES,
    SpatialStructure,
    check_points,
    spatial_structure,
)
from sdm_engine.evaluation.residuals import KINDS, residuals_of
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.predictors.spatial_terms import SpatialTerms
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import require_points
from sdm_engine.raster.inputs import paths_of
from sdm_engine.report.autocorrelation import class_columns, verdict, write_autocorrelation_report
from sdm_engine.tools.folds import folds

if TYPE_CHECKING:
    import pandas as pd

PLACE_FIELDS = "x_field", "y_field", "crs"


@dataclass(frozen=True)
class Lags(Options):
    scores: str = option(
        "held_out",
        "Scores of the model",
        "held_out: from fits that did not see the row; fitted: from the final model, which "
        "understates the residuals of a flexible algorithm.",
        choices=("held_out", "fitted"),
    )
    residual: str = option(
        "response",
        "Kind of residual",
        "response: observed minus expected; pearson and deviance: scaled for presences and counts, "
        "whose variance follows their mean.",
        choices=KINDS,
        advanced=True,
    )
    classes: int = option(12, "Distance classes", "All of one width.", low=1, high=MOST_CLASSES)
    reach_km: float = option(
        0.0,
        "Greatest distance (km)",
        "Of the classes. 0 is half the distance across the points.",
        low=0,
        high=40_000,
    )
    edges_km: str = option(
        "",
        "Edges of the classes (km), instead",
        "Rising, and separated by commas, such as: 0, 50, 100, 200, 400.",
        advanced=True,
    )
    threads: int = threads_option()

    def edges(self, places: Places) -> Floats:
        if not self.edges_km.strip():
            return np.linspace(0, self.reach_km or places.span_km / 2, self.classes + 1)
        try:
            edges = np.array(names.split_list(self.edges_km), np.float64)
        except ValueError:
            edges = np.empty(0)
        counted = 2 <= len(edges) <= MOST_CLASSES + 1 and np.isfinite(edges).all()
        if not (counted and edges[0] >= 0 and (np.diff(edges) > 0).all()):
            raise InputError(
                f"The edges of the classes are '{self.edges_km[:60]}'; give 2 to "
                f"{MOST_CLASSES + 1} rising distances, such as 0, 50, 100."
            )
        return edges


@dataclass(frozen=True, eq=False)
class Autocorrelation:
    """`rows` has a row for each of the `points` that were used; the last column was tested."""

    structure: SpatialStructure
    rows: "pd.DataFrame"
    points: Points

    __repr__ = short_repr

    @property
    def classes(self) -> "pd.DataFrame":
        return frame_of_table(class_columns(self.structure))


@takes(Lags, Fields)
def autocorrelation(
    model: ModelLike | None = None,
    table: TableLike | None = None,
    *,
    field: str = "",
    output: PathLike | None = None,
    residuals: PathLike | None = None,
    report: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Autocorrelation:
    """Moran's I, a correlogram and a semivariogram, of a model's residuals or a table's `field`.

    `output` gets the distance classes and `residuals` the points, both as CSV.
    """
    options = Lags.among(settings)
    if (model is None) == (table is None) or (table is None) == bool(field):
        raise InputError("Give either a model, or points with the field to test.")
    with Outputs(paths_of(model, table)) as outputs:
        classes_path, rows_path, report_path = outputs.stage_optional(output, residuals, report)
        if model is not None:
            fitted = as_model(model)
            rows, points = _residual_rows(fitted, options)
            subject, notes = f"{options.scores.replace('_', '-')} residuals", _cautions(fitted)
        elif table is not None:
            source = as_table(table)
            rows = {"row": source.rows, "value": source.numbers(source.position(field))}
            points = require_points(source, Fields.among(settings))
            subject, notes = f"values of {field}", []
        rows, points = _usable(rows, points, notes)
        places, values = Places.of(points), [*rows.values()][-1]
        check_points(places, values)
        edges, step = options.edges(places), progress.part(0, 0.95)
        structure = spatial_structure(places, values, edges, step, options.threads)
        progress.log(verdict(structure, subject))
        for note in notes:
            progress.warn(note)
        if classes_path:
            write_table(classes_path, class_columns(structure))
        if rows_path:
            located = rows | {"x": points.x, "y": points.y}
            write_table(rows_path, {name: column.tolist() for name, column in located.items()})
        if report_path:
            write_autocorrelation_report(report_path, structure, subject, points, values, notes)
        progress.update(1)
    return Autocorrelation(structure, frame_of_table(rows), points)


def _residual_rows(model: Model, options: Lags) -> tuple[dict[str, np.ndarray], Points]:
    if not len(model.sample) or model.sample.points is None:
        raise InputError(
            "The model was not fitted to records with coordinates; choose one that was."
        )
    columns = {name: column.to_numpy() for name, column in folds(model)[0].items()}
    sample = model.sample
    expected = columns[options.scores].astype(np.float64)
    if np.isnan(expected).all():
        raise InputError("The model has no held-out scores; use the scores 'fitted'.")
    rows = {name: columns[name] for name in ("row", "response", "fold")}
    errors = residuals_of(sample.response, expected, sample.response_type, options.residual)
    return rows | {"expected": expected, "residual": errors}, model.sample.points


def _cautions(model: Model) -> list[str]:
    notes, terms = [], SpatialTerms.among(model.settings)
    if model.sample.background:
        notes.append(
            "Background points are not absences, so these residuals also show where the records "
            "cluster, whether the species or the collectors caused it."
        )
    if terms.spatial_terms != "none" and not terms.keep_spatial_terms:
        notes.append(
            "The model's spatial terms are held constant in its scores, so these residuals still "
            "hold what the terms absorbed. The model's report gives Moran's I with the terms."
        )
    return notes


def _usable(
    rows: dict[str, np.ndarray], points: Points, notes: list[str]
) -> tuple[dict[str, np.ndarray], Points]:
    """The rows with a value and a possible location. Adds what was left out to the notes."""
    located, valued = Places.of(points).known, np.isfinite([*rows.values()][-1])
    if geodesy.in_degrees(points.crs):
        located &= np.abs(points.y) <= 90
    for reason, lost in (("no possible location", ~located), ("no value", located & ~valued)):
        if lost.any():
            notes.append(str(Dropped.rows("points", reason, rows["row"][lost])))
    if points.crs is None:
        notes.append("The points have no CRS, so their coordinates are taken to be metres.")
    kept = located & valued
    return {name: column[kept] for name, column in rows.items()}, points.take(kept)
