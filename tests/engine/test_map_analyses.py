"""The analyses of a forecast, each on small rasters with a known answer."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod, Transformer
from scipy.spatial.distance import cdist
from support import listener, model_of, read_raster, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine.data.tables import Shapes, Table
from sdm_engine.maps.novelty import Reference
from sdm_engine.maps.pooling import Filter, MemberSkill, Moments, Pool, Pooling, passing
from sdm_engine.maps.uncertainty import (
    Quantiles,
    VariancePartition,
    dispersion,
    shares_and_dominant,
)

RNG = np.random.default_rng(0)


def pooled(method, scores, skills, **settings):
    scores = np.array(scores, "float32")
    pool = Pool(Pooling(method=method, **settings), skills, Moments.of(scores).correlations)
    return pool, pool.combine(scores)


def test_committee_and_best_by_hand():
    skills = [MemberSkill("a", auc=0.7, threshold=0.2), MemberSkill("b", auc=0.9, threshold=0.6)]
    scores = [[0.2, 0.1, 0.9], [0.5, 0.5, 0.6]]
    assert list(pooled("committee", scores, skills)[1]) == [0.5, 0, 1]
    assert_allclose(pooled("best", scores, skills)[1], scores[1])


def test_the_two_step_median_takes_each_runs_most_typical_member():
    signals, noise = RNG.normal(size=(3, 1, 400)), RNG.normal(size=(3, 3, 400))
    scores = (signals + noise * np.array([1, 0.1, 1])[:, None]).reshape(9, 400)
    _, found = pooled("pca", scores, [MemberSkill(str(i), run=str(i // 3)) for i in range(9)])
    assert_allclose(found, np.median(scores[1::3], axis=0), atol=1e-6)
    tied, _ = pooled("pca", scores[:2], [MemberSkill("a", auc=0.8), MemberSkill("b", auc=0.7)])
    assert tied.choices() == ["Picked a."]


def test_pca_weights_and_clusters_follow_the_likeness_of_maps():
    first, second = RNG.normal(size=(2, 300))
    scores = np.array([second, first, first, second, first]) + 0.1 * RNG.normal(size=(5, 300))
    skills = [MemberSkill(label) for label in "abcde"]
    pool, found = pooled("cluster", scores, skills, clusters=2)
    assert list(pool.clusters) == [1, 0, 0, 1, 0] and "60%" in pool.choices()[0]
    assert_allclose(found, scores[[1, 2, 4]].mean(axis=0), atol=1e-6)
    loadings = np.abs(np.linalg.svd(np.corrcoef(scores))[0][:, 0])
    assert_allclose(
        pooled("pcaweighted", scores, skills)[1], np.average(scores, 0, loadings), atol=1e-5
    )


def test_a_filter_passes_equality_and_stops_when_none_is_left():
    skills = [
        MemberSkill("a", auc=0.7, tss=0.4, kappa=0.4),
        MemberSkill("b", auc=0.9, tss=0.5, kappa=0.3),
    ]
    keep, reasons = passing(skills, Filter(0.7, 0.4, 0.4))
    assert list(keep) == [True, False] and "kappa of 0.300" in reasons[0].reason
    with pytest.raises(sdm.InputError, match=r"TSS of 0\.7 \(the best is b, with 0\.500\)"):
        passing(skills, Filter(min_tss=0.7))


def test_separate_fits_combine_into_the_joint_fit_and_one_survivor_is_valid(tmp_path):
    sample, members = virtual_sample(), [sdm.algorithm("glm"), sdm.algorithm("bioclim")]
    joint, parts = (
        model_of(members, sample, method="weighted"),
        [model_of([m], sample) for m in members],
    )
    found = sdm.combine_models(parts[::-1], tmp_path / "m.sdmz", method="weighted")
    assert (found.threshold, found.metrics.auc) == (joint.threshold, joint.metrics.auc)
    assert_array_equal(
        sdm.load_model(tmp_path / "m.sdmz").scores(joint.sample.columns),
        joint.scores(joint.sample.columns),
    )
    alone = sdm.combine_models([joint], min_auc=parts[0].metrics.auc)
    assert [m.label for m in alone.members] == ["glm"] and alone.threshold == parts[0].threshold


def test_models_of_other_rows_and_variables_combine_without_scores():
    wide, narrow = (
        model_of([sdm.algorithm("glm")], s)
        for s in (virtual_sample(), virtual_sample(seed=1).select([1]))
    )
    progress, messages = listener()
    found, columns = sdm.combine_models([narrow, wide], progress=progress), wide.sample.columns
    assert_allclose(
        found.scores(columns),
        (wide.scores(columns) + narrow.scores(columns[[2]])) / 2,
        atol=1e-6,
    )
    assert np.isnan(found.metrics.auc) and found.threshold == pytest.approx(
        (wide.threshold + narrow.threshold) / 2
    )
    assert any("no held-out scores" in text for text in messages)


def test_weights_from_an_error_favour_the_smaller_error():
    frame = virtual_sample()
    heat = frame.values[:, 0]
    sample = type(frame).of(
        frame.variables, frame.values, heat + 0.2 * (heat - 13) ** 2, response_type="continuous"
    )
    model = model_of(
        [sdm.algorithm("glm", degree=1), sdm.algorithm("glm")], sample, method="weighted"
    )
    errors = [model.all_errors[member.label].rmse for member in model.members]
    assert np.argmin(errors) == np.argmax(model.weights) and model.weights.min() < 0.45


@given(st.integers(0, 999), st.integers(2, 12))
def test_dispersion_equals_numpys(seed, count):
    scores = np.random.default_rng(seed).random((count, 30), "float32")
    scores[2:][scores[2:] < 0.2] = np.nan
    expected = [
        np.nanstd(scores, 0, ddof=1),
        np.nanmax(scores, 0) - np.nanmin(scores, 0),
        *np.nanquantile(scores, [0.1, 0.9], 0),
    ]
    assert_allclose(dispersion(scores, Quantiles(0.1)), expected, atol=1e-6)


def test_planted_variance_shares_are_recovered(tmp_path):
    design = pd.DataFrame(
        product([-1, 1], repeat=4), columns=["algorithm", "replicate", "gcm", "ssp"]
    )
    effects = np.column_stack([design, design["algorithm"] * design["gcm"]])
    planted = np.array(
        [[0.4, 0.1, 0.3, 0.15, 0.05], [0, 0, 0.2, 0.8, 0], [0.1, 0.1, 0.1, 0.1, 0.6]]
    )
    maps = write_raster(tmp_path / "m.tif", (0.5 + 0.1 * effects @ np.sqrt(planted).T)[:, None])
    files = {name: tmp_path / f"{name}.tif" for name in ("shares", "dominant")}
    overall = sdm.uncertainty(maps, tmp_path / "sd.tif", design=design, **files)
    assert_allclose(read_raster(files["shares"], None)[:, 0].T, planted, atol=1e-5)
    assert_array_equal(read_raster(files["dominant"]), [[0, 3, 4]])
    assert_allclose(list(overall.values()), planted.mean(axis=0), atol=1e-5)


def test_holes_are_reported_and_each_share_is_what_the_source_adds():
    levels = {"gcm": list("aabbc"), "ssp": list("xyxyx")}
    partition, scores = VariancePartition(levels), RNG.random((5, 1), "float32")
    assert "lacks 1 of the 6 combinations" in partition.holes

    def error(*sources):
        design = pd.get_dummies(pd.DataFrame(levels)[list(sources)]).to_numpy(float)
        return np.sum((scores - design @ np.linalg.lstsq(design, scores, rcond=None)[0]) ** 2)

    both = error("gcm", "ssp")
    expected = [error("ssp") - both, error("gcm") - both, both]
    assert_allclose(partition.squares(scores)[:, 0], expected, rtol=1e-4, atol=1e-7)
    assert shares_and_dominant(partition.squares(scores))[0].sum() == pytest.approx(1)


def test_agreement_and_refugia_by_hand(tmp_path):
    now = write_raster(tmp_path / "now.tif", [[1, 1, 1, 0, 0]])
    later = write_raster(tmp_path / "later.tif", [[[1, 1, 0, 1, 0]], [[1, 0, 0, np.nan, 0]]])
    area = sdm.agreement(now, later, tmp_path / "a.tif", refugia=tmp_path / "r.tif")
    assert_array_equal(
        read_raster(tmp_path / "a.tif", None)[:, 0],
        [[0, 0, 0, 1, 0], [0, 0.5, 1, 0, 0], [1, 0.5, 0, 0, 0]],
    )
    assert_array_equal(read_raster(tmp_path / "r.tif"), [[2, 1, 1, 0, 0]])
    assert sdm.agreement(now, later, refugia_share=0.5) == pytest.approx(2 * area)


def test_exdet_and_distance_follow_their_definitions():
    trained = RNG.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 300).astype("float32")
    low, high = trained.min(axis=0), trained.max(axis=0)
    rows = np.array([[0, 0], [2, -2], high + (high - low) * [0.5, 0.25]], "float32")
    mess, variable, exdet, distance = Reference.of(trained.T.copy(), np.zeros(2, bool)).details(
        rows.T
    )
    squares = (
        cdist(
            np.vstack([rows, trained]),
            [trained.mean(axis=0)],
            "mahalanobis",
            VI=np.linalg.inv(np.cov(trained.T)),
        )[:, 0]
        ** 2
    )
    assert_allclose(exdet, [*squares[:2] / squares[3:].max(), -0.75], rtol=1e-3)
    assert mess[1] > 0 and exdet[1] > 1 and variable[2] == 1
    assert_allclose(
        distance,
        cdist(rows, trained, "seuclidean", V=trained.var(axis=0, ddof=1)).min(axis=1) / np.sqrt(2),
        rtol=1e-5,
    )


def test_a_new_class_is_flagged_and_its_area_reported(tmp_path):
    heat, soil = np.arange(100.0).reshape(10, 10), np.tile([1, 2], (10, 5))
    grid = {"names": ["heat", "soil"], "crs": "EPSG:6933", "size": 1000, "north": 10_000}
    now = write_raster(tmp_path / "now.tif", [heat, soil], **grid)
    later = write_raster(tmp_path / "later.tif", [heat + 10, np.where(heat < 7, 3, soil)], **grid)
    files = {name: tmp_path / f"{name}.tif" for name in ("extrapolation", "variable")}
    assert sdm.novelty(
        later, tmp_path / "n.tif", baseline=now, categorical="soil", **files
    ) == pytest.approx((0.17, 7))
    assert_array_equal(read_raster(files["extrapolation"]), 2 * (heat < 7) + (heat >= 90))
    assert_array_equal(read_raster(files["variable"]), read_raster(files["extrapolation"]))


def test_the_clamping_band_is_what_clamping_changes(example, model, tmp_path):
    sdm.novelty(example.futures[-1], tmp_path / "n.tif", model=model)
    for name, clamp in (("a", True), ("b", False)):
        sdm.project(model, example.futures[-1], tmp_path / f"{name}.tif", clamp=clamp)
    assert_array_equal(
        read_raster(tmp_path / "n.tif", 5),
        read_raster(tmp_path / "a.tif") - read_raster(tmp_path / "b.tif"),
    )


def test_weighted_centres_edges_and_zones_by_hand(tmp_path):
    rows = np.arange(40)[:, None] + np.zeros((1, 4))
    grid = {"north": 2, "size": 0.1}
    now = write_raster(tmp_path / "now.tif", np.where((rows >= 20) & (rows < 30), 0.8, 0), **grid)
    later = write_raster(
        tmp_path / "later.tif",
        np.where((rows >= 15) & (rows < 25), np.where(rows < 20, 0.9, 0.6), 0),
        **grid,
    )
    heights = write_raster(tmp_path / "dem.tif", 4000 - 100 * rows, **grid)
    boxes = shapely.to_wkb([shapely.box(0, -9, 0.2, 9), shapely.box(-1, 0, 1, 9)])
    zones = Table(
        "parks",
        pd.DataFrame({"name": ["west", "north"]}, [1, 2]),
        shapes=Shapes(boxes, "EPSG:4326"),
    )
    change = sdm.range_change(
        now, later, threshold=0.5, elevation=heights, zones=zones, zone_field="name"
    )
    row, degree = change.row(), 110.574
    assert [
        row[k] for k in ("shift_km", "north_km", "north_edge_shift_km", "south_edge_shift_km")
    ] == pytest.approx(degree * np.array([0.5, 0.55, 0.5, 0.5]), rel=1e-3)
    assert (
        row["lower_edge_shift_m"],
        row["upper_edge_shift_m"],
        row["rci_no_dispersal"],
    ) == pytest.approx((500, 500, -0.5), rel=1e-3)
    north, west = change.zone_rows()
    assert (north["current_km2"], north["gained_km2"], west["lost_km2"]) == pytest.approx(
        (0, change.gained_km2, change.lost_km2 / 2)
    )
    numbered = write_raster(tmp_path / "z.tif", np.where(rows < 20, -7, np.nan), **grid)
    assert sdm.range_change(now, later, threshold=0.5, zones=numbered).zone_rows() == [
        pytest.approx(north | {"zone": "-7"}, nan_ok=True)
    ]


def test_a_range_across_the_antimeridian_is_the_same_in_any_crs(tmp_path):
    def change(crs, west, north, size, shape):
        x, y = np.meshgrid(
            west + size * (np.arange(shape[1]) + 0.5), north - size * (np.arange(shape[0]) + 0.5)
        )
        lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
        maps = []
        for index, centre in enumerate([(179, -17), (-178.5, -19)]):
            metres = Geod(ellps="WGS84").inv(
                lon, lat, np.full(shape, centre[0]), np.full(shape, centre[1])
            )[2]
            maps.append(
                write_raster(
                    tmp_path / f"{index}.tif", metres < 300e3, None, west, north, size, crs
                )
            )
        found = sdm.range_change(*maps)
        return found.current_km2, found.lost_km2, found.shift_km, found.shift_bearing

    split, joined = (
        change("EPSG:4326", -180, -13, 0.125, (80, 2880)),
        change("EPSG:4326", 174, -13, 0.125, (80, 100)),
    )
    assert_allclose(split, joined, rtol=1e-9)
    assert_allclose(change("EPSG:3832", 2.7e6, -1.4e6, 8000, (160, 170)), split, rtol=0.01)
    assert_allclose(
        [split[0], split[2]],
        [np.pi * 300**2, Geod(ellps="WGS84").inv(179, -17, -178.5, -19)[2] / 1000],
        rtol=0.01,
    )


def spread_from(tmp_path, start, futures, km, barriers=None, **grid):
    grid = grid or {"size": 0.01, "north": 0.005 * len(start)}
    walls = None if barriers is None else write_raster(tmp_path / "walls.tif", barriers, **grid)
    maps = (
        write_raster(tmp_path / "now.tif", start, **grid),
        write_raster(tmp_path / "later.tif", futures, **grid),
    )
    years = 2005 + 10 * np.arange(len(futures))
    sdm.dispersal(*maps, tmp_path / "out.tif", years=list(years), barriers=walls, km_per_decade=km)
    return read_raster(tmp_path / "out.tif", None) == 2


def test_dispersal_fills_a_circle_that_grows_each_decade(tmp_path):
    start = np.zeros((81, 81))
    start[40, 40] = 1
    km = 1.11 * np.hypot(*np.mgrid[-40:41, -40:41])
    for reach, occupied in zip(
        (20, 40), spread_from(tmp_path, start, np.ones((2, 81, 81)), 20), strict=True
    ):
        assert occupied[km < 0.96 * reach].all() and not occupied[km > 1.01 * reach].any()


def test_barriers_the_sea_and_lost_stepping_stones_stop_a_range(tmp_path):
    start, open_land, wall = np.zeros((21, 21)), np.ones((1, 21, 21)), np.fliplr(np.eye(21))
    start[2, 2] = 1
    assert_array_equal(
        spread_from(tmp_path, start, open_land, 99, wall)[0], np.add(*np.mgrid[:21, :21]) < 20
    )
    assert not spread_from(tmp_path, start, np.where(wall, np.nan, open_land), 99)[
        0, 15:, 15:
    ].any()
    wall[0, 20] = 0
    assert (
        not spread_from(tmp_path, start, open_land, 25, wall)[0, 11, 11]
        and spread_from(tmp_path, start, open_land, 40, wall)[0, 11, 11]
    )
    assert not spread_from(tmp_path, start, [np.zeros((21, 21)), np.ones((21, 21))], 99).any()


def test_a_slow_species_saves_up_distance_and_crosses_the_antimeridian(tmp_path):
    start = np.eye(360)[[0]]
    found = spread_from(tmp_path, start, np.ones((3, 1, 360)), 40, west=-180, north=0.5)
    assert [list(np.flatnonzero(step)) for step in found] == [[0], [0], [0, 1, 359]]


def test_land_cover_filters_a_map_and_keeps_its_threshold(example, model, tmp_path):
    sdm.project(model, example.climate, tmp_path / "map.tif")
    sdm.filter_by_habitat(
        tmp_path / "map.tif", example.landcover, tmp_path / "f.tif", habitat_classes="1, 3 to 4"
    )
    expected = read_raster(tmp_path / "map.tif") * np.isin(
        read_raster(example.landcover), [1, 3, 4]
    )
    assert_array_equal(read_raster(tmp_path / "f.tif"), expected)
    assert sdm.range_change(tmp_path / "f.tif", tmp_path / "map.tif").lost_km2 == 0


def test_schoeners_d_and_richness_by_hand(tmp_path):
    now = write_raster(tmp_path / "now.tif", [[[0.6, 0.2, 0]], [[0.1, 0.1, 0.8]]], ["ash", "birch"])
    pairs, totals = sdm.compare_maps(now, threshold=0.5)
    assert pairs["schoener_d"].tolist() == pytest.approx([0.2]) and totals.incongruent_share == 1
    later = write_raster(
        tmp_path / "later.tif", [[[0.9, 0.1, 0.8]], [[0.1, 0.2, 0.7]]], ["Birch", "Ash"]
    )
    sdm.richness(now, tmp_path / "r.tif", future=later, threshold=0.5)
    assert_array_equal(
        read_raster(tmp_path / "r.tif", None)[:, 0],
        [[1, 0, 1], [1, 0, 2], [1, 0, 1], [1, 0, 0], [1, np.nan, 0.5]],
    )
    sdm.richness(now, tmp_path / "r.tif", stacking="probability")
    assert_allclose(read_raster(tmp_path / "r.tif"), [[0.7, 0.3, 0.8]], rtol=1e-6)
