import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pyproj import Geod, Transformer
from support import as_frame, listener, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.region.study_area import as_study_area
from sdm_engine.tools.background import background
from sdm_engine.tools.study_area import study_area

EARTH = Geod(ellps="WGS84")
CODES = np.arange(100.0).reshape(10, 10)
LONGITUDES = st.sampled_from([-180, 179.9, 0]) | st.floats(-180, 180)
LATITUDES = st.sampled_from([-90, 89.5, 0]) | st.floats(-90, 90)


def records(lon, lat):
    return pd.DataFrame({"lon": lon, "lat": lat}, dtype=float)


def around(lon, lat, km, bearings=tuple(range(0, 360, 7))):
    ones = np.ones(len(bearings))
    x, y, _ = EARTH.fwd(lon * ones, lat * ones, np.array(bearings, float), 1000 * km * ones)
    return Points(x, y, "EPSG:4326")


@given(LONGITUDES, LATITUDES, st.sampled_from([0.5, 200.0, 3000.0]))
def test_a_buffer_is_a_geodesic_circle_anywhere(lon, lat, km):
    area = study_area(records([lon], [lat]), distance_km=km)
    assert area.covers(around(lon, lat, 0.99 * km)).all() and area.shape.is_valid
    assert not area.covers(around(lon, lat, 1.01 * km)).any()
    assert area.area_km2 == pytest.approx(2 * np.pi * 6371**2 * (1 - np.cos(km / 6371)), rel=0.005)
    assert np.abs(area.shape.bounds).max() <= 180


@given(LONGITUDES, LATITUDES, st.integers(1, 12), st.sampled_from([0.0, 300.0]))
def test_a_hull_holds_its_records_and_its_margin_and_nothing_far(lon, lat, count, margin):
    rng = np.random.default_rng(count)
    points = around(lon, lat, rng.uniform(0, 900, count), rng.uniform(0, 360, count))
    area = study_area(records(points.x, points.y), method="hull", margin_km=margin)
    assert area.holds(points).all() and area.shape.is_valid
    assert not area.covers(around(lon, lat, 920 + margin)).any()
    if margin:
        assert area.covers(around(points.x[0], points.y[0], 0.99 * margin)).all()


def test_many_circles_on_the_antimeridian_merge_into_the_places_within_reach():
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform([179, 4], [181, 6], (200, 2)).T
    area = study_area(records((lon + 180) % 360 - 180, lat), distance_km=150)
    x, y = rng.uniform([176, 1], [184, 9], (500, 2)).T
    km = EARTH.inv(*map(np.array, np.broadcast_arrays(x[:, None], y[:, None], lon, lat)))[2] / 1000
    inside, nearest = area.covers(Points(x, y, "EPSG:4326")), km.min(axis=1)
    assert inside[nearest < 148.5].all() and not inside[nearest > 150].any()


def test_a_hull_has_the_area_of_its_geodesic_polygon_plus_its_margin():
    lon, lat = [178, -178, -178, 178], [-20, -20, -16, -16]
    inner, perimeter = EARTH.polygon_area_perimeter(lon, lat)
    for margin in (0, 50):
        area = study_area(records([*lon, 180], [*lat, -18]), method="hull", margin_km=margin)
        steiner = inner / 1e6 + perimeter / 1000 * margin + np.pi * margin**2
        assert area.area_km2 == pytest.approx(steiner, rel=1e-3)
    wide = study_area(records([0, 0, 20], [-70, 70, 0]), method="hull", margin_km=3000)
    probes = Points(np.array([180.0, 180, 180, 5]), np.array([89.0, -89, 0, 0]), "EPSG:4326")
    assert list(wide.covers(probes)) == [True, True, False, True]


def test_records_near_cell_corners_keep_their_cells_in_their_hull(tmp_path):
    layer = write_raster(tmp_path / "code.tif", CODES)
    table = records([2.95, 6.05, 6.05, 2.95], [7.05, 7.05, 3.95, 3.95])
    area = study_area(table, method="hull", output=tmp_path / "hull.geojson")
    for source in (area, tmp_path / "hull.geojson", shapely.multipoints(table).convex_hull):
        sample = sdm.fit(table, layer, "bioclim", study_area=source).sample
        assert list(sample.values[sample.present, 0]) == [22, 26, 66, 62]
        assert set(sample.values[~sample.present, 0]) == {22, 26, 66, 62, *CODES[3:6, 3:6].flat}


