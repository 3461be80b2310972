import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.prepare.background import cells as drawing
from sdm_engine.tools.background import background
from sdm_engine.tools.bias_surface import bias_surface

ROWS, COLUMNS = np.mgrid[:100, :100].astype(float)
GRID = {"north": 5, "size": 0.1}
RNG = np.random.default_rng(0)
RECORDS = pd.DataFrame({"lon": RNG.uniform(6, 8, 60), "lat": RNG.uniform(-1, 1, 60)})


@pytest.fixture
def layers(tmp_path):
    return write_raster(tmp_path / "layers.tif", [COLUMNS, ROWS], ["east", "south"], **GRID)


@pytest.fixture
def right_half(tmp_path):
    """Coarser than the predictors, so that interpolation would leak into the left half."""
    return write_raster(tmp_path / "bias.tif", [[0, 0, 1, 3]] * 4, north=5, size=2.5)


def drawn(*inputs, **settings):
    return pd.DataFrame(background(*inputs, **settings).columns)


def km_between(lon, lat, table):
    ends = np.broadcast_arrays(np.c_[lon], np.c_[lat], *table[["lon", "lat"]].to_numpy().T)
    return Geod(ellps="WGS84").inv(*map(np.array, ends))[2] / 1000


@pytest.mark.parametrize("by_trial", [False, True])
def test_cells_at_0_and_60_degrees_are_drawn_two_to_one(tmp_path, monkeypatch, by_trial):
    if by_trial:
        monkeypatch.setattr(drawing, "LARGE_CELLS", 0)
        monkeypatch.setattr(drawing, "_CELLS_PER_TRIAL", 1)
    values = np.full((1220, 600), np.nan)
    values[:20], values[-20:] = 60, 0
    progress, messages = listener()
    one, two = (
        drawn(
            write_raster(tmp_path / f"{n}.tif", values, ["z0"], north=60.5, size=0.05, tiled=n > 1),
            background_points=1500,
            threads=n,
            progress=progress,
        )
        for n in (1, 2)
    )
    assert one.equals(two) and len(one.drop_duplicates(["longitude", "latitude"])) == 1500
    assert (one["z0"] == 0).sum() / (one["z0"] == 60).sum() == pytest.approx(2, rel=0.15)
    assert any("24,000 eligible" in text for text in messages) != by_trial


@pytest.mark.parametrize(
    "name", [name for name, kind in sdm.ALGORITHMS.items() if "presence" in kind.response_types]
)
def test_no_algorithm_gets_background_where_the_bias_is_zero(layers, right_half, name):
    model = sdm.fit(RECORDS, layers, name, bias=right_half, background_points=150, folds=2)
    sample = model.sample
    assert (~sample.present).sum() == 150 and sample.values[~sample.present, 0].min() >= 50


def test_background_follows_the_bias(layers, right_half):
    for count, tolerance in ((1000, 0.15), (10_000, 1e-6)):
        found = drawn(layers, bias=right_half, background_points=count)
        low, high = found.groupby(found["east"] >= 75)["weight"].sum()
        assert high / low == pytest.approx(3, rel=tolerance) and found["east"].min() == 50
    progress, messages = listener()
    drawn(layers, RECORDS - [4, 0], bias=right_half, progress=progress)
    assert any("60 of the presences lie where bias.tif shows no effort" in m for m in messages)


def test_a_table_of_several_species_is_a_target_group_and_a_bias_source(layers, tmp_path):
    group = pd.DataFrame({"species": list("abcc"), "lon": [1.01, 1.02, 7.05, 9.05], "lat": 0.05})
    assert list(drawn(layers, target_group=group)["east"]) == [10, 70, 90]
    near = sdm.fit(RECORDS, layers, "bioclim", target_group=group, most_distance_km=300).sample
    assert list(near.values[~near.present, 0]) == [70, 90]
    for effort, expected in (("cells", 1), ("records", 0.5)):
        bias_surface(group, layers, tmp_path / "b.tif", bandwidth_km=20, effort=effort, floor=0)
        assert_allclose(read_raster(tmp_path / "b.tif")[49, [10, 40, 70]], [1, 0, expected])


