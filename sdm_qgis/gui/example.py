"""Putting the example on the map and into the form."""

from pathlib import Path
from typing import Any

from qgis.core import QgsExpression, QgsMarkerSymbol, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QUrl

from ..translation import tr
from .form import Form

_AS_POINTS = "?type=csv&xField=longitude&yField=latitude&crs=EPSG:4326"


def show_example(files: dict[str, Any], form: Form, iface: Any) -> None:
    """`files` are the results of `sdm:createexample`."""
    project, species = QgsProject.instance(), files["FIRST_SPECIES"]
    if not any(layer.source() == files["CLIMATE"] for layer in project.mapLayers().values()):
        climate = QgsRasterLayer(files["CLIMATE"], tr("Example climate"))
        address = bytes(QUrl.fromLocalFile(files["OCCURRENCES"]).toEncoded()).decode()
        name = tr("Records of {species}").format(species=species)
        points = QgsVectorLayer(address + _AS_POINTS, name, "delimitedtext")
        points.setSubsetString(QgsExpression.createFieldEqualityExpression("species", species))
        dot = {"color": "black", "outline_color": "white", "size": "1.5"}
        points.renderer().setSymbol(QgsMarkerSymbol.createSimple(dot))
        project.addMapLayers([climate, points], False)
        for layer in (climate, points):
            project.layerTreeRoot().insertLayer(0, layer)
        canvas = iface.mapCanvas()
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(climate, climate.extent()))
        canvas.refresh()
    form.records.set_value(files["OCCURRENCES"])
    form.species.addItem(species, species)
    form.target_group.set_value("")
    form.layers.set_values([files["CLIMATE"]])
    form.futures.setFilePath(str(Path(files["FUTURES"][0]).parent))
