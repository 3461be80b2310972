"""The tool runs behind the panel's Run button, and the commands that do the same."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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
from ..vectors import world_map

MODEL = "model.sdmz"
REPORT = "model.html"
PRESENT = "suitability.tif"
FORECAST = "forecast"
FORECAST_REPORT = "forecast.html"
BRIEF = "brief.pdf"
POLYGONS = "range.geojson"
FIT_TOOL = "sdm:fitensemble"
STUDY = "study.toml"
STUDY_RESULTS = "results"
PRESENCES = "presences.gpkg"
BASELINE = f"{FORECAST}/suitability/baseline.tif"
COUNTRIES = f"{world_map()}|layername=countries"
COUNTRY_FIELD = "NAME"
# The choices that decide which rows a model is tested on.
TESTED_ON = "records", "species", "response_field", "target_group", "region", "left_out"


@dataclass(frozen=True)
class Choices:
    """The form's values. Records and layers are paths, or the ids of layers in the project.

    `settings` are the fit tool's values that the form has no field for.
    """

    records: str
    species: str
    target_group: str
    layers: tuple[str, ...]
    classes: tuple[str, ...]
    futures: str
    crs: str = ""
    response_field: str = ""
    species_field: str = ""
    ignored: tuple[str, ...] = ()
    allow_loss: bool = False
    unused: tuple[str, ...] = ()
    region: str = ""
    report_area: str = ""
    area_field: str = ""
    anywhere: bool = False
    threshold: float = 0.0
    horizon_start: int = 0
    horizon_year: int = 0
    polygons: bool = False
    all_species: bool = False
    left_out: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def used_classes(self) -> list[str]:
        return [name for name in self.classes if name not in self.unused]

    def for_reading(self) -> dict[str, Any]:
        """The engine's settings that say how to read the records."""
        return _without_empty(**self._reading())

    def _reading(self) -> dict[str, Any]:
        return {
            "crs": self.crs,
            "species": self.species,
            "response_field": self.response_field,
            "species_field": self.species_field,
            "ignored_fields": ",".join(self.ignored),
            "allow_loss": self.allow_loss,
            "left_out_places": "; ".join(self.left_out),
        }

    def for_fit(self) -> dict[str, Any]:
        return _without_empty(**self.fit_fields()) | self.settings

    def fit_fields(self) -> dict[str, Any]:
        """The fit tool's values that the form has a field for."""
        return dict(
            OCCURRENCES=self.records,
            **{name.upper(): value for name, value in self._reading().items()},
            PREDICTORS=list(self.layers),
            CATEGORICAL=",".join(self.used_classes),
            UNUSED_VARIABLES=",".join(self.unused),
            TARGET_GROUP=self.target_group,
            STUDY_AREA=self.region,
        )


class Step(NamedTuple):
    """One run of a tool. `weight` is roughly its part of the time."""

    title: str
    tool: str
    values: dict[str, Any]
    weight: float = 1.0
    output_to_open: str = ""


