import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from statsmodels.stats.outliers_influence import variance_inflation_factor
from support import as_frame, listener, read_raster, virtual_sample

import sdm_engine as sdm
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.collinearity import Collinearity, correlations, inflation_factors, reduce
from sdm_engine.tools.collinearity import collinearity

RNG = np.random.default_rng(0)
A, B, C, D = RNG.normal(size=(4, 300))
SAMPLE = Sample.of(list("abcd"), np.column_stack([A, 10 * B, A + B + 0.1 * C, D + 0.3 * A]), A > 0)


def test_inflation_equals_statsmodels():
    design = np.column_stack([SAMPLE.values, np.ones(300)])
    expected = [variance_inflation_factor(design, index) for index in range(4)]
    assert_allclose(inflation_factors(correlations(SAMPLE.values)), expected)


@pytest.mark.parametrize("method", ["vif", "correlation"])
def test_filters_reach_their_limit_and_spare_protected_variables(method):
    for protected, gone in (("", [2]), ("C", None)):
        found = reduce(SAMPLE, Collinearity(method, correlation_limit=0.6, protected=protected))
        left = correlations(SAMPLE.values[:, found.kept])
        assert inflation_factors(left).max() <= 10 and (
            list(found.dropped) == gone or 2 in found.kept
        )
        assert method == "vif" or np.abs(left - np.eye(len(left))).max() <= 0.6
    assert reduce(SAMPLE, Collinearity(method, protected="a, b, c, d")).kept == [0, 1, 2, 3]


def test_components_equal_scikit_learns():
    found = reduce(SAMPLE, Collinearity("pca"))
    pca = PCA(0.95)
    expected = pca.fit_transform(SAMPLE.values / SAMPLE.values.std(axis=0))
    assert_allclose(np.abs(found.apply(SAMPLE).values), np.abs(expected), atol=1e-5)
    assert_allclose(found.shares, pca.explained_variance_ratio_)


def test_sequential_regression_leaves_residuals_in_the_given_order():
    found = reduce(SAMPLE, Collinearity("sequential", protected="c")).apply(SAMPLE)
    a, c = SAMPLE.values[:, 0], SAMPLE.values[:, 2]
    assert found.names == ["c_centred", "a_residual", "b_residual", "d_residual"]
    assert_allclose(found.values[:, 1], a - np.polyval(np.polyfit(c, a, 1), c), atol=1e-5)
    assert_allclose(correlations(found.values), np.eye(4), atol=1e-5)


def test_a_fit_drops_a_variable_for_good_and_says_why():
    frame, (progress, messages) = as_frame(virtual_sample()), listener()
    frame["warmth"] = frame["heat"] + 0.01 * frame["noise"] ** 2
    fields = {"predictor_fields": ["heat", "rain", "warmth"], "protected": "heat"}
    model = sdm.fit(frame, None, "glm", collinearity="vif", progress=progress, **fields)
    plain = sdm.fit(frame, None, "glm", predictor_fields=["heat", "rain"])
    assert_array_equal(
        *(sdm.predict(m, frame[["heat", "rain"]])["suitability"] for m in (model, plain))
    )
    assert any("variance inflation" in text and "warmth" in text for text in messages)


@pytest.mark.parametrize("method", ["pca", "sequential"])
def test_new_axes_carry_over_to_a_scenario(example, tmp_path, method):
    """A fit on the axes inside the tool equals one on the layers that the other tool writes."""
    settings = {"collinearity": method, "variance_kept": 1.0}
    now, later = tmp_path / "now.tif", tmp_path / "later.tif"
    files = {"layers": now, "scenario_layers": later, "report": tmp_path / "r.html"}
    collinearity(example.climate, scenario=example.futures[0], **files, **settings)
    line, fields = (
        sdm.algorithm("glm", degree=1, ridge=0),
        {"species": example.species[0], "folds": 2},
    )
    sdm.fit(
        example.surveys, example.climate, line, output=tmp_path / "m.sdmz", **settings, **fields
    )
    sdm.project(tmp_path / "m.sdmz", example.futures[0], tmp_path / "a.tif", clamp=False)
    sdm.project(
        sdm.fit(example.surveys, now, line, **fields), later, tmp_path / "b.tif", clamp=False
    )
    assert_allclose(read_raster(tmp_path / "a.tif"), read_raster(tmp_path / "b.tif"), atol=1e-4)
