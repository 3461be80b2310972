"""Importance, curves, limiting variables and contributions, against a known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import as_frame, listener, model_of, read_raster, virtual_sample, write_raster

import sdm_engine as sdm
from sdm_engine import InputError
from sdm_engine.algorithms.regression.glm import Glm
from sdm_engine.analysis.explanation import response_curves
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.ensemble import fit_over_splits
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.consensus import Consensus
from sdm_engine.prepare.folds.designs import FoldOptions
from sdm_engine.prepare.training import Training
from sdm_engine.tools.drivers import contributions, limiting_factor
from sdm_engine.tools.explain import explain


@pytest.fixture(scope="module")
def glm():
    return model_of([Glm()], virtual_sample(classes=True))


def plane(terms="", variables="abc"):
    """A model of 1 a + 2 b + 3 c, with a little noise."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 3))
    response = values @ [1, 2, 3] + rng.normal(0, 1e-3, 100)
    response += 2 * values[:, 0] * values[:, 1] * bool(terms)
    sample = Sample.of(list(variables), values, response, response_type="continuous")
    return model_of([Glm(degree=1, ridge=0, terms=terms)], sample)


def test_importance_finds_the_true_variables_with_the_models_own_test(glm, tmp_path):
    found = explain(glm, output=tmp_path / "i.csv", report=tmp_path / "r.html", factor="soil")
    table = pd.read_csv(tmp_path / "i.csv", index_col="variable")
    assert list(table.index[:2]) == ["heat", "rain"]
    assert found.importance.skill == pytest.approx(glm.metrics.auc)
    assert table.permutation_loss[["noise", "soil"]].abs().max() < 0.01
    assert table.with_only["heat"] > 0.85 and abs(table.with_only["noise"] - 0.5) < 0.08
    assert table.without.idxmin() == "heat"
    assert list(found.responses[0].scores) == [f"soil = {code}" for code in (1, 2, 3, 4)]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(f"{name}.csv" in page for name in ("jackknife", "surfaces", "correlations"))


@pytest.mark.parametrize(
    ("terms", "without", "settings"),
    [
        ("", "", {}),
        ("heat + heat^2 + log10(rain) + rain:I(noise + 1)", "heat + heat^2", {}),
        ("", "", {"collinearity": "vif", "protected": "rain"}),
        ("", "", {"collinearity": "pca", "variance_kept": 1.0}),
    ],
)
def test_the_jackknife_equals_a_fit_without_the_variable(terms, without, settings):
    sample = virtual_sample()
    table = explain(model_of([Glm(terms=terms)], sample, **settings), bands=False).table
    plain = {name: value for name, value in settings.items() if name != "protected"}
    smaller = model_of([Glm(terms=without)], sample.select([0, 2]), **plain)
    assert table.set_index("variable")["without"]["rain"] == pytest.approx(smaller.metrics.auc)


@pytest.mark.parametrize("name", ["gls", "sar"])
def test_spatial_regressions_lose_the_terms_of_a_variable_that_is_left_out(name):
    method = sdm.algorithm(name, terms="heat + log10(rain)")
    assert method.limited_to(["heat", "rain"], np.array([True, False])).terms == "heat"


def test_kept_spatial_terms_stay_in_every_fit_of_the_jackknife():
    sample, settings = virtual_sample(), {"spatial_terms": "trend", "keep_spatial_terms": True}
    values = np.c_[sample.values, sample.points.x, sample.points.y]
    variables = [*sample.names, "longitude", "latitude"]
    sample = Sample.of(variables, values, sample.response, points=sample.points)
    found = explain(model_of([Glm()], sample, **settings), bands=False).table
    only = dict(zip(found["variable"], found["with_only"], strict=True))
    smaller = model_of([Glm()], sample.select([0, 3, 4]), **settings)
    assert only["heat"] == pytest.approx(smaller.metrics.auc) and np.isnan(only["latitude"])


@pytest.mark.parametrize("design", ["resubstitution", "bootstrap", "buffered"])
def test_importance_is_held_out_whatever_the_design(design):
    sample = virtual_sample(60)
    folding = FoldOptions(design, repeats=3, block_km=10)
    model = fit_over_splits(Training("", sample), [Glm()], Fitting(), folding).model(Consensus())
    found = explain(model, jackknife=False, bands=False, shuffles=1)
    assert found.table["variable"][0] == "heat"
    assert "blocks" in found.importance.design or design == "buffered"


