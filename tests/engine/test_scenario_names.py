"""However scenario files are named and laid out, the forecast is the same or is refused."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.base.pairing import match
from sdm_engine.study.spec import read_study

BIO = ("bio1", "bio12")
ROWS, COLUMNS = np.mgrid[:16, :16]
SITES = [(row, column) for row in range(5, 11) for column in range(3, 13, 2)]
RECORDS = pd.DataFrame([(c + 0.5, 9.5 - r) for r, c in SITES], columns=["lon", "lat"])


def climate(warming=0.0):
    return np.array([5 + ROWS + COLUMNS / 50 + warming, 600 + 40 * COLUMNS + ROWS + 9 * warming])


def put(folder, name, warming=0.0, bands=BIO):
    """Write a climate as one file, or with {} in its name as a file for each of the `bands`."""
    values = climate(warming)
    parts = [(name, values, bands)]
    if "{}" in name:
        parts = [(name.format(b), v, None) for b, v in zip(bands, values, strict=True)]
    for file, layers, descriptions in parts:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        write_raster(folder / file, layers, descriptions)
    return [folder / file for file, *_ in parts]


def fitted(folder, name="now.tif", bands=BIO):
    return sdm.fit(RECORDS, put(folder, name, 0, bands), "bioclim", background_points=200)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("training"))


def scores(model, warming):
    """The right map, from a table with the model's own names."""
    names = [band.name for band in sdm.open_bands(model.training.layers)]
    values = dict(zip(names, climate(warming).reshape(2, -1), strict=True))
    table = pd.DataFrame(values).astype("float32")
    return np.reshape(sdm.predict(model, table, check_units=False)["suitability"], (16, 16))


def forecast(model, folder, **options):
    return sdm.project_scenarios(model, folder / "in", folder / "out", **options)


def pools(model, result, warmings):
    """The warmings that are pooled together, told by the scenarios' maps."""
    maps, groups = {warming: scores(model, warming) for warming in warmings}, {}
    for row, path in zip(result.scenarios, result.layers, strict=True):
        (warming,) = (w for w in maps if np.allclose(read_raster(path), maps[w], atol=1e-6))
        groups.setdefault((row["emissions"], row["period"]), []).append(warming)
    assert len(groups) == len(result.periods)
    return sorted(map(sorted, groups.values()))


def study_of(folder, model, more=""):
    RECORDS.to_csv(folder / "records.csv", index=False)
    layers = [Path(layer.path).as_posix() for layer in model.training.layers]
    (folder / "study.toml").write_text(
        f"version = 1\n[data]\noccurrences = 'records.csv'\npredictors = {layers}\n"
        "scenarios = 'in'\n[decisions]\nalgorithms = ['bioclim']\n"
        f"[settings]\nbackground_points = 200\n{more}"
    )
    return folder / "study.toml"


@pytest.mark.parametrize(
    ("ours", "file", "theirs"),
    [
        (("bio05xy", "bio12xy"), "2050/{}.tif", ("bio05.xy", "bio12.xy")),
        (("Mbio_1", "Mbio_12"), "2050/{}.tif", ("Gbio_1", "Gbio_12")),
        (BIO, "cc85bi70{}.tif", ("1", "12")),
        (BIO, "cclgmbi{}.tif", ("1", "12")),
        (BIO, "wc2.1_10m_bioc_MIROC6_ssp245_2041-2060.tif", ("wc2_1", "wc2_12")),
        (BIO, "wc2.1_30s_bio_{}_MIROC6_ssp245_2041-2060_tile-28.tif", ("1", "12")),
        (("tmin1", "prec1"), "wc2.1_10m_{}_MIROC6_ssp245_2041-2060.tif", ("tmin01", "prec01")),
        (("Mheat", "Mrain"), "2050/{}.tif", ("Gheat", "Grain")),
        (("heat_now", "wet_now"), "A_2050.tif", ("later.heat", "later.wet")),
        (("iberia_heat_1km", "iberia_wet_1km"), "A_ssp245_{}_2050.tif", ("heat", "wet")),
        (("bio1_peru", "bio12_peru"), "he45bi50{}_clip.tif", ("1", "12")),
        (("M_pc1", "M_pc2"), "2050/{}.tif", ("G_PC01", "G_PC02")),
        (("heat", "wet"), "2070/{}future.tif", ("Heat", "Wet")),
    ],
)
def test_every_tool_matches_the_same_names(tmp_path, ours, file, theirs):
    model, layers = fitted(tmp_path, "{}.tif", ours), put(tmp_path / "in", file, 2, theirs)
    expected = scores(model, 2)
    sdm.project(model, layers[::-1], tmp_path / "map.tif")
    assert_allclose(read_raster(tmp_path / "map.tif"), expected, atol=1e-6)
    assert pools(model, forecast(model, tmp_path), [2]) == [[2]]
    summary = sdm.inspect_inputs(RECORDS, model.training.layers, scenarios=tmp_path / "in")
    assert not summary.static and len(summary.scenarios) == 1
    assert len(read_study(study_of(tmp_path, model)).climates) == 2
    assert sdm.explainer(model, tmp_path / "map.tif", layers).at(7.5, 3.5).matches_map


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("current_1 current_2", "future_1 future_2"),
        ("tmin_1 tmin_2", "tmax_1 tmax_2"),
        ("pet_1 pet_2", "aet_1 aet_2"),
        ("bio1 bio12", "bio1_sd bio12_sd"),
        ("bio1 bio2", "pc1 pc2"),
        ("bio1 bio2", "bio11 bio12"),
        ("tmin_summer tmin_winter", "rain_summer rain_winter"),
        ("heat_min wet_min", "heat_max wet_max"),
        ("heat wet", "soil_heat wind"),
    ],
)
def test_other_variables_are_never_matched(ours, theirs):
    assert match(ours.split(), theirs.split()) == [[], []]


