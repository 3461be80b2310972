"""GM-SMAP: its mixtures, its spatial step, and maps without seams."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from support import (
    member_of,
    model_of,
    read_raster,
    true_probability,
    virtual_sample,
    write_raster,
)

import sdm_engine as sdm
from sdm_engine.predictors.segmentation import Segmentation
from sdm_engine.raster.stack import Stack

# In the order of their names, as a model holds them.
SAMPLE = virtual_sample().select([0, 2, 1])


@cache
def fitted(*others, levels=3):
    return model_of([sdm.algorithm("gmsmap", levels=levels), *map(sdm.algorithm, others)], SAMPLE)


def landscape(folder):
    """Layers of a smooth climate measured with noise, their values, and the true range."""
    y, x = np.mgrid[:75, :90]
    smooth = np.array([13 + 7 * np.sin(x / 17), 1000 + 300 * np.cos(y / 15), 0.5 + 0 * x])
    noise = np.random.default_rng(0).normal(size=smooth.shape).T * [2.5, 150, 0.1]
    bands = (smooth + noise.T).astype("float32")
    bands = bands[[0, 2, 1]]
    bands[1, 20:37, 30:55] = np.nan
    truth = true_probability(smooth.reshape(3, -1).T).reshape(x.shape) > 0.5
    return write_raster(folder / "layers.tif", bands, SAMPLE.names, size=0.1), bands, truth


def test_one_cluster_a_class_is_quadratic_discriminant_analysis():
    member = member_of(sdm.algorithm("gmsmap", components=1), SAMPLE)
    added, joint = np.diag(0.01 * SAMPLE.values.var(axis=0)), []
    for rows in (SAMPLE.values[SAMPLE.present], SAMPLE.values[~SAMPLE.present]):
        normal = multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True) + added)
        joint.append(len(rows) * normal.pdf(SAMPLE.values))
    assert_allclose(member.predict(SAMPLE.columns), joint[0] / sum(joint), atol=1e-6)


def test_a_cluster_lies_at_the_weighted_mean():
    weights, present = np.where(SAMPLE.values[:, 1] > 0.5, 4.0, 1.0), SAMPLE.present
    sample = replace(SAMPLE, weights=weights)
    found = member_of(sdm.algorithm("gmsmap", components=1), sample).predictor
    expected = np.average(SAMPLE.values[present], 0, weights[present])
    assert_allclose(found.presence.means[0], expected, rtol=0.02)
    assert found.prior == pytest.approx(weights[present].sum() / weights.sum())


def test_damaged_mixtures_are_refused():
    good = fitted().members[0].predictor
    for change in (
        {"prior": 1.0},
        {"segmentation": Segmentation(40, 0.9)},
        {"absence": replace(good.absence, whiteners=good.absence.whiteners[:, 1:])},
    ):
        with pytest.raises(sdm.InputError):
            replace(good, **change).check(3)


def test_the_spatial_step_follows_the_papers_recursions():
    posterior = np.random.default_rng(0).random((8, 8)).astype("float32")
    prior, theta = np.array([0.7, 0.3]), 0.8
    likelihoods = [np.stack([1 - posterior, posterior], axis=2) / prior]
    for size in (4, 2):
        below = likelihoods[-1]
        mixed = theta * below + (1 - theta) / 2 * below.sum(axis=2, keepdims=True)
        likelihoods.append(mixed.reshape(size, 2, size, 2, 2).prod(axis=(1, 3)))
    classes = likelihoods.pop().argmax(axis=2)
    for joint in reversed(likelihoods):
        for y, x in product(range(len(joint)), repeat=2):
            chances = np.full(2, (1 - theta) / 2)
            for dy, dx, weight in ((0, 0, 3), (y % 2 * 2 - 1, 0, 2), (0, x % 2 * 2 - 1, 2)):
                above = y // 2 + dy, x // 2 + dx
                known = min(above) >= 0 and max(above) < len(classes)
                chances += theta / 7 * weight * (np.eye(2)[classes[above]] if known else 0.5)
            joint[y, x] *= chances
        classes = joint.argmax(axis=2)
    found = Segmentation(2, theta).revised(posterior, 0.3, 0, 0)
    assert_allclose(found, joint[..., 1] * 0.3 / (joint @ prior), atol=1e-6)
    assert_array_equal(found > 0.3, classes)


@given(st.integers(0, 10_000), st.integers(1, 3), st.integers(0, 20), st.integers(0, 20))
def test_nothing_beyond_its_reach_changes_a_cell(seed, levels, row, column):
    rng, step = np.random.default_rng(seed), Segmentation(levels, 0.99)
    scores = rng.choice(np.float32([0, 0.2, 0.45, 0.6, 0.8, 1, np.nan]), (60, 60))
    whole = step.revised(scores, 0.5, 0, 0)
    assert_array_equal(np.isnan(whole), np.isnan(scores))
    size, inner = 2 * step.reach + 5, slice(step.reach, step.reach + 5)
    piece = step.revised(scores[row : row + size, column : column + size], 0.5, row, column)
    assert_array_equal(piece[inner, inner], whole[row:, column:][inner, inner])


@pytest.mark.parametrize("others", [(), ("cart",)])
def test_maps_have_no_seams(others, tmp_path, monkeypatch):
    layers, bands, _ = landscape(tmp_path)
    model, files = fitted(*others), {"members": tmp_path / "members.tif"}
    full = ~np.isnan(bands[1])
    members = np.full((len(model.members), *full.shape), np.nan, "float32")
    members[:, full] = model.member_scores(bands[:, full])
    members[-1] = model.members[-1].predictor.in_context(members[-1], 0, 0)
    for shape, threads in (((128, 90), 1), ((4, 90), 3), ((16, 48), 2)):
        monkeypatch.setattr(Stack, "tile_shape", shape)
        sdm.project(model, layers, tmp_path / "map.tif", threads=threads, **files)
        assert_array_equal(read_raster(files["members"], None), members)
        assert_array_equal(
            read_raster(tmp_path / "map.tif")[full], model.combined(members[:, full])
        )


def test_segmentation_removes_speckle_and_can_be_turned_off(tmp_path):
    layers, bands, truth = landscape(tmp_path)
    full, errors = ~np.isnan(bands[1]), []
    for levels in (3, 0):
        sdm.project(fitted(levels=levels), layers, tmp_path / "map.tif")
        found = read_raster(tmp_path / "map.tif")[full]
        errors.append(((found > 0.5) != truth[full]).mean())
    assert_array_equal(found, fitted().scores(bands[:, full]))
    assert errors[0] < 0.7 * errors[1]
