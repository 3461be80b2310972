"""A model from a published equation. No records are needed."""

import math
from dataclasses import dataclass

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.algorithms.regression.formula import (
    EQUALITIES,
    NamedVariable,
    Node,
    compile_expression,
    parse_equation,
)
from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value, option
from sdm_engine.calling.takes import takes
from sdm_engine.data.sample import Variable
from sdm_engine.models.member import given_member
from sdm_engine.models.model import Model, given_model
from sdm_engine.numerics.links import INVERSE_LINKS
from sdm_engine.predictors.expression import VARIABLE, Equation
from sdm_engine.tools.given import SpeciesName


@dataclass(frozen=True)
class EquationOptions(SpeciesName):
    link: str = option(
        "identity",
        "What the equation gives",
        "identity: the score itself; logit or cloglog: that link of a probability; log: the "
        "natural logarithm of the score.",
        choices=INVERSE_LINKS,
    )


@takes(EquationOptions)
def equation(text: str, *, threshold: float = math.nan, **settings: Value) -> Model:
    """The model of an equation such as `logistic(-10.48 + 2.204 * log10(C) + 2.037 * P)`.

    It is never clamped, and gives no score where it is undefined.
    """
    options = EquationOptions.among(settings)
    root = parse_equation(text)
    named = _variables(root)
    if not named:
        raise InputError("The equation has no variable; name at least one layer in it.")
    predictor = Equation(compile_expression(root, lambda node: named[_key(node)]), options.link)
    is_probability = options.link in ("logit", "cloglog") or (
        options.link == "identity" and root.kind == "logistic"
    )
    member = given_member(
        "equation",
        predictor,
        len(named),
        "probability of presence" if is_probability else "value of the equation",
        {"equation": text, "link": options.link},
        [Finding("Equation", ("Link", "Equation"), ((options.link, root.text),))],
    )
    variables = [item.variable for item in named.values()]
    return given_model(options.species or "equation", variables, member, threshold)


def _key(node: Node) -> str:
    return names.bioclim_key(node.word) or names.plain(node.word)


def _variables(root: Node) -> dict[str, NamedVariable]:
    """The equation's variables by key. One that is only tested for equality is categorical."""
    spellings: dict[str, str] = {}
    amounts = {_key(root)} if root.kind == VARIABLE else set()
    for node in root.walk():
        if node.kind == VARIABLE:
            spellings.setdefault(_key(node), node.word)
        elif node.kind not in EQUALITIES:
            amounts |= {_key(part) for part in node.parts if part.kind == VARIABLE}
    keys = sorted(spellings, key=names.natural_order)
    return {
        k: NamedVariable(i, Variable(spellings[k], k not in amounts)) for i, k in enumerate(keys)
    }
