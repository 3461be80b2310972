"""Downloads of climate from a stand-in server, against the same files cut by hand."""

import subprocess
import sys
import threading
import zipfile

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from climate_server import GCMS, climate_server, plain_climate, warming_of
from local_server import TIMEOUT_S, serving
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.windows import from_bounds
from support import ROOT, listener, read_raster, values_at, write_raster

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.study_area import StudyArea
from sdm_engine.raster import tags
from sdm_engine.sources.climate import cutting, plan
from sdm_engine.sources.climate.extent import Extent, outline_of
from sdm_engine.sources.climate.land import land_on
from sdm_engine.sources.climate.providers import PROVIDERS

FEW = {"variables": "bio1, bio12", "gcms": "MRI-ESM2-0", "pathways": "ssp370", "periods": "2050"}
ONE = {"variables": "bio1", "pathways": "none"}
BOX = shapely.box(18.1, 48.6, 22.4, 51.3)
PRESENT = "/bioclim/bio{0}/1981-2010/CHELSA_bio{0}_1981-2010_V.2.1.tif"
FUTURE = (
    "/bioclim/bio{0}/2041-2070/MRI-ESM2-0/ssp370/"
    "CHELSA_mri-esm2-0_ssp370_bio{0}_2041-2070_V.2.1.tif"
)


def records(lon=20.0, lat=50.0, spread=0.7, count=80):
    x, y = np.random.default_rng(1).uniform(-spread, spread, (2, count))
    return pd.DataFrame({"lon": (lon + x + 180) % 360 - 180, "lat": lat + y})


def rough(number, lon, lat, warming):
    noise = np.random.default_rng(number).normal(size=lon.shape)
    return plain_climate(number, lon, lat, warming) + noise


@pytest.fixture
def server(tmp_path):
    with climate_server(tmp_path, rough, cell=1 / 24) as server:
        yield server


def download(server, folder, where=BOX, **settings):
    table, area = (where, None) if isinstance(where, pd.DataFrame) else (None, where)
    settings = {"server": server.address, "timeout_s": TIMEOUT_S, **FEW, **settings}
    return sdm.download_climate(table, folder / "out", study_area=area, **settings)


def cut_by_hand(path, bounds, band=1, **opening):
    with rasterio.open(path) as whole, rasterio.open(path, **opening) as data:
        window = from_bounds(*bounds, data.transform).round_offsets().round_lengths()
        values = data.read(band, window=window, masked=True).astype(float).filled(np.nan)
        return (values * whole.scales[band - 1] + whole.offsets[band - 1]).astype("float32")


def centres(path):
    with rasterio.open(path) as data:
        rows, columns = np.indices(data.shape) + 0.5
        t = data.transform
        return t.c + t.a * columns, t.f + t.e * rows


def test_the_files_and_the_forecast_equal_those_cut_by_hand(server, tmp_path):
    table, hand = records(), tmp_path / "hand"
    result = download(server, tmp_path, table)
    assert result.futures == (tmp_path / "out/future/MRI-ESM2-0_ssp370_2041-2070.tif",)
    (hand / "future").mkdir(parents=True)
    for path, served in (result.current, PRESENT), (result.futures[0], FUTURE):
        cut = [cut_by_hand(server.file(served.format(n)), result.extent) for n in ("01", "12")]
        assert_allclose(read_raster(path, None), cut, atol=1e-4)
        with rasterio.open(path) as data:
            assert data.descriptions == ("bio1", "bio12") and data.units == ("°C", "mm")
            assert "Karger" in data.tags()[tags.CITATION] and "CC0" in data.tags()[tags.CITATION]
            target = hand / path.relative_to(tmp_path / "out")
            write_raster(target, cut, data.descriptions, transform=data.transform)
    assert result.citation in (tmp_path / "out/citation.txt").read_text(encoding="utf-8")

    def forecast(current, scenarios):
        model = sdm.fit(table, current, ["glm"], background_points=500, folds=2)
        (row,) = sdm.project_scenarios(model, [scenarios], tmp_path / "forecast").scenarios
        assert (row["gcm"], row["emissions"], row["period"]) == (
            "MRI-ESM2-0",
            "ssp370",
            "2041-2070",
        )
        return row["current_km2"], row["lost_km2"]

    expected = forecast(hand / "current.tif", hand / "future")
    assert expected[1] > 0
    for scenarios in result.scenarios, tmp_path / "out":
        assert_allclose(forecast(result.current, scenarios), expected, 1e-3)