def test_worldclims_bands_whole_split_tiled_and_monthly(model, tmp_path):
    values = np.zeros((19, 16, 16))
    for name, warming in (("A_2050", 1), ("wc2.1_30s_bioc_B_ssp245_2041-2060_tile-28", 2)):
        values[[0, 11]] = climate(warming)
        bands = [f"wc2_{n}" for n in range(1, 20)] if warming == 1 else None
        (tmp_path / "in").mkdir(exist_ok=True)
        write_raster(tmp_path / "in" / f"{name}.tif", values, bands)
    (tmp_path / "in" / "C_2050").mkdir()
    for number, layer in zip((1, 12), climate(3), strict=True):
        write_raster(tmp_path / "in" / "C_2050" / f"bio{number}.tif", layer, [f"wc2_{number}"])
    assert pools(model, forecast(model, tmp_path), [1, 2, 3]) == [[1, 3], [2]]

    folder = tmp_path / "monthly"
    monthly = fitted(folder, bands=("tmin_01", "prec_07"))
    (folder / "in").mkdir()
    for word, layer, month in zip(("tmin", "prec"), climate(2), (1, 7), strict=True):
        months = [layer + abs(n - month) for n in range(1, 13)]
        path = folder / "in" / f"wc2.1_10m_{word}_MIROC6_ssp245_2041-2060.tif"
        write_raster(path, months, [f"wc2_{n}" for n in range(1, 13)])
    result = forecast(monthly, folder)
    assert pools(monthly, result, [2]) == [[2]] and result.scenarios[0]["gcm"] == "MIROC6"


@pytest.mark.parametrize("file", ["A_2050.tif", "A_2050_{}.tif"])
def test_names_are_paired_by_hand_in_every_tool(model, tmp_path, file):
    layers, out = put(tmp_path / "in", file, 2, ("warm", "wet")), tmp_path / "map.tif"
    with pytest.raises(sdm.InputError, match=r"no 'bio1', 'bio12' (?!.*static).*name_pairs"):
        sdm.project(model, layers, out)
    text = "bio1 = warm, bio12 = wet"
    assert pools(model, forecast(model, tmp_path, name_pairs=text), [2]) == [[2]]
    sdm.project(model, layers, out, name_pairs=text)
    assert_allclose(read_raster(out), scores(model, 2), atol=1e-6)
    assert sdm.explainer(model, out, layers, name_pairs=text).at(7.5, 3.5).matches_map
    table = pd.DataFrame({"wet": climate(2)[1].ravel(), "warm": climate(2)[0].ravel()})
    predicted = sdm.predict(model, table, name_pairs=text)["suitability"]
    assert_allclose(predicted, scores(model, 2).ravel(), atol=1e-6)
    now = model.training.layers
    assert not sdm.inspect_inputs(RECORDS, now, scenarios=tmp_path / "in", name_pairs=text).static
    assert len(read_study(study_of(tmp_path, model, f"name_pairs = '{text}'")).climates) == 2
    sdm.downscale(now, now, layers, out, name_pairs=text)
    assert_allclose(read_raster(out), climate(2)[0], atol=1e-4)


