"""The table of settings tried, its rules, the scores of each fold, and paired comparisons."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import roc_auc_score
from support import member_of, model_of, virtual_sample

import sdm_engine as sdm
from sdm_engine.base import seeds
from sdm_engine.evaluation.paired import paired_difference
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits

SURVEY, PRESENCES = virtual_sample(), virtual_sample(background=True)
GLM, MAXENT = sdm.algorithm("glm", ridge=0), sdm.algorithm("maxent", knots=8)
LINE = sdm.algorithm("glm", degree=1)
GRID = "features = l, lq, lqh; regularisation = 0.5, 4"
COUNTS = replace(SURVEY, response=SURVEY.response * 3, response_type="count")


def powers(sample, degree):
    values = stats.zscore(sample.values)
    return sm.add_constant(np.hstack([values**power for power in range(1, degree + 1)]))


def warren_seifert(raw, k):
    """Every row is background, as the presences are all new to it."""
    n = PRESENCES.n_presences
    log_likelihood = np.log(raw[PRESENCES.present] / raw.sum()).sum()
    return 2 * k - 2 * log_likelihood + 2 * k * (k + 1) / (n - k - 1)


def test_maxents_aicc_is_warren_and_seiferts_and_survives_saving(tmp_path):
    model = model_of([MAXENT], PRESENCES, tune=GRID, tuning_rule="aicc")
    table = sdm.tuning_table(model)
    for row in table.itertuples():
        settings = {"features": row.features, "regularisation": row.regularisation}
        member = member_of(replace(MAXENT, output_format="raw", **settings), PRESENCES)
        k = np.count_nonzero(member.predictor.coefficients)
        expected = warren_seifert(member.predict(PRESENCES.columns).astype(float), k)
        assert (row.coefficients, row.aicc) == pytest.approx((k, expected), abs=1e-3)
    assert_allclose(table.delta_aicc, table.aicc - table.aicc.min())
    (chosen,) = table[table.chosen].itertuples()
    assert len(table) == 6 and chosen.delta_aicc == 0
    assert model.members[0].settings["features"] == chosen.features != "l"
    sdm.save_model(model, tmp_path / "m.sdmz")
    pd.testing.assert_frame_equal(sdm.tuning_table(tmp_path / "m.sdmz"), table)


@pytest.mark.parametrize("sample", [SURVEY, PRESENCES])
def test_a_glms_aicc_agrees_with_statsmodels(sample):
    table = sdm.tuning_table(model_of([GLM], sample, tune="degree = 1, 2"))
    for row in table.itertuples():
        design, family = powers(sample, row.degree), sm.families.Binomial()
        fit = sm.GLM(sample.response, design, family, var_weights=sample.fit_weights).fit()
        k = design.shape[1] - sample.background
        if sample.background:
            expected = warren_seifert(np.exp(design @ fit.params), k)
        else:
            expected = sm.tools.eval_measures.aicc(fit.llf, len(sample), k)
        assert (row.coefficients, row.aicc) == pytest.approx((k, expected), abs=1e-3)


def test_inner_measures_agree_with_a_plain_calculation():
    row = sdm.tuning_table(model_of([GLM], PRESENCES, tune="degree = 1, 2")).iloc[1]
    splits = make_splits(PRESENCES, FoldOptions().inner(3), seeds.generator(0, "glm", -1)).splits
    measures, weights = [], []
    for split in splits:
        train, test = PRESENCES.take(split.train), PRESENCES.take(split.test)
        member = member_of(GLM, train)
        seen, unseen = member.predict(train.columns), member.predict(test.columns)
        cut = np.sort(seen[train.present])[train.n_presences // 10]
        auc = roc_auc_score(test.present, unseen)
        gap = abs(roc_auc_score(train.present, seen) - auc)
        measures.append((auc, gap, np.mean(unseen[test.present] < cut)))
        weights.append(test.present.var() * len(test))
    aucs, gaps, omissions = np.transpose(measures)
    assert row.auc == pytest.approx(np.average(aucs, weights=weights))
    assert row.auc_difference == pytest.approx(np.average(gaps, weights=weights))
    assert row.omission_10 == pytest.approx(omissions.mean()) and row.boyce > 0.8


@pytest.mark.parametrize(
    ("rule", "order"),
    [
        ("auc", {"auc": False}),
        ("aicc", {"aicc": True}),
        ("omission", {"omission_10": True, "auc": False}),
        ("boyce", {"boyce": False, "auc": False}),
    ],
)
def test_each_rule_picks_its_best_row_and_each_fold_picks_alone(rule, order):
    settings = {"tune": "features = l, lq; regularisation = 0.5, 4", "tuning_rule": rule}
    model = model_of([MAXENT], PRESENCES, **settings)
    ranked = sdm.tuning_table(model).round(10).sort_values(list(order), ascending=[*order.values()])
    assert ranked.chosen.tolist() == [True, False, False, False]
    # A full fit that never saw the fold gives the fold's scores.
    refitter = Refitter.of(model, sdm.Progress(), testing=False)
    refitter.recipes["maxent"] = replace(refitter.recipes["maxent"], tabulate=True)
    split = refitter.splits()[0]
    refit = refitter.fit(model.sample.take(split.train), 0)
    held = model.held_out.consensus[model.held_out.folds == 0]
    assert_array_equal(refit.predict(model.sample.take(split.test).columns), held)


def test_rules_that_cannot_apply_are_refused_or_said_to_fail():
    with pytest.raises(sdm.InputError, match="rf has no likelihood"):
        model_of([sdm.algorithm("rf")], SURVEY, tune="trees = 5, 6", tuning_rule="aicc")
    with pytest.raises(sdm.InputError, match="'boyce' is for presences"):
        model_of([GLM], COUNTS, tune="degree = 1, 2", tuning_rule="boyce")
    with pytest.raises(sdm.InputError, match="was not tuned"):
        sdm.tuning_table(model_of([GLM], SURVEY))
    few = PRESENCES.take(np.r_[:6, 300:500])
    model = model_of([sdm.algorithm("glm")], few, tune="degree = 2, 3", tuning_rule="aicc")
    assert "held-out skill chose" in model.members[0].notes[0]


def test_fold_scores_are_those_of_each_folds_rows():
    model = model_of([GLM, LINE], SURVEY, folds=4)
    table, held = sdm.fold_scores(model), model.held_out
    assert table.model.tolist() == np.repeat(["ensemble", "glm", "glm_2"], 4).tolist()
    for row in table[table.model == "glm_2"].itertuples():
        entries = held.folds == row.fold - 1
        present, scores = SURVEY.present[held.rows[entries]], held.members[1, entries]
        assert (row.rows, row.presences) == (len(present), present.sum())
        assert row.auc == pytest.approx(roc_auc_score(present, scores))
        assert row.brier == pytest.approx(np.mean((scores - present) ** 2))


def test_a_comparison_finds_the_better_model_whichever_way_round():
    hump, line = (model_of([method], SURVEY, folds=5) for method in (GLM, LINE))
    found, back = sdm.compare_models(hump, line), sdm.compare_models(line, hump)
    assert found.difference == pytest.approx(hump.metrics.auc - line.metrics.auc)
    assert 0 < found.low < found.difference < found.high and "is clear" in str(found)
    assert (back.low, back.high, back.p) == pytest.approx((-found.high, -found.low, found.p))
    both = model_of([GLM, LINE], SURVEY, folds=5)
    members = sdm.compare_models(both, both, first_member="glm", second_member="glm_2")
    pd.testing.assert_frame_equal(members.table, found.table)
    same = sdm.compare_models(hump, hump)
    assert (same.difference, same.low, same.high, same.p) == (0, 0, 0, 1)
    counts = sdm.compare_models(*(model_of([method], COUNTS, folds=5) for method in (GLM, LINE)))
    assert counts.measure == "rmse" and counts.high < 0


def test_the_interval_is_nadeau_and_bengios():
    differences = np.random.default_rng(0).normal(0.02, 0.03, 5)
    found = paired_difference(differences, np.ones(5), 0.2)
    error = np.sqrt((1 / 5 + 1 / 4) * differences.var(ddof=1))
    assert (found.low, found.high) == pytest.approx(
        stats.t.interval(0.95, 4, differences.mean(), error)
    )
    plain = paired_difference(differences, np.ones(5), 0)
    assert plain.p == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    assert np.isnan(paired_difference(differences[:1], np.ones(1), 0.3).low)


def test_models_of_other_rows_or_folds_are_not_compared():
    model = model_of([LINE], SURVEY)
    elsewhere = replace(SURVEY, points=virtual_sample(seed=1).points)
    for other, message in (
        (model_of([LINE], PRESENCES), "absences, and the other .* background points"),
        (model_of([LINE], elsewhere), "are different ones"),
        (model_of([LINE], SURVEY, folds=3), "2 spatial blocks; 3 spatial blocks"),
        (replace(model, held_out=model.held_out.empty("none")), "no held-out folds"),
    ):
        with pytest.raises(sdm.InputError, match=message):
            sdm.compare_models(model, other)
    with pytest.raises(sdm.InputError, match="no member 'rf'; choose among glm"):
        sdm.compare_models(model, model, second_member="rf")
