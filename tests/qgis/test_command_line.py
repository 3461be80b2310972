"""The real `qgis_process`: the graphical model, the installed ZIP and bad input."""

import json
import os
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import ROOT, read_raster, rewrite_raster

import sdm_engine as sdm
from sdm_qgis.plugin import _runs_only_our_tools

MODEL = "sdm_qgis/models/forecast.model3"


def forecast_inputs(example, folder):
    outputs = {
        "model": "model.sdmz",
        "scores": "scores.csv",
        "report": "report.html",
        "suitability_now": "now.tif",
        "range_now": "range.tif",
        "suitability_in_future": "future.tif",
        "range_change": "change.tif",
        "areas": "areas.csv",
    }
    return {
        "OCCURRENCES": str(example.occurrences),
        "SPECIES": example.species[0],
        "CURRENT": [str(example.climate)],
        "FUTURE_1": [str(example.futures[3])],
        "FUTURE_2": [str(example.futures[7])],
        "RULE": "sespeql",
        **{name: str(folder / file) for name, file in outputs.items()},
    }


def check_forecast(example, folder):
    """The chain's numbers are those of the same steps done by hand, and near the truth."""
    model = sdm.load_model(folder / "model.sdmz")
    cut = sdm.threshold(model, rule="sespeql")
    maps = [folder / "a.tif", folder / "b.tif"]
    for path, index in zip(maps, (3, 7), strict=True):
        sdm.project(model, example.futures[index], path)
    future = read_raster(folder / "future.tif")
    np.testing.assert_allclose(future, np.mean(list(map(read_raster, maps)), axis=0), atol=1e-6)
    expected = sdm.range_change(folder / "now.tif", folder / "future.tif", threshold=cut)
    areas = pd.read_csv(folder / "areas.csv").iloc[0]
    assert areas["rci"] == pytest.approx(expected.rci) and -0.9 < areas["rci"] < -0.2
    assert (
        np.nansum(read_raster(folder / "range.tif"))
        == np.isin(read_raster(folder / "change.tif"), [1, 3]).sum()
    )
    assert pd.read_csv(folder / "scores.csv")["auc"][0] == pytest.approx(model.metrics.auc)
    assert example.species[0] in (folder / "report.html").read_text()


def test_the_bundled_model_runs_the_whole_job(qgis_process, example, tmp_path):
    folder = tmp_path / "my runs" / "été"
    folder.mkdir(parents=True)
    qgis_process(str(ROOT / MODEL), **forecast_inputs(example, folder))
    check_forecast(example, folder)


def test_the_block_cache_is_limited_only_where_every_step_is_ours(run, tmp_path):
    mixed, damaged = tmp_path / "mixed.model3", tmp_path / "damaged.model3"
    text = (ROOT / MODEL).read_text(encoding="utf-8")
    mixed.write_text(text.replace("sdm:consensus", "native:cellstatistics"), encoding="utf-8")
    damaged.write_text(text[:500], encoding="utf-8")
    assert _runs_only_our_tools("sdm:project") and _runs_only_our_tools(str(ROOT / MODEL))
    for other in ("native:buffer", mixed, damaged, tmp_path / "missing.model3"):
        assert not _runs_only_our_tools(str(other))


def test_the_zip_runs_it_from_an_empty_profile(example, tmp_path):
    subprocess.run([ROOT / "scripts" / "build-zip", tmp_path], check=True, capture_output=True)
    with zipfile.ZipFile(tmp_path / "species_distribution.zip") as archive:
        names = archive.namelist()
        archive.extractall(tmp_path / "profiles" / "default" / "python" / "plugins")
    assert {f"species_distribution/{name}" for name in ("LICENSE", "metadata.txt", MODEL)} <= set(
        names
    )
    assert not [name for name in names if "__pycache__" in name or "/tests/" in name]
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "QGIS_PLUGINPATH")}
    options = {
        "env": env | {"QGIS_CUSTOM_CONFIG_PATH": str(tmp_path)},
        "cwd": tmp_path,
        "text": True,
    }

    def qgis(*arguments, **extra):
        command = [ROOT / "scripts" / "in-env", "qgis_process", *arguments]
        done = subprocess.run(command, capture_output=True, timeout=600, **options, **extra)
        assert done.returncode == 0, done.stderr

    qgis("plugins", "enable", "species_distribution")
    qgis(
        "run", "sdm:forecast", "-", input=json.dumps({"inputs": forecast_inputs(example, tmp_path)})
    )
    check_forecast(example, tmp_path)
    assert list(tmp_path.glob("profiles/**/sdm_engine/kernels/__pycache__/*.nbi"))


BAD = {
    "off the grid": ("fitglm", {"OCCURRENCES": "far.csv"}, "No row of far.csv lies on a cell"),
    "one class": (
        "fitglm",
        {"OCCURRENCES": "near.csv", "RESPONSE_FIELD": "seen"},
        "one class only",
    ),
    "no CRS": ("fitglm", {"OCCURRENCES": "metres.csv"}, "set the CRS of the records"),
    "duplicate": (
        "fitglm",
        {"OCCURRENCES": "near.csv", "PREDICTORS": ["all.tif", "one.tif"]},
        "given twice",
    ),
    "missing": ("project", {"PREDICTORS": "one.tif"}, "There is no 'bio4'"),
    "damaged": ("project", {"MODEL": "cut.sdmz"}, "cut.sdmz is damaged"),
    "unwritable": ("project", {"OUTPUT": "near.csv/out.tif"}, "Cannot write"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_one_sentence_and_leaves_nothing(
    qgis_process, example, model_path, tmp_path, case
):
    near = pd.read_csv(example.occurrences)[["longitude", "latitude"]][:30]
    near.assign(seen=1).to_csv(tmp_path / "near.csv", index=False)
    (near + 30).to_csv(tmp_path / "far.csv", index=False)
    (near * 1e5).set_axis(["x", "y"], axis=1).to_csv(tmp_path / "metres.csv", index=False)
    rewrite_raster(example.climate, tmp_path / "all.tif")
    rewrite_raster(example.climate, tmp_path / "one.tif", lambda values: values[0], ["BIO_01"])
    (tmp_path / "cut.sdmz").write_bytes(model_path.read_bytes()[:5000])
    before = set(tmp_path.iterdir())
    tool, parameters, message = BAD[case]
    usual = {"MODEL": model_path, "PREDICTORS": "all.tif", "OUTPUT": "out.tif"}
    errors = qgis_process(tool, fails=True, **usual | parameters)
    # QGIS repeats an error when it answers in JSON.
    (line,) = {line for line in errors.splitlines() if line and "QStandardPaths" not in line}
    assert message in line and ". " not in line
    # QGIS itself leaves statistics beside a raster that it opens.
    assert not [path for path in set(tmp_path.iterdir()) - before if ".tif.aux" not in path.name]
