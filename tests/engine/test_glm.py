"""The GLM's terms, families, separation, selection and penalties."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import linprog
from sklearn.linear_model import Lasso
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import as_frame, member_of, model_of, true_probability, virtual_sample

import sdm_engine as sdm
from sdm_engine.algorithms.regression.estimation import regress
from sdm_engine.data.sample import Sample, Variable, as_columns
from sdm_engine.tools.equation import equation

SAMPLE = virtual_sample(classes=True)
HEAT, RAIN, NOISE, SOIL = SAMPLE.values.T
FRESH = virtual_sample(seed=1, classes=True)


def fitted(sample=SAMPLE, **settings):
    member = member_of(sdm.algorithm("glm", **{"ridge": 0, **settings}), sample)
    return member, {finding.title: finding.rows for finding in member.findings}


def numbers(tables, column):
    return [row[column] for row in tables["Coefficients"]]


def quantity(kind, response):
    return replace(SAMPLE, response=np.asarray(response, float), response_type=kind)


def design(*columns):
    return np.column_stack([np.ones(len(SAMPLE)), *columns])


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("HEAT + heat^2, log10(rain)", [HEAT, HEAT**2, np.log10(RAIN)]),
        ("heat * rain", [HEAT, RAIN, HEAT * RAIN]),
        ("I(heat^2) + heat:rain + rain", [HEAT**2, HEAT * RAIN, RAIN]),
        ("I(heat / rain) + (noise > 0.5) + (soil == 3)", [HEAT / RAIN, NOISE > 0.5, SOIL == 3]),
        ("log(rain) + log(rain)^2 + noise^0.5", [np.log(RAIN), np.log(RAIN) ** 2, NOISE**0.5]),
        ("rain:soil", [RAIN * (k == SOIL) for k in (1, 2, 3, 4)]),
        ("rain * soil", [RAIN, *(x * (k == SOIL) for x in (1, RAIN) for k in (2, 3, 4))]),
        ("factor(floor(noise * 3))", [np.floor(NOISE * 3) == k for k in (1, 2)]),
    ],
)
def test_terms_give_statsmodels_fit_and_an_equation_that_can_be_typed_back(terms, columns):
    member, tables = fitted(terms=terms)
    expected = sm.Logit(SAMPLE.response, design(*columns)).fit(disp=0, tol=1e-12)
    assert_allclose(numbers(tables, 1), expected.params, rtol=1e-6)
    assert_allclose(numbers(tables, 2), expected.bse, rtol=1e-6)
    assert dict(tables["Fit"])["BIC"] == pytest.approx(expected.bic)
    errors = expected.get_prediction(which="linear").se
    assert_allclose(member.predictor.standard_errors(SAMPLE.columns), errors, rtol=1e-6)
    link, text = tables["Equation"][0]
    typed = sdm.predict(equation(text, link=link), as_frame(SAMPLE))["suitability"]
    assert_allclose([typed, member.predict(SAMPLE.columns)], [expected.predict()] * 2, atol=1e-6)


def test_names_with_spaces_and_classes_as_text():
    variables = Variable("Mean heat"), Variable("soil", True, ("?", "clay", "loam", "peat", "sand"))
    sample = replace(SAMPLE.select([0, 3]), variables=variables)
    tables = fitted(sample, terms="\"mean heat\" + (soil == 'peat')")[1]
    assert numbers(tables, 0) == ["Intercept", '"Mean heat"', "(soil == 'peat')"]
    assert numbers(tables, 1) == numbers(fitted(terms="heat + (soil == 3)")[1], 1)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("heat - rain", "wrap it"),
        ("(heat + rain)^2", "wrap it"),
        ("heat + 1", "no variable"),
        ("heat + wind", "'wind' at character 8 .* use one of heat, rain"),
        ("log(heat - 10)", "undefined or too large in"),
        ("log(soil)", "holds classes"),
        ("heat^9", "above 8"),
        ("*".join(["heat"] * 12), "more than 500 terms"),
        ("factor(heat):factor(rain)", "more than 2,000 coefficients"),
    ],
)
def test_bad_terms_are_explained(terms, message):
    with pytest.raises(sdm.SdmError, match=message):
        fitted(terms=terms)


def test_a_term_that_repeats_others_is_left_out():
    member, tables = fitted(terms="heat + rain + I(heat - rain) + I(0 * noise)")
    assert "left out (heat - rain), (0 * noise)" in member.notes[0]
    assert_allclose(numbers(tables, 1), numbers(fitted(terms="heat + rain")[1], 1))


def test_derived_terms_are_saved_and_give_no_score_where_undefined(tmp_path):
    model = model_of([sdm.algorithm("glm", terms="heat + log(rain)")], SAMPLE)
    sdm.save_model(model, tmp_path / "m.sdmz")
    loaded, dry = sdm.load_model(tmp_path / "m.sdmz"), as_columns(np.array([[15, 0.5, 0, 1]]))
    assert_array_equal(
        loaded.scores(FRESH.columns[[0, 2, 1, 3]]), model.scores(FRESH.columns[[0, 2, 1, 3]])
    )
    assert np.isfinite(loaded.scores(dry)) and np.isnan(loaded.scores(dry, clamp=False))
    with pytest.raises(sdm.InputError, match="covariance"):
        replace(loaded.members[0].predictor, covariance=np.eye(9)).check(4)


def test_a_measurement_gives_least_squares():
    response = np.random.default_rng(0).normal(HEAT + RAIN / 100, 30) * 1e-8
    tables = fitted(quantity("continuous", response), terms="heat + rain")[1]
    expected = sm.OLS(response, design(HEAT, RAIN)).fit()
    for column, values in ((1, expected.params), (2, expected.bse), (4, expected.pvalues)):
        assert_allclose(numbers(tables, column), values, rtol=1e-7)
    assert dict(tables["Fit"])["AIC"] == pytest.approx(expected.aic + 2)  # R counts the variance


def test_counts_are_negative_binomial_only_when_overdispersed():
    rng, mean = np.random.default_rng(1), np.exp(HEAT / 10)
    member, tables = fitted(quantity("count", rng.poisson(mean)), terms="heat")
    assert dict(tables["Fit"])["Family"] == "poisson" and not member.notes
    counts = rng.negative_binomial(2, 2 / (2 + mean))
    member, tables = fitted(quantity("count", counts), terms="heat")
    expected = sm.NegativeBinomial(counts, design(HEAT)).fit(disp=0, method="newton")
    assert_allclose([*numbers(tables, 1), 1 / dict(tables["Fit"])["Theta"]], expected.params, 1e-4)
    assert "negative binomial" in member.notes[0]


def test_ordered_classes_agree_with_statsmodels():
    ranks = np.digitize(np.random.default_rng(0).logistic(HEAT / 4), [2, 4])
    member, tables = fitted(quantity("ordinal", np.array([1, 2, 5])[ranks]), terms="heat")
    model = OrderedModel(ranks, HEAT[:, None], distr="logit")
    expected = model.fit(method="newton", disp=0)
    cuts = model.transform_threshold_params(expected.params)[1:-1]
    assert_allclose(numbers(tables, 1), [*cuts, expected.params[0]], rtol=1e-5)
    assert numbers(tables, 2)[2] == pytest.approx(expected.bse[0], rel=1e-3)
    chances = expected.predict()
    assert_allclose(member.predictor.class_probabilities(SAMPLE.columns).T, chances, atol=1e-5)
    assert_allclose(member.predict(SAMPLE.columns), chances @ [1, 2, 5], atol=1e-4)


@given(st.integers(0, 10_000))
def test_separation_is_found_exactly_when_a_linear_programme_finds_it(seed):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([rng.normal(size=(16, 2)), np.arange(16) % 5 == 0])
    response = np.r_[0, 1, rng.logistic(2 * matrix[2:, 0]) > 0]
    signed = np.column_stack([np.ones(16), matrix]) * (2 * response - 1)[:, None]
    margin = -linprog(-signed.sum(axis=0), -signed, np.zeros(16), bounds=(-1, 1)).fun
    assert regress(matrix, response.astype(float)).separated == (margin > 1e-7)


@pytest.mark.parametrize("ridge", [0, 0.05])
@pytest.mark.parametrize("kind", ["presence", "count", "ordinal"])
def test_separation_is_named_and_kept_finite(kind, ridge):
    top = 1 if kind == "presence" else 3
    response = np.random.default_rng(0).binomial(top, 0.5, len(SAMPLE)) * (SOIL != 2)
    member, tables = fitted(quantity(kind, response), degree=1, ridge=ridge)
    assert "predicted perfectly by soil, so only a ridge penalty of 0.05" in member.notes[0]
    assert np.abs(numbers(tables, 1)).max() < 10
    assert member.predict(SAMPLE.columns)[SOIL == 2].max() < 0.01


def test_separation_is_found_beside_huge_counts():
    counts = np.random.default_rng(0).poisson(np.exp(14 * NOISE)) * (SOIL != 2)
    member = fitted(quantity("count", counts), terms="heat + soil", ridge=0.05)[0]
    assert "predicted perfectly by soil" in member.notes[-1]


def test_one_wild_count_still_gives_the_maximum():
    counts = np.r_[5000, 3, 1, 2, 9, 1, np.zeros(114)]
    matrix = stats.zscore(np.column_stack([HEAT, RAIN, NOISE, HEAT**2, RAIN**2, NOISE**2])[:120])
    fit = regress(matrix, counts, "poisson", ridge=0.05)
    residuals = counts - fit.expected(matrix)
    assert fit.converged
    assert_allclose(residuals @ matrix, 0.05 * fit.slopes, atol=1e-6)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("selection", ["aic", "bic", "f", "chi2", "cross"])
def test_selection_finds_the_true_terms_and_warns(selection, direction):
    member, tables = fitted(selection=selection, direction=direction)
    kept = set(numbers(tables, 0))
    assert kept >= {"heat", "heat^2", "rain"} and "too small" in member.notes[0]
    assert selection != "bic" or len(kept) == 4


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_selection_keeps_the_hierarchy_unless_told_not_to(direction):
    centred = HEAT - HEAT.mean()
    sample = Sample.of(
        ["x"], centred[:, None], np.random.default_rng(0).logistic(2 - centred**2 / 8) > 0
    )
    for hierarchy, expected in ((True, ["x", "x^2"]), (False, ["x^2"])):
        tables = fitted(sample, selection="bic", direction=direction, hierarchy=hierarchy)[1]
        assert numbers(tables, 0)[1:] == expected


def test_the_tests_of_selection_give_the_textbook_p_values():
    response = np.random.default_rng(0).normal(HEAT, 25)
    path = fitted(quantity("continuous", response), terms="heat", selection="f")[1]
    expected = sm.OLS(response, design(HEAT)).fit().f_pvalue
    assert path["Stepwise selection"][1][1] == pytest.approx(expected, rel=1e-6)
    ratio = sm.Logit(SAMPLE.response, design(RAIN)).fit(disp=0).llr
    path = fitted(terms="rain", selection="chi2")[1]["Stepwise selection"]
    assert path[1][1] == pytest.approx(stats.chi2.sf(ratio, 1), rel=1e-5, abs=0)


def test_selection_may_keep_nothing():
    member = fitted(terms="noise", selection="bic")[0]
    assert_allclose(member.predict(FRESH.columns), SAMPLE.response.mean(), rtol=1e-6)


def test_background_is_never_judged_by_aic():
    sample = virtual_sample(background=True)
    with pytest.raises(sdm.FitError, match="not valid with background"):
        fitted(sample, selection="aic")
    tables = fitted(sample, selection="cross")[1]
    assert "AIC" not in dict(tables["Fit"]) and {"heat^2", "rain"} <= set(numbers(tables, 0))


def test_the_lasso_is_scikit_learns():
    response = np.random.default_rng(0).normal(HEAT + RAIN / 100, 5)
    member, tables = fitted(quantity("continuous", response), terms="heat, rain, noise", lasso=40)
    values = SAMPLE.values[:, :3]
    expected = Lasso(40 * response.std() / len(values), tol=1e-12).fit(
        stats.zscore(values), response
    )
    assert_allclose(numbers(tables, 1)[1:], expected.coef_ / values.std(axis=0), rtol=1e-6)
    assert numbers(tables, 1)[3] == 0 and np.isnan(numbers(tables, 2)).all()
    assert np.isnan(member.predictor.standard_errors(SAMPLE.columns)).all()


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_a_chosen_penalty_beats_a_weak_one_among_many_useless_variables(kind):
    def padded(sample, rows):
        extra = np.random.default_rng(rows).normal(size=(rows, 15))
        values = np.hstack([sample.values[:rows, :3], extra])
        return Sample.of([f"v{i}" for i in range(18)], values, sample.response[:rows])

    train, test = padded(SAMPLE, 120), padded(FRESH, 500)
    (chosen, tables), (weak, _) = fitted(train, choose_penalty=kind), fitted(train, ridge=0.05)
    truth = true_probability(test.values)
    errors = [np.mean((member.predict(test.columns) - truth) ** 2) for member in (chosen, weak)]
    assert errors[0] < errors[1]
    best = min(tables[f"Choice of the {kind} penalty"], key=lambda row: row[1])
    assert dict(tables["Fit"])[f"{kind.capitalize()} penalty"] == best[0]


@pytest.mark.parametrize("kind", ["count", "ordinal", "continuous"])
@pytest.mark.parametrize(
    "settings", [{"selection": "cross"}, {"selection": "aic"}, {"choose_penalty": "lasso"}]
)
def test_every_response_can_be_selected_or_penalised(kind, settings):
    expected = 1 + 3 / (1 + np.exp((1000 - RAIN) / 200))
    response = np.random.default_rng(0).binomial(5, expected / 5)
    member = fitted(quantity(kind, response), degree=1, inner_folds=2, **settings)[0]
    assert np.corrcoef(member.predict(SAMPLE.columns), expected)[0, 1] > 0.9
