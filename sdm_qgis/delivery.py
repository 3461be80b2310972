"""Handing over a run's layers: named, grouped and styled, with all of that kept in their files."""

import os
import re
from collections import Counter
from collections.abc import Callable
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

from . import periods, styles
from .descriptions import Description
from .marks import Marks
from .model_link import link_model
from .translation import tr

Dress = Callable[[QgsMapLayer], None]

# Within a group, higher keys go on top.
_FEATURES, _MAPS, _TABLES = 3000, 2000, 1000

# QGIS does not keep these alive, and each serves one layer.
_post_processors: dict[str, "_OnLoad"] = {}


def _is_foreign(path: str) -> bool:
    """Quarto's documents end in .qmd too, and Qt's in .qml."""
    try:
        with open(path, "rb") as file:
            start = file.read(1000)
    except OSError:
        return False
    return bool(start) and not re.match(rb"\W*(xml[^>]*>\W*)?(DOCTYPE )?qgis\b", start)


class _OnLoad(QgsProcessingLayerPostProcessorInterface):
    """Processing ignores the style that is stored with an output."""

    def __init__(self, dress: Dress, name: str, in_view: bool) -> None:
        super().__init__()
        self._dress, self._name, self._in_view = dress, name, in_view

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
        if node := project.layerTreeRoot().findLayer(layer):
            node.setExpanded(self._in_view)


class Delivery:
    """The layers of one run. The first map is on top of the others, and has its legend open."""

    def __init__(self, context: QgsProcessingContext, progress: Progress, model: str) -> None:
        self._model = model
        self._context, self._progress, self._loaded = context, progress, Counter[int]()
        # PyQt hears late that a layer on a worker thread is gone, and would then disown the next
        # layer's provider if that got the same address.
        self._opened: list[QgsMapLayer] = []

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
            if self._model:
                link_model(layer, self._model)
            if first.tags.get(tags.KIND) == tags.DISPERSAL:
                periods.show_bands_from(layer, [round(float(band.name)) for band in bands])
            elif years:
                periods.show_during(layer, years)

        layer = QgsRasterLayer(path, about.name, "gdal", QgsRasterLayer.LayerOptions(False))
        self._opened.append(layer)
        dress(layer)
        self._save(layer, path)
        self._on_load(path, about, dress, _MAPS)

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
            options = QgsVectorLayer.LayerOptions(False)
            source = identifier
            if source.lower().endswith(".gpkg"):  # its metadata is stored under the table's name
                source += f"|layername={Path(source).stem}"
            layer = QgsVectorLayer(source, about.name, "ogr", options)
            self._opened.append(layer)
            if layer.isValid():
                dress(layer)
                self._save(layer, identifier)
        is_table = identifier.lower().endswith(".csv") if layer is None else not layer.isSpatial()
        self._on_load(identifier, about, dress, _TABLES if is_table else _FEATURES)

    def _titled(self, identifier: str, about: Description) -> Description:
        """A name that a model or a script gave to the output replaces its kind."""
        if not self._context.willLoadLayerOnCompletion(identifier):
            return about
        return replace(about, kind=tr(self._details(identifier).name) or about.kind)

    def _details(self, identifier: str) -> QgsProcessingContext.LayerDetails:
        return self._context.layerToLoadOnCompletionDetails(identifier)

    def _on_load(self, identifier: str, about: Description, dress: Dress, level: int) -> None:
        if self._context.willLoadLayerOnCompletion(identifier):
            details, place = self._details(identifier), self._loaded[level]
            self._loaded[level] += 1
            details.name, details.forceName, details.layerSortKey = about.name, True, level - place
            details.groupName = details.groupName or about.species or tr("Species distribution")
            _post_processors[identifier] = _OnLoad(dress, about.name, level != _MAPS or not place)
            details.setPostProcessor(_post_processors[identifier])

    def _save(self, layer: QgsMapLayer, path: str) -> None:
        """The style goes beside even a GeoPackage, in which it would be a second layer."""
        stem, suffix = os.path.splitext(path)
        savers = {".qml": layer.saveNamedStyle, ".qmd": layer.saveNamedMetadata}
        # A map of the same name keeps the files beside it.
        if not isinstance(layer, QgsRasterLayer) and (
            not layer.isSpatial() or os.path.exists(f"{stem}.tif")
        ):
            savers = {}
        for end in [end for end in savers if _is_foreign(stem + end)]:
            del savers[end]
            self._progress.warn(f"{stem}{end} is not a file of QGIS's, so it is left as it is.")
        try:
            with Outputs() as outputs:
                done = []
                if suffix.lower() == ".gpkg":
                    savers.pop(".qmd", None)
                    done.append(layer.saveDefaultMetadata())
                done += [save(str(outputs.stage(stem + end))) for end, save in savers.items()]
                if failures := [message for message, saved in done if not saved]:
                    outputs.check_room()
                    raise OutputError(failures[0])
        except OutputError as error:
            self._progress.warn(f"{path} is written, but not its style or metadata: {error}")
