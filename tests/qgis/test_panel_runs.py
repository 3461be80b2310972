"""Steering a run from the panel, and reopening, comparing and printing it."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from panel_support import add, button, fill, gui, said
from pyproj import Geod
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from support import read_raster

import sdm_engine as sdm


def run_with(panel, **changes):
    panel.guide.form.fill(replace(panel.guide.form.choices(), **changes))
    assert "kept" in said(panel)
    button(panel, "run").click()
    return said(panel)


def view_as_region(panel, west, south, east, north):
    canvas = panel.parent().mapCanvas()
    canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    canvas.setExtent(QgsRectangle(west, south, east, north))
    panel.guide.form.steering.use_view.click()
    return canvas.extent()


def runs_tab(panel):
    panel.tabs.setCurrentWidget(panel.history)
    return panel.history


@pytest.fixture
def project(panel, example, tmp_path):
    """A project's folder with its inputs, and the form filled in from them."""
    (folder := tmp_path / "project").mkdir()
    (folder / "future").mkdir()
    shutil.copy(example.futures[-1], folder / "future")
    records = pd.read_csv(example.occurrences).query("species == @example.species[0]")
    records[["longitude", "latitude"]].to_csv(folder / "records.csv", index=False)
    layer = add(QgsRasterLayer(shutil.copy(example.climate, folder), "now"))
    panel.guide.form.folder.setFilePath(str(folder / "runs"))
    fill(panel, folder / "records.csv", [layer.id()], "Lynx [% 1+1 %]", futures=folder / "future")
    return folder


def test_a_steered_run_equals_the_engine_with_the_same_choices(panel, project, tmp_path):
    steering, records = panel.guide.form.steering, pd.read_csv(project / "records.csv")
    west, middle = records.longitude.min() - 1, records.longitude.quantile(0.8)
    extent = view_as_region(panel, west, records.latitude.min(), middle, records.latitude.max())
    steering.variables.toggleItemCheckState(steering.variables.findData("bio4"))
    assert "bio4" not in said(panel) and "bio1" in said(panel)
    area = steering.region.value()
    more = {"anywhere": True, "threshold": 0.3, "horizon_year": 2050, "polygons": True}
    text = run_with(panel, report_area=area, **more)
    assert QgsProject.instance().mapLayersByName("Range polygons")[0].featureCount() > 1
    assert (
        "One-page brief" in text
        and next(project.glob("runs/*/brief.pdf")).read_bytes()[:4] == b"%PDF"
    )
    assert "2050" in next(project.glob("runs/*/forecast.html")).read_text(encoding="utf-8")

    model = sdm.load_model(next(project.glob("runs/Lynx*/model.sdmz")))
    assert model.species == "Lynx [% 1+1 %]" and "bio4" not in model.sample.names
    x, half_cell = model.sample.points.x, 0.0625
    assert x[model.sample.present].max() <= extent.xMaximum() < records.longitude.max()
    assert x.max() <= extent.xMaximum() + half_cell
    settings = {"threshold": 0.3, "reach": "anywhere"}
    result = sdm.project_scenarios(model, project / "future", tmp_path / "by hand", **settings)
    assert f"from {result.periods[0]['current_km2']:,.0f}" in text
    inside = pd.read_csv(next(project.glob("runs/Lynx*/forecast/zones.csv"))).current_km2[0]
    assert 0 < inside <= result.periods[0]["current_km2"]
    assert f"from {inside:,.0f}" in text.partition("Report area, 2081-2100")[2]


def test_a_moved_project_reopens_its_run_and_compares_it_with_a_copy(panel, project, tmp_path):
    first = run_with(panel, unused=("bio4",))
    runs_tab(panel).list.item(0).setText("<b>First")
    QgsProject.instance().write(str(project / "work.qgz"))
    QgsProject.instance().clear()
    moved = project.rename(tmp_path / "moved")
    QgsProject.instance().read(str(moved / "work.qgz"))
    panel.guide.form.folder.setFilePath(str(moved / "others"))

    history = runs_tab(panel)
    assert history.list.item(0).text() == "<b>First"
    shown = history.details.toPlainText()
    assert shown.splitlines()[:2] == first.splitlines()[:2] and "Model report" in shown
    button(panel, "reopen").click()
    assert "bio4" not in said(panel) and "Futures: 1" in said(panel)
    choices = panel.guide.form.choices()
    assert choices.records == str(moved / "records.csv") and choices.species.startswith("Lynx")
    run_with(panel, anywhere=True)
    runs_tab(panel).list.selectAll()
    cells = history.details.toPlainText().split("\n")
    assert cells[cells.index("Range anywhere") :][:4] == ["Range anywhere", "no", "yes", "AUC"]
    assert "<b>First" in cells and not {"Records", "Layers", "Variables left out"} & set(cells)


