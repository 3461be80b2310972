"""A folder never passes an old file for a new one, and a report gives no site away."""

import base64
import re
import sys

import numpy as np
import pandas as pd
import pytest
from support import listener, rewrite_raster

import sdm_engine as sdm
from sdm_engine.base.output_record import RECORD, output_folder


@pytest.fixture(scope="module")
def models(example):
    data = example.occurrences, example.climate, "glm"
    return [sdm.fit(*data, species=name, background_points=500) for name in example.species[:2]]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_second_forecast_leaves_only_its_own_files_and_the_users(example, models, tmp_path):
    out = tmp_path / "out"
    first = sdm.project_scenarios(models[0], example.folder / "future", out, km_per_decade=5)
    for path in first.maps:
        path.with_suffix(".qml").write_text("a style")
    (out / "change" / "notes.txt").write_text("mine")
    sdm.project_scenarios(models[1], example.futures[:1], out)
    sdm.project_scenarios(models[1], example.futures[:1], tmp_path / "fresh")
    found, fresh = files_in(out), files_in(tmp_path / "fresh")
    styles = {name.replace(".tif", ".qml") for name in fresh if name.endswith(".tif")}
    assert {k: v for k, v in found.items() if k not in styles} == fresh | {
        "change/notes.txt": b"mine"
    }


@pytest.mark.parametrize("name", ["scenarios.csv", "variance.csv", "suitability/baseline.tif"])
def test_a_file_that_no_run_wrote_is_never_replaced(example, models, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(sdm.OutputError, match="record of its own files; move it"):
        sdm.project_scenarios(models[0], example.futures[:1], tmp_path)
    assert files_in(tmp_path) == {name: b"mine"}
    (tmp_path / name).rename(tmp_path / "moved")
    assert sdm.project_scenarios(models[0], example.futures[:1], tmp_path).layers[0].exists()


def test_the_table_of_scenarios_survives_as_an_input_and_when_edited(example, models, tmp_path):
    sdm.project_scenarios(models[0], example.futures[:2], tmp_path)
    table = tmp_path / "scenarios.csv"
    assert len(sdm.project_scenarios(models[0], table, tmp_path).scenarios) == 2
    pd.read_csv(table).head(1).to_csv(table, index=False)
    with pytest.raises(sdm.OutputError, match="has been edited; give it as the scenarios"):
        sdm.project_scenarios(models[0], example.futures[:2], tmp_path)
    sdm.project_scenarios(models[0], table, tmp_path)
    assert len(pd.read_csv(table)) == 1 and len(list(tmp_path.glob("suitability/*.tif"))) == 2


def test_a_failed_run_changes_nothing_and_an_edited_file_stays(tmp_path):
    with output_folder(tmp_path) as folder:
        for name in "abc":
            folder.stage(f"deep/{name}.csv").write_text(name)
    with pytest.raises(sdm.InputError), output_folder(tmp_path) as folder:
        folder.stage("deep/a.csv").write_text("new")
        raise sdm.InputError("stop")
    (tmp_path / "deep" / "b.csv").write_text("edited")
    assert files_in(tmp_path) == {"deep/a.csv": b"a", "deep/b.csv": b"edited", "deep/c.csv": b"c"}
    with output_folder(tmp_path) as folder:
        folder.stage("d.csv").write_text("d")
    assert files_in(tmp_path) == {"deep/b.csv": b"edited", "d.csv": b"d"}


def test_a_second_analysis_leaves_no_table_of_the_first(tmp_path):
    rows = pd.DataFrame({"species": [*"aabbcc"], "threshold": [*"xy"] * 3})
    rows.assign(rci=[-0.5, -0.4, 0.1, 0.3, -0.2, 0]).to_csv(tmp_path / "results.csv", index=False)
    rows.assign(algorithm=rows.threshold, auc=np.linspace(0.6, 0.9, 6)).to_csv(tmp_path / "a.csv")
    first = sdm.analyse_study(tmp_path / "results.csv", tmp_path / "out")
    second = sdm.analyse_study(tmp_path / "a.csv", tmp_path / "out")
    assert first.tables.keys() - second.tables.keys()
    assert files_in(tmp_path / "out").keys() == {
        "analyses.csv",
        *(f"{k}.csv" for k in second.tables),
    }


@pytest.mark.parametrize("tool", ["range_change", "agreement", "dispersal"])
def test_two_species_maps_have_no_range_change(example, models, tmp_path, tool):
    maps = tmp_path / "now.tif", tmp_path / "2050.tif"
    for model, climate, path in zip(
        models, (example.climate, example.futures[0]), maps, strict=True
    ):
        sdm.project(model, climate, path)
    with pytest.raises(sdm.InputError, match=f"2050.tif is of {example.species[1]}"):
        getattr(sdm, tool)(*maps, tmp_path / "out.tif")


def test_a_future_that_lacks_part_of_the_range_is_refused_or_pointed_out(example, models, tmp_path):
    def without(path, name, one_in):
        gaps = np.where(np.arange(120) % one_in, 0, np.nan)[:, None]
        rewrite_raster(path, tmp_path / name, lambda values: values + gaps)
        return tmp_path / name

    future = without(example.futures[0], "A_ssp126_2050.tif", 3)
    with pytest.raises(
        sdm.InputError, match=r"A_ssp126_2050.* no data for 3\d% of the present range"
    ):
        sdm.project_scenarios(models[0], [future], tmp_path / "out")
    masked = without(example.climate, "now.tif", 3)
    forecast = sdm.project_scenarios(models[0], [future], tmp_path / "out", baseline=masked)
    assert forecast.periods[0]["uncovered_km2"] == 0
    progress, messages = listener()
    future = without(example.futures[0], "B_ssp126_2050.tif", 10)
    sdm.project_scenarios(models[0], [future], tmp_path / "out", progress=progress)
    assert re.search(r"Up to (9|1\d)% of the range has no future data", " ".join(messages))


@pytest.mark.parametrize("on_rasters", [True, False])
def test_no_report_holds_an_exact_site(example, tmp_path, on_rasters):
    sites = pd.read_csv(example.occurrences)[["longitude", "latitude"]].sample(150, random_state=0)
    sites = sites.assign(seen=np.arange(150) % 2, heat=np.arange(150) % 7)
    data = {"predictors": example.climate} if on_rasters else {"predictor_fields": ["heat"]}
    model = sdm.fit(
        sites, algorithms="glm", response_field="seen", report=tmp_path / "a.html", **data
    )
    sdm.autocorrelation(model=model, report=tmp_path / "b.html")
    for page in map(str, (path.read_text() for path in tmp_path.glob("*.html"))):
        tables = [
            base64.b64decode(x).decode() for x in re.findall(r"text/csv;base64,([^\"]+)", page)
        ]
        assert tables
        for text in re.sub(r"base64,[^\"]+", "", page), *tables:
            for lon, lat in sites[["longitude", "latitude"]].to_numpy():
                assert f"{lon:.4f}"[:-1] not in text or f"{lat:.4f}"[:-1] not in text


def test_a_missing_package_is_named_with_its_remedy(example, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    with pytest.raises(sdm.SdmError, match=r"'sklearn.tree' is missing; install"):
        sdm.fit(example.occurrences, example.climate, "cart", species=example.species[0])
