"""One run of a tool: its parameters as the engine's types, and its outputs as QGIS layers."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterCrs,
    QgsProcessingParameterRasterDestination,
    QgsProcessingUtils,
    QgsVariantUtils,
)

from sdm_engine import Fields, InputError, Layer, Progress, load_model, locate
from sdm_engine.base.names import split_list
from sdm_engine.base.outputs import Outputs
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.raster import tags
from sdm_engine.raster.band import bands_of
from sdm_engine.scenarios.map_tags import subject_tags

from . import symbols
from .descriptions import Description, history_of
from .output_layers import OutputLayers
from .parameters import SettingsOwner, settings_of
from .periods import Years
from .rasters import crs_text, engine_layer
from .sinks import Sink
from .vectors import Source, read_source


class Call:
    """Reads one run's parameters, and collects its outputs."""

    def __init__(
        self,
        tool: QgsProcessingAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.tool = tool
        self.parameters = parameters
        self.context = context
        self.progress = Progress(
            feedback.pushInfo,
            feedback.pushWarning,
            lambda share: feedback.setProgress(100 * share),
            feedback.isCanceled,
        )
        self.outputs = Outputs()
        self.destinations: dict[str, str] = {}
        self._maps: list[tuple[str, str, str, Years | None]] = []
        self._points: list[tuple[str, str, symbols.MakeRenderer]] = []
        self._layers: list[Layer] = []

    def _get(self, method: str, name: str) -> Any:
        return getattr(self.tool, f"parameterAs{method}")(self.parameters, name, self.context)

    def is_set(self, name: str) -> bool:
        """Whether a parameter has a value. QGIS would read an unset number as 0."""
        value = self.parameters.get(name)
        if value is None or QgsVariantUtils.isNull(value):
            return False
        return value not in ("", []) if isinstance(value, str | list) else True

    def settings(self, owner: SettingsOwner) -> dict[str, Any]:
        """Read the settings that the user gave for a function or an algorithm.

        The rest are left out, and so keep the engine's defaults.
        """
        methods = {bool: "Boolean", int: "Int", float: "Double", str: "String"}
        values = {}
        for name, setting in settings_of(owner).items():
            definition = self.tool.parameterDefinition(name.upper())
            if definition is None or not self.is_set(name.upper()):
                continue
            if isinstance(definition, QgsProcessingParameterCrs):
                values[name] = self._crs(name.upper())
            else:
                values[name] = self._get(methods[type(setting.default)], name.upper())
        return values

    def _crs(self, name: str) -> str:
        value = self.parameters[name]
        crs = self._get("Crs", name)
        if isinstance(value, str) and not crs.isValid():
            raise InputError(f"'{value}' is not a CRS; give a code such as EPSG:4326.")
        return crs_text(crs) or ""

    def number(self, name: str) -> float | None:
        return self._get("Double", name) if self.is_set(name) else None

    def numbers(self, name: str) -> list[float]:
        """Read a typed list of numbers. With semicolons between them, commas mark decimals."""
        text = self.text(name)
        try:
            return [float(x) for x in split_list(text.replace(",", ".") if ";" in text else text)]
        except ValueError:
            raise InputError(f"Cannot read '{text}'; write numbers separated by commas.") from None

    def flag(self, name: str) -> bool:
        return self._get("Boolean", name)

    def files(self, name: str) -> list[str]:
        return [path for path in self._get("FileList", name) if path]

    def text(self, name: str) -> str:
        return self._get("String", name)

    def texts(self, name: str) -> list[str]:
        return self._get("Strings", name) if self.is_set(name) else []

    def choices(self, name: str) -> list[str]:
        return self._get("EnumStrings", name)

    def file(self, name: str) -> str:
        path = self._get("File", name)
        self.outputs.protect(path)
        return path

    def optional_file(self, name: str) -> str | None:
        return self.file(name) if self.is_set(name) else None

    def raster(self, name: str) -> Layer | None:
        return self.required_raster(name) if self.is_set(name) else None

    def required_raster(self, name: str) -> Layer:
        return self._layer(self._get("RasterLayer", name), self.parameters.get(name))

    def rasters(self, name: str) -> list[Layer]:
        layers = self._get("LayerList", name) if self.is_set(name) else []
        values = self.parameters.get(name)
        # QGIS drops what it cannot open from a list without a word.
        for value in values if isinstance(values, list) and len(layers) < len(values) else ():
            if isinstance(value, str):
                self._layer(QgsProcessingUtils.mapLayerFromString(value, self.context), value)
        return [self._layer(layer, name) for layer in layers]

    def _layer(self, layer: Any, value: object) -> Layer:
        if layer is None:
            raise InputError(f"Cannot open {value} as a raster; check that it exists.")
        converted = engine_layer(layer, self.progress)
        self.outputs.protect(converted.path)
        self._layers.append(converted)
        return converted

    def source(self, name: str) -> Source:
        source = read_source(self.tool, self.parameters, name, self.context, self.progress)
        self.outputs.protect(source.table.path)
        return source

    def table(self, name: str) -> Table | None:
        return self.source(name).table if self.is_set(name) else None

    def locate(self, table: Table) -> Points | None:
        """Find where a table's rows are, if it says so readably. Some tools need no coordinates."""
        try:
            return locate(table, Fields(**self.settings(Fields)))
        except InputError:
            return None

    def output(self, name: str) -> str | None:
        """The path of a file, folder or map that the engine writes; None if it is not wanted."""
        definition = self.tool.parameterDefinition(name)
        is_map = isinstance(definition, QgsProcessingParameterRasterDestination)
        path = self._get("OutputLayer" if is_map else "FileOutput", name)
        if path:
            self.destinations[name] = path
        return path or None

    def required_output(self, name: str) -> str:
        path = self.output(name)
        if path is None:
            raise InputError(f"{name} is not set; say where to write it.")
        return path

    def sink(self, name: str) -> Sink:
        """Get a table or layer to fill later. Ask early, so that a bad path is refused at once."""
        return Sink(self.tool, self.parameters, name, self.context, self.outputs, self.progress)

    def optional_sink(self, name: str) -> Sink | None:
        return self.sink(name) if self.is_set(name) else None

    def add_map(
        self,
        path: os.PathLike[str],
        kind: str,
        meaning: str = "",
        *,
        load: bool = False,
        group: str = "",
        years: Years | None = None,
    ) -> None:
        """Style a map that is not a parameter's destination, and with `load` open it too."""
        self._maps.append((os.fspath(path), kind, meaning, years))
        if load:
            self._load(os.fspath(path), kind, group)

    def open_points(
        self, source: str, kind: str, group: str, make_renderer: symbols.MakeRenderer
    ) -> None:
        """Open a layer that is not a parameter's destination."""
        self._load(source, kind, group)
        self._points.append((source, kind, make_renderer))

    def _load(self, source: str, kind: str, group: str) -> None:
        if self.context.project():
            details = QgsProcessingContext.LayerDetails(kind, self.context.project(), kind)
            details.groupName = group
            self.context.addLayerToLoadOnCompletion(source, details)

    def finish_layers(
        self, results: Mapping[str, Any], renderers: Mapping[str, symbols.MakeRenderer]
    ) -> None:
        """Name, group and style the layers, once their files are in place."""
        values = {name: value for name, value in self.parameters.items() if self.is_set(name)}
        history = history_of(self.tool, values, self.context)
        layers = OutputLayers(self.context, self.progress, self._model_path)
        for output in self.tool.destinationParameterDefinitions():
            name = output.name()
            description = Description(output.description(), output.help(), history)
            if output.type() == "rasterDestination" and name in self.destinations:
                layers.add_map(self.destinations[name], description)
            elif output.type() == "sink" and results.get(name):
                description = replace(description, species=self._species)
                layers.add_features(
                    results[name], description, renderers.get(name, symbols.records)
                )
        for path, kind, meaning, years in self._maps:
            layers.add_map(path, Description(kind, meaning, history), years)
        for source, kind, make_renderer in self._points:
            layers.add_features(source, Description(kind, "", history), make_renderer)

    @property
    def _model_path(self) -> str:
        has_model = self.is_set("MODEL") and self.tool.parameterDefinition("MODEL")
        return self._get("File", "MODEL") if has_model else ""

    @cached_property
    def _species(self) -> str:
        """The species that the run's tables are about. Maps have theirs in a tag."""
        if self.is_set("SPECIES") and self.tool.parameterDefinition("SPECIES"):
            return self.text("SPECIES")
        if self._model_path:
            return load_model(self._model_path).species
        if self.tool.parameterDefinition("PREDICTORS"):
            return ""
        return subject_tags([band for item in self._layers for band in bands_of(item)])[
            tags.SPECIES
        ]
