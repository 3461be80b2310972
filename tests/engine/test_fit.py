import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer
from support import as_frame, listener, read_raster, rewrite_raster, virtual_sample, write_raster

import sdm_engine as sdm

HEAT = np.arange(100.0).reshape(10, 10)
RECORDS = pd.DataFrame({"lon": [1.5, 2.5, 3.5, 4.5], "lat": [5.5, 6.5, 4.5, 5.5]})


@pytest.fixture
def heat(tmp_path):
    return write_raster(tmp_path / "heat.tif", np.where(HEAT == 0, np.nan, HEAT))


def test_the_default_ensemble_recovers_the_true_map(example, tmp_path):
    model = sdm.fit(example.occurrences, example.climate, species=example.species[0], folds=2)
    assert [m.label for m in model.members] == ["centre", "extratrees", "gam", "maxent", "rf"]
    assert (~model.sample.present).sum() == 10_000 and model.scale == "relative suitability"
    sdm.project(model, example.climate, tmp_path / "map.tif")
    found, truth = read_raster(tmp_path / "map.tif"), read_raster(example.truth)
    assert_array_equal(np.isnan(found), np.isnan(truth))
    assert np.corrcoef(found[truth >= 0], truth[truth >= 0])[0, 1] > 0.8


@pytest.mark.parametrize("count", [2, 3, 6])
def test_the_default_ensemble_answers_from_two_records_and_says_it_is_weak(example, count):
    records = pd.read_csv(example.occurrences).drop_duplicates("longitude")[: 20 * count : 20]
    progress, messages = listener()
    model = sdm.fit(records, example.climate, background_points=500, progress=progress)
    assert len(model.members) + len(model.failures) == 4 and "jackknife" in model.held_out.design
    assert any("This model is weak" in text for text in messages)
    assert any("rf is not in the ensemble" in text for text in messages) == (count < 5)
    scores = model.scores(model.sample.columns)
    assert scores[model.sample.present].mean() > scores.mean()


def test_every_dropped_record_is_counted_with_its_reason(heat, tmp_path):
    holed = write_raster(
        tmp_path / "rain.tif", np.where((HEAT == 0) | (HEAT == 99), np.nan, HEAT % 7)
    )
    flat = write_raster(tmp_path / "flat.tif", np.where(HEAT == 0, np.nan, 1))
    extra = [[1.6, 5.6], [np.nan, 3], [50, 5], [0.5, 9.5], [9.5, 0.5]]
    records = pd.concat([RECORDS, pd.DataFrame(extra, columns=["lon", "lat"])])
    progress, messages = listener()
    model = sdm.fit(
        records,
        [heat, holed, flat],
        "bioclim",
        region="layers",
        report=tmp_path / "r.html",
        progress=progress,
    )
    assert model.sample.n_presences == 4 and model.sample.names == ["heat", "rain"]
    for text in (
        "repeats within a cell (row 5)",
        "no coordinates (row 6)",
        "outside the layers (row 7)",
        "such as the sea (row 8)",
        "no value of rain (row 9)",
        "1 of the cells: no value of rain",
        "the same value in every row (flat)",
    ):
        assert text in "\n".join(messages)
        page = (tmp_path / "r.html").read_text()
        assert text.partition(" (row")[0] in page and "(row" not in page


def test_a_point_on_an_edge_belongs_to_the_cell_east_and_south(heat):
    model = sdm.fit(pd.DataFrame({"x": [3, 10], "y": [7, 0]}), heat, "bioclim")
    assert list(model.sample.values[:2, 0]) == [33, 99]


def test_points_in_another_crs_find_the_same_cells(heat):
    x, y = Transformer.from_crs(4326, 32631, always_xy=True).transform(
        RECORDS["lon"], RECORDS["lat"]
    )
    projected = pd.DataFrame({"X": x, "Y": y})
    model = sdm.fit(projected, heat, "bioclim", crs="EPSG:32631")
    assert list(model.sample.values[:4, 0]) == [41, 32, 53, 44]
    with pytest.raises(sdm.InputError, match="not degrees and have no CRS"):
        sdm.fit(projected, heat, "bioclim")


