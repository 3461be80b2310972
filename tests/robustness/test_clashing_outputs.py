"""Outputs that are also inputs, or are open elsewhere, and what killed runs leave behind."""

import errno
import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import rasterio
from robustness.writes import CLIMATE, DATA, FUTURE, MODELS, RECORDS, WRITES, in_qgis
from support import read_raster

import sdm_engine as sdm
from sdm_engine.base.output_record import StudyFolder
from sdm_engine.base.outputs import Outputs, unwritable

QUIET = sdm.Progress().quiet()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def another_name(path, how):
    other = path.with_stem("other")
    if how == "spelling":
        return f"{path.parent}/../{path.parent.name}/./{path.name}"
    if how != "same":
        {"symbolic link": os.symlink, "hard link": os.link}[how](path, other)
        if not os.path.lexists(other):
            pytest.skip("Wine reports a symbolic link as made, but makes none")
        return other
    return path


def fit(records, **outputs):
    sdm.fit(records, CLIMATE, "bioclim", species="Virtualis arida", **outputs)


CLASHES = {
    "map": (CLIMATE, lambda given, output: sdm.project(MODELS[0], given, output)),
    "model": (MODELS[0], lambda given, output: sdm.threshold(given, output_model=output)),
    "table": (RECORDS, lambda given, output: sdm.extract_values(given, CLIMATE, output)),
    "report": (RECORDS, lambda given, output: fit(given, report=output)),
    "sink": (
        RECORDS,
        lambda given, output: in_qgis("importoccurrences", QUIET, INPUT=given, OUTPUT=output),
    ),
}


@pytest.mark.parametrize("how", ["same", "spelling", "symbolic link", "hard link"])
@pytest.mark.parametrize("kind", CLASHES)
def test_an_input_is_never_replaced(request, tmp_path, kind, how):
    if kind == "sink":
        request.getfixturevalue("qgis")
    source, write = CLASHES[kind]
    given = Path(shutil.copy(source, tmp_path))
    output, before = another_name(given, how), contents(tmp_path)
    with pytest.raises(sdm.SdmError, match="also an input; choose another name"):
        write(given, output)
    assert contents(tmp_path) == before


def test_nor_is_the_source_of_a_virtual_raster(qgis, tmp_path):
    from osgeo import gdal

    source = shutil.copy(CLIMATE, tmp_path)
    gdal.Translate(str(tmp_path / "inner.vrt"), source).Close()
    gdal.BuildVRT(str(tmp_path / "outer.vrt"), [str(tmp_path / "inner.vrt")]).Close()
    for layers in tmp_path / "inner.vrt", tmp_path / "outer.vrt":
        with pytest.raises(sdm.OutputError, match="also an input"):
            sdm.align_layers(layers, output=source)
    assert Path(source).read_bytes() == CLIMATE.read_bytes()


def test_nor_is_part_of_a_shapefile(qgis, tmp_path):
    in_qgis("importoccurrences", QUIET, INPUT=RECORDS, OUTPUT=tmp_path / "a.shp")
    before = contents(tmp_path)
    with pytest.raises(sdm.SdmError, match="also an input"):
        in_qgis("importoccurrences", QUIET, INPUT=tmp_path / "a.shp", OUTPUT=tmp_path / "a.dbf")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("role", ["baseline", "elevation"])
def test_a_forecast_spares_an_input_in_its_folder(tmp_path, role):
    (tmp_path / "suitability").mkdir()
    given = tmp_path / "suitability" / "baseline.tif"
    shutil.copy(CLIMATE if role == "baseline" else min(MODELS[0].parent.glob("*.tif")), given)
    layers, before = {"baseline": CLIMATE, role: sdm.Layer(str(given))}, contents(tmp_path)
    with pytest.raises(sdm.OutputError, match="also an input"):
        sdm.project_scenarios(MODELS[0], FUTURE, tmp_path, **layers)
    assert contents(tmp_path) == before


