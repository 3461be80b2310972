"""The engine with Python's own objects: the same answers as with files, and our own errors."""

import doctest
import inspect
import pydoc

import geopandas as gpd
import nbformat
import numpy as np
import pandas as pd
import pyproj
import pytest
import rioxarray
import shapely
import xarray as xr
from nbclient import NotebookClient
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, read_raster

import sdm_engine as sdm

QUICK = {"algorithms": "glm", "folds": 2, "background_points": 1000}


@pytest.fixture(scope="module")
def table(example):
    table = pd.read_csv(example.occurrences).query("species == @example.species[0]")
    return table[["longitude", "latitude"]].set_axis(np.arange(len(table))[::-1] + 500)


@pytest.fixture(scope="module")
def points(table):
    shapes = gpd.points_from_xy(table.longitude, table.latitude, crs=4326)
    return gpd.GeoDataFrame({"site": table.index}, table.index, geometry=shapes).to_crs(3857)


@pytest.fixture(scope="module")
def model(table, example):
    return sdm.fit(table, example.climate, **QUICK)


def dataset(path):
    bands = rioxarray.open_rasterio(path, masked=True).load()
    names = list(bands.attrs.pop("long_name"))
    return bands.assign_coords(band=names).to_dataset("band")


FORMS = {
    "dataset": dataset,
    "rioxarray": rioxarray.open_rasterio,
    "bands reversed": lambda path: rioxarray.open_rasterio(path)[::-1],
    "variables": lambda path: dataset(path).to_array(),
    "list": lambda path: list(dataset(path).data_vars.values()),
    "read_map": sdm.read_map,
    "generator of paths": lambda path: path.parent.glob(path.name),
    "south up, by longitude": lambda path: (
        dataset(path).drop_vars("spatial_ref").rename(x="lon", y="lat").sortby("lat").transpose()
    ),
    # No cell has this value, though any could. Some releases' `Dataset.map` drops attributes.
    "fill value": lambda path: [
        layer.fillna(5.125).assign_attrs(_FillValue=5.125) for layer in dataset(path).values()
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_give_the_map_that_their_file_does(form, model, example, tmp_path):
    sdm.project(model, example.climate, tmp_path / "map.tif")
    mapped = sdm.project(model, FORMS[form](example.climate))
    assert_array_equal(mapped, read_raster(tmp_path / "map.tif").squeeze())
    filed = rioxarray.open_rasterio(tmp_path / "map.tif")
    assert mapped.rio.crs == filed.rio.crs and np.allclose(mapped.rio.bounds(), filed.rio.bounds())


def test_settings_reach_a_map_in_memory(model, example):
    hot = dataset(example.futures[-1])
    assert sdm.project(model, hot, mask_novel=True).count() < sdm.project(model, hot).count()


@pytest.mark.parametrize("suffix", ["", ".gpkg", ".shp", ".geojson"])
def test_points_in_another_crs_give_the_same_fit(suffix, points, model, example, tmp_path):
    if suffix:
        points.to_file(points := tmp_path / f"points{suffix}")
    fitted = sdm.fit(points, dataset(example.climate), **QUICK)
    assert_array_equal(fitted.sample.values, model.sample.values)


@pytest.mark.parametrize("crs", [3857, pyproj.CRS(3857), pyproj.CRS(3857).to_json_dict()])
def test_a_crs_may_be_in_any_form(crs, points, model, example):
    plain = pd.DataFrame({"x": points.geometry.x, "y": points.geometry.y})
    inputs = sdm.inspect_inputs(plain, sdm.Layer(example.climate, crs=4326), crs=crs)
    assert inputs.training.sample.n_presences == model.sample.n_presences


def test_a_forecast_of_arrays_equals_that_of_files(table, example, tmp_path):
    model = sdm.fit(table, dataset(example.climate), **QUICK)
    paths = [path for path in example.futures if "2081" in path.name]
    parts = []
    for path in paths:
        gcm, ssp, period = path.stem.split("_")
        parts.append(dataset(path).expand_dims(gcm=[gcm], ssp=[ssp], period=[period]))
    half = gpd.GeoSeries([shapely.box(-180, table.latitude.median(), 0, 90)], crs=4326)
    expected = sdm.project_scenarios(model, paths, tmp_path, zones=half).tables
    joined = xr.combine_by_coords(parts, combine_attrs="drop")
    for futures in joined, {path.stem: dataset(path) for path in paths}:
        forecast = sdm.project_scenarios(model, futures, zones=half)
        for name in "periods", "scenarios", "zones":
            pd.testing.assert_frame_equal(forecast.tables[name], expected[name])
    row = forecast.scenarios[0]
    assert 0 < forecast.zones[0]["current_km2"] < row["current_km2"]
    maps = (forecast.read("suitability", name) for name in ("baseline", row["scenario"]))
    assert sdm.range_change(*maps).lost_km2 == pytest.approx(row["lost_km2"])
    with pytest.raises(sdm.InputError, match="no map suitability of 2200; use baseline"):
        forecast.read("suitability", "2200")


def test_dates_name_their_layers(points, example):
    layer = dataset(example.climate)["bio1"]
    years = xr.concat([layer, layer + 1], pd.Index(pd.to_datetime(["2001", "2002"]), name="time"))
    values = sdm.extract_values(points, years)
    assert list(values) == ["bio1_2001", "bio1_2002"] and values.index.equals(points.index)
    assert_allclose((values.bio1_2002 - values.bio1_2001).dropna(), 1, atol=1e-5)


def test_predict_goes_by_the_names_of_columns(model, points, example):
    values = sdm.extract_values(points, example.climate).dropna()[: len(model.sample.names)]
    expected = sdm.predict(model, points, example.climate).to_frame().suitability[values.index]
    assert_array_equal(model.predict(values.iloc[:, ::-1]), expected)
    assert_array_equal(model.predict(dict(values.items())), expected)
    gap = model.predict(values.assign(bio1=[np.nan, *values.bio1[1:]]))
    assert np.isnan(gap).tolist() == [True] + [False] * (len(values) - 1)
    with pytest.raises(sdm.InputError, match="named columns, not ndarray"):
        model.predict(values.to_numpy())


def test_records_come_back_as_frames(points):
    kept = sdm.thin_occurrences(points, distance_km=50).kept.to_frame()
    assert kept.crs == points.crs and 0 < len(kept) < len(points)
    assert_array_equal(kept.geometry.x, points.geometry.x[kept.site])


def test_wrong_inputs_get_our_own_errors(model, table, points, example, tmp_path):
    climate = dataset(example.climate)
    for name in "one", "two":
        points.to_file(tmp_path / "both.gpkg", layer=name)
    wrong = {
        "occurrences is of the type ndarray": lambda: sdm.fit(table.to_numpy(), climate),
        "occurrences is of the type dict": lambda: sdm.fit(dict(table), climate),
        "predictors is of the type DataFrame": lambda: sdm.fit(table, table),
        "predictors is of the type ndarray": lambda: sdm.fit(table, np.zeros((3, 4, 5))),
        "predictors is a list of int": lambda: sdm.project(model, [1, 2]),
        "model is of the type Dataset": lambda: sdm.project(climate, model),
        "model is None": lambda: sdm.explain(None),
        "output is of the type int; give a path": lambda: sdm.project(model, climate, 3),
        "predictor_fields is of the type str": lambda: sdm.fit(table, predictor_fields="bio1"),
        "no polygon": lambda: sdm.fit(table, climate, study_area=points),
        "is not a CRS": lambda: sdm.fit(table, climate, crs=99),
        "holds LineString": lambda: sdm.fit(points.buffer(9).boundary, climate),
        "has the layers one, two": lambda: sdm.fit(tmp_path / "both.gpkg", climate),
        "even steps": lambda: sdm.project(model, climate.isel(x=[0, 1, 5])),
        "name those of the map": lambda: sdm.project(model, climate.rename(x="column")),
        "has no name": lambda: sdm.fit(table, climate["bio1"].rename(None)),
        "dimensions a, b": lambda: sdm.project(model, climate.expand_dims(a=2, b=2)),
        "did you mean 'background_points'": lambda: sdm.fit(table, climate, backgroundpoints=9),
        "did you mean 'report'": lambda: sdm.fit(table, climate, reprot="a.html"),
        "did you mean 'trees'": lambda: sdm.algorithm("rf", tree=9),
        "give a Model, and then a path": lambda: sdm.save_model("a.sdmz", model),
    }
    for message, call in wrong.items():
        with pytest.raises(sdm.InputError, match=message):
            call()


def test_help_shows_every_setting_and_its_example_runs(tmp_path, monkeypatch):
    text, signature = pydoc.render_doc(sdm.fit), inspect.signature(sdm.fit)
    for kind in sdm.options_of(sdm.fit):
        for name, setting in kind.settings().items():
            assert f"{name} : " in text and signature.parameters[name].default == setting.default
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(sdm.fit.__doc__, {}, "fit", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 4)


def test_results_describe_themselves_briefly(model, table, example):
    assert f"auc {model.metrics.auc:.3g}" in repr(model)
    results = [model, model.sample, *model.members, *sdm.evaluate(model), sdm.folds(model).points]
    results += [example, sdm.inspect_inputs(table, example.climate), sdm.thin_occurrences(table)]
    assert max(len(repr(result)) for result in results) < 1500


# On Windows, Jupyter warns of the event loop that it starts for itself.
@pytest.mark.filterwarnings("ignore:Proactor event loop:RuntimeWarning")
def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    book = nbformat.read(ROOT / "docs" / "gallery" / "notebook.ipynb", 4)
    NotebookClient(book, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
    shown = "".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert all(word in shown for word in ("delta_aicc", "difference", "lost_share_high"))
    assert (tmp_path / "figure_1.pdf").read_bytes().startswith(b"%PDF")
