import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.maps.consensus import METHODS, Consensus, combine, spread


@given(st.integers(0, 999), st.integers(2, 9))
def test_consensus_equals_numpys_over_the_members_that_have_a_score(seed, members):
    rng = np.random.default_rng(seed)
    scores, weights = rng.random((members, 50), "float32"), rng.random(members)
    scores[2:][scores[2:] < 0.2] = np.nan
    masked = np.ma.masked_invalid(scores)
    expected = {
        "mean": masked.mean(axis=0),
        "weighted": np.ma.average(masked, 0, weights),
        "median": np.nanmedian(scores, axis=0),
        "frequency": (masked > 0.5).mean(axis=0),
    }
    for method in expected:
        assert_allclose(combine(scores, Consensus(method), weights), expected[method], atol=1e-6)
    assert_allclose(spread(scores), masked.std(axis=0, ddof=1), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_many_equal_members_give_their_value(method):
    scores = np.full((1500, 3), [0.9, 0.9, np.nan], "float32")
    expected = np.float32(1 if method == "frequency" else 0.9)
    assert_array_equal(
        combine(scores, Consensus(method), np.ones(1500)), [expected, expected, np.nan]
    )


def test_a_consensus_of_our_maps_carries_their_threshold(example, model, tmp_path):
    maps = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for path, future in zip(maps, example.futures[3::4], strict=True):
        sdm.project(model, future, path)
    first, second = map(read_raster, maps)
    assert sdm.consensus(maps, tmp_path / "c.tif", method="weighted") == model.threshold
    assert_allclose(read_raster(tmp_path / "c.tif"), (first + second) / 2, atol=1e-6)
    sdm.consensus(maps, tmp_path / "c.tif", method="weighted", weights=[3, 1])
    assert_allclose(read_raster(tmp_path / "c.tif"), 0.75 * first + 0.25 * second, atol=1e-6)
    stored = sdm.range_change(maps[0], tmp_path / "c.tif")
    assert (
        stored.rci == sdm.range_change(maps[0], tmp_path / "c.tif", threshold=model.threshold).rci
    )
    with pytest.raises(sdm.InputError, match="do not suit 2 maps"):
        sdm.consensus(maps, tmp_path / "c.tif", method="weighted", weights=[1])
    with pytest.raises(sdm.InputError, match="no held-out TSS"):
        sdm.consensus(example.truth, tmp_path / "c.tif", method="weighted")


def change_between(tmp_path, current, future, settings=None, **grid):
    maps = [write_raster(tmp_path / f"{i}.tif", v, **grid) for i, v in enumerate((current, future))]
    return sdm.range_change(*maps, tmp_path / "change.tif", **(settings or {}))


def test_a_cell_at_60_north_does_not_make_up_for_one_at_the_equator(tmp_path):
    current, future = np.zeros((2, 61, 1))
    current[60], future[0] = 1, 1
    change = change_between(tmp_path, current, future, north=61)
    assert (change.lost_km2, change.gained_km2) == pytest.approx((12308.46, 6123.14), rel=1e-5)
    assert change.rci < -0.5 and change.shift_bearing % 360 == pytest.approx(0, abs=1e-6)
    assert change.shift_km == pytest.approx(Geod(ellps="WGS84").inv(0.5, 0.5, 0.5, 60.5)[2] / 1000)


def test_a_range_moves_east_across_the_antimeridian(tmp_path):
    current, future = np.zeros((2, 2, 360))
    current[:, [358, 359]], future[:, [359, 0]] = 1, 1
    change = change_between(tmp_path, current, future, west=-180, north=1)
    assert (change.shift_km, change.shift_bearing) == pytest.approx((111.319, 90), rel=1e-5)


@pytest.mark.parametrize(("crs", "shrinkage"), [("EPSG:6933", 1), ("EPSG:3857", 0.2509)])
def test_areas_are_on_the_ground_in_any_projection(tmp_path, crs, shrinkage):
    north = 8_404_738 if crs == "EPSG:3857" else 3e6
    change = change_between(
        tmp_path, np.ones((10, 10)), np.eye(10), north=north, size=1000, crs=crs
    )
    assert change.current_km2 == pytest.approx(100 * shrinkage, rel=1e-3)


def test_only_cells_with_data_in_both_periods_count(tmp_path):
    progress, messages = listener()
    current, future = [[1, 1, 1, 0, 0, np.nan]], [[1, 0, np.nan, 1, 0, 1]]
    change = change_between(tmp_path, current, future, {"progress": progress})
    assert change.rci == pytest.approx(0) and change.left_out_km2 == pytest.approx(
        2 * change.lost_km2
    )
    assert any("one period only" in text for text in messages)
    assert_array_equal(read_raster(tmp_path / "change.tif"), [[3, 1, np.nan, 2, 0, np.nan]])
    with rasterio.open(tmp_path / "change.tif") as saved:
        assert saved.dtypes == ("uint8",) and saved.colormap(1)[1][:3] == (213, 94, 0)
    assert "<Category>Lost</Category>" in (tmp_path / "change.tif.aux.xml").read_text()


def test_the_threshold_is_compared_in_float32(tmp_path):
    assert change_between(
        tmp_path, [[0.7, 0.69]], [[0.7, 0.7]], {"threshold": 0.7}
    ).rci == pytest.approx(1)


def test_an_empty_baseline_has_no_index_and_says_why(tmp_path):
    progress, messages = listener()
    change = change_between(tmp_path, [[0, 0]], [[1, 0]], {"progress": progress})
    assert (
        np.isnan([change.rci, change.shift_km]).all() and "current range is empty" in messages[-1]
    )


def test_graded_maps_need_a_threshold(tmp_path):
    with pytest.raises(sdm.InputError, match=r"1\.tif is not a map of 0 and 1 \(it holds 0\.4\)"):
        change_between(tmp_path, [[0, 1]], [[1, 0.4]])
    assert not (tmp_path / "change.tif").exists()