@pytest.mark.parametrize("name", ["bio05xy", "AnnualRainfall", "gdd5", "Tmax_summer", "moisture"])
def test_climate_is_never_held_constant_unasked(tmp_path, name):
    now = put(tmp_path, "now.tif", 0, ("bio1", name))
    put(tmp_path / "in", "A_2050.tif", 2, ("bio1", "moistur"))
    with pytest.raises(sdm.InputError, match=f"but not {name}"):
        sdm.inspect_inputs(RECORDS, now, scenarios=tmp_path / "in")


APART, POOLED = [[1], [2]], [[1, 2]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("future2050.tif", "future2090.tif", APART),
        ("ssp245_50/{}.tif", "ssp245_70/{}.tif", APART),
        ("holocene/{}.tif", "last_glacial/{}.tif", APART),
        ("MIROC6/ssp245/2050/{}_isle.tif", "CanESM5/ssp245/2050/{}_isle.tif", POOLED),
        ("MIROC6/isle_ssp245_2050.tif", "CanESM5/isle_ssp245_2050.tif", POOLED),
        ("thesis 2024/early.tif", "thesis 2024/late.tif", APART),
        ("early.tif", "late.tif", APART),
        ("near/A_ssp245.tif", "far/B_ssp245.tif", APART),
        ("near/A/{}.tif", "far/A/{}.tif", APART),
        ("A_1981-2010_2050.tif", "A_1981-2010_2080.tif", APART),
        ("2050/A_1970-2000.tif", "2090/B_1970-2000.tif", APART),
        ("A_245_2050.tif", "A_585_2050.tif", APART),
        ("Arcp45y2050.tif", "Arcp85y2050.tif", APART),
        ("CCSM_6ka.tif", "CCSM_21ka.tif", APART),
        ("A/ssp245_50/{}.tif", "B/ssp245_50/{}.tif", POOLED),
        ("2050/A/clipped/{}.tif", "2050/B/clipped/{}.tif", POOLED),
        ("EC-Earth3_2050.tif", "EC-Earth3_Veg_2050.tif", POOLED),
    ],
)
def test_only_one_known_period_is_pooled(model, tmp_path, first, second, expected):
    put(tmp_path / "in", first, 1)
    put(tmp_path / "in", second, 2)
    result = forecast(model, tmp_path)
    assert pools(model, result, [1, 2]) == expected
    assert len(read_study(study_of(tmp_path, model)).pooled) == len(expected)
    again = sdm.project_scenarios(model, tmp_path / "out" / "scenarios.csv", tmp_path / "again")
    assert pools(model, again, [1, 2]) == expected
    if expected == APART:
        with pytest.raises(sdm.InputError, match="of several"):
            sdm.consensus(result.layers, tmp_path / "pooled.tif")


def test_undated_futures_are_pooled_in_a_folder_named_for_their_period(model, tmp_path):
    put(tmp_path / "2050", "A.tif", 1)
    put(tmp_path / "2050", "B.tif", 2)
    result = sdm.project_scenarios(model, tmp_path / "2050", tmp_path / "out")
    assert pools(model, result, [1, 2]) == POOLED


def test_two_readings_of_the_period_are_a_question(model, tmp_path):
    put(tmp_path / "in", "2050/A_2030.tif", 1)
    put(tmp_path / "in", "2090/B_2030.tif", 2)
    with pytest.raises(sdm.InputError, match="different periods"):
        forecast(model, tmp_path)


@pytest.mark.parametrize(
    "copy", ["A_2050 (1).tif", "A_2050 - Kopie.tif", "backup/A_2050.tif", "A_2050_old.tif"]
)
def test_a_copy_counts_once(model, tmp_path, copy):
    for name, warming in (("A_2050.tif", 1), (copy, 1), ("B_2050.tif", 2)):
        put(tmp_path / "in", name, warming)
    assert pools(model, forecast(model, tmp_path), [1, 2]) == POOLED


def test_twin_formats_are_one_unless_they_differ(model, tmp_path):
    for path in put(tmp_path / "in", "2050/{}.tif", 1):
        rasterio.shutil.copy(path, path.with_suffix(".bil"), driver="EHdr")
    assert pools(model, forecast(model, tmp_path), [1]) == [[1]]
    put(tmp_path / "in", "2050/{}.tif", 2)
    with pytest.raises(sdm.InputError, match=r"bio1\.bil.*bio1\.tif"):
        read_study(study_of(tmp_path, model))


