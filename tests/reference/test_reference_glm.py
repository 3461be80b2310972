"""The GLM, its selection and typed equations against R's glm, step, glm.nb and polr."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import member_of

from sdm_engine import algorithm
from sdm_engine.data.sample import Sample, as_columns
from sdm_engine.numerics.links import logistic
from sdm_engine.tools.equation import equation

GULO = ("bio3", "bio4", "bio7", "bio11", "bio12")
SKYLARK = ["temp", "precip", "cover_agri", "sdiv_hab"]
MEASURES = {
    "loglik": "Log likelihood",
    "deviance": "Deviance",
    "null_deviance": "Null deviance",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "dispersion_pearson": "Dispersion",
}
Z = 1.959964


def plain_fit(sample, **settings):
    member = member_of(algorithm("glm", ridge=0, **settings), sample)
    return member, {finding.title: finding.rows for finding in member.findings}


def assert_as_in_r(tables, expected, rtol=1e-5):
    found = np.array([row[1:] for row in tables["Coefficients"]])
    for column, key in enumerate(("estimate", "se", "statistic")):
        assert_allclose(found[:, column], [t[key] for t in expected["coefficients"]], rtol=rtol)
    assert_allclose(found[:, 3], [t["p"] for t in expected["coefficients"]], rtol=0, atol=rtol)
    for key in MEASURES.keys() & expected.keys():
        assert dict(tables["Fit"])[MEASURES[key]] == pytest.approx(expected[key], abs=1e-6, rel=0)


def skylark(reference, response, kind):
    table = reference.table("skylark")
    return Sample.of(SKYLARK, table[SKYLARK], table[response], response_type=kind)


@pytest.mark.parametrize("case", ["linear", "quadratic", "weighted_bradypus"])
def test_rs_formula_gives_rs_table(reference, case):
    expected, weighted = reference.json("glm")[case], case.startswith("weighted")
    data = ("bradypus", reference.ALL_8, True) if weighted else ("gulo", GULO)
    member, tables = plain_fit(reference.sample(*data), terms=expected["formula"].split("~")[1])
    assert_as_in_r(tables, expected)
    assert ("AIC" in dict(tables["Fit"])) != weighted and not member.notes


def test_a_factor_matches_r(reference):
    sample = reference.sample("bradypus", ["bio7", "bio12", "biome"])
    terms = "bio7 + bio12 + factor(ifelse(biome == 1, 1, ifelse(biome == 2, 2, 99)))"
    assert_as_in_r(plain_fit(sample, terms=terms)[1], reference.json("glm")["categorical_bradypus"])


def test_separation_by_biome_is_found(reference):
    member, _ = plain_fit(reference.sample("bradypus", ["bio7", "bio12", "biome"]), degree=1)
    assert "predicted perfectly by biome, so" in member.notes[0]


def both_periods(reference, variables):
    table = reference.table("gulo")
    future = table[[f"{name}_future" for name in variables]]
    return as_columns(np.vstack([table[list(variables)], future]))


def test_links_and_their_standard_errors_match_r(reference):
    terms = "bio3 + bio7 + bio11 + bio11^2 + bio12"
    predictor = plain_fit(reference.sample("gulo", GULO), terms=terms)[0].predictor
    columns = both_periods(reference, GULO)
    expected = reference.table("glm_predictions").sort_values(["period", "id"])
    link, error = predictor.linear(columns), predictor.standard_errors(columns)
    found = {
        "link": link,
        "se_link": error,
        "p": predictor.predict(columns),
        "lower95": logistic(link - Z * error),
        "upper95": logistic(link + Z * error),
    }
    for name, values in found.items():
        assert_allclose(values, expected[name], rtol=0, atol=1e-6, err_msg=name)


def test_aucs_match_r(reference):
    sample, folds = reference.sample("gulo", reference.GULO_4), reference.table("gulo")["fold"]
    expected, held_out = reference.json("algorithms")["glm"], np.empty(len(sample))
    for fold, auc in enumerate(expected["auc_cv_folds"], 1):
        test = (folds == fold).to_numpy()
        member = plain_fit(sample.take(~test), degree=1)[0]
        held_out[test] = member.predict(sample.take(test).columns, clamp=False)
        assert roc_auc_score(sample.present[test], held_out[test]) == pytest.approx(auc, abs=1e-9)
    fitted = plain_fit(sample, degree=1)[0].predict(sample.columns)
    for key, scores in (("auc_training", fitted), ("auc_cv_pooled", held_out)):
        assert roc_auc_score(sample.present, scores) == pytest.approx(expected[key], abs=1e-9)


@pytest.mark.parametrize("index", range(12))
def test_stepwise_takes_rs_path(reference, index):
    case = reference.json("glm")["stepwise"][index]
    _, tables = plain_fit(
        reference.sample("gulo", GULO),
        degree=1 if case["scope"] == "linear" else 2,
        selection=case["criterion"].lower(),
        direction=case["direction"],
        hierarchy=False,
    )

    def ours(name):
        return name.replace("I(", "").strip("()")

    moves, values, _ = zip(*tables["Stepwise selection"], strict=True)
    assert [move.replace(" ", "") for move in moves[1:]] == [ours(move) for move in case["path"]]
    assert_allclose(values, case["criterion_path"], rtol=0, atol=1e-6)
    expected = {ours(name): value for name, value in case["coefficients"].items()}
    assert dict(row[:2] for row in tables["Coefficients"]) == pytest.approx(expected, 1e-5, 0)


def test_the_treefrog_equation(reference):
    rows = reference.json("glm")["treefrog"]
    columns = as_columns(np.array([[row["C"], row["P"]] for row in rows]))
    model = equation("p = 1/(1 + exp(10.48 − 2.204·log10(C) − 2.037 * P))")
    found = model.members[0].predictor.predict(columns)
    assert_allclose(found, [row["p"] for row in rows], rtol=0, atol=1e-10)


def test_poisson_and_quasipoisson_match_r(reference):
    sample, expected = skylark(reference, "count", "count"), reference.json("glm")["poisson"]
    member, tables = plain_fit(sample, degree=1, counts="poisson")
    assert_as_in_r(tables, expected)
    assert "overdispersed (dispersion 8.43)" in member.notes[0]
    mean, error = member.predictor.predict(sample.columns), member.predictor.standard_errors
    for name, side in (("mean", 0), ("lower", -1), ("upper", 1)):
        limit = mean * np.exp(side * Z * error(sample.columns))
        assert_allclose(limit, reference.table("skylark_predictions")[f"poisson_{name}"], rtol=1e-6)
    tables = plain_fit(sample, degree=1, counts="quasipoisson")[1]
    assert_allclose([row[2] for row in tables["Coefficients"]], expected["quasipoisson_se"], 1e-5)
    assert "AIC" not in dict(tables["Fit"])


def test_overdispersed_counts_get_rs_negative_binomial_by_default(reference):
    expected = reference.json("glm")["negative_binomial"]
    tables = plain_fit(skylark(reference, "count", "count"), degree=1)[1]
    assert_as_in_r(tables, expected, rtol=1e-4)
    assert dict(tables["Fit"])["Theta"] == pytest.approx(expected["theta"], rel=1e-4)


def test_ordered_classes_match_polr(reference):
    sample, expected = skylark(reference, "class", "ordinal"), reference.json("glm")["ordinal"]
    values = sample.values
    sample = replace(sample, values=(values - values.mean(axis=0)) / values.std(axis=0, ddof=1))
    member, tables = plain_fit(sample, degree=1)
    found = {row[0].removeprefix("Cutpoint "): row[1:3] for row in tables["Coefficients"]}
    for term in expected["coefficients"]:
        assert found[term["term"]][0] == pytest.approx(term["estimate"], abs=1e-4)
        assert found[term["term"]][1] == pytest.approx(term["se"], abs=1e-3)
    assert dict(tables["Fit"])["AIC"] == pytest.approx(expected["aic"], abs=1e-6)
    chances = reference.table("skylark_predictions").filter(like="ordinal_p").to_numpy()
    assert_allclose(member.predictor.class_probabilities(sample.columns).T, chances, 0, 1e-4)
    assert_allclose(member.predict(sample.columns), chances @ np.arange(4), 0, 1e-4)
