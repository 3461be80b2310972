"""The panel's run of every species in the records, as a study."""

from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsVectorLayer

from sdm_engine import InputError, InputSummary, create_study
from sdm_engine.base.errors import listing

from ..translation import tr
from ..vectors import path_of
from .plan import STUDY, STUDY_RESULTS, Choices, Step, layers_unlike_files


def _check(choices: Choices) -> None:
    """Refuse what a study would not heed."""
    if choices.report_area or choices.horizon_start or choices.horizon_year or choices.polygons:
        raise InputError(
            tr("A run of all species has no report area, years of loss or polygons; unset them.")
        )
    if choices.settings:
        raise InputError(tr("A run of all species takes none of the More settings; reset them."))
    layers = map(
        QgsProject.instance().mapLayer, (choices.records, choices.target_group, choices.region)
    )
    filtered = [x.name() for x in layers if isinstance(x, QgsVectorLayer) and x.subsetString()]
    if unlike := list(dict.fromkeys(layers_unlike_files(choices) + filtered)):
        text = tr(
            "A run of all species reads only files, and these layers differ from theirs or have "
            "none: {names}. Export them, and choose the exported files."
        )
        raise InputError(text.format(names=listing(unlike)))


def study_step(choices: Choices, inputs: InputSummary, folder: Path) -> Step:
    """Make the folder, write the study file in it, and give the step that runs that."""
    _check(choices)
    folder.mkdir(parents=True)
    keys: dict[str, Any] = choices.for_reading() | {
        "target_group": _file(choices.target_group),
        "study_area": _file(choices.region),
        "categorical": ",".join(choices.used_classes),
        "static": ",".join(inputs.static),
        "reach": "anywhere" if choices.anywhere else "",
        "richness": True,
    }
    if choices.unused:
        keys["predictor_sets"] = {"chosen": list(inputs.training.sample.names)}
    if choices.threshold:
        keys |= {"thresholds": ["fixed"], "value": choices.threshold}
    files = _file(choices.records), list(map(_file, choices.layers)), choices.futures
    values = {"STUDY": str(create_study(folder / STUDY, *files, keys=keys))}
    values["OUTPUT"] = str(folder / STUDY_RESULTS)
    return Step(tr("Modelling every species"), "sdm:runstudy", values)


def _file(value: str) -> str:
    return path_of(QgsProject.instance().mapLayer(value)) or value