@pytest.mark.parametrize("bandwidth", [60, 900])
def test_a_bias_surface_is_the_geodesic_kernel_density(tmp_path, bandwidth):
    rng = np.random.default_rng(1)
    lon, lat = np.meshgrid(np.arange(-179.75, 180, 0.5), np.arange(69.75, 50, -0.5))
    sea = lat < 51
    layer = write_raster(
        tmp_path / "a.tif", np.where(sea, np.nan, 1), west=-180, north=70, size=0.5
    )
    cells = rng.choice(np.flatnonzero((np.abs(lon) > 172) & ~sea), 25, replace=False)
    table = pd.DataFrame({"lon": lon.flat[cells], "lat": lat.flat[cells]})
    bias_surface(table, layer, tmp_path / "b.tif", bandwidth_km=bandwidth)
    found, some = read_raster(tmp_path / "b.tif"), (np.abs(lon) > 160) & ~sea
    density = np.exp(-((km_between(lon[some], lat[some], table) / bandwidth) ** 2) / 2).sum(axis=1)
    assert_allclose(found[some], density / density.max(), atol=0.02)
    assert_array_equal(np.isnan(found), sea)
    assert np.nanmin(found) == np.float32(0.001)


def test_a_distance_band_is_geodesic(layers):
    progress, messages = listener()
    table, every = RECORDS[:5], drawn(layers)
    found = drawn(layers, table, least_distance_km=50, most_distance_km=200, progress=progress)
    km = km_between(every["longitude"], every["latitude"], table).min(axis=1)
    assert_array_equal(found[["east", "south"]], every[["east", "south"]][(km >= 50) & (km <= 200)])
    assert any("inflates" in text for text in messages)


def test_absences_outside_the_envelope_as_zhang_drew_them(layers, tmp_path):
    progress, messages = listener()
    settings = {"background_strategy": "outside_envelope", "background_share": 0.7}
    corners = pd.DataFrame({"lon": [2.05, 6.95], "lat": [2.95, -0.95]})
    found = drawn(layers, corners, draws=3, progress=progress, **settings)
    assert not (found["east"].between(20, 69) & found["south"].between(20, 59)).any()
    assert list(found.groupby("draw").size()) == [0.7 * (10_000 - 50 * 40)] * 3
    assert any("inflates" in text for text in messages)
    drawn(layers, corners, background_points=100, progress=progress, **settings)
    assert "The background has 100 of the 8,000 eligible cells, which is the cap." in messages
    cut = drawn(layers, corners, background_strategy="outside_envelope", envelope_quantile=0.25)
    assert len(cut) == 10_000 - 24 * 20 - 2
    files = {"report": tmp_path / "r.html", "output": tmp_path / "m.sdmz"}
    model = sdm.fit(corners, layers, "bioclim", pseudo_absences=True, **files, **settings)
    assert not model.sample.background and (model.sample.fit_weights == 1).all()
    assert "inflates" in files["report"].read_text()
    assert sdm.load_model(files["output"]).training.cautions == model.training.cautions


def test_stratified_background_takes_rare_conditions_as_often_as_common_ones(tmp_path):
    layer = write_raster(tmp_path / "zone.tif", np.digitize(COLUMNS, [2, 10]), **GRID)
    for classes in ("", "zone"):
        settings = {"background_strategy": "stratified", "categorical": classes}
        found = drawn(layer, background_points=300, **settings)
        assert list(found.groupby("zone").size()) == [100, 100, 100]
    found = drawn(layer, background_points=1000, **settings)
    assert list(found.groupby("zone").size()) == [200, 400, 400]


def test_a_fit_pools_several_draws_whether_it_draws_them_or_reads_them(layers, tmp_path):
    settings = {"draws": 3, "background_points": 2000}
    found = drawn(layers, output=tmp_path / "draws.csv", **settings)
    assert found[found["draw"] == 1].equals(drawn(layers, background_points=2000))
    progress, messages = listener()
    own = sdm.fit(RECORDS, layers, "bioclim", region="layers", **settings).sample
    read = sdm.fit(RECORDS, layers, "bioclim", background=tmp_path / "draws.csv", progress=progress)
    totals = found.groupby(["south", "east"])["weight"].sum() / 3
    for sample in (own, read.sample):
        assert_allclose(sample.weights[~sample.present], totals)
    assert 4500 < len(totals) < 5200 and any("3 background draws are pooled" in m for m in messages)


