"""Layers as they arrive from a background task, and as they open again from their files."""

import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Transformer
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsDateTimeRange,
    QgsInterval,
    QgsLayerTreeModel,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRenderContext,
    QgsTemporalNavigationObject,
    QgsTemporalUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QSize
from support import read_raster

import sdm_engine as sdm


@pytest.fixture
def load(run):
    """Run a tool as a dialog or the panel does. Gives its results, and its layers from the top."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    project = QgsProject.instance()

    def load(name, opened, **inputs):
        tool = QgsApplication.processingRegistry().algorithmById(f"sdm:{name}")
        values = {k: v if isinstance(v, list | int) else str(v) for k, v in inputs.items()}
        for key in opened.split():
            target = values.get(key, "TEMPORARY_OUTPUT")
            values[key] = QgsProcessingOutputLayerDefinition(target, project)
        context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
        context.setProject(project)
        task, results = QgsProcessingAlgRunnerTask(tool, values, context, feedback), {}
        task.executed.connect(lambda ok, found: (results.update(found, ok=ok), loop.quit()))
        QgsApplication.taskManager().addTask(task)
        loop.exec()
        assert results["ok"], feedback.textLog()
        assert handleAlgorithmResults(tool, context, feedback, values)
        return results, {n.name(): n.layer() for n in project.layerTreeRoot().findLayers()}

    project.clear()
    yield load
    project.clear()


def reopened(path, kind=QgsRasterLayer):
    """As QGIS's window opens a file."""
    layer = kind(str(path))
    layer.loadDefaultStyle()
    layer.loadDefaultMetadata()
    return layer


def groups():
    return [node.name() for node in QgsProject.instance().layerTreeRoot().children()]


def legend(layer):
    return [item.label() for item in layer.renderer().legendSymbolItems()]


def undrawn(layer):
    renderer, context = layer.renderer().clone(), QgsRenderContext()
    renderer.startRender(context, layer.fields())
    count = 0
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        count += not renderer.willRenderFeature(feature, context)
    renderer.stopRender(context)
    return count


def picture(layers, when=None):
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[0].crs())
    settings.setExtent(layers[0].extent())
    settings.setOutputSize(QSize(144, 120))
    if when is not None:
        settings.setIsTemporal(True)
        settings.setTemporalRange(when)
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()


def frames():
    """The temporal controller's steps of one year over the project's full range, by year."""
    controller = QgsTemporalNavigationObject()
    controller.setNavigationMode(Qgis.TemporalNavigationMode.Animated)
    controller.setFrameDuration(QgsInterval(1, Qgis.TemporalUnit.Years))
    controller.setTemporalExtents(
        QgsTemporalUtils.calculateTemporalRangeForProject(QgsProject.instance())
    )
    seen: list[QgsDateTimeRange] = [controller.dateTimeRangeForFrameNumber(0)]
    controller.updateTemporalRange.connect(lambda when: seen.append(QgsDateTimeRange(when)))
    for _ in range(controller.totalFrameCount() - 1):
        controller.next()
    return {when.begin().date().year(): when for when in seen}


def test_maps_say_what_they_are_here_and_after_being_moved(
    load, example, model, model_path, tmp_path
):
    (tmp_path / "a").mkdir()
    inputs = {"MODEL": model_path, "PREDICTORS": [str(example.futures[3])], "CLAMP": False}
    _, layers = load("project", "OUTPUT BINARY", **inputs, OUTPUT=tmp_path / "a" / "x.tif")
    subject = f"2081-2100 GCM-A ssp585 – {model.species}"
    assert list(layers) == [f"Suitability {subject}", f"Suitable range {subject}"]
    assert groups() == [model.species]
    drawn = picture([layers[f"Suitability {subject}"]])
    assert f"Suitability {subject} (2)" in load("project", "OUTPUT", **inputs)[1]

    QgsProject.instance().clear()
    layer = reopened(shutil.move(tmp_path / "a", tmp_path / "b") / "x.tif")
    about = layer.metadata()
    assert picture([layer]) == drawn and about.title() == f"Suitability {subject}"
    assert "Units: relative suitability" in about.abstract()
    assert f"Threshold: {model.threshold:.4g}" in about.abstract()
    assert f"(sdm:project), Species distribution {sdm.__version__}" in about.history()[0]
    assert set(about.history()[1:]) == {
        "MODEL = montana.sdmz",
        f"PREDICTORS = {example.futures[3].name}",
        "CLAMP = false",
    }
    years = layer.temporalProperties().fixedTemporalRange()
    assert (years.begin().date().year(), years.end().date().year()) == (2081, 2100)


