"""The panel's run of every species in the records, as a study."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer

from sdm_engine import InputError, InputSummary, create_study
from sdm_engine.base.errors import listing

from ..rasters import crs_text
from ..translation import tr
from ..vectors import is_text_file, path_of
from .plan import STUDY, STUDY_RESULTS, Choices, Step, layers_unlike_files, project_layer
from .shapes import save_as_text


def _check(choices: Choices) -> None:
    """Refuse what a study would not heed."""
    if choices.report_area or choices.horizon_start or choices.horizon_year or choices.polygons:
        raise InputError(
            tr("A run of all species has no report area, years of loss or polygons; unset them.")
        )
    if choices.settings:
        raise InputError(tr("A run of all species takes none of the More settings; reset them."))
    rasters = replace(choices, records="", target_group="", region="")
    if unlike := layers_unlike_files(rasters):
        text = tr(
            "A run of all species reads only files, and these layers differ from theirs or have "
            "none: {names}. Export them, and choose the exported files."
        )
        raise InputError(text.format(names=listing(unlike)))


def study_step(choices: Choices, inputs: InputSummary, folder: Path) -> Step:
    """Make the folder, write the study file in it, and give the step that runs that."""
    _check(choices)
    folder.mkdir(parents=True)
    keys: dict[str, Any] = choices.for_reading() | _text_files(choices, folder)
    records = keys.pop("occurrences")
    keys |= {
        "categorical": ",".join(choices.used_classes),
        "static": ",".join(inputs.static),
        "reach": "anywhere" if choices.anywhere else "",
        "richness": True,
    }
    if choices.unused:
        keys["predictor_sets"] = {"chosen": list(inputs.training.sample.names)}
    if choices.threshold:
        keys |= {"thresholds": ["fixed"], "value": choices.threshold}
    files = records, list(map(_file, choices.layers)), choices.futures
    values = {"STUDY": str(create_study(folder / STUDY, *files, keys=keys))}
    values["OUTPUT"] = str(folder / STUDY_RESULTS)
    return Step(tr("Modelling every species"), "sdm:runstudy", values)


def _text_files(choices: Choices, folder: Path) -> dict[str, str]:
    """Copy vector layers into the folder as text, since a study reads its files without QGIS."""
    given = {
        "occurrences": choices.records,
        "target_group": choices.target_group,
        "study_area": choices.region,
    }
    keys, degrees = dict(given), QgsCoordinateReferenceSystem("EPSG:4326")
    crs = QgsCoordinateReferenceSystem(choices.crs) if choices.crs else degrees
    for name, value in given.items():
        if not value or is_text_file(value):
            continue
        layer = project_layer(value) or QgsVectorLayer(value)
        is_area = layer.geometryType() == Qgis.GeometryType.Polygon
        if is_area and name != "study_area":
            raise InputError(tr("A run of all species takes points or a table, and no polygons."))
        if name == "occurrences" and layer.isSpatial():
            crs = layer.crs() if layer.crs().isValid() else crs
            keys |= {"x_field": "X", "y_field": "Y", "crs": crs_text(crs) or ""}
        keys[name] = str(path := folder / f"{name}.{'geojson' if is_area else 'csv'}")
        save_as_text(layer, degrees if is_area else crs, path)
    return keys


def _file(value: str) -> str:
    return path_of(QgsProject.instance().mapLayer(value)) or value