def test_decades_on_a_time_axis_are_periods(tmp_path):
    model = fitted(tmp_path, bands=("thetao_mean", "so_mean"))
    (tmp_path / "in").mkdir()
    for index, name in enumerate(("thetao_mean", "so_mean")):
        path = write_raster(tmp_path / "t.tif", [climate(w)[index] for w in (1, 2, 3)])
        with rasterio.open(path, "r+") as file:
            axis = {"time#units": "days since 2030-01-01", "NETCDF_DIM_EXTRA": "{time}"}
            file.update_tags(NETCDF_DIM_time_DEF="{3,6}", NETCDF_DIM_time_VALUES="{0,3653,7305}")
            file.update_tags(**axis)
            for band in file.indexes:
                file.update_tags(band, NETCDF_VARNAME=name)
        target = tmp_path / "in" / f"{name[:-5]}_ssp245_2020_2100_depthsurf.nc"
        rasterio.shutil.copy(path, target, driver="netCDF")
    result = forecast(model, tmp_path)
    assert [row["period"] for row in result.periods] == ["2030", "2040", "2050"]
    again = sdm.project_scenarios(model, tmp_path / "out" / "scenarios.csv", tmp_path / "again")
    assert pools(model, result, [1, 2, 3]) == pools(model, again, [1, 2, 3]) == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("A_ssp245_2050.tif", "B_ssp245_2090.tif"),
        ("A_ssp126_2050.tif", "B_ssp585_2050.tif"),
        ("2050/{}.tif", "2090/{}.tif"),
        ("ssp245_50/A/{}.tif", "ssp245_70/B/{}.tif"),
        ("holocene.tif", "lgm.tif"),
    ],
)
def test_single_maps_of_different_futures_are_not_pooled(model, tmp_path, first, second):
    maps = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for name, path in zip((first, second), maps, strict=True):
        sdm.project(model, put(tmp_path, name, 1), path)
    with pytest.raises(sdm.InputError, match="of several"):
        sdm.consensus(maps, tmp_path / "c.tif")
    sdm.consensus(maps, tmp_path / "c.tif", across_periods=True)


@pytest.mark.parametrize(
    ("good", "odd"),
    [
        ("A_ssp245_2050.tif", "Odd_ssp245_2050.tif"),
        ("A/2050/{}.tif", "Odd/2050/{}.tif"),
        ("A_ssp245_2050_{}.tif", "Odd_ssp245_2050_{}.tif"),
        ("A.tif", "Odd.tif"),
        ("A_LGM.tif", "Odd_LGM.tif"),
        ("A_2050.tif", "Odd/A_2090.tif"),
    ],
)
def test_a_gcm_that_matches_nothing_is_refused_by_name(model, tmp_path, good, odd):
    put(tmp_path / "in", good, 1)
    put(tmp_path / "in", odd, 2, ("warm", "wet"))
    with pytest.raises(sdm.InputError, match=r"Odd.*warm"):
        forecast(model, tmp_path)
    result = forecast(model, tmp_path, name_pairs="bio1 = warm, bio12 = wet")
    assert sorted(w for pool in pools(model, result, [1, 2]) for w in pool) == [1, 2]


def test_other_layers_may_lie_among_the_scenarios(model, tmp_path):
    put(tmp_path / "in", "A_ssp245_2050_{}.tif", 1)
    put(tmp_path / "in", "A_ssp245_2050_{}.tif", 1, ("wind", "bio7"))
    put(tmp_path / "in", "{}.tif", 0, ("mask", "landcover_2020"))
    put(tmp_path / "in", "soils/{}.tif", 0, ("sand", "clay"))
    for _ in range(2):
        result = sdm.project_scenarios(model, tmp_path / "in", tmp_path / "in" / "out")
        assert pools(model, result, [1]) == [[1]]


@pytest.mark.parametrize(
    "name",
    [
        "Current_CHELSA.tif",
        "present/{}.tif",
        "{}_baseline_1981-2010.tif",
        "CurrentClimate.tif",
        "present-day/layers/{}.tif",
        "LGM/current.tif",
    ],
)
def test_a_present_among_the_scenarios_is_their_baseline(model, tmp_path, name):
    present = put(tmp_path / "in", name, 1)
    put(tmp_path / "in", "A_LGM.tif", -2)
    progress, messages = listener()
    (row,) = forecast(model, tmp_path, progress=progress).scenarios
    baseline = tmp_path / "out" / "suitability" / "baseline.tif"
    assert_allclose(read_raster(baseline), scores(model, 1), atol=1e-6)
    assert f"{present[0].name} is the baseline" in " ".join(messages)
    assert sdm.explainer(model, baseline).at(7.5, 3.5).matches_map
    again = sdm.project_scenarios(model, tmp_path / "out" / "scenarios.csv", tmp_path / "again")
    assert again.scenarios[0]["rci"] == row["rci"]
    now = model.training.layers
    assert len(sdm.inspect_inputs(RECORDS, now, scenarios=tmp_path / "in").baseline) == len(present)
    forecast(model, tmp_path, baseline=now, progress=progress)
    assert_allclose(read_raster(baseline), scores(model, 0), atol=1e-6)
    assert "The baseline is now.tif" in " ".join(messages)


