"""Naming, grouping and styling a run's output layers, and saving all of that in their files."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsVectorLayer,
)

from sdm_engine import OutputError, Progress
from sdm_engine.base.outputs import Outputs
from sdm_engine.raster import tags
from sdm_engine.raster.band import bands_of
from sdm_engine.scenarios.map_tags import climate_of

from . import layer_tree, periods, styles
from .descriptions import Description
from .model_link import link_model
from .symbols import MakeRenderer
from .translation import tr

ApplyStyle = Callable[[QgsMapLayer], None]

# Within a group, higher keys go on top.
_FEATURES, _MAPS, _TABLES = 3000, 2000, 1000

_OUTPUT = "sdm/output"

# QGIS does not keep these alive, and each serves one layer.
_post_processors: dict[str, "_StyleOnLoad"] = {}


def is_output(layer: QgsMapLayer) -> bool:
    """Whether one of our tools opened this layer."""
    return bool(layer.customProperty(_OUTPUT))


def _is_from_another_program(path: str) -> bool:
    """Whether a file exists and is not QGIS's. Quarto also uses .qmd, and Qt uses .qml."""
    try:
        with open(path, "rb") as file:
            start = file.read(1000)
    except OSError:
        return False
    return bool(start) and not re.match(rb"\W*(xml[^>]*>\W*)?(DOCTYPE )?qgis\b", start)


def _open_quietly(path: str, name: str) -> QgsRasterLayer:
    """Open a map to style it.

    QGIS first stretches it as a photograph, and GDAL complains of each constant or empty band.
    """
    from osgeo import gdal

    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        return QgsRasterLayer(path, name, "gdal", QgsRasterLayer.LayerOptions(False))
    finally:
        gdal.PopErrorHandler()


def follow_bands(layers: Iterable[QgsMapLayer]) -> None:
    """Keep the headings true of our maps in a project that is opened again."""
    for layer in layers:
        if isinstance(layer, QgsRasterLayer) and is_output(layer):
            layer_tree.follow_band(layer)


class _StyleOnLoad(QgsProcessingLayerPostProcessorInterface):
    """Styles and names a layer as it loads, because Processing ignores an output's stored style."""

    def __init__(self, apply_style: ApplyStyle, name: str, expanded: bool, heading: str) -> None:
        super().__init__()
        self._apply_style = apply_style
        self._name = name
        self._expanded = expanded
        self._heading = heading

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._apply_style(layer)
        layer.setCustomProperty(_OUTPUT, True)
        layer_tree.drop_stale_time_filter()
        layer.triggerRepaint()
        if not (project := layer.project()):
            return
        taken = {other.name() for other in project.mapLayers().values() if other is not layer}
        name = self._name
        number = 1
        while name in taken:
            name = f"{self._name} ({(number := number + 1)})"
        layer.setName(name)
        if node := project.layerTreeRoot().findLayer(layer):
            if self._heading:
                layer_tree.head_legend(node, self._heading)
                layer_tree.follow_band(layer)
            node.setExpanded(self._expanded)
            layer_tree.raise_group(node)


