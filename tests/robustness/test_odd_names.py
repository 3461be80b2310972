"""Whatever a species or a variable is called, it stays text and keeps its own files."""

import base64
import csv
import io
import json
import os
import re
import shutil
import unicodedata
from xml.etree import ElementTree

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from robustness.writes import CLIMATE, FUTURE, RECORDS
from support import listener, rewrite_raster

import sdm_engine as sdm
from sdm_engine.base.output_record import folder_name
from sdm_engine.base.outputs import safe_names
from sdm_engine.data.delimited import read_table

LONG = "Ж" * 150 + "語" * 150
SPECIES = ("=1+1", "<script>", "../x", "CON", "Abies × borisii-regis", r"$\bad{$ @a", LONG)
VARIABLES = ("<script>a</script>", "=1+1", "../x", "CON", r"$\bad{$", f"@{LONG}")
GCMS = ("=1+1", "<script>", "../x", "CON", r"$\bad{$", LONG, f"{LONG}2")
SMALL = {"background_points": 100, "design": "random", "folds": 2}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    table = pd.read_csv(RECORDS)
    table = pd.concat(
        [table.sample(40, random_state=i).assign(species=s) for i, s in enumerate(SPECIES)]
    )
    table.to_csv(folder / "records.csv", index=False)
    rewrite_raster(CLIMATE, folder / "now.tif", names=VARIABLES)
    rewrite_raster(min(FUTURE.iterdir()), folder / "later.tif", names=VARIABLES)
    scenarios = {"gcm": GCMS, "emissions": "-1+a", "period": r"+<b>$\bad{$", "file": "later.tif"}
    pd.DataFrame(scenarios).to_csv(folder / "scenarios.csv", index=False)
    return folder


@pytest.fixture
def out(tmp_path):
    """A folder that nothing may be written outside of."""
    (folder := tmp_path / "out").mkdir()
    yield folder
    assert os.listdir(tmp_path) == ["out"]
    paths = [path.relative_to(folder) for path in folder.rglob("*")]
    assert len({str(path).casefold() for path in paths}) == len(paths)
    for path in paths:
        assert re.fullmatch(r"[\w.-]+", path.name) and path.name.split(".")[0].upper() != "CON"
        if path.suffix == ".csv":
            assert_inert((folder / path).read_bytes())
        elif path.suffix == ".html":
            assert_escaped(folder / path)
        elif path.suffix in (".qml", ".qmd", ".xml"):
            assert ElementTree.parse(folder / path).find(".//script") is None


def assert_inert(data):
    for row in csv.reader(io.StringIO(data.decode("utf-8-sig"))):
        for cell in row:
            assert not re.match(r"\s*[-+=@]", cell) or float(cell) is not None


def assert_escaped(path):
    page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    assert not page.find_all(["script", "b"])
    links = page.find_all(download=True)
    for link in links:
        assert re.fullmatch(r"[\w.-]{1,120}", link["download"])
        assert_inert(base64.b64decode(link["href"].partition(",")[2]))