def test_layers_and_records_without_any_crs_agree(tmp_path):
    layer = write_raster(tmp_path / "heat.tif", HEAT, west=5e5, north=6e6, size=1000, crs=None)
    records = pd.DataFrame({"POINT_X": [501_500, 502_500], "POINT_Y": [5_995_500, 5_996_500]})
    assert list(sdm.fit(records, layer, "bioclim").sample.values[:2, 0]) == [41, 32]


def test_background_is_drawn_by_area_whatever_the_files_layout(tmp_path):
    values = np.full((1220, 600), np.nan)
    values[:20], values[-20:] = 60, 0
    grid = {"north": 60.5, "size": 0.05}
    records = pd.DataFrame({"lon": [1, 2], "lat": [0, 60]})
    striped = write_raster(tmp_path / "a.tif", values, ["lat"], **grid)
    tiled = write_raster(tmp_path / "b.tif", values, ["lat"], tiled=True, **grid)
    one, two = (
        sdm.fit(records, f, "bioclim", background_points=1500).sample for f in (striped, tiled)
    )
    assert_array_equal(one.points.x, two.points.x)
    assert (one.values[2:] == 0).sum() / (one.values[2:] == 60).sum() == pytest.approx(2, rel=0.15)
    # When every cell is drawn, the weights carry the areas instead.
    whole = sdm.fit(records, striped, "bioclim", background_points=50_000).sample
    low, high = (whole.weights[2:][whole.values[2:, 0] == lat].sum() for lat in (0, 60))
    assert low / high == pytest.approx(1.98, rel=0.005)


def test_own_background_and_target_group(heat):
    others = pd.DataFrame(
        {"species": list("aabbc"), "lon": [1.5, 1.6, 7, 8, 9], "lat": [5.5, 5.6, 1, 1, 1]}
    )
    assert list(sdm.fit(RECORDS, heat, "bioclim", background=others).sample.values[4:, 0]) == [
        41,
        41,
        97,
        98,
        99,
    ]
    grouped = sdm.fit(RECORDS, heat, "bioclim", target_group=others, region="layers")
    assert list(grouped.sample.values[4:, 0]) == [
        41,
        97,
        98,
        99,
    ]


def test_classes_are_weighted_equally_only_for_presence_only_data():
    frame = as_frame(virtual_sample(background=True))
    settings = {"predictor_fields": ["heat", "rain"], "response_field": "pa"}
    for zeros, expected in (("absences", frame["pa"].mean()), ("background", 0.5)):
        model = sdm.fit(frame, None, "glm", zeros=zeros, **settings)
        mean = np.average(model.scores(model.sample.columns), weights=model.sample.fit_weights)
        assert mean == pytest.approx(expected, abs=1e-4)


def test_records_marked_absent_are_never_presences(example):
    surveys = pd.read_csv(example.surveys).query("species == @example.species[0]")
    status = surveys.assign(occurrenceStatus=np.where(surveys.pop("presence"), "PRESENT", "Absent"))
    model = sdm.fit(status, example.climate, "glm")
    assert model.sample.n_presences == (surveys["count"] > 0).sum() and not model.sample.background
    stray = status.sort_values("occurrenceStatus", ascending=False)[: model.sample.n_presences + 2]
    model = sdm.fit(stray, example.climate, "bioclim", background_points=100)
    assert model.sample.background and model.training.dropped[0].count == 2


def test_text_classes_fit_and_predict_by_label():
    frame = as_frame(virtual_sample(classes=True))
    words = frame.assign(soil=frame["soil"].map({1: "clay", 2: "loam", 3: "peat", 4: "sand"}))
    settings = {"predictor_fields": ["heat", "soil"], "categorical": "SOIL"}
    by_code, by_word = (sdm.fit(table, None, "glm", **settings) for table in (frame, words))
    shouted = words.assign(soil=words["soil"].str.upper())[words["soil"] != "clay"]
    expected = sdm.predict(by_code, frame[frame["soil"] != 1])["suitability"]
    assert_allclose(sdm.predict(by_word, shouted)["suitability"], expected, atol=1e-6)
    with pytest.raises(sdm.InputError, match=r"Row 1 .* 'soil'.*categorical"):
        sdm.fit(words, None, "glm", predictor_fields=["heat", "soil"])