def test_the_temporal_controller_steps_through_a_forecast(load, example, model_path, tmp_path):
    inputs = {"MODEL": model_path, "SCENARIOS": example.folder / "future", "KM_PER_DECADE": 5}
    _, layers = load("projectscenarios", "", **inputs, OUTPUT=tmp_path / "f")
    kinds = {name.partition(" – ")[0]: layer for name, layer in layers.items()}
    scores = [layer for name, layer in kinds.items() if "uitability" in name and "126" not in name]
    steps = frames()
    assert len(kinds) == 9 and min(steps) == 1995
    for year, name in {
        1995: "Baseline suitability",
        2040: "Baseline suitability",
        2041: "Suitability 2041-2060 ssp585",
        2060: "Suitability 2041-2060 ssp585",
        2081: "Suitability 2081-2100 ssp585",
        2100: "Suitability 2081-2100 ssp585",
    }.items():
        assert picture(scores, steps[year]) == picture([kinds[name]]), year
    assert all(picture(scores, steps[2070]) != picture([layer]) for layer in scores)

    for path in (tmp_path / "f").rglob("*.tif"):
        assert reopened(path).metadata().title().endswith(example.species[0]), path
    path = sorted((tmp_path / "f" / "dispersal").glob("*.tif"))[-1]
    spreading = reopened(path)
    assert [spreading.bandName(band) for band in (1, 2)] == ["Band 1: 2050", "Band 2: 2090"]
    for year, band in (2055, 1), (2095, 2):
        image = picture([spreading], steps[year])
        shown = [[image.pixelColor(x, y).name() for x in range(144)] for y in range(120)]
        assert np.array_equal(np.array(shown) == "#1b7837", read_raster(path, band) == 2)


def heading(layer):
    """The first line of a layer's legend, as the Layers panel has it."""
    root = QgsProject.instance().layerTreeRoot()
    tree = QgsLayerTreeModel(root)
    return tree.layerLegendNodes(root.findLayer(layer))[0].data(0)


def test_a_legend_names_the_shown_band_in_words(load, model, example, tmp_path):
    maps = [str(tmp_path / name) for name in ("now.tif", "later.tif")]
    for climate, path in zip((example.climate, example.futures[0]), maps, strict=True):
        sdm.project(model, climate, path)
    (richness,) = load("richness", "OUTPUT", CURRENT=maps[:1], FUTURE=maps[1:])[1].values()
    assert richness.bandCount() == 5 and heading(richness) == "Species richness"
    QgsProject.instance().clear()

    inputs = {"INPUT": [str(example.climate)], "OUTPUT": tmp_path / "aligned.tif"}
    (layer,) = load("alignlayers", "OUTPUT", **inputs)[1].values()
    assert layer.bandCount() > 1 and heading(layer) == "Annual mean temperature (bio1)"
    other = layer.renderer().clone()
    other.setInputBand(2)
    layer.setRenderer(other)
    assert heading(layer).startswith("Band 2")


@pytest.mark.parametrize("file", ["TEMPORARY_OUTPUT", "r.gpkg", "r.shp"])
def test_residuals_are_drawn_by_sign_and_keep_their_style(load, model, model_path, tmp_path, file):
    target = tmp_path / file if "." in file else file
    inputs = {"MODEL": model_path, "RESIDUALS": target}
    _, layers = load("autocorrelation", "OUTPUT RESIDUALS", **inputs)
    layer, table = layers.values()
    assert table.name() == f"Distance classes – {model.species}"
    for item in [layer, *([reopened(target, QgsVectorLayer)] if "." in file else [])]:
        assert legend(item)[-1].endswith("far more than expected") and not undrawn(item)
        assert item.metadata().title() == f"Residuals – {model.species}"
        assert "MODEL = montana.sdmz" in item.metadata().history()


def test_points_have_labelled_classes_that_leave_none_out(load, example, model_path):
    load("folds", "OUTPUT", MODEL=model_path)
    climate = {"PREDICTORS": [str(example.climate)]}
    load("predict", "OUTPUT", MODEL=model_path, INPUT=example.surveys, **climate)
    load("thinoccurrences", "OUTPUT REJECTED", INPUT=example.occurrences, DISTANCE_KM=40)
    species = {"OCCURRENCES": example.occurrences, "SPECIES": example.species[0]}
    layers = {
        k.partition(" – ")[0]: v for k, v in load("studyarea", "OUTPUT", **species)[1].items()
    }
    assert legend(layers["Rows and folds"])[:2] == [
        "Fold 1: present",
        "Fold 1: absent or background",
    ]
    assert legend(layers["Predictions"])[0] == "0 to 0.2"
    assert "within 40 km of a kept record" in legend(layers["Rejected records"])
    assert len(layers) == 5 and not any(map(undrawn, layers.values()))


def test_the_example_opens_with_its_records_on_top(load, tmp_path):
    _, layers = load("createexample", "", OUTPUT=tmp_path / "é x", COLUMNS=48, ROWS=40, GCMS=1)
    assert list(layers)[:3] == ["Presence-only records", "Surveys", "Current climate"]
    assert layers["Surveys"].isSpatial() and groups() == ["Example data"]


