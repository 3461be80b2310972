"""From a GLM's terms to its design matrix, and from its coefficients back to original units."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sdm_engine.algorithms.common.terms import mean_and_sd
from sdm_engine.algorithms.regression.formula import (
    FACTOR,
    NamedVariable,
    Node,
    compile_expression,
    parse,
    quoted,
)
from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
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
Terms = tuple[Product, ...]


def typed_terms(text: str) -> list[list[Node]]:
    """Parse terms, each into the nodes that it multiplies. As in R, a * b is a + b + a:b."""
    nodes = parse(text)
    return _check_count([item for node in nodes for item in _expanded(node)], nodes[-1])


def terms_within(text: str, variables: list[str], kept: Flags) -> str:
    """Rewrite typed terms without those that name a variable which is not `kept`."""
    terms = [
        ":".join(node.text for node in nodes)
        for nodes in (typed_terms(text) if text.strip() else ())
        if all(
            kept[names.require(part.word, variables, "the model's variables")]
            for node in nodes
            for part in node.walk()
            if part.kind == VARIABLE
        )
    ]
    return " + ".join(terms) or text


def _check_count(terms: list[list[Node]], node: Node) -> list[list[Node]]:
    if len(terms) > MOST_TERMS:
        raise node.error(f"There are more than {MOST_TERMS} terms", "use fewer")
    return terms


def _expanded(node: Node) -> list[list[Node]]:
    if node.kind == "+":
        return _check_count([item for part in node.parts for item in _expanded(part)], node)
    if node.kind in ("*", ":"):
        left, right = map(_expanded, node.parts)
        products = [a + b for a in left for b in right]
        return _check_count(products if node.kind == ":" else left + right + products, node)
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
    """A design `matrix` (rows, columns), without an intercept, and the term of each column."""

    columns: tuple[Product, ...]
    terms: tuple[Product, ...]
    basis: Basis
    matrix: Floats

    def to_original_units(self) -> Floats:
        """The matrix that takes (intercept, slopes) to those of the variables as they came."""
        index_of = {column: index for index, column in enumerate(((), *self.columns))}
        change = np.zeros((len(index_of), len(index_of)))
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
                change[index_of[lower], index + 1] += math.prod(share for _, share in choice)
        return change


@dataclass(eq=False)
class TermInputs:
    """The inputs of terms: the sample's variables, then `derived` values such as logarithms."""

    sample: Sample
    derived: list[Expression] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.labels = [quoted(name) for name in self.sample.names]
        self.values = np.ascontiguousarray(self.sample.values.T)
        self._weights = self.sample.fit_weights
        self._moments: dict[int, tuple[float, float]] = {}

    def polynomial(self, degree: int) -> list[Product]:
        """The powers of each continuous variable, then each categorical one."""
        categorical = self.sample.categorical
        powers: list[Product] = [
            (Factor(index, power=power),)
            for index in np.flatnonzero(~categorical).tolist()
            for power in range(1, min(degree + 1, len(self._distinct_values(index))))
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
                return Factor(self._index_of(inner.parts[0]), power=int(power))
        if inner.kind == FACTOR:
            inner = inner.parts[0]
            index = self._find(inner).position if inner.kind == VARIABLE else self._index_of(inner)
            return Factor(index, CLASS)
        if node.kind == VARIABLE and (named := self._find(node)).variable.categorical:
            return Factor(named.position, CLASS)
        return Factor(self._index_of(inner))

    def _index_of(self, node: Node) -> int:
        expression = compile_expression(node, self._find)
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
        return len(self.sample.variables) + self.derived.index(expression)

    def _distinct_values(self, index: int) -> list[float]:
        return np.unique(self.values[index].astype(np.float32)).tolist()

    def label(self, product: Product, classes: bool = False) -> str:
        """A term as it is typed or, with `classes`, a column as an equation spells it."""
        variables = self.sample.variables
        parts = []
        for factor in product:
            text = self.labels[factor.variable]
            # A derived value has no variable of its own.
            variable = variables[factor.variable] if factor.variable < len(variables) else None
            if factor.shape == LINEAR:
                text += f"^{factor.power}" if factor.power > 1 else ""
            elif classes and variable and variable.labels:
                name = variable.class_name(factor.origin).replace("'", "''")
                text = f"({text} == '{name}')"
            elif classes:
                text = f"({text} == {factor.origin:.10g})"
            elif not (variable and variable.categorical):
                text = f"factor({text})"
            parts.append(text)
        return (" * " if classes else ":").join(parts)

    def aliased_note(self, columns: Sequence[Product]) -> str:
        labels = listing(self.label(column, classes=True) for column in columns)
        return f"It left out {labels}, which the other terms already determine."

    def design(
        self, terms: Sequence[Product], full_rank: bool
    ) -> tuple[ModelMatrix, list[Product]]:
        """The design, and the columns that `full_rank` left out because others determine them.

        With `full_rank` the first class is the reference. A penalty needs no reference, and treats
        all classes alike.
        """
        term_of: dict[Product, Product] = {}
        for item in terms:
            options = []
            for factor in item:
                levels = [0.0]
                if factor.shape == CLASS:
                    has_reference = full_rank and lowered(item, factor) in ((), *terms)
                    levels = self._distinct_values(factor.variable)[int(has_reference) :]
                options.append([factor._replace(origin=level) for level in levels])
            if len(term_of) + math.prod(map(len, options)) > MOST_COEFFICIENTS:
                raise FitError(
                    f"With {self.label(item)} there are more than {MOST_COEFFICIENTS:,} "
                    "coefficients; use fewer terms or classes."
                )
            term_of |= dict.fromkeys(itertools.product(*options), item)
        design = self._standardised(term_of)
        if not full_rank or (kept := independent(design.matrix)).all():
            return design, []
        aliased = list(itertools.compress(term_of, ~kept))
        return self._standardised({k: v for k, v in term_of.items() if k not in aliased}), aliased

    def _standardised(self, term_of: dict[Product, Product]) -> ModelMatrix:
        # Centring x in x^2 or x:y would change the model unless the lower terms are in it too.
        uncentred = {
            factor.variable
            for column in term_of
            for factor in column
            if factor.shape == LINEAR
            and (lower := lowered(column, factor))
            and lower not in term_of
        }

        def scaled(factor: Factor) -> Factor:
            if factor.shape == CLASS:
                return factor
            index = factor.variable
            if index not in self._moments:
                self._moments[index] = mean_and_sd(self.values[index], self._weights)
            mean, sd = self._moments[index]
            scale = 1 / sd if sd and np.ptp(self.values[index]) else 1.0
            return factor._replace(origin=0.0 if index in uncentred else mean, scale=scale)

        basis = Basis.of(term(*map(scaled, column)) for column in term_of)
        matrix = basis.expand(self.values).T
        return ModelMatrix(tuple(term_of), tuple(term_of.values()), basis, matrix)


def _bracketed(node: Node) -> str:
    has_brackets = bool(node.parts) and node.end > node.parts[-1].end
    return node.text if has_brackets else f"({node.text})"


def independent(matrix: Floats) -> np.ndarray:
    """Which columns are not sums of a constant and the columns before them."""
    centred = matrix - matrix.mean(axis=0)
    gram = centred.T @ centred
    least = np.maximum(1e-11 * np.diag(gram), 1e-24 * (matrix**2).sum(axis=0))
    kept = np.zeros(len(gram), bool)
    for index in range(len(gram)):
        if gram[index, index] > least[index] and kept.sum() < len(matrix) - 1:
            kept[index] = True
            row = gram[index, index:] / np.sqrt(gram[index, index])
            gram[index:, index:] -= np.outer(row, row)
    return kept
