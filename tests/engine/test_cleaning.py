"""Cleaning and thinning, against planted faults and brute force."""

import tracemalloc

import numpy as np
import pandas as pd
import pyproj
import pytest
from scipy.spatial.distance import cdist
from support import listener, write_raster

import sdm_engine as sdm
from sdm_engine.tools.occurrences import clean_occurrences, thin_occurrences

EARTH = pyproj.Geod(ellps="WGS84")
HEAT = np.arange(100.0).reshape(10, 10)


def test_each_fault_is_named(tmp_path):
    heat = write_raster(tmp_path / "heat.tif", np.where(HEAT == 0, np.nan, HEAT), west=40)
    good = {"species": "a", "lon": 45.5, "lat": 5.5, "year": 2000, "pa": 1}
    faults = [
        ("imprecise", {"coordinateUncertaintyInMeters": 50_000}),
        ("", {}),
        ("duplicate", {"species": "A "}),
        ("", {"species": "b"}),
        ("", {"pa": 0}),
        ("", {"year": 2001}),
        ("", {"year": None}),
        ("too old", {"year": 1900}),
        ("no coordinates", {"lat": None}),
        ("zero coordinate", {"lon": 0, "lat": 0}),
        ("zero coordinate", {"lon": 0, "species": "b"}),
        ("out of range", {"lat": 95}),
        ("swapped coordinates", {"lon": 5.5, "lat": 45.5}),
        ("outside the layers", {"lon": -45.5}),
        ("on a cell with no data", {"lon": 40.5, "lat": 9.5}),
        ("fossil, captive or cultivated", {"basisOfRecord": "FOSSIL_SPECIMEN"}),
    ]
    frame, folder = pd.DataFrame([good | row for _, row in faults]), tmp_path / "my runs" / "été"
    folder.mkdir(parents=True)
    kept, rejected = folder / "kept.csv", folder / "rejected.csv"
    found = clean_occurrences(frame, heat, kept, rejected=rejected, earliest_year=1950)
    assert list(found.reasons) == [reason for reason, _ in faults]
    assert list(pd.read_csv(rejected)["reason"]) == [reason for reason, _ in faults if reason]
    assert len(pd.read_csv(kept)) == 5 and clean_occurrences(kept, heat).keep.all()
    assert list(clean_occurrences(frame, species="b").kept.rows) == [4]


def test_the_prime_meridian_is_a_place():
    assert clean_occurrences(pd.DataFrame({"lon": [0, 0.5], "lat": 51})).keep.all()


def test_outliers_are_judged_within_a_species_and_only_on_request(tmp_path):
    heat = write_raster(tmp_path / "heat.tif", HEAT)
    cold = pd.DataFrame({"species": "a", "lon": np.arange(10) + 0.5, "lat": 9.5})
    frame = pd.concat([cold, cold[:1].assign(lat=0.5), cold.assign(species="b", lat=0.5)])
    assert clean_occurrences(frame, heat).keep.all()
    reasons = clean_occurrences(frame, heat, outlier_ranges=3).reasons
    assert list(np.flatnonzero(reasons != "")) == [10] and reasons[10] == "outlier in heat"
    assert clean_occurrences(frame, heat, outlier_ranges=3, categorical="heat").keep.all()


def assert_maximal(distances, keep, least):
    among = distances[keep][:, keep] + np.diag(np.full(keep.sum(), np.inf))
    assert among.min() >= least * (1 - 1e-4) and not keep.all()
    assert distances[~keep][:, keep].min(axis=1).max() < least * (1 + 1e-4)


def test_a_line_of_points_keeps_every_second_one():
    lon, lat, _ = EARTH.fwd(*np.full((3, 100), [[10], [50], [70]]), np.arange(100.0))
    frame = pd.DataFrame({"lon": lon, "lat": lat}).sample(frac=1, random_state=0)
    keep = thin_occurrences(frame, distance_km=0.002).keep
    assert sorted(frame.index[keep]) == list(range(0, 100, 2))


@pytest.mark.parametrize(("south", "span", "km"), [(-1, 2, 20), (85, 5, 30), (-45, 90, 2000)])
def test_thinning_is_geodesic_and_maximal_across_the_antimeridian(south, span, km):
    east, north = np.random.default_rng(0).uniform(0, span, (2, 300))
    lon, lat = (east - span / 2) % 360 - 180, south + north
    keep = thin_occurrences(pd.DataFrame({"lon": lon, "lat": lat}), distance_km=km).keep
    pairs = np.broadcast_arrays(lon[:, None], lat[:, None], lon, lat)
    assert_maximal(EARTH.inv(*map(np.array, pairs))[2] / 1000, keep, km)