def test_the_defaults_give_every_future_and_a_second_run_asks_nothing(tmp_path):
    shares = []
    with climate_server(tmp_path, cell=1 / 4, overviews=0) as server:
        progress = sdm.Progress(show=shares.append)
        first = sdm.download_climate(
            records(), tmp_path / "a", server=server.address, progress=progress
        )
        server.requests.clear()
        second = sdm.download_climate(records(), tmp_path / "b", server=server.address)
        assert not server.requests
    assert shares == sorted(shares) and shares[-1] == 1
    assert len(list(second.scenarios.iterdir())) == 5 * 2 * 2 and first.bytes == second.bytes > 0
    warmed = read_raster(second.scenarios / "UKESM1-0-LL_ssp370_2071-2100.tif")
    assert_allclose(
        warmed - read_raster(first.current), warming_of(GCMS[4], "370", "2071-2100"), 0.03
    )


def test_a_small_region_takes_under_5_percent_in_few_requests_and_the_size_comes_first(tmp_path):
    with climate_server(tmp_path, rough, cell=1 / 120, block=128, overviews=3) as server:
        path, sent = server.file(PRESENT.format("01")), {}
        progress = sdm.Progress(lambda text: sent.update({text: server.bytes_sent}))
        area = shapely.box(19.5, 49.5, 21, 50.5)
        dry = download(server, tmp_path, area, **ONE, dry_run=True)
        assert not (tmp_path / "out").exists()
        index_bytes, index_requests = server.bytes_sent, len(server.requests)
        result = download(server, tmp_path, area, **ONE, progress=progress)
        assert dry == result and sent[result.summary] == index_bytes < 40_000
        assert server.bytes_sent - index_bytes == result.bytes
        assert server.bytes_sent < 0.05 * path.stat().st_size
        assert len(server.requests) - index_requests <= 2
        assert_allclose(read_raster(result.current), cut_by_hand(path, result.extent), atol=1e-4)

        large = download(server, tmp_path, shapely.box(11, 45, 29, 55), **ONE, mask_sea=False)
        assert large.resolution_km == pytest.approx(3.7, 0.01)
        assert large.bytes < 0.1 * path.stat().st_size
        expected = cut_by_hand(path, large.extent, overview_level=1)
        assert_allclose(read_raster(large.current), expected, atol=1e-4)


