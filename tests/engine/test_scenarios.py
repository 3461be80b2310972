import shutil
import tracemalloc
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import listener, model_of, read_raster, rewrite_raster, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine.base.outputs import safe_names
from sdm_engine.maps.pooling import POOLS
from sdm_engine.projection import forecast
from sdm_engine.raster.stack import Stack
from sdm_engine.scenarios.band_names import lacking_in
from sdm_engine.scenarios.files import find_climates
from sdm_engine.scenarios.labels import Labels, labels_of

LATE = "consensus_2081-2100.tif"


@pytest.fixture(scope="module")
def small(example):
    members = ["glm", "bioclim", sdm.algorithm("rf", trees=10)]
    return sdm.fit(
        example.occurrences,
        example.climate,
        members,
        species=example.species[0],
        background_points=1000,
        replicates=2,
    )


@pytest.fixture(scope="module")
def folder(example, small, tmp_path_factory):
    path = tmp_path_factory.mktemp("forecast") / "my runs" / "été"
    sdm.project_scenarios(
        small,
        example.folder / "future",
        path,
        report=path.parents[1] / "r.html",
        elevation=example.elevation,
        km_per_decade=3,
    )
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("GFDL-ESM4_ssp126_2036-2065.tif", ("GFDL-ESM4", "ssp126", "2036-2065", "")),
        (
            "wc2.1_2.5m_bioc_CNRM-CM6-1_ssp585_2081-2100.tif",
            ("CNRM-CM6-1", "ssp585", "2081-2100", ""),
        ),
        (
            "CHELSA_bio12_2041-2070_ukesm1-0-ll_ssp370_V.2.1.tif",
            ("ukesm1-0-ll", "ssp370", "2041-2070", "bio12"),
        ),
        ("CHELSA_LGM_IPSL-CM5A-LR.tif", ("IPSL-CM5A-LR", "", "LGM", "")),
        ("MIROC6/SSP2-4.5/2050/Soil_pH.asc", ("MIROC6", "ssp245", "2050", "soil pH")),
        ("cc85bi7012.tif", ("CC", "rcp85", "2070", "bio12")),
        ("GCM-A_historical_1981-2010.tif", ("GCM-A", "historical", "1981-2010", "")),
    ],
)
def test_names_are_understood(name, expected, tmp_path, tmp_path_factory):
    later = tmp_path_factory.mktemp("later") / "Z_ssp585_2300.tif"
    write_raster(later, [[2]], [expected[3] or "bio12"])
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    write_raster(tmp_path / name, [[1]], None if expected[3] else ["bio12"])
    variables = [expected[3] or "bio12"]
    (found,) = find_climates([tmp_path, later], variables, (), sdm.Progress()).scenarios[:-1]
    assert found.labels == Labels(*expected[:3]) and not lacking_in(found.bands, variables)


@given(st.lists(st.text("ab/._- <=ConAUX2050ssp126é", max_size=20), max_size=6))
def test_any_labels_give_distinct_safe_file_names(texts):
    found = safe_names([*texts, "CON", "con", "../x"])
    assert len({name.casefold() for name in found}) == len(found) and "CON" not in found
    assert not any(mark in "".join(found) for mark in "/.<= ")
    assert all(labels_of(PurePosixPath(f"x{text}x.tif")).name for text in texts)


def test_each_scenario_equals_the_single_tools(example, small, folder, tmp_path):
    table = pd.read_csv(folder / "range_change.csv").set_index("scenario")
    assert sorted(table.index) == sorted(path.stem for path in example.futures)
    future = example.futures[-1]
    sdm.project(small, example.climate, tmp_path / "now.tif")
    sdm.project(small, future, tmp_path / "later.tif", novelty=tmp_path / "mess.tif")
    later = read_raster(tmp_path / "later.tif")
    assert_array_equal(read_raster(folder / "suitability" / future.name), later)
    expected = sdm.range_change(
        tmp_path / "now.tif", tmp_path / "later.tif", elevation=example.elevation
    ).row()
    assert_allclose(table.loc[future.stem, list(expected)].to_numpy(float), list(expected.values()))
    either = np.isin(read_raster(folder / "change" / future.name), (1, 2, 3))
    beyond = (read_raster(tmp_path / "mess.tif") < 0)[either].mean()
    assert table.loc[future.stem, "extrapolated_share"] == pytest.approx(beyond, abs=0.01)
    assert (table["rci_no_dispersal"] <= table["rci_limited"] + 1e-9).all() and (
        table["rci_limited"] <= table["rci"] + 1e-9
    ).all()
    assert (
        table.query("emissions == 'ssp585' and period == '2081-2100'")["lower_edge_shift_m"] > 0
    ).all()


