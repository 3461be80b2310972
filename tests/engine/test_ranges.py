"""The region, the range and its reach, the map's threshold, and the headline with its interval."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import LONLAT, Points
from sdm_engine.maps.headline import intervals, median_change
from sdm_engine.maps.linkage import RecordSites
from sdm_engine.maps.range_change import RangeChange
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.prepare.background.eligible import DistanceBand
from sdm_engine.prepare.region.spread import RecordSpread
from sdm_engine.raster.grid import Grid

ROWS, COLUMNS = np.indices((60, 200))
GRID = {"west": 0, "north": 3, "size": 0.1}
AREAS = Grid(0, 3, 0.1, 0.1, 200, 60, LONLAT).areas_km2(Grid(0, 3, 0.1, 0.1, 200, 60, LONLAT).whole)
# Two hills with the same climate, 1,500 km apart. The species lives on the western one.
HEAT = np.minimum(np.hypot(ROWS - 30, COLUMNS - 30), np.hypot(ROWS - 30, COLUMNS - 165)) / 2
HOME = (HEAT < 7) & (COLUMNS < 100)


def points(lon, lat):
    return Points(np.array(lon, float), np.array(lat, float), LONLAT)


def records_in(cells, count, seed=0):
    rows, columns = np.random.default_rng(seed).permutation(np.argwhere(cells))[:count].T
    return pd.DataFrame({"lon": (columns + 0.5) / 10, "lat": 3 - (rows + 0.5) / 10})


def tagged(path, values, sites, grid=GRID, **more):
    write_raster(path, values, **grid)
    with rasterio.open(path, "r+") as file:
        file.update_tags(**sites.as_tags, **more)
    return path


@pytest.fixture(scope="module")
def hills(tmp_path_factory):
    """A model with one wrong record on the far hill, and futures that warm by 1 to 4 degrees."""
    folder = tmp_path_factory.mktemp("hills")
    now = write_raster(folder / "now.tif", HEAT, ["heat"], **GRID)
    (folder / "future").mkdir()
    for name, warming in ("A_ssp126", 1), ("B_ssp126", 1.5), ("A_ssp585", 3), ("B_ssp585", 4):
        write_raster(folder / "future" / f"{name}_2070.tif", HEAT + warming, ["heat"], **GRID)
    records = pd.concat([records_in(HOME, 200), pd.DataFrame({"lon": [16.55], "lat": [0.05]})])
    model = sdm.fit(records, now, folds=2)
    return folder, records, model, sdm.project_scenarios(model, folder / "future", folder / "out")


def test_the_region_surrounds_the_records_and_a_stray_is_counted(hills):
    folder, records, model, _ = hills
    assert model.sample.points.x.max() < 8 and AT_EDGE not in model.training.cautions
    assert [(d.count, d.examples) for d in model.training.dropped] == [(1, "row 201")]
    drawn = sdm.background(folder / "now.tif", records).points
    assert_array_equal(drawn.x, model.sample.points.x[~model.sample.present])
    everywhere = sdm.fit(records, folder / "now.tif", "glm", region="layers")
    assert everywhere.sample.n_presences == 201 and everywhere.sample.points.x.max() > 19
    assert everywhere.sites.points.x.max() < 5


def test_the_range_and_its_loss_are_the_true_ones(hills):
    folder, _, _, forecast = hills
    for row, warming in zip(forecast.scenarios, (1, 1.5, 3, 4), strict=True):
        truth = AREAS[HOME & (HEAT + warming >= 7)].sum() / AREAS[HOME].sum()
        assert row["current_km2"] == pytest.approx(AREAS[HOME].sum(), rel=0.15)
        assert row["elsewhere_km2"] == pytest.approx(row["current_km2"])
        assert row["lost_share"] == pytest.approx(truth, abs=0.05)
        assert row["lost_share_low"] < truth < row["lost_share_high"]
    classes = read_raster(folder / "out" / "change" / "A_ssp585_2070.tif")
    assert set(np.unique(classes[:, 100:])) == {0, 4}
    assert not read_raster(folder / "out" / "refugia.tif")[:, 100:].any()


def test_each_pathway_has_its_own_headline_and_every_view_agrees(hills, tmp_path):
    folder, _, model, forecast = hills
    table = pd.read_csv(folder / "out" / "consensus_change.csv")
    medians = pd.DataFrame(forecast.scenarios).groupby("emissions")[["lost_share", "rci"]].median()
    assert_allclose(table.set_index("emissions")[["lost_share", "rci"]], medians)
    row, last = forecast.periods[-1], forecast.scenarios[-1]
    for name, area in {
        "suitability/baseline": row["current_km2"],
        f"consensus/{row['scenario']}": row["future_km2"],
        f"suitability/{last['scenario']}": last["future_km2"],
    }.items():
        curve = sdm.threshold_curve(model, folder / "out" / f"{name}.tif")
        assert curve.is_range and curve.areas_km2[curve.own] == pytest.approx(area)
    assert curve.specificity[curve.own] == pytest.approx(model.metrics.specificity)
    assert curve.sensitivity[curve.own] == pytest.approx(model.metrics.sensitivity)
    maps = tmp_path / "now.tif", tmp_path / "later.tif"
    sdm.project(model, folder / "now.tif", tmp_path / "scores.tif", binary=maps[0])
    sdm.project(model, folder / "future" / f"{last['scenario']}.tif", maps[1])
    assert sdm.range_change(*maps).sizes() == pytest.approx(
        {name: last[name] for name in RangeChange(np.ones(4)).sizes()}
    )
    sdm.threshold(model, tmp_path / "scores.tif", tmp_path / "range.tif", only_range=True)
    assert (AREAS * read_raster(tmp_path / "range.tif")).sum() == pytest.approx(row["current_km2"])


def test_anywhere_counts_every_suitable_cell_in_every_later_step(hills, tmp_path):
    folder, _, model, limited = hills
    more = {"reach": "anywhere", "km_per_decade": 1}
    rows = sdm.project_scenarios(model, folder / "future", tmp_path / "all", **more).scenarios
    suitable = read_raster(tmp_path / "all" / "suitability" / "baseline.tif") >= model.threshold
    assert rows[0]["current_km2"] == pytest.approx(AREAS[suitable].sum())
    assert rows[0]["occupied_km2"] == pytest.approx(2 * limited.scenarios[0]["kept_km2"])
    near = sdm.project_scenarios(model, folder / "future", tmp_path / "near", km_per_decade=1)
    assert near.scenarios[0]["occupied_km2"] == pytest.approx(limited.scenarios[0]["kept_km2"])


def test_a_baseline_that_is_masked_gives_one_future_area(hills, tmp_path):
    folder, _, model, _ = hills
    masked = write_raster(tmp_path / "m.tif", np.where(ROWS < 30, HEAT, np.nan), ["heat"], **GRID)
    forecast = sdm.project_scenarios(model, folder / "future", tmp_path / "out", baseline=masked)
    curve = sdm.threshold_curve(model, forecast.layers[0])
    assert curve.areas_km2[curve.own] == pytest.approx(forecast.scenarios[0]["future_km2"])


def test_a_map_of_another_continent_counts_every_suitable_cell(hills, tmp_path):
    far = write_raster(tmp_path / "far.tif", HEAT, ["heat"], **GRID | {"west": 100})
    sdm.project(hills[2], far, tmp_path / "map.tif")
    progress, messages = listener()
    change = sdm.range_change(tmp_path / "map.tif", tmp_path / "map.tif", progress=progress)
    assert change.current_km2 == pytest.approx(2 * hills[3].periods[0]["current_km2"])
    assert any("No record lies on the map" in message for message in messages)


def test_records_at_the_edge_of_the_layers_are_pointed_out(hills, tmp_path):
    cut = write_raster(tmp_path / "cut.tif", HEAT[:33], ["heat"], **GRID)
    for records in hills[1], hills[1].query("lat > -0.3"):
        assert AT_EDGE in sdm.fit(records, cut, "glm").training.cautions


def test_no_map_gives_a_records_exact_place(hills):
    model = hills[2]
    with rasterio.open(hills[3].layers[0]) as file:
        sites = json.loads(file.tags()["SDM_SITES"])
    records = model.sample.points.take(model.sample.present)
    gaps = geodesy.NearestSites(points(sites["lon"], sites["lat"])).distances_km(records)
    assert gaps.max() < sites["step_km"] and np.median(gaps) > sites["step_km"] / 5


@pytest.mark.parametrize("text", ["[]", "{", '{"lon":[1],"lat":[99],"step_km":1,"limit_km":5}'])
def test_a_damaged_tag_is_named(tmp_path, text):
    path = write_raster(tmp_path / "map.tif", HOME, **GRID)
    with rasterio.open(path, "r+") as file:
        file.update_tags(SDM_SITES=text)
    with pytest.raises(sdm.InputError, match=r"SDM_SITES of map\.tif is damaged"):
        sdm.range_change(path, path)


@pytest.mark.parametrize("seed", range(4))
def test_the_range_is_the_patches_that_hold_a_record_at_every_threshold(hills, tmp_path, seed):
    rng = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(rng.normal(size=ROWS.shape), 2)
    scores = ((scores - scores.min()) / np.ptp(scores)).astype(np.float32)
    rows, columns = rng.integers(60, size=6), rng.integers(200, size=6)
    sites = RecordSites(points((columns + 0.5) / 10, 3 - (rows + 0.5) / 10), 0.1, 5000)
    curve = sdm.threshold_curve(hills[2], tagged(tmp_path / "map.tif", scores, sites))
    for index in range(100, 900, 50):
        patches = ndimage.label(scores >= curve.thresholds[index], np.ones((3, 3)))[0]
        expected = np.isin(patches, patches[rows, columns]) & (patches > 0)
        assert curve.areas_km2[index] == pytest.approx(AREAS[expected].sum(), abs=1e-3)


def test_gains_count_within_the_reach_of_their_period(tmp_path):
    sites = RecordSites(points([0.55], [0]), 1, 5000)
    now = tagged(tmp_path / "now.tif", COLUMNS < 10, sites)
    # A cell is 11.1 km wide, and reach runs from edge to edge.
    for period, more, cells in ("2045", {}, 8), ("", {}, 16), ("2045", {"reach_km": 30}, 3):
        later = tagged(tmp_path / "later.tif", COLUMNS < 50, sites, SDM_PERIOD=period)
        sdm.range_change(now, later, tmp_path / "change.tif", **more)
        expected = np.repeat([3, 2, 5, 0], [10, cells, 40 - cells, 150])
        assert_array_equal(read_raster(tmp_path / "change.tif")[30], expected)
    assert sdm.range_change(now, later, reach="anywhere").rci == pytest.approx(4)


def test_a_range_links_across_the_antimeridian_and_across_tiles(tmp_path):
    rows, columns = np.indices((600, 1200))
    band = (np.abs(rows - 255) < 6) & ((columns < 30) | (columns > 1180))
    sites = RecordSites(points([177], [13.5]), 120, 3000)
    grid = {"west": -180, "north": 90, "size": 0.3}
    path = tagged(tmp_path / "map.tif", band | (np.abs(rows - 200) < 3), sites, grid)
    sdm.range_change(path, path, tmp_path / "change.tif")
    assert_array_equal(read_raster(tmp_path / "change.tif") == 3, band)


def test_two_populations_are_both_kept_and_so_are_the_few_outside_a_city():
    rng = np.random.default_rng(0)
    apart = rng.normal(0, 1, (2, 200)) + np.where(np.arange(200) < 20, 60, 0) * np.c_[[1, 0]]
    spread = RecordSpread.of(points(*np.c_[apart, [-90, 40]]))
    assert spread.km < 250 and list(np.flatnonzero(spread.strays)) == [200]
    crowded = np.c_[rng.normal(0, 0.02, (2, 400)), rng.uniform(-3, 3, (2, 100))]
    assert RecordSpread.of(points(*crowded)).strays.mean() <= 0.06


def test_a_distance_band_equals_the_distances_cell_by_cell():
    sites = geodesy.NearestSites(points([3, 12], [0, 1]))
    cells = Grid(0, 3, 0.1, 0.1, 200, 60, LONLAT).centres(np.arange(12_000))
    distances = sites.distances_km(cells)
    assert_array_equal(DistanceBand(sites, 90, 400).covers(cells), abs(distances - 245) <= 155)


@pytest.mark.parametrize("design", ["blocks", "holdout"])
def test_with_absences_the_mapped_area_is_the_expected_area(design):
    rng = np.random.default_rng(1)
    table = records_in(ROWS >= 0, 1500)
    table = table.assign(heat=table.lon + rng.normal(size=1500), east=1 * (table.lon > 12))
    table["seen"] = 1 * (rng.random(1500) < 1 / (1 + np.exp(table.heat / 2 - 2)))
    more = {"fold_field": "east", "holdout": "1"} if design == "holdout" else {}
    model = sdm.fit(
        table, None, predictor_fields=["heat"], response_field="seen", design=design, **more
    )
    scores = model.scores(model.sample.columns)
    assert (scores >= model.threshold).sum() == pytest.approx(scores.sum(), rel=0.01)
    assert scores.sum() == pytest.approx(table.seen.sum(), rel=0.03)


def test_the_auc_interval_holds_the_differences_between_folds():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"heat": rng.normal(size=8000), "zone": np.arange(8000) % 4})
    errors = []
    for slopes in [1.5] * 4, [0.2, 0.5, 2, 6]:
        link = np.take(slopes, table.zone) * table.heat
        table["seen"] = 1 * (rng.logistic(size=8000) < link)
        more = {"response_field": "seen", "design": "column", "fold_field": "zone"}
        model = sdm.fit(table, None, "glm", predictor_fields=["heat"], **more)
        folds = model.held_out.by_fold(model.sample.present, model.held_out.consensus).values()
        errors.append(model.metrics.auc_se)
    between = np.std([fold.auc for fold in folds], ddof=1) / 2
    assert errors[0] < 0.01 and errors[1] == pytest.approx(between, rel=0.05)


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.floats(0, 1)] * 3), min_size=1, max_size=6))
def test_a_headline_adds_up_and_lies_within_its_scenarios_and_its_interval(cases):
    rows = [RangeChange(np.array([5, lost, gained, 1 - lost])).row() for lost, gained, _ in cases]
    row = median_change(rows) | intervals(rows, [case[2] for case in cases])
    for name in "lost_share", "rci", "gained_km2", "future_km2", "rci_no_dispersal":
        values = [scenario[name] for scenario in rows]
        assert min(values) - 1e-9 <= row[name] <= max(values) + 1e-9
    assert row["future_km2"] == pytest.approx(row["kept_km2"] + row["gained_km2"], abs=1e-9)
    assert 0 <= row["lost_share_low"] <= row["lost_share"] <= row["lost_share_high"] <= 1
    assert -1 <= row["rci_low"] <= row["rci"] <= row["rci_high"]


def test_an_interval_is_the_central_80_percent_on_the_angular_scale():
    ends = intervals([{"lost_share": 0.5, "rci": -0.5}], [0.2])
    expected = np.sin(np.pi / 4 + np.array([-1, 1]) * 1.2816 * 0.2) ** 2
    assert [ends["lost_share_low"], ends["lost_share_high"]] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(
    ("records", "layers", "future", "crs", "far_km"),
    [
        ("occ_lacerta_schreiberi", "global_cmip6/current_1980-2009", "UKESM1-0-LL", "", 300),
        ("occ_amblyomma_americanum", "global_cmip6/current_1980-2009", "UKESM1-0-LL", "", 500),
        ("occurrences_epsg7856", "koala_australia/current", "", "EPSG:7856", 100),
    ],
)
def test_real_ranges_lie_near_their_records(data, tmp_path, records, layers, future, crs, far_km):
    now = data / f"{layers}.tif"
    model = sdm.fit(now.with_name(f"{records}.csv"), now, crs=crs, folds=2)
    name = f"future/{future}_ssp585_2066-2095.tif" if future else "ssp370_2090.tif"
    (row,) = sdm.project_scenarios(model, [now.parent / name], tmp_path).scenarios
    (band,) = sdm.open_bands(path := tmp_path / "change" / f"{row['scenario']}.tif")
    cells = band.grid.centres(np.flatnonzero(np.isin(read_raster(path), (1, 3))))
    presences = geodesy.NearestSites(model.sample.points.take(model.sample.present))
    assert (presences.distances_km(cells) > far_km).mean() < 0.02 < row["lost_share"]


def test_the_seed_hardly_moves_myrcias_range(data, tmp_path):
    now, areas = data / "myrcia_gcm" / "Current_variables.tif", []
    for seed in range(4):
        model = sdm.fit(now.with_name("occurrences.csv"), now, seed=seed, folds=2)
        sdm.project(model, now, tmp_path / "now.tif")
        areas.append(sdm.range_change(tmp_path / "now.tif", tmp_path / "now.tif").current_km2)
    assert max(areas) / min(areas) < 1.15
