"""Each tool through `processing.run`, with QGIS's own layers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop
from support import as_frame, read_raster, rewrite_raster, values_at, virtual_sample

import sdm_engine as sdm


@pytest.fixture
def points(run, example):
    """The first species' records as a layer in a projected CRS."""
    import processing

    options = "type=csv&xField=longitude&yField=latitude&crs=EPSG:4326"
    layer = QgsVectorLayer(f"{example.occurrences.as_uri()}?{options}", "records", "delimitedtext")
    layer.setSubsetString(f"species = '{example.species[0]}'")
    parameters = {"INPUT": layer, "TARGET_CRS": "EPSG:3857", "OUTPUT": "memory:records"}
    yield processing.run("native:reprojectlayer", parameters)["OUTPUT"]
    QgsProject.instance().clear()


MEASURING = [name for name, kind in sdm.ALGORITHMS.items() if "presence" not in kind.response_types]


@pytest.mark.parametrize("name", MEASURING)
def test_each_tool_for_measurements_gives_the_engines_model(run, tmp_path, name):
    table, fields = tmp_path / "t.csv", ["heat", "rain"]
    as_frame(virtual_sample(rows=200)).eval("size = heat + 5 * noise").to_csv(table, index=False)
    settings = {"response_field": "size", "response_type": "continuous", "seed": 4, "folds": 2}
    inputs = {key.upper(): value for key, value in settings.items()}
    inputs |= {"OCCURRENCES": table, "PREDICTOR_FIELDS": fields}
    found = run(f"fit{name}", **inputs, OUTPUT=tmp_path / "m.sdmz")
    errors = sdm.fit(table, None, name, predictor_fields=fields, **settings).errors
    assert (found["RMSE"], found["EXPLAINED"]) == (errors.rmse, errors.explained)
    assert errors.explained > 0.8 and sdm.load_model(found["OUTPUT"]).members[0].algorithm == name


@pytest.mark.parametrize("name", [name for name in sdm.ALGORITHMS if name not in MEASURING])
def test_each_fit_tool_gives_the_engines_model(run, tmp_path, name):
    as_frame(virtual_sample(rows=200)).to_csv(tmp_path / "t.csv", index=False)
    inputs = {
        "OCCURRENCES": tmp_path / "t.csv",
        "PREDICTOR_FIELDS": ["heat", "rain"],
        "RESPONSE_FIELD": "pa",
    }
    found = run(f"fit{name}", **inputs, SEED=4, FOLDS=2, OUTPUT=tmp_path / "m.sdmz")
    model = sdm.fit(
        tmp_path / "t.csv", None, name, predictor_fields=["heat", "rain"], seed=4, folds=2
    )
    expected = model.metrics.auc, model.metrics.tss, model.threshold, model.sample.n_presences
    assert (found["AUC"], found["TSS"], found["THRESHOLD"], found["PRESENCES"]) == expected
    assert (
        type(found["AUC"]) is float and sdm.load_model(found["OUTPUT"]).members[0].algorithm == name
    )


def test_settings_reach_the_algorithm(run, example, points, tmp_path):
    inputs = {
        "OCCURRENCES": points,
        "PREDICTORS": [str(example.climate)],
        "OUTPUT": tmp_path / "m.sdmz",
    }
    run("fitmaxent", **inputs, FEATURES="lq", OUTPUT_FORMAT="raw", REGULARISATION=2.5)
    settings = sdm.load_model(tmp_path / "m.sdmz").members[0].settings
    assert (settings["features"], settings["output_format"], settings["regularisation"]) == (
        "lq",
        "raw",
        2.5,
    )
    run(
        "fitensemble",
        **inputs,
        ALGORITHMS=["glm", "bioclim"],
        METHOD="median",
        BACKGROUND_POINTS=300,
    )
    model = sdm.load_model(tmp_path / "m.sdmz")
    assert [m.label for m in model.members] == [
        "bioclim",
        "glm",
    ] and model.consensus.method == "median"
    with pytest.raises(QgsProcessingException, match="OUTPUT_FORMAT"):
        run("fitmaxent", **inputs, OUTPUT_FORMAT="cumulative")


