"""Niche overlap: against a direct calculation, known answers and true nulls."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.decomposition import PCA

import sdm_engine as sdm
from benchmarks.overlap import p_values
from sdm_engine.analysis.niche_comparison import OverlapOptions, compare_niches
from sdm_engine.analysis.niche_space import Conditions
from sdm_engine.base.progress import DEFAULT_PROGRESS

QUICK = OverlapOptions(repeats=19)


def conditions(records, region):
    return Conditions(records, region, np.full(len(region), 1 / len(region)))


def compared(sets, **settings):
    return compare_niches(sets, replace(QUICK, **settings), DEFAULT_PROGRESS)


@pytest.mark.parametrize("corrected", [False, True])
def test_overlap_agrees_with_unbinned_kernels_on_scikit_learns_components(corrected):
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0.6, 0.1], [0, 1, 0.5], [0, 0, 0.4]]) * [1, 30, 500]
    regions = [(rng.normal(size=(3000, 3)) + shift) @ mixing for shift in (0, 0.3)]
    records = [rng.normal(centre, 0.4, (300, 3)) @ mixing for centre in (-0.1, 0.3)]
    pooled = np.vstack(regions)
    pca = PCA(2).fit((pooled - pooled.mean(0)) / pooled.std(0))
    axis, surfaces, insides = np.linspace(-6, 6, 400), [], []
    for pair in zip(records, regions, strict=True):
        own, region = (pca.transform((x - pooled.mean(0)) / pooled.std(0)) for x in pair)
        width = own.std(0) * len(own) ** (-1 / 6)

        def kernels(points, x, y, width=width):
            return (norm.pdf(z[:, None], points[:, k], width[k]) for k, z in enumerate((x, y)))

        density, offered = (np.inner(*kernels(points, axis, axis)) for points in (own, region))
        density *= density >= np.multiply(*kernels(own, *own.T)).sum(1).min()
        surface = density / (offered + 1e-300) if corrected else density
        surfaces.append(surface / surface.sum())
        insides.append(density / density.sum())
    found = compared(list(map(conditions, records, regions)), correct_availability=corrected)
    one, two = surfaces
    expected = {
        "schoener_d": 1 - np.abs(one - two).sum() / 2,
        "warren_i": 1 - ((np.sqrt(one) - np.sqrt(two)) ** 2).sum() / 2,
        "expansion": insides[1][insides[0] == 0].sum(),
        "unfilling": insides[0][insides[1] == 0].sum(),
    }
    assert {name: found.measures[name] for name in expected} == pytest.approx(expected, abs=0.02)
    assert found.space.shares[:2] == pytest.approx(pca.explained_variance_ratio_)


def test_expansion_counts_only_conditions_that_both_regions_have():
    rng = np.random.default_rng(1)

    def box(west, east, count):
        return rng.uniform((west, 0), (east, 10), (count, 2))

    native = conditions(box(0, 10, 3000), box(0, 20, 5000))
    # A quarter is as at home, a quarter is new, and half has no match in the native region.
    spread = box(0, 40, 4000)
    sets = [native, conditions(spread, box(0, 40, 5000))]
    found, back = compared(sets).measures, compared(sets[::-1]).measures
    assert found["expansion"] == pytest.approx(0.5, abs=0.07)
    assert found["second_unshared"] == pytest.approx(0.5, abs=0.07)
    assert back["unfilling"] == pytest.approx(found["expansion"])
    assert back["schoener_d"] == pytest.approx(found["schoener_d"])
    same = compared([native, native], margin=0.1).measures
    assert [same[name] for name in ("schoener_d", "warren_i", "stability")] == pytest.approx(
        [1] * 3
    )


def test_the_tests_hold_their_level_where_the_published_shuffle_does_not():
    rng = np.random.default_rng(2)
    home, away = (rng.normal(shift, 1, (1200, 3)) for shift in (0, [1, -0.5, 1]))

    def rate(other, case, test="equivalency", options=QUICK, pairs=60, records=60):
        regions = [(values, values) for values in (home, other)]
        return np.mean([p[test] <= 0.05 for p in p_values(regions, case, pairs, options, records)])

    # A test at the 5% level rejects over 7 of 60 once in a hundred times.
    for other in home, away:
        assert rate(other, "equal") <= 7 / 60
        assert rate(other, "unrelated", "similarity") <= 7 / 60
    shuffle = replace(QUICK, equivalency="pooled", correct_availability=False)
    assert rate(away, "equal", options=shuffle, pairs=20) > 0.25
    assert rate(home, "shifted", pairs=20, records=200) > 0.5
    assert rate(home, "equal", "similarity", pairs=20) > 0.25


def test_regions_with_nothing_in_common_are_not_tested():
    rng = np.random.default_rng(3)
    regions = [rng.normal(centre, 1, (500, 2)) for centre in (0, 40)]
    found = compared([conditions(region[:50], region) for region in regions])
    assert found.measures["schoener_d"] == 0 and found.measures["second_unshared"] > 0.999
    assert np.isnan([found.measures["expansion"], found.p_values["equivalency"]]).all()


def test_records_and_their_models_give_one_answer(example, tmp_path):
    shared = {"background_points": 1000, "seed": 4}
    one, two = example.species[:2]
    files = {"output": tmp_path / "o.csv", "report": tmp_path / "o.html"}
    settings = {"species": one, "second_species": two, "repeats": 99, **files, **shared}
    found = sdm.niche_overlap(example.occurrences, None, example.climate, **settings)
    models = [
        sdm.fit(example.occurrences, example.climate, "bioclim", species=name, **shared)
        for name in (one, two)
    ]
    sdm.save_model(models[1], tmp_path / "two.sdmz")
    again = sdm.niche_overlap(models[0], tmp_path / "two.sdmz", repeats=99, seed=4)
    pd.testing.assert_frame_equal(found.table, again.table)
    pd.testing.assert_frame_equal(found.table, pd.read_csv(files["output"]), atol=1e-6)
    row = found.table.iloc[0]
    assert row["first_records"] == models[0].sample.n_presences
    # One lives in cool, wet uplands, and the other in warm, dry lowlands.
    assert row["schoener_d"] < 0.3 and row["equivalency_p"] <= 0.05 < row["similarity_p"]
    assert f"D = {row['schoener_d']:.2f}" in files["report"].read_text(encoding="utf-8")
    assert [text.get_text() for text in found.plot().get_legend().get_texts()][:2] == [one, two]
    assert found.plot("equivalency").lines[0].get_xdata()[0] == found.tests["d"][0]


def test_bad_requests_are_refused(example, model, model_path):
    records = example.occurrences
    with pytest.raises(sdm.InputError, match="nothing to compare"):
        sdm.niche_overlap(model)
    with pytest.raises(sdm.InputError, match="second set: Records need predictor layers"):
        sdm.niche_overlap(model, records)
    with pytest.raises(sdm.InputError, match="share 0 continuous variables"):
        sdm.niche_overlap(model, records, example.elevation, second_species=example.species[1])
    with pytest.raises(sdm.OutputError, match="also an input"):
        sdm.niche_overlap(model, model_path, output=model_path)