def test_a_fit_drops_what_lies_outside_and_says_so(tmp_path):
    layer = write_raster(tmp_path / "code.tif", CODES)
    table, area = records([1.5, 2.5, 8.5, np.nan], [5.5, 6.5, 5.5, 1]), shapely.box(0, 0, 5, 10)
    progress, messages = listener()
    others = records([0.5, 4.5, 7.5], [0.5, 0.5, 0.5])
    model = sdm.fit(table, layer, "bioclim", study_area=area, background=others, progress=progress)
    assert list(model.sample.values[:, 0]) == [41, 32, 90, 94]
    for text in (
        "records: outside the study area (row 3)",
        "points: outside the study area (row 3)",
    ):
        assert text in "\n".join(messages)
    assert "no coordinates (row 4)" in "\n".join(messages)
    frame = as_frame(virtual_sample())
    model = sdm.fit(frame, None, "glm", predictor_fields=["heat"], study_area=area)
    assert_array_equal(model.sample.ids, 1 + np.flatnonzero(frame["lon"] <= 5))


@pytest.mark.parametrize(
    "grid",
    [
        {"west": -180, "north": 90, "size": 1, "shape": (180, 360)},
        {"west": 0, "north": 90, "size": 1, "shape": (180, 360)},
        {"west": 2e6, "north": -1e6, "size": 2e4, "shape": (100, 150), "crs": "EPSG:3832"},
    ],
)
def test_background_fills_a_buffer_across_the_antimeridian_in_any_crs(tmp_path, grid):
    grid = dict(grid)
    layer = write_raster(tmp_path / "a.tif", np.ones(grid.pop("shape")), **grid)
    every = pd.DataFrame(background(layer, background_points=70_000).columns)
    km = EARTH.inv(every["longitude"], every["latitude"], *np.full((len(every), 2), [179.7, -17]).T)
    area = study_area(records([179.7], [-17]), distance_km=500)
    found = pd.DataFrame(background(layer, study_area=area).columns)
    chosen = every.merge(found, "left", ["longitude", "latitude"])["draw_y"].notna()
    assert chosen[km[2] < 498e3].all() and not chosen[km[2] > 500e3].any()
    assert found["longitude"].max() > 170 and (found["longitude"] % 360 > 180).any()


def test_the_polygons_that_hold_records_keep_their_crs(tmp_path):
    x, y = Transformer.from_crs(4326, 32631, always_xy=True).transform(2.5, 5.5)
    boxes = [shapely.box(x + k * 2e5 - 9e4, y - 9e4, x + k * 2e5 + 9e4, y + 9e4) for k in range(3)]
    progress, messages = listener()
    path, regions = tmp_path / "area.geojson", as_study_area(boxes, "EPSG:32631")
    area = study_area(records([2.5, 9], [5.5, 1]), polygons=regions, output=path, progress=progress)
    assert area.shape.equals(boxes[0]) and area.area_km2 == pytest.approx(180**2, rel=1e-3)
    assert any("1 of the presences lie in no polygon" in text for text in messages)
    found = background(write_raster(tmp_path / "code.tif", CODES), study_area=path)
    assert list(found.columns["code"]) == [42]


def test_the_area_of_the_whole_earth_and_of_a_hole():
    assert as_study_area(shapely.box(-180, -90, 180, 90)).area_km2 == pytest.approx(510_065_622)
    outer, hole = shapely.box(0, 0, 60, 60), shapely.box(10, 10, 20, 20)
    parts = [as_study_area(shape).area_km2 for shape in (outer - hole, hole, outer)]
    assert parts[0] + parts[1] == pytest.approx(parts[2], rel=1e-6)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (records([0, 120, -120], [0, 0, 0]), {"method": "hull"}, "more than a hemisphere"),
        (records([1], [1]), {"method": "polygons"}, "takes polygons"),
        (records([1], [1]), {"polygons": shapely.box(5, 5, 6, 6)}, "No polygon .* holds a record"),
        (records([1], [1]), {"polygons": shapely.Point(1, 1)}, "no polygon in"),
        (records([1], [1]), {"polygons": "regions.shp"}, "no file regions.shp"),
        (records([5e5], [6e6]), {}, "not degrees and have no CRS"),
        (records([1], [95]), {}, "no presence with coordinates"),
        (records([1], [1]), {"distance_km": 6000}, "to 5,000"),
    ],
)
def test_bad_input_is_named(tmp_path, table, settings, message):
    with pytest.raises(sdm.InputError, match=message):
        study_area(table, output=tmp_path / "area.geojson", **settings)
    assert not list(tmp_path.iterdir())
