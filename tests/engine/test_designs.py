"""Test designs, and that nothing leaks through them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod
from sklearn import metrics
from support import as_frame, read_raster, virtual_sample, write_raster
from threadpoolctl import threadpool_limits

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.boyce import boyce_curve, boyce_index
from sdm_engine.evaluation.metrics import metrics_at
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.prepare.folds.blocks import autocorrelation_range_km, places_km
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits
from sdm_engine.tools.evaluate_map import evaluate_map
from sdm_engine.tools.folds import folds

SAMPLE = virtual_sample(rows=240)
FRAME = as_frame(SAMPLE).assign(year=2000 + np.arange(240) % 6)
FIELDS = {"predictor_fields": ["heat", "rain", "noise"]}
DESIGNS = {
    "blocks": {},
    "random": {},
    "repeated": {"repeats": 3},
    "jackknife": {},
    "bootstrap": {"repeats": 8},
    "squares": {},
    "buffered": {"block_km": 60},
    "environmental": {},
    "groups": {"fold_field": "year"},
    "holdout": {"fold_field": "year", "holdout": "2001 to 2002"},
    "column": {"fold_field": "year"},
    "resubstitution": {},
}


def splits_of(design, sample=SAMPLE, **settings):
    return make_splits(sample, FoldOptions(design, **settings), np.random.default_rng(0)).splits


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_scores_a_good_model_well_and_is_saved(design, tmp_path):
    files = {"output": tmp_path / "m.sdmz", "method": "weighted"}
    model = sdm.fit(
        FRAME, None, ["glm", "lda"], design=design, **DESIGNS[design], **FIELDS, **files
    )
    assert model.metrics.auc > 0.8 and model.metrics.tss > 0.4
    assert sdm.load_model(files["output"]).metrics.defined() == model.metrics.defined()
    assert set(DESIGNS) == set(FoldOptions.settings()["design"].choices)
    kind = sdm.evaluate(model)[0].data
    assert kind == {"bootstrap": "optimism-corrected", "resubstitution": design}.get(
        design, "held-out"
    )


def test_attribute_designs_follow_the_column():
    def fold_of_year(design):
        model = sdm.fit(FRAME, None, "glm", design=design, folds=3, **DESIGNS[design], **FIELDS)
        by_year = pd.Series(folds(model)[0]["fold"]).groupby(FRAME["year"])
        assert (by_year.nunique() == 1).all()
        return list(by_year.first())

    assert fold_of_year("column") == [1, 2, 3, 4, 5, 6]
    assert fold_of_year("holdout") == [0, 1, 1, 0, 0, 0]
    assert set(fold_of_year("groups")) == {1, 2, 3}
    with pytest.raises(sdm.InputError, match="No row has '1999' in year"):
        sdm.fit(FRAME, None, "glm", design="holdout", fold_field="year", holdout="1999", **FIELDS)


def test_a_held_out_period_is_scored_by_a_fit_and_threshold_without_it():
    model = sdm.fit(FRAME, None, "glm", design="holdout", **DESIGNS["holdout"], **FIELDS)
    test = FRAME["year"].between(2001, 2002)
    scores = sdm.predict(sdm.fit(FRAME[~test], None, "glm", **FIELDS), FRAME[test])["suitability"]
    assert model.metrics.auc == pytest.approx(metrics.roc_auc_score(FRAME["pa"][test], scores))
    held = model.held_out
    assert not test.to_numpy()[held.rows[held.guides(0)]].any()


def test_repeat_visits_to_a_site_stay_in_one_fold():
    visits = SAMPLE.take(np.tile(np.arange(80), 3))
    for split in splits_of("groups", visits):
        assert not set(split.train % 80) & set(split.test % 80)


def test_a_buffer_keeps_neighbours_out_of_the_fit():
    x, y = SAMPLE.points.x, SAMPLE.points.y
    for split in splits_of("buffered", block_km=150)[::20]:
        (row,) = split.test
        apart = Geod(ellps="WGS84").inv(x, y, np.full(240, x[row]), np.full(240, y[row]))[2] / 1000
        assert apart[split.train].min() > 149 and np.delete(apart, split.train).max() < 151


def test_squares_and_environmental_blocks_keep_like_rows_together():
    places = places_km(SAMPLE.points)
    for design, values in (
        ("squares", places),
        ("environmental", SAMPLE.values / SAMPLE.values.std(axis=0)),
    ):
        apart = np.linalg.norm(values[:, None] - values, axis=2) + 1e9 * np.eye(240)
        fold = np.zeros(240)
        for split in splits_of(design, block_km=280):
            fold[split.test] = split.fold
        assert (fold == fold[apart.argmin(axis=1)]).mean() > 0.75


@pytest.mark.parametrize("patch_km", [40, 120])
def test_the_range_of_autocorrelation_is_that_of_the_patches(patch_km):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1000, (2, 1500))
    values = rng.normal(size=(30, 30, 3))[(x // patch_km).astype(int), (y // patch_km).astype(int)]
    sample = Sample.of(
        list("abc"), values, np.arange(1500) % 2, points=Points(1000 * x, 1000 * y, None)
    )
    assert 0.7 < autocorrelation_range_km(sample, places_km(sample.points), rng) / patch_km < 1.6


@pytest.mark.parametrize("design", ["blocks", "repeated"])
def test_noise_has_no_skill_with_selection_tuning_and_weights_all_on(design):
    found = []
    at_threshold = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(120, 8)), columns=[*"abcdef", "lon", "lat"])
        members = [
            sdm.algorithm("glm", selection="aic", degree=1),
            "domain",
            sdm.algorithm("rf", trees=8),
        ]
        settings = {
            "tune": "rf.leaf_size = 1, 10",
            "collinearity": "correlation",
            "correlation_limit": 0.15,
        }
        table["pa"] = rng.random(120) < 0.4
        model = sdm.fit(
            table,
            None,
            members,
            predictor_fields=list("abcdef"),
            method="weighted",
            design=design,
            folds=3,
            repeats=3,
            seed=seed,
            **settings,
        )
        folds = model.held_out.by_fold(model.sample.present, model.held_out.consensus).values()
        found.append([model.metrics.auc, np.mean([fold.tss for fold in folds])])
        at_threshold.append(model.metrics.tss)
    margins = 3 * np.std(found, axis=0) / np.sqrt(len(found))
    assert (np.abs(np.mean(found, axis=0) - [0.5, 0]) < margins).all() and margins[0] < 0.05
    assert np.mean(at_threshold) < margins[1]


def test_the_bootstrap_takes_the_optimism_out_of_an_overfitted_regression():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 10)), columns=list("abcdefghij")).assign(
        pa=np.arange(200) % 2
    )
    apparent, corrected = (
        sdm.fit(
            table, None, "glm", predictor_fields=list("abcdefghij"), design=name, repeats=40
        ).metrics
        for name in ("resubstitution", "bootstrap")
    )
    assert (
        apparent.auc > 0.62
        and corrected.auc < apparent.auc - 0.06
        and corrected.calibration_slope < 0.7
    )


def test_probability_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.02, 0.98, 400)
    present = rng.random(400) < scores**2
    found, cut = metrics_at(present, scores, 0.6), scores >= 0.6
    assert found.brier == pytest.approx(metrics.brier_score_loss(present, scores))
    assert found.deviance_explained == pytest.approx(
        1
        - metrics.log_loss(present, scores)
        / metrics.log_loss(present, np.full(400, present.mean()))
    )
    assert found.f_measure == pytest.approx(metrics.f1_score(present, cut))
    assert found.prevalence_match == pytest.approx(1 - abs(cut.mean() - present.mean()))
    assert found.calibration_intercept < -0.5 and found.calibration_p < 1e-6


def test_auc_intervals_cover_the_true_auc():
    rng, present = np.random.default_rng(0), np.arange(160) < 60
    intervals = [
        metrics_at(present, rng.normal(present, 1), np.nan).auc_interval for _ in range(400)
    ]
    assert np.mean([low < 0.76025 < high for low, high in intervals]) == pytest.approx(
        0.95, abs=0.03
    )


def test_the_last_boyce_window_includes_1():
    background = np.linspace(0, 1, 1001)
    presences = np.r_[np.ones(50), np.linspace(0.3, 0.85, 50)]
    ratios = boyce_curve(presences, background)[1]
    assert ratios[-1] == pytest.approx(0.5 / (101 / 1001)) and ratios.argmax() == 100
    assert boyce_index(np.sqrt(background), background) > 0.99


def test_a_metric_that_cannot_be_computed_says_why_and_the_others_stand():
    present = np.arange(10) < 4
    flat = metrics_at(present, np.full(10, 0.4), 0.5)
    assert (flat.auc, flat.tss, flat.brier) == pytest.approx((0.5, 0, 0.24))
    assert (
        flat.undefined(present, np.full(10, 0.4), False)["boyce"] == "the scores are all the same"
    )
    lone, scores = np.arange(10) == 7, np.arange(10) / 10
    single = metrics_at(lone, scores, 0.5)
    assert (
        single.auc == pytest.approx(7 / 9)
        and "too few" in single.undefined(lone, scores, False)["auc_se"]
    )


def test_duplicates_are_cleaned_before_the_folds_are_made(tmp_path):
    layer = write_raster(tmp_path / "heat.tif", np.arange(100.0).reshape(10, 10))
    model = sdm.fit(pd.DataFrame({"lon": [1.5, 1.6, 2.5, 4.5], "lat": 5.5}), layer, "maxent")
    held = model.held_out
    assert_array_equal(np.bincount(held.folds, model.sample.present[held.rows]), [1, 1, 1])


def test_a_map_from_another_program_is_evaluated(example, tmp_path):
    truth = read_raster(example.truth)
    layer = write_raster(tmp_path / "m.tif", np.round(1000 * truth), west=-45, north=55, size=0.125)
    settings = {"species": example.species[0], "top_score": 1000}
    found = evaluate_map(layer, example.surveys, report=tmp_path / "r.html", **settings)
    assert_allclose(
        [found.overall.calibration_slope, found.overall.calibration_intercept], [1, 0], atol=0.2
    )
    best = evaluate_map(layer, example.surveys, threshold=1000 * found.thresholds["m"], **settings)
    assert 0.6 < found.overall.tss <= best.overall.tss + 1e-9
    records = evaluate_map(layer, example.occurrences, **settings)
    assert (
        records.overall.boyce > 0.7 and np.isnan(records.overall.brier) and records.others == 10_000
    )


def test_the_rule_of_ten_counts_degrees_of_freedom_and_the_rarer_class(tmp_path):
    few = replace(SAMPLE, response=SAMPLE.response * (np.cumsum(SAMPLE.response) <= 35))
    for degree, warned in ((1, False), (2, True)):
        sdm.fit(
            as_frame(few),
            None,
            sdm.algorithm("glm", degree=degree),
            report=tmp_path / "r.html",
            **FIELDS,
        )
        assert ("by the rule of ten" in (tmp_path / "r.html").read_text()) == warned


def test_a_saved_model_can_repeat_its_own_test_fits(model):
    refitter = Refitter.of(model, sdm.Progress())
    split = refitter.splits()[2]
    with threadpool_limits(1):
        refit = refitter.fit(model.sample.take(split.train), 2)
    expected = model.held_out.consensus[model.held_out.folds == 2]
    assert_array_equal(refit.predict(model.sample.take(split.test).columns), expected)