def test_an_undeclared_zero_sea_is_not_background(example, tmp_path):
    flooded = rewrite_raster(example.climate, tmp_path / "flooded.tif", np.nan_to_num)
    settings = {"species": example.species[0], "background_points": 500}
    clean, found = (
        sdm.fit(example.occurrences, f, "bioclim", **settings) for f in (example.climate, flooded)
    )
    assert_array_equal(found.sample.values, clean.sample.values)


@pytest.mark.parametrize(
    ("records", "settings", "message"),
    [
        (RECORDS + 40, {}, "No row .* lies on a cell .* layers span X 0 to 10"),
        (RECORDS[:1], {}, "one usable presence"),
        (RECORDS[:0], {}, "has no records"),
        (RECORDS.assign(seen=1), {"response_field": "seen"}, "one class only: every usable row"),
        (RECORDS.assign(seen=0), {"response_field": "seen"}, "one class only: no presence"),
        (RECORDS.assign(seen=[1, 0, -9, 1]), {"response_field": "seen"}, "Row 3 .* '-9'"),
        (RECORDS.assign(species=list("aabb")), {}, r"names 2 species \(a, b\)"),
        (RECORDS.assign(species="a"), {"species": "b"}, "no record of 'b'"),
        (RECORDS.assign(Longitude=1), {}, "Several columns .*lon, Longitude"),
        (RECORDS.set_axis(["a", "b"], axis=1), {}, "say which are the X and Y"),
        (RECORDS, {"categorical": "soil"}, "no 'soil' in the predictor layers"),
        (RECORDS, {"crs": "nonsense"}, "not a CRS"),
        (RECORDS, {"folds": 1}, "folds .* from 2 to 50"),
        (RECORDS, {"fold": 3}, "no setting 'fold'"),
        (RECORDS, {"predictor_fields": ["lon"]}, "not both"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(heat, tmp_path, records, settings, message):
    with pytest.raises(sdm.InputError, match=message):
        sdm.fit(records, heat, output=tmp_path / "m.sdmz", report=tmp_path / "r.html", **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["heat.tif"]


def test_swapped_coordinates_and_duplicate_variables_are_named(tmp_path):
    first = write_raster(tmp_path / "bio1.tif", HEAT, west=40)
    with pytest.raises(sdm.InputError, match="swapped"):
        sdm.fit(RECORDS.assign(lat=RECORDS["lat"] + 40), first)
    second = write_raster(tmp_path / "wc2.1_10m_bio_1.tif", HEAT, west=40)
    with pytest.raises(sdm.InputError, match="bio1 is given twice"):
        sdm.fit(RECORDS, [first, second])


def test_names_stay_text_in_the_report(tmp_path):
    frame = as_frame(virtual_sample()).rename(columns={"heat": "<b>$\\frac$"})
    fields, report = ["<b>$\\frac$", "rain"], tmp_path / "r.html"
    model = sdm.fit(frame, None, "glm", predictor_fields=fields, species="<script>", report=report)
    page = report.read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "&lt;b&gt;$" in page
    assert f"{model.metrics.auc:.3f}" in page
    # Every figure has its data but the map of the rows, whose places are left out.
    assert page.count("data:image/png") - 1 == page.count("data:text/csv") >= 4


def test_inspection_lists_the_closely_correlated_variables(tmp_path):
    grids = {"heat": HEAT, "cold": -HEAT, "rain": HEAT.T, "flat": 0 * HEAT}
    layers = [write_raster(tmp_path / f"{name}.tif", grid) for name, grid in grids.items()]
    pairs = sdm.inspect_inputs(RECORDS, layers, region="layers").correlated()
    assert pairs == [("heat", "cold", pytest.approx(-1))]


def test_a_variable_that_is_left_out_equals_layers_without_it(tmp_path):
    heat, rain = (
        write_raster(tmp_path / f"{k}.tif", v) for k, v in (("heat", HEAT), ("rain", HEAT.T))
    )
    model = sdm.fit(RECORDS, [heat, rain], "bioclim", unused_variables="RAIN")
    assert list(model.sample.names) == ["heat"]
    assert_array_equal(model.sample.columns, sdm.fit(RECORDS, heat, "bioclim").sample.columns)
    for unused, words in ("snow", "snow"), ("heat, rain", "keep at least one"):
        with pytest.raises(sdm.InputError, match=words):
            sdm.fit(RECORDS, [heat, rain], "bioclim", unused_variables=unused)