def test_without_overviews_cells_are_averaged_strip_by_strip(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "_MOST_VALUES", 3000)
    with climate_server(tmp_path, rough, cell=1 / 24, block=0, overviews=0) as server:
        result = download(server, tmp_path, **ONE, resolution_km=18)
        fine = cut_by_hand(server.file(PRESENT.format("01")), result.extent)
    expected = fine.reshape(len(fine) // 4, 4, -1, 4).mean(axis=(1, 3))
    assert_allclose(read_raster(result.current), expected, atol=1e-4)


def test_the_extent_holds_the_fits_region_and_the_reach_but_no_stray(server, tmp_path):
    table = pd.concat([records(), pd.DataFrame({"lon": [-70.3], "lat": [-30.7]})])
    result = download(server, tmp_path, table, periods="2050, 2090", variables="bio1, bio12")
    west, south, east, north = result.extent
    used = sdm.fit(table, result.current, ["bioclim"], folds=2).sample.points
    reach_km, geod = 17 * (2085.5 - 1995) / 10, pyproj.Geod(ellps="WGS84")
    for edge in (west, used.y), (east, used.y), (used.x, south), (used.x, north):
        km = geod.inv(*np.broadcast_arrays(used.x, used.y, *edge))[2].min() / 1000
        assert reach_km - 10 < km < reach_km + 40


def test_the_sea_is_empty_and_the_coast_is_not(tmp_path):
    land = {"Gdansk": (18.65, 54.35), "Bornholm": (14.9, 55.1), "Hel": (18.8, 54.61)}
    progress, messages = listener()
    with climate_server(tmp_path, cell=1 / 24) as server:
        result = download(server, tmp_path, records(17, 54.6, 1.2), progress=progress)
        for path in result.current, result.futures[0]:
            assert np.isfinite(values_at(path, *zip(*land.values(), strict=True))).all()
            assert np.isnan(values_at(path, [17.0], [55.5])).all()
        assert any("presences lie at sea" in text for text in messages)
        baltic = shapely.box(17, 55.2, 18, 55.7)
        with pytest.raises(sdm.InputError, match="no climate on land"):
            download(server, tmp_path, baltic, **ONE)
        result = download(server, tmp_path, baltic, **ONE, mask_sea=False)
    assert np.isfinite(read_raster(result.current)).all() and not any(result.scenarios.iterdir())


def test_the_coast_agrees_with_the_known_land():
    grid = PROVIDERS["worldclim"].lattice(1 / 6)
    land = land_on(grid)
    # 29% of the Earth is land, and coastal cells count whole.
    assert 0.29 < np.average(land, weights=grid.areas_km2(grid.whole)) < 0.31
    on_land = [(-175, 67), (179.9, -16.5), (100, -85), (-100, -80), (100, 60), (-60, -10)]
    at_sea = [(51, 42), (34, 43), (0, 0), (-179, 0), (0, 89), (-30, 65), (0, -60)]
    for places, expected in (on_land, True), (at_sea, False):
        cells = grid.cells_at(Points(*np.transpose(places).astype(float), "EPSG:4326"))
        assert_array_equal(land.ravel()[cells], expected)


def test_the_coast_agrees_with_a_mask_made_by_others(data):
    band = sdm.open_bands(data / "koala_australia" / "current.tif")[0]
    theirs, ours = np.isfinite(read_raster(band.layer.path)), land_on(band.grid)
    assert ours[theirs].mean() > 0.998 and theirs[ours].mean() > 0.99


@pytest.mark.parametrize(
    ("source", "bounds", "km"),
    [("chelsa", (-180, 60, 180, 72), 18), ("worldclim", (-180, 63, 180, 71), 18)],
)
def test_a_region_across_the_antimeridian(source, bounds, km, tmp_path):
    table = records(179.8, 67.3, 1.0)
    with climate_server(tmp_path, bounds=bounds, cell=1 / 12) as server:
        result = download(server, tmp_path, table, source=source, resolution_km=km)
    west, _, east, _ = result.extent
    assert 170 < west < 179 and 181 < east < 190
    lon, lat = centres(result.current)
    values = read_raster(result.current)
    known = np.isfinite(values)
    assert known[lon < 180].any() and known[lon > 180].any()
    assert_allclose(values[known], plain_climate(1, lon, lat, 0)[known], atol=0.11)
    model = sdm.fit(table, result.current, ["bioclim"], folds=2)
    assert np.ptp(np.sign(model.sample.points.x % 360 - 180)) == 2
    (row,) = sdm.project_scenarios(model, [result.scenarios], tmp_path / "f").scenarios
    assert row["lost_km2"] > 0


def test_a_box_holds_every_place_within_the_margin():
    rng, geod = np.random.default_rng(0), pyproj.Geod(ellps="WGS84")
    for _ in range(200):
        lon = rng.uniform(-180, 180) + rng.normal(0, rng.choice([1, 30, 150]), 20)
        lat, km = (rng.uniform(-80, 80) + rng.normal(0, 3, 20)).clip(-89, 89), rng.uniform(1, 900)
        box = Extent.around(Points(lon, lat, "EPSG:4326"), km)
        x, y, _ = geod.fwd(lon, lat, rng.uniform(0, 360, 20), np.full(20, km * 1000))
        assert ((x - box.west) % 360 <= box.east - box.west).all()
        assert box.south <= y.min() and y.max() <= box.north
    polar = StudyArea(np.array([shapely.box(-1e6, -1e6, 1e6, 1e6)]), "EPSG:3413")
    assert Extent.around(outline_of(polar), 0) == pytest.approx((-180, 77, 180, 90), abs=0.1)


def test_worldclim_takes_only_its_variables_from_the_zip(server, tmp_path):
    result = download(server, tmp_path, source="worldclim", resolution_km=9)
    archive = server.file("/climate/worldclim/2_1/base/wc2.1_5m_bio.zip")
    zipfile.ZipFile(archive).extractall(tmp_path / "unzipped")
    future = server.file(
        "/cmip6/5m/MRI-ESM2-0/ssp370/wc2.1_5m_bioc_MRI-ESM2-0_ssp370_2041-2060.tif"
    )
    for band, number in enumerate((1, 12), 1):
        present = cut_by_hand(tmp_path / f"unzipped/wc2.1_5m_bio_{number}.tif", result.extent)
        assert_array_equal(read_raster(result.current, band), present)
        expected = cut_by_hand(future, result.extent, number)
        assert_array_equal(read_raster(result.futures[0], band), expected)
    assert "Fick" in result.citation and "no redistribution" in result.citation
    present_only = download(server, tmp_path, source="worldclim", resolution_km=9, **ONE)
    assert present_only.bytes < archive.stat().st_size / 10


def test_worldclims_tiles_are_joined_or_give_way_to_smaller_files(tmp_path, monkeypatch):
    def with_lake(number, lon, lat, warming):
        return np.where(lon > 30.4, np.nan, plain_climate(number, lon, lat, warming))

    area, settings = shapely.box(29.7, 59.7, 30.5, 60.2), {"source": "worldclim", "reach_km": 1}
    with climate_server(tmp_path, with_lake, bounds=(29, 59.5, 31, 60.5)) as server:
        result = download(server, tmp_path, area, **settings)
        paths = {request.path for request in server.requests}
        for tile in 7, 8, 19, 20:
            assert f"/climate/worldclim/2_1/tiles/tile/tile_{tile}_wc2.1_30s_bio.tif" in paths
        warming = warming_of("MRI-ESM2-0", "370", "2041-2060")
        expected = [with_lake(n, *centres(result.current), warming) for n in (1, 12)]
        assert_allclose(read_raster(result.futures[0], None), expected, 1e-6)
        monkeypatch.setattr(plan, "_MODEST_BYTES", result.bytes - 1)
        monkeypatch.setattr(plan, "_LEAST_CELLS", 200)
        coarser = download(server, tmp_path, area, **settings)
    assert coarser.resolution_km == pytest.approx(5 * result.resolution_km)


def test_a_missing_climate_model_is_named_before_the_bulk(server, tmp_path):
    server.missing.append("ipsl-cm6a-lr_ssp370_bio12")
    with pytest.raises(sdm.DownloadError) as caught:
        download(server, tmp_path, gcms="mri_esm2_0, IPSL-CM6A-LR, MIROC6")
    for text in "IPSL-CM6A-LR for ssp370 2041-2070", "MIROC6 for", "models to 'MRI-ESM2-0'":
        assert text in str(caught.value)
    assert {request.headers["Range"] for request in server.requests} == {"bytes=0-16383"}
    assert not (tmp_path / "out").exists()
    settings = {"source": "worldclim", "pathways": "SSP2-4.5", "resolution_km": 18}
    usual = download(server, tmp_path, **settings, gcms="", dry_run=True)
    assert [path.name.partition("_")[0] for path in usual.futures] == list(GCMS[1:])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("html", "a page"), (500, "error 500"), ("cut", "broke off"), (404, "may have moved")],
)
def test_a_failing_host_is_named_and_the_other_source_offered(fault, cause, server, tmp_path):
    server.always = fault
    with pytest.raises(sdm.DownloadError, match=rf"^127\.0\.0\.1:\d+ .*{cause}.*'worldclim'"):
        download(server, tmp_path, retries=1)
    server.always = None
    download(server, tmp_path, dry_run=True)
    # Now the fault comes while GDAL is reading.
    server.always = fault
    with pytest.raises(sdm.DownloadError, match=r"^127\.0\.0\.1:\d+ .*'worldclim'"):
        download(server, tmp_path, retries=0)
    assert not (tmp_path / "out").exists()