def test_curves_bands_and_surfaces_are_the_models_own_scores():
    model = plane()
    sample, curve = model.sample, response_curves(model)[0]
    matrix = np.column_stack([np.ones(100), sample.values])
    at = np.tile(np.r_[1, np.median(sample.values, axis=0)], (100, 1))
    at[:, 1] = curve.values
    slopes, (squares,), *_ = np.linalg.lstsq(matrix, sample.response, rcond=None)
    errors = np.sqrt(np.diag(at @ np.linalg.inv(matrix.T @ matrix) @ at.T) * squares / 96)
    np.testing.assert_allclose(curve.limits["glm"][1], at @ slopes + 1.98498 * errors, atol=2e-6)
    found = explain(model, pairs="c, a", jackknife=False)
    (c, a), scores = found.surfaces[0].values, found.surfaces[0].scores
    np.testing.assert_allclose(scores, 3 * c + a[:, None] + 2 * at[0, 2], atol=5e-3)
    assert list(found.table["variable"]) == ["c", "b", "a"]


def test_bootstrap_bands_do_not_depend_on_threads():
    model = model_of([Glm()], virtual_sample(150, background=True))
    one, two = (explain(model, jackknife=False, resamples=39, threads=k) for k in (1, 2))
    assert "bootstrap" in one.responses[0].bands
    np.testing.assert_array_equal(one.responses[0].limits["glm"], two.responses[0].limits["glm"])
    np.testing.assert_array_equal(one.table["permutation_loss"], two.table["permutation_loss"])


@pytest.mark.parametrize(
    ("settings", "words"), [({"factor": "ph"}, "no 'ph'"), ({"pairs": "heat"}, "not a pair")]
)
def test_bad_requests_are_refused(glm, settings, words):
    with pytest.raises(InputError, match=words):
        explain(glm, **settings)


def test_the_limiting_variable_is_the_one_furthest_below_its_mean(tmp_path):
    model = plane(variables=["heat", "rain", "soil"])
    values = np.random.default_rng(1).uniform(-1.5, 1.5, (3, 20, 20))
    values[1, 0, 0] = np.nan
    layers = write_raster(tmp_path / "v.tif", values, model.sample.names)
    out, rise = tmp_path / "l.tif", tmp_path / "r.tif"
    counts = limiting_factor(model, layers, out, rise=rise, check_units=False)
    gains = (model.sample.values.mean(axis=0) - values.T) * [1, 2, 3]
    gains = np.concatenate([np.zeros((1, 20, 20)), gains.T])
    expected = np.where(np.isnan(values[1]), np.nan, gains.argmax(axis=0))
    np.testing.assert_array_equal(read_raster(out), expected)
    np.testing.assert_allclose(read_raster(rise), gains.max(axis=0), atol=2e-3)
    assert counts["soil"] == (expected == 3).sum() and sum(counts.values()) == 399


@pytest.mark.parametrize("exact_variables", [0, 8])
def test_contributions_match_the_closed_form_with_an_interaction(exact_variables):
    model, point = plane("a * b + c"), np.array([1.0, -1.0, 0.5])
    sites = pd.DataFrame([point, [np.nan, 0, 0]], columns=list("abc"))
    found = contributions(model, sites, exact_variables=exact_variables, check_units=False)
    a, b, c = model.sample.values.T
    shared = np.mean((point[0] - a) * (point[1] + b))
    assert found["from_a"][0] == pytest.approx(point[0] - a.mean() + shared, abs=2e-3)
    assert found["from_c"][0] == pytest.approx(3 * (point[2] - c.mean()), abs=2e-3)
    assert found["mean_score"][0] == pytest.approx(model.sample.response.mean(), abs=1e-5)
    assert np.isnan(found["from_b"][1])


def test_contributions_add_up_and_sampling_comes_close(glm, tmp_path):
    sites, (progress, said) = as_frame(glm.sample)[:20], listener()
    exact = contributions(glm, sites, output=tmp_path / "c.csv")
    sampled = contributions(glm, sites, exact_variables=0, progress=progress)
    for found in (exact, sampled):
        total = sum(found[f"from_{name}"] for name in glm.sample.names)
        np.testing.assert_allclose(total, found["suitability"] - found["mean_score"], atol=1e-9)
    np.testing.assert_allclose(sampled["from_heat"], exact["from_heat"], atol=0.005)
    assert "Sampled" in said[-1] and len(pd.read_csv(tmp_path / "c.csv")) == 20
    with pytest.raises(InputError, match="over the limit"):
        contributions(
            glm, pd.concat([sites] * 500), exact_variables=0, orders=50, reference_rows=500
        )


def test_a_model_with_no_records_is_refused(glm):
    empty = replace(glm, training=Training("", glm.sample.take(np.arange(0))))
    with pytest.raises(InputError, match="not fitted to records"):
        explain(empty)