def test_a_layout_has_the_chosen_map_with_a_true_scale(panel, project):
    run_with(panel)
    opened = []
    panel.parent().openLayoutDesigner = opened.append
    QgsProject.instance().removeAllMapLayers()
    history = runs_tab(panel)
    history.maps.setCurrentIndex(0)
    button(panel, "layout").click()

    def items(kind):
        return [item for item in opened[0].items() if isinstance(item, kind)]

    (frame,), (scale,), (legend,) = map(
        items, (QgsLayoutItemMap, QgsLayoutItemScaleBar, QgsLayoutItemLegend)
    )
    borders, change = frame.layers()
    assert borders.featureCount() > 200 and "change" in change.source()
    entries = legend.model().layerLegendNodes(legend.model().rootGroup().findLayer(change))
    assert [entry.data(0) for entry in entries][:2] == ["Unsuitable in both", "Lost"]
    bar_km = scale.unitsPerSegment() * scale.numberOfSegments()
    assert 0.05 < bar_km / (frame.extent().width() / 1000) < 0.5
    assert any("% lost" in label.currentText() for label in items(QgsLayoutItemLabel))
    history.list.item(0).setText("[% 1+1 %]")
    button(panel, "layout").click()
    assert any(
        "1+1" in x.currentText() for x in opened[1].items() if isinstance(x, QgsLayoutItemLabel)
    )


@pytest.mark.parametrize(
    ("content", "words"), [("{", "cannot be read"), (json.dumps({"version": 2}), "newer version")]
)
def test_a_damaged_or_newer_run_is_named(panel, tmp_path, content, words):
    (folder := tmp_path / "my runs, été" / "odd").mkdir(parents=True)
    (folder / "run.json").write_text(content)
    assert words in runs_tab(panel).details.toPlainText()
    assert not button(panel, "reopen").isEnabled() and not button(panel, "layout").isEnabled()


def test_answers_about_columns_come_back_with_a_run(panel, example, tmp_path):
    records = pd.read_csv(example.occurrences)[["longitude", "latitude"]][:200]
    records = records.assign(Art=["Lynx lynx"] * 120 + ["Canis lupus"] * 80, vu=["yes", "no"] * 100)
    records.to_csv(path := tmp_path / "doubtful.csv", index=False)
    plain = gui("plan").Choices(str(path), "", "", (str(example.climate),), (), "")
    for answers in (
        {"ignored": ("vu", "Art")},
        {"species": "Lynx lynx", "species_field": "Art", "response_field": "vu"},
    ):
        panel.guide.form.fill(choices := replace(plain, **answers))
        assert "kept" in said(panel) and panel.guide.form.choices() == choices


def test_six_species_go_from_one_table_to_maps_and_a_summary(panel, project, example):
    records = pd.read_csv(example.occurrences)
    records["species"] += np.where(np.arange(len(records)) % 2, "alis", "")
    records.to_csv(project / "six.csv", index=False)
    form = panel.guide.form
    assert "choose the species" in fill(
        panel, project / "six.csv", form.choices().layers, futures=project / "future"
    )
    form.all_species.click()
    assert "Species: 6 will be modelled" in said(panel)
    assert "has no report area" in run_with(panel, horizon_year=2050)
    text = run_with(panel, horizon_year=0, unused=("bio4",))

    folder = project / "runs" / "all_species" / "results"
    rows = pd.read_csv(folder / "results.csv").query("gcm == 'all'")
    assert len(rows) == 6 and "bio4" not in set(pd.read_csv(folder / "variables.csv").variable)
    for row in rows.itertuples():
        assert f"{row.species}, 2081-2100: {row.lost_share:.0%} lost" in text
    # Richness times area adds up to the ranges, which leave out suitable ground elsewhere.
    now, later = folder / "richness" / "baseline.tif", folder / "richness" / "2081-2100.tif"
    for path, column in (now, "current_km2"), (later, "future_km2"):
        assert np.nansum(read_raster(path) * cell_areas(path)) == pytest.approx(
            rows[column].sum(), rel=1e-3
        )
    assert {layer.source() for layer in QgsProject.instance().mapLayers().values()} > {str(now)}
    assert runs_tab(panel).maps.count() == 2 + 6


def test_all_species_takes_a_filtered_layer_in_metres_and_the_view(panel, project, example):
    table = pd.read_csv(example.occurrences)
    shapes = gpd.points_from_xy(table.longitude, table.latitude, crs=4326).to_crs(3857)
    gpd.GeoDataFrame(table[["species"]].assign(x=0), geometry=shapes).to_file(project / "all.gpkg")
    layer = add(QgsVectorLayer(str(project / "all.gpkg"), "records"))
    layer.setSubsetString(f"species != '{example.species[2]}'")
    fill(panel, layer.id(), panel.guide.form.choices().layers)
    view_as_region(panel, -44, 42, -33, 54)
    panel.guide.form.all_species.click()
    said(panel)
    checked = panel.guide.check.inputs.training
    button(panel, "run").click()
    assert "All species" in said(panel)
    folder = project / "runs" / "all_species"
    assert "gpkg" not in (folder / "study.toml").read_text(encoding="utf-8")
    presences = pd.read_csv(folder / "results" / "models.csv").set_index("species").presences
    assert set(presences.index) == set(example.species[:2])
    assert presences[checked.species] == checked.sample.n_presences


def cell_areas(path):
    """On the ellipsoid, for each row of a map in degrees."""
    with rasterio.open(path) as source:
        edges, width = (
            source.bounds.top - source.res[1] * np.arange(source.height + 1),
            source.res[0],
        )
    rings = (
        ([0, width, width, 0], [south, south, north, north]) for north, south in pairwise(edges)
    )
    return np.array(
        [[Geod(ellps="WGS84").polygon_area_perimeter(*ring)[0] / 1e6] for ring in rings]
    )
