"""Range polygons, the IUCN's areas, the horizon, importance, and the pages that show them."""

import html
import json
import re

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose
from shapely.geometry import shape
from support import read_raster

import sdm_engine as sdm
from sdm_engine.analysis.reliance import reliance_of
from sdm_engine.data.geodesy import LONLAT, Points
from sdm_engine.maps.horizon import Horizon
from sdm_engine.prepare.region.occupied import OccupiedArea
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.thumbnails import thumbnail
from sdm_engine.report.brief_text import percent, with_interval

GEOD = pyproj.Geod(ellps="WGS84")


def text_of(path):
    return html.unescape(re.sub(r"<[^>]+>", " ", path.read_text("utf-8").partition("<body>")[2]))


def write_world(path, **bands):
    """A global raster of square cells."""
    values = np.array(list(bands.values()), np.float32)
    count, height, width = values.shape
    transform = rasterio.Affine(360 / width, 0, -180, 0, -180 / height, 90)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, LONLAT, transform, "float32"
    ) as file:
        file.write(values)
        file.descriptions = tuple(bands)
    return path


@pytest.mark.parametrize("lon", [20.0, 179.5])
def test_extent_and_occupancy_anywhere_on_the_globe(lon):
    corners = (lon + np.array([0, 1, 1, 0]) + 180) % 360 - 180, np.array([60.0, 60, 61, 61])
    # Each corner again, and a record 300 m inside it, which some 2 km cell shares.
    near = GEOD.fwd(*corners, np.array([45.0, 315, 225, 135]), np.full(4, 300.0))[:2]
    area = OccupiedArea.of(
        Points(*map(np.concatenate, zip(corners, corners, near, strict=True)), LONLAT)
    )
    assert (area.records, area.aoo_km2) == (12, 16)
    assert_allclose(area.eoo_km2, GEOD.polygon_area_perimeter(*corners)[0] / 1e6, rtol=1e-5)


def test_occupancy_of_a_filled_square_and_the_odd_extents():
    x, y = np.mgrid[:40_000:200, :40_000:200].reshape(2, -1)
    area = OccupiedArea.of(Points(x + 480_000.0, y + 6_950_000.0, "EPSG:7856"))
    assert 40**2 <= area.aoo_km2 <= 42**2
    for lons, eoo in ([5.0], 4), ([5.0, 6, 7], 12), ([0.0, 120, -120], np.nan):
        assert_allclose(
            OccupiedArea.of(Points(np.array(lons), np.zeros(len(lons)), LONLAT)).eoo_km2, eoo
        )
    assert OccupiedArea.of(Points(x, y, None)) is None


def test_patches_join_at_corners_and_across_the_antimeridian(tmp_path):
    now, later = np.zeros((2, 18, 36))
    now[4, -1] = now[5, 0] = now[12, 10] = now[13, 11] = 1
    later[6:9, 20:23], later[7, 21] = 1, 0
    maps = [write_world(tmp_path / f"{i}.tif", suitable=x) for i, x in enumerate((now, later))]
    change = sdm.range_change(*maps, patches=tmp_path / "p.geojson")
    features = json.loads((tmp_path / "p.geojson").read_text("utf-8"))["features"]
    table = pd.DataFrame([item["properties"] for item in features])
    assert table[["range", "patch", "cells"]].values.tolist() == [
        ["present", 1, 2],
        ["present", 2, 2],
        ["future", 1, 8],
    ]
    totals = table.groupby("range")["area_km2"].sum()
    assert_allclose(totals[["present", "future"]], [change.current_km2, change.future_km2])
    for item in features:
        polygon = shapely.orient_polygons(shapely.segmentize(shape(item["geometry"]), 0.05))
        assert polygon.is_valid
        area = GEOD.geometry_area_perimeter(polygon)[0] / 1e6
        assert_allclose(item["properties"]["area_km2"], area, rtol=1e-5)
    with pytest.raises(sdm.OutputError, match="geojson"):
        sdm.range_change(*maps, tmp_path / "c.tif", patches=tmp_path / "p.shp")
    assert not (tmp_path / "c.tif").exists()


