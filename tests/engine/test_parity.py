"""A study and the single tools give the same sample, scores, threshold and ranges."""

import numpy as np
import pandas as pd
import pytest
from support import read_raster, rewrite_raster, values_at

import sdm_engine as sdm
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.study.presets import study_text

QUICK = ["glm", "lda"]
CASES = {
    "presences": {},
    "absences": {"table": "survey"},
    "target group": {"target_group": True},
    "target group, two members": {"target_group": True, "algorithms": ["glm", "maxent"]},
    "a forest": {"algorithms": ["rf"]},
    "counts": {"table": "counts", "response_type": "count", "algorithms": ["glm", "rf"]},
    "replicates": {"algorithms": QUICK, "replicates": 2, "method": "weighted"},
    "spatial steps": {"algorithms": ["glm", "gmsmap"], "method": "median"},
    "spatial terms": {"algorithms": QUICK, "spatial_terms": "trend", "keep_spatial_terms": True},
    **{
        design: {"table": "survey", "algorithms": QUICK, "design": design, "repeats": 4}
        for design in ("random", "repeated", "bootstrap", "resubstitution", "squares", "buffered")
    },
    "jackknife": {"table": "few", "algorithms": ["glm", "bioclim"], "design": "jackknife"},
    "holdout": {
        **{"table": "survey", "algorithms": QUICK, "design": "holdout"},
        **{"fold_field": "year", "holdout": "2001"},
    },
}


@pytest.fixture(scope="module")
def inputs(example, tmp_path_factory):
    """Tables of one species, and futures of which one lacks some rows and one has a hindcast."""
    folder, rng = tmp_path_factory.mktemp("parity"), np.random.default_rng(0)
    everyone = pd.read_csv(example.occurrences)
    records = everyone[everyone.species == example.species[0]][["species", "longitude", "latitude"]]
    records.to_csv(folder / "records.csv", index=False)
    records.head(14).to_csv(folder / "few.csv", index=False)
    sites = everyone[["longitude", "latitude"]].sample(250, random_state=0)
    chance = np.nan_to_num(values_at(example.truth, sites.longitude, sites.latitude))
    sites = sites.assign(year=2000 + np.arange(len(sites)) % 3)
    sites.assign(seen=rng.binomial(1, chance)).to_csv(folder / "survey.csv", index=False)
    sites.assign(seen=rng.poisson(3 * chance)).to_csv(folder / "counts.csv", index=False)
    (folder / "future").mkdir()
    for path in (*example.futures[1:], example.hindcasts[0]):
        rewrite_raster(path, folder / "future" / path.name)
    gaps = np.where(np.arange(120) % 12 == 0, np.nan, 0)[:, None]
    first = example.futures[0]
    rewrite_raster(first, folder / "future" / first.name, lambda values: values + gaps)
    return folder


def run_study(folder, *data, **more):
    text = study_text("general", *data, maps="all", **more)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    run = sdm.run_study(folder / "study.toml", folder / "study")
    assert not run.failed
    return {name: pd.read_csv(path) for name, path in run.tables.items()}


def assert_same_ranges(results, forecast):
    """Every column that the two tables share."""
    expected = pd.DataFrame([*forecast.scenarios, *forecast.periods])
    expected[["gcm", "emissions"]] = expected[["gcm", "emissions"]].fillna("all")
    shared = [name for name in expected if name in results]
    assert len(shared) >= 25
    pd.testing.assert_frame_equal(
        results[shared].reset_index(drop=True), expected[shared], check_dtype=False, rtol=1e-9
    )


@pytest.mark.parametrize("case", CASES)
def test_a_study_equals_the_tools(example, inputs, tmp_path, case):
    settings = {"background_points": 800} | CASES[case]
    records = inputs / f"{settings.pop('table', 'records')}.csv"
    if records.stem in ("survey", "counts"):
        settings["response_field"] = "seen"
    if "target_group" in settings:
        settings["target_group"] = example.occurrences
    method, futures = settings.pop("method", "mean"), inputs / "future"
    tables = run_study(tmp_path, records, example.climate, futures, consensus=method, **settings)
    model = sdm.fit(records, example.climate, method=method, **settings)

    species = next((tmp_path / "study" / "species").iterdir())
    saved = sdm.load_model(species / "x1_all_none_draw1.sdmz")
    for name in ("values", "response", "weights", "ids"):
        np.testing.assert_array_equal(getattr(saved.sample, name), getattr(model.sample, name))
    assert [m.label for m in saved.members] == [m.label for m in model.members]
    np.testing.assert_array_equal(saved.held_out.members, model.held_out.members)
    assert saved.threshold == model.threshold
    assert tables["results"].cut.tolist() == pytest.approx([model.threshold] * 12, rel=1e-12)

    for row in sdm.evaluate(model)[0].rows():
        # A lone member's rates are the map's, which the study gives as the ensemble's.
        label = row["model"] if len(model.members) > 1 else "ensemble"
        folds = tables["accuracy"].query("algorithm == @label", local_dict={"label": label})
        sizes = {"sensitivity": folds.presences, "specificity": folds.others}
        sizes["auc"] = folds.presences * folds.others / (folds.presences + folds.others)
        for name, weights in sizes.items():
            assert np.average(folds[name], weights=weights) == pytest.approx(row[name]), name

    forecast = sdm.project_scenarios(model, futures, tmp_path / "forecast")
    assert_same_ranges(tables["results"], forecast)
    own = read_raster(species / f"x1_all_none_{method}_{forecast.layers[0].name}")
    np.testing.assert_array_equal(own, read_raster(forecast.layers[0]))


