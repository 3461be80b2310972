"""Moran's I against its definition, and the tool that reports it."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.metrics.pairwise import haversine_distances
from support import listener, model_of, virtual_sample

import sdm_engine as sdm
from sdm_engine.base.errors import Cancelled
from sdm_engine.data.geodesy import Points
from sdm_engine.data.places import Places
from sdm_engine.evaluation import moran
from sdm_engine.evaluation.residuals import residuals_of
from sdm_engine.tools.autocorrelation import autocorrelation


def scattered(count, width=10, height=10):
    lon, lat, noise = np.random.default_rng(0).uniform(-1, 1, (3, count))
    return pd.DataFrame({"lon": width * lon, "lat": height * lat, "v": np.sin(4 * lon) + noise})


def apart_km(frame):
    return 6371.0088 * haversine_distances(np.radians(frame[["lat", "lon"]]))


def defined_i(weights, values):
    centred = values - np.mean(values)
    return len(values) / weights.sum() * (centred @ weights @ centred) / (centred @ centred)


def weights_of(frame):
    apart = apart_km(frame)
    plain = np.divide(1, apart, out=np.zeros_like(apart), where=apart > 0)
    return plain, plain / plain.sum(axis=1, keepdims=True)


def test_the_whole_globe_with_repeated_places_matches_the_matrices():
    frame = scattered(1300, 180, 90)
    frame.loc[:40, ["lon", "lat"]] = frame.loc[100:140, ["lon", "lat"]].to_numpy()
    found = autocorrelation(None, frame, field="v", edges_km="0, 900, 7000, 20100").structure
    values, apart = frame["v"].to_numpy(), apart_km(frame)
    expected = [defined_i(weights, values) for weights in weights_of(frame)]
    assert_allclose([found.plain.i, found.row_standardised.i], expected, 1e-9)
    for item in found.classes:
        inside = (apart > item.from_km) & (apart <= item.to_km)
        gaps = (values[:, None] - values)[inside]
        assert item.pairs == inside.sum() / 2
        expected = defined_i(1.0 * inside, values), np.mean(gaps**2) / 2, apart[inside].mean()
        assert_allclose((item.moran.i, item.semivariance, item.mean_km), expected, 1e-9)


def test_the_moments_are_those_of_every_permutation():
    frame = scattered(7)
    found = autocorrelation(None, frame, field="v", edges_km="0, 1000").structure
    near = 1.0 * ((apart_km(frame) > 0) & (apart_km(frame) <= 1000))
    tests = found.plain, found.row_standardised, found.classes[0].moran
    for test, weights in zip(tests, (*weights_of(frame), near), strict=True):
        every = [defined_i(weights, np.array(order)) for order in permutations(frame["v"])]
        assert_allclose([test.expected, test.sd_randomisation], [np.mean(every), np.std(every)])


def test_noise_is_significant_one_time_in_twenty():
    frame, rng = scattered(150), np.random.default_rng(1)
    places = Places.at(frame["lon"].to_numpy(), frame["lat"].to_numpy())
    found = [
        moran.spatial_structure(places, rng.normal(size=150), np.array([0, 1.0]), threads=1)
        for _ in range(200)
    ]
    assert 3 <= sum(item.row_standardised.p < 0.05 for item in found) <= 18


def test_the_antimeridian_the_crs_and_the_threads_change_nothing():
    frame = scattered(700)
    found = autocorrelation(None, frame, field="v", threads=1).structure
    assert found == autocorrelation(None, frame, field="v", threads=3).structure
    metres = Points(frame["lon"].to_numpy(), frame["lat"].to_numpy(), "EPSG:4326").to("EPSG:3857")
    for other, settings in (
        (frame.assign(lon=frame["lon"] % 360 - 180), {}),
        (pd.DataFrame({"x": metres.x, "y": metres.y, "v": frame["v"]}), {"crs": "EPSG:3857"}),
    ):
        moved = autocorrelation(None, other, field="v", **settings).structure
        assert moved.plain.i == pytest.approx(found.plain.i, rel=1e-9)
        assert [c.pairs for c in moved.classes] == [c.pairs for c in found.classes]


def test_a_chessboard_without_a_crs(tmp_path):
    x, y = np.indices((6, 6)).reshape(2, -1)
    frame, report = (
        pd.DataFrame({"x": 1000 * x, "y": 1000 * y, "v": (x + y) % 2}),
        tmp_path / "r.html",
    )
    found = autocorrelation(None, frame, field="v", edges_km="0, 0.5, 1, 1.5", report=report)
    assert list(found.classes["pairs"]) == [0, 60, 50]
    assert_allclose(found.classes["moran_i"], [np.nan, -1, 1])
    assert_allclose(found.classes["semivariance"], [np.nan, 0.5, 0], atol=1e-12)
    assert "less alike" in report.read_text() and "taken to be metres" in report.read_text()


@pytest.mark.parametrize("scores", ["held_out", "fitted"])
def test_a_models_residuals_and_their_files(tmp_path, scores):
    model = model_of([sdm.algorithm("glm")], virtual_sample(rows=200))
    files = {name: tmp_path / f"{name}.csv" for name in ("output", "residuals")}
    found = autocorrelation(model, scores=scores, report=tmp_path / "r.html", **files)
    own = model.held_out.mean_scores(200), model.scores(model.sample.columns)
    rows = pd.read_csv(files["residuals"])
    assert_allclose(rows["residual"], model.sample.response - own[scores == "fitted"], atol=1e-6)
    again = autocorrelation(None, rows, field="residual").structure
    assert again.plain.i == pytest.approx(found.structure.plain.i, abs=1e-6)
    assert len(pd.read_csv(files["output"])) == 12
    assert (tmp_path / "r.html").read_text().count("data:text/csv") == 2


def test_deviance_residuals_square_to_the_deviance():
    rng = np.random.default_rng(0)
    mean = rng.uniform(0.1, 0.9, 50)
    counts, present = 1.0 * rng.poisson(mean), 1.0 * (rng.random(50) < mean)
    found = residuals_of(counts, mean, "count", "deviance")
    assert np.mean(found**2) == pytest.approx(mean_poisson_deviance(counts, mean))
    found = residuals_of(present, mean, "presence", "deviance")
    assert np.mean(found**2) == pytest.approx(2 * log_loss(present, mean))
    assert residuals_of(np.array([8.0]), np.array([4.0]), "count", "pearson") == 2


def test_unusable_rows_are_counted():
    frame, (progress, messages) = scattered(30), listener()
    frame.loc[0, "v"], frame.loc[1, "lon"], frame.loc[2, "lat"] = np.nan, np.nan, 95
    assert autocorrelation(None, frame, field="v", progress=progress).structure.points == 27
    assert sum(text.startswith("Left out") for text in messages) == 2


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (scattered(3), {}, "there are 3; add"),
        (scattered(60), {}, "there are 60; use a random sample"),
        (scattered(9).assign(v=2), {}, "Every value is 2"),
        (scattered(9).assign(lon=1, lat=2), {}, "at one place"),
        (scattered(9), {"edges_km": "5, 3"}, "rising"),
        (scattered(9), {"edges_km": "0, far"}, "rising"),
        (scattered(9), {"field": ""}, "Give either"),
        (None, {}, "Give either"),
    ],
)
def test_bad_input(monkeypatch, frame, settings, message):
    monkeypatch.setattr(moran, "MOST_POINTS", 50)
    with pytest.raises(sdm.InputError, match=message):
        autocorrelation(None, frame, **{"field": "v"} | settings)


def test_cancelling_leaves_nothing(tmp_path):
    shares = []
    progress = sdm.Progress(show=shares.append, cancelled=lambda: len(shares) > 1)
    with pytest.raises(Cancelled):
        autocorrelation(
            None, scattered(2000), field="v", output=tmp_path / "o.csv", progress=progress
        )
    assert not list(tmp_path.iterdir())
