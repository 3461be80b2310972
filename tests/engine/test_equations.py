"""The parser, and models that are typed rather than fitted."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.predictors.expression import Expression
from sdm_engine.tools.equation import equation

TREEFROG = "logistic(-10.48 + 2.204 * log10(C) + 2.037 * P)"


def value(text, x, **settings):
    return equation(text, **settings).members[0].predictor.predict(np.float32([[x]]))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * x - 3 - 4", 2),
        ("-x^2", -16),
        ("2^x^0.5 + x**-1", 4.25),
        ("64 / x / 2 × 3", 24),
        ("y = min(9, x, 5) + MAX(x, 7)", 11),
        ("(x > 3) + (x <= 3) * 10 + (x != 4) + (1 + x == 5)", 2),
        ("log(x) + log10(x * 25) + log2(x)", math.log(4) + 4),
        ("sqrt(x) + abs(-x) + floor(x / 3) + cos(radians(x * 15))", 7.5),
        ('"Mean temp" + `mean_temp`', 8),
        ("bio1 + BIO_01", 8),
        ("ifelse(x > 5, log(x - 5), .5e1)", 5),
        ("1 / (1 + exp(1000 * x))", 0),
        ("+".join(["x"] * 4000), 16_000),
    ],
    ids=lambda item: str(item)[:20],
)
def test_arithmetic(text, expected):
    assert value(text, 4) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    "text",
    [
        "logistic(log(x))",
        "exp(-1 / x)",
        "sqrt(x - 1) > 0",
        "max(log(x), 1)",
        "log(x)^0",
        "1 / x^-1",
        "ifelse(log(x), 1, 2)",
        "exp(100 + x)",
    ],
)
def test_what_is_undefined_gets_no_score(text):
    assert np.isnan(value(text, 0))


def test_links_and_decimal_classes():
    assert value("x", 2, link="logit") == pytest.approx(1 / (1 + math.exp(-2)))
    assert value("x", 85, link="log") == pytest.approx(math.exp(85))
    assert value("x == 0.1", 0.1) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2.037 P", r"'P' at character 7 \(2.037 ▶P\); put an operator"),
        ("x + lg(x)", "no function 'lg' at character 5"),
        ("log(x", "ends too soon .* closing bracket"),
        ("x)", "remove it"),
        ("log(x, 10)", "give it 1"),
        ("0,5 * x", "points in its decimals"),
        ("1 < x < 5", "chained"),
        ("pa ~ x", "what follows the ~"),
        ('"x', "close the quotation"),
        ("'x' + y", "double quotes"),
        ("factor(x)", "pick a class"),
        ("1e999 * x", "too large"),
        ("3", "no variable"),
        ("", "ends too soon"),
        ("(" * 99 + "x" + ")" * 99, "nested"),
        ("x" + "*x" * 99, "nested"),
        ("x" * 10_001, "10,001 characters"),
    ],
    ids=lambda item: item[:20],
)
def test_errors_point_at_the_place(text, message):
    with pytest.raises(sdm.InputError, match=message):
        equation(text)


@given(st.lists(st.sampled_from([*"xy12.+-*/^:(),<'\" ", "==", "log(", "min(", "I("]), max_size=9))
def test_any_text_gives_a_model_or_a_clear_error(words):
    try:
        model = equation("".join(words))
    except sdm.InputError as error:
        assert ";" in str(error)
    else:
        assert not np.isinf(model.scores(np.ones((len(model.sample.names), 1), "f"))).any()


SUMS = st.recursive(
    st.integers(-3, 3).map(lambda k: (f"(x + {k})", 2.0 + k)),
    lambda inner: st.tuples(inner, inner).flatmap(
        lambda p: st.sampled_from(
            [
                (f"({p[0][0]} - {p[1][0]})", p[0][1] - p[1][1]),
                (f"{p[0][0]} * -{p[1][0]}", -p[0][1] * p[1][1]),
                (f"max({p[0][0]}, {p[1][0]})", max(p[0][1], p[1][1])),
            ]
        )
    ),
    max_leaves=8,
)


@given(SUMS)
def test_nested_arithmetic_has_its_value(case):
    assert value(case[0], 2) == case[1]


def test_an_equation_is_mapped_saved_and_never_clamped(tmp_path):
    area, palms = np.array([[1e3, 1e5, 0, 1e12]]), np.array([[0, 1, 1, 0]])
    layers = write_raster(tmp_path / "layers.tif", [palms, area], ["p", "c"])
    maps = {"suitability": tmp_path / "s.tif", "binary": tmp_path / "b.tif"}
    sdm.save_model(equation(TREEFROG, threshold=0.5), tmp_path / "m.sdmz")
    sdm.project(tmp_path / "m.sdmz", layers, maps["suitability"], binary=maps["binary"])
    expected = [[0.0204722551573, 0.929366589602, np.nan, 1 / (1 + math.exp(10.48 - 2.204 * 12))]]
    assert_allclose(read_raster(maps["suitability"]), expected, rtol=1e-7)
    assert_array_equal(read_raster(maps["binary"]), [[0, 1, np.nan, 1]])
    assert sdm.load_model(tmp_path / "m.sdmz").scale == "probability of presence"


def test_a_variable_that_is_only_tested_for_equality_holds_classes():
    variables = equation("(soil == 3) * heat + (heat == 1)").sample.variables
    assert [(item.name, item.categorical) for item in variables] == [
        ("heat", False),
        ("soil", True),
    ]


@pytest.mark.parametrize(
    ("steps", "values"),
    [(("variable",), (1,)), (("number", "+"), (1, 0)), (("number", "tan"), (1, 0)), ((), ())],
)
def test_damaged_steps_are_refused(steps, values):
    predictor = replace(equation("x").members[0].predictor, expression=Expression(steps, values))
    with pytest.raises(sdm.InputError, match="inconsistent"):
        predictor.check(1)
