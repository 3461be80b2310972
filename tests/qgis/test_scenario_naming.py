"""Names, periods and baselines of scenarios, through the real command."""

import shutil

import pandas as pd
from numpy.testing import assert_array_equal
from support import read_raster, rewrite_raster

import sdm_engine as sdm

PAIRS = "bio1 = a, bio4 = g, bio5 = c, bio6 = d, bio12 = e, bio15 = f"


def test_a_forecast_pairs_names_parts_periods_and_finds_its_baseline(
    qgis_process, example, model_path, tmp_path
):
    folder, now, early, late = tmp_path / "in", *example.futures[:3]
    folder.mkdir()
    shutil.copy(now, folder / "current.tif")
    shutil.copy(early, folder / "future2050.tif")
    rewrite_raster(late, folder / "future2090.tif", names=list("agcdef"))
    inputs = {"MODEL": model_path, "SCENARIOS": folder, "OUTPUT": tmp_path / "out"}
    assert "future2090.tif" in qgis_process("projectscenarios", fails=True, **inputs)
    qgis_process("projectscenarios", NAME_PAIRS=PAIRS, **inputs)
    assert list(pd.read_csv(tmp_path / "out" / "consensus_change.csv")["period"]) == [2050, 2090]
    for name, layers in (("baseline", now), ("2090", late)):
        sdm.project(model_path, layers, tmp_path / "map.tif")
        mapped = read_raster(tmp_path / "out" / "suitability" / f"{name}.tif")
        assert_array_equal(mapped, read_raster(tmp_path / "map.tif"))


def test_the_workflow_refuses_two_periods(qgis_process, example, tmp_path):
    outputs = (
        "model scores report suitability_now range_now suitability_in_future range_change areas"
    )
    errors = qgis_process(
        "forecast",
        fails=True,
        OCCURRENCES=example.occurrences,
        SPECIES=example.species[0],
        CURRENT=example.climate,
        FUTURE_1=example.futures[0],
        FUTURE_2=example.futures[1],
        **dict.fromkeys(outputs.split(), "TEMPORARY_OUTPUT"),
    )
    assert "several periods" in errors


def test_a_study_files_suffix_may_be_in_capitals(qgis_process, example, tmp_path):
    path = tmp_path / "study.TOML"
    sdm.create_study(path, example.occurrences, [example.climate], [example.folder / "future"])
    qgis_process("runstudy", STUDY=path, DRY_RUN="true", OUTPUT=tmp_path / "out")
