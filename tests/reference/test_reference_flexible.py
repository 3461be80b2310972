"""Splines, local regression and discriminant analysis against R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from support import member_of

from sdm_engine import algorithm
from sdm_engine.data.sample import as_columns

# By the column of R's predictions: our algorithm and its settings.
CALLS = {
    "gam_mgcv": ("gam", {}),
    "gam_df3": ("gam", {"smoothness": "fixed"}),
    "glm_ns3": ("gam", {"smoothness": "unpenalised"}),
    "mars": ("mars", {}),
    "lda": ("lda", {"expansion": "linear"}),
    "fda_linear": ("lda", {"expansion": "linear", "unbiased": False}),
    "fda_mars": ("lda", {"expansion": "mars", "unbiased": False}),
    "mda": ("mda", {"expansion": "linear", "standardise": False}),
    "loess": ("loess", {"span": 0.5, "exact": True}),
}


def case(reference, column):
    name, settings = CALLS[column]
    variables = ("bio11", "bio12") if name == "loess" else reference.GULO_4
    return algorithm(name, **settings), reference.sample("gulo", variables)


@pytest.mark.parametrize(
    ("column", "tolerance"),
    [("glm_ns3", 1e-5), ("lda", 1e-6), ("fda_linear", 1e-6), ("loess", 1e-6)],
)
def test_exact_methods_predict_both_periods_as_r_does(reference, column, tolerance):
    method, sample = case(reference, column)
    future = reference.table("gulo")[[f"{name}_future" for name in sample.names]].to_numpy()
    predictor = member_of(method, sample).predictor
    score = predictor.linear if column == "loess" else predictor.predict
    expected = reference.table("algorithm_predictions").sort_values(["period", "id"])[column]
    found = score(as_columns(np.vstack([sample.values, future])))
    assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("column", "least"),
    [("gam_mgcv", 0.97), ("gam_df3", 0.98), ("mars", 0.95), ("fda_mars", 0.93), ("mda", 0.95)],
)
def test_loose_methods_correlate_with_r(reference, column, least):
    method, sample = case(reference, column)
    expected = reference.table("algorithm_predictions").query("period == 'current'")[column]
    assert np.corrcoef(member_of(method, sample).predict(sample.columns), expected)[0, 1] > least


@pytest.mark.parametrize("column", CALLS)
def test_cross_validated_auc_is_rs(reference, column):
    (method, sample), folds = case(reference, column), reference.table("gulo")["fold"].to_numpy()
    held_out = np.empty(len(sample))
    for fold in range(1, 6):
        member = member_of(method, sample.take(folds != fold))
        held_out[folds == fold] = member.predict(sample.take(folds == fold).columns)
    theirs = reference.json("algorithms")[column]["auc_cv_pooled"]
    assert roc_auc_score(sample.response, held_out) == pytest.approx(theirs, abs=0.03)


def test_three_degrees_of_freedom_leave_the_deviance_of_rs_gam(reference):
    method = algorithm("gam", smoothness="fixed", splines=20, ridge=1e-6)
    sample = reference.sample("gulo", reference.GULO_4)
    found = member_of(method, sample).predictor.predict(sample.columns)
    deviance = -2 * np.log(np.where(sample.present, found, 1 - found)).sum()
    assert deviance == pytest.approx(reference.json("algorithms")["gam_df3"]["deviance"], rel=0.001)
