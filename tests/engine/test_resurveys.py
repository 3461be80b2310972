"""Forecasts against resurveys whose true change is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from support import listener, read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.study.presets import study_text

ROWS, COLUMNS = np.indices((60, 80))
GRID = {"west": 0, "north": 3, "size": 0.1}
SITES = pd.DataFrame({"lon": (COLUMNS.ravel() + 0.5) / 10, "lat": 3 - (ROWS.ravel() + 0.5) / 10})
HEAT = ROWS / 6 + np.sin(COLUMNS / 7)
READING = {"response_field": "seen"}


def chance(heat):
    return expit(2 - (heat - 5) ** 2 / 2)


NOW, LATER = chance(HEAT), chance(HEAT + 1.2)


def survey(chances, seed, **more):
    draws = np.random.default_rng(seed).random(chances.size)
    return SITES.assign(seen=1 * (draws < chances.ravel()), **more)


def scored(folder, before, after, now=NOW, later=LATER, **settings):
    maps = {
        name: write_raster(folder / f"{name}.tif", values, **GRID)
        for name, values in (("current", now), ("future", later))
    }
    return sdm.evaluate_change(before, after, **maps, **READING, **settings)


def test_planted_skill_change_and_shift_are_recovered(tmp_path):
    before, after = survey(NOW, 1, hours=2), survey(LATER, 2, hours=2)
    test = scored(tmp_path, before, after, effort_field="hours", sites=tmp_path / "sites.csv")
    scores, noise = test.main, np.mean(LATER * (1 - LATER))
    truth = 1 - noise / (noise + np.mean((LATER - NOW) ** 2))
    assert 0 < scores.skill_low < truth < scores.skill_high and scores.effort == "unchanged"
    assert scores.skill == pytest.approx(1 - scores.brier / scores.brier_no_change)
    assert scores.skill == pytest.approx(truth, abs=0.04)
    north = 11.06 * (np.average(ROWS, weights=NOW) - np.average(ROWS, weights=LATER))
    assert [scores.predicted_north_km, scores.observed_north_km] == pytest.approx(
        [north] * 2, rel=0.1
    )
    assert scores.observed_change == pytest.approx(after.seen.sum() / before.seen.sum() - 1)
    sites = pd.read_csv(tmp_path / "sites.csv")
    counts = sites.outcome.value_counts()
    assert counts["gain caught"] + counts["gain missed"] == (after.seen > before.seen).sum()
    assert scores.losses_caught == pytest.approx(counts["loss caught"] / scores.losses)
    assert sites.query("outcome == 'gain caught'").latitude.min() > 0


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_change_has_no_skill(tmp_path, seed):
    change = np.random.default_rng(seed).permutation((logit(LATER) - logit(NOW)).ravel())
    shuffled = expit(logit(NOW) + change.reshape(NOW.shape))
    assert scored(tmp_path, survey(NOW, 1), survey(LATER, 2), later=shuffled).main.skill_low < 0


@pytest.mark.parametrize("effort", ["varied", "doubled alike", "doubled from one", "not given"])
def test_doubled_effort_does_not_pass_for_a_forecast_gain(tmp_path, effort):
    rng = np.random.default_rng(0)
    hours = rng.lognormal(0, 0.5 * (effort != "doubled from one"), NOW.size)
    more = 2 * hours * (rng.lognormal(0, 0.5, NOW.size) if effort == "varied" else 1)
    before, after = (
        survey(NOW.ravel() * -np.expm1(-0.5 * spent), seed, hours=spent)
        for seed, spent in enumerate((hours, more))
    )
    field = "" if effort == "not given" else "hours"
    progress, messages = listener()
    spreading = expit(logit(NOW) + 1)
    scores = scored(
        tmp_path, before, after, later=spreading, effort_field=field, progress=progress
    ).main
    assert scores.brier < scores.brier_no_change and scores.recorded_change > 0.4
    assert abs(scores.skill) < 0.005
    if effort == "doubled from one":
        assert np.isnan(scores.observed_change) and "cannot be told" in messages[-1]
    elif effort == "not given":
        assert "may be one of recording" in messages[-1]
    else:
        assert abs(scores.observed_change) < 0.15


def test_maps_on_any_scale_and_sites_in_any_order_give_the_same(tmp_path):
    before, after = survey(NOW, 1, plot=SITES.index), survey(LATER, 2, plot=SITES.index)
    expected = scored(tmp_path, before, after, 1000 * NOW, 1000 * LATER).main.row()
    moved = after.assign(lon=after.lon + 0.004).sample(frac=1, random_state=0)
    for settings in {"site_field": "plot"}, {"same_site_km": 1}:
        row = scored(tmp_path, before, moved, 7 * NOW - 3, 7 * LATER - 3, **settings).main.row()
        for name in "skill", "brier", "auc", "gains_caught", "observed_change":
            assert row[name] == pytest.approx(expected[name], abs=1e-4)
    with pytest.raises(sdm.InputError, match="share 0 usable sites"):
        scored(tmp_path, before, moved)
    assert scored(tmp_path, before, after, NOW > 0.5, LATER > 0.5).main.skill_low > 0


def test_presences_alone_and_half_given_inputs_are_refused(tmp_path):
    path = write_raster(tmp_path / "map.tif", NOW, **GRID)
    with pytest.raises(sdm.InputError, match="no loss can be seen"):
        sdm.evaluate_change(SITES, SITES, current=path, future=path)
    with pytest.raises(sdm.InputError, match="either a model, or a current and a future map"):
        sdm.evaluate_change(SITES, SITES, current=path)


def test_the_lagged_forecast_is_part_of_the_smooth_change_and_is_totalled_apart(tmp_path):
    now = write_raster(tmp_path / "now.tif", HEAT, ["heat"], **GRID)
    later = write_raster(tmp_path / "A_ssp245_2050.tif", HEAT + 1.2, ["heat"], **GRID)
    before, after = survey(NOW, 1)[::3], survey(chance(HEAT + 0.6), 2)[::3]
    model = sdm.fit(before, now, ["glm", sdm.algorithm("rf", trees=20)], folds=2, **READING)
    (row,) = sdm.project_scenarios(model, [later], tmp_path / "out").periods
    assert 0.2 < row["lost_share_lagged"] / row["lost_share"] < 0.6
    today = read_raster(tmp_path / "out" / "suitability" / "baseline.tif").ravel()
    glm = [model.members[0].predict(np.float32([heat.ravel()])) for heat in (HEAT, HEAT + 1.2)]
    usual = np.min([today, *glm], axis=0) > 0.001
    expected = expit(logit(today) + 0.4 * (logit(glm[1]) - logit(glm[0])))
    mapped = read_raster(tmp_path / "out" / "expected" / "consensus_2050.tif").ravel()
    assert_allclose(mapped[usual], expected[usual], atol=1e-5)

    layers = {"predictors": now, "later_predictors": later}
    test = sdm.evaluate_change(before, after, model, **layers, **READING)
    assert test.main.brier == pytest.approx(np.mean((mapped[::3] - after.seen) ** 2), rel=1e-5)
    assert test.main.skill > max(test.scores["climatic suitability"].skill, 0)
    tables = before.assign(heat=HEAT.ravel()[::3]), after.assign(heat=HEAT.ravel()[::3] + 1.2)
    assert sdm.evaluate_change(*tables, model, **READING).main.skill == pytest.approx(
        test.main.skill, rel=1e-4
    )


def test_a_study_sets_predicted_against_observed_change_across_species(tmp_path):
    optima = {"Alpha prima": 0, "Beta secunda": 3, "Gamma tertia": 7, "Delta quarta": 10}
    for seed, (name, heat) in enumerate({"before": HEAT, "after": HEAT + 1}.items()):
        found = {k: survey(chance(heat + 5 - best), seed).seen for k, best in optima.items()}
        SITES.assign(**found)[::5].to_csv(tmp_path / f"{name}.csv", index=False)
        write_raster(tmp_path / f"{name}.tif", heat, ["heat"], **GRID)
    more = {"resurvey": "after.csv", "resurvey_predictors": "after.tif", "algorithms": ["glm"]}
    text = study_text("general", "before.csv", "before.tif", **more)
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    run = sdm.run_study(tmp_path / "study.toml", tmp_path / "out")
    rows = pd.read_csv(run.tables["resurveys"]).query("forecast == 'climatic suitability'")
    assert_allclose(rows.predicted_change, rows.observed_change, atol=0.2)
    assert "rank correlation of 1.00" in run.report.read_text()
    model = sdm.fit(tmp_path / "before.csv", tmp_path / "before.tif", "glm", species="Alpha prima")
    layers = {"predictors": tmp_path / "before.tif", "later_predictors": tmp_path / "after.tif"}
    single = sdm.evaluate_change(tmp_path / "before.csv", tmp_path / "after.csv", model, **layers)
    assert rows.skill.iloc[0] == pytest.approx(single.scores["climatic suitability"].skill)
