"""Candidate models, confidence limits, sensitivity, learning curves and null models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr
from support import (
    as_frame,
    listener,
    member_of,
    model_of,
    read_raster,
    virtual_sample,
    write_raster,
)

import sdm_engine as sdm
from benchmarks.coverage import coverage, null_p_values
from sdm_engine.algorithms.regression.candidates import Candidates, criterion_weights
from sdm_engine.analysis import intervals
from sdm_engine.analysis.intervals import ConfidenceOptions, intervals_of, link_intervals, resample
from sdm_engine.base import seeds
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.raster import stack
from sdm_engine.tools.candidates import candidate_weights
from sdm_engine.tools.confidence import confidence, confidence_at
from sdm_engine.tools.retests import learning_curve, null_models
from sdm_engine.tools.sensitivity import sensitivity

GLM = sdm.algorithm("glm")
RIVALS = "heat + heat^2 + rain; heat + heat^2 + rain + noise; log10(rain); 1"


@pytest.fixture(scope="module")
def glm():
    return model_of([GLM], virtual_sample())


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """Equal-area cells of 1 km², of which one is empty."""
    heat, rain = np.meshgrid(np.linspace(5, 24, 40), np.linspace(600, 1400, 150))
    heat[3, 4] = np.nan
    path = tmp_path_factory.mktemp("inference") / "layers.tif"
    bands = [heat, rain, np.full_like(heat, 0.5)]
    place = {"west": 4e6, "north": 3e6, "size": 1000, "crs": "EPSG:3035"}
    return write_raster(path, bands, ["heat", "rain", "noise"], **place)


def measured(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 2)).astype("float32")
    response = values[:, 0] + rng.normal(size=rows)
    return Sample.of(["a", "b"], values, response, response_type="continuous")


def test_the_average_and_its_error_follow_from_separate_fits(tmp_path):
    sample = virtual_sample()
    sdm.save_model(model_of([Candidates(models=RIVALS)], sample), tmp_path / "rivals.sdmz")
    model = sdm.load_model(tmp_path / "rivals.sdmz")
    heat, rain, noise = sample.values.T
    sets = [heat, heat**2, rain], [heat, heat**2, rain, noise], [np.log10(rain)], []
    designs = [np.column_stack([np.ones(len(heat)), *terms]) for terms in sets]
    fits = [sm.GLM(sample.response, x, sm.families.Binomial()).fit(tol=1e-13) for x in designs]
    sizes = np.array([4, 5, 2, 1])
    aicc = [fit.aic for fit in fits] + 2 * sizes * (sizes + 1) / (len(heat) - sizes - 1)
    weights = np.exp((aicc.min() - aicc) / 2) / np.exp((aicc.min() - aicc) / 2).sum()
    links = [fit.get_prediction(which="linear") for fit in fits]
    means, errors = np.array([x.predicted for x in links]), np.array([x.se for x in links])
    found = confidence_at(model, as_frame(sample))
    assert_allclose(found["suitability"], weights @ expit(means), atol=1e-6)
    unconditional = np.sqrt(weights @ (errors**2 + (means - weights @ means) ** 2))
    assert_allclose(found["link_se"], unconditional, rtol=1e-5)
    models, variables = candidate_weights(model, tmp_path / "m.csv", tmp_path / "v.csv")
    assert_allclose(models["aicc"], np.sort(aicc))
    assert variables["models"].tolist() == [2, 1, 3]
    assert_allclose(pd.read_csv(tmp_path / "v.csv")["aicc_weight"][1], weights[1])


def test_each_fold_weighs_the_candidates_by_its_own_rows():
    model = model_of([Candidates(models=RIVALS)], virtual_sample())
    split = Refitter.of(model, sdm.Progress()).splits()[0]
    alone = member_of(Candidates(models=RIVALS), model.sample.take(split.train))
    expected = alone.predict(model.sample.take(split.test).columns)
    assert_array_equal(model.held_out.consensus[model.held_out.folds == 0], expected)
    assert alone.predictor.parts[0].weight != model.members[0].predictor.parts[0].weight


def test_subsets_keep_the_hierarchy_and_the_limit():
    model = model_of([Candidates(subsets="heat^2 + heat + rain", most_terms=2)], virtual_sample())
    expected = {"1", "heat", "rain", "heat + rain", "heat^2 + heat"}
    assert set(candidate_weights(model).models["terms"]) == expected


@pytest.mark.parametrize("kind", ["count", "ordinal", "continuous"])
def test_candidates_find_the_variable_behind_a_quantity(kind):
    sample = measured(200)
    response = np.digitize(sample.response, [-1, 0, 1]) * 1.0
    model = model_of([Candidates()], replace(sample, response=response, response_type=kind))
    weights = candidate_weights(model).variables["bic_weight"]
    assert weights[0] > 0.999 and weights[1] < 0.5
    assert (link_intervals(model) is None) == (kind == "ordinal")


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_weights_sum_to_one_and_favour_low_values(values):
    weights = criterion_weights(np.sort(values))
    assert weights.sum() == pytest.approx(1) and (np.diff(weights) <= 0).all()


def test_candidates_refuse_what_would_mislead(glm):
    many = " + ".join(f"log(rain + {shift})" for shift in range(11))
    for settings, background, message in (
        ({}, True, "not valid with background"),
        ({"models": "heat + rain; rain + heat"}, False, "given twice"),
        ({"models": "heat", "subsets": "rain"}, False, "one or the other"),
        ({"models": "heat; snow"}, False, "'snow'"),
        ({"subsets": many}, False, "more than 1,024 subsets"),
    ):
        with pytest.raises(sdm.SdmError, match=message):
            model_of([Candidates(**settings)], virtual_sample(background=background))
    with pytest.raises(sdm.InputError, match="no candidates"):
        candidate_weights(glm)


@pytest.mark.parametrize(
    ("name", "method", "surveys"),
    [("glm", "auto", 40), ("gam", "auto", 30), ("glm", "bootstrap", 6)],
)
def test_limits_cover_the_truth(name, method, surveys):
    shares = coverage(sdm.algorithm(name), method, surveys)
    # Three standard errors, for surveys whose coverage has a standard deviation of 0.1.
    assert abs(shares.mean() - 0.95) < 0.3 / surveys**0.5 and shares.mean() < 1


def test_limits_of_a_measurement_are_students():
    sample = measured(15)
    model = model_of([sdm.algorithm("glm", degree=1, ridge=0)], sample)
    expected = sm.OLS(sample.response, sm.add_constant(sample.values)).fit().get_prediction()
    limits = intervals_of(model, ConfidenceOptions(level=0.9)).limits(sample.columns)
    assert_allclose(limits.T, expected.conf_int(alpha=0.1), atol=1e-5)


def test_principal_components_leave_a_linear_models_limits_alone():
    plain, sample = [sdm.algorithm("glm", degree=1, ridge=0)], virtual_sample()
    models = model_of(plain, sample), model_of(plain, sample, collinearity="pca", variance_kept=1)
    limits = [link_intervals(m).limits(m.sample.columns, clamp=False) for m in models]
    assert_allclose(*limits, atol=1e-5)


def test_the_bootstrap_takes_over_where_standard_errors_do_not_hold():
    sample, (progress, said) = virtual_sample(200), listener()
    doubtful = (
        model_of([GLM], virtual_sample(200, background=True)),
        model_of([sdm.algorithm("glm", selection="aic")], sample),
        model_of([GLM], sample, tune="degree = 1, 2"),
    )
    for model in doubtful:
        assert "bootstrap" in intervals_of(model).description
        assert (
            "logit" in intervals_of(model, ConfidenceOptions(method="link"), progress).description
        )
    assert len(said) == 3
    small = model_of([GLM], sample, small_models=True)
    with pytest.raises(sdm.InputError, match="use the method 'bootstrap'"):
        intervals_of(small, ConfidenceOptions(method="link"))
    with pytest.raises(sdm.InputError, match="at least 399"):
        intervals_of(small, ConfidenceOptions(level=0.995))


def test_tails_give_the_percentiles_of_all_the_refits(layers, tmp_path, monkeypatch):
    model = model_of([GLM, sdm.algorithm("bioclim")], virtual_sample(200))
    settings = {"resamples": 70, "level": 0.8}
    values = read_raster(layers, None)[[0, 2, 1]].reshape(3, -1)
    known = ~np.isnan(values[0])
    refitter, columns = Refitter.of(model, sdm.Progress()), values[:, known]
    scores = [
        refitter.fit(
            resample(model.sample, seeds.generator(0, "resample", turn)), "resample", 0, turn
        ).scores(columns)
        for turn in range(70)
    ]
    low, high = np.quantile(scores, [0.1, 0.9], axis=0, method="weibull")
    expected = np.minimum(low, model.scores(columns)), np.maximum(high, model.scores(columns))
    whole = intervals_of(model, ConfidenceOptions(**settings)).limits(columns)
    assert_allclose(whole, expected, atol=1e-6)

    monkeypatch.setattr(intervals, "_BATCH_BYTES", 30 * intervals._bytes_of(model.members))
    monkeypatch.setattr(stack.Stack, "tile_shape", (64, 40))
    assert_array_equal(intervals_of(model, ConfidenceOptions(**settings)).limits(columns), whole)
    maps = {end: tmp_path / f"{end}.tif" for end in ("lower", "upper")}
    confidence(model, layers, **maps, **settings, threads=3)
    assert_array_equal([read_raster(path).ravel()[known] for path in maps.values()], whole)
    assert sorted(tmp_path.iterdir()) == list(maps.values())


def test_decisions_and_their_areas(glm, layers, tmp_path):
    maps = {name: tmp_path / f"{name}.tif" for name in ("output", "lower", "upper", "habitat")}
    found = confidence(glm, layers, **maps, threshold=0.5, table=tmp_path / "areas.csv")
    classes, lower, upper, habitat = map(read_raster, maps.values())
    expected = np.select([upper < 0.5, lower >= 0.5, lower < 0.5], [0, 2, 1], np.nan)
    assert_array_equal(classes, expected)
    assert_array_equal(habitat == 1, upper >= 0.5)
    areas = found.unsuitable_km2, found.uncertain_km2, found.suitable_km2
    assert_allclose(areas, [(expected == code).sum() for code in range(3)], rtol=1e-5)
    assert min(areas) > 100 and np.isnan(classes).sum() == 1
    assert pd.read_csv(tmp_path / "areas.csv")["habitat_km2"][0] == pytest.approx(sum(areas[1:]))
    strict = confidence(glm, layers, threshold=0.5, burden="presence")
    assert strict.habitat_km2 == found.suitable_km2
    assert confidence(glm, layers, threshold=0.5, level=0.6).uncertain_km2 < found.uncertain_km2


@pytest.mark.parametrize("method", ["link", "bootstrap"])
def test_a_row_that_lacks_a_value_has_no_limits(glm, tmp_path, method):
    table = as_frame(glm.sample).head(5).assign(heat=[15, np.nan, 15, 15, 3])
    confidence_at(glm, table, output=tmp_path / "rows.csv", method=method, resamples=40)
    found = pd.read_csv(tmp_path / "rows.csv", index_col="row")
    assert found.loc[2].isna().all() and found.drop(2).notna().all(axis=None)
    assert found.loc[5, "decision"] == 0


def test_sensitivity_of_a_linear_equation_has_a_closed_form(layers, tmp_path, monkeypatch):
    model = sdm.equation("2 * heat + rain / 100")
    paths = tmp_path / "sd.tif", tmp_path / "chance.tif"
    settings = {"errors": "heat = 0.5, RAIN = 10%", "threshold": 40}
    found = sensitivity(model, layers, paths[0], chance=paths[1], **settings, threads=1)
    heat, rain, _ = read_raster(layers, None)
    spread, score = np.hypot(1 + 0 * heat, rain / 1000), 2 * heat + rain / 100
    first = [read_raster(path) for path in paths]
    assert_allclose(first[0], spread, rtol=1e-5)
    chance = ndtr(-np.abs(score - 40) / spread)
    assert_allclose(first[1], chance, atol=0.08)
    assert found.changed_km2 == pytest.approx(np.nansum(chance), rel=0.05)
    assert found.lost_km2 == pytest.approx(chance[score >= 40].sum(), rel=0.05)
    monkeypatch.setattr(stack.Stack, "tile_shape", (16, 40))
    sensitivity(model, layers, paths[0], chance=paths[1], **settings, threads=3)
    assert_array_equal([read_raster(path) for path in paths], first)
    with pytest.raises(sdm.InputError, match="no threshold"):
        sensitivity(model, layers, chance=paths[1], errors="heat = 1")


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ("", "states no error"),
        ("heat = -1", "states no error"),
        ("snow = 1", "no 'snow'"),
        ("soil = 1", "holds classes"),
        ("heat = 1, heat = 2", "two errors"),
    ],
)
def test_sensitivity_refuses_unclear_errors(layers, errors, message):
    with pytest.raises(sdm.InputError, match=message):
        sensitivity(model_of([GLM], virtual_sample(100, classes=True)), layers, errors=errors)


def test_a_learning_curve_has_the_error_of_least_squares(tmp_path):
    model = model_of([sdm.algorithm("glm", degree=1, ridge=0)], measured(800))
    files = {"output": tmp_path / "curve.csv", "report": tmp_path / "curve.html"}
    curve = learning_curve(model, **files, sizes=3, repeats=40, target_error=0.03)
    assert curve.records.tolist() == [50, 200, 800]
    # With three coefficients and unit noise, a fitted value's mean variance is 3 / n.
    assert_allclose(curve.errors, np.sqrt(3 / curve.records), rtol=0.2)
    assert curve.needed == pytest.approx(3 / 0.03**2, rel=0.4)
    assert curve.scores[-1] == pytest.approx(model.errors.explained) and all(
        np.diff(curve.scores) > 0
    )
    assert_allclose(pd.read_csv(files["output"])["standard_error"], curve.errors)
    assert "data:text/csv" in files["report"].read_text(encoding="utf-8")


def test_a_learning_curve_thins_presences_and_ends_at_the_models_auc():
    model = model_of([GLM], virtual_sample(background=True))
    one, three = (learning_curve(model, sizes=2, repeats=3, threads=count) for count in (1, 3))
    assert one.records[-1] == model.sample.n_presences and one.errors[0] > one.errors[1]
    assert one.scores[-1] == pytest.approx(model.metrics.auc)
    assert_array_equal(list(one.columns.values()), list(three.columns.values()))
    with pytest.raises(sdm.InputError, match="too few"):
        learning_curve(model_of([GLM], virtual_sample(30)))


def test_a_real_niche_beats_null_models(tmp_path):
    model = model_of([GLM], virtual_sample(300, background=True))
    test = null_models(model, tmp_path / "null.csv", report=tmp_path / "null.html", replicates=19)
    assert test.p == 0.05 and test.auc == pytest.approx(model.metrics.auc)
    assert test.null_mean == pytest.approx(0.5, abs=0.04)
    assert len(pd.read_csv(tmp_path / "null.csv")) == 20
    assert "beats chance" in (tmp_path / "null.html").read_text(encoding="utf-8")
    assert_array_equal(null_models(model, replicates=19, threads=3).nulls, test.nulls)


@pytest.mark.parametrize("null", ["random", "withheld"])
def test_p_values_are_uniform_without_a_signal(null):
    values = null_p_values(sdm.algorithm("distance"), null, 30)
    assert values.mean() == pytest.approx(0.525, abs=3 * 0.29 / 30**0.5)
    assert (values <= 0.05).sum() <= 5 and values.std() > 0.2


def test_retests_do_not_score_training_rows():
    frame = as_frame(virtual_sample(200))
    fields = {"predictor_fields": ["noise"], "response_field": "pa"}
    forest = sdm.algorithm("rf", trees=10)
    model = sdm.fit(frame, None, [forest], **fields, design="resubstitution")
    assert model.metrics.auc > 0.75 > 0.62 > learning_curve(model, sizes=2, repeats=3).scores[-1]


def test_refusals_and_cancelling_write_nothing(glm, layers, tmp_path):
    with pytest.raises(sdm.InputError, match="cannot be refitted"):
        confidence(sdm.equation("heat"), layers, lower=tmp_path / "lower.tif")
    with pytest.raises(sdm.InputError, match="Null models move presences"):
        null_models(model_of([GLM], measured()), tmp_path / "null.csv")
    shown = []
    stop = sdm.Progress(show=shown.append, cancelled=lambda: len(shown) > 20)
    with pytest.raises(sdm.Cancelled):
        confidence(glm, layers, tmp_path / "decision.tif", method="bootstrap", progress=stop)
    assert not list(tmp_path.iterdir())
