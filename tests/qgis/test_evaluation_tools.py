import pandas as pd
import pytest
from qgis.core import QgsProcessingException
from support import read_raster

import sdm_engine as sdm


def test_folds_show_as_points(run, model, model_path):
    layer = run("folds", MODEL=model_path, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    rows = list(layer.getFeatures())
    assert len(rows) == len(model.sample) and {row["fold"] for row in rows} == {1, 2, 3, 4, 5}
    assert rows[0].geometry().asPoint().x() == model.sample.points.x[0]


def test_a_projected_map_scores_as_its_model_does(run, example, model, tmp_path):
    sdm.project(model, example.climate, tmp_path / "map.tif")
    found = run(
        "evaluatemap",
        INPUT=tmp_path / "map.tif",
        OCCURRENCES=example.surveys,
        OUTPUT=tmp_path / "s.csv",
    )
    expected = sdm.evaluate(model, example.surveys, example.climate)[0].overall
    assert (found["AUC"], found["TSS"], found["BOYCE"]) == (
        expected.auc,
        expected.tss,
        expected.boyce,
    )


def test_collinearity_writes_the_kept_layers(run, example, tmp_path):
    outputs = {
        "OUTPUT": tmp_path / "v.csv",
        "LAYERS": tmp_path / "kept.tif",
        "REPORT": tmp_path / "r.html",
    }
    kept = run("collinearity", PREDICTORS=[str(example.climate)], PROTECTED="bio1", **outputs)[
        "KEPT"
    ].split(",")
    table = pd.read_csv(outputs["OUTPUT"])
    assert kept[0] == "bio1" and len(kept) == len(read_raster(outputs["LAYERS"], None)) < 6
    assert table["vif_before"].max() > 10 >= table["vif_after"][1:].max()


def test_evaluate_writes_settings_folds_and_a_comparison(run, example, tmp_path):
    tuned, plain = tmp_path / "tuned.sdmz", tmp_path / "plain.sdmz"
    inputs = {"OCCURRENCES": example.occurrences, "PREDICTORS": [str(example.climate)]}
    inputs |= {"SPECIES": example.species[0], "BACKGROUND_POINTS": 300, "FOLDS": 3}
    grid = {"TUNE": "degree = 1, 2; features = l, lq", "TUNING_RULE": "aicc"}
    report = tmp_path / "r.html"
    run("fitensemble", ALGORITHMS=["glm", "maxent"], OUTPUT=tuned, REPORT=report, **inputs, **grid)
    for words in ("Settings tried", "ΔAICc", "Scores in each fold", "the lowest AICc"):
        assert words in report.read_text(encoding="utf-8")
    run("fitbioclim", OUTPUT=plain, **inputs)
    paths = {name: tmp_path / f"{name}.csv" for name in ("TUNING", "FOLD_SCORES", "COMPARISON")}
    found = run("evaluate", MODEL=tuned, OTHER_MODEL=plain, OUTPUT=tmp_path / "s.csv", **paths)
    comparison = sdm.compare_models(tuned, plain)
    assert (found["DIFFERENCE"], found["DIFFERENCE_LOW"]) == (comparison.difference, comparison.low)
    tables = sdm.tuning_table(tuned), sdm.fold_scores(tuned), comparison.table
    for path, table in zip(paths.values(), tables, strict=True):
        written = pd.read_csv(path).astype(table.dtypes)
        pd.testing.assert_frame_equal(written, table)
    with pytest.raises(QgsProcessingException, match="needs two models"):
        run("evaluate", MODEL=tuned, OUTPUT=tmp_path / "s.csv", COMPARISON=paths["COMPARISON"])
