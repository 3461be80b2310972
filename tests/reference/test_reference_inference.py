"""Candidate models and confidence limits against R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import model_of

from sdm_engine import algorithm
from sdm_engine.algorithms.regression.candidates import Candidates
from sdm_engine.data.sample import Sample
from sdm_engine.tools.candidates import candidate_weights
from sdm_engine.tools.confidence import confidence_at


@pytest.fixture(scope="module")
def periods(reference):
    """Both climates in one table, and R's predictions for it."""
    table = reference.table("gulo")
    both = table.iloc[np.tile(np.arange(len(table)), 2)][list(reference.GULO_4)]
    for name in both:
        both[name] = np.r_[table[name], table[f"{name}_future"]]
    expected = reference.table("glm_predictions").sort_values(["period", "id"])
    return both.reset_index(drop=True), expected


def test_all_subsets_have_rs_weights_and_average(reference, periods):
    model = model_of([Candidates(criterion="aic")], reference.sample("gulo", reference.GULO_4))
    models, variables = candidate_weights(model)
    expected = reference.table("glm_subsets")
    expected.index = expected["terms"].str.replace(" ", "")
    expected = expected.loc[[terms.replace(" ", "") for terms in models["terms"]]]
    assert len(expected) == 16
    pairs = {"parameters": "k", "log_likelihood": "loglik"}
    for name in ("aic", "aicc", "bic"):
        pairs |= {name: name, f"{name}_weight": f"weight_{name}"}
    for ours, theirs in pairs.items():
        assert_allclose(models[ours], expected[theirs], rtol=0, atol=1e-6, err_msg=ours)
    summed = dict(zip(variables["variable"], variables["aic_weight"], strict=True))
    assert summed == pytest.approx(reference.json("glm")["summed_aic_weights"], abs=1e-6)
    found = confidence_at(model, periods[0], clamp=False)
    assert_allclose(found["suitability"], periods[1]["p_aic_averaged"], rtol=0, atol=1e-6)


def test_limits_of_a_probability_match_r(reference, periods):
    glm = algorithm("glm", terms="bio3 + bio7 + bio11 + bio11^2 + bio12", ridge=0)
    model = model_of([glm], reference.sample("gulo", reference.GULO_4))
    found = confidence_at(model, periods[0], clamp=False)
    for ours, theirs in {"lower": "lower95", "upper": "upper95", "link_se": "se_link"}.items():
        assert_allclose(found[ours], periods[1][theirs], rtol=0, atol=1e-6, err_msg=ours)


def test_limits_of_a_count_match_r(reference):
    table, names = reference.table("skylark"), ["temp", "precip", "cover_agri", "sdiv_hab"]
    sample = Sample.of(names, table[names], table["count"], response_type="count")
    model = model_of([algorithm("glm", degree=1, ridge=0, counts="poisson")], sample)
    found, expected = confidence_at(model, table), reference.table("skylark_predictions")
    for end in ("lower", "upper"):
        assert_allclose(found[end], expected[f"poisson_{end}"], rtol=1e-6)