def test_a_period_pools_every_member_of_its_own_scenarios(example, small, folder, tmp_path):
    maps = [tmp_path / path.name for path in example.futures if "2081" in path.name]
    for path in maps:
        sdm.project(small, example.folder / "future" / path.name, tmp_path / "x.tif", members=path)
    pool = np.concatenate([read_raster(path, None) for path in maps])
    assert len(pool) == 24
    for pathway in ("ssp126", "ssp585"):
        own = np.concatenate([read_raster(path, None) for path in maps if pathway in path.name])
        pooled = read_raster(folder / "consensus" / f"consensus_{pathway}_2081-2100.tif")
        assert_allclose(pooled, own.mean(axis=0), atol=1e-6)
    assert_allclose(read_raster(folder / "uncertainty" / LATE), pool.std(axis=0, ddof=1), atol=1e-6)
    shares = sdm.uncertainty(maps, tmp_path / "sd.tif", shares=tmp_path / "shares.tif")
    assert_allclose(
        read_raster(folder / "variance" / LATE, None),
        read_raster(tmp_path / "shares.tif", None),
        atol=1e-5,
    )
    table = pd.read_csv(folder / "variance.csv").query("period == '2081-2100'")
    assert dict(zip(table["source"], table["share"], strict=True)) == pytest.approx(shares)
    with pytest.raises(sdm.InputError, match="several periods"):
        sdm.consensus(sorted((folder / "consensus").glob("*.tif")), tmp_path / "c.tif")
    page = (folder.parents[1] / "r.html").read_text()
    assert page.count("data:image/png") == page.count("data:text/csv") == 6


@pytest.mark.parametrize("method", POOLS)
def test_every_consensus_equals_the_standalone_tool(example, small, tmp_path, method):
    (tmp_path / "in").mkdir()
    members = [tmp_path / path.name for path in example.futures[3::4]]
    for path in members:
        shutil.copy(example.folder / "future" / path.name, tmp_path / "in")
        sdm.project(small, tmp_path / "in" / path.name, tmp_path / "x.tif", members=path)
    result = sdm.project_scenarios(small, tmp_path / "in", tmp_path / "out", method=method)
    sdm.consensus(members, tmp_path / "c.tif", method=method)
    assert_allclose(
        read_raster(tmp_path / "out" / "consensus" / LATE),
        read_raster(tmp_path / "c.tif"),
        atol=1e-6,
    )
    assert -0.95 < result.periods[0]["rci"] < 0


