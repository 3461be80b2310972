"""Ways to choose how smooth each curve of an additive model is."""

from collections.abc import Sequence
from functools import partial
from itertools import count, pairwise

import numpy as np

from sdm_engine.algorithms.regression.scoring import Retune, effective_rows, gcv
from sdm_engine.algorithms.regression.smooths import Smooth
from sdm_engine.base.arrays import Floats

# The prior on each λ counts for as much as this many degrees of freedom in the data.
_PRIOR_DF = 1.0
_UPDATES_A_STEP = 2
# Steps after which a λ for fixed df moves only this share of the way, on the log scale.
_FREE_STEPS = 20
_DAMPING = 0.1
# What BRUTO charges for a degree of freedom, since it was chosen as well as fitted.
_BRUTO_COST = 2.0
_BRUTO_DF = (0, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 11, 15, 20, 30)
_LAMBDAS = np.geomspace(1e-8, 1e10, 200)


def coefficient_slices(smooths: Sequence[Smooth]) -> list[slice]:
    """Where each smooth's coefficients lie, after the intercept."""
    ends = np.cumsum([1, *(len(smooth.roughness) for smooth in smooths)])
    return [slice(*pair) for pair in pairwise(ends)]


def penalties_at(smooths: Sequence[Smooth], lambdas: Sequence[float]) -> Floats:
    pairs = zip(smooths, lambdas, strict=True)
    return np.hstack([0.0, *(smooth.ridge + value * smooth.roughness for smooth, value in pairs)])


def by_marginal_likelihood(smooths: Sequence[Smooth], expected: float) -> Retune:
    """Fellner-Schall updates (Wood & Fasiolo 2017), with a logistic prior on log λ.

    The prior is centred on `expected`, and its long tails let the data overrule it either way.
    """
    ridges = penalties_at(smooths, [0.0] * len(smooths))
    roughness = np.hstack([0.0, *(smooth.roughness for smooth in smooths)])
    starts = [part.start for part in coefficient_slices(smooths)]
    lambdas = np.full(len(smooths), expected)

    def retune(information: Floats, products: Floats, penalties: Floats) -> Floats:
        for _ in range(_UPDATES_A_STEP):
            covariance = np.linalg.inv(information + np.diag(penalties))
            shares = (penalties - ridges)[1:] * (1 / penalties[1:] - np.diag(covariance)[1:])
            df = np.add.reduceat(np.r_[0, shares], starts)
            bending = np.add.reduceat(roughness * (covariance @ products) ** 2, starts)
            lambdas[:] = (df + _PRIOR_DF) / (bending + 2 * _PRIOR_DF / (lambdas + expected))
            penalties = penalties_at(smooths, lambdas.tolist())
        return penalties

    return retune


def by_degrees_of_freedom(smooths: Sequence[Smooth], dfs: Sequence[float]) -> Retune:
    """Give each curve's own smoother a trace of 1 + df (Hastie & Tibshirani 1990, 3.5).

    The trace depends on the working weights, and they on λ. Where the classes almost separate, the
    two can overshoot each other for ever, so a fit that is slow to settle is damped.
    """
    lambdas = np.ones(len(smooths))
    calls = count()

    def retune(information: Floats, *_: Floats) -> Floats:
        spectra = map(partial(_spectrum, information), smooths, coefficient_slices(smooths))
        wanted = list(map(_lambda_for, spectra, dfs))
        share = 1.0 if next(calls) < _FREE_STEPS else _DAMPING
        lambdas[:] = lambdas ** (1 - share) * np.array(wanted) ** share
        return penalties_at(smooths, lambdas.tolist())

    return retune


def _spectrum(information: Floats, smooth: Smooth, part: slice) -> Floats:
    """The information in each bend of a curve beyond a straight line, per unit of roughness."""
    if not smooth.roughness.any():
        return np.zeros(0)
    line, bends = [0, part.start], slice(part.start + 1, part.stop)
    shared = information[line, bends]
    line_information = information[np.ix_(line, line)] + np.diag([0, smooth.ridge])
    remaining = information[bends, bends] - shared.T @ np.linalg.solve(line_information, shared)
    root = np.sqrt(smooth.roughness[1:])
    return np.maximum(np.linalg.eigvalsh(remaining / np.outer(root, root)), 0)


def _lambda_for(spectrum: Floats, df: float) -> float:
    dfs = 1 + (spectrum / (spectrum + _LAMBDAS[:, None])).sum(axis=1)
    return float(np.exp(np.interp(-df, -dfs, np.log(_LAMBDAS))))


def bruto(
    smooths: Sequence[Smooth], design: Floats, response: Floats, weights: Floats
) -> list[float]:
    """Choose each term's df, 0 to drop it, by least squares (Hastie & Tibshirani 1990, 9.4.3).

    Starting from straight lines, each term in turn takes the df of lowest GCV, until none changes.
    """
    response = response - np.average(response, weights=weights)
    gram, products = (design * weights) @ design.T, design @ (weights * response)
    total = weights @ response**2
    rows = effective_rows(weights)
    slices = coefficient_slices(smooths)
    # For each term, from a df that it may have to the λ that gives it.
    choices: list[dict[float, float]] = []
    for smooth, part in zip(smooths, slices, strict=True):
        spectrum = _spectrum(gram, smooth, part)
        size = len(smooth.roughness)
        dfs = [df for df in _BRUTO_DF if df < size] if spectrum.size else [0, size - 1]
        choices.append({df: _lambda_for(spectrum, df) for df in dfs})

    def criterion(dfs: list[float]) -> tuple[float, float]:
        penalties = penalties_at(smooths, [item[df] for item, df in zip(choices, dfs, strict=True)])
        kept = np.r_[(0, *(part for part, df in zip(slices, dfs, strict=True) if df))]
        sub_gram = gram[np.ix_(kept, kept)]
        fitted = np.linalg.solve(sub_gram + np.diag(penalties[kept]), products[kept])
        error = max(float(total - fitted @ (2 * products[kept] - sub_gram @ fitted)), 0.0)
        return gcv(error, 1 + _BRUTO_COST * sum(dfs), rows), sum(dfs)

    best = [list(item)[1] for item in choices]
    while True:
        before = best
        for index, offered in enumerate(choices):
            changes = ([*best[:index], df, *best[index + 1 :]] for df in offered)
            best = min([best, *changes], key=criterion)
        if best == before:
            return best
