"""The tool runs that make up the common job, and the commands that do the same."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsApplication,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
)

from sdm_engine.base.outputs import safe_names

from ..translation import tr

MODEL, REPORT, PRESENT = "model.sdmz", "model.html", "suitability.tif"
FORECAST, FORECAST_REPORT = "forecast", "forecast.html"
BASELINE = f"{FORECAST}/suitability/baseline.tif"


@dataclass(frozen=True)
class Choices:
    """Records and layers are paths, or the ids of layers in the project."""

    records: str
    species: str
    target_group: str
    layers: tuple[str, ...]
    classes: tuple[str, ...]
    futures: str
    crs: str = ""

    def for_fit(self) -> dict[str, Any]:
        return _given(
            OCCURRENCES=self.records,
            CRS=self.crs,
            SPECIES=self.species,
            PREDICTORS=list(self.layers),
            CATEGORICAL=",".join(self.classes),
            TARGET_GROUP=self.target_group,
        )


class Step(NamedTuple):
    """`share` is roughly its part of the time, and `shown` names an output to open."""

    title: str
    tool: str
    values: dict[str, Any]
    share: float = 1.0
    shown: str = ""


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def new_folder(parent: str, name: str) -> Path:
    """A path inside `parent` that does not exist yet."""
    first = Path(parent, safe_names([name])[0])
    paths = (first if n == 1 else first.with_name(f"{first.name}_{n}") for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def steps_of(choices: Choices, static: Sequence[str], folder: Path) -> list[Step]:
    """A forecast maps the present too, as its baseline."""
    model, layers = str(folder / MODEL), list(choices.layers)
    values = choices.for_fit() | {"OUTPUT": model, "REPORT": str(folder / REPORT)}
    fit = Step(tr("Fitting and testing"), "sdm:fitensemble", values, 3)
    if not choices.futures:
        values = {"MODEL": model, "PREDICTORS": layers, "OUTPUT": str(folder / PRESENT)}
        return [fit, Step(tr("Mapping the present"), "sdm:project", values, 1, "OUTPUT")]
    values = _given(
        MODEL=model,
        BASELINE=layers,
        **{"SCENARIO_TABLE" if os.path.isfile(choices.futures) else "SCENARIOS": choices.futures},
        STATIC=",".join(static),
        OUTPUT=str(folder / FORECAST),
        REPORT=str(folder / FORECAST_REPORT),
    )
    return [fit, Step(tr("Mapping the present and the futures"), "sdm:projectscenarios", values, 4)]


def commands_of(steps: Sequence[Step], folder: Path, windows: bool = os.name == "nt") -> str:
    """For the OSGeo4W Shell on Windows, and otherwise for sh."""
    quote, program = (_cmd_quoted if windows else shlex.quote), _program()
    lines = [
        ["mkdir", *([] if windows else ["-p"]), str(folder)],
        *([program, "run", step.tool, "--", *_pairs(step.values)] for step in steps),
    ]
    return "\n".join(" ".join(map(quote, words)) for words in lines)


def _pairs(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        for item in value if isinstance(value, list) else [value]:
            layer = QgsProject.instance().mapLayer(item)
            source = item if layer is None else QgsProcessingUtils.layerToStringIdentifier(layer)
            yield f"{name}={source}"


def _program() -> str:
    """OSGeo4W wraps the program in a batch file, and on macOS it is not on the path."""
    if root := os.environ.get("OSGEO4W_ROOT"):
        for path in glob.glob(os.path.join(glob.escape(root), "bin", "qgis_process*.bat")):
            return os.path.basename(path)
    here = QgsApplication.applicationDirPath()
    beside = shutil.which("qgis_process", path=os.pathsep.join([here, os.path.join(here, "bin")]))
    return "qgis_process" if shutil.which("qgis_process") else beside or "qgis_process"


def _cmd_quoted(word: str) -> str:
    """cmd expands % even inside quotes, and a program reads a backslash before one as an escape."""
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word
    parts = (re.sub(r'(\\+)(?="|$)', r"\1\1", part) for part in word.split("%"))
    return "^%".join('"' + part.replace('"', '""') + '"' if part else "" for part in parts)


def project_layer(value: str) -> QgsMapLayer | None:
    """Processing takes a path to mean the project's layer of that file, if there is one."""
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    return QgsProcessingUtils.mapLayerFromString(value, context, False)


def unrepeatable(choices: Choices) -> list[str]:
    """The names of the layers that differ from their files, which commands would not see."""
    values = choices.records, choices.target_group, *choices.layers
    layers = map(project_layer, dict.fromkeys(values))
    return [layer.name() for layer in layers if layer is not None and _differs(layer)]


def _differs(layer: QgsMapLayer) -> bool:
    provider = layer.dataProvider()
    if provider is None or layer.providerType() == "memory" or layer.crs() != provider.crs():
        return True
    if not isinstance(layer, QgsRasterLayer):
        return layer.isModified() or layer.fields().count() != provider.fields().count()
    return any(
        provider.userNoDataValues(band)
        or provider.sourceHasNoDataValue(band) != provider.useSourceNoDataValue(band)
        for band in range(1, layer.bandCount() + 1)
    )