def _without_empty(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def new_folder(parent: str, name: str) -> Path:
    """A path inside `parent` that does not exist yet."""
    first = Path(parent, safe_names([name])[0])
    paths = (first if n == 1 else first.with_name(f"{first.name}_{n}") for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def steps_of(
    choices: Choices,
    static: Sequence[str],
    folder: Path,
    baseline: Sequence[str] = (),
    settings: dict[str, Any] | None = None,
) -> list[Step]:
    """List the runs: a fit, then a map of the present or a forecast, which includes one.

    `settings`, from the fit tool's dialog, replace the form's values for the fit.
    """
    values = dict(settings or choices.for_fit())
    for name, file in ("OUTPUT", MODEL), ("REPORT", REPORT):
        if not os.path.isabs(values.get(name) or ""):
            values[name] = str(folder / file)
    model = values["OUTPUT"]
    layers = list(values.get("PREDICTORS") or choices.layers)
    fit = Step(tr("Fitting and testing"), FIT_TOOL, values, weight=3)
    if not choices.futures:
        values = {"MODEL": model, "PREDICTORS": layers, "OUTPUT": str(folder / PRESENT)}
        return [
            fit,
            Step(tr("Mapping the present"), "sdm:project", values, output_to_open="OUTPUT"),
        ]
    values = _without_empty(
        MODEL=model,
        # The tool finds a present-day file among the futures for itself.
        BASELINE=[] if baseline else layers,
        **{"SCENARIO_TABLE" if os.path.isfile(choices.futures) else "SCENARIOS": choices.futures},
        STATIC=",".join(static),
        ZONES=choices.report_area,
        ZONE_FIELD=choices.area_field,
        REACH="anywhere" if choices.anywhere else "",
        THRESHOLD=choices.threshold,
        HORIZON_START=choices.horizon_start,
        HORIZON_YEAR=choices.horizon_year,
        OUTPUT=str(folder / FORECAST),
        REPORT=str(folder / FORECAST_REPORT),
        BRIEF=str(folder / BRIEF),
        PATCHES=str(folder / POLYGONS) if choices.polygons else "",
    )
    return [
        fit,
        Step(tr("Mapping the present and the futures"), "sdm:projectscenarios", values, weight=4),
    ]


def commands_of(steps: Sequence[Step], folder: Path, windows: bool = os.name == "nt") -> str:
    """Write the steps as commands, for the OSGeo4W Shell on Windows and otherwise for sh."""
    quote = _cmd_quoted if windows else shlex.quote
    program = _program()
    lines = [
        ["mkdir", *([] if windows else ["-p"]), str(folder)],
        *([program, "run", step.tool, "--", *_arguments(step.values)] for step in steps),
    ]
    return "\n".join(" ".join(map(quote, words)) for words in lines)


def _arguments(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        for item in value if isinstance(value, list) else [value]:
            item = "true" if item is True else str(item)
            layer = QgsProject.instance().mapLayer(item)
            source = item if layer is None else QgsProcessingUtils.layerToStringIdentifier(layer)
            yield f"{name}={source}"


def _program() -> str:
    """Find the command that starts qgis_process.

    OSGeo4W wraps the program in a batch file, and on macOS it is not on the path.
    """
    if root := os.environ.get("OSGEO4W_ROOT"):
        for path in glob.glob(os.path.join(glob.escape(root), "bin", "qgis_process*.bat")):
            return os.path.basename(path)
    folder = QgsApplication.applicationDirPath()
    bundled = shutil.which(
        "qgis_process", path=os.pathsep.join([folder, os.path.join(folder, "bin")])
    )
    return "qgis_process" if shutil.which("qgis_process") else bundled or "qgis_process"


def _cmd_quoted(word: str) -> str:
    """Quote a word for Windows' cmd.

    cmd expands % even inside quotes, and a program reads a backslash before one as an escape.
    """
    if re.fullmatch(r"[\w.:\\/-]+", word):
        return word
    parts = (re.sub(r'(\\+)(?="|$)', r"\1\1", part) for part in word.split("%"))
    return "^%".join('"' + part.replace('"', '""') + '"' if part else "" for part in parts)


def project_layer(value: str) -> QgsMapLayer | None:
    """Find the project's layer with this id or this file, as Processing does."""
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    return QgsProcessingUtils.mapLayerFromString(value, context, False)


def layers_unlike_files(choices: Choices) -> list[str]:
    """The names of the layers that differ from their files, which commands would not see."""
    tables = choices.records, choices.target_group, choices.region, choices.report_area
    layers = map(project_layer, dict.fromkeys((*tables, *choices.layers)))
    return [layer.name() for layer in layers if layer is not None and _differs_from_file(layer)]


def _differs_from_file(layer: QgsMapLayer) -> bool:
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
