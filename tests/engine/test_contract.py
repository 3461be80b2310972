"""What every algorithm must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score
from support import (
    as_frame,
    member_of,
    model_of,
    read_raster,
    true_probability,
    virtual_sample,
    write_raster,
)

import sdm_engine as sdm
from sdm_engine.data.sample import Sample, as_columns

MEASURING = [name for name, kind in sdm.ALGORITHMS.items() if "presence" not in kind.response_types]

every = pytest.mark.parametrize("name", list(sdm.ALGORITHMS))
of_presences = pytest.mark.parametrize("name", [k for k in sdm.ALGORITHMS if k not in MEASURING])
of_measurements = pytest.mark.parametrize("name", MEASURING)

SAMPLE = virtual_sample(classes=True, background=True)
FRESH = virtual_sample(rows=1200, seed=1, classes=True)


def true_measurement(sample):
    chance = true_probability(sample.values)
    return np.log(chance / (1 - chance))


def measured(sample, expected):
    noise = np.random.default_rng(7).normal(size=len(sample))
    return replace(sample, response=expected + noise, response_type="continuous")


SURVEY = virtual_sample(rows=300, classes=True)
MEASURED = measured(SURVEY, true_measurement(SURVEY))


def sample_for(name):
    return MEASURED if name in MEASURING else SAMPLE


def quick(name):
    """Defaults, but for fewer trees."""
    settings = sdm.ALGORITHMS[name].settings()
    return sdm.algorithm(name, **({"trees": 60} if "trees" in settings else {}))


@cache
def fitted(name):
    return model_of([quick(name)], sample_for(name), threads=1)


def scores(model, sample=FRESH):
    return sdm.predict(model, as_frame(sample))["suitability"]


@of_presences
@pytest.mark.parametrize("background", [False, True])
def test_it_finds_the_true_niche(name, background):
    model = fitted(name) if background else model_of([quick(name)], virtual_sample(classes=True))
    found = scores(model)
    assert ((found >= 0) & (found <= 1)).all()
    # A box that gives only two scores cannot rank the places inside it.
    least = 0.7 if len(np.unique(found)) == 2 else 0.8
    assert roc_auc_score(true_probability(FRESH.values) > 0.5, found) > least
    assert model.metrics.auc > 0.62
    if not background:
        assert found.mean() == pytest.approx(FRESH.response.mean(), abs=0.06)


@of_measurements
def test_it_finds_the_true_measurement(name):
    found = member_of(quick(name), MEASURED).predict(FRESH.columns, clamp=False)
    assert np.sqrt(np.mean((found - true_measurement(FRESH)) ** 2)) < 0.4
    assert fitted(name).errors.explained > 0.9


@every
def test_one_seed_gives_one_file_whatever_the_threads_and_column_order(name, tmp_path):
    sdm.save_model(fitted(name), tmp_path / "one.sdmz")
    sdm.save_model(
        model_of([quick(name)], sample_for(name).select([3, 1, 0, 2]), threads=3),
        tmp_path / "two.sdmz",
    )
    assert (tmp_path / "one.sdmz").read_bytes() == (tmp_path / "two.sdmz").read_bytes()


@every
def test_saving_and_loading_changes_nothing(name, tmp_path):
    sdm.save_model(fitted(name), tmp_path / "one.sdmz")
    loaded = sdm.load_model(tmp_path / "one.sdmz")
    assert_array_equal(scores(loaded), scores(fitted(name)))
    sdm.save_model(loaded, tmp_path / "two.sdmz")
    assert (tmp_path / "one.sdmz").read_bytes() == (tmp_path / "two.sdmz").read_bytes()


@every
def test_a_map_cell_equals_the_point_prediction(name, tmp_path):
    bands = FRESH.columns.reshape(4, 30, 40).copy()
    bands[1, 3:9, 5:30] = np.nan
    layers = write_raster(tmp_path / "layers.tif", bands[::-1], FRESH.names[::-1], size=0.1)
    sdm.project(fitted(name), layers, tmp_path / "map.tif")
    expected = np.where(np.isnan(bands[1]), np.nan, scores(fitted(name)).reshape(30, 40))
    # Only a method with a spatial step changes anything here.
    expected = fitted(name).members[0].predictor.in_context(expected.astype("float32"), 0, 0)
    assert_array_equal(read_raster(tmp_path / "map.tif"), expected)


@every
def test_a_row_scores_the_same_alone_as_among_others(name):
    member = member_of(quick(name), sample_for(name))
    together = member.predict(FRESH.columns)
    assert_array_equal(
        [member.predict(FRESH.columns[:, [row]])[0] for row in range(20)], together[:20]
    )
    assert member.predict(FRESH.columns[:, :0]).shape == (0,)


@every
@pytest.mark.parametrize("clamp", [True, False])
def test_scores_are_finite_far_beyond_the_data(name, clamp):
    extremes = np.random.default_rng(0).choice([-1e9, -50, 0, 99, 1e9], (200, 4))
    member = member_of(quick(name), sample_for(name), calibrated=True)
    found = member.predict(as_columns(extremes), clamp)
    assert (np.isfinite(found) if name in MEASURING else (found >= 0) & (found <= 1)).all()


@every
def test_only_the_right_methods_are_clamped(name):
    member = member_of(quick(name), sample_for(name))
    sample = sample_for(name)
    edge = sample.values[sample.present][:50].copy()
    edge[:, 1] = sample.values[:, 1].max()
    beyond = edge + np.array([0, 1e5, 0, 0])
    if sdm.ALGORITHMS[name].clamped:
        assert_array_equal(member.predict(as_columns(beyond)), member.predict(as_columns(edge)))
    else:
        assert member.predict(as_columns(beyond)).max() < fitted(name).threshold


@of_presences
def test_classes_are_used_or_said_to_be_left_out(name):
    soil, kind = SAMPLE.values[:, 3], sdm.ALGORITHMS[name]
    member = member_of(quick(name), SAMPLE.take(~SAMPLE.present | (soil % 2 == 1)))
    if kind.accepts_categorical:
        found, good = member.predict(FRESH.columns), FRESH.values[:, 3] % 2 == 1
        assert found[good].mean() > 2 * found[~good].mean()
    else:
        assert "left out soil" in member.notes[0]


@of_measurements
def test_classes_shift_a_measurement(name):
    sample = measured(SURVEY, 3 * (SURVEY.values[:, 3] % 2))
    found, good = member_of(quick(name), sample).predict(FRESH.columns), FRESH.values[:, 3] % 2 == 1
    assert found[good].mean() - found[~good].mean() == pytest.approx(3, abs=0.4)


DEGENERATE = {
    "separated": lambda x, y: (
        np.column_stack([np.where(y, 11, 0) + x[:, 2] * np.where(y, 1, 10)]),
        y,
    ),
    "collinear": lambda x, y: (
        np.column_stack([x[:, 0], x[:, 1], x[:, 0] - x[:, 1], 2 * x[:, 0]]),
        y,
    ),
    "identical presences": lambda x, y: (np.where(y[:, None], x[0], x), y),
    "two values": lambda x, y: ((x > np.median(x, axis=0)).astype(float), y),
    "huge and tiny units": lambda x, y: (x * [1e9, 1e-9, 1] + [0, 0, 1e4], y),
    "two presences": lambda x, y: (x, np.arange(len(y)) < 2),
    "more variables than rows": lambda x, y: (
        np.random.default_rng(0).random((32, 40)),
        np.arange(32) < 16,
    ),
}


@of_presences
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_a_valid_fit_or_a_clear_error(name, case):
    base = virtual_sample(rows=150)
    values, response = DEGENERATE[case](base.values, base.present)
    sample = Sample.of([f"v{i}" for i in range(values.shape[1])], values, response)
    try:
        model = model_of([quick(name)], sample)
    except sdm.FitError as error:
        assert case not in ("separated", "huge and tiny units")
        assert str(error).startswith(name) and ";" in str(error)
        return
    found = model.scores(sample.columns).astype(float)
    assert ((found >= 0) & (found <= 1)).all() and np.isfinite(model.threshold)
    assert found[sample.present].mean() >= found[~sample.present].mean()


@of_measurements
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_measurements_give_a_valid_fit_or_a_clear_error(name, case):
    base = virtual_sample(rows=150)
    values, high = DEGENERATE[case](base.values, base.present)
    names, points = (
        [f"v{i}" for i in range(values.shape[1])],
        base.points.take(np.arange(len(high))),
    )
    sample = Sample.of(names, values, high, points=points, response_type="continuous")
    try:
        model = model_of([quick(name)], sample)
    except sdm.FitError as error:
        assert case == "more variables than rows"
        assert str(error).startswith(name) and ";" in str(error)
        return
    found = model.scores(sample.columns)
    assert np.isfinite(found).all() and found[high].mean() >= found[~high].mean()
