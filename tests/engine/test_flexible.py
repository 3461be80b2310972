"""GAM, MARS, local regression and discriminant analysis, against independent answers."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import multivariate_normal, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import member_of, model_of, true_probability, virtual_sample

import sdm_engine as sdm
from sdm_engine.algorithms.regression.hinge_search import backward, forward
from sdm_engine.data.sample import Sample, Variable, as_columns
from sdm_engine.kernels.hinges import hinge_sums
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.surfaces import Lattice

SAMPLE = virtual_sample(rows=1500)
FRESH = virtual_sample(seed=1)


def fit(name, sample, **settings):
    return member_of(sdm.algorithm(name, **settings), sample)


def measured(function, rows=400, noise=0.1):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 3), np.float32).astype(float)
    return Sample.of("abc", x, rng.normal(function(*x.T), noise), response_type="continuous")


def curve_line_and_noise():
    return measured(lambda a, b, c: np.sin(7 * a) + 2 * b)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(("gam", {"smoothness": way}) for way in ("automatic", "fixed", "bruto", "unpenalised")),
        ("mars", {}),
        ("mars", {"degree": 2}),
        ("loess", {"most_variables": 2, "span": 0.15}),
        ("lda", {"expansion": "mars"}),
        ("mda", {}),
        ("mda", {"expansion": "linear"}),
    ],
)
def test_the_true_niche_is_recovered(name, settings):
    found = fit(name, SAMPLE, **settings).predict(FRESH.columns)
    assert np.corrcoef(found, true_probability(FRESH.values))[0, 1] > 0.9


def test_automatic_smoothness_bends_only_the_curved_response():
    df = dict(fit("gam", curve_line_and_noise()).findings[0].rows)
    assert df["a"] > 5 and df["b"] < 3 and df["c"] < 3


def test_bruto_tells_a_curve_from_a_line_and_from_noise():
    member = fit("gam", curve_line_and_noise(), smoothness="bruto")
    given = [row[2] for row in member.findings[0].rows]
    assert given[0] >= 5 and given[1:] == [1, 0]
    assert 2 not in member.predictor.basis.variables


@pytest.mark.parametrize("df", [1, 3, 6])
def test_fixed_df_are_the_trace_of_the_smoother(df):
    sample = measured(lambda a, b, c: np.sin(7 * a), rows=40, noise=0.3).select([0])
    member = fit("gam", sample, smoothness="fixed", degrees_of_freedom=df)

    def nudged(row):
        moved = replace(sample, response=sample.response + 0.01 * (np.arange(40) == row))
        again = fit("gam", moved, smoothness="fixed", degrees_of_freedom=df)
        return again.predictor.predict(sample.columns)[row]

    change = [nudged(row) for row in range(40)] - member.predictor.predict(sample.columns)
    assert change.sum() / 0.01 == pytest.approx(1 + df, abs=0.1)
    assert member.findings[0].rows[0][1] == pytest.approx(df, abs=0.1)


@pytest.mark.parametrize(
    ("kind", "family"), [("presence", "Binomial"), ("count", "Poisson"), ("continuous", "Gaussian")]
)
def test_unpenalised_lines_are_the_glm(kind, family):
    counts = np.random.default_rng(0).poisson(1 + 3 * true_probability(FRESH.values)) * 1.0
    response = FRESH.response if kind == "presence" else counts
    sample = replace(FRESH, response=response, response_type=kind)
    predictor = fit("gam", sample, smoothness="unpenalised", degrees_of_freedom=1).predictor
    theirs = sm.GLM(response, sm.add_constant(sample.values), getattr(sm.families, family)()).fit()
    assert_allclose(predictor.predict(sample.columns), theirs.fittedvalues, rtol=1e-5)
    dispersion = max(theirs.deviance / theirs.df_resid, 1) if kind == "count" else 1
    errors = theirs.get_prediction().linpred.se_mean * np.sqrt(dispersion)
    assert_allclose(predictor.standard_errors(sample.columns), errors, rtol=1e-4)


@pytest.mark.parametrize("splines", [10, 40])
def test_gam_intervals_cover_the_true_curve(splines):
    sample, covered = measured(lambda a, b, c: np.sin(7 * a) + 2 * b, noise=0), []
    for seed in range(1, 21):
        noisy = replace(sample, response=np.random.default_rng(seed).normal(sample.response, 0.3))
        predictor = fit("gam", noisy, splines=splines).predictor
        misses = np.abs(predictor.linear(sample.columns) - sample.response)
        covered.append(misses < 1.96 * predictor.standard_errors(sample.columns))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("name", ["gam", "mars"])
def test_the_units_of_a_measurement_do_not_matter(name):
    sample = curve_line_and_noise()
    moved = replace(sample, response=1e6 * sample.response + 3e7)
    one, two = (fit(name, item).predictor.predict(sample.columns) for item in (sample, moved))
    assert_allclose((two - 3e7) / 1e6, one, atol=1e-6)


def test_what_cannot_be_fitted_is_said():
    with pytest.raises(sdm.InputError, match="use at least 14"):
        sdm.algorithm("gam", smoothness="fixed", degrees_of_freedom=12)
    with pytest.raises(sdm.FitError, match="cannot support"):
        fit("gam", SAMPLE.take(np.arange(25)), smoothness="unpenalised", degrees_of_freedom=9)
    unrelated = Sample.of(["a"], np.repeat(np.arange(30), 2)[:, None], np.arange(60) % 2)
    with pytest.raises(sdm.FitError, match="left out every variable"):
        fit("gam", unrelated, smoothness="bruto")
    with pytest.raises(sdm.FitError, match="No term"):
        fit("mars", unrelated)
    separated = replace(FRESH, response=1.0 * (FRESH.values[:, 0] > 13))
    assert "0 or 1" in fit("gam", separated, smoothness="unpenalised").notes[0]


@pytest.mark.parametrize("smoothness", ["automatic", "fixed", "bruto", "unpenalised"])
def test_gam_takes_classes_and_two_valued_variables(smoothness):
    sample = virtual_sample(classes=True)
    values = sample.values.copy()
    values[:, 2] = values[:, 2] > 0.5
    truth = values[:, 2] + values[:, 3] % 2
    response = np.random.default_rng(7).normal(truth, 0.1)
    sample = replace(sample, values=values, response=response, response_type="continuous")
    member = fit("gam", sample, smoothness=smoothness)
    assert_allclose(member.predict(sample.columns), truth, atol=0.1)
    assert_allclose([row[1] for row in member.findings[0].rows[2:]], [1, 3], atol=0.05)


@given(st.integers(0, 1000))
def test_hinge_sums_equal_the_direct_sums(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.integers(-5, 6, 30) / 2, rng.normal(size=30)
    knots = np.sort(x)[[0, 4, 10, 11, 25]]
    bins = np.searchsorted(knots, x, "right") - 1
    found = hinge_sums(x[None], bins[None], knots[None], weights)[1:, 0]
    assert_allclose(
        found, [np.maximum(x - knots[:, None], 0) ** p @ weights for p in (1, 2)], atol=1e-9
    )


def squared_error(terms, sample):
    design = sm.add_constant(Basis.of(terms).expand(sample.columns).T)
    return sm.OLS(sample.response, design).fit().ssr


def test_pruning_equals_refitting_every_model():
    sample = measured(lambda a, b, c: np.sin(7 * a) * b, rows=120, noise=0.4)
    grown = forward(sample, 2, 12)
    path = [grown]
    while len(path[-1]) > 1:
        fewer = [[item for item in path[-1] if item != out] for out in path[-1]]
        path.append(min(fewer, key=lambda terms: squared_error(terms, sample)))
    best = min(path, key=lambda t: squared_error(t, sample) / (120 - 1 - 2.5 * len(t)) ** 2)
    assert backward(sample, grown, 3) == best and len(best) < len(grown)


def test_mars_finds_a_hinge_and_states_it_in_the_variables_units():
    sample = measured(lambda a, b, c: 1 + 5 * np.maximum(a - 0.6, 0), noise=0.01)
    (_, intercept), (text, slope), *rest = fit("mars", sample).findings[0].rows
    assert text.startswith("max(0, a - ") and float(text[11:-1]) == pytest.approx(0.6, abs=0.01)
    assert_allclose([intercept, slope], [1, 5], rtol=0.03)
    assert all(abs(coefficient) < 0.05 for _, coefficient in rest)


def test_mars_needs_degree_two_for_an_interaction():
    sample = measured(lambda a, b, c: 20 * np.maximum(a - 0.5, 0) * np.maximum(0.5 - b, 0), noise=0)
    found = [fit("mars", sample, degree=degree).predict(sample.columns) for degree in (1, 2)]
    additive, product = np.std(found - sample.response, axis=1)
    assert product < 0.05 and additive > 0.4


def test_exact_loess_is_weighted_least_squares():
    sample = SAMPLE.take(np.arange(100)).select([0, 1])
    spreads = np.sort(sample.values, axis=0)[10:-10].std(axis=0, ddof=1)
    found = fit("loess", sample, span=0.4, exact=True).predictor.linear(
        FRESH.columns[:2, :10].copy()
    )
    for target, height in zip(FRESH.values[:10, :2], found, strict=True):
        offsets = (sample.values - target) / spreads
        distances = np.linalg.norm(offsets, axis=1)
        weights = np.maximum(1 - (distances / np.sort(distances)[39]) ** 3, 0) ** 3
        plane = sm.WLS(sample.response, sm.add_constant(offsets), weights).fit()
        assert height == pytest.approx(plane.params[0], abs=1e-7)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_lattice_is_close_to_the_exact_surface(size):
    sample = virtual_sample(background=True).select(list(range(size)))
    quick, exact = (fit("loess", sample, exact=e).predict(sample.columns) for e in (False, True))
    assert np.abs(quick - exact).mean() < 0.01


@given(st.integers(1, 4), st.integers(0, 1000))
def test_interpolation_equals_scipys(size, seed):
    rng = np.random.default_rng(seed)
    axes, heights = np.sort(rng.random((size, 4))), rng.random((4,) * size)
    columns = as_columns(rng.random((30, size)))
    inside = np.clip(columns, axes[:, :1], axes[:, -1:]).T
    found = Lattice(np.arange(size), axes, heights.ravel()).linear(columns)
    assert_allclose(found, RegularGridInterpolator(tuple(axes), heights)(inside), atol=1e-12)


def test_loess_chooses_the_variables_that_matter():
    member = fit("loess", SAMPLE.select([2, 1, 0]), most_variables=2)
    assert [row[0] for row in member.findings[0].rows] == ["heat", "rain"]


def test_exact_loess_is_saved_and_scores_rows_alone(tmp_path):
    model = model_of([sdm.algorithm("loess", exact=True)], FRESH)
    sdm.save_model(model, tmp_path / "m.sdmz")
    loaded = sdm.load_model(tmp_path / "m.sdmz")
    alone = [loaded.scores(FRESH.columns[:, [row]])[0] for row in range(9)]
    assert_array_equal(alone, model.scores(FRESH.columns)[:9])


def test_lda_equals_scikit_learns():
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(SAMPLE.values, SAMPLE.response)
    found = fit("lda", SAMPLE, expansion="linear", unbiased=False).predictor.predict(FRESH.columns)
    assert_allclose(found, theirs.predict_proba(FRESH.values)[:, 1], atol=1e-6)
    single = fit("mda", SAMPLE, expansion="linear", subclasses=1).predictor.predict(FRESH.columns)
    assert_allclose(single, found, atol=1e-6)


def test_mda_recovers_a_known_mixture():
    rng, covariance = np.random.default_rng(0), [[1, 0.4], [0.4, 1]]
    centres = np.array([[0, 0], [7, 1], [3, -1], [10, 0]])
    source = rng.integers(0, 4, 40_000)
    values = centres[source] + rng.multivariate_normal([0, 0], covariance, 40_000)
    sample = Sample.of("ab", values, source < 2)
    member = fit("mda", sample, expansion="linear", subclasses=2)
    densities = np.array([multivariate_normal(at, covariance).pdf(values) for at in centres])
    assert_allclose(
        member.predict(sample.columns), densities[:2].sum(0) / densities.sum(0), atol=0.08
    )
    found = sorted(row[2:] for row in member.findings[0].rows)
    assert_allclose(found, centres[[0, 2, 1, 3]], atol=norm.ppf(0.9999) / 10_000**0.5)


@pytest.mark.parametrize(
    ("name", "settings", "damage"),
    [
        ("loess", {}, {"heights": np.zeros(5)}),
        ("loess", {}, {"variables": np.array([0, 1, 3])}),
        ("loess", {}, {"axes": np.zeros((3, 17))}),
        ("loess", {"exact": True}, {"weights": np.ones(3)}),
        ("loess", {"exact": True}, {"sites": np.zeros((2, 500))}),
        ("mda", {}, {"absence": ()}),
    ],
)
def test_damaged_predictors_are_refused(name, settings, damage):
    with pytest.raises(sdm.InputError, match="inconsistent"):
        replace(fit(name, FRESH, **settings).predictor, **damage).check(3)


@pytest.mark.parametrize("name", ["gam", "mars", "lda", "mda"])
def test_classes_alone_give_their_own_prevalence(name):
    soil = np.repeat([1, 2, 3], 100)
    present = np.arange(300) % 100 < 25 * soil
    sample = Sample.of([Variable("soil", True)], soil[:, None], present)
    assert_allclose(fit(name, sample).predict(sample.columns), soil / 4, atol=0.03)


@pytest.mark.parametrize("seed", [0, 1, 24])
def test_fixed_df_settle_where_the_classes_separate(seed):
    """Undamped, the smoothing and the working weights of these fits swing for ever."""
    x = np.random.default_rng(seed).standard_t(5, (400, 1))
    sample = Sample.of(["a"], x, x[:, 0] > 0.5)
    member = fit("gam", sample, smoothness="fixed", degrees_of_freedom=2)
    assert not member.notes
    assert np.mean((member.predict(sample.columns) > 0.5) == sample.present) > 0.97
