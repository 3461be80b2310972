"""The link from a map to the model that made it, which is kept in the map's style."""

import os
from pathlib import Path

from qgis.core import QgsMapLayer

_PROPERTY = "sdm/model"


def link_model(layer: QgsMapLayer, model: str) -> None:
    """Record the model's relative path, if it lies in the map's folder or in one above.

    The link then survives moving the folder, and tells whoever gets the map no folder's name.
    """
    folder = Path(layer.source()).resolve().parent
    path = Path(model).resolve()
    if folder.is_relative_to(path.parent):
        layer.setCustomProperty(_PROPERTY, Path(os.path.relpath(path, folder)).as_posix())


def linked_model(layer: QgsMapLayer) -> str | None:
    """Find the model that made a map, if it is still in its place."""
    relative = layer.customProperty(_PROPERTY, "")
    path = os.path.normpath(os.path.join(os.path.dirname(layer.source()), str(relative)))
    return path if relative and os.path.isfile(path) else None
