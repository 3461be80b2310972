"""The occupancy model, against simulated surveys and a likelihood written out plainly."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from statsmodels.tools.numdiff import approx_hess

import sdm_engine as sdm
from sdm_engine.analysis.intervals import intervals_of
from sdm_engine.tools.explain import explain
from sdm_engine.tools.occupancy import occupancy

WIDE = {"visit_fields": ["y1", "y2", "y3", "y4"], "predictor_fields": ["heat"], "degree": 1}


def survey(sites=400, seed=0):
    rng = np.random.default_rng(seed)
    heat, wind = rng.normal(size=sites), rng.normal(size=(4, sites))
    seen = (rng.random(sites) < expit(0.3 + heat)) & (rng.random((4, sites)) < expit(-0.6 - wind))
    found = np.where(rng.random((4, sites)) < [[0], [0.1], [0.2], [0.3]], np.nan, seen)
    columns = {f"{k}{i + 1}": v[i] for k, v in (("y", found), ("wind", wind)) for i in range(4)}
    return pd.DataFrame({"site": np.arange(sites), "heat": heat, **columns})


def as_long(table):
    return pd.wide_to_long(table, ["y", "wind"], "site", "round").reset_index()


def coefficients(found):
    tables = [item for item in found.model.members[0].findings if "Coefficients" in item.title]
    return np.array([row[1:3] for item in tables for row in item.rows])


def test_estimates_and_errors_are_those_of_the_likelihood():
    table = survey()
    y, wind = table.filter(regex="^y").to_numpy(), table.filter(like="wind").to_numpy()

    def loss(b):
        psi, p = expit(b[0] + b[1] * table.heat.to_numpy()), expit(b[2] + b[3] * wind)
        history = np.nanprod(y * p + (1 - y) * (1 - p), axis=1)
        return -np.log(psi * history + (1 - psi) * (np.nansum(y, axis=1) == 0)).sum()

    best = minimize(loss, np.zeros(4)).x
    errors = np.sqrt(np.diag(np.linalg.inv(approx_hess(best, loss))))
    found = occupancy(table, detection_covariates=["wind"], ridge=0, **WIDE)
    np.testing.assert_allclose(coefficients(found), np.c_[best, errors], atol=1e-4)


def test_it_recovers_the_truth_where_a_glm_does_not():
    fits = [
        occupancy(survey(seed=seed), detection_covariates=["wind"], folds=2, **WIDE)
        for seed in range(40)
    ]
    means = np.mean([coefficients(found)[:, 0] for found in fits], axis=0)
    np.testing.assert_allclose(means, [0.3, 1, -0.6, -1], atol=0.08)
    heat = np.array([[-1, 0, 1]], np.float32)
    truth = expit(0.3 + heat[0])
    limits = np.array([intervals_of(found.model).limits(heat) for found in fits])
    assert 0.89 < np.mean((limits[:, 0] < truth) & (truth < limits[:, 1])) < 1
    spread = np.std([found.detection.value for found in fits])
    assert np.mean([found.detection.se for found in fits]) == pytest.approx(spread, rel=0.3)
    table = survey(2000)
    table["pa"] = table.filter(regex="^y").max(axis=1)
    naive = sdm.fit(table, None, "glm", predictor_fields=["heat"])
    assert (naive.scores(heat)[1:] < truth[1:] - 0.08).all()


def test_long_and_wide_tables_agree_in_any_order():
    table = survey()
    long = as_long(table).sample(frac=1, random_state=0)
    long.loc[long["round"] > 1, "heat"] = np.nan
    shared = {"predictor_fields": ["heat"], "degree": 1}
    one = occupancy(
        long,
        site_field="site",
        response_field="y",
        detection_covariates=["wind", "round"],
        categorical="round",
        **shared,
    )
    visits = ["y3", "y1", "y2", "y4"]
    two = occupancy(table, visit_fields=visits, detection_covariates=["wind", "visit"], **shared)
    np.testing.assert_allclose(coefficients(one), coefficients(two), atol=1e-6)


def test_the_file_works_like_any_other_model(tmp_path):
    table, path = survey(), tmp_path / "o.sdmz"
    table.loc[0, WIDE["visit_fields"]] = np.nan
    found = occupancy(table, output=path, report=tmp_path / "r.html", **WIDE)
    (intercept, slope, _), scores = coefficients(found)[:, 0], sdm.predict(path, table[1:])
    np.testing.assert_allclose(
        scores["suitability"], expit(intercept + slope * table.heat[1:]), 1e-5
    )
    assert found.model.threshold == pytest.approx(scores["suitability"].mean())
    assert 0.6 < found.auc < 0.8 and "no usable visit" in (tmp_path / "r.html").read_text("utf-8")
    assert np.isnan(sdm.evaluate(path, report=tmp_path / "e.html")[0].overall.auc)
    explained = explain(path, report=tmp_path / "x.html")
    assert explained.importance is None and explained.responses[0].limits


def test_perfect_detection_is_flagged():
    table = survey().assign(y2=lambda t: t.y1, y3=np.nan, y4=np.nan)
    found = occupancy(table, **WIDE)
    assert found.occupancy.value == pytest.approx(table.y1.mean(), abs=1e-4)
    assert "ordinary GLM" in found.model.members[0].notes[0]


@pytest.mark.parametrize(
    ("change", "settings", "words"),
    [
        (lambda t: t[t["round"] == 1], {}, "second visit"),
        (lambda t: t.assign(heat=t.wind), {}, "unlike another visit"),
        (lambda t: t.assign(y=1), {}, "every site"),
        (lambda t: t.assign(y=0), {}, "no presence"),
        (lambda t: t.assign(site=t.site.where(t.site > 0)), {}, "has no 'site'"),
        (lambda t: t, {"detection_covariates": ["rain"]}, "no 'rain'"),
        (lambda t: t, {"visit_fields": ["y"]}, "either the site field"),
    ],
)
def test_unusable_surveys_are_refused(change, settings, words):
    shared = {"site_field": "site", "response_field": "y", "predictor_fields": ["heat"]}
    with pytest.raises(sdm.SdmError, match=words):
        occupancy(change(as_long(survey(60))), **shared, **settings)