def workflow_inputs(example, folder):
    return {
        "OCCURRENCES": example.occurrences,
        "SPECIES": example.species[0],
        "CURRENT": [str(example.climate)],
        "model": folder / "m.sdmz",
    }


def test_the_workflow_from_records_to_a_map(load, example, tmp_path):
    inputs = workflow_inputs(example, tmp_path) | {"suitability": tmp_path / "s.tif"}
    _, layers = load("recordstomap", "suitability records_used", **inputs, DISTANCE_KM=30)
    species, model = example.species[0], sdm.load_model(tmp_path / "m.sdmz")
    assert list(layers) == [f"Records used – {species}", f"Suitability – {species}"]
    assert model.sample.n_presences == layers[f"Records used – {species}"].featureCount() < 200
    found, truth = read_raster(tmp_path / "s.tif"), read_raster(example.truth)
    assert np.corrcoef(found[~np.isnan(found)], truth[~np.isnan(found)])[0, 1] > 0.7


def test_that_workflow_takes_a_crs_and_keeps_a_record_in_each_cell(load, example, tmp_path):
    records = pd.read_csv(example.occurrences)
    records = records[records["species"] == example.species[0]]
    x, y = Transformer.from_crs(4326, 3857).transform(records["latitude"], records["longitude"])
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "metres.csv", index=False)
    inputs = {"OCCURRENCES": tmp_path / "metres.csv", "CURRENT": [str(example.climate)]}
    _, layers = load(
        "recordstomap",
        "suitability records_used",
        **inputs,
        CRS="EPSG:3857",
        model=tmp_path / "m.sdmz",
    )
    with rasterio.open(example.climate) as grid:
        cells = set(map(grid.index, records["longitude"], records["latitude"]))
    assert layers["Records used"].featureCount() == len(cells) < len(records)


def test_constant_bands_draw_no_complaint_from_gdal(load, example, model_path, tmp_path, capfd):
    (tmp_path / "future").mkdir()
    shutil.copy(example.futures[3], tmp_path / "future")
    inputs = {"MODEL": model_path, "SCENARIOS": tmp_path / "future"}
    load("projectscenarios", "", **inputs, OUTPUT=tmp_path / "f")
    assert "ERROR" not in capfd.readouterr().err


def test_a_new_map_lands_above_the_older_ones(load, example, model_path, tmp_path):
    inputs = {"MODEL": model_path, "PREDICTORS": [str(example.climate)]}
    load("project", "OUTPUT", **inputs)
    load("alignlayers", "OUTPUT", INPUT=[str(example.climate)])
    root = QgsProject.instance().layerTreeRoot()
    root.findGroup(example.species[0]).setItemVisibilityChecked(False)
    load("project", "OUTPUT", **inputs, OUTPUT=tmp_path / "new.tif")
    assert root.checkedLayers()[0].source() == str(tmp_path / "new.tif")
    assert len(root.findLayers()) == QgsProject.instance().count() == 3


def test_compared_maps_of_one_name_are_told_apart_by_folder(load, example, model, tmp_path):
    paths = [tmp_path / run / "forecast" / "baseline.tif" for run in ("koala", "koala_2")]
    for path in paths:
        path.parent.mkdir(parents=True)
        sdm.project(model, example.climate, path)
    (table,) = load("comparemaps", "OUTPUT", INPUT=list(map(str, paths)))[1].values()
    row = next(table.getFeatures())
    assert row["first"] == "koala/forecast/baseline.tif"
    assert row["second"] == "koala_2/forecast/baseline.tif"


def test_the_workflow_that_tests_on_a_survey(load, example, tmp_path):
    inputs = workflow_inputs(example, tmp_path) | {"SURVEY": example.surveys}
    _, layers = load("surveytest", "suitability scores", **inputs)
    expected = sdm.evaluate(tmp_path / "m.sdmz", example.surveys, example.climate)[0].overall.auc
    assert list(layers) == [f"{kind} – {example.species[0]}" for kind in ("Suitability", "Scores")]
    scores = layers[f"Scores – {example.species[0]}"]
    assert next(scores.getFeatures())["auc"] == pytest.approx(expected) and expected > 0.8


def test_the_workflow_that_forecasts_many_scenarios(load, example, tmp_path):
    inputs = workflow_inputs(example, tmp_path) | {"SCENARIOS": example.folder / "future"}
    _, layers = load("forecastscenarios", "", **inputs, output_folder=tmp_path / "f")
    sdm.project(tmp_path / "m.sdmz", example.futures[3], tmp_path / "one.tif")
    made = read_raster(tmp_path / "f" / "suitability" / example.futures[3].name)
    np.testing.assert_array_equal(made, read_raster(tmp_path / "one.tif"))
    assert f"Range change 2081-2100 ssp585 – {example.species[0]}" in layers
