"""Physiological models on monthly climate, and imported Maxent models."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.climate.year import MONTHLY_VARIABLES, Year

NAMES = [variable.name for variable in MONTHLY_VARIABLES]
DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
WINTER = -np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12)


def climate(mean=20.0, swing=0.0, rain=3.0, latitude=0.0, daily=10.0):
    """One site: a mean with a northern season, and rain in mm a day."""
    months = mean + swing * WINTER
    return np.r_[months - daily / 2, months + daily / 2, rain * DAYS, latitude].astype("float32")


def scores(model, *sites):
    return sdm.predict(model, pd.DataFrame(sites, columns=NAMES))["suitability"]


def test_degree_days_and_evaporation_by_hand():
    year = Year(np.column_stack([climate(), climate(5, 10), climate(latitude=-20)]))
    assert year.degree_days(5)[0] == pytest.approx(15 * 365)
    # A sine above its mean sums to amplitude × year / π; straight lines between months lose 2%.
    assert year.degree_days(5)[1] == pytest.approx(10 * 365 / np.pi, rel=0.025)
    assert year.days_below(5)[1] == pytest.approx(182.5, abs=7.1)
    # FAO-56, example 8: 32.2 MJ/m² reach the top of the atmosphere at 20° S on 3 September.
    daily = 0.0023 * 0.408 * 32.2 * (20 + 17.8) * np.sqrt(10)
    assert year.weekly_pet[34:36, 2].mean() / (365 / 52) == pytest.approx(daily, rel=0.005)


@given(st.floats(-20, 30), st.floats(0, 20), st.floats(0, 12), st.floats(-89, 89))
def test_the_soil_evaporates_no_more_than_is_asked_or_is_there(mean, swing, rain, latitude):
    year = Year(climate(mean, swing, rain, latitude)[:, None])
    assert 0 <= year.aet[0] <= year.pet[0] and year.aet[0] <= 365 * rain + 100
    assert year.weekly_soil_moisture.min() >= 0


def test_a_desert_evaporates_its_rain_and_a_rainforest_all_it_can():
    year = Year(np.column_stack([climate(rain=0.5), climate(rain=10)]))
    assert_allclose(year.aet, [182.5, year.pet[1]], rtol=1e-4)


def test_the_ecoclimatic_index_by_hand():
    any_soil = {
        "lowest_moisture": 0,
        "low_best_moisture": 0,
        "high_best_moisture": 20,
        "highest_moisture": 20,
    }
    sites = climate(20), climate(13), climate(27), climate(7)
    assert_allclose(scores(sdm.climex(**any_soil), *sites), [1, 0.5, 0.5, 0], atol=1e-6)
    assert_allclose(
        scores(sdm.climex(degree_days=2000, **any_soil), *sites), [1, 0, 0.5, 0], atol=1e-6
    )
    # Two degrees too hot in every week of a spell: 2 × (1 + 2 + ... + 52).
    stressed = sdm.climex(heat_threshold=23, heat_rate=1e-4, **any_soil)
    assert scores(stressed, climate(20)) == pytest.approx(1 - 1e-4 * 2 * 1378, abs=1e-5)
    assert list(scores(sdm.climex(), climate(rain=0.1), climate(rain=5), climate(rain=40))) == [
        0,
        1,
        0,
    ]
    with pytest.raises(sdm.InputError, match="rising order"):
        sdm.climex(lowest_temperature=20)


def test_a_winter_across_new_year_is_one_spell():
    model = sdm.climex(cold_threshold=0, cold_rate=-3e-4, lowest_moisture=0, low_best_moisture=0)
    north, south = scores(model, climate(12, 14, 5, 45), climate(12, -14, 5, -45))
    free = scores(sdm.climex(lowest_moisture=0, low_best_moisture=0), climate(12, 14, 5, 45))
    assert north == pytest.approx(south, rel=0.02) and north < 0.85 * free


def test_establishment_by_hand():
    needs = {"coldest_from": 8, "coldest_to": 14, "degree_days": 1625, "evaporative_ratio": 0}
    expected = (1 - np.exp(-1)) * (1 - np.exp(-2)) * (1 - np.exp(-1))
    found = scores(sdm.stash(**needs), climate(10), climate(7.9), climate(14.1))
    assert_allclose(found, [expected, 0, 0], atol=1e-5)
    # With no day below 5 °C, the whole extra need applies.
    assert scores(sdm.stash(chilling_extra=201, **needs), climate(10)) == 0
    assert list(scores(sdm.stash(), climate(rain=1), climate(rain=8)) > 0) == [False, True]


def test_climate_matching_by_hand_and_across_the_equator():
    home = climate(15, 8, 2, 40)
    model = sdm.match_climates(pd.DataFrame([home, climate(-10)], columns=NAMES))
    southern = np.r_[np.roll(home[:36].reshape(3, 12), 6, axis=1).ravel(), -40]
    wetter = np.exp(-0.004 * 730 / (1 + 0.001 * 2190) / 2)
    found = scores(model, home, southern, climate(17, 8, 2, 40), climate(15, 8, 4, 40))
    assert_allclose(found, [1, 1, np.exp(-0.2), wetter], atol=1e-5)


def monthly_layers(path, warming=0.0, factor=1):
    """A strip from 60° N to the equator that gets 0.5 °C warmer with each degree."""
    sites = np.array([climate(warming + 0.5 * row, 6, 4) for row in range(60)])
    sites[:, :24] *= factor
    names = [f"wc2.1_10m_{name}".replace("prcp", "prec") for name in NAMES[:36]]
    return write_raster(path, sites.T[:36, :, None], names, north=60)


def test_the_florida_box_recovers_limits_from_records(tmp_path):
    layers = monthly_layers(tmp_path / "now.tif")
    records = pd.DataFrame({"lon": 0.5, "lat": [39.5, 35.5, 29.5]})
    sdm.project(sdm.florida(records, layers), layers, tmp_path / "map.tif")
    assert_array_equal(np.flatnonzero(read_raster(tmp_path / "map.tif")), np.arange(20, 31))
    typed = sdm.florida(limits="coldest month >= 4, precipitation = 1000 to 2000")
    assert list(scores(typed, climate(10, 6, 4), climate(9.5, 6, 4), climate(10, 6, 6))) == [
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    "build",
    [
        sdm.climex,
        lambda: sdm.stash(coldest_to=12),
        lambda: sdm.florida(limits="warmest_month = 15 to 25"),
    ],
)
def test_physiological_models_project_and_move_polewards(tmp_path, build):
    sdm.save_model(build(), tmp_path / "m.sdmz")
    for name, warming in (("now", 0), ("later", 3)):
        layers = monthly_layers(tmp_path / "layers.tif", warming)
        sdm.project(tmp_path / "m.sdmz", layers, tmp_path / f"{name}.tif")
    cells = [climate(0.5 * row, 6, 4, 59.5 - row) for row in range(60)]
    assert_array_equal(read_raster(tmp_path / "now.tif").ravel(), scores(build(), *cells))
    sdm.consensus([tmp_path / "now.tif", tmp_path / "later.tif"], tmp_path / "mean.tif")
    assert sdm.range_change(tmp_path / "now.tif", tmp_path / "mean.tif").gained_km2 > 0
    change = sdm.range_change(tmp_path / "now.tif", tmp_path / "later.tif")
    assert change.shift_km > 100 and np.cos(np.radians(change.shift_bearing)) > 0.99
    with pytest.raises(sdm.InputError, match="cannot be °C"):
        sdm.project(build(), monthly_layers(tmp_path / "x10.tif", factor=10), tmp_path / "map.tif")
    with pytest.raises(sdm.InputError, match="no training data"):
        sdm.project(build(), layers, tmp_path / "map.tif", novelty=tmp_path / "n.tif")


LAMBDAS = """(soil=2.0), 0.5, 0.0, 1.0
heat, 1.0, 10.0, 30.0
rain, 0.0, 0.0, 100.0
unused, 0.0, 0.0, 1.0
heat^2, -2.0, 100.0, 900.0
heat*rain, 0.25, 0.0, 1000.0
(15.5<heat), 0.125, 0.0, 1.0
'rain, 3.0, 40.0, 100.0
`heat, -1.0, 10.0, 25.0
linearPredictorNormalizer, 2.0
densityNormalizer, 50.0
numBackgroundPoints, 1000
entropy, 4.0
"""


def test_lambdas_by_hand(tmp_path):
    (tmp_path / "Sloth.lambdas").write_text(LAMBDAS, newline="\r\n")
    model = sdm.import_maxent(tmp_path / "Sloth.lambdas", output_format="raw")
    rows = pd.DataFrame({"heat": [20, 99], "rain": [70, 0], "soil": [2, 7], "pa": [1, 0]})
    links = [0.5 + 0.5 - 2 * 3 / 8 + 0.25 + 0.125 + 1.5 - 1 / 3, 1 - 2 + 0.125]
    assert_allclose(
        sdm.predict(model, rows)["suitability"], np.exp(np.array(links) - 2) / 50, rtol=1e-6
    )
    assert model.species == "Sloth" and np.isnan(model.threshold)
    assert sdm.evaluate(model, rows, report=tmp_path / "r.html")[0].overall.auc == 1
    assert sdm.threshold(model, rule="fixed", value=0.25) == 0.25
    with pytest.raises(sdm.InputError, match="rule 'fixed'"):
        sdm.threshold(model)


@given(
    st.integers(0, len(LAMBDAS)),
    st.integers(0, 12),
    st.text("0123456789.,-e*^()<='`\n x", max_size=4),
)
def test_damaged_lambdas_give_a_model_or_our_own_error(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "m.lambdas"
    path.write_text(LAMBDAS[:start] + text + LAMBDAS[start + length :])
    try:
        model = sdm.import_maxent(path)
    except sdm.InputError as error:
        assert "m.lambdas" in str(error)
    else:
        assert 0 <= model.scores(np.ones((len(model.sample.names), 1), "float32")) <= 1