def test_every_consensus_rule_equals_the_forecast_tools(example, inputs, tmp_path):
    rules = ["mean", "committee", "best", "pca", "pcaweighted", "cluster"]
    data = inputs / "records.csv", example.climate
    settings = {"algorithms": ["glm", "lda", "bioclim", "mda"], "background_points": 600}
    model = sdm.fit(*data, **settings)
    least = {"min_auc": sorted(metrics.auc for metrics in model.all_metrics.values())[1]}
    results = run_study(tmp_path, *data, inputs / "future", consensus=rules, **settings, **least)
    for rule, rows in results["results"].groupby("consensus"):
        out = tmp_path / rule
        assert_same_ranges(
            rows, sdm.project_scenarios(model, inputs / "future", out, method=rule, **least)
        )


def test_a_measurement_has_errors_and_maps_but_no_range(example, inputs, tmp_path):
    settings = {"response_field": "seen", "response_type": "continuous", "algorithms": ["glm"]}
    data = inputs / "counts.csv", example.climate
    tables = run_study(tmp_path, *data, inputs / "future", consensus=["mean", "median"], **settings)
    model = sdm.fit(*data, **settings)
    assert "results" not in tables and list(tmp_path.glob("study/species/*/*_baseline.tif"))
    errors, sizes = (
        tables["accuracy"].query("algorithm == 'glm'"),
        np.bincount(model.held_out.folds),
    )
    assert np.average(errors.mae, weights=sizes) == pytest.approx(model.errors.mae)


def test_coordinates_of_spatial_terms_take_no_part_in_collinearity(example, inputs, tmp_path):
    data = inputs / "records.csv", example.climate
    settings = {"algorithms": ["glm"], "background_points": 600, "collinearity": "correlation"}
    spatial = {"spatial_terms": "trend", "keep_spatial_terms": True}
    plain, model = sdm.fit(*data, **settings), sdm.fit(*data, **settings, **spatial)
    assert model.training.dropped == plain.training.dropped
    variables = run_study(tmp_path, *data, **settings, **spatial)["variables"]
    assert set(variables.query("kept == 1").variable) == set(plain.sample.names)


def test_a_lone_members_votes_are_cut_on_their_own_scale(example, inputs, tmp_path):
    counts = pd.read_csv(inputs / "counts.csv")
    counts.assign(seen=20 * counts.seen).to_csv(tmp_path / "flocks.csv", index=False)
    data, futures = (tmp_path / "flocks.csv", example.climate), inputs / "future"
    settings = {"response_field": "seen", "response_type": "count", "algorithms": ["glm"]}
    results = run_study(tmp_path, *data, futures, consensus="frequency", cutoff=10, **settings)
    model = sdm.fit(*data, method="frequency", cutoff=10, **settings)
    assert model.threshold > 1 and (results["results"].current_km2 > 0).all()
    assert_same_ranges(results["results"], sdm.project_scenarios(model, futures, tmp_path / "maps"))


@pytest.mark.parametrize("tune", ["bioclim.deviations = 1, 2", "deviations = 1, 2"])
def test_a_model_is_refitted_without_a_tuned_member_that_was_left_out(
    example, inputs, tmp_path, tune
):
    data = inputs / "records.csv", example.climate
    settings = {"algorithms": ["glm", "bioclim"], "background_points": 600, "tune": tune}
    least = max(sdm.fit(*data, **settings).all_metrics[name].auc for name in ("glm", "bioclim"))
    run_study(tmp_path, *data, min_auc=least, **settings)
    saved = sdm.load_model(next(tmp_path.glob("study/species/*/*.sdmz")))
    assert [member.label for member in saved.members] == ["glm"]
    assert list(Refitter.of(saved, sdm.Progress()).fit(saved.sample).members) == [0]


def test_the_report_finds_the_maps_of_futures_that_name_no_period(example, inputs, tmp_path):
    (tmp_path / "future").mkdir()
    rewrite_raster(example.futures[0], tmp_path / "future" / "warmer.tif")
    data = inputs / "records.csv", example.climate, tmp_path / "future"
    run_study(tmp_path, *data, algorithms=QUICK, consensus=["mean", "best"], background_points=600)
    for name in ("consensus_overlay", "contrasting_ranges"):
        assert (tmp_path / "study" / "analyses" / f"{name}.csv").exists()


def test_a_warning_names_its_species_once(example, inputs, tmp_path):
    settings = {"response_field": "seen", "response_type": "count", "least_distance_km": 5}
    data = inputs / "counts.csv", example.climate
    text = study_text("general", *data, algorithms=["glm", "bioclim"], **settings)
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    warnings = []
    progress = sdm.Progress(warn=warnings.append)
    sdm.run_study(tmp_path / "study.toml", tmp_path / "study", progress=progress)
    assert [warning.count("counts") for warning in warnings] == [1, 1]