def text_of(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").get_text()


def fit(inputs, species, algorithms="glm", **more):
    return sdm.fit(
        inputs / "records.csv", inputs / "now.tif", algorithms, species=species, **SMALL, **more
    )


def test_a_fit_and_its_explanation(inputs, out):
    progress, log = listener()
    files = {"output": out / "a.sdmz", "report": out / "fit.html"}
    fit(inputs, SPECIES[5], ["glm", "bioclim"], progress=progress, **files)
    model = sdm.load_model(out / "a.sdmz")
    assert model.species == SPECIES[5] and set(model.sample.names) == set(VARIABLES)
    files = {"output": out / "a.csv", "curves": out / "b.csv", "report": out / "explained.html"}
    sdm.explain(model, bands=False, shuffles=1, jackknife=False, **files)
    sdm.collinearity(inputs / "now.tif", output=out / "c.csv", report=out / "related.html")
    sdm.limiting_factor(model, inputs / "now.tif", out / "limits.tif")
    for text in " ".join(log), *map(text_of, out.glob("*.html")):
        assert all(name in text for name in VARIABLES)


def test_a_forecast(inputs, out):
    sdm.project_scenarios(
        fit(inputs, "<script>"), inputs / "scenarios.csv", out, report=out / "a.html"
    )
    assert all(name in text_of(out / "a.html") for name in ("<script>", r"+<b>$\bad{$"))
    assert len(list(out.glob("change/*.tif"))) >= len(GCMS)
    assert {name.lstrip("'") for name in pd.read_csv(out / "scenarios.csv")["gcm"]} == set(GCMS)


def test_a_study(inputs, out):
    sets = {"=a": VARIABLES[:2], "=A": VARIABLES[2:4], LONG: VARIABLES[4:]}
    pd.read_csv(inputs / "scenarios.csv")[:2].to_csv(inputs / "two.csv", index=False)
    lines = [
        "version = 1",
        '[data]\noccurrences = "records.csv"\npredictors = "now.tif"\nscenarios = "two.csv"',
        '[decisions]\nalgorithms = "glm"\nconsensus = ["mean", "median"]\n[settings]',
        *(f"{key} = {json.dumps(value)}" for key, value in SMALL.items()),
        "[predictor_sets]",
        *(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in sets.items()),
    ]
    (inputs / "study.toml").write_text("\n".join(lines))
    run = sdm.run_study(inputs / "study.toml", out, threads=1)
    assert not run.failed and set(run.pending) == set(SPECIES)
    for species in SPECIES:
        models = [
            sdm.load_model(p) for p in (out / "species" / folder_name(species)).glob("*.sdmz")
        ]
        assert [model.species for model in models] == [species] * len(sets)
    shutil.rmtree(out / "analyses")
    again = sdm.analyse_study(out, out / "analyses", example_species="=1+1")
    assert not {"Best and worst case", "Where the rules agree"} & again.left_out.keys()
    text = text_of(out / "report.html")
    assert all(name in text for name in SPECIES) and "'=1+1" not in text


def test_through_processing(qgis, inputs, out):
    import processing
    from qgis.core import QgsRasterLayer, QgsVectorLayer

    def run(tool, **parameters):
        return processing.run(f"sdm:{tool}", {key: str(v) for key, v in parameters.items()})

    records, layers, model = inputs / "records.csv", inputs / "now.tif", out / "a.sdmz"
    fitting = {"SPECIES": "<script>", "BACKGROUND_POINTS": 100, "OUTPUT": model}
    run("fitglm", OCCURRENCES=records, PREDICTORS=layers, REPORT=out / "a.html", **fitting)
    run("project", MODEL=model, PREDICTORS=layers, OUTPUT=out / "a.tif")
    (layer := QgsRasterLayer(str(out / "a.tif"))).loadDefaultMetadata()
    assert layer.metadata().keywords()["species"] == ["<script>"]
    run("limitingfactor", MODEL=model, PREDICTORS=layers, OUTPUT=out / "b.tif")
    layer = QgsRasterLayer(str(out / "b.tif"))
    labels = {item.label for item in layer.renderer().classes()}
    assert labels >= set(VARIABLES)
    run(
        "projectscenarios",
        MODEL=model,
        SCENARIOS=inputs / "scenarios.csv",
        OUTPUT=out / "later",
        REPORT=out / "b.html",
    )
    for name in "values.csv", "values.gpkg":
        run("extractvalues", INPUT=records, PREDICTORS=layers, OUTPUT=out / name)
    layer = QgsVectorLayer(str(out / "values.gpkg"))
    assert set(layer.fields().names()) >= set(VARIABLES)
    assert {feature["species"] for feature in layer.getFeatures()} == set(SPECIES)


def test_our_own_tables_are_read_back_with_their_names(inputs, out):
    sdm.extract_values(inputs / "records.csv", inputs / "now.tif", out / "a.csv")
    model = sdm.fit(out / "a.csv", inputs / "now.tif", "bioclim", species="=1+1", **SMALL)
    assert model.species == "=1+1"
    assert read_table(out / "a.csv").columns[-6:] == list(VARIABLES)


@pytest.mark.parametrize("twin", ["Heat", "he-at", "heat!"])
def test_variables_that_differ_only_in_case_or_punctuation_are_refused(inputs, tmp_path, twin):
    layers = rewrite_raster(CLIMATE, tmp_path / "a.tif", lambda v: v[:2], names=["heat", twin])
    with pytest.raises(sdm.InputError, match="given twice"):
        sdm.fit(inputs / "records.csv", layers, "glm", species="CON")


@given(st.lists(st.text(max_size=120) | st.sampled_from([LONG, "COM¹", "ı", "I", "한", "한"])))
def test_file_names_fit_and_differ_on_any_system(texts):
    found = safe_names(texts)
    keys = {unicodedata.normalize("NFD", name.upper()) for name in found}
    assert len(keys) == len(texts) and "COM¹" not in found
    assert all(len(f"{name}_frequency_{name}.tif.aux.xml".encode()) < 256 for name in found)