def test_a_projected_layer_and_its_selection(run, example, model, points, tmp_path):
    inputs = {"PREDICTORS": [str(example.climate)], "OUTPUT": tmp_path / "m.sdmz"}
    assert run("fitbioclim", OCCURRENCES=points, **inputs)["PRESENCES"] == model.sample.n_presences
    QgsProject.instance().addMapLayer(points)
    points.selectByIds([int(row) for row in model.sample.ids[:20]])
    selected = QgsProcessingFeatureSourceDefinition(points.id(), selectedFeaturesOnly=True)
    assert run("fitbioclim", OCCURRENCES=selected, **inputs)["PRESENCES"] == 20


def test_a_rasters_crs_and_nodata_overrides_are_honoured(run, example, model, model_path, tmp_path):
    wrong = rewrite_raster(example.climate, tmp_path / "wrong.tif", crs="EPSG:3857")
    layer = QgsRasterLayer(str(wrong), "climate")
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(-99, 8)])
    run("project", MODEL=model_path, PREDICTORS=[layer], OUTPUT=tmp_path / "map.tif")
    sdm.project(model, example.climate, tmp_path / "expected.tif")
    cold = read_raster(example.climate) <= 8
    assert cold.any() and QgsRasterLayer(str(tmp_path / "map.tif")).crs().authid() == "EPSG:4326"
    expected = np.where(cold, np.nan, read_raster(tmp_path / "expected.tif"))
    assert_array_equal(read_raster(tmp_path / "map.tif"), expected)


@pytest.mark.parametrize("output", ["TEMPORARY_OUTPUT", "p.gpkg", "p.shp"])
def test_predict_keeps_rows_and_geometry(run, example, model_path, points, tmp_path, output):
    inputs = {"MODEL": model_path, "PREDICTORS": [str(example.climate)]}
    run("project", **inputs, OUTPUT=tmp_path / "map.tif")
    found = run(
        "predict", **inputs, INPUT=points, OUTPUT=tmp_path / output if "." in output else output
    )
    layer = QgsVectorLayer(found["OUTPUT"]) if "." in output else found["OUTPUT"]
    rows = list(layer.getFeatures())
    assert [row.geometry().asPoint() for row in rows] == [
        f.geometry().asPoint() for f in points.getFeatures()
    ]
    expected = values_at(
        tmp_path / "map.tif", *([row[k] for row in rows] for k in ("longitude", "latitude"))
    )
    assert_allclose([row.attributes()[-1] for row in rows], expected, atol=1e-7)


def test_predict_on_a_spreadsheets_table_needs_no_coordinates(run, model, model_path, tmp_path):
    frame = pd.DataFrame(
        model.sample.values[:3], columns=[name.upper() for name in model.sample.names]
    )
    frame.loc[1, "BIO4"] = np.nan
    frame.assign(code=["007", "=1+1", "é"]).to_csv(
        tmp_path / "t.csv", sep=";", decimal=",", index=False, encoding="cp1252"
    )
    run("predict", MODEL=model_path, INPUT=tmp_path / "t.csv", OUTPUT=tmp_path / "p.csv")
    found = pd.read_csv(tmp_path / "p.csv")
    assert list(found["code"]) == ["007", "'=1+1", "é"]
    assert_allclose(
        found["suitability"], model.scores(model.sample.columns[:, :3]) * [1, np.nan, 1], atol=1e-7
    )


