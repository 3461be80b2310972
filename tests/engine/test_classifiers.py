"""scikit-learn's classifiers as members, and our own support vector machine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import as_frame, member_of, model_of, read_raster, virtual_sample

import sdm_engine as sdm
from sdm_engine.algorithms.table import algorithms_of
from sdm_engine.kernels.radial import radial_sum

SURVEY, PRESENCES = virtual_sample(), virtual_sample(background=True)
FRESH = virtual_sample(rows=1000, seed=1)


def scaled(classifier):
    return make_pipeline(StandardScaler(), classifier)


def fit(algorithms, **settings):
    table = as_frame(SURVEY)
    return sdm.fit(
        table, None, algorithms, predictor_fields=SURVEY.names, response_field="pa", **settings
    )


def test_held_out_scores_are_those_of_scikit_learn_in_the_same_folds():
    neighbours = scaled(KNeighborsClassifier(15))
    model = fit(["glm", neighbours], raw_scores=True)
    held, sample = model.held_out, model.sample
    assert [member.label for member in model.members] == ["KNeighborsClassifier", "glm"]
    assert not hasattr(neighbours[-1], "classes_")
    assert_array_equal(held.members[1], fit("glm").held_out.members[0])
    for fold in range(5):
        test = held.rows[held.folds == fold]
        train = sample.take(np.setdiff1d(held.rows, test))
        neighbours.fit(train.values, train.present)
        inside = np.clip(sample.values[test], train.values.min(0), train.values.max(0))
        expected = neighbours.predict_proba(inside)[:, 1]
        assert_allclose(held.members[0, held.folds == fold], expected, atol=1e-6)
    assert_allclose(held.consensus, held.members.mean(axis=0), atol=1e-6)


def test_weights_reach_the_last_step_and_columns_keep_their_names():
    heat = make_column_transformer((StandardScaler(), ["heat", "rain"]))
    (method,) = algorithms_of(make_pipeline(heat, make_pipeline(LogisticRegression())))
    values = StandardScaler().fit_transform(PRESENCES.values[:, :2])
    expected = LogisticRegression().fit(values, PRESENCES.present, PRESENCES.fit_weights)
    found = member_of(method, PRESENCES).predict(PRESENCES.columns)
    assert_allclose(found, expected.predict_proba(values)[:, 1], atol=1e-5)
    assert "no weights" in member_of(*algorithms_of(KNeighborsClassifier()), PRESENCES).notes[0]


def test_the_seed_fixes_a_random_classifier():
    forest = algorithms_of(RandomForestClassifier(4))
    one, same, other = (
        model_of(forest, SURVEY, seed=seed, threads=threads).scores(FRESH.columns)
        for seed, threads in ((0, 1), (0, 3), (1, 1))
    )
    assert_array_equal(one, same)
    assert (one != other).any()


@pytest.mark.parametrize("classifier", [KNeighborsClassifier(1), LinearSVC()])
def test_calibration_is_not_fooled_by_training_scores(classifier):
    member = member_of(*algorithms_of(scaled(classifier)), SURVEY, calibrated=True)
    found = member.predict(FRESH.columns)
    high = found > found.mean()
    for rows in (high, ~high):
        assert found[rows].mean() == pytest.approx(FRESH.response[rows].mean(), abs=0.08)


def test_it_is_mapped_explained_and_forecast_but_never_saved(example, tmp_path):
    settings = {"species": example.species[0], "background_points": 300, "folds": 2}
    model = sdm.fit(example.occurrences, example.climate, ["glm", GaussianNB()], **settings)
    sdm.project(model, example.climate, tmp_path / "map.tif")
    assert 0 <= np.nanmin(read_raster(tmp_path / "map.tif")) < model.threshold
    sdm.explain(model, output=tmp_path / "e.csv", bands=False, jackknife=False, shuffles=1)
    assert "permutation_loss" in (tmp_path / "e.csv").read_text()
    future = min((example.folder / "future").glob("*.tif"))
    assert sdm.project_scenarios(model, [future], tmp_path / "out").periods[0]["rci"] < 0
    with pytest.raises(sdm.OutputError, match=r"GaussianNB.*hold no code"):
        sdm.save_model(model, tmp_path / "m.sdmz")
    # Before the records are even read.
    with pytest.raises(sdm.OutputError, match="hold no code"):
        sdm.fit("missing.csv", example.climate, GaussianNB(), output=tmp_path / "m.sdmz")
    assert not (tmp_path / "m.sdmz").exists()


@pytest.mark.parametrize(
    "wrong",
    [LinearRegression(), scaled(LinearRegression()), StandardScaler(), 3, {"glm": 1}, [None], len],
)
def test_what_is_no_classifier_is_refused(wrong):
    with pytest.raises(sdm.InputError, match="is not a classifier"):
        fit(wrong)


def test_a_class_is_refused_and_a_failing_classifier_is_left_out():
    with pytest.raises(sdm.InputError, match=r"give an instance: GaussianNB\(\)"):
        fit([GaussianNB])
    model = fit(["glm", KNeighborsClassifier(10_000), LogisticRegression(C=-1)], folds=2)
    assert [member.label for member in model.members] == ["glm"]
    assert ["could not predict" in item.reason for item in model.failures] == [True, False]
    assert "'C' parameter" in model.failures[1].reason


def test_our_svm_gives_scikit_learns_decision_function():
    scaler = StandardScaler().fit(SURVEY.values)
    rarer = SURVEY.n_presences
    weights = np.where(SURVEY.present, 1, rarer / (len(SURVEY) - rarer))
    machine = SVC(C=3, gamma=2 / 3, tol=1e-6)
    machine.fit(scaler.transform(SURVEY.values), SURVEY.present, weights)
    predictor = member_of(sdm.algorithm("svm", cost=3, gamma=2), SURVEY).predictor
    expected = machine.decision_function(scaler.transform(FRESH.values))
    # scikit-learn's solver stops within 0.001 of the optimum.
    assert_allclose(predictor.linear(FRESH.columns), expected, atol=5e-3)


def test_the_radial_kernel_is_exact_near_and_far():
    distances = np.linspace(0, 12, 1001)
    found = radial_sum(np.zeros((1, 1)), np.ones(1), distances[None].copy())
    assert_allclose(found, np.exp(-(distances**2)), rtol=0, atol=1e-8)


def test_an_svm_draws_no_more_rows_than_its_limit():
    member = member_of(sdm.algorithm("svm", class_rows=20), PRESENCES)
    assert len(member.predictor.vectors) <= 40
    assert member.findings[0].rows[1] == ("Other rows used", "20 of 500")
