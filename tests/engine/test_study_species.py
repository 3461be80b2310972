"""A study's numbers are those of the single tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from support import as_frame, read_raster, rewrite_raster, virtual_sample

import sdm_engine as sdm
from sdm_engine.base.errors import SdmError
from sdm_engine.maps.pooling import POOLS
from sdm_engine.raster.stack import open_bands
from sdm_engine.study.presets import study_text
from sdm_engine.study.spec import read_study
from sdm_engine.study.species import run_species

AREAS = ["current_km2", "future_km2", "lost_km2", "gained_km2", "rci", "north_km", "east_km"]
QUICK = ["glm", "bioclim", "lda"]


def run(folder, preset, *data, threads=1, **more):
    (folder / "out").mkdir(parents=True)
    (folder / "study.toml").write_text(study_text(preset, *data, **more), encoding="utf-8")
    study = read_study(folder / "study.toml")
    tables = run_species(study, study.species[0], folder / "out", threads=threads)
    return study, {name: pd.DataFrame(table) for name, table in tables.items()}


def on_example(folder, example, preset, hindcasts=False, **more):
    scenarios = [example.folder / "future", *[example.folder / "hindcast"] * hindcasts]
    more = {"species": example.species[0], "background_points": 600, "algorithms": QUICK} | more
    return run(folder, preset, example.occurrences, example.climate, scenarios, **more)


def test_a_study_equals_fit_project_and_range_change(example, tmp_path):
    decided = {"consensus": "weighted", "thresholds": ["range", "p10"], "collinearity": "vif 5"}
    study, tables = on_example(tmp_path, example, "general", True, maps="all", **decided)
    settings = {"method": "weighted", "collinearity": "vif", "vif_limit": 5}
    settings |= {"species": example.species[0], "background_points": 600}
    model = sdm.fit(example.occurrences, example.climate, QUICK, **settings)
    saved = sdm.load_model(tmp_path / "out" / "x1_all_vif_5_draw1.sdmz")
    assert saved.threshold == model.threshold and saved.metrics.auc == model.metrics.auc
    kept = tables["variables"].query("kept == 1")
    assert set(kept.variable) == set(model.sample.names)
    pooled = tables["accuracy"].query("algorithm == 'ensemble' and threshold == 'range'")
    weights = 1 / (1 / pooled.presences + 1 / pooled.others)
    assert np.average(pooled.auc, weights=weights) == pytest.approx(model.metrics.auc)

    future, results = example.futures[-1], tables["results"]
    gcm, emissions, period = future.stem.split("_")
    scenario = f"gcm == '{gcm}' and emissions == '{emissions}' and period == '{period}'"
    hindcast = next(path for path in example.hindcasts if path.stem.startswith(gcm))
    maps = tmp_path / "before.tif", tmp_path / "after.tif"
    for climate, path in zip((hindcast, future), maps, strict=True):
        sdm.project(model, climate, path)
    own = read_raster(tmp_path / "out" / f"x1_all_vif_5_weighted_{future.stem}.tif")
    np.testing.assert_allclose(own, read_raster(maps[1]), atol=1e-6)
    rows = results.query(scenario)
    assert rows.cut.iloc[0] == model.threshold and rows.cut.nunique() == 2
    for _, row in rows.iterrows():
        expected = sdm.range_change(*maps, threshold=row.cut).row()
        assert list(row[AREAS]) == pytest.approx([expected[name] for name in AREAS])
        for name in "shift_km", "weighted_shift_km":
            assert row[name] == pytest.approx(expected[name])
    assert len(results) == study.counts()["outcomes"]
    assert len(list((tmp_path / "out").glob("*.tif"))) == study.counts()["maps"]

    warming = read_raster(future) - read_raster(hindcast)
    first = tables["climates"].query(scenario).mean_change.iloc[0]
    assert first == pytest.approx(np.nanmean(warming), rel=0.02)


def test_pooled_periods_equal_a_forecast(example, tmp_path):
    _, tables = on_example(tmp_path, example, "general", consensus="median", centroid="area")
    model = tmp_path / "out" / "x1_all_none_draw1.sdmz"
    forecast = sdm.project_scenarios(model, example.folder / "future", tmp_path / "forecast")
    columns = [*AREAS[:5], "shift_km", "shift_bearing"]
    expected = pd.DataFrame([*forecast.scenarios, *forecast.periods])[columns]
    np.testing.assert_allclose(tables["results"][columns], expected, rtol=1e-6)


def test_zhang_pools_every_bout_and_ignores_the_threads(example, tmp_path):
    more = {"draws": 2, "repeats": 2, "elevation": example.elevation}
    study, tables = on_example(tmp_path / "1", example, "zhang", **more)
    _, again = on_example(tmp_path / "2", example, "zhang", threads=2, **more)
    for name, table in tables.items():
        pd.testing.assert_frame_equal(table, again[name], check_exact=True)
    fits = tables["accuracy"].query("algorithm != 'ensemble'")
    assert len(fits) == study.counts()["fits"] == 12 and fits.bout.nunique() == 4
    assert tables["traits"].elevation_range[0] > 0

    out, members = tmp_path / "1" / "out", []
    for path in sorted(out.glob("*.sdmz")):
        sdm.project(path, example.climate, tmp_path / "map.tif", members=tmp_path / "members.tif")
        members += list(read_raster(tmp_path / "members.tif", None))
    assert len(members) == len(fits.query("auc >= 0.7 and tss >= 0.4 and kappa >= 0.4"))
    land = ~np.isnan(members[0])
    members = np.array(members)[:, land]
    mean, votes, overlay = (
        read_raster(out / f"x1_all_none_{rule}_baseline.tif")[land]
        for rule in ("mean", "frequency", "overlay")
    )
    np.testing.assert_allclose(mean, members.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(votes, (members > 0.5).mean(axis=0), atol=1e-6)
    typical = read_raster(out / "x1_all_none_pca_baseline.tif")[land]
    assert (overlay == np.sum([mean >= 0.5, votes > 0.5, typical >= 0.5], axis=0)).all()
    alike = tables["similarity"].iloc[0]
    assert list(alike[["period", "first", "second"]]) == ["baseline", "mean", "frequency"]
    assert alike.pearson == pytest.approx(np.corrcoef(mean, votes)[0, 1])
    assert alike.kappa == pytest.approx(cohen_kappa_score(mean >= 0.5, votes > 0.5))
    assert (tables["picks"].groupby(["gcm", "emissions", "period"]).size() == 4).all()


def test_steen_crosses_sets_levels_and_grids(example, tmp_path):
    names = [band.name for band in open_bands(example.climate)]
    more = {"predictor_sets": {"a": names[:3], "b": names[2:5]}, "resolutions": [1, 3]}
    more |= {"repeats": 2, "algorithms": ["glm", "lda"], "maps": "none"}
    study, tables = on_example(tmp_path, example, "steen", True, **more)
    results = tables["results"]
    pooled, decisions = (results.gcm == "all").sum(), 2 * 2 * 3 * 12
    assert len(results) - pooled == decisions * len(example.futures)
    assert pooled == decisions * 2 and len(results) == study.counts()["outcomes"]
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".sdmz"}
    fine, coarse = (results[results.resolution == k] for k in (1, 3))
    assert coarse.cell_km2.iloc[0] == pytest.approx(9 * fine.cell_km2.iloc[0], rel=0.02)
    assert coarse.current_km2.median() == pytest.approx(fine.current_km2.median(), rel=0.4)
    for _, own in results.groupby(["resolution", "predictors", "collinearity", "gcm"]):
        assert own.sort_values("cut").current_km2.round(3).is_monotonic_decreasing


@pytest.mark.parametrize("members", ["final", "splits"])
def test_a_range_map_with_static_classes_under_every_rule(example, tmp_path, members):
    """A future that equals the present changes nothing."""
    known = rewrite_raster(
        example.truth,
        tmp_path / "pine.tif",
        lambda values: np.where(values[:1] > 0.5, 1, np.nan),
        ["pine"],
    )
    (tmp_path / "same").mkdir()
    rewrite_raster(example.climate, tmp_path / "same" / "A_ssp245_2050.tif")
    more = {"static": "landcover", "categorical": "landcover", "consensus": list(POOLS)}
    more |= {"algorithms": ["glm", {"name": "glm", "degree": 1}, "lda"], "members": members}
    more |= {"range_cells": 300, "background_points": 500, "folds": 3, "resolutions": 2}
    layers = [example.landcover, example.climate]
    _, tables = run(tmp_path, "general", known, layers, tmp_path / "same", **more)
    results = tables["results"]
    assert set(results.consensus) == set(POOLS) and (results.rci == 0).all()
    truth = sdm.range_change(known, known, threshold=0.5).current_km2
    assert results.current_km2.between(truth / 2, truth * 2).all()


@pytest.fixture
def surveys(tmp_path):
    frame = as_frame(virtual_sample(600)).assign(year=2000 + np.arange(600) % 6)
    frame.to_csv(tmp_path / "finch.csv", index=False)
    return frame, tmp_path / "finch.csv"


def test_the_holdout_is_never_fitted_to(surveys, tmp_path):
    frame, path = surveys
    more = {"predictor_fields": ["heat", "rain"], "holdout_field": "year", "collinearity": "none"}
    more |= {"holdout": ["2000 to 2001", 2005], "algorithms": ["glm", "lda"], "repeats": 3}
    study, tables = run(tmp_path, "steen", path, **more)
    assert study.species == ("finch",) and "results" not in tables
    model = sdm.load_model(tmp_path / "out" / "x1_all_none_draw1.sdmz")
    withheld = frame.year.isin([2000, 2001, 2005])
    assert list(model.sample.ids) == list(frame.index[~withheld] + 2)
    test = frame[withheld]
    scores = model.scores(np.ascontiguousarray(test[["heat", "rain"]].T, np.float32))
    rows = tables["accuracy"].query("test == 'holdout'").set_index("threshold")
    assert len(rows) == 12 and rows.auc.tolist() == pytest.approx(
        [roc_auc_score(test.pa, scores)] * 12
    )
    for rule, cut in ("fixed", 0.5), ("obsprev", frame.pa[~withheld].mean()):
        assert rows.kappa[rule] == pytest.approx(cohen_kappa_score(test.pa, scores >= cut))
        match = 1 - abs((scores >= cut).mean() - test.pa.mean())
        assert rows.prevalence_match[rule] == pytest.approx(match)
    assert len(tables["accuracy"].query("test == 'random' and algorithm == 'ensemble'")) == 36


def test_a_species_with_no_good_member_fails(surveys, tmp_path):
    with pytest.raises(SdmError, match="No member reaches"):
        run(tmp_path, "zhang", surveys[1], predictor_fields=["noise"], algorithms="glm")


def test_a_wide_table_with_a_period_held_out(data, tmp_path):
    more = {"predictor_fields": ["temp", "precip", "cover_agri"], "collinearity": "vif 2"}
    more |= {"holdout_field": "period", "holdout": "2012-2017", "algorithms": "glm"}
    study, tables = run(tmp_path, "steen", data / "france_stoc" / "counts.csv", **more)
    assert len(study.species) == 20
    assert (tables["accuracy"].groupby("test").auc.mean() > 0.7).tolist() == [True, True]
