"""Spatial terms in any algorithm, and regressions with correlated errors."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.metrics.pairwise import haversine_distances
from support import as_frame, member_of, model_of, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.data.places import Places
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.spatial_terms import METHODS, SpatialTerms, pattern_of

GLM = sdm.algorithm("glm")
every_method = pytest.mark.parametrize("method", METHODS)


def apart_km(points):
    return 6371.0088 * haversine_distances(np.radians(np.c_[points.y, points.x]))


def patchy(kind="presence", rows=500, strength=2.0, seed=0, west=0):
    """A response to heat, plus a hill in the middle that no variable explains."""
    rng = np.random.default_rng(seed)
    (x, y), values = rng.uniform(0, 10, (2, rows)), rng.normal(size=(rows, 2))
    link = values[:, 0] + strength * (np.cos((x - 5) / 2) + np.cos((y - 5) / 2) - 0.5)
    response = {
        "presence": rng.random(rows) < expit(link),
        "continuous": rng.normal(link),
        "count": rng.poisson(np.exp(link / 2)),
        "ordinal": 1 + rng.binomial(3, expit(link)),
    }[kind]
    points = Points((x + west + 180) % 360 - 180, y, "EPSG:4326")
    return Sample.of(["heat", "rain"], values, response, points=points, response_type=kind)


def table_of(member, title):
    return {row[0]: row[1:] for f in member.findings if f.title == title for row in f.rows}


@every_method
@pytest.mark.parametrize("kind", ["presence", "continuous", "count", "ordinal"])
def test_terms_absorb_the_structure_and_maps_keep_the_mean(method, kind):
    sample = patchy(kind)
    model = model_of([GLM], sample, spatial_terms=method)
    _, (before,), (after,) = table_of(model.members[0], "Spatial terms").values()
    assert before > 0.25 and abs(after) < before / 3
    scores = model.scores(sample.columns)
    assert model.sample.names == ["heat", "rain"]
    assert scores.mean() == pytest.approx(sample.response.mean(), abs=0.02)
    assert np.corrcoef(scores, sample.values[:, 0])[0, 1] > 0.9


def test_a_trend_removes_the_bias_from_a_confounded_variable():
    base = patchy("continuous", strength=0)
    east = base.points.x - 5
    sample = replace(base, values=base.values + np.c_[east / 3, 0 * east])
    sample = replace(sample, response=base.response + east / 3 + east)
    step, line = np.array([[0, 1], [0, 0]], "float32"), [sdm.algorithm("glm", degree=1)]
    assert np.diff(model_of(line, sample).scores(step)) > 2
    found = model_of(line, sample, spatial_terms="trend", trend_degree=1).scores(step)
    assert np.diff(found) == pytest.approx(1, abs=0.15)


@every_method
@pytest.mark.parametrize("keep", [False, True])
def test_a_rows_own_response_never_reaches_its_held_out_score(method, keep):
    sample = patchy("continuous", rows=200)
    settings = {"spatial_terms": method, "keep_spatial_terms": keep}
    first = model_of([GLM], sample, **settings).held_out
    tested = first.folds == 0
    response = sample.response.copy()
    response[first.rows[tested]] += 50
    second = model_of([GLM], replace(sample, response=response), **settings).held_out
    assert_array_equal(first.rows, second.rows)
    assert_array_equal(first.consensus[tested], second.consensus[tested])
    assert (first.consensus[~tested] != second.consensus[~tested]).all()


def test_the_autocovariate_is_the_mean_of_other_sites_even_with_repeated_rows():
    sample = patchy("continuous", rows=60)
    twice = sample.take(np.tile(np.arange(60), 2))
    options, places = SpatialTerms("autologistic", autologistic_sites=5), Places.of(twice.points)
    found = pattern_of(options, places, twice.response, twice.weights, twice.response).at(places)
    means = sample.response[np.argsort(apart_km(sample.points))[:, 1:6]].mean(axis=1)
    assert_allclose(found[0, :60], (means - means.mean()) / means.std(), atol=1e-9)


def test_eigenvectors_are_those_of_the_centred_matrix_and_the_right_ones_are_chosen():
    points, ones = patchy(rows=120).points, np.ones(120)
    places, options = Places.of(points), SpatialTerms("eigenvectors")
    range_km = pattern_of(options, places, ones, ones, points.x).size
    centring = np.eye(120) - 1 / 120
    weights = np.exp(-apart_km(points) / range_km) - np.eye(120)
    vectors = np.linalg.eigh(centring @ weights @ centring)[1][:, [-7, -2]].T
    found = pattern_of(options, places, ones, ones, 2 * vectors[0] + vectors[1]).at(places)
    assert_allclose(abs(found @ vectors.T), np.sqrt(120) * np.eye(2), atol=1e-6)


@every_method
def test_the_antimeridian_is_no_seam(method):
    line = [sdm.algorithm("glm", degree=1)]
    first, second = (
        model_of(line, patchy(west=west), spatial_terms=method).scores(patchy().columns)
        for west in (0, 175)
    )
    assert_allclose(first, second, atol=1e-3)


@every_method
@pytest.mark.parametrize(("name", "reduction"), [("glm", "pca"), ("brt", "none")])
def test_kept_terms_map_the_hill_and_survive_saving(tmp_path, method, name, reduction):
    settings = {"spatial_terms": method, "keep_spatial_terms": True, "collinearity": reduction}
    files = {"output": tmp_path / "m.sdmz", "report": tmp_path / "r.html"}
    bands = np.random.default_rng(1).normal(size=(2, 20, 20))
    layers = write_raster(tmp_path / "l.tif", bands, ["heat", "rain"], size=0.5)
    y, x = np.indices((20, 20)).reshape(2, -1) / 2 + 0.25
    hill = np.cos((x - 5) / 2) + np.cos((y - 5) / 2) - 0.5
    chances = expit(bands[0].ravel() + 2 * hill)
    records = as_frame(patchy(rows=400))[["pa"]].assign(lon=x, lat=10 - y)
    records["pa"] = 1 * (np.random.default_rng(2).random(400) < chances)
    files = files if (method, name) == ("trend", "glm") else {"output": files["output"]}
    model = sdm.fit(records, layers, name, folds=2, **settings, **files)
    sdm.project(files["output"], layers, tmp_path / "map.tif")
    found = read_raster(tmp_path / "map.tif").ravel()
    assert np.corrcoef(found, chances)[0, 1] > 0.85
    assert_allclose(np.sort(found), np.sort(model.scores(model.sample.columns)), atol=1e-6)
    assert "report" not in files or "kept in scores and maps" in files["report"].read_text()


def test_any_algorithm_takes_terms_or_says_why_not(tmp_path):
    methods = [sdm.algorithm(name) for name in ("bioclim", "gam", "maxent", "cart")]
    methods += [sdm.algorithm("rf", trees=30), sdm.algorithm("glm", terms="heat")]
    sample = patchy(rows=300)
    model = model_of(methods, sample, spatial_terms="trend", tune="rf.trees = 20, 30")
    notes = {member.label: " ".join(member.notes) for member in model.members}
    assert "no spatial terms" in notes["bioclim"] and "no use of the spatial" in notes["glm"]
    scores = model.member_scores(sample.columns)
    assert not model.failures and np.abs(scores.mean(axis=1) - sample.response.mean()).max() < 0.03
    sdm.save_model(model, tmp_path / "m.sdmz")
    assert_array_equal(sdm.load_model(tmp_path / "m.sdmz").member_scores(sample.columns), scores)


def test_terms_that_cannot_be_made_are_refused():
    with pytest.raises(sdm.InputError, match="need coordinates"):
        model_of([GLM], replace(patchy(), points=None), spatial_terms="trend")
    with pytest.raises(sdm.InputError, match="Small models"):
        model_of([GLM], patchy(), spatial_terms="trend", small_models=True)
    with pytest.raises(sdm.InputError, match="longitude and latitude"):
        sample = replace(patchy(), points=replace(patchy().points, crs=None))
        model_of([GLM], sample, spatial_terms="trend", keep_spatial_terms=True)


def neighbour_weights(points, count=8):
    links = np.zeros((len(points), len(points)))
    np.put_along_axis(links, np.argsort(apart_km(points))[:, 1 : count + 1], 1, axis=1)
    links = np.maximum(links, links.T)
    return links / links.sum(axis=1, keepdims=True)


def correlation(name, points, measures):
    if name == "gls":
        range_km, nugget = measures[:2]
        return (1 - nugget) * np.exp(-apart_km(points) / range_km) + nugget * np.eye(len(points))
    spread = np.linalg.inv(np.eye(len(points)) - measures[0] * neighbour_weights(points))
    return spread @ spread.T


def correlated(name, seed, rows=120):
    """2 + 3 × heat, where heat and the errors are both patchy."""
    rng = np.random.default_rng(seed)
    points = Points(*rng.uniform(0, 10, (2, rows)), "EPSG:4326")
    root = np.linalg.cholesky(correlation(name, points, (200, 0.15) if name == "gls" else (0.85,)))
    heat, errors = (root @ rng.normal(size=(rows, 2))).T
    response = 2 + 3 * heat + errors
    return Sample.of(["heat"], heat[:, None], response, points=points, response_type="continuous")


@pytest.mark.parametrize("name", ["gls", "sar"])
def test_coefficients_are_statsmodels_at_the_likelihoods_maximum(name):
    sample = correlated(name, 0)
    member = member_of(sdm.algorithm(name), sample)
    measures = [row[0] for row in table_of(member, "Spatial errors").values()]
    design = np.vander(sample.values[:, 0], 3, increasing=True)

    def theirs(measures):
        return sm.GLS(sample.response, design, correlation(name, sample.points, measures)).fit()

    def deviance(measures):
        fit, shape = theirs(measures), correlation(name, sample.points, measures)
        if name == "sar":
            return -2 * fit.llf
        # The restricted likelihood is that of contrasts which the terms cannot affect.
        contrasts = np.linalg.svd(design)[0][:, 3:]
        spread = fit.scale * contrasts.T @ shape @ contrasts
        return -2 * multivariate_normal(cov=spread).logpdf(sample.response @ contrasts)

    fit, found = theirs(measures), np.array(list(table_of(member, "Coefficients").values()))
    assert_allclose(found, np.c_[fit.params, fit.bse, fit.tvalues, fit.pvalues], 1e-6, 1e-12)
    assert_allclose(member.predict(sample.columns), fit.fittedvalues, atol=1e-4)
    for index, value in enumerate(measures[: 2 if name == "gls" else 1]):
        best = minimize_scalar(
            lambda other, at=index: deviance([*measures[:at], other, *measures[at + 1 :]]),
            bounds=(0.7 * value, 1.3 * value if value > 1 else min(1.3 * value, 0.999)),
        )
        assert deviance(measures) < best.fun + 1e-3


@pytest.mark.parametrize("name", ["gls", "sar"])
def test_intervals_cover_the_slope_where_a_glms_do_not(name):
    covered = {name: 0, "glm": 0}
    for seed in range(60):
        sample = correlated(name, seed)
        for method in covered:
            member = member_of(sdm.algorithm(method, degree=1), sample)
            slope, error = table_of(member, "Coefficients")["heat"][:2]
            covered[method] += abs(slope - 3) < 1.98 * error
    assert covered[name] >= 53 and covered["glm"] <= 45


@pytest.mark.parametrize("name", ["gls", "sar"])
def test_limits_and_repeated_places(name):
    sample, method = correlated(name, 0), sdm.algorithm(name, degree=1)
    with pytest.raises(sdm.FitError, match="needs coordinates"):
        member_of(method, replace(sample, points=None))
    with pytest.raises(sdm.FitError, match="at most"):
        member_of(method, sample.take(np.arange(method.most_rows + 1) % 120))
    crowded = replace(sample, points=sample.points.take(np.arange(120) % 10))
    slope = table_of(member_of(method, crowded), "Coefficients")["heat"][0]
    assert slope == pytest.approx(3, abs=0.5)
