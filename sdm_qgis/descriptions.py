"""An output layer's name, and the metadata that QGIS shows for it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

from qgis.core import (
    QgsLayerMetadata,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
)

from sdm_engine import Labels, __version__, label_of, with_name
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band

from . import periods
from .translation import tr

_MOST_LISTED = 40


@dataclass(frozen=True)
class Description:
    """The facts from which a layer's name and metadata are made.

    `kind` is such as 'Suitability', and `history` says how the layer was made.
    """

    kind: str
    meaning: str
    history: Sequence[str]
    species: str = ""
    climate: Labels = field(default_factory=Labels)
    bands: Sequence[Band] = ()

    @property
    def name(self) -> str:
        """The layer's name, with the kind first because the Layers panel cuts long names short."""
        gcm, emissions, period = astuple(self.climate)
        parts = [part for part in (period, gcm, emissions) if part not in self.kind]
        name = " ".join([self.kind, *parts])
        return name if self.species in name else f"{name} – {self.species}"

    @property
    def heading(self) -> str:
        """The first line of a map's legend. It names the first band, which is the one shown."""
        if not self.bands:
            return ""
        name, kind = self.bands[0].name, self.bands[0].tags.get(tags.KIND)
        if kind == tags.VARIABLES and (words := label_of(name)) != name:
            return with_name(name, {name: words})
        says_all = len(self.bands) == 1 and kind != tags.VARIABLES
        # The temporal controller steps through the bands of a spreading range.
        if says_all or kind == tags.DISPERSAL or name.casefold() in self.kind.casefold().split():
            return self.kind
        return f"{self.kind}: {name}"

    def metadata(self, layer: QgsMapLayer) -> QgsLayerMetadata:
        metadata = QgsLayerMetadata()
        metadata.setTitle(self.name)
        metadata.setType("dataset")
        metadata.setAbstract("\n".join(filter(None, (self.meaning, *self._facts()))))
        metadata.setHistory(list(self.history))
        metadata.setCrs(layer.crs())
        subjects = {"species": self.species, **vars(self.climate)}
        metadata.setKeywords({key: [text] for key, text in subjects.items() if text})
        if years := periods.years_of(self.climate.period):
            extent = metadata.extent()
            extent.setTemporalExtents([periods.time_range(years)])
            metadata.setExtent(extent)
        return metadata

    def _facts(self) -> Iterator[str]:
        band_tags = self.bands[0].tags if len(self.bands) == 1 else {}
        if tags.SCALE in band_tags:
            yield tr("Units: {}.").format(band_tags[tags.SCALE])
        for key, text in (
            (tags.THRESHOLD, tr("Threshold: {}.")),
            (tags.AUC, tr("Held-out AUC: {}.")),
            (tags.TSS, tr("Held-out TSS: {}.")),
        ):
            if (value := tags.number(band_tags, key)) is not None:
                yield text.format(f"{value:.4g}")
        if self.bands:
            names = [f"{b.name} ({b.units})" if b.units else b.name for b in self.bands]
            yield tr("Bands: {}.").format(_listed(names))


def history_of(
    tool: QgsProcessingAlgorithm, values: dict[str, Any], context: QgsProcessingContext
) -> list[str]:
    """The tool, its inputs and each setting that is not the default.

    Inputs go by name alone, because a path or a database's address is not for passing on.
    """
    heading = tr("Made by '{}' ({}), Species distribution {}.")
    lines = [heading.format(tool.displayName(), tool.id(), __version__)]
    for name, value in values.items():
        parameter = tool.parameterDefinition(name)
        if parameter is None or parameter.isDestination():
            continue
        if parameter.type() in ("multilayer", "raster", "source", "file"):
            items = value if isinstance(value, list) else [value]
            lines.append(f"{name} = {_listed([_input_name(item, context) for item in items])}")
        elif parameter.type() == "crs":
            lines.append(f"{name} = {tool.parameterAsCrs(values, name, context).authid()}")
        elif value != parameter.defaultValue():
            texts = tool.parameterAsStrings(values, name, context)
            lines.append(f"{name} = {_listed(texts)}")
    return lines


def _input_name(value: Any, context: QgsProcessingContext) -> str:
    source = getattr(value, "sink", None) or value
    source = source if isinstance(source, QgsMapLayer) else getattr(source, "source", source)
    if hasattr(source, "valueAsString"):
        source = source.valueAsString(context.expressionContext())[0]
    if isinstance(source, str):
        path = source.partition("|")[0]
        if os.path.exists(path):
            return os.path.basename(os.path.normpath(path))
        project = context.project()
        source = context.getMapLayer(source) or (project and project.mapLayer(source))
    return source.name() if isinstance(source, QgsMapLayer) else tr("a layer")


def _listed(texts: Sequence[str]) -> str:
    return ", ".join(texts[:_MOST_LISTED]) + (", …" if len(texts) > _MOST_LISTED else "")