def test_a_study_spares_an_input_in_its_folder(tmp_path):
    shutil.copytree(DATA, tmp_path, ignore=shutil.ignore_patterns("output"), dirs_exist_ok=True)
    study = tmp_path / "study.toml"
    (tmp_path / "occurrences.csv").rename(tmp_path / "results.csv")
    study.write_text(study.read_text().replace("occurrences.csv", "results.csv"))
    before = contents(tmp_path)
    with pytest.raises(sdm.OutputError, match=r"results\.csv"):
        sdm.run_study(study, tmp_path)
    assert contents(tmp_path) == before


def test_an_input_that_is_named_late_is_spared(tmp_path):
    (target := tmp_path / "a").write_text("mine")
    with pytest.raises(sdm.OutputError, match="also an input"), Outputs() as outputs:
        outputs.stage(target).write_text("new")
        outputs.protect(target)
    assert target.read_text() == "mine"


def test_a_map_that_is_open_in_qgis_is_replaced(qgis, tmp_path):
    WRITES["style"](tmp_path, 0, QUIET)
    layer = qgis.QgsRasterLayer(str(tmp_path / "a.tif"))

    def shown():
        block = layer.dataProvider().block(1, layer.extent(), 30, 24)
        return [block.value(row, column) for row in range(24) for column in range(30)]

    before = shown()
    WRITES["style"](tmp_path, 1, QUIET)
    layer.reload()
    expected = read_raster(min(MODELS[1].parent.glob("*baseline.tif")))
    assert shown() == pytest.approx(list(expected.ravel()), abs=1e-6, nan_ok=True) != before


@pytest.mark.parametrize("kind", ["gpkg", "shp"])
def test_a_layer_that_is_open_in_qgis_is_replaced(qgis, tmp_path, kind):
    (tmp_path / "fresh").mkdir()
    WRITES[kind](tmp_path / "fresh", 1, QUIET)
    WRITES[kind](tmp_path, 0, QUIET)
    layer = qgis.QgsVectorLayer(str(tmp_path / f"a.{kind}"))
    before = [feature.attributes() for feature in layer.getFeatures()]
    assert layer.dataProvider().createSpatialIndex()
    WRITES[kind](tmp_path, 1, QUIET)
    del layer
    rows = [
        [feature.attributes() for feature in qgis.QgsVectorLayer(str(path)).getFeatures()]
        for path in (tmp_path / f"a.{kind}", tmp_path / "fresh" / f"a.{kind}")
    ]
    assert rows[0] == rows[1] != before
    assert not (tmp_path / "a.qix").exists()


def test_a_geopackage_that_is_being_edited_is_refused(qgis, tmp_path):
    WRITES["gpkg"](tmp_path, 0, QUIET)
    layer = qgis.QgsVectorLayer(str(tmp_path / "a.gpkg"))
    assert layer.startEditing() and layer.deleteFeature(1) and layer.commitChanges(False)
    with pytest.raises(sdm.SdmError, match=r"being edited .* close it in QGIS"):
        WRITES["gpkg"](tmp_path, 1, QUIET)
    count = layer.featureCount()
    layer.rollBack()
    del layer
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select count(*) from a").fetchone() == (count,)


@pytest.mark.parametrize("program", [rasterio.open, open], ids=["GDAL", "another"])
@pytest.mark.parametrize("opened_after", [0, 1, 2])
def test_with_one_map_open_all_are_replaced_or_none(tmp_path, monkeypatch, opened_after, program):
    """Opened before the run, during it, or while the files are being moved. Windows refuses."""
    WRITES["map"](tmp_path, 1, QUIET)
    later = contents(tmp_path)
    WRITES["map"](tmp_path, 0, QUIET)
    before, replace, tries = contents(tmp_path), os.replace, []

    def open_and_replace(source, target):
        if Path(target).name == "b.tif":
            if len(tries) == opened_after:
                held.enter_context(program(target))
            tries.append(target)
        replace(source, target)

    monkeypatch.setattr(os, "replace", open_and_replace)
    with ExitStack() as held:
        if os.name == "nt":
            with pytest.raises(sdm.OutputError, match=r"b\.tif .* close it if it is open in QGIS"):
                WRITES["map"](tmp_path, 1, QUIET)
            assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before
            held.close()
        WRITES["map"](tmp_path, 1, QUIET)
    assert len(tries) > opened_after and contents(tmp_path) == later != before


