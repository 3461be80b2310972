import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import member_of

from sdm_engine import algorithm
from sdm_engine.algorithms.learning.maxent_features import features, means_and_penalties
from sdm_engine.data.sample import Sample, Variable, as_columns
from sdm_engine.predictors.basis import Basis


def test_bioclim_and_domain_match_dismo_and_carpenter(reference):
    sample = reference.sample("bradypus", reference.ALL_8, background=True)
    columns, expected = (
        reference.bradypus_columns(reference.ALL_8),
        reference.table("profile_scores"),
    )
    bioclim, domain = (
        member_of(algorithm(name), sample).predictor for name in ("bioclim", "domain")
    )
    assert_allclose(bioclim.predict(columns), expected["bioclim"], rtol=0, atol=1e-8)
    assert_allclose(domain.linear(columns), expected["domain_carpenter"], rtol=0, atol=1e-8)


def test_linear_glm_predicts_as_r_does(reference):
    sample, table = reference.sample("gulo", reference.GULO_4), reference.table("gulo")
    member = member_of(algorithm("glm", degree=1, ridge=0), sample)
    future = table[[f"{name}_future" for name in reference.GULO_4]].to_numpy()
    found = member.predict(as_columns(np.vstack([sample.values, future])), clamp=False)
    expected = reference.table("algorithm_predictions").sort_values(["period", "id"])["glm"]
    assert_allclose(found, expected, rtol=0, atol=1e-5)


def coefficients_of(sample, steps):
    """The intercept, and the change in the link for each step away from zero."""
    predictor = member_of(algorithm("glm", degree=1, ridge=0), sample).predictor
    link = predictor.linear(as_columns(np.array(steps, float)))
    return [link[0], *(link[1:] - link[0])]


@pytest.mark.parametrize(
    ("case", "table", "variables"),
    [
        ("linear", "gulo", ["bio3", "bio4", "bio7", "bio11", "bio12"]),
        ("weighted_bradypus", "bradypus", ["bio1", "bio7", "bio12"]),
    ],
)
def test_glm_coefficients_match_r(reference, case, table, variables):
    sample = reference.sample(table, variables, background=table == "bradypus")
    found = coefficients_of(sample, np.eye(len(variables) + 1)[:, 1:])
    expected = [term["estimate"] for term in reference.json("glm")[case]["coefficients"]]
    assert_allclose(found, expected, rtol=1e-5)


def test_glm_with_classes_matches_r(reference):
    table = reference.table("bradypus")
    table["biome3"] = table["biome"].where(table["biome"] < 3, 99)
    variables = ["bio7", "bio12", Variable("biome3", True)]
    sample = Sample.of(variables, table[["bio7", "bio12", "biome3"]], table["pa"])
    found = coefficients_of(sample, [[0, 0, 1], [1, 0, 1], [0, 1, 1], [0, 0, 2], [0, 0, 99]])
    terms = reference.json("glm")["categorical_bradypus"]["coefficients"]
    assert_allclose(found, [term["estimate"] for term in terms], rtol=1e-5)


@pytest.mark.parametrize(("name", "column"), [("gam", "gam_mgcv"), ("brt", "gbm"), ("rf", "rf")])
def test_flexible_methods_agree_with_r(reference, name, column):
    sample, folds = reference.sample("gulo", reference.GULO_4), reference.table("gulo")["fold"]
    expected = reference.table("algorithm_predictions").query("period == 'current'")[column]
    found = member_of(algorithm(name), sample).predict(sample.columns)
    assert np.corrcoef(found, expected)[0, 1] > 0.97
    held_out = np.empty(len(sample))
    for fold in range(1, 6):
        test = (folds == fold).to_numpy()
        member = member_of(algorithm(name), sample.take(~test))
        held_out[test] = member.predict(sample.take(test).columns)
    theirs = reference.json("algorithms")[column]["auc_cv_pooled"]
    assert roc_auc_score(sample.response, held_out) == pytest.approx(theirs, abs=0.03)


@pytest.mark.parametrize("classes", ["l", "lq"])
def test_maxent_matches_converged_maxnet(reference, classes):
    sample = reference.sample("bradypus", reference.SEVEN, background=True)
    found = member_of(algorithm("maxent", features=classes), sample).predict(sample.columns)
    expected = reference.table("maxnet_predictions")[f"{classes}_tight"][: len(sample)]
    assert_allclose(found, expected, rtol=0, atol=0.005)


def test_maxent_with_classes_matches_the_converged_program(reference):
    sample = reference.sample("bradypus", (*reference.ALL_8, "biome"), background=True)
    found = member_of(algorithm("maxent", features="lq"), sample).predict(sample.columns)
    expected = reference.table("maxent_predictions")["lq_cloglog"][: len(sample)]
    assert_allclose(found, expected, rtol=0, atol=0.001)
    # Its training AUC is against the background and the presences that match none of it.
    known = {row.tobytes() for row in sample.values[~sample.present]}
    others = found[~sample.present | [row.tobytes() not in known for row in sample.values]]
    gaps, results = found[sample.present, None] - others, reference.json("maxent_results")["lq"]
    assert len(others) == results["n Background points"]
    assert np.mean(np.sign(gaps) + 1) / 2 == pytest.approx(results["Training AUC"], abs=2e-4)


def test_maxent_penalties_are_maxnets(reference):
    sample = reference.sample("bradypus", reference.SEVEN, background=True)
    terms, letters = features(sample, "lq", 50)
    presences = sample.take(sample.present).columns
    penalties = means_and_penalties(Basis.of(terms), letters, presences)[1]
    ranges = np.r_[np.ptp(sample.values, axis=0), np.ptp(sample.values**2, axis=0)]
    expected = list(reference.json("maxnet")["lq"]["penalty"].values())
    assert_allclose(penalties * ranges, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "table", "column"),
    [
        ({}, "maxnet_predictions", "default"),
        ({"regularisation": 2}, "maxnet_predictions", "default_rm2"),
        ({}, "maxent_predictions", "default_cloglog"),
        ({"output_format": "logistic"}, "maxent_predictions", "default_logistic"),
        ({"features": "lqpht"}, "maxent_predictions", "all_features_cloglog"),
    ],
)
def test_maxent_with_hinges_agrees_with_the_originals(reference, settings, table, column):
    sample = reference.sample("bradypus", (*reference.ALL_8, "biome"), background=True)
    found = member_of(algorithm("maxent", **settings), sample).predict(sample.columns)
    expected = reference.table(table)[column][: len(sample)]
    assert np.corrcoef(found, expected)[0, 1] > 0.98
    assert np.abs(found - expected).mean() < 0.03