def test_passing_faults_are_ridden_out(server, tmp_path):
    download(server, tmp_path, dry_run=True)
    server.faults = [429, "cut", "stall", 500]
    result = download(server, tmp_path)
    expected = cut_by_hand(server.file(PRESENT.format("01")), result.extent)
    assert not server.faults
    assert_allclose(read_raster(result.current), expected, atol=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"<html>Sign in</html>" * 2000,
        *(lambda content, n=n: content[:n] for n in (6, 300, 900, 1200, 5000)),
        lambda content: content[: len(content) // 2],
        lambda content: content[:9000] + bytes(len(content) - 9000),
    ],
)
@pytest.mark.parametrize("source", ["chelsa", "worldclim"])
def test_a_bad_file_never_passes_and_is_not_remembered(source, spoil, tmp_path):
    paths = {
        "chelsa": PRESENT.format("01"),
        "worldclim": "/climate/worldclim/2_1/base/wc2.1_10m_bio.zip",
    }
    settings = ONE | {"source": source, "resolution_km": 18 if source == "worldclim" else 0}
    with climate_server(tmp_path, rough, bounds=(16, 47, 24, 53), cell=1 / 24, block=16) as server:
        path = server.file(paths[source])
        content = path.read_bytes()
        path.write_bytes(spoil(content))
        with pytest.raises(sdm.DownloadError, match=r"127\.0\.0\.1.*(other than the data|cut off)"):
            download(server, tmp_path, **settings)
        assert not (tmp_path / "out").exists()
        path.write_bytes(content)
        assert np.isfinite(read_raster(download(server, tmp_path, **settings).current)).all()


