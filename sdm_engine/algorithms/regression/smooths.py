"""One variable's part in an additive model, in coordinates that make its penalty diagonal."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.data.sample import Sample, as_columns
from sdm_engine.kernels.codes import CLASS, HINGE, LINEAR
from sdm_engine.predictors.basis import Basis, Factor, Term, term

_CLASS_RIDGE = 0.5
# Only enough to give collinear columns a solution.
_NO_RIDGE = 1e-8
# As a share of the range. Truncated powers at closer knots cancel to rounding error.
_LEAST_KNOT_GAP = 1e-3


@dataclass(frozen=True, eq=False)
class Smooth:
    """One variable's columns, `transform` @ terms, each penalised by ridge + λ × roughness."""

    variable: int
    terms: list[Term]
    transform: Floats
    roughness: Floats
    ridge: float

    def columns(self, sample: Sample) -> Floats:
        return self.transform @ Basis.of(self.terms).expand(sample.columns)


def penalised_spline(sample: Sample, variable: int, size: int, ridge: float) -> Smooth:
    """A cubic P-spline (Eilers & Marx 1996) of `size` B-splines. Its first column is a line."""
    values = sample.columns[variable].astype(np.float64)
    # The curve goes on straight beyond these, so that a few outliers do not take the knots.
    low, high = np.quantile(values, [0.005, 0.995])
    if low == high:
        low, high = values.min(), values.max()
    transform, roughness = _unit_spline(size)
    terms = _truncated_powers(variable, low, high, size)
    return Smooth(variable, terms, transform, roughness, ridge)


def _truncated_powers(variable: int, low: float, high: float, size: int) -> list[Term]:
    """Truncated powers that span the B-splines and their straight continuations."""
    scale = 1 / (high - low)
    factors = [Factor(variable, LINEAR, low, scale)]
    factors += [Factor(variable, HINGE, end, scale, 2) for end in (low, high)]
    factors += [Factor(variable, HINGE, at, scale, 3) for at in np.linspace(low, high, size - 2)]
    return [term(factor) for factor in factors]


@cache
def _unit_spline(size: int) -> tuple[Floats, Floats]:
    """pygam's basis and penalty, along the penalty's eigenvectors and without the constant."""
    from pygam.penalties import derivative
    from pygam.utils import b_spline_basis

    roughness, axes = np.linalg.eigh(derivative(size, None).toarray())
    line = np.linspace(-1, 1, size)
    axes[:, 1], roughness[1] = line / np.linalg.norm(line), 0
    x = as_columns(np.linspace(-1, 2, 30 * size)[:, None])
    splines = b_spline_basis(
        x[0].astype(np.float64), np.array([0.0, 1.0]), size, sparse=False, periodic=False
    )
    powers = np.vstack([np.ones(x.size), Basis.of(_truncated_powers(0, 0, 1, size)).expand(x)])
    transform = np.linalg.lstsq(powers.T, splines @ axes[:, 1:], rcond=None)[0][1:].T
    # As the integral of the squared second derivative, so that λ does not depend on the size.
    return transform, roughness[1:] * ((size - 3) / 5) ** 3


def natural_spline(sample: Sample, variable: int, df: int) -> Smooth:
    """An unpenalised natural cubic spline with knots at quantiles (Hastie et al. 2009, 5.2.1)."""
    values = sample.columns[variable].astype(np.float64)
    low, scale = values.min(), 1 / np.ptp(values)
    knots = np.quantile(values, np.linspace(0, 1, min(df + 1, len(np.unique(values)))))
    knots = knots[np.diff(knots, prepend=-np.inf) * scale > _LEAST_KNOT_GAP]
    terms = [term(Factor(variable, LINEAR, low, scale))]
    terms += [term(Factor(variable, HINGE, knot, scale, 3)) for knot in knots]
    cubes = np.eye(len(terms))[1:]
    divided = (cubes[:-1] - cubes[-1]) / ((knots[-1] - knots[:-1]) * scale)[:, None]
    transform = np.vstack([np.eye(1, len(terms)), divided[:-1] - divided[-1:]])
    # Uncorrelated columns, since truncated powers are so alike that any ridge would bend the fit.
    columns = transform @ Basis.of(terms).expand(sample.columns)
    axes, lengths, _ = np.linalg.svd(columns - columns.mean(axis=1)[:, None], full_matrices=False)
    kept = lengths > 1e-9 * lengths[0]
    transform = (axes[:, kept] / lengths[kept]).T @ transform * np.sqrt(len(sample))
    return Smooth(variable, terms, transform, np.zeros(len(transform)), _NO_RIDGE)


def class_effects(sample: Sample, variable: int, penalised: bool) -> Smooth:
    classes = np.unique(sample.values[:, variable])
    terms = [term(Factor(variable, CLASS, code)) for code in classes[0 if penalised else 1 :]]
    ridge = _CLASS_RIDGE if penalised else _NO_RIDGE
    return Smooth(variable, terms, np.eye(len(terms)), np.zeros(len(terms)), ridge)