def test_a_study_compares_with_the_present_among_its_scenarios(model, tmp_path):
    put(tmp_path / "in", "current.tif", 2)
    put(tmp_path / "in", "A_2050.tif", 2)
    sdm.run_study(study_of(tmp_path, model), tmp_path / "study")
    results = pd.read_csv(next((tmp_path / "study").rglob("results.csv")))
    assert len(results) and (results["lost_km2"] == 0).all() and (results["current_km2"] > 0).all()


def test_a_doubtful_present_is_a_question_and_a_gcms_own_is_its_hindcast(model, tmp_path):
    for name, warming in (("A_2050.tif", 2), ("past/B_LGM.tif", -2), ("past/current.tif", 1)):
        put(tmp_path / "in", name, warming)
    with pytest.raises(sdm.InputError, match="only some of the scenarios"):
        forecast(model, tmp_path)
    put(tmp_path / "in", "present.tif", 0, ("BIO01", "BIO12"))
    with pytest.raises(sdm.InputError, match="choose the baseline"):
        forecast(model, tmp_path)
    (tmp_path / "in" / "present.tif").unlink()
    (tmp_path / "in" / "past" / "current.tif").rename(tmp_path / "in" / "B_current.tif")
    baselines = [row["baseline"] for row in forecast(model, tmp_path).scenarios]
    assert baselines == ["B_historical", "baseline"]


def test_the_glacial_myrcia_needs_no_baseline(data, tmp_path):
    folder = data / "myrcia_gcm"
    inputs = folder / "occurrences.csv", folder / "Current_variables.tif"
    model, glacial = sdm.fit(*inputs, "glm", categorical="SoilType"), folder / "glacial"
    found, told = (
        sdm.project_scenarios(model, glacial, tmp_path / name, baseline=layers, static="SoilType")
        for name, layers in (("a", None), ("b", glacial / "Current_CHELSA.tif"))
    )
    assert_array_equal(*([row["rci"] for row in run.scenarios] for run in (found, told)))


FUTURES = {
    1: ("MIROC6", "ssp245", "2050"),
    2: ("CanESM5", "ssp245", "2050"),
    3: ("MIROC6", "ssp245", "2090"),
    4: ("MIROC6", "ssp585", "2050"),
}


@pytest.fixture(scope="module")
def plainly(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for warming, labels in FUTURES.items():
        put(folder / "in", "_".join(labels) + ".tif", warming)
    return forecast(model, folder)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    order=st.permutations(range(5)),
    joints=st.lists(st.sampled_from(["_", "/", " ", "-", "."]), min_size=4, max_size=4),
    extra=st.sampled_from(["isle", "future", "wc2.1_10m", "my maps", "v2", "1km", "2024 data"]),
    spelling=st.sampled_from([BIO, ("BIO01", "BIO12"), ("bio_1", "bio_12"), ("Gbio1", "Gbio12")]),
    split=st.booleans(),
    batches=st.lists(st.sampled_from(["", "new/", "old/"]), min_size=4, max_size=4),
    as_list=st.permutations(range(8)) | st.none(),
)
def test_no_layout_gives_another_forecast(
    model, plainly, order, joints, extra, spelling, split, batches, as_list
):
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), []
        for (warming, labels), batch in zip(FUTURES.items(), batches, strict=True):
            parts = [[*labels, extra, "{}" if split else "bioc"][place] for place in order]
            path = "".join(map("".join, zip(parts, [*joints, ".tif"], strict=True)))
            files += put(folder / "in", batch + path, warming, spelling)
        listed = [files[place] for place in as_list or () if place < len(files)]
        try:
            result = sdm.project_scenarios(model, listed or folder / "in", folder / "out")
        except sdm.InputError:
            return
        found = pools(model, result, FUTURES)
        if listed and "/" in joints:
            # Single files are known by less than their whole path, so they may stay apart.
            assert all(set(pool) <= {1, 2} or len(pool) == 1 for pool in found)
        else:
            assert found == [[1, 2], [3], [4]]
            assert_array_equal(*([r["rci"] for r in run.periods] for run in (result, plainly)))
