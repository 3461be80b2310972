"""From a GLM's terms to its design matrix, and from its coefficients back to original units."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sdm_engine.algorithms.common.terms import mean_and_spread
from sdm_engine.algorithms.regression.formula import (
    FACTOR,
    NamedVariable,
    Node,
    compiled,
    parse,
    quoted,
)
from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, listing
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import CLASS, LINEAR
from sdm_engine.predictors.basis import Basis, Factor, term
from sdm_engine.predictors.expression import FUNCTIONS, NUMBER, VARIABLE, Expression

MOST_TERMS = 500
MOST_COEFFICIENTS = 2000
HIGHEST_POWER = 8

# A product of factors in order, neither centred nor scaled. In a term, a factor of the shape CLASS
# stands for all the classes; in a column, for the one at its origin.
Product = tuple[Factor, ...]


def typed_terms(text: str) -> list[list[Node]]:
    """Each term as the nodes that it multiplies. As in R, a * b is a + b + a:b."""
    nodes = parse(text)
    return _limited([item for node in nodes for item in _expanded(node)], nodes[-1])


def _limited(terms: list[list[Node]], place: Node) -> list[list[Node]]:
    if len(terms) > MOST_TERMS:
        raise place.error(f"There are more than {MOST_TERMS} terms", "use fewer")
    return terms


def _expanded(node: Node) -> list[list[Node]]:
    if node.kind == "+":
        return _limited([item for part in node.parts for item in _expanded(part)], node)
    if node.kind in ("*", ":"):
        left, right = map(_expanded, node.parts)
        products = [a + b for a in left for b in right]
        return _limited(products if node.kind == ":" else left + right + products, node)
    base = node.parts[0] if node.kind == "^" else node
    if base.kind in ("negative", "/", "+", "*", ":"):
        raise node.error("Arithmetic is ambiguous among terms", "wrap it, like I(bio5 - bio6)")
    if not any(part.kind == VARIABLE for part in node.walk()):
        raise node.error("The term has no variable", "remove it, as an intercept is always fitted")
    return [[node]]


def contains(larger: Product, smaller: Product) -> bool:
    """Whether `smaller` is a lower term of `larger`, as x is of x^2 and of x:y."""
    powers = {factor[:3]: factor.power for factor in larger}
    return larger != smaller and all(powers.get(f[:3], 0) >= f.power for f in smaller)


def lowered(product: Product, factor: Factor) -> Product:
    """The product with one power of this factor taken out."""
    rest = (f._replace(power=f.power - 1) if f == factor else f for f in product)
    return tuple(f for f in rest if f.power)


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """`matrix` (rows, columns) has no intercept. Each column is part of one of the `terms`."""

    columns: tuple[Product, ...]
    terms: tuple[Product, ...]
    basis: Basis
    matrix: Floats

    def to_original_units(self) -> Floats:
        """The matrix that takes (intercept, slopes) to those of the variables as they came."""
        place = {column: index for index, column in enumerate(((), *self.columns))}
        change = np.zeros((len(place), len(place)))
        change[0, 0] = 1
        for index, column in enumerate(self.columns):
            options = []
            for at, factor in enumerate(column, self.basis.starts[index]):
                shift, scale, power = -self.basis.origins[at], self.basis.scales[at], factor.power
                kept = range(power + 1) if factor.shape == LINEAR and shift else [power]
                shares = {
                    k: math.comb(power, k) * shift ** (power - k) * scale**power for k in kept
                }
                options.append([(factor._replace(power=k), shares[k]) for k in kept])
            for choice in itertools.product(*options):
                lower = tuple(factor for factor, _ in choice if factor.power)
                change[place[lower], index + 1] += math.prod(share for _, share in choice)
        return change


@dataclass(eq=False)
class TermInputs:
    """What terms multiply: the sample's variables, then `derived` values such as logarithms."""

    sample: Sample
    derived: list[Expression] = field(default_factory=list)

    def __post_init__(self) -> None:
        sample = self.sample
        self.labels = [quoted(name) for name in sample.names]
        self.values = np.ascontiguousarray(sample.values.T)
        self._weights = sample.fit_weights
        self._moments: dict[int, tuple[float, float]] = {}

    def polynomial(self, degree: int) -> list[Product]:
        """The powers of each continuous variable, then each categorical one."""
        categorical = self.sample.categorical
        powers: list[Product] = [
            (Factor(index, power=power),)
            for index in np.flatnonzero(~categorical).tolist()
            for power in range(1, min(degree + 1, len(self._levels(index))))
        ]
        return powers + [(Factor(index, CLASS),) for index in np.flatnonzero(categorical).tolist()]

    def typed(self, text: str) -> list[Product]:
        terms = []
        for nodes in typed_terms(text):
            powers: Counter[tuple[int, int]] = Counter()
            for factor in map(self._factor, nodes):
                powers[factor.variable, factor.shape] += factor.power
            if max(powers.values()) > HIGHEST_POWER:
                raise nodes[0].error(f"A power is above {HIGHEST_POWER}", "lower it")
            terms.append(
                tuple(
                    Factor(index, shape, power=1 if shape == CLASS else power)
                    for (index, shape), power in sorted(powers.items())
                )
            )
        return list(dict.fromkeys(terms))

    def _find(self, node: Node) -> NamedVariable:
        index = names.find(node.word, self.sample.names, "the variables")
        if index is None:
            remedy = f"use one of {listing(self.labels[: len(self.sample.names)], 25)}"
            raise node.error(f"No variable that varies is named {node.word[:40]!r}", remedy)
        return NamedVariable(index, self.sample.variables[index])

    def _factor(self, node: Node) -> Factor:
        inner = node.parts[0] if node.kind == "I" else node
        if inner.kind == "^" and inner.parts[1].kind == NUMBER:
            power = float(inner.parts[1].word)
            if power.is_integer() and power >= 1:
                return Factor(self._input(inner.parts[0]), power=int(power))
        if inner.kind == FACTOR:
            inner = inner.parts[0]
            index = self._find(inner).position if inner.kind == VARIABLE else self._input(inner)
            return Factor(index, CLASS)
        if node.kind == VARIABLE and (found := self._find(node)).variable.categorical:
            return Factor(found.position, CLASS)
        return Factor(self._input(inner))

    def _input(self, node: Node) -> int:
        expression, count = compiled(node, self._find), len(self.sample.variables)
        if node.kind == VARIABLE:
            return int(expression.values[0])
        if expression not in self.derived:
            values = expression.evaluate(self.values)
            undefined = ~(np.abs(values) <= np.finfo(np.float32).max)
            if undefined.any():
                problem = f"The term is undefined or too large in {undefined.sum():,} of the rows"
                raise node.error(problem, "shift or scale the variable, like log(x + 1)")
            self.derived.append(expression)
            self.values = np.vstack([self.values, values])
            self.labels.append(node.text if node.kind in FUNCTIONS else _bracketed(node))
        return count + self.derived.index(expression)

    def _levels(self, index: int) -> list[float]:
        return np.unique(self.values[index].astype(np.float32)).tolist()

    def label(self, product: Product, classes: bool = False) -> str:
        """A term as it is typed or, with `classes`, a column as an equation spells it."""
        parts = []
        for factor in product:
            text, known = self.labels[factor.variable], self.sample.variables[factor.variable :]
            if factor.shape == LINEAR:
                text += f"^{factor.power}" if factor.power > 1 else ""
            elif classes and known and known[0].labels:
                name = known[0].class_name(factor.origin).replace("'", "''")
                text = f"({text} == '{name}')"
            elif classes:
                text = f"({text} == {factor.origin:.10g})"
            elif not (known and known[0].categorical):
                text = f"factor({text})"
            parts.append(text)
        return (" * " if classes else ":").join(parts)

    def design(
        self, terms: Sequence[Product], full_rank: bool
    ) -> tuple[ModelMatrix, list[Product]]:
        """The design, and the columns that `full_rank` left out as repeating the others.

        With `full_rank` the first class is the reference. A penalty needs no reference, and treats
        all classes alike.
        """
        owners: dict[Product, Product] = {}
        for item in terms:
            options = []
            for factor in item:
                levels = [0.0]
                if factor.shape == CLASS:
                    has_reference = full_rank and lowered(item, factor) in ((), *terms)
                    levels = self._levels(factor.variable)[int(has_reference) :]
                options.append([factor._replace(origin=level) for level in levels])
            if len(owners) + math.prod(map(len, options)) > MOST_COEFFICIENTS:
                raise FitError(
                    f"With {self.label(item)} there are more than {MOST_COEFFICIENTS:,} "
                    "coefficients; use fewer terms or classes."
                )
            owners |= dict.fromkeys(itertools.product(*options), item)
        design = self._standardised(owners)
        if not full_rank or (kept := independent(design.matrix)).all():
            return design, []
        repeats = list(itertools.compress(owners, ~kept))
        return self._standardised({k: v for k, v in owners.items() if k not in repeats}), repeats

    def _standardised(self, owners: dict[Product, Product]) -> ModelMatrix:
        # Centring x in x^2 or x:y would change the model unless the lower terms are in it too.
        uncentred = {
            factor.variable
            for column in owners
            for factor in column
            if factor.shape == LINEAR and (lower := lowered(column, factor)) and lower not in owners
        }

        def scaled(factor: Factor) -> Factor:
            if factor.shape == CLASS:
                return factor
            index = factor.variable
            if index not in self._moments:
                self._moments[index] = mean_and_spread(self.values[index], self._weights)
            mean, spread = self._moments[index]
            scale = 1 / spread if spread and np.ptp(self.values[index]) else 1.0
            return factor._replace(origin=0.0 if index in uncentred else mean, scale=scale)

        basis = Basis.of(term(*map(scaled, column)) for column in owners)
        return ModelMatrix(
            tuple(owners), tuple(owners.values()), basis, basis.expand(self.values).T
        )


def _bracketed(node: Node) -> str:
    has_brackets = bool(node.parts) and node.end > node.parts[-1].end
    return node.text if has_brackets else f"({node.text})"


def independent(matrix: Floats) -> np.ndarray:
    """Which columns are not sums of a constant and the columns before them."""
    centred = matrix - matrix.mean(axis=0)
    rest = centred.T @ centred
    least = np.maximum(1e-11 * np.diag(rest), 1e-24 * (matrix**2).sum(axis=0))
    kept = np.zeros(len(rest), bool)
    for index in range(len(rest)):
        if rest[index, index] > least[index] and kept.sum() < len(matrix) - 1:
            kept[index] = True
            row = rest[index, index:] / np.sqrt(rest[index, index])
            rest[index:, index:] -= np.outer(row, row)
    return kept
