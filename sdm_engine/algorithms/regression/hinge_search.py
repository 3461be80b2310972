"""The forward and backward passes of MARS (Friedman 1991), by weighted least squares."""

import math

import numpy as np

from sdm_engine.algorithms.common.terms import polynomial_terms
from sdm_engine.algorithms.regression.scoring import effective_rows, gcv
from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import CLASS, HINGE
from sdm_engine.predictors.basis import Basis, Factor, Term

_MOST_KNOTS = 200
# The forward pass ends when a step explains less than this share of the variance.
_LEAST_GAIN = 1e-3
# A column is new if this share of its squared length lies outside the model.
_LEAST_NEW_SHARE = 1e-7
# The chance that a run of errors of one sign attracts a knot, in Friedman's equations 43 and 45.
_ALPHA = 0.05


class _Inputs:
    """Standardised variables and class indicators, with their knots (inputs, knots).

    The first knot is the least value, where a hinge is a straight line.
    """

    def __init__(self, sample: Sample) -> None:
        terms = polynomial_terms(sample)
        self.factors = [item.factors[0] for item in terms]
        self.variables = np.array([factor.variable for factor in self.factors])
        self.values = Basis.of(terms).expand(sample.columns)
        count, rows = self.values.shape
        self.end_span = int(3 - math.log2(_ALPHA / count))
        span = int(-math.log2(-math.log1p(-_ALPHA) / (count * rows)) / 2.5)
        ranks = np.arange(self.end_span, rows - self.end_span, max(span, -(-rows // _MOST_KNOTS)))
        self.knots = np.sort(self.values)[:, np.r_[0, ranks]]
        pairs = zip(self.knots, self.values, strict=True)
        self.bins = np.array([np.searchsorted(at, x, "right") - 1 for at, x in pairs], np.int64)

    def sums(self, weights: Floats) -> Floats:
        from sdm_engine.kernels.hinges import hinge_sums

        return hinge_sums(self.values, self.bins, self.knots, weights)

    def factors_at(self, index: int, knot: int) -> list[Factor]:
        """The mirrored pair of hinges at a knot, or else the line or the class."""
        factor = self.factors[index]
        if factor.shape == CLASS:
            return [factor]
        factor = factor._replace(origin=factor.origin + self.knots[index, knot] / factor.scale)
        if not knot:
            return [factor]
        return [factor._replace(shape=HINGE, scale=sign * factor.scale) for sign in (1, -1)]


class _Parent:
    """A parent term times each possible hinge, as inner products orthogonal to the model.

    A new term updates them in one pass over the rows, however many terms the model has.
    """

    def __init__(
        self, factors: tuple[Factor, ...], column: Floats, inputs: _Inputs, response: Floats
    ) -> None:
        self.factors, self.column, self.inputs = factors, column, inputs
        _, first, self.squares = inputs.sums(column**2)
        self.with_line = self.squares + (inputs.knots - inputs.knots[:, :1]) * first
        self.with_response = inputs.sums(column * response)[1]
        self.least = _LEAST_NEW_SHARE * self.squares + 1e-14
        beyond = inputs.sums((column != 0).astype(np.float64))[0]
        # Products rest on fewer rows, so they keep further from the ends.
        margin = inputs.end_span * (2 if factors else 1)
        self.allowed = np.minimum(beyond, beyond[:, :1] - beyond) >= margin
        self.unused = ~np.isin(inputs.variables, [factor.variable for factor in factors])

    def project_out(self, direction: Floats, response: float) -> None:
        """Allow for one more orthonormal column of the model, and the response's part along it."""
        along = self.inputs.sums(self.column * direction)[1]
        self.squares -= along**2
        self.with_line -= along * along[:, :1]
        self.with_response -= along * response

    def best(self) -> tuple[float, int, int]:
        """The greatest fall in squared error, with its input and knot."""
        line = np.where(self.squares > self.least, self.squares, np.inf)[:, :1]
        slope = self.with_response[:, :1] / line
        squares = self.squares - self.with_line**2 / line
        squares[~self.allowed | (squares <= self.least)] = np.inf
        gains = (self.with_response - self.with_line * slope) ** 2 / squares
        gains = (gains + slope * self.with_response[:, :1]) * self.unused[:, None]
        index, knot = divmod(int(gains.argmax()), gains.shape[1])
        return gains[index, knot], index, knot


def _weighted_response(sample: Sample) -> tuple[Floats, Floats]:
    """The roots of the weights and the centred response times them, each of length 1."""
    root = np.sqrt(sample.fit_weights / sample.fit_weights.sum())
    response = root * (sample.response - root**2 @ sample.response)
    return root, response / np.linalg.norm(response)


def forward(sample: Sample, degree: int, most_terms: int) -> list[Term]:
    """Grow the model, each time by the pair of hinges that lowers the squared error most."""
    inputs = _Inputs(sample)
    root, response = _weighted_response(sample)
    directions = np.empty((most_terms + 1, len(sample)))
    terms: list[Term] = []
    parents: list[_Parent] = []
    size = 0

    def add(factors: tuple[Factor, ...]) -> None:
        nonlocal size
        column = root * Basis.of([Term(factors)]).expand(sample.columns)[0]
        residual = column
        model = directions[:size]
        for _ in range(2):  # once leaves rounding error along the model
            residual = residual - model @ residual @ model
        if residual @ residual <= _LEAST_NEW_SHARE * (column @ column):
            return
        directions[size] = residual / np.linalg.norm(residual)
        size += 1
        terms.append(Term(factors))
        for parent in parents:
            parent.project_out(directions[size - 1], directions[size - 1] @ response)
        if len(factors) < degree:
            parents.append(_Parent(factors, column, inputs, response))
            for direction in directions[:size]:
                parents[-1].project_out(direction, direction @ response)

    add(())
    while size < most_terms:
        bests = [(parent.best(), parent) for parent in parents]
        (gain, index, knot), parent = max(bests, key=lambda pair: pair[0][0])
        before = size
        if gain >= _LEAST_GAIN:
            for factor in inputs.factors_at(index, knot):
                add((*parent.factors, factor))
        if size == before:
            break
    return terms[1:]


def backward(sample: Sample, terms: list[Term], knot_cost: float) -> list[Term]:
    """Drop the least useful term at each step, and return the set with the lowest GCV."""
    root, response = _weighted_response(sample)
    design = Basis.of(terms).expand(sample.columns)
    design = root * (design - (design @ root**2)[:, None])
    design /= np.linalg.norm(design, axis=1, keepdims=True)
    gram, products = design @ design.T, design @ response
    rows = effective_rows(sample.fit_weights)
    kept = list(range(len(terms)))
    path: list[tuple[float, int, list[int]]] = [(gcv(1.0, 1, rows), 0, [])]
    while kept:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        fitted = inverse @ products[kept]
        error = max(1 - float(fitted @ products[kept]), 1e-9)
        path.append((gcv(error, 1 + len(kept) * (1 + knot_cost / 2), rows), len(kept), kept.copy()))
        del kept[np.argmin(fitted**2 / np.diag(inverse))]
    return [terms[index] for index in min(path)[2]]
