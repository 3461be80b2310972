"""The records and the region on the map before a run, and leaving a record out."""

import numpy as np
import pandas as pd
import pytest
import shapely
from panel_support import button, fill, said
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsPointXY,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import QCoreApplication, Qt, QUrl

import sdm_engine as sdm

OFF_THE_LAYERS = 100.0, -20.0


def drawn():
    """Each previewed layer's shape, by its name."""
    group = QgsProject.instance().layerTreeRoot().findGroup("Before the run")
    layers = [node.layer() for node in group.findLayers()] if group else []
    return {
        layer.name(): shapely.from_wkb(bytes(next(layer.getFeatures()).geometry().asWkb()))
        for layer in layers
        if layer.providerType() == "memory"
    }


def places(shape):
    return set(map(tuple, shapely.get_coordinates(shape).tolist()))


@pytest.fixture
def records(panel, example, tmp_path):
    table = pd.read_csv(example.occurrences).query("species == @example.species[0]")
    table = table[["longitude", "latitude"]].dropna().reset_index(drop=True)
    table.loc[len(table)] = OFF_THE_LAYERS
    table.to_csv(tmp_path / "records.csv", index=False)
    panel.parent().mapCanvas().setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    assert "kept" in fill(panel, tmp_path / "records.csv", [example.climate], "Lynx")
    QCoreApplication.processEvents()
    return table


def click(panel, lon, lat):
    canvas = panel.parent().mapCanvas()
    degrees, shown = (
        QgsCoordinateReferenceSystem("EPSG:4326"),
        canvas.mapSettings().destinationCrs(),
    )
    point = QgsCoordinateTransform(degrees, shown, QgsProject.instance()).transform(
        QgsPointXY(lon, lat)
    )
    canvas.mapTool().canvasClicked.emit(point, Qt.MouseButton.LeftButton)
    return said(panel)


def test_every_record_is_drawn_and_the_region_holds_the_background(panel, records):
    shapes = drawn()
    region = shapes.pop("Region")
    assert OFF_THE_LAYERS in places(shapes["Outside the layers"])
    assert set().union(*map(places, shapes.values())) == set(
        map(tuple, records.to_numpy().tolist())
    )
    sample = panel.guide.check.inputs.training.sample
    assert shapely.intersects_xy(region, sample.points.x, sample.points.y).mean() > 0.97
    assert not shapely.intersects_xy(region, *OFF_THE_LAYERS)
    for box in panel.guide.form.findChildren(QgsMapLayerComboBox):
        offered = {box.itemText(index) for index in range(box.count())}
        assert not offered & {"Region", "Presences kept", "Borders"}


def test_a_click_leaves_a_record_out_of_the_fit_and_another_brings_it_back(
    panel, records, tmp_path
):
    before = places(drawn()["Presences kept"])
    place = max(before)
    panel.guide.form.leave_out.click()
    assert "by hand" not in click(panel, -60, 0)
    assert "left out by hand" in click(panel, *place)
    assert places(drawn()["Left out by hand"]) == {place}
    assert "by hand" not in click(panel, *place) and places(drawn()["Presences kept"]) == before
    click(panel, *place)
    assert "LEFT_OUT_PLACES=" in panel.guide.commands()

    button(panel, "run").click()
    said(panel)
    assert not drawn() and not panel.guide.form.leave_out.isChecked()
    model = sdm.load_model(next(tmp_path.glob("*/Lynx/model.sdmz")))
    others = records[(records != place).any(axis=1)]
    by_hand = sdm.inspect_inputs(others, panel.guide.form.choices().layers).training.sample
    np.testing.assert_array_equal(model.sample.points.x, by_hand.points.x)
    panel.guide.summary.anchorClicked.emit(QUrl("sdm:keep"))
    assert "by hand" not in said(panel)


def test_a_saved_project_reopens_without_the_preview_but_with_what_was_put_in_it(records, tmp_path):
    project = QgsProject.instance()
    mine = project.addMapLayer(QgsVectorLayer(str(tmp_path / "records.csv"), "mine"), False)
    project.layerTreeRoot().findGroup("Before the run").addLayer(mine)
    project.write(str(tmp_path / "work.qgz"))
    project.read(str(tmp_path / "work.qgz"))
    assert [node.name() for node in project.layerTreeRoot().children()] == ["mine"]
    assert [layer.name() for layer in project.mapLayers().values()] == ["mine"]
