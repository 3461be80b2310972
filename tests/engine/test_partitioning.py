"""Partitions and path analysis, against least squares and simulated causes."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from support import listener, model_of, virtual_sample

from sdm_engine import InputError
from sdm_engine.algorithms.regression.glm import Glm
from sdm_engine.tools.partition import partition, path_analysis

MEASURED = {"response_field": "y", "response_type": "continuous"}
TRUE = "height -> heat, rain; heat -> presence; rain -> presence"


def causes(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    height = rng.normal(size=rows)
    heat = -0.8 * height + 0.6 * rng.normal(size=rows)
    rain = 0.6 * height + 0.8 * rng.normal(size=rows)
    y = 2 * heat + rain + rng.logistic(size=rows)
    columns = {"height": 500 * height, "heat": heat, "rain": rain, "y": y, "pa": (y > 0) * 1}
    return pd.DataFrame(columns)


def test_both_partitions_follow_their_definitions(tmp_path):
    table, variables = causes(), ["heat", "height", "rain"]

    def r2(*chosen):
        return sm.OLS(table.y, sm.add_constant(table[list(chosen)])).fit().rsquared if chosen else 0

    settings = {"groups": "a: heat; b: height; c: rain", "degree": 1, **MEASURED}
    found = partition(table, report=tmp_path / "r.html", resamples=39, **settings)
    for index, name in enumerate(variables):
        orders = [order[: order.index(name)] for order in itertools.permutations(variables)]
        gain = np.mean([r2(*before, name) - r2(*before) for before in orders])
        assert found.hierarchical["independent"][index] == pytest.approx(gain)
        assert found.hierarchical["low"][index] < gain < found.hierarchical["high"][index]
    shares = dict(zip(found.variation["fraction"], found.variation["share"], strict=True))
    everything = r2(*variables)
    assert shares["a alone"] == pytest.approx(everything - r2("height", "rain"))
    both = r2("heat", "rain") + r2("height", "rain") - r2("rain") - everything
    assert shares["shared by a and b"] == pytest.approx(both)
    assert sum(shares.values()) == pytest.approx(1)
    adjusted = sm.OLS(table.y, sm.add_constant(table[variables])).fit().rsquared_adj
    assert partition(table, adjusted=True, resamples=0, **settings).explained == pytest.approx(
        adjusted
    )


def test_a_models_rows_with_classes_and_background_can_be_partitioned():
    model, (progress, said) = model_of([Glm()], virtual_sample(300, 0, True, True)), listener()
    table = partition(model=model, most_fits=100, progress=progress).hierarchical
    assert table["variable"][np.argmax(table["independent"])] == "heat"
    assert np.isnan(table["low"]).all() and "3,200 regressions" in said[0]


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ("a: heat", "two or three"),
        ("heat, rain", "Cannot read"),
        ("a: heat; b: heat, rain", "twice"),
        ("a: heat; b: soil", "no 'soil'"),
    ],
)
def test_bad_groups_are_refused(groups, words):
    with pytest.raises(InputError, match=words):
        partition(causes(), groups=groups)


def test_too_many_variables_are_refused_unless_grouped():
    table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(99, 14)), columns=[*"abcdefghijklmy"]
    )
    with pytest.raises(InputError, match="not 13"):
        partition(table, predictor_fields=[*"abcdefghijklm"], **MEASURED)
    found = partition(table, groups="p: a,b,c,d,e,f; q: g,h,i,j,k,l,m", resamples=0, **MEASURED)
    assert list(found.hierarchical["variable"]) == ["p", "q"]


def test_paths_and_the_test_equal_least_squares(tmp_path):
    table = causes()
    z = (table - table.mean()) / table.std()
    found = path_analysis(table, diagram=TRUE, report=tmp_path / "r.html", resamples=39, **MEASURED)
    effects = pd.DataFrame(found.effects).set_index(["cause", "effect"])
    slopes = sm.OLS(z.y, z[["heat", "rain"]]).fit().params
    row = effects.loc["height", "response"]
    assert row.direct == 0 and row.total_low < row.total < row.total_high
    assert row.indirect == pytest.approx(slopes @ z.corr().height[["heat", "rain"]])
    chances = [
        sm.OLS(z.rain, sm.add_constant(z[["heat", "height"]])).fit().pvalues["heat"],
        sm.OLS(z.y, sm.add_constant(z[["heat", "height", "rain"]])).fit().pvalues["height"],
    ]
    assert (found.fisher_c, found.p) == pytest.approx(tuple(stats.combine_pvalues(chances)))


def test_presence_recovers_the_latent_paths_and_the_test_keeps_its_size():
    found = [path_analysis(causes(seed=seed), diagram=TRUE, resamples=0) for seed in range(60)]
    assert stats.kstest([item.p for item in found], "uniform").pvalue > 0.05
    paths = pd.concat(pd.DataFrame(item.paths) for item in found)
    mean = paths.groupby("cause").coefficient.mean()["heat"]
    assert mean == pytest.approx(2 / np.sqrt(5 - 4 * 0.48 + np.pi**2 / 3), abs=0.02)
    wrong = path_analysis(causes(), diagram="heat -> height -> presence", resamples=0)
    assert wrong.p < 1e-6 and "between heat and presence" in wrong.verdict
    assert np.isnan(path_analysis(causes(), diagram="heat -> presence", resamples=0).p)


def test_against_background_only_the_background_relates_the_variables():
    model = model_of([Glm()], virtual_sample(300, background=True))
    found = path_analysis(model=model, diagram="rain -> heat -> presence", resamples=0)
    region = model.sample.values[~model.sample.present]
    assert found.paths["coefficient"][0] == pytest.approx(np.corrcoef(region.T)[0, 2])


@pytest.mark.parametrize(
    ("diagram", "words"),
    [
        ("heat -> rain -> heat", r"cycle \(heat -> rain -> heat\)"),
        ("heat -> heat", "cycle"),
        ("snow -> presence", "no 'snow'"),
        ("presence -> heat", "only be an effect"),
        ("heat <-> rain", "Cannot read"),
        ("", "empty"),
    ],
)
def test_bad_diagrams_are_refused(diagram, words):
    with pytest.raises(InputError, match=words):
        path_analysis(causes(), diagram=diagram)
