"""The compiled predictors against the libraries that fitted them, and against plain numpy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from support import member_of, virtual_sample

from sdm_engine import algorithm
from sdm_engine.algorithms.learning import brt, rf
from sdm_engine.algorithms.learning.maxent_features import (
    default_classes,
    features,
    means_and_penalties,
)
from sdm_engine.data.sample import as_columns
from sdm_engine.kernels.blocks import pack
from sdm_engine.kernels.codes import CLASS, HINGE, LINEAR, STEP
from sdm_engine.kernels.order import similar_order
from sdm_engine.kernels.ranks import count_below
from sdm_engine.predictors.basis import Basis, Factor, Term, term
from sdm_engine.predictors.nearest import Nearest
from sdm_engine.predictors.trees import Trees

seeds, sizes = st.integers(0, 10_000), st.integers(1, 3000)


def smooth_rows(rng, rows, variables):
    """Like a transect of a map, with ties."""
    return np.cumsum(rng.normal(0, 0.05, (rows, variables)), axis=0).round(2).astype("float32")


@given(seeds, sizes, st.integers(1, 12))
def test_trees_equal_scikit_learns(seed, rows, depth):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 3)).astype("float32")
    y = rng.random(60) < rng.choice([0.02, 0.5])
    forest = RandomForestRegressor(7, max_depth=depth, random_state=seed).fit(x, y)
    trees = Trees.of([rf.export_tree(tree, 1 / 7) for tree in forest.estimators_], 0, "identity")
    trees.check(3)
    # Values on and beside the thresholds show any slip in rounding them to float32.
    cuts = np.concatenate([tree.tree_.threshold for tree in forest.estimators_]).astype("float32")
    edges = rng.choice(np.r_[cuts, np.nextafter(cuts, np.float32(9))], (200, 3))
    new = np.vstack([smooth_rows(rng, rows, 3), edges])
    assert_allclose(trees.predict(as_columns(new)), forest.predict(new), rtol=0, atol=1e-7)


def test_a_large_forest_and_a_booster_equal_scikit_learns():
    sample, rng = virtual_sample(rows=1500), np.random.default_rng(0)
    new = virtual_sample(rows=5000, seed=1).columns
    grown = rf.RandomForest(trees=200).grow(sample, sample.columns, rng)
    assert sum(tree.get_n_leaves() for tree in grown) > 25_000
    forest = Trees.of([rf.export_tree(tree, 1 / 200) for tree in grown], 0, "identity")
    assert_allclose(
        forest.predict(new), np.mean([t.predict(new.T) for t in grown], axis=0), atol=1e-7
    )
    booster = brt.BoostedTrees().grow(sample, sample.columns, rng)
    exported = Trees.of(*brt.export_trees(booster), "logit")
    assert_allclose(exported.predict(new), booster.predict_proba(new.T)[:, 1], rtol=0, atol=1e-6)


def test_presence_only_trees_see_as_much_background_as_presence():
    sample = virtual_sample(rows=2000, background=True)
    for tree in rf.RandomForest(trees=5).grow(sample, sample.columns, np.random.default_rng(0)):
        assert tree.tree_.value[0].item() == 0.5


@given(seeds, sizes, st.integers(1, 200))
def test_nearest_equals_brute_force(seed, rows, n_sites):
    rng = np.random.default_rng(seed)
    sites, new = rng.normal(size=(n_sites, 4)).astype("float32"), smooth_rows(rng, rows, 4)
    scales = rng.uniform(0.1, 2, 4)
    found = Nearest(as_columns(sites), scales).linear(as_columns(new))
    assert_allclose(
        found, 1 - cdist(new * scales, sites * scales, "cityblock").min(axis=1), atol=1e-12
    )


@given(seeds, sizes)
def test_similar_order_keeps_every_row_and_groups_them(seed, rows):
    values = np.random.default_rng(seed).normal(size=(1, rows)).round(1).astype("float32")
    order = similar_order(values, np.ones(1))
    assert_array_equal(np.sort(order), np.arange(rows))
    blocks = np.split(values[0, order], range(64, rows, 64))
    assert_array_equal(np.concatenate([np.sort(block) for block in blocks]), np.sort(values[0]))


@given(seeds, st.integers(1, 70))
def test_count_below_is_searchsorted(seed, size):
    rng = np.random.default_rng(seed)
    ranked, values = (rng.integers(-9, 9, n).astype("float32") for n in (size, 700))
    assert_array_equal(
        count_below(np.sort(ranked), values), np.searchsorted(np.sort(ranked), values)
    )


@given(seeds, st.integers(1, 150), st.integers(1, 150))
def test_pack_takes_each_complete_cell_once(seed, height, width):
    values = np.random.default_rng(seed).random((2, height, width), "float32")
    values[values < 0.2] = np.nan
    cells, columns = pack(values)
    assert_array_equal(np.sort(cells), np.flatnonzero(~np.isnan(values).any(axis=0)))
    assert_array_equal(columns, values.reshape(2, -1)[:, cells])


def test_basis_terms_follow_their_formulas():
    x, y = columns = as_columns(np.random.default_rng(0).integers(-4, 5, (1300, 2)))
    basis = Basis.of(
        [
            term(Factor(0, LINEAR, 1, 2, 3)),
            term(Factor(0, HINGE, 1, -0.5), Factor(1)),
            term(Factor(1, STEP, 2)),
            term(Factor(1, CLASS, -3)),
            Term((Factor(0), Factor(1)), -2, 5),
        ]
    )
    expected = np.array(
        [(2 * x - 2) ** 3, np.maximum(1 - x, 0) / 2 * y, y > 2, y == -3, np.clip(x * y, -2, 5)]
    )
    assert_allclose(basis.expand(columns), expected)
    weights = np.linspace(0, 1, 1300)
    assert_allclose(basis.moments(columns, weights), [expected @ weights, expected**2 @ weights])


def test_the_glms_ridge_is_scikit_learns():
    sample = virtual_sample(rows=80)
    standard = (sample.values - sample.values.mean(axis=0)) / sample.values.std(axis=0)
    expected = LogisticRegression(C=1 / 3, tol=1e-10).fit(standard, sample.response)
    found = member_of(algorithm("glm", degree=1, ridge=3), sample).predict(sample.columns)
    assert_allclose(found, expected.predict_proba(standard)[:, 1], atol=1e-5)


@pytest.mark.parametrize("classes", ["l", "lq", "lqp", "h", "t", "lqpht"])
def test_maxent_meets_its_optimality_conditions(classes):
    """Every feature's expectation is within its penalty of the presences' mean."""
    sample = virtual_sample(background=True, classes=True)
    raw = member_of(algorithm("maxent", features=classes, output_format="raw"), sample).predictor
    density = raw.predict(sample.columns)
    assert density.sum() == pytest.approx(1)
    terms, letters = features(sample, classes, 50)
    assert set(letters) == {*classes, "c"}
    basis = Basis.of(terms)
    means, penalties = means_and_penalties(basis, letters, sample.take(sample.present).columns)
    gaps = np.abs(basis.expand(sample.columns) @ density - means) / penalties
    assert 0.98 < gaps.max() < 1.05


def test_maxents_outputs_are_transforms_of_one_density():
    sample = virtual_sample(background=True)
    raw, logistic, cloglog = (
        member_of(algorithm("maxent", output_format=name), sample).predictor.predict(sample.columns)
        for name in ("raw", "logistic", "cloglog")
    )
    rate = raw * np.exp(-raw @ np.log(raw))
    assert_allclose([logistic, cloglog], [rate / (1 + rate), 1 - np.exp(-rate)], atol=1e-9)


def test_maxents_classes_follow_the_sample_size():
    assert [default_classes(n) for n in (9, 10, 15, 79, 80)] == ["l", "lq", "lqh", "lqh", "lqhp"]