class OutputLayers:
    """The layers of one run. The first map is on top of the others, and has its legend open."""

    def __init__(self, context: QgsProcessingContext, progress: Progress, model: str) -> None:
        self._context = context
        self._progress = progress
        self._model = model
        self._loaded = Counter[int]()
        # PyQt hears late that a layer on a worker thread is gone, and would then disown the next
        # layer's provider if that got the same address.
        self._opened: list[QgsMapLayer] = []

    def add_map(
        self, path: str, description: Description, years: periods.Years | None = None
    ) -> None:
        """Describe and style a raster. `years` stand in for a period that it does not state."""
        bands = bands_of(path)
        first = bands[0]
        kind = first.tags.get(tags.KIND)
        climate = description.climate if kind == tags.VARIABLES else climate_of(first)
        species = first.tags.get(tags.SPECIES, "")
        description = self._with_requested_name(
            path, replace(description, species=species, climate=climate, bands=bands)
        )
        years = periods.years_of(climate.period) or years

        def apply_style(layer: QgsMapLayer) -> None:
            layer.setRenderer(styles.renderer(layer, bands))
            layer.setMetadata(description.metadata(layer))
            if self._model:
                link_model(layer, self._model)
            if kind == tags.DISPERSAL:
                periods.show_bands_from(layer, [round(float(band.name)) for band in bands])
            elif years:
                periods.show_during(layer, years)

        layer = _open_quietly(path, description.name)
        self._opened.append(layer)
        apply_style(layer)
        self._save(layer, path)
        self._style_on_load(path, description, apply_style, _MAPS)

    def add_features(
        self, identifier: str, description: Description, make_renderer: MakeRenderer
    ) -> None:
        """Describe and style a table, points or polygons, in a file or in memory."""
        description = self._with_requested_name(identifier, description)

        def apply_style(layer: QgsMapLayer) -> None:
            layer.setMetadata(description.metadata(layer))
            if layer.isSpatial():
                layer.setRenderer(make_renderer(layer))

        layer = self._context.getMapLayer(identifier)
        if layer is not None:
            apply_style(layer)
        elif os.path.isfile(identifier) and not identifier.lower().endswith(".csv"):
            options = QgsVectorLayer.LayerOptions(False)
            source = identifier
            if source.lower().endswith(".gpkg"):  # its metadata is stored under the table's name
                source += f"|layername={Path(source).stem}"
            layer = QgsVectorLayer(source, description.name, "ogr", options)
            self._opened.append(layer)
            if layer.isValid():
                apply_style(layer)
                self._save(layer, identifier)
        is_table = identifier.lower().endswith(".csv") if layer is None else not layer.isSpatial()
        self._style_on_load(
            identifier, description, apply_style, _TABLES if is_table else _FEATURES
        )

    def _with_requested_name(self, identifier: str, description: Description) -> Description:
        """Replace the output's kind with the name that a model or a script gave it, if any."""
        if not self._context.willLoadLayerOnCompletion(identifier):
            return description
        return replace(description, kind=tr(self._details(identifier).name) or description.kind)

    def _details(self, identifier: str) -> QgsProcessingContext.LayerDetails:
        return self._context.layerToLoadOnCompletionDetails(identifier)

    def _style_on_load(
        self, identifier: str, description: Description, apply_style: ApplyStyle, level: int
    ) -> None:
        if self._context.willLoadLayerOnCompletion(identifier):
            details = self._details(identifier)
            position = self._loaded[level]
            self._loaded[level] += 1
            details.name = description.name
            details.forceName = True
            details.layerSortKey = level - position
            details.groupName = (
                details.groupName or description.species or tr("Species distribution")
            )
            _post_processors[identifier] = _StyleOnLoad(
                apply_style, description.name, level != _MAPS or not position, description.heading
            )
            details.setPostProcessor(_post_processors[identifier])

    def _save(self, layer: QgsMapLayer, path: str) -> None:
        """Write the layer's style and metadata.

        The style goes beside even a GeoPackage, in which it would be a second layer.
        """
        stem, suffix = os.path.splitext(path)
        savers = {".qml": layer.saveNamedStyle, ".qmd": layer.saveNamedMetadata}
        # A map of the same name keeps the files beside it.
        if not isinstance(layer, QgsRasterLayer) and (
            not layer.isSpatial() or os.path.exists(f"{stem}.tif")
        ):
            savers = {}
        for extension in [key for key in savers if _is_from_another_program(stem + key)]:
            del savers[extension]
            self._progress.warn(
                f"{stem}{extension} is not a file of QGIS's, so it is left as it is."
            )
        try:
            with Outputs() as outputs:
                outcomes = []
                if suffix.lower() == ".gpkg":
                    savers.pop(".qmd", None)
                    outcomes.append(layer.saveDefaultMetadata())
                outcomes += [
                    save(str(outputs.stage(stem + extension))) for extension, save in savers.items()
                ]
                if failures := [message for message, saved in outcomes if not saved]:
                    outputs.check_room()
                    raise OutputError(failures[0])
        except OutputError as error:
            self._progress.warn(f"{path} is written, but not its style or metadata: {error}")
