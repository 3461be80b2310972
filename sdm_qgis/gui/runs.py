"""A finished run, as a file in its folder, so that it moves and reopens with the project."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingUtils, QgsProject
from qgis.PyQt.QtCore import QIODevice, QSaveFile

from sdm_engine import Model

from ..translation import tr
from ..vectors import path_of
from .jobs import Job
from .more_settings import changed, in_words
from .plan import STUDY_RESULTS, Choices

FILE = "run.json"
_VERSION = 1
_INPUTS = "records", "target_group", "futures", "region", "report_area"
# A run's maps lie at most this many folders below it.
_DEPTH = 4


@dataclass(frozen=True)
class Run:
    """`settings` are those given in the fit tool's dialog, as text by their labels."""

    folder: Path
    name: str
    finished: str
    choices: Choices
    settings: dict[str, str]
    model: str
    report: str
    auc: float | None
    background: bool
    warnings: tuple[str, ...]

    def save(self) -> None:
        inputs = self.choices.layers + tuple(getattr(self.choices, key) for key in _INPUTS)
        inputs += self.model, self.report, *filter(_is_path, self.choices.settings.values())
        content = asdict(self) | {"version": _VERSION}
        content["places"] = {value: _places(value, self.folder) for value in inputs if value}
        del content["folder"]
        file = QSaveFile(str(self.folder / FILE))
        if file.open(QIODevice.OpenModeFlag.WriteOnly):
            file.write(json.dumps(content, indent=1).encode())
        if not file.commit():
            raise OSError(0, file.errorString())


def finished_run(finished: list[Job], folder: Path, choices: Choices, fitted: Model | None) -> Run:
    """The run of these jobs, of which the first is the fit, or else the study of all species."""
    fit, model = finished[0], "" if choices.all_species else finished[0].values["OUTPUT"]
    form_only = replace(choices, settings={}).for_fit()
    return Run(
        folder=folder,
        name=folder.name,
        finished=datetime.now(UTC).isoformat(),
        choices=choices,
        settings=in_words(changed(fit.values, form_only)) if model else {},
        model=model,
        report=fit.values.get("REPORT") or str(folder / STUDY_RESULTS / "report.html"),
        auc=fit.results.get("AUC"),
        background=fitted is not None and fitted.sample.background,
        warnings=tuple(text for job in finished for text in job.feedback.warnings),
    )


def _is_path(value: object) -> bool:
    return isinstance(value, str) and os.path.isabs(value)


def _places(value: str, folder: Path) -> list[str]:
    """Where to look for an input: from the run's folder, and then where it was."""
    layer = QgsProject.instance().mapLayer(value)
    source = value if layer is None else QgsProcessingUtils.layerToStringIdentifier(layer)
    with suppress(ValueError):  # on Windows, another drive has no relative path
        return [Path(os.path.relpath(source, folder)).as_posix(), source]
    return [source]


def _found(value: str, places: list[str], folder: Path) -> str:
    if not value or QgsProject.instance().mapLayer(value) is not None:
        return value
    near = os.path.normpath(folder / places[0])
    return near if os.path.exists(near.partition("|")[0]) else places[-1]


def read_run(folder: Path) -> Run:
    """Raises ValueError, with a message for the user, if the file cannot be used."""
    try:
        content = json.loads((folder / FILE).read_text(encoding="utf-8"))
        if content["version"] == _VERSION:
            return _run_of(content, folder)
        reason = tr("{path} is from a newer version; update the plugin.")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        reason = tr("{path} cannot be read. The maps and reports beside it still open.")
    raise ValueError(reason.format(path=folder / FILE))


def _run_of(content: dict[str, Any], folder: Path) -> Run:
    def found(value: str) -> str:
        return _found(value, content["places"].get(value, [value]), folder)

    given: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in content["choices"].items()
    }
    choices = Choices(**given)
    moved: dict[str, Any] = {key: found(given[key]) for key in _INPUTS}
    moved["settings"] = {k: found(v) if _is_path(v) else v for k, v in choices.settings.items()}
    choices = replace(choices, layers=tuple(map(found, choices.layers)), **moved)
    return Run(
        folder=folder,
        name=str(content["name"]),
        finished=str(content["finished"]),
        choices=choices,
        settings=dict(content["settings"]),
        model=found(content["model"]),
        report=found(content["report"]),
        auc=None if content["auc"] is None else float(content["auc"]),
        background=bool(content["background"]),
        warnings=tuple(map(str, content["warnings"])),
    )


def run_folders(saved_in: str) -> list[Path]:
    """The runs that the project has a map of, and those in the folder for results."""
    paths = {Path(path_of(layer)) for layer in QgsProject.instance().mapLayers().values()}
    folders = {up for path in paths if path.is_absolute() for up in path.parents[:_DEPTH]}
    if os.path.isabs(saved_in):
        folders |= {file.parent for file in Path(saved_in).glob(f"*/{FILE}")}
    return sorted(folder for folder in folders if os.path.isfile(folder / FILE))
