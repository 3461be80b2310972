"""Climates in other units, or not what they were, are refused at once, with advice that works."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import read_raster, rewrite_raster

import sdm_engine as sdm
from sdm_engine.data.sample import Sample
from sdm_engine.prepare.training import Training
from sdm_engine.projection.forecast import forecast_stacks
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.scenarios.files import find_climates
from sdm_engine.scenarios.matching import Matching, scenario_stack

QUIET = sdm.Progress().quiet()
NAMES = ["bio1", "bio4", "bio5", "bio6", "bio12", "bio15"]


def converted(factor=1.0, shift=0.0):
    """Change the units of every temperature. bio4 is a difference, so it takes no shift."""
    factors = np.array([factor] * 4 + [1, 1])[:, None, None]
    return lambda values: values * factors + np.array([1, 0, 1, 1, 0, 0])[:, None, None] * shift


def only(index, change):
    return lambda values: [change(v) if i == index else v for i, v in enumerate(values)]


UNITS = {
    "fahrenheit": converted(1.8, 32),
    "kelvin": converted(1, 273.15),
    "tenths": converted(10),
    "kelvin in tenths": converted(10, 2731.5),
    "bio1 in fahrenheit": only(0, lambda v: v * 1.8 + 32),
    "inches": only(4, lambda v: v / 25.4),
    "mm a day": only(4, lambda v: v / 365.25),
}


def advice(error):
    return re.search(r"set the unit conversions to '(.*)';", str(error))[1]


def cells_of(stack):
    return stack.at_cells(np.arange(stack.grid.width * stack.grid.height))


def fitted(example, layers):
    settings = {"species": example.species[0], "background_points": 500}
    return sdm.fit(example.occurrences, layers, "glm", **settings)


@pytest.mark.parametrize(
    ("units", "elsewhere"),
    [*((name, False) for name in UNITS), *((name, True) for name in list(UNITS)[:4])],
)
def test_other_units_are_refused_with_every_conversion(example, model, tmp_path, units, elsewhere):
    place = {"crs": "EPSG:32755"} if elsewhere else {}
    right = rewrite_raster(example.futures[-1], tmp_path / "right.tif", **place)
    wrong = open_bands(rewrite_raster(right, tmp_path / "wrong.tif", UNITS[units]))
    with pytest.raises(sdm.InputError, match="other units") as caught:
        scenario_stack(model.training, wrong, (), Matching(), QUIET)
    found = scenario_stack(model.training, wrong, (), Matching(advice(caught.value)), QUIET)
    expected = scenario_stack(model.training, open_bands(right), (), Matching(), QUIET)
    assert_allclose(cells_of(found), cells_of(expected), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda later, now: later - now,
        lambda later, now: [later[0] - now[0], *later[1:]],
        lambda later, now: [now[0] * 0 + 2, *later[1:]],
        lambda later, now: [*later[:4], later[4] - now[4] * 1.15, later[5]],
        lambda later, now: [*later[:4], 100 * (later[4] / now[4] - 1), later[5]],
        lambda later, now: later[[0, 1, 3, 2, 4, 5]],
        lambda later, now: later[[0, 4, 5, 1, 2, 3]],
    ],
    ids=["anomalies", "of bio1", "constant", "of rain", "percent", "swapped", "alphabetical"],
)
def test_what_is_no_climate_is_refused_with_no_conversion(example, model, tmp_path, change):
    now = read_raster(example.climate, None)
    wrong = rewrite_raster(example.futures[-1], tmp_path / "w.tif", lambda v: change(v, now))
    with pytest.raises(sdm.InputError, match=r"'bio\d+' in w.tif") as caught:
        sdm.project(model, wrong, tmp_path / "map.tif")
    assert "unit conversions" not in str(caught.value)


def test_anomalies_that_mimic_another_unit_are_refused_as_either(example, model, tmp_path):
    now = read_raster(example.climate, 5)
    wrong = rewrite_raster(example.futures[-1], tmp_path / "w.tif", only(4, lambda v: v - now))
    with pytest.raises(sdm.InputError, match=r"(?s)'bio12' in w.tif.*anomalies"):
        sdm.project(model, wrong, tmp_path / "map.tif")


def test_a_table_from_elsewhere_in_kelvin_is_refused(model):
    right = pd.DataFrame(model.sample.values[:200], columns=model.sample.names)
    wrong = right.assign(**{name: right[name] + 273.15 for name in ("bio1", "bio5", "bio6")})
    with pytest.raises(sdm.InputError, match="kelvin") as caught:
        sdm.predict(model, wrong)
    found = sdm.predict(model, wrong, conversions=advice(caught.value))
    assert_allclose(found["suitability"], sdm.predict(model, right)["suitability"], atol=0.01)


def futures(example, folder, *changes):
    folder.mkdir()
    names = ["A_ssp245_2050", "B_ssp245_2050", "B_ssp245_2090"]
    for name, source, change in zip(names, example.futures, changes, strict=False):
        rewrite_raster(source, folder / f"{name}.tif", change)
    return folder


def lined_up(model, baseline, folder, **settings):
    bands = open_bands(baseline)
    scenarios = find_climates([folder], model.sample.names, bands, QUIET).scenarios
    stacks = forecast_stacks(model.training, bands, scenarios, Matching(**settings), QUIET, 1)
    return np.array([cells_of(stack) for stack in stacks])


SAME, TIMES_10 = converted(), only(0, lambda v: v * 10)


@pytest.mark.parametrize(
    ("baseline", "changes", "typed"),
    [
        (None, (SAME, TIMES_10, TIMES_10), ""),
        (None, (SAME, TIMES_10, SAME), ""),
        (None, (SAME, TIMES_10, TIMES_10), "bio1 * 0.1"),
        (None, (UNITS["kelvin"], UNITS["tenths"], UNITS["inches"]), ""),
        (None, (UNITS["tenths"],) * 3, "bio5 / 10"),
        (UNITS["tenths"], (SAME, SAME, UNITS["kelvin"]), ""),
        (SAME, (TIMES_10,) * 3, ""),
    ],
    ids=["one gcm", "one file", "too wide", "all differ", "in part", "baseline", "not baseline"],
)
def test_one_text_converts_each_scenario(example, model, tmp_path, baseline, changes, typed):
    now = rewrite_raster(example.climate, tmp_path / "n.tif", baseline) if baseline else None
    wrong = now or example.climate, futures(example, tmp_path / "wrong", *changes)
    with pytest.raises(sdm.InputError) as caught:
        lined_up(model, *wrong, conversions=typed)
    expected = lined_up(model, example.climate, futures(example, tmp_path / "right", *[SAME] * 3))
    found = lined_up(model, *wrong, conversions=advice(caught.value))
    assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


def test_a_model_in_tenths_takes_one_refusal_for_futures_in_degrees(example, tmp_path):
    old = rewrite_raster(example.climate, tmp_path / "old.tif", UNITS["tenths"])
    model, folder = fitted(example, old), futures(example, tmp_path / "new", SAME, SAME)
    with pytest.raises(sdm.InputError) as caught:
        sdm.project_scenarios(model, folder, tmp_path / "out", static="bio4")
    assert advice(caught.value) == "bio1 * 10, bio5 * 10, bio6 * 10"
    found = lined_up(
        model, old, folder, static="bio4", conversions="bio4 * 10, " + advice(caught.value)
    )
    assert_allclose(found[1, :, 1], found[0, :, 1])


def test_faults_of_every_kind_come_in_one_error(example, model, tmp_path):
    folder = futures(example, tmp_path / "f", lambda v: v * np.nan, TIMES_10)
    short = folder / "C_ssp245_2050.tif"
    rewrite_raster(example.futures[0], short, lambda v: UNITS["kelvin"](v)[:4], NAMES[:4])
    with pytest.raises(sdm.InputError) as caught:
        sdm.project_scenarios(model, folder, tmp_path / "out")
    for part in ("A_ssp245_2050.tif is empty", "'bio1' in B_", "'bio5' in C_", "bio12", "bio15"):
        assert part in str(caught.value)
    assert "CRS" not in str(caught.value) and not (tmp_path / "out").exists()


def test_a_conversion_for_an_unknown_scenario_is_refused(example, model, tmp_path):
    with pytest.raises(sdm.InputError, match="'Z', which is none of these climates"):
        lined_up(model, example.climate, example.futures[0], conversions="Z: bio1 * 10")


@pytest.mark.parametrize(
    "change",
    [
        only(0, lambda v: v + 1),
        only(4, lambda v: v * 0.9),
        lambda v: v[:, ::-1],
        lambda v: v[:, :40],
        None,
    ],
    ids=["warmer", "drier", "flipped", "cropped", "a future"],
)
def test_an_overwritten_training_file_is_noticed(example, tmp_path, change):
    now = shutil.copy(example.climate, tmp_path / "now.tif")
    model, out = fitted(example, now), tmp_path / "out"
    rewrite_raster(example.climate if change else example.futures[-1], now, change or SAME)
    with pytest.raises(sdm.InputError, match=r"now\.tif has changed since the model was fitted"):
        sdm.project_scenarios(model, example.futures[0], out)
    with pytest.raises(sdm.InputError, match="has changed"):
        sdm.project(model, example.futures[0], tmp_path / "map.tif", static="bio1, bio12")
    lined_up(model, example.climate, example.futures[0], static="bio1")


def test_a_training_file_that_was_saved_again_passes(example, tmp_path):
    now = shutil.copy(example.climate, tmp_path / "now.tif")
    model = fitted(example, now)
    rewrite_raster(example.climate, now, lambda v: v[::-1] + 0.001, NAMES[::-1], tiled=True)
    lined_up(model, now, example.futures[0], static="bio15")


@pytest.mark.parametrize(
    ("now", "others"),
    [
        ("global_cmip6/current_1980-2009.tif", "global_cmip6/future/UK*585_2066*"),
        ("myrcia_gcm/Current_variables.tif", "myrcia_gcm/glacial/*LGM_[IM]P*.tif"),
        ("world_mammals/current.tif", "world_mammals/future.tif"),
    ],
)
def test_real_climates_pass_however_small_the_region(data, now, others):
    stack = stack_of([band for band in open_bands(data / now) if band.name.startswith("bio")])
    values, rng = cells_of(stack), np.random.default_rng(0)
    land = np.flatnonzero(~np.isnan(values).any(axis=1))
    places = np.column_stack(np.divmod(land, stack.grid.width))
    for centre in rng.choice(places, 8):
        cells = land[np.argsort(np.abs(places - centre).max(axis=1), kind="stable")[:80]]
        points = stack.grid.centres(cells)
        training = Training("", Sample.of(stack.names, values[cells], cells * 0, True, points))
        for path in data.glob(others):
            scenario_stack(training, open_bands(path), (), Matching(), QUIET)
