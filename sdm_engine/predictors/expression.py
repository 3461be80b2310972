"""Arithmetic on variables, held as a list of steps from a fixed table. Nothing in it is code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.numerics.links import INVERSE_LINKS, logistic
from sdm_engine.predictors.predictor import Predictor, all_finite, require

NUMBER, VARIABLE = "number", "variable"
MOST_STEPS = 20_000
# Each value on the stack is a column in memory.
_MOST_STACKED = 200

Operation = Callable[..., Any]


def _logarithm(function: Operation) -> Operation:
    return lambda x: function(np.where(x > 0, x, np.nan))


def _comparison(function: Operation) -> Operation:
    """Layers are read as float32, so a cell that holds 0.1 must equal the 0.1 that was typed."""
    return lambda a, b: np.where(
        np.isnan(a) | np.isnan(b), np.nan, function(np.float32(a), np.float32(b))
    )


def _power(base: Floats, exponent: Floats) -> Floats:
    undefined = np.isnan(base) | np.isnan(exponent) | ((base == 0) & (exponent < 0))
    return np.where(undefined, np.nan, base**exponent)


# The number of arguments, and the function. Model files hold these names. An undefined value is
# NaN and stays so; only an overflow is infinite, so that 1 / (1 + exp(1000)) is 0.
FUNCTIONS: dict[str, tuple[int, Operation]] = {
    "log": (1, _logarithm(np.log)),
    "ln": (1, _logarithm(np.log)),
    "log10": (1, _logarithm(np.log10)),
    "log2": (1, _logarithm(np.log2)),
    "exp": (1, np.exp),
    "sqrt": (1, np.sqrt),
    "abs": (1, np.abs),
    "floor": (1, np.floor),
    "sin": (1, np.sin),
    "cos": (1, np.cos),
    "radians": (1, np.radians),
    "logistic": (1, logistic),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "ifelse": (3, lambda test, a, b: np.where(np.isnan(test), np.nan, np.where(test != 0, a, b))),
    "I": (1, np.positive),
}
OPERATIONS: dict[str, tuple[int, Operation]] = {
    **FUNCTIONS,
    "negative": (1, np.negative),
    "+": (2, np.add),
    "*": (2, np.multiply),
    "/": (2, lambda a, b: a / np.where(b == 0, np.nan, b)),
    "^": (2, _power),
    "==": (2, _comparison(np.equal)),
    "!=": (2, _comparison(np.not_equal)),
    "<": (2, _comparison(np.less)),
    "<=": (2, _comparison(np.less_equal)),
    ">": (2, _comparison(np.greater)),
    ">=": (2, _comparison(np.greater_equal)),
}


@dataclass(frozen=True)
class Expression:
    """Steps in postfix order. `values` holds each number, and each variable's position."""

    steps: tuple[str, ...]
    values: tuple[float, ...]

    def evaluate(self, columns: Singles | Floats) -> Floats:
        """A value for each row of (variables, rows); NaN where it is undefined or infinite."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step, value in zip(self.steps, self.values, strict=True):
                if step == NUMBER:
                    stack.append(np.float64(value))
                elif step == VARIABLE:
                    stack.append(columns[int(value)].astype(np.float64))
                else:
                    count, function = OPERATIONS[step]
                    stack[-count:] = [function(*stack[-count:])]
        result = np.broadcast_to(stack[0], columns.shape[1])
        return np.where(np.isfinite(result), result, np.nan)

    def check(self, n_variables: int) -> None:
        require(len(self.steps) == len(self.values) <= MOST_STEPS, "steps of an expression")
        require(all_finite(np.array(self.values)), "numbers of an expression")
        depth = 0
        for step, value in zip(self.steps, self.values, strict=True):
            require(step in OPERATIONS or step in (NUMBER, VARIABLE), "steps of an expression")
            require(step != VARIABLE or 0 <= value < n_variables, "variables of an expression")
            depth += 1 - (OPERATIONS[step][0] if step in OPERATIONS else 0)
            require(0 < depth <= _MOST_STACKED, "steps of an expression")
        require(depth == 1, "steps of an expression")


@dataclass(frozen=True, eq=False)
class Equation(Predictor):
    """A typed equation. It gives NaN where it is undefined, or too large for a map to hold."""

    form = "equation"

    expression: Expression
    link: str

    def linear(self, columns: Singles) -> Floats:
        return self.expression.evaluate(columns)

    def predict(self, columns: Singles) -> Floats:
        link = self.linear(columns)
        # The usual inverse of the log link levels off, which would be a wrong value here.
        with np.errstate(over="ignore"):
            scores = np.exp(link) if self.link == "log" else INVERSE_LINKS[self.link](link)
        return np.where(np.abs(scores) <= np.finfo(np.float32).max, scores, np.nan)

    def check(self, n_variables: int) -> None:
        self.expression.check(n_variables)
        require(self.link in INVERSE_LINKS, "link")