def test_a_move_that_fails_undoes_those_before_it(tmp_path):
    (tmp_path / "old").write_text("mine")
    with pytest.raises(sdm.OutputError, match="unwritten"), Outputs() as outputs:
        for name in "old", "new":
            outputs.stage(tmp_path / name).write_text("later")
        outputs.stage(tmp_path / "unwritten")
    assert contents(tmp_path) == {tmp_path / "old": b"mine"}


def test_a_run_leaves_alone_the_files_of_one_that_is_still_going(tmp_path):
    with Outputs() as first:
        first.stage(tmp_path / "a").write_text("first")
        with Outputs() as second:
            second.stage(tmp_path / "b").write_text("second")
    assert contents(tmp_path) == {tmp_path / "a": b"first", tmp_path / "b": b"second"}


def test_what_a_kill_left_is_not_read_as_an_input(qgis, tmp_path):
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    for hidden in "future/.sdm-partial-a/0", "output/.sdm-study/work/a":
        (tmp_path / hidden).mkdir(parents=True)
        (tmp_path / hidden / "GCM-C_ssp585_2081-2100.tif").write_bytes(CLIMATE.read_bytes()[:100])
    parameters = {"STUDY": tmp_path / "study.toml", "OUTPUT": tmp_path / "output"}
    in_qgis("runstudy", QUIET, DRY_RUN="true", **parameters)
    forecast = sdm.project_scenarios(
        MODELS[0], tmp_path / "future", tmp_path / "a", baseline=CLIMATE
    )
    assert len(forecast.scenarios) == 2


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a", "a"], "both named"), (["a" * 300], "shorter"), (["absent/a"], "folder that exists")],
)
def test_impossible_names_are_refused_at_once(tmp_path, names, message):
    with Outputs() as outputs:
        for name in names[:-1]:
            outputs.stage(tmp_path / name).touch()
        with pytest.raises(sdm.OutputError, match=message):
            outputs.stage(tmp_path / names[-1])


def test_staged_files_lie_in_no_private_folder(tmp_path):
    """On Windows they would keep its permissions, and colleagues could not open them."""
    (tmp_path / "plain").mkdir()
    with Outputs() as outputs, StudyFolder(tmp_path).locked() as scratch:
        (staged := outputs.stage(tmp_path / "a")).touch()
        modes = {path.stat().st_mode for path in (*staged.parents[:2], scratch)}
    assert modes == {(tmp_path / "plain").stat().st_mode}


def test_a_path_too_long_for_windows_is_not_called_missing(monkeypatch):
    monkeypatch.setattr("sdm_engine.base.outputs._LONGEST_PATH", 247)
    for length, remedy in (100, "folder that exists"), (270, "shorter path"):
        error = FileNotFoundError(errno.ENOENT, "No such file", "a" * length)
        assert remedy in str(unwritable([Path("a")], error))


def test_a_quarto_document_is_not_taken_for_a_maps_metadata(qgis, tmp_path):
    (document := tmp_path / "oak.qmd").write_text("---\ntitle: My thesis\n---\n")
    (tmp_path / "oak.qml").write_text("<!DOCTYPE qgis><qgis/>")
    in_qgis("project", QUIET, MODEL=MODELS[0], PREDICTORS=CLIMATE, OUTPUT=tmp_path / "oak.tif")
    assert "renderer" in (tmp_path / "oak.qml").read_text("utf-8")
    assert document.read_text().count("My thesis") == 1


def test_scenarios_may_be_listed_as_files(tmp_path):
    files, folder = sorted((DATA / "future").glob("*.tif")), DATA / "future"
    listed, found = (
        sdm.project_scenarios(MODELS[0], source, tmp_path / name, baseline=CLIMATE)
        for name, source in (("a", files), ("b", folder))
    )
    assert [path.name for path in listed.layers] == [path.name for path in found.layers]
    tables = [(tmp_path / name / "range_change.csv").read_text("utf-8") for name in "ab"]
    assert len(listed.scenarios) == 2 and tables[0] == tables[1]
