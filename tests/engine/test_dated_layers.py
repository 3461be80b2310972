"""A virtual species that tracks the weather, fitted to yearly layers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from support import read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.study.presets import study_text

ROWS, COLUMNS = np.indices((40, 50))
GRID = {"west": 0, "north": 2, "size": 0.1}
YEARS = np.arange(2001, 2013)
WEATHER = np.random.default_rng(0).normal(0, 2.5, (len(YEARS), 1, 1))
HEAT = (5 + ROWS / 2 + np.sin(COLUMNS / 5) + WEATHER - WEATHER.mean()).astype(np.float32)
SLOPE = (COLUMNS % 7 + ROWS % 3).astype(np.float32)


def chance(heat):
    return expit(2 - (heat - 15) ** 2 / 3)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("dated"), np.random.default_rng(1)
    layers = [
        write_raster(folder / f"heat_{year}.tif", values, **GRID)
        for year, values in zip(YEARS, HEAT, strict=True)
    ]
    layers.append(write_raster(folder / "slope.tif", SLOPE, **GRID))
    (folder / "future").mkdir()
    for name, warming in {"A_historical_2001-2012": 0, "A_ssp245_2050": 2}.items():
        write_raster(folder / "future" / f"{name}.tif", HEAT.mean(0) + warming, ["heat"], **GRID)
    time, rows, columns = (rng.integers(size, size=2500) for size in HEAT.shape)
    visits = pd.DataFrame({"lon": (columns + 0.5) / 10, "lat": 2 - (rows + 0.5) / 10})
    seen = 1 * (rng.random(2500) < chance(HEAT[time, rows, columns]))
    visits.assign(year=YEARS[time], seen=seen).to_csv(folder / "visits.csv", index=False)
    return folder, layers, pd.read_csv(folder / "visits.csv"), (time, rows, columns)


@pytest.mark.parametrize("absences", [True, False])
def test_a_dated_fit_recovers_the_niche_better_than_a_fit_to_the_mean(world, absences):
    folder, layers, visits, _ = world
    mean = write_raster(folder / "mean.tif", [HEAT.mean(0), SLOPE], ["heat", "slope"], **GRID)
    records = visits if absences else visits.query("seen == 1").drop(columns="seen")
    reading = {"response_field": "seen"} if absences else {}
    heat, errors = np.linspace(8, 22, 100, dtype=np.float32), []

    def breadth(weights):
        return np.sqrt(np.cov(heat, aweights=weights, ddof=0))

    for predictors in layers, mean:
        model = sdm.fit(records, predictors, "glm", folds=2, **reading)
        scores = model.scores(np.stack([heat, np.full_like(heat, 4)]))
        # The odds of a presence against background are in proportion to its chance.
        fitted = scores if absences else scores / (1 - scores)
        errors.append(abs(breadth(fitted) / breadth(chance(heat)) - 1))
    assert errors[0] < 0.1 and errors[1] > 0.3


def test_rows_take_their_window_and_those_before_the_layers_are_counted(world):
    _, layers, visits, (time, rows, columns) = world
    model = sdm.fit(visits, layers, "glm", response_field="seen", window_years=3, folds=2)
    kept = time >= 2
    expected = np.mean([HEAT[time - back, rows, columns][kept] for back in range(3)], axis=0)
    assert_allclose(model.sample.values[:, 0], expected, rtol=1e-6)
    assert model.training.dropped[0].count == (~kept).sum()


def test_background_has_the_presences_years_and_a_cell_counts_once_a_year(world):
    _, layers, visits, _ = world
    records = visits.query("seen == 1 and year in (2003, 2010)").drop(columns="seen")
    more = {"design": "holdout", "fold_field": "year", "holdout": "2010"}
    sample = sdm.fit(pd.concat([records, records]), layers, "glm", **more).sample
    assert sample.n_presences == len(records.drop_duplicates())
    rows, columns = (np.int64(x) for x in ((2 - sample.points.y) * 10, sample.points.x * 10))
    years = np.int64(sample.group_names)[sample.groups]
    assert_allclose(sample.values[:, 0], HEAT[years - 2001, rows, columns])
    late = years == 2010
    assert late[~sample.present].mean() == pytest.approx(late[sample.present].mean(), abs=0.02)


def test_a_saved_dated_model_forecasts_from_the_mean_of_its_years(world, tmp_path):
    folder, layers, visits, _ = world
    path = tmp_path / "model.sdmz"
    model = sdm.fit(
        visits, layers, "glm", response_field="seen", output=path, report=tmp_path / "r.html"
    )
    sdm.project_scenarios(path, folder / "future", tmp_path / "out", static="slope")
    sdm.project(path, layers, tmp_path / "now.tif")
    expected = model.scores(np.stack([HEAT.mean(0).ravel(), SLOPE.ravel()]))
    for name in "now.tif", "out/suitability/baseline.tif":
        assert_allclose(read_raster(tmp_path / name).ravel(), expected, atol=1e-5)


def test_records_outside_the_years_are_refused_with_a_remedy(world):
    _, layers, visits, _ = world
    table = visits.assign(year=visits.year - 9)
    with pytest.raises(sdm.InputError, match="set the dated layers to 'separate'"):
        sdm.fit(table, layers, "glm", response_field="seen")
    model = sdm.fit(
        table, layers[:5], "rf", response_field="seen", dated_layers="separate", folds=2
    )
    assert len(model.sample.names) == 5


def test_steens_design_runs_from_one_file_on_yearly_layers(world, tmp_path):
    folder, layers, _, _ = world
    more = {"holdout_field": "year", "holdout": ["2011", "2012"], "response_field": "seen"}
    more |= {"static": "slope", "algorithms": ["glm", "cart"], "repeats": 2}
    text = study_text("steen", folder / "visits.csv", layers, folder / "future", **more)
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    run = sdm.run_study(tmp_path / "study.toml", tmp_path / "out")
    assert not run.failed
    assert pd.read_csv(run.tables["accuracy"]).query("test == 'holdout'").auc.min() > 0.9
    results = pd.read_csv(run.tables["results"]).query("gcm == 'A'")
    assert len(results) == 3 * 12 and results.north_km.median() == pytest.approx(44, abs=6)
