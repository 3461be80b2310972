import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist
from support import member_of, model_of, true_probability, virtual_sample

import sdm_engine as sdm
from sdm_engine.algorithms.envelope.enfa import niche_of
from sdm_engine.data.sample import Sample, as_columns

RNG = np.random.default_rng(0)
REGION = RNG.uniform(-10, 10, (4000, 3)).astype("float32")


def against_region(presences):
    values = np.vstack([presences, REGION[:, : presences.shape[1]]])
    return Sample.of(
        list("abc"[: presences.shape[1]]), values, np.arange(len(values)) < len(presences), True
    )


def scores(name, presences, rows, **settings):
    member = member_of(sdm.algorithm(name, **settings), against_region(np.array(presences)))
    return member.predict(as_columns(np.array(rows)))


def test_a_fuzzy_envelope_by_hand():
    presences = np.column_stack([np.arange(11), np.arange(11) * 0.5])
    rows = [[5, 2], [1, 2], [5, 4.75], [0.5, 4.5], [0, 2], [11, 2]]
    assert_allclose(scores("fuzzy", presences, rows, quantile=0.2), [1, 0.5, 0.25, 0.25, 0, 0])


@pytest.mark.parametrize("name", ["sre", "fuzzy"])
def test_envelopes_recover_a_box_shaped_niche(name):
    inside = (np.abs(REGION - [2, -3, 0]) < [4, 5, 20]).all(axis=1)
    found = scores(name, REGION[inside][:400], REGION, **({"quantile": 0} if name == "sre" else {}))
    assert not found[~inside].any() and (found[inside] > 0).mean() > 0.95


def test_typed_limits_replace_those_of_the_records():
    presences, rows = [[0, 0], [2, 2], [4, 4]], [[-1, 2], [5, 2], [2, 3.5], [2, 1]]
    assert list(scores("sre", presences, rows, quantile=0, limits="A >= -2; b = 0.5 to 3")) == [
        1,
        0,
        0,
        1,
    ]
    for limits, message in (
        ("a > x", "Cannot read"),
        ("z < 1", "no 'z'"),
        ("a >= 9", "from 9 down to 4"),
    ):
        with pytest.raises(sdm.FitError, match=message):
            scores("sre", presences, rows, quantile=0, limits=limits)


def test_habitat_is_zero_outside_the_hull_and_a_share_inside():
    tilted = REGION[np.abs(REGION[:, 0] - REGION[:, 1]) < 3][:300]
    found = scores("habitat", tilted, REGION)
    hull = Delaunay(tilted).find_simplex(REGION, tol=1e-6) >= 0
    assert not found[~hull].any() and (found[hull] > 0).mean() > 0.99
    assert (scores("habitat", tilted, tilted) > 0).all()
    # A line of surveys: all present up to 20, then every other one up to 41.
    x = np.arange(60.0)
    line = Sample.of(["x"], x[:, None], (x < 20) | ((x % 4 == 3) & (x < 40)))
    member = member_of(sdm.algorithm("habitat", parts=2), line)
    assert_allclose(member.predict(as_columns(np.array([[-1], [5], [30], [40]]))), [0, 1, 0.25, 0])


@pytest.mark.parametrize("target", ["centroid", "nearest"])
def test_distances_equal_scipys(target):
    presences = (REGION[:80] @ RNG.normal(size=(3, 3)) / 4).astype("float32")
    sites = presences if target == "nearest" else presences.mean(axis=0, dtype=float)[None]
    for metric, theirs in (
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(presences.T))}),
        ("euclidean", {"V": presences.var(axis=0, ddof=1)}),
    ):
        member = member_of(
            sdm.algorithm("distance", metric=metric, target=target), against_region(presences)
        )
        expected = cdist(REGION, sites, metric if "VI" in theirs else "seuclidean", **theirs).min(
            axis=1
        )
        assert_allclose(-member.predictor.linear(as_columns(REGION)), expected, rtol=1e-5)
    gower = cdist(REGION, sites, "cityblock", w=1 / (3 * np.ptp(presences, axis=0))).min(axis=1)
    found = scores("distance", presences, REGION, metric="gower", target=target)
    assert_allclose(found, np.maximum(1 - gower, 0), atol=1e-6)


def test_a_variable_that_others_determine_is_left_out_and_named():
    presences = np.round(REGION[:50])
    presences[:, 2] = presences[:, 0] - presences[:, 1]
    member = member_of(sdm.algorithm("distance"), against_region(presences))
    assert "left out c" in member.notes[0]
    assert_array_equal(
        member.predict(as_columns(REGION)), scores("distance", presences[:, :2], REGION[:, :2])
    )


def test_enfa_recovers_a_normal_niche():
    wide = REGION.std(axis=0)
    niche = niche_of(against_region(RNG.normal([1, 0, 0], [0.5, 0.2, 1], (5000, 3)) * wide))
    assert_allclose(niche.marginality, [1, 0, 0], atol=0.05)
    assert_allclose(niche.ratios, [4, 25, 1], rtol=0.08)
    assert_allclose(niche.axes[1], [0, 1, 0], atol=0.03)


def test_tuning_picks_the_setting_that_fits_and_reports_it():
    model = model_of(
        [sdm.algorithm("glm"), sdm.algorithm("rf")],
        virtual_sample(),
        tune="degree = 1, 2; RF.trees=7",
    )
    glm, forest = model.members
    assert glm.settings["degree"] == 2 and forest.predictor.n_trees == 7
    (line, hump) = glm.findings[0].rows
    assert hump[1] > line[1] + 0.05 and hump[-1] == "chosen"


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ("trees", "Cannot read"),
        ("glm.trees = 3", "names no setting"),
        ("trees = many", "whole number"),
        ("trees = " + ",".join(map(str, range(1, 300))), "limit is 200"),
    ],
)
def test_a_bad_grid_is_refused(tune, message):
    with pytest.raises(sdm.InputError, match=message):
        model_of([sdm.algorithm("rf")], virtual_sample(), tune=tune)


def test_small_models_are_the_weighted_mean_of_every_pair(tmp_path):
    sample, fresh = virtual_sample(rows=60), virtual_sample(seed=1)
    sdm.save_model(model_of([sdm.algorithm("glm")], sample, small_models=True), tmp_path / "m.sdmz")
    model = sdm.load_model(tmp_path / "m.sdmz")
    rows = model.members[0].findings[0].rows
    assert [row[0] for row in rows] == ["heat + noise", "heat + rain", "noise + rain"]
    skill = np.maximum([2 * row[1] - 1 for row in rows], 0)
    pairs = [[0, 2], [0, 1], [2, 1]]
    parts = [
        member_of(sdm.algorithm("glm"), sample.select(p)).predict(fresh.select(p).columns)
        for p in pairs
    ]
    found = model.scores(fresh.select([0, 2, 1]).columns)
    assert_allclose(found, np.average(parts, 0, skill), atol=1e-6)
    assert np.corrcoef(found, true_probability(fresh.values))[0, 1] > 0.85
