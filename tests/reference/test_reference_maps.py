import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.maps.consensus import Consensus, combine, skill_weights, spread
from sdm_engine.maps.novelty import Reference
from sdm_engine.maps.pooling import MemberSkill, Moments, Pool, Pooling, first_component
from sdm_engine.raster.grid import Grid


def test_mess_matches_its_definition_and_dismos_sign(reference):
    sample = reference.sample("bradypus", reference.ALL_8)
    novelty = Reference.of(sample.take(sample.present).columns, sample.categorical)
    found, expected = (
        novelty.mess(reference.bradypus_columns(reference.ALL_8)),
        reference.table("mess"),
    )
    assert_allclose(found, expected["mess_strict"], rtol=0, atol=1e-5)
    assert_array_equal(found < 0, expected["mess"] < 0)


def test_consensus_matches_biomod2(reference):
    table, members = reference.table("ensemble"), reference.table("ensemble_members")
    scores = table[members["member"]].to_numpy(float).T
    weights = skill_weights(members["tss_validation"].to_numpy())
    for method, exact, theirs, tolerance in [
        ("mean", "mean", "EMmean", 0.5),
        ("median", "median", "EMmedian", 0.5),
        ("weighted", "weighted_mean", "EMwmean", 2),
        ("frequency", "frequency_above_500", "frequency_above_500", 1e-6),
    ]:
        found = combine(scores, Consensus(method, 500), weights)
        assert_allclose(found, table[exact], rtol=0, atol=1e-6)
        assert_allclose(found, table[theirs], rtol=0, atol=tolerance)
    assert_allclose(spread(scores), table["sd"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("period", ["current", "future"])
def test_exact_halves_of_the_vote_are_absent(reference, tmp_path, period):
    expected = reference.json("consensus")
    table = reference.table("algorithm_predictions").query("period == @period")
    maps = write_raster(
        tmp_path / "members.tif", table[expected["members"]].to_numpy().T.reshape(-1, 20, 30)
    )
    cut = sdm.consensus(maps, tmp_path / "votes.tif", method="frequency")
    votes = read_raster(tmp_path / "votes.tif")
    assert (votes == 0.5).sum() == expected[period]["frequency_exactly_half"]
    assert (votes >= cut).sum() == expected[period]["present"]["frequency"]
    sdm.consensus(maps, tmp_path / "mean.tif")
    assert (read_raster(tmp_path / "mean.tif") > 0.5).sum() == expected[period]["present"][
        "average"
    ]


def test_range_change_in_area_and_position(reference, tmp_path):
    expected = reference.json("range_change")
    maps = [
        write_raster(
            tmp_path / f"{period}.tif", np.array(expected[period], float), north=80, size=10
        )
        for period in ("current", "future")
    ]
    change = sdm.range_change(*maps, tmp_path / "change.tif")
    found = (
        change.current_km2,
        change.future_km2,
        change.lost_km2,
        change.gained_km2,
        change.kept_km2,
    )
    assert_allclose(found, list(expected["area_km2"].values()), rtol=1e-6)
    assert change.rci == pytest.approx(expected["rci_area"], rel=1e-6)
    for centre, period in zip(change.centroids, ("current", "future"), strict=True):
        assert_allclose(
            centre, expected[f"centroid_{period}"]["spherical_area_weighted"], rtol=1e-6
        )
    assert change.shift_km == pytest.approx(expected["shift"]["wgs84_km"], rel=1e-6)
    # The reference bearing is on a sphere, for which it allows 0.5%.
    assert change.shift_bearing == pytest.approx(
        expected["shift"]["bearing_sphere_degrees"], rel=0.005
    )
    ours = {0: 0, -2: 1, 1: 2, -1: 3, None: np.nan}
    classes = [[ours[code] for code in row] for row in expected["biomod2_diff"]]
    assert_array_equal(read_raster(tmp_path / "change.tif"), classes)


def test_cell_areas_are_exact(reference):
    for row in reference.table("cell_areas").itertuples():
        size = row.size_degrees
        grid = Grid(0, row.south + size, size, size, 1, 1, "EPSG:4326")
        assert grid.middle_area_km2 == pytest.approx(row.exact_km2, rel=1e-7)


@pytest.mark.parametrize("period", ["current", "future"])
def test_zhangs_pca_pick_and_map_comparison(reference, tmp_path, period):
    members, expected = (reference.json("consensus")[key] for key in ("members", period))
    scores = (
        reference.table("algorithm_predictions").query("period == @period")[members].to_numpy().T
    )
    pca = expected["pca_correlation"]
    assert_allclose(
        first_component(Moments.of(scores).correlations),
        list(pca["correlation_with_pc1"].values()),
        atol=1e-6,
    )
    # One row of cells, so that all have one area.
    source = write_raster(tmp_path / "members.tif", scores[:, None], members, size=0.1)
    maps = [tmp_path / f"{method}.tif" for method in ("mean", "frequency", "pca")]
    for path in maps:
        sdm.consensus(source, path, method=path.stem)
    assert_array_equal(
        read_raster(maps[2])[0], scores[members.index(pca["selected"])].astype("float32")
    )
    pairs, totals = sdm.compare_maps(maps, threshold=np.nextafter(np.float32(0.5), 1))
    for name in ("pearson", "kappa", "pearson_any_present", "kappa_any_present"):
        assert_allclose(pairs[name], [pair[name] for pair in expected["pairs"]], atol=1e-6)
    assert list(totals.overlay) == expected["agreement_0_to_3"]
    assert totals.incongruent_ratio == pytest.approx(expected["incongruent_to_congruent"], abs=1e-6)


def test_the_committee_is_biomod2s(reference):
    table, members = reference.table("ensemble"), reference.table("ensemble_members")
    voices = [MemberSkill(row.member, threshold=row.cutoff) for row in members.itertuples()]
    votes = Pool(Pooling(method="committee"), voices).combine(
        table[members["member"]].to_numpy(float).T
    )
    assert_allclose(1000 * votes, table["EMca"], atol=0.5)