def test_the_horizon_is_interpolated_and_never_extrapolated():
    def row(emissions, period, lost):
        ends = {"lost_share_low": lost / 2, "lost_share_high": min(2 * lost, 1)}
        return {"emissions": emissions, "period": period, "lost_share": lost} | ends

    rows = [row("a", "2090", 0.6), row("a", "2040-2060", 0.2), row("b", "2050", 0.1)]
    a, b = Horizon(2070).losses(rows, 2000)
    assert_allclose([a["lost_share_low"], a["lost_share"], a["lost_share_high"]], [0.2, 0.4, 0.7])
    assert np.isnan([b["lost_share"], b["lost_share_high"]]).all()
    assert_allclose(Horizon(2070, 2025).losses(rows, 2000)[0]["lost_share"], 1 - 0.6 / 0.9)
    for horizon, period, message in (
        (Horizon(2091), "2081-2100", "2090 or earlier"),
        (Horizon(24), "2090", "after its start"),
        (Horizon(0, 2026), "2090", "after its start"),
        (Horizon(2050), "LGM", "future period"),
    ):
        with pytest.raises(sdm.InputError, match=message):
            horizon.check([period], 1995)


def test_round_numbers_never_claim_none_or_all():
    shares = 0, 0.002, 0.034, 0.52, 0.999, 1
    assert list(map(percent, shares)) == ["0%", "under 1%", "3%", "50%", "99%", "100%"]
    assert [percent(x, "+") for x in (-0.999, 0.001, 1.02)] == ["-99%", "0%", "+100%"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A species of mild places that ignores rain, and futures that are warmer and wetter."""
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(0)
    heat = np.repeat(30 - np.abs(np.arange(89.0, -90, -2))[:, None] / 2, 180, axis=1)
    rain = rng.uniform(500, 1500, heat.shape)
    climate = write_world(folder / "now.tif", bio1=heat, bio12=rain)
    (folder / "future").mkdir()
    for name, rise in ("ssp126", 1), ("ssp585", 4):
        write_world(
            folder / "future" / f"G_{name}_2081-2100.tif", bio1=heat + rise, bio12=rain + 20
        )
    lon, lat = rng.uniform(0, 30, 150), rng.normal(40, 4, 150)
    records = pd.DataFrame(
        {"lon": np.r_[lon, lon[:5] + 0.1, np.nan], "lat": np.r_[lat, lat[:5], 1]}
    )
    settings = {"species": "<b>Mus $x^$", "background_points": 500, "report": folder / "m.html"}
    sdm.fit(records, climate, "glm", output=folder / "m.sdmz", **settings)
    zones = write_world(folder / "zones.tif", zone=np.indices(heat.shape)[1] // 50 + 71)
    outputs = {
        key: folder / name
        for key, name in (("report", "f.html"), ("brief", "b.html"), ("patches", "p.geojson"))
    }
    run = folder / "m.sdmz", folder / "future", folder / "out"
    return folder, sdm.project_scenarios(*run, zones=zones, horizon_year=2050, **outputs)


def test_the_model_keeps_its_unthinned_areas_and_its_report_has_importance(world):
    model, text = sdm.load_model(world[0] / "m.sdmz"), text_of(world[0] / "m.html")
    assert model.sample.n_presences < 150 and model.training.occupied.aoo_km2 == 155 * 4
    shares = reliance_of(model)
    assert shares["bio1"] > 0.9 and sum(shares.values()) == pytest.approx(1)
    assert "Variable importance" in text and "620 km²" in text and "Left out 1 of the" in text
    assert not re.search(r"\brows? \d", text)


def test_the_forecasts_outputs_agree(world):
    folder, forecast = world
    features = json.loads((folder / "p.geojson").read_text("utf-8"))["features"]
    areas = pd.DataFrame([item["properties"] for item in features]).groupby("range")["area_km2"]
    worst, horizon = forecast.periods[1], pd.read_csv(folder / "out" / "horizon.csv")
    totals = areas.sum()[["present", "ssp585, 2081-2100"]]
    assert_allclose(totals, [worst["current_km2"], worst["future_km2"]])
    assert_allclose(horizon["lost_share"][1], worst["lost_share"] * 55 / 95.5, rtol=1e-5)
    page, text = (folder / "f.html").read_text("utf-8"), text_of(folder / "f.html")
    zone = next(
        r for r in forecast.zones if (r["scenario"], r["zone"]) == (worst["scenario"], "72")
    )
    assert re.search(rf"72\s+ssp585, 2081-2100\s+{zone['current_km2']:,.0f}", text)
    assert 'alt="Extrapolation"' in page and "The box holds the ranges" in text


def test_a_close_up_is_the_maps_own_cells(world):
    path = world[0] / "out" / "suitability" / "baseline.tif"
    part = thumbnail(path, Tile(80, 170, 20, 20))
    assert_allclose(part.values, read_raster(path)[80:, 170:])
    assert part.grid.bounds == (160, -90, 180, -70)


def test_the_brief_is_true_to_the_run_in_either_format(world, tmp_path):
    folder, forecast = world
    text = text_of(folder / "b.html")
    lost = 5 * round(20 * forecast.periods[1]["lost_share"])
    assert f"very high emissions (ssp585), 2081-2100, {lost}% (" in text
    assert "lowered most by a rise in the annual mean temperature (bio1)." in text
    assert "GLM (McCullagh & Nelder 1989)" in text and "clamped" in text and "Maxent" not in text
    assert "<b>Mus $x^$" in text and "links to the records" in text
    run = folder / "m.sdmz", folder / "future", tmp_path / "out"
    with pytest.raises(sdm.OutputError, match=r"\.html or \.pdf"):
        sdm.project_scenarios(*run, brief=tmp_path / "b.docx")
    sdm.project_scenarios(*run, brief=tmp_path / "b.html", clamp=False, reach="anywhere")
    text = text_of(tmp_path / "b.html")
    assert "clamped" not in text and "Every suitable place counts" in text
    sdm.project_scenarios(*run, brief=tmp_path / "b.PDF")
    content = (tmp_path / "b.PDF").read_bytes()
    assert content.startswith(b"%PDF") and len(re.findall(rb"/Type /Page\b", content)) == 1


def test_a_zone_of_the_whole_range_has_the_headlines_interval(world, tmp_path):
    folder, ends = world[0], ["lost_share_low", "lost_share_high", "rci_low", "rci_high"]
    (futures := tmp_path / "future").mkdir()
    heat, rain = (read_raster(folder / "now.tif", band) for band in (1, 2))
    for gcm, rise in ("A", 1), ("B", 3):
        write_world(futures / f"{gcm}_ssp585_2081-2100.tif", bio1=heat + rise, bio12=rain)
    run = folder / "m.sdmz", futures, tmp_path / "out"
    zones = write_world(tmp_path / "all.tif", zone=np.ones(heat.shape))
    forecast = sdm.project_scenarios(*run, zones=zones, brief=tmp_path / "b.html")
    table = pd.read_csv(tmp_path / "out" / "zones.csv")
    whole = pd.DataFrame(forecast.scenarios + forecast.periods)
    assert (table["lost_share_low"] < table["lost_share_high"]).all()
    assert_allclose(table[ends], whole[ends], rtol=1e-5)
    text, row = text_of(tmp_path / "b.html"), forecast.periods[0]
    assert "The report area holds about" in text
    assert f"{with_interval(row, 'lost_share')} of that is lost" in text

    zones = write_world(tmp_path / "pole.tif", zone=np.where(heat < -10, 1, np.nan))
    sdm.project_scenarios(*run, zones=zones, brief=tmp_path / "b.html")
    assert "The report area holds none of the range" in text_of(tmp_path / "b.html")


def test_the_brief_and_the_report_give_each_zones_own_interval(world):
    folder, forecast = world
    worst = forecast.periods[1]["scenario"]
    zone = max((r for r in forecast.zones if r["scenario"] == worst), key=lambda r: r["kept_km2"])
    low, middle, high = (round(100 * zone[f"lost_share{end}"]) for end in ("_low", "", "_high"))
    assert low < middle < high and f"{middle} ({low} to {high})" in text_of(folder / "f.html")
    said = text_of(folder / "b.html").partition(f"Zone {zone['zone']} holds about")[2]
    assert f"(ssp585), 2081-2100, {with_interval(zone, 'lost_share')} of that" in said[:150]
