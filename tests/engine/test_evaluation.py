import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from support import as_frame, model_of, read_raster, values_at, virtual_sample

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.calibration import calibrate
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.thresholds import (
    HIGHEST_TSS,
    RULES,
    ScoredRows,
    Thresholding,
    choose_threshold,
)
from sdm_engine.prepare.folds.designs import FoldOptions, make_splits


@st.composite
def scored(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 9999))), draw(st.integers(2, 80))
    present = np.r_[True, False, rng.random(rows - 2) < 0.4]
    scores = (0.1 + rng.random(rows) + 0.3 * present).round(draw(st.integers(1, 3)))
    return present, scores.astype("float32")


@given(scored(), st.floats(0, 1.5))
def test_metrics_equal_scikit_learns(case, cut):
    present, scores = case
    sweep, predicted = Sweep.of(present, scores), scores >= np.float32(cut)
    assert sweep.auc == pytest.approx(metrics.roc_auc_score(present, scores))
    counts = sweep.at(cut)
    assert [[counts.tn, counts.fp], [counts.fn, counts.tp]] == metrics.confusion_matrix(
        present, predicted
    ).tolist()
    assert counts.kappa == pytest.approx(metrics.cohen_kappa_score(present, predicted))


@given(scored())
def test_no_cut_beats_the_tss_threshold(case):
    present, scores = case

    def tss(cut):
        return (scores[present] >= cut).mean() + (scores[~present] < cut).mean() - 1

    assert tss(np.float32(choose_threshold(ScoredRows(*case), HIGHEST_TSS))) == pytest.approx(
        max(map(tss, scores))
    )


def test_rules_on_presences_keep_the_stated_share():
    present, scores = np.arange(40) % 2 == 0, np.arange(1, 41) / 40
    evidence = ScoredRows(present, scores, training=np.arange(10, 30) / 100)
    cuts = [Thresholding("mtp"), Thresholding("p10"), Thresholding("sensitivity", sensitivity=0.75)]
    assert [choose_threshold(evidence, rule) for rule in cuts] == [0.10, 0.12, 11 / 40]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("top", [0.6, 0])
def test_every_rule_answers_on_two_scores_and_never_accepts_zero(rule, top):
    present = np.array([1, 1, 1, 0, 0, 0], bool)
    scores = np.array([top, top, 0, top, 0, 0], "float32")
    assert 0 < choose_threshold(ScoredRows(present, scores), Thresholding(rule)) <= np.float32(0.6)


def test_a_fold_is_cut_where_the_other_folds_chose():
    present = np.array([0, 1, 0, 1], bool)
    scores = np.array([0.1, 0.3, 0.6, 0.8])
    found = HeldOut("", np.arange(4), np.array([0, 0, 1, 1]), scores[None], scores).metrics(
        present, scores
    )
    assert (found.auc, found.tss, found.sensitivity) == (1, 0, 0.5)


def test_calibration_recovers_a_known_line_and_never_reverses():
    rng = np.random.default_rng(0)
    scores = rng.normal(50, 10, 50_000)
    present = rng.random(50_000) < 1 / (1 + np.exp(11 - 0.2 * scores))
    line = calibrate(present, scores, np.ones(50_000))
    assert_allclose([line.intercept, line.slope], [-11, 0.2], rtol=0.03)
    assert calibrate(present, -scores, np.ones(50_000)).slope > 0


@given(st.integers(0, 999), st.integers(2, 90), st.sampled_from([0, 180]))
def test_folds_cover_each_row_once_and_hold_both_classes(seed, presences, middle):
    rng = np.random.default_rng(seed)
    lon = (middle + rng.uniform(-20, 20, 300) + 180) % 360 - 180
    points = Points(lon, rng.uniform(-5, 5, 300), "EPSG:4326")
    sample = Sample.of(["v"], rng.random((300, 1)), np.arange(300) < presences, True, points)
    design, splits = make_splits(sample, FoldOptions(), rng)
    assert_array_equal(np.sort(np.concatenate([split.test for split in splits])), np.arange(300))
    for split in splits:
        assert not set(split.train) & set(split.test) and len(split.train) + len(split.test) == 300
        assert 0 < sample.response[split.test].mean() < 1
    assert ("jackknife" in design) == (presences < 12)
    if presences >= 40:
        assert design == "5 spatial blocks"
        assert np.ptp([sample.response[split.test].sum() for split in splits]) <= 2
        # Blocks are compact even across the antimeridian.
        assert max(np.ptp((lon[split.test] - middle + 180) % 360) for split in splits) < 25


def test_noise_gets_no_held_out_skill():
    found = []
    for seed in range(60):
        sample = virtual_sample(rows=200, seed=seed)
        labels = np.random.default_rng(seed).permutation(sample.response)
        noise = Sample.of(sample.variables, sample.values, labels, points=sample.points)
        members = [sdm.algorithm("rf", trees=8), sdm.algorithm("domain"), sdm.algorithm("glm")]
        scores = model_of(members, noise, folds=5, method="weighted").metrics
        found.append([scores.auc, scores.tss])
    assert_allclose(np.mean(found, axis=0), [0.5, 0], atol=0.025)


def test_independent_scores_are_those_of_the_map(example, model, tmp_path):
    sdm.project(model, example.climate, tmp_path / "map.tif")
    surveys = pd.read_csv(example.surveys).query("species == @model.species")
    scores = values_at(tmp_path / "map.tif", surveys["longitude"], surveys["latitude"])
    independent, held_out = sdm.evaluate(
        model, example.surveys, example.climate, output=tmp_path / "s.csv"
    )
    assert independent.overall.auc == pytest.approx(
        metrics.roc_auc_score(surveys["presence"], scores)
    )
    kappa = metrics.cohen_kappa_score(surveys["presence"], scores >= model.threshold)
    assert independent.overall.kappa == pytest.approx(kappa)
    assert held_out.overall == model.metrics
    table = pd.read_csv(tmp_path / "s.csv")
    assert list(table["model"]) == ["ensemble", "bioclim", "domain", "glm", "maxent", "rf"] * 2
    assert table["auc"][0] == pytest.approx(independent.overall.auc)


def test_independent_presences_need_a_background(example, model):
    found = sdm.evaluate(model, example.occurrences, example.climate)[0]
    assert (found.presences, found.others) == (300, 2000)
    survey = model_of([sdm.algorithm("glm")], virtual_sample())
    with pytest.raises(sdm.InputError, match="one class only"):
        sdm.evaluate(survey, as_frame(survey.sample).query("pa == 1"))


def test_threshold_cuts_a_map_and_can_travel_with_the_model(example, model, tmp_path):
    sdm.project(model, example.climate, tmp_path / "map.tif")
    outputs = {"output": tmp_path / "cut.tif", "output_model": tmp_path / "mtp.sdmz"}
    cut = sdm.threshold(model, tmp_path / "map.tif", rule="mtp", **outputs)
    presences = model.sample.points.take(model.sample.present)
    assert cut == values_at(tmp_path / "map.tif", presences.x, presences.y).min()
    assert values_at(tmp_path / "cut.tif", presences.x, presences.y).all()
    sdm.project(
        tmp_path / "mtp.sdmz", example.climate, tmp_path / "again.tif", binary=tmp_path / "b.tif"
    )
    assert_array_equal(read_raster(tmp_path / "b.tif"), read_raster(tmp_path / "cut.tif"))
    assert sdm.threshold(model) == model.threshold
