"""CART, the forests, boosting, the network and GARP, against independent answers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor
from support import member_of, true_probability, virtual_sample

from sdm_engine import InputError, algorithm
from sdm_engine.algorithms.learning import brt, cart, garp, garp_evolution
from sdm_engine.algorithms.learning.ann import penalised_loss
from sdm_engine.data.sample import Sample, Variable
from sdm_engine.kernels.codes import ATOMIC, LOGIT, NEGATED, RANGE
from sdm_engine.predictors.rules import Levels, RuleSets

FRESH = virtual_sample(rows=2000, seed=1)
TRUTH = true_probability(FRESH.values)


def fit_of(name, sample, **settings):
    return algorithm(name, **settings).fit(sample, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("name", "least"),
    [("cart", 0.88), ("extratrees", 0.9), ("ann", 0.95), ("garp", 0.75), ("gmsmap", 0.95)],
)
def test_a_known_niche_is_recovered(name, least):
    found = member_of(algorithm(name), virtual_sample(rows=1500)).predict(FRESH.columns)
    assert np.corrcoef(found, TRUTH)[0, 1] > least


@pytest.mark.parametrize("name", ["cart", "ann"])
def test_weights_count_as_rows(name):
    """Two sites, each half presences, of which those at the first weigh three times as much."""
    site, present = np.tile([0, 0, 1, 1], 200), np.tile([0, 1], 400)
    sample = Sample.of(["x"], site[:, None], present)
    sample = replace(sample, weights=np.where((site == 0) & (present == 1), 3.0, 1.0))
    found = member_of(algorithm(name), sample).predict(np.float32([[0, 1]]))
    assert_allclose(found, [0.75, 0.5], atol=0.03)


@given(st.integers(0, 10_000))
def test_pruning_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=(80, 2)).astype("float32"), rng.uniform(0.5, 2, 80)
    y, complexities = x[:, 0] ** 2 + rng.normal(size=80), np.array([0.2, 0.02, 0.002])
    full = DecisionTreeRegressor(random_state=0).fit(x, y, weights)
    found = cart._pruned_values(full.tree_, complexities)[full.apply(x)]
    for column, alpha in zip(found.T, complexities * full.tree_.impurity[0], strict=True):
        pruned = DecisionTreeRegressor(random_state=0, ccp_alpha=alpha).fit(x, y, weights)
        assert_allclose(column, pruned.predict(x), atol=1e-9)


def test_carts_rules_name_variables_and_classes():
    heat, soil = np.repeat(np.arange(30), 12), np.tile([0, 1, 2], 120)
    variables = ["heat", Variable("soil", True, ("clay", "peat", "sand"))]
    present = (heat >= 5) & (heat < 27) & (soil != 1)
    rules = fit_of("cart", Sample.of(variables, np.c_[heat, soil], present)).findings[0]
    assert set(rules.rows) == {
        ("soil in (peat)", "120", 0),
        ("soil in (clay, sand) and heat ≤ 4.5", "40", 0),
        ("soil in (clay, sand) and 4.5 < heat ≤ 26.5", "176", 1),
        ("soil in (clay, sand) and heat > 26.5", "24", 0),
    }


def test_cart_prunes_noise_away_and_says_so():
    fit = fit_of("cart", virtual_sample().select([2]))
    assert [row[:2] for row in fit.findings[0].rows] == [("everywhere", "500")]
    assert "No split" in fit.notes[0]
    assert_allclose(fit.predictor.predict(FRESH.columns[2:]), virtual_sample().response.mean())


def test_extra_trees_cut_anywhere_in_a_gap():
    """Thresholds are uniform between the classes, so the score is a ramp and not a step."""
    present = np.arange(40) % 2
    fit = fit_of("extratrees", Sample.of(["x"], present[:, None], present), trees=1000)
    places = np.float32([[0.1, 0.4, 0.8]])
    assert_allclose(fit.predictor.predict(places), places[0], atol=0.05)


@pytest.mark.parametrize("kind", ["count", "continuous"])
def test_a_booster_of_quantities_equals_scikit_learns(kind):
    sample, method = virtual_sample(), brt.BoostedTrees(trees=40)
    counts = np.random.default_rng(0).poisson(9 * true_probability(sample.values))
    sample = replace(sample, response=counts.astype(float), response_type=kind)
    expected = method.grow(sample, sample.columns, np.random.default_rng(0)).predict(FRESH.values)
    assert_allclose(
        fit_of("brt", sample, trees=40).predictor.predict(FRESH.columns), expected, 1e-6
    )


def test_the_networks_gradient_is_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(3, 30)), rng.integers(2, size=30), rng.random(30), 0.3
    point = rng.normal(size=4 * (3 + 1) + 1)
    slopes = approx_fprime(point, lambda p: penalised_loss(p, *data)[0])
    assert_allclose(penalised_loss(point, *data)[1], slopes, atol=1e-5)


def test_a_network_follows_its_formula():
    network = fit_of("ann", virtual_sample(classes=True), hidden_units=3).predictor
    columns = virtual_sample(seed=1, classes=True).columns
    units = expit(network.hidden[:, :1] + network.hidden[:, 1:] @ network.basis.expand(columns))
    assert_allclose(network.predict(columns), expit(network.output[0] + network.output[1:] @ units))


def test_the_first_rule_that_applies_decides():
    rules = [
        (ATOMIC, False, [[99, 100], [-1, 253], [0, 0]]),
        (RANGE, True, [[50, 150], [20, 200], [0, 0]]),
        (NEGATED, False, [[10, 253], [-1, 240], [0, 0]]),
        (LOGIT, True, [[2, 0], [0, -3], [0.37, 0]]),
        (RANGE, True, [[200, 253], [-1, 253], [0, 0]]),
    ]
    kinds, present, genes = zip(*rules, strict=True)
    levels = Levels(np.zeros(2), np.ones(2), ())
    sets = RuleSets(
        levels, np.int32([4, 0, 1]), np.int32(kinds), np.array(present), np.float32(genes)
    )
    sets.check(2)
    x, y = columns = np.random.default_rng(0).integers(254, size=(2, 3000)).astype("float32")
    conditions = [
        x == 100,
        (x > 50) & (x <= 150) & (y > 20) & (y <= 200),
        (x <= 10) | (y > 240),
        0.37 + 2 * (x / 126.5 - 1) - 3 * (y / 126.5 - 1) ** 2 > 0,
    ]
    assert_array_equal(sets.predict(columns), (np.select(conditions, [0, 1, 0, 1]) + (x > 200)) / 3)


def test_evolution_finds_a_box_that_the_first_rules_miss():
    rng = np.random.default_rng(0)
    points = rng.integers(254, size=(4, 5000)).astype("float32")
    inside = ((points[:2] > 60) & (points[:2] <= 190)).all(axis=0)
    drawn = np.hstack([points[:, inside][:, :512], points[:, ~inside][:, :512]])
    levels, errors = Levels(np.zeros(4), np.ones(4), ()), []
    for generations in (0, 150):
        sets = garp_evolution.evolve(np.stack([drawn] * 8, axis=1), generations, 0.25, 1.5, rng)
        errors.append(np.abs(garp._as_predictor(levels, sets).predict(points) - inside).mean())
    assert errors[1] < min(0.02, errors[0] / 3)


def test_best_subsets_have_low_omission_and_middling_commission():
    omission = np.array([0.5, 0.0, 0.1, 0.4, 0.0, 0.1, 0.2, 0.9, 0.3, 0.6])
    commission = np.array([0.4, 0.9, 0.3, 0.4, 0.5, 0.4, 0.0, 0.4, 0.4, 0.4])
    assert garp.best_subset(omission, commission, 0.5, 0.6).tolist() == [2, 4, 5]


@pytest.mark.parametrize(
    ("name", "fields"),
    [("ann", ["hidden", "output"]), ("garp", ["sizes", "kinds", "present", "genes"])],
)
def test_arrays_that_do_not_fit_together_are_refused(name, fields):
    predictor = fit_of(name, virtual_sample()).predictor
    for field in fields:
        with pytest.raises(InputError):
            replace(predictor, **{field: getattr(predictor, field)[1:]}).check(3)
    with pytest.raises(InputError):
        predictor.check(2)
