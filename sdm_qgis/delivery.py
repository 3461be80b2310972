"""Handing over a run's layers: named, grouped and styled, with all of that kept in their files."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsVectorLayer,
)

from sdm_engine import Progress
from sdm_engine.raster import tags
from sdm_engine.raster.band import bands_of
from sdm_engine.tools.subject import climate_of

from . import periods, styles
from .descriptions import Description
from .marks import Marks
from .translation import tr

Dress = Callable[[QgsMapLayer], None]

# Within a group, higher keys go on top.
_POINTS, _POLYGONS, _MAPS, _TABLES = 3000, 2000, 1000, 0

# QGIS does not keep these alive, and each serves one layer.
_post_processors: dict[str, "_OnLoad"] = {}


class _OnLoad(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores the style that is stored with an output."""

    def __init__(self, dress: Dress, name: str) -> None:
        super().__init__()
        self._dress, self._name = dress, name

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self._dress(layer)
        layer.triggerRepaint()
        if not (project := layer.project()):
            return
        taken = {other.name() for other in project.mapLayers().values() if other is not layer}
        name, number = self._name, 1
        while name in taken:
            name = f"{self._name} ({(number := number + 1)})"
        layer.setName(name)


class Delivery:
    """The layers of one run. The first map is on top, and hides the others."""

    def __init__(self, context: QgsProcessingContext, progress: Progress) -> None:
        self._context, self._progress, self._maps = context, progress, 0

    def map(self, path: str, about: Description, years: periods.Years | None = None) -> None:
        """`years` stand in for a period that the map does not state."""
        bands = bands_of(path)
        first = bands[0]
        climate = (
            about.climate if first.tags.get(tags.KIND) == tags.VARIABLES else climate_of(first)
        )
        species = first.tags.get(tags.SPECIES, "")
        about = self._titled(path, replace(about, species=species, climate=climate, bands=bands))
        years = periods.years_of(climate.period) or years

        def dress(layer: QgsMapLayer) -> None:
            layer.setRenderer(styles.renderer(layer, bands))
            layer.setMetadata(about.metadata(layer))
            if first.tags.get(tags.KIND) == tags.DISPERSAL:
                periods.show_bands_from(layer, [round(float(band.name)) for band in bands])
            elif years:
                periods.show_during(layer, years)

        layer = QgsRasterLayer(path, about.name, "gdal", QgsRasterLayer.LayerOptions(False))
        dress(layer)
        self._save_beside(layer, path)
        self._maps += 1
        self._on_load(path, about, dress, max(_MAPS - self._maps, _TABLES + 1))

    def features(self, identifier: str, about: Description, marks: Marks) -> None:
        """A table, points or polygons, in a file or in memory."""
        about = self._titled(identifier, about)

        def dress(layer: QgsMapLayer) -> None:
            layer.setMetadata(about.metadata(layer))
            if layer.isSpatial():
                layer.setRenderer(marks(layer))

        layer = self._context.getMapLayer(identifier)
        if layer is not None:
            dress(layer)
        elif os.path.isfile(identifier) and not identifier.lower().endswith(".csv"):
            layer = QgsVectorLayer(
                identifier, about.name, "ogr", QgsVectorLayer.LayerOptions(False)
            )
            if layer.isValid():
                dress(layer)
                self._save_with_features(layer, identifier)
        kinds = {Qgis.GeometryType.Point: _POINTS, Qgis.GeometryType.Polygon: _POLYGONS}
        level = _TABLES if layer is None else kinds.get(layer.geometryType(), _TABLES)
        self._on_load(identifier, about, dress, level)

    def _titled(self, identifier: str, about: Description) -> Description:
        """A name that a model or a script gave to the output replaces its kind."""
        if not self._context.willLoadLayerOnCompletion(identifier):
            return about
        return replace(about, kind=self._details(identifier).name or about.kind)

    def _details(self, identifier: str) -> QgsProcessingContext.LayerDetails:
        return self._context.layerToLoadOnCompletionDetails(identifier)

    def _on_load(self, identifier: str, about: Description, dress: Dress, level: int) -> None:
        if self._context.willLoadLayerOnCompletion(identifier):
            details = self._details(identifier)
            details.name, details.forceName, details.layerSortKey = about.name, True, level
            details.groupName = details.groupName or about.species or tr("Species distribution")
            _post_processors[identifier] = _OnLoad(dress, about.name)
            details.setPostProcessor(_post_processors[identifier])

    def _save_with_features(self, layer: QgsVectorLayer, path: str) -> None:
        if path.lower().endswith(".gpkg"):
            if layer.isSpatial():
                save = getattr(layer, "saveStyleToDatabaseV2", layer.saveStyleToDatabase)
                save("default", "", True, "")
            layer.saveDefaultMetadata()
        elif layer.isSpatial() and not Path(path).with_suffix(".tif").exists():
            self._save_beside(layer, path)  # unless the style file is a map's

    def _save_beside(self, layer: QgsMapLayer, path: str) -> None:
        message, saved = layer.saveNamedStyle(os.path.splitext(path)[0] + ".qml")
        if not saved:
            self._progress.warn(f"{path} is written, but not its style: {message}")