def test_tiles_and_threads_change_nothing(example, small, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(Stack, "tile_shape", (16, 144))
    monkeypatch.setattr(forecast, "_SCORES_HELD", 1)
    result = sdm.project_scenarios(
        small,
        example.folder / "future",
        tmp_path,
        elevation=example.elevation,
        km_per_decade=3,
        threads=3,
    )
    for path in result.maps:
        assert_array_equal(
            read_raster(path, None), read_raster(folder / path.relative_to(tmp_path), None)
        )
    pd.testing.assert_frame_equal(
        *(pd.read_csv(f / "range_change.csv") for f in (folder, tmp_path)), rtol=1e-9, atol=1e-8
    )


def test_a_gcm_is_compared_with_its_own_hindcast(example, small, tmp_path):
    result = sdm.project_scenarios(
        small, [example.folder / "future", example.folder / "hindcast"], tmp_path / "out"
    )
    assert len(result.scenarios) == 8
    sdm.project(small, example.hindcasts[0], tmp_path / "h.tif")
    row = result.scenarios[0]
    assert row["baseline"] == example.hindcasts[0].stem
    assert row["current_km2"] == pytest.approx(
        sdm.range_change(tmp_path / "h.tif", tmp_path / "h.tif").current_km2
    )


def test_files_by_variable_and_an_edited_table_give_the_same(example, small, folder, tmp_path):
    future, source = example.futures[0], tmp_path / "in" / "GCM-A" / "ssp126" / "2041-2060"
    source.mkdir(parents=True)
    for index, name in enumerate(["BIO01", "bio_4", "bio5", "bio6", "bio12", "bio15"]):
        rewrite_raster(future, source / f"{name}.tif", lambda values, i=index: values[i], ["layer"])
    shutil.copy(example.climate, tmp_path / "in" / "Current.tif")
    progress, messages = listener()
    (first,) = sdm.project_scenarios(
        small, tmp_path / "in", tmp_path / "out", progress=progress
    ).layers
    assert_array_equal(read_raster(first), read_raster(folder / "suitability" / future.name))
    assert any(
        text.startswith("GCM GCM-A, emissions ssp126, period 2041-2060") for text in messages
    )
    table = tmp_path / "out" / "scenarios.csv"
    pd.read_csv(table).assign(gcm="../=<b>").rename(columns=str.upper).to_csv(
        table, sep=";", index=False
    )
    (second,) = sdm.project_scenarios(
        small, table, tmp_path / "out", report=tmp_path / "r.html"
    ).layers
    assert second.parent == first.parent and "<b>" not in (tmp_path / "r.html").read_text()
    assert_array_equal(read_raster(second), read_raster(folder / "suitability" / future.name))


def test_another_species_forecast_can_be_a_predictor(example, folder, tmp_path):
    layers = [example.climate, folder / "suitability" / "baseline.tif"]
    guest = sdm.fit(
        example.occurrences, layers, "glm", species=example.species[1], background_points=500
    )
    result = sdm.project_scenarios(
        guest,
        [example.folder / "future", folder / "suitability"],
        tmp_path / "out",
        habitat=example.landcover,
        habitat_classes="1 to 3",
    )
    future = example.futures[0]
    sdm.project(guest, [future, folder / "suitability" / future.name], tmp_path / "e.tif")
    assert_array_equal(
        read_raster(result.layers[0]),
        read_raster(tmp_path / "e.tif") * (read_raster(example.landcover) <= 3),
    )


def test_one_bad_scenario_stops_the_run_before_anything_is_written(example, small, tmp_path):
    shutil.copytree(example.folder / "future", tmp_path / "in")
    rewrite_raster(
        example.futures[2], tmp_path / "in" / example.futures[2].name, lambda v: [10 * v[0], *v[1:]]
    )
    with pytest.raises(
        sdm.InputError, match=f"{example.futures[2].stem}: 'bio1' .*factor of about 10"
    ):
        sdm.project_scenarios(small, tmp_path / "in", tmp_path / "out")
    late = sdm.Progress(cancelled=lambda: (tmp_path / "out" / "change").exists())
    with pytest.raises(sdm.Cancelled):
        sdm.project_scenarios(small, example.folder / "future", tmp_path / "out", progress=late)
    assert not (tmp_path / "out").exists()


def test_fifty_members_on_sixteen_million_cells_show_progress_and_can_be_cancelled(tmp_path):
    sample = virtual_sample().select([0])
    model = model_of([sdm.algorithm("glm")], sample, replicates=50)
    heat = np.broadcast_to(np.linspace(0, 26, 4000, dtype="float32"), (4000, 4000))
    layer = write_raster(tmp_path / "heat.tif", heat, size=0.001, compress="deflate")
    shares = []
    tracemalloc.start()
    sdm.project(
        model,
        layer,
        tmp_path / "map.tif",
        progress=sdm.Progress(show=shares.append),
        check_units=False,
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.members) == 50 and peak < 500e6
    assert len(shares) > 10 and shares == sorted(shares) and shares[-1] == 1
    expected = sdm.predict(model, pd.DataFrame({"heat": heat[0]}), check_units=False)["suitability"]
    assert_array_equal(read_raster(tmp_path / "map.tif")[-1], expected)
    shares.clear()
    impatient = sdm.Progress(show=shares.append, cancelled=lambda: len(shares) > 2)
    with pytest.raises(sdm.Cancelled):
        sdm.project(model, layer, tmp_path / "none.tif", progress=impatient, check_units=False)
    assert not list(tmp_path.glob("*none*"))