def test_thinning_by_environment_is_maximal(tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 10, 10)).astype("float32")
    rows, columns = np.divmod(np.arange(100), 10)
    frame = pd.DataFrame({"lon": columns + 0.5, "lat": 9.5 - rows})
    layers = write_raster(tmp_path / "a.tif", values)
    keep = thin_occurrences(frame, layers, method="environment", distance_sd=1.5).keep
    table = values.reshape(5, -1).T
    assert_maximal(cdist(table, table, "seuclidean"), keep, 1.5)
    off = thin_occurrences(frame + 40, layers, method="environment")
    assert set(off.reasons) == {"on no cell with data"}


@pytest.mark.parametrize("method", ["cell", "distance", "environment"])
def test_species_and_absences_are_thinned_apart(tmp_path, method):
    frame = pd.DataFrame({"sp": list("aaabb"), "pa": [1, 1, 0, 1, 1], "x": 1.5})
    frame["y"] = [1.5, 1.51, 1.5, 1.5, None]
    found = thin_occurrences(frame, write_raster(tmp_path / "a.tif", HEAT), method=method)
    assert list(found.kept.rows) == [1, 3, 4] and found.reasons[4] == "no coordinates"


def test_columns_are_chosen_by_name_and_a_record_at_sea_is_listed(tmp_path):
    heat = write_raster(tmp_path / "heat.tif", np.where(HEAT == 0, np.nan, HEAT))
    rows = "".join(f"a;{9 - cell // 10},5;{cell % 10},5\n" for cell in range(20))
    (tmp_path / "t.csv").write_text(f"name;lat;lon\n{rows}")
    progress, messages = listener()
    sample = sdm.fit(tmp_path / "t.csv", heat, "bioclim", progress=progress).sample
    assert list(sample.values[sample.present, 0]) == list(range(1, 20))
    assert any("such as the sea (row 2)" in message for message in messages)


def test_few_records_on_a_huge_raster_read_only_their_blocks(tmp_path):
    write_raster(tmp_path / "a.tif", HEAT)
    (tmp_path / "world.vrt").write_text(
        '<VRTDataset rasterXSize="43200" rasterYSize="21600"><SRS>EPSG:4326</SRS>'
        f"<GeoTransform>-180,{1 / 120},0,90,0,{-1 / 120}</GeoTransform>"
        '<VRTRasterBand dataType="Float32" band="1"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">a.tif</SourceFilename>'
        '<SrcRect xOff="0" yOff="0" xSize="10" ySize="10"/>'
        '<DstRect xOff="0" yOff="0" xSize="43200" ySize="21600"/>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-80, 80, (30, 2)), columns=["x", "y"])
    tracemalloc.start()
    keep = clean_occurrences(frame, tmp_path / "world.vrt").keep
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert keep.all() and peak < 100e6


def test_the_uncleaned_potato_records_clean_and_fit(data, tmp_path):
    source, layers = data / "neotropics" / "acaule_uncleaned.csv", data / "neotropics" / "bioclim"
    layers = [layers / "bio1.tif", layers / "bio12.tif"]
    found = clean_occurrences(source, layers, tmp_path / "clean.csv")
    raw, kept = pd.read_csv(source), pd.read_csv(tmp_path / "clean.csv")
    assert (found.reasons == "no coordinates").sum() == raw[["lon", "lat"]].isna().any(axis=1).sum()
    assert (found.reasons == "zero coordinate").sum() == (raw["lon"] == 0).sum() > 0
    # One Bolivian record has a mistyped longitude on land in Brazil. Its climate shows that too.
    assert list(raw["lon"][found.reasons == "not in the stated country"]) == [-46.08333]
    assert kept["lon"].between(-80, -60).all() and len(kept) > 400
    by_climate = clean_occurrences(source, layers, outlier_ranges=3, check_places=False)
    assert by_climate.kept.geometry.x.max() < -60
    model = sdm.fit(tmp_path / "clean.csv", layers, "glm", background_points=1000, region="layers")
    assert model.species == "Solanum acaule" and model.metrics.auc > 0.9
