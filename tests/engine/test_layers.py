"""Rasters as people have them, alone and on one another's grids."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine import InputError, Layer, Progress
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster import reading
from sdm_engine.raster.band import NodataRange, bands_of
from sdm_engine.raster.grid import Grid
from sdm_engine.raster.resampling import commonest
from sdm_engine.raster.stack import open_bands, stack_of, stack_on
from sdm_engine.raster.time_axis import date_of, labels_of

NAN = np.nan


def whole(stack, shape=None):
    found = np.empty((len(stack.bands), stack.grid.height, stack.grid.width), "float32")
    tiles = shape and stack.grid.tiles(*shape)
    with stack.each_tile(lambda tile, values: (tile, values), tiles=tiles) as results:
        for tile, values in results:
            found[:, slice(*tile.ranges[0]), slice(*tile.ranges[1])] = values
    return found


def onto(grid, layer, categorical=False):
    bands = [replace(band, categorical=categorical) for band in open_bands(layer)]
    return without_fills(stack_on(grid, "grid", bands, Progress()), Progress())


def degrees(west, north, size, width, height):
    return Grid(west, north, size, size, width, height, "EPSG:4326")


@pytest.mark.parametrize("size", [0.3, 0.9, 2.5], ids=["finer", "shifted", "coarser"])
@pytest.mark.parametrize("kind", ["nodata", "user", "mask", "zeros", "undeclared", "huge"])
def test_no_kind_of_nodata_bleeds_into_its_neighbours(tmp_path, kind, size):
    sea = np.add.outer(np.arange(10), np.arange(10)) < 8
    filler = {"zeros": 0, "undeclared": -9999, "huge": -3.4e38}.get(kind, 77)
    values = np.where(sea, filler, [[[30]], [[10]]])
    nodata = 77 if kind == "nodata" else None
    path = write_raster(tmp_path / "a.tif", values, ["bio5", "bio6"], nodata=nodata)
    if kind == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(~sea)
    ranges = [NodataRange(band, 70, 80) for band in (1, 2) if kind == "user"]
    count = int(9 / size)
    found = whole(onto(degrees(0.2, 9.8, size, count, count), Layer(str(path), None, (*ranges,))))
    assert np.isnan(found[:, 0, 0]).all()
    assert_array_equal(np.unique(found[0]), [30, NAN])
    assert_array_equal(np.unique(found[1]), [10, NAN])


def test_interpolation_is_exact_for_a_plane(tmp_path):
    y, x = np.mgrid[9.5:0:-1, 0.5:10]
    grid = degrees(1, 9, 0.4, 20, 20)
    found = whole(onto(grid, write_raster(tmp_path / "a.tif", 3 * x - 2 * y)))
    centres = grid.centres(np.arange(400))
    assert_allclose(found.ravel(), 3 * centres.x - 2 * centres.y, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "grid", "tolerance"),
    [
        ("average", degrees(0.13, 9.9, 0.37, 20, 20), 1e-5),
        ("nearest", Grid(2e5, 9e5, 7e3, 7e3, 40, 40, "EPSG:32631"), 0),
        ("bilinear", Grid(2e5, 9e5, 7e3, 7e3, 40, 40, "EPSG:32631"), 1e-3),
    ],
)
def test_resampling_agrees_with_gdal(tmp_path, method, grid, tolerance):
    values = np.random.default_rng(0).random((100, 100))
    path = write_raster(tmp_path / "a.tif", values, size=0.1)
    place = {
        "transform": grid.transform,
        "crs": grid.crs,
        "width": grid.width,
        "height": grid.height,
    }
    # Before release 1.5, rasterio's `reproject` always approximates the transformation.
    exact = {"resampling": Resampling[method], "tolerance": 1e-12}
    with rasterio.open(path) as source, WarpedVRT(source, **exact, **place) as warped:
        expected = warped.read()[0]
    assert_allclose(whole(onto(grid, path, method == "nearest"))[0], expected, atol=tolerance)


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize(
    "grid",
    [
        degrees(-0.5, 9.9, 0.37, 23, 19),
        degrees(4, 6, 0.03, 23, 19),
        Grid(1e5, 9e5, 4e4, 4e4, 23, 19, "EPSG:32631"),
        Grid(2e5, 9e5, 7e3, 7e3, 23, 19, "EPSG:32631"),
    ],
)
def test_results_do_not_depend_on_tiles_or_row_order(tmp_path, grid, categorical):
    values = np.random.default_rng(0).choice([1, 2, 5, NAN], (100, 100))
    stack = onto(grid, write_raster(tmp_path / "a.tif", values, size=0.1), categorical)
    south_up = write_raster(tmp_path / "b.tif", values[::-1], transform=Affine.scale(0.1))
    found, cells = whole(stack), np.arange(0, 23 * 19, 37)
    assert_array_equal(whole(stack, (5, 7)), found)
    assert_array_equal(whole(onto(grid, south_up, categorical)), found)
    assert_array_equal(stack.at_cells(cells).ravel(), found.ravel()[cells])
    assert np.isin(found[~np.isnan(found)], [1, 2, 5]).all() == categorical


@given(st.lists(st.sampled_from([1.0, 2.0, 7.0, NAN]), min_size=1, max_size=12))
def test_the_commonest_class(classes):
    found = commonest(np.array(classes, "float32")[:, None], np.full((1, 1), 0.1))
    assert_array_equal(found, [pd.Series(classes).mode().min()])


def test_longitudes_from_0_to_360_align_with_the_usual_ones(tmp_path):
    values = np.random.default_rng(0).random((6, 36)).astype("float32")
    east = write_raster(tmp_path / "east.tif", values, north=30, size=10)
    usual = write_raster(tmp_path / "usual.tif", np.roll(values, 18, 1), None, -180, 30, 10)
    for layers in ([usual, east], [east, usual]):
        assert_array_equal(*whole(stack_of(open_bands(layers))))
    across_the_seams = (degrees(-180, 30, 4, 90, 15), degrees(-195, 30, 30, 12, 2))
    for grid in (*across_the_seams, Grid(-2e6, 2e6, 5e5, 5e5, 8, 8, "EPSG:3857")):
        first, second = whole(onto(grid, east)), whole(onto(grid, usual))
        assert_allclose(first, second, rtol=1e-6, equal_nan=False)


def test_scattered_cells_of_a_huge_virtual_raster_cost_only_themselves(tmp_path, monkeypatch):
    values = np.random.default_rng(0).random((180, 360)).astype("float32")
    write_raster(tmp_path / "small.tif", values, None, -180, 90)
    (tmp_path / "huge.vrt").write_text(
        '<VRTDataset rasterXSize="43200" rasterYSize="21600"><SRS>EPSG:4326</SRS>'
        f"<GeoTransform>-180, {1 / 120}, 0, 90, 0, {-1 / 120}</GeoTransform>"
        '<VRTRasterBand dataType="Float32" band="1"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">small.tif</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="360" ySize="180"/>'
        '<DstRect xOff="0" yOff="0" xSize="43200" ySize="21600"/>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    sizes, read = [], reading._read_into
    monkeypatch.setattr(
        reading, "_read_into", lambda out, *rest: (sizes.append(out.size), read(out, *rest))
    )
    x, y = np.random.default_rng(1).uniform(0, 20, (2, 30))
    found = stack_of(open_bands(tmp_path / "huge.vrt")).at(Points(x, y, "EPSG:4326"))
    assert_array_equal(found.ravel(), values[(90 - y).astype(int), (x + 180).astype(int)])
    assert sum(sizes) < 100_000


def test_more_files_than_can_stay_open(tmp_path):
    paths = [write_raster(tmp_path / f"v{n}.tif", [[n, -n]]) for n in range(60)]
    assert_array_equal(whole(stack_of(open_bands(paths)))[:, 0, 1], -np.arange(60))


@pytest.mark.parametrize(
    ("units", "calendar", "value", "expected"),
    [
        ("days since 1850-01-01", "standard", "56672", (2005, 3, 1)),
        ("days since 1850-1-1 00:00:00", "noleap", str(155 * 365 + 59), (2005, 3, 1)),
        ("days since 1850-01-01", "360_day", str(155 * 360 + 59), (2005, 2, 30)),
        ("hours since 2000-02-28", "gregorian", "36", (2000, 2, 29)),
        ("months since 1960-01-01", "", "-0.5", (1959, 12, 1)),
        ("hPa", "", "850", None),
    ],
)
def test_dates_on_a_time_axis(units, calendar, value, expected):
    tags = {"time#units": units, "time#calendar": calendar}
    assert date_of(tags, {"NETCDF_DIM_time": value}) == expected


def test_bands_get_the_shortest_date_that_tells_them_apart():
    assert labels_of([(2001, 7, 1), (2002, 7, 1)]) == ["2001", "2002"]
    assert labels_of([(2001, 12, 1), (2002, 1, 1), (2002, 2, 1)])[1] == "2002_01"
    assert labels_of([(2001, month, 15) for month in range(1, 13)])[8] == "09"


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_rasters_with_no_place_or_a_rotated_one_are_refused(tmp_path):
    with pytest.raises(InputError, match="georeference"):
        bands_of(write_raster(tmp_path / "a.tif", [[1]], crs=None, transform=None))
    with pytest.raises(InputError, match="rotated"):
        bands_of(write_raster(tmp_path / "b.tif", [[1]], transform=Affine.rotation(10)))


def test_a_layer_with_no_crs_joins_others_only_if_it_is_in_degrees(tmp_path):
    known = write_raster(tmp_path / "a.tif", [[[1, 2]], [[3, 4]]])
    near = write_raster(tmp_path / "b.tif", [[7, 7], [7, 7]], size=2, crs=None)
    far = write_raster(tmp_path / "c.tif", [[7]], None, 5e5, 5e6, 100, None)
    assert_array_equal(whole(stack_of(open_bands([known, near])))[2], [[7, 7]])
    with pytest.raises(InputError, match="assign a CRS"):
        stack_of(open_bands([known, far]))


def test_a_fit_uses_one_joint_mask_and_a_map_goes_to_any_folder(tmp_path):
    heat, rain = np.random.default_rng(0).random((2, 10, 10))
    heat[0, :3], rain[9, :5] = NAN, NAN
    layers = [write_raster(tmp_path / f"{n}.tif", v) for n, v in (("heat", heat), ("rain", rain))]
    records = pd.DataFrame({"lon": np.arange(10) + 0.5, "lat": 5.5})
    (folder := tmp_path / "my runs" / "été").mkdir(parents=True)
    progress, messages = listener()
    sdm.project(sdm.fit(records, layers, "bioclim", progress=progress), layers, folder / "é.tif")
    assert_array_equal(np.isnan(read_raster(folder / "é.tif")), np.isnan(heat + rain))
    assert any("heat" in text and " 3" in text and "cells" in text for text in messages)
    assert any("rain" in text and " 5" in text and "cells" in text for text in messages)


def test_a_packed_netcdf_container_equals_its_geotiffs(data):
    bands = bands_of(data / "awkward" / "packed_0_to_360.nc")
    plain = open_bands([data / "neotropics" / f"ecuador_{name}.tif" for name in ("tmax", "prcp")])
    assert [band.name for band in bands] == [band.name for band in plain]
    packed, expected = np.split(whole(stack_of([*bands, *plain])), 2)
    assert_allclose(packed[:12] - 273.15, expected[:12], atol=0.0051)
    assert_allclose(packed[12:], expected[12:], atol=0.051)


def test_half_floats_equal_their_source(data):
    bands = bands_of(data / "awkward" / "float16.tif") + bands_of(data / "neotropics/tmin.tif")[:1]
    half, full = whole(stack_of(bands))
    land = ~np.isnan(full)
    assert bands[0].name == "tmin_01" and land.sum() > 1e6
    assert_allclose(half[land], full[land], atol=0.06)


def test_text_and_raw_grids_equal_their_bytes(data):
    for name in ("lcucor1", "pca1", "terdem"):
        path = data / "awkward" / "asc_without_crs" / f"{name}.asc"
        stack, text = stack_of(open_bands(path)), np.loadtxt(path, skiprows=6)
        assert (stack.names, stack.grid.crs) == ([name], None)
        assert_allclose(whole(stack)[0], np.where(text == -9999, NAN, text), rtol=1e-6)
    path = data / "awkward" / "Bio12.bil"
    stack, raw = stack_of(open_bands(path)), np.fromfile(path, "<f4")
    assert stack.names == ["Bio12"] and stack.grid.middle_area_km2 == pytest.approx(25, rel=1e-3)
    assert_array_equal(whole(stack).ravel(), np.where(raw < -1e30, NAN, raw))
