"""Reading the `.lambdas` file in which the Maxent program saves a model."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sdm_engine.algorithms.learning.maxent import OUTPUT_LINKS
from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.data.delimited import read_text
from sdm_engine.data.sample import Variable
from sdm_engine.kernels.codes import CLASS, HINGE, LINEAR, STEP
from sdm_engine.models.member import given_member
from sdm_engine.models.model import Model, given_model
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.basis import Basis, Factor, Term, term

_CONSTANTS = ("linearPredictorNormalizer", "densityNormalizer", "entropy")
_CLASS = re.compile(r"\((?P<name>[^=]+)=(?P<value>[^=]+)\)")
_STEP = re.compile(r"\((?P<value>[^<]+)<(?P<name>[^<]+)\)")


@dataclass(frozen=True)
class _Feature:
    """A term whose factors index `variables`. Maxent subtracts `offset` from it."""

    variables: tuple[str, ...]
    term: Term
    offset: float = 0.0

    def term_on(self, variables: list[str]) -> Term:
        """The term, with factors that index the model's variables instead."""
        places = [variables.index(name) for name in self.variables]
        factors = (f._replace(variable=places[f.variable]) for f in self.term.factors)
        return self.term._replace(factors=tuple(factors))


def read_lambdas(path: Path, output_format: str, species: str, threshold: float) -> Model:
    """Read a Maxent model, which needs only the variables that have weight in it."""
    constants: dict[str, float] = {}
    ranges: dict[str, tuple[float, float]] = {}
    weighted: list[tuple[float, _Feature]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name, *rest = (cell.strip() for cell in line.split(","))
        try:
            numbers = [_finite(cell) for cell in rest]
            if len(numbers) == 1:
                constants[name] = numbers[0]
            elif line.strip():
                weight, low, high = numbers
                if not low <= high:
                    raise ValueError
                ranges[name] = low, high
                weighted += [(weight, _feature(name, low, high))] if weight and low < high else []
        except ValueError:
            raise InputError(
                f"Line {number} of {path.name} is '{line[:60]}', not a feature with its weight, "
                "minimum and maximum; give the .lambdas file as Maxent wrote it."
            ) from None
    missing = [name for name in _CONSTANTS if name not in constants]
    if missing or not weighted or constants["densityNormalizer"] <= 0:
        lack = listing(missing) or "a feature with weight, or a positive densityNormalizer"
        raise InputError(f"{path.name} lacks {lack}; give the whole .lambdas file.")

    used = sorted({name for _, item in weighted for name in item.variables})
    names.check_distinct(used, [path.name] * len(used))
    terms = [item.term_on(used) for _, item in weighted]
    intercept = -sum(weight * item.offset for weight, item in weighted)
    intercept -= constants["linearPredictorNormalizer"] + math.log(constants["densityNormalizer"])
    intercept += 0 if output_format == "raw" else constants["entropy"]
    weights = np.array([weight for weight, _ in weighted])
    predictor = Additive(Basis.of(terms), weights, intercept, OUTPUT_LINKS[output_format])
    classes = {f.variable for item in terms for f in item.factors if f.shape == CLASS}
    settings = {"file": path.name, "output_format": output_format}
    member = given_member("maxent", predictor, len(used), f"Maxent {output_format} score", settings)
    # A variable's own line holds its range in the training data.
    limits = np.array([ranges.get(name, (-np.inf, np.inf)) for name in used], np.float32)
    member = replace(member, low=limits[:, 0].copy(), high=limits[:, 1].copy())
    variables = [Variable(name, index in classes) for index, name in enumerate(used)]
    try:
        return given_model(species or path.stem, variables, member, threshold)
    except InputError as error:
        raise InputError(f"{path.name} holds {error}; give the file as Maxent wrote it.") from error


def _finite(text: str) -> float:
    if not abs(number := float(text)) < 1e38:
        raise ValueError
    return number


def _feature(name: str, low: float, high: float) -> _Feature:
    """Parse a feature. Maxent scales each to 0-1 over the training data, and clamps it there."""
    scale = 1 / (high - low)
    if match := _CLASS.fullmatch(name) or _STEP.fullmatch(name):
        shape = CLASS if match.re is _CLASS else STEP
        return _Feature((match["name"],), term(Factor(0, shape, _finite(match["value"]))))
    if name.startswith(("'", "`")):
        hinge = Factor(0, HINGE, low, scale) if name[0] == "'" else Factor(0, HINGE, high, -scale)
        return _Feature((name[1:],), Term((hinge,), 0, 1))
    variables = (name[:-2],) * 2 if name.endswith("^2") else tuple(name.split("*"))
    if len(variables) > 2 or not all(variables):
        raise ValueError
    factors = (Factor(0, LINEAR, 0, scale), Factor(1))[: len(variables)]
    return _Feature(variables, Term(factors, low * scale, high * scale), offset=low * scale)
