"""The panel and the explorer as a user works them, in real widgets with no screen."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from name_world import NAME, SYNONYM, services
from panel_support import add, button, fill, gui, said, until
from pyproj import Transformer
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, Qt, QUrl
from qgis.PyQt.QtWidgets import QAction, QDockWidget
from support import ROOT, read_raster, rewrite_raster, values_at

import sdm_engine as sdm


def test_the_form_leads_from_nothing_to_a_run(panel, example, tmp_path):
    form, run = panel.guide.form, button(panel, "run")
    form.records.set_value(str(example.occurrences))
    assert "add the layers" in said(panel)
    unnamed_classes = rewrite_raster(example.landcover, tmp_path / "landcover.tif")
    form.layers.add([str(example.climate), str(unnamed_classes)])
    assert "choose the species" in said(panel) and not run.isEnabled()
    form.species.setCurrentIndex(form.species.findData(example.species[1]))
    form.species.activated.emit(form.species.currentIndex())
    assert "of 300 kept" in said(panel) and "repeats within a cell" in said(panel)
    assert "mark it as classes" in said(panel) and run.isEnabled()
    form.classes.setItemCheckState(form.classes.findText("landcover"), Qt.CheckState.Checked)
    assert "landcover (classes)" in said(panel) and "mark it" not in said(panel)
    form.futures.setFilePath(str(example.folder / "nowhere"))
    assert "Problem: There is no folder or table" in said(panel) and not run.isEnabled()


def answer(box, text):
    box.setCurrentIndex(box.findText(text, Qt.MatchFlag.MatchStartsWith))
    box.activated.emit(box.currentIndex())


def test_doubtful_columns_are_asked_about_and_shown(panel, example, tmp_path):
    form, run = panel.guide.form, button(panel, "run")
    records = pd.read_csv(example.occurrences)[["longitude", "latitude"]][:200]
    records.assign(LynxLynx=[1, 0] * 100).to_csv(tmp_path / "plain.csv", index=False)
    assert "absences kept" in fill(panel, tmp_path / "plain.csv", [example.climate])
    assert form.response.isVisible() and form.response.currentText() == "Automatic: LynxLynx"
    doubtful = records.assign(
        Art=["Lynx lynx"] * 120 + ["Canis lupus"] * 80, vu=["yes", "no"] * 100
    )
    doubtful.to_csv(tmp_path / "doubtful.csv", index=False)
    text = fill(panel, tmp_path / "doubtful.csv", [example.climate])
    assert "'Art'" in text and "'vu'" in text and not run.isEnabled()
    answer(form.species_column, "None")
    answer(form.response, "None")
    assert "of 200 kept" in said(panel) and "IGNORED_FIELDS=vu,Art" in panel.guide.commands()
    answer(form.species_column, "Art")
    assert "choose the species" in said(panel)
    answer(form.species, "Lynx")
    answer(form.response, "vu")
    assert "absences kept, of 120" in said(panel) and run.isEnabled()
    assert "RESPONSE_FIELD=vu SPECIES_FIELD=Art" in panel.guide.commands()


def test_losing_most_records_needs_a_tick(panel, example, tmp_path):
    form, records = panel.guide.form, pd.read_csv(example.occurrences)[["longitude", "latitude"]]
    records.loc[100:, "longitude"] += 90
    records.to_csv(tmp_path / "wide.csv", index=False)
    assert not form.allow_loss.isVisible()
    assert "would be left out" in fill(panel, tmp_path / "wide.csv", [example.climate])
    assert form.allow_loss.isVisible() and not form.response.isVisible()
    form.allow_loss.click()
    assert "kept" in said(panel) and "ALLOW_LOSS=true" in panel.guide.commands()


def test_records_in_metres_are_asked_for_their_crs(panel, example, tmp_path):
    form, records = panel.guide.form, pd.read_csv(example.occurrences)
    records = records[records["species"] == example.species[1]]
    x, y = Transformer.from_crs(4326, 3857).transform(records["latitude"], records["longitude"])
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "metres.csv", index=False)
    assert not form.crs.isVisible()
    assert "set the CRS" in fill(panel, tmp_path / "metres.csv", [example.climate])
    assert form.crs.isVisible()
    form.crs.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    assert "of 300 kept" in said(panel) and "CRS=EPSG:3857" in panel.guide.commands()
    form.records.set_value(str(example.occurrences))
    assert not form.crs.isVisible() and not form.choices().crs


def test_a_target_group_in_metres_is_asked_too_but_other_problems_are_not(panel, example, tmp_path):
    records, layers, species = example.occurrences, [example.climate], example.species[0]
    assert "Problem" in fill(panel, records, layers, species, futures=tmp_path / "nowhere")
    assert not panel.guide.form.crs.isVisible()
    metres = pd.read_csv(records)[["longitude", "latitude"]].set_axis(["x", "y"], axis=1) * 1e5
    metres.to_csv(tmp_path / "group.csv", index=False)
    assert "Problem" in fill(panel, records, layers, species, target_group=tmp_path / "group.csv")
    assert panel.guide.form.crs.isVisible()


def test_the_example_fills_in_the_form(panel):
    button(panel, "example").click()
    assert "Futures: 12" in said(panel) and button(panel, "run").isEnabled()
    assert panel.guide.form.choices().species == "Virtualis montana"
    ticked = QgsProject.instance().layerTreeRoot().checkedLayers()
    preview = ["Borders", "Presences kept", "Region"]
    assert {layer.name() for layer in ticked} == {
        "Current climate",
        "Presence-only records",
        *preview,
    }
    count = QgsProject.instance().count()
    button(panel, "example").click()
    assert "Futures: 12" in said(panel) and QgsProject.instance().count() == count > 1


def test_a_run_and_its_commands_give_the_same_maps(panel, example, tmp_path):
    odd = tmp_path / "Ann's data, $HOME & été"
    (odd / "future").mkdir(parents=True)
    for path in (example.occurrences, example.climate, example.landcover):
        shutil.copy(path, odd)
    shutil.copy(example.futures[-1], odd / "future")
    address = f"{(odd / 'occurrences.csv').as_uri()}?xField=longitude&yField=latitude&crs=EPSG:4326"
    points = add(QgsVectorLayer(f"{address}&subset=year>1990", "records", "delimitedtext"))
    layers = add(QgsRasterLayer(str(odd / "current.tif"), "now")).id(), odd / "landcover.tif"
    rest = example.species[0], ("landcover",), odd / "future", odd / "occurrences.csv"
    assert "held constant: landcover" in fill(panel, points.id(), layers, *rest)
    button(panel, "run").click()
    outcome, first = said(panel), tmp_path / "my runs, été" / "Virtualis_montana"
    model = sdm.load_model(first / "model.sdmz")
    assert f"AUC {model.metrics.auc:.2f}" in outcome and "Range in 2081-2100, ssp585: " in outcome
    assert model.sample.categorical.any() and len(model.sample) < 1200
    shown = {Path(x.source()): x for x in QgsProject.instance().mapLayers().values()}
    change = shown[first / "forecast" / "change" / "consensus_2081-2100.tif"]
    assert change.renderer().type() == "paletted"
    assert panel.explorer.map.currentLayer() is shown[first / gui("plan").BASELINE]

    (tmp_path / "qgis_process").symlink_to(ROOT / "scripts" / "qgis-process")
    env = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", panel.guide.commands()], env=env, capture_output=True)
    assert not done.returncode, done.stderr
    maps = [path.relative_to(first) for path in first.rglob("*.tif")]
    assert len(maps) > 3
    for path in maps:
        again = first.with_name("Virtualis_montana_2") / path
        np.testing.assert_array_equal(read_raster(first / path, None), read_raster(again, None))


def test_cancelling_leaves_nothing_and_the_next_run_works(panel, example, tmp_path):
    fill(panel, example.surveys, [example.climate], example.species[0])
    button(panel, "run").click()
    button(panel, "cancel").click()
    assert said(panel) == "Cancelled." and not list((tmp_path / "my runs, été").iterdir())
    canvas = panel.parent().mapCanvas()
    canvas.setExtent(QgsRectangle(-180, -90, 180, 90))
    button(panel, "run").click()
    assert "a presence above an absence" in said(panel)
    presences, layer = QgsProject.instance().layerTreeRoot().checkedLayers()
    assert presences.name() == "Presences used" and QgsProject.instance().count() == 2
    QCoreApplication.processEvents()
    assert canvas.extent().contains(presences.extent()) and canvas.extent().height() < 90
    assert layer.renderer().type() == "singlebandpseudocolor"
    assert panel.explorer.map.currentLayer() is layer


def test_names_stay_text_and_a_bad_folder_is_refused(panel, example, tmp_path):
    records = pd.read_csv(example.occurrences).assign(species="Bufo bufo")
    records.to_csv(tmp_path / "records.csv", index=False)
    assert "<b>soon" in fill(panel, tmp_path / "records.csv", [example.climate], futures="/<b>soon")
    fill(panel, tmp_path / "records.csv", [example.climate])
    for folder, words in ("", "Choose a folder"), (tmp_path / "records.csv", "Cannot create"):
        panel.guide.form.folder.setFilePath(str(folder))
        button(panel, "run").click()
        assert words in said(panel)


def test_the_choice_survives_other_layers_but_not_its_own_removal(panel):
    form = panel.guide.form
    first = add(QgsVectorLayer("Point?crs=EPSG:4326", "m", "memory"))
    assert form.choices().records == ""
    form.records.set_value(first.id())
    add(QgsVectorLayer("Point?crs=EPSG:4326", "a", "memory"))
    assert form.choices().records == first.id()
    assert gui("plan").layers_unlike_files(form.choices()) == ["m"]
    QgsProject.instance().removeMapLayer(first)
    assert form.choices().records == ""


def test_windows_commands_are_quoted_for_cmd(run):
    plan = gui("plan")
    values = {"A": r"C:\R&D\a b.tif", "B": "C:\\50%\\", "C": 'NETCDF:"f.nc":tas'}
    text = plan.commands_of([plan.Step("", "sdm:project", values)], Path("out"), windows=True)
    assert text.splitlines()[0] == "mkdir out"
    assert text.endswith(r'-- "A=C:\R&D\a b.tif" "B=C:\50"^%"\\" "C=NETCDF:""f.nc"":tas"')


@pytest.fixture
def explorer(panel, example, model, model_path, tmp_path):
    sdm.project(model, example.climate, tmp_path / "now.tif")
    panel.explorer.open(str(model_path), add(QgsRasterLayer(str(tmp_path / "now.tif"), "now")).id())
    panel.show_explorer()
    until(panel.explorer.pick.isEnabled)
    return panel.explorer


def test_a_map_finds_its_model_after_both_have_moved(panel, run, example, model_path, tmp_path):
    (tmp_path / "old" / "maps").mkdir(parents=True)
    near = shutil.copy(model_path, tmp_path / "old" / "any.sdmz")
    for name, model in ("near", near), ("far", model_path):
        output = tmp_path / "old" / "maps" / f"{name}.tif"
        run("project", MODEL=model, PREDICTORS=[str(example.climate)], OUTPUT=output)
    folder = (tmp_path / "old").rename(tmp_path / "new")
    assert model_path.parent.name not in (folder / "maps" / "far.qml").read_text("utf-8")
    for name, expected in ("far", ""), ("near", str(folder / "any.sdmz")):
        panel.explorer.map.setLayer(add(QgsRasterLayer(str(folder / "maps" / f"{name}.tif"), name)))
        assert panel.explorer.model.filePath() == expected


def test_the_slider_paints_the_cells_that_it_counts(explorer, model, tmp_path):
    layer, path = explorer.map.currentLayer(), tmp_path / "now.tif"
    before, scores = layer.renderer().type(), read_raster(path)
    for move in (lambda: explorer.slider.setValue(700), explorer.model_threshold.click):
        move()
        cut = explorer.curve.thresholds[explorer.slider.value()]
        block = layer.renderer().block(1, layer.extent(), layer.width(), layer.height())
        colours = np.frombuffer(bytes(block.data()), np.uint32).reshape(scores.shape)
        np.testing.assert_array_equal(colours == 0xFF1B7837, scores >= cut)
        area = sdm.range_change(path, path, threshold=float(cut)).current_km2
        assert explorer.readings["area"].text().startswith(f"{area:,.0f}")
    assert cut == model.threshold
    add(QgsRasterLayer(str(path), "another"))
    assert explorer.restore.isEnabled()
    explorer.restore.click()
    assert layer.renderer().type() == before != "singlebandpseudocolor"


def test_the_sliders_threshold_goes_to_the_form(panel, explorer):
    explorer.slider.setValue(700)
    explorer.keep.click()
    cut = explorer.curve.thresholds[700]
    assert panel.guide.form.choices().threshold == pytest.approx(cut, abs=5e-4)
    assert panel.guide.form.steering.threshold.isVisible()
    panel.guide.form.steering.setCollapsed(True)
    panel.show_explorer()
    panel.show_guide()
    panel.guide.form.steering.setCollapsed(False)
    assert panel.guide.form.steering.threshold.isVisible()


def test_a_click_in_another_crs_explains_the_cell(explorer, model, tmp_path):
    site, mercator = (model.sample.points.x[0], model.sample.points.y[0]), "EPSG:3857"
    systems = [QgsCoordinateReferenceSystem(code) for code in ("EPSG:4326", mercator)]
    explorer.tool.canvas().setDestinationCrs(systems[1])
    point = QgsCoordinateTransform(*systems, QgsProject.instance()).transform(QgsPointXY(*site))
    explorer.pick.click()
    explorer.tool.canvasClicked.emit(point, Qt.MouseButton.LeftButton)
    until(lambda: "Working" not in explorer.answer.toPlainText())
    text = explorer.answer.toPlainText()
    assert f"Score here: {values_at(tmp_path / 'now.tif', *site):.3f}" in text
    assert all(name in text for name in (*model.sample.names, *(m.label for m in model.members)))


def test_unloading_leaves_nothing(interface, panel, explorer, example):
    window, layer = panel.parent(), explorer.map.currentLayer()
    canvas, style = window.mapCanvas(), layer.renderer().type()
    explorer.model_threshold.click()
    explorer.pick.click()
    panel.show_guide()
    fill(panel, example.occurrences, [example.climate], example.species[0])
    button(panel, "run").click()
    items = len(canvas.scene().items())
    interface.unload()
    assert not window.findChildren(QDockWidget) and not window.findChild(QAction, "SdmOpenPanel")
    assert canvas.mapTool() is None and len(canvas.scene().items()) == items - 1
    assert not QgsApplication.taskManager().activeTasks() and layer.renderer().type() == style


def test_missing_packages_are_offered_and_nothing_starts_unasked(interface, monkeypatch):
    monkeypatch.setattr(gui("interface").dependencies, "missing", lambda: ["pygam"])
    interface.load()
    panel = interface.panel()
    panel.show_guide()
    bar = panel.parent().messageBar()
    assert len(bar.items()) == 1 and "pygam" in said(panel)
    assert button(panel, "install").isVisible() and not button(panel, "example").isEnabled()
    assert not QgsApplication.taskManager().activeTasks()
    interface.unload()
    assert not bar.items()


def test_a_typed_name_becomes_a_forecast_once_its_region_is_confirmed(panel, tmp_path, monkeypatch):
    guide = panel.guide
    with services(tmp_path, monkeypatch) as (gbif, climate):
        guide.by_name.name.setText(SYNONYM)
        assert said(panel) and not gbif.requests
        button(panel, "find").click()
        text = said(panel)
        assert NAME in text and re.search(r"download from CHELSA.* is [\d.]+ MB", text)
        assert not button(panel, "run").isEnabled() and not list(tmp_path.glob("my*/*/climate/*"))
        guide.summary.anchorClicked.emit(QUrl(gui("by_name").CONFIRM))
        assert "Futures: 20" in said(panel)
    button(panel, "run").click()
    assert "Range in 2071-2100, ssp370: " in said(panel) and climate.requests
    assert "Karger" in next(tmp_path.glob("my*/*/forecast.html")).read_text()