@pytest.mark.parametrize(
    ("stored", "profile", "fault"),
    [
        (2850, {}, "gives bio1 as 2850, in unknown units"),
        (10, {"west": 10.02}, "not on the grid"),
        (np.nan, {}, "no values for MRI-ESM2-0"),
    ],
)
def test_a_future_that_is_unlike_the_present_is_refused(stored, profile, fault, server, tmp_path):
    place = {"west": 10, "north": 56, "size": 1 / 24} | profile
    write_raster(server.file(FUTURE.format("01")), np.full((288, 480), stored), **place)
    with pytest.raises(sdm.DownloadError, match=fault):
        download(server, tmp_path)


def test_a_file_that_has_lost_only_its_scale_is_refused(server, tmp_path):
    path = server.file(PRESENT.format("12"))
    write_raster(path, np.full((288, 480), 9000), None, 10, 56, 1 / 24, dtype="uint16", nodata=None)
    with rasterio.open(path, "r+") as data:
        data.scales = [0.1]  # which moves the index to the end of the file
    settings = {"variables": "bio12", "pathways": "none"}
    assert_allclose(read_raster(download(server, tmp_path, **settings).current), 900)
    content = path.read_bytes()
    path.write_bytes(content[:-20])
    with pytest.raises(sdm.DownloadError, match="cut off"):
        download(server, tmp_path, **settings, clear_cache=True)


def test_a_file_that_changes_midway_is_not_mixed_with_its_old_index(server, tmp_path):
    download(server, tmp_path, dry_run=True)
    path = server.file(PRESENT.format("01"))
    path.write_bytes(server.file(FUTURE.format("01")).read_bytes() + bytes(9))
    with pytest.raises(sdm.DownloadError, match="has changed"):
        download(server, tmp_path)
    result = download(server, tmp_path)
    assert_array_equal(read_raster(result.current), read_raster(result.futures[0]))


def test_a_killed_run_resumes(server, tmp_path):
    expected = download(server, tmp_path / "whole", cache_folder=str(tmp_path / "other"))
    needed = [(request.path, request.headers["Range"]) for request in server.requests]
    server.requests.clear()
    answer, reached, killed = server.answer, threading.Event(), threading.Event()

    def hold_the_last(request):
        if len(server.requests) == len(needed):
            reached.set()
            killed.wait(60)
        return answer(request)

    server.answer = hold_the_last
    code = (
        f"import shapely, sdm_engine as sdm; sdm.download_climate(None, {str(tmp_path / 'out')!r}, "
        f"study_area=shapely.box(*{BOX.bounds}), server={server.address!r}, **{FEW})"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) as process:
        arrived = reached.wait(60)
        process.kill()
    killed.set()
    assert arrived and not (tmp_path / "out/current.tif").exists()
    server.requests.clear()
    result = download(server, tmp_path)
    assert [(request.path, request.headers["Range"]) for request in server.requests] == needed[-1:]
    assert_array_equal(read_raster(result.futures[0], None), read_raster(expected.futures[0], None))
    assert not list((tmp_path / "out").rglob(".sdm-partial*"))


def test_a_cancel_in_the_bulk_writes_nothing(server, tmp_path):
    download(server, tmp_path, dry_run=True)
    server.requests.clear()
    with pytest.raises(sdm.Cancelled):
        download(server, tmp_path, progress=sdm.Progress(cancelled=lambda: bool(server.requests)))
    assert len(server.requests) == 1 and not (tmp_path / "out").exists()


def test_a_proxy_carries_every_request(server, tmp_path):
    with serving(lambda request: (500, b"")) as host:
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), server.address) | {"no_proxy": "x"}
        assert download(host, tmp_path, proxies=proxies).current.exists() and not host.requests


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"variables": "bio20"}, "no variable 'bio20'"),
        ({"variables": " "}, "no variable"),
        ({"pathways": "ssp245"}, "CHELSA has no pathway 'ssp245'; use ssp126, ssp370, ssp585"),
        ({"periods": "2041-2060"}, "no period '2041-2060'; use 2011-2040"),
        ({"gcms": "../x"}, "no climate model"),
        ({"where": None}, "give occurrences or a study area"),
    ],
)
def test_a_bad_choice_is_refused_before_any_request(settings, fault, server, tmp_path):
    with pytest.raises(sdm.InputError, match=fault):
        download(server, tmp_path, **settings)
    assert not server.requests


def test_too_large_a_download_and_a_region_off_the_files_are_refused(server, tmp_path):
    with pytest.raises(sdm.InputError, match=r"largest allowed is 0\.01 MB"):
        download(server, tmp_path, limit_mb=0.01)
    with pytest.raises(sdm.InputError, match="not swapped"):
        download(server, tmp_path, records(50, 20))
    assert server.bytes_sent == 4 * 2**14