def test_evaluate_threshold_consensus_and_range_change(run, example, model, model_path, tmp_path):
    climate = {"MODEL": model_path, "PREDICTORS": [str(example.climate)]}
    found = run("evaluate", **climate, OCCURRENCES=example.surveys, OUTPUT="TEMPORARY_OUTPUT")
    assert found["KAPPA"] == sdm.evaluate(model, example.surveys, example.climate)[0].overall.kappa
    assert found["OUTPUT"].featureCount() == 12
    assert run("evaluate", MODEL=model_path, OUTPUT=tmp_path / "s.csv")["AUC"] == model.metrics.auc
    assert run("threshold", MODEL=model_path, RULE="p10")["THRESHOLD"] == sdm.threshold(
        model, rule="p10"
    )

    now = run("project", **climate, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    cut = run(
        "threshold", MODEL=model_path, RULE="fixed", VALUE=2, INPUT=now, OUTPUT="TEMPORARY_OUTPUT"
    )
    mixed = run(
        "consensus",
        INPUT=[now, cut["OUTPUT"]],
        METHOD="weighted",
        WEIGHTS="1, 3",
        OUTPUT="TEMPORARY_OUTPUT",
    )
    assert_allclose(read_raster(mixed["OUTPUT"]), read_raster(now) / 4, atol=1e-7)
    change = run("rangechange", CURRENT=now, FUTURE=cut["OUTPUT"], OUTPUT="TEMPORARY_OUTPUT")
    assert (
        change["RCI"] == -1
        and change["SHIFT_KM"] is None
        and change["LOST_KM2"] == change["CURRENT_KM2"]
    )
    assert (
        run("rangechange", CURRENT=now, FUTURE=now, THRESHOLD=0, OUTPUT="TEMPORARY_OUTPUT")[
            "CURRENT_KM2"
        ]
        > change["CURRENT_KM2"]
    )


def test_maps_load_styled(run, example, model_path, tmp_path):
    context, project = QgsProcessingContext(), QgsProject.instance()
    context.setProject(project)
    names = ["OUTPUT", "BINARY", "UNCERTAINTY", "NOVELTY"]
    outputs = {
        k: QgsProcessingOutputLayerDefinition(str(tmp_path / f"{k}.tif"), project) for k in names
    }
    run("project", context=context, MODEL=model_path, PREDICTORS=[str(example.climate)], **outputs)
    layers = {}
    for name in names:
        path = str(tmp_path / f"{name}.tif")
        layer = QgsRasterLayer(path, name, "gdal", QgsRasterLayer.LayerOptions(False))
        details = context.layerToLoadOnCompletionDetails(path)
        details.postProcessor().postProcessLayer(layer, context, QgsProcessingFeedback())
        layers[name] = layer
    renderers = {name: layer.renderer() for name, layer in layers.items()}
    assert [item.label for item in renderers.pop("BINARY").classes()] == ["Unsuitable", "Suitable"]
    assert {renderer.type() for renderer in renderers.values()} == {"singlebandpseudocolor"}
    assert (
        renderers["OUTPUT"].classificationMax() == 1 > renderers["UNCERTAINTY"].classificationMax()
    )


@pytest.mark.parametrize("tool", ["fitensemble", "project", "createexample"])
def test_long_tools_show_progress_and_can_be_cancelled(
    run, example, model_path, points, tmp_path, tool
):
    large = rewrite_raster(example.climate, tmp_path / "large.tif", lambda v: np.tile(v, (1, 8, 4)))
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: 10 < percent < 100 and feedback.cancel())
    inputs = {"OCCURRENCES": points, "MODEL": model_path, "PREDICTORS": [str(large)]}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(tool, feedback, **inputs, OUTPUT=tmp_path / "out.tif")
    assert not [path for path in tmp_path.iterdir() if not path.name.startswith("large")]


def test_tools_run_one_after_another_as_background_tasks(run, example, model_path, tmp_path):
    """QGIS reuses a thread whose Python state is gone, which crashes a careless use of pyproj."""
    tool = QgsApplication.processingRegistry().algorithmById("sdm:project")
    for number, zone in enumerate((32625, 32624, 32626, 32623)):
        layers = rewrite_raster(example.climate, tmp_path / f"{zone}.tif", crs=f"EPSG:{zone}")
        output = tmp_path / f"map{number}.tif"
        inputs = {"MODEL": str(model_path), "PREDICTORS": [str(layers)], "OUTPUT": str(output)}
        context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
        task = QgsProcessingAlgRunnerTask(tool, inputs, context, feedback)
        task.executed.connect(loop.quit)
        QgsApplication.taskManager().addTask(task)
        loop.exec()
        assert_array_equal(read_raster(output), read_raster(tmp_path / "map0.tif"))