def test_two_layers_share_one_mask_and_count_their_own_losses(tmp_path):
    first = write_raster(tmp_path / "a.tif", np.where(ROWS < 2, np.nan, COLUMNS), **GRID)
    second = write_raster(tmp_path / "b.tif", np.where(COLUMNS < 3, np.nan, ROWS), **GRID)
    for area, cells, lost in (
        (None, 98 * 97, [194, 294]),
        (shapely.box(0, 0, 9, 5), 48 * 87, [174, 144]),
    ):
        settings = {"study_area": area, "region": "layers"}
        training = sdm.fit(RECORDS, [first, second], "bioclim", **settings).training
        assert (~training.sample.present).sum() == cells
        assert [item.count for item in training.dropped if item.what == "cells"] == lost


@pytest.fixture
def cells_read(monkeypatch):
    counts = []

    class Counting(rasterio.DatasetReader):
        def read(self, *positional, **named):
            values = super().read(*positional, **named)
            counts.append(values.size)
            return values

    monkeypatch.setattr(rasterio, "DatasetReader", Counting)
    return counts


@pytest.mark.parametrize("small", [False, True])
def test_a_huge_virtual_raster_is_read_only_in_part(layers, tmp_path, cells_read, small):
    (tmp_path / "huge.vrt").write_text(
        f"""<VRTDataset rasterXSize="43200" rasterYSize="21600"><SRS>EPSG:4326</SRS>
        <GeoTransform>-180, {1 / 120}, 0, 90, 0, {-1 / 120}</GeoTransform>
        <VRTRasterBand dataType="Float32" band="1"><SimpleSource>
        <SourceFilename>{layers}</SourceFilename><SourceBand>2</SourceBand>
        <SrcRect xOff="0" yOff="0" xSize="100" ySize="100"/>
        <DstRect xOff="0" yOff="0" xSize="43200" ySize="21600"/>
        </SimpleSource></VRTRasterBand></VRTDataset>"""
    )
    area = shapely.box(5, -2, 9, 2) if small else None
    settings = {"study_area": area, "background_points": 2000, "region": "layers"}
    sample = sdm.fit(RECORDS[:30], tmp_path / "huge.vrt", "bioclim", **settings).sample
    latitudes = sample.points.y[~sample.present]
    assert len(latitudes) == 2000 and 0 < sum(cells_read) < (3e6 if small else 5e7)
    assert_array_equal(sample.values[~sample.present, 0], (90 - latitudes) // 1.8)
    # Half of the globe lies within 30 degrees of the equator.
    assert np.median(np.abs(latitudes)) == pytest.approx(1 if small else 30, rel=0.07)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"least_distance_km": 50, "most_distance_km": 20}, "from 50 to 20 km"),
        ({"least_distance_km": 5000}, "No cell with data is left .* distance band"),
        ({"draws": 100, "background_points": 20_000}, "limit of 1,000,000"),
        ({"draws": 2, "target_group": RECORDS}, "repeated draws cannot apply"),
        ({"study_area": shapely.box(0, 0, 1, 1)}, "No row .* lies in the study area"),
        ({"background": RECORDS.assign(draw=1, weight=0)}, "give a weight above 0"),
        ({"background_strategy": "outside_envelope", "categorical": "east, south"}, "of classes"),
    ],
)
def test_bad_settings_are_named(layers, settings, message):
    with pytest.raises(sdm.InputError, match=message):
        sdm.fit(RECORDS, layers, "bioclim", **settings)


def test_a_bias_is_never_silently_ignored_or_negative(layers, right_half, tmp_path):
    with pytest.raises(sdm.InputError, match="a bias layer cannot apply"):
        sdm.fit(RECORDS.assign(pa=[0, 1] * 30), layers, "glm", bias=right_half)
    with pytest.raises(sdm.InputError, match="holds -9"):
        drawn(layers, bias=write_raster(tmp_path / "minus.tif", COLUMNS - 9, **GRID))
    with pytest.raises(sdm.InputError, match="give the occurrences"):
        drawn(layers, most_distance_km=10)
