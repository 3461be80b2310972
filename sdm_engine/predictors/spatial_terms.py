"""Variables made from location, which take up spatial structure that the environment leaves."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import Options, option
from sdm_engine.data.places import Places
from sdm_engine.predictors.predictor import all_finite, require

TREND, EIGENVECTORS, AUTOLOGISTIC = METHODS = "trend", "eigenvectors", "autologistic"
MOST_KNOTS = 200

_HIGHEST_DEGREE = 3
_ROWS_AT_ONCE = 4096
# Eigenvectors are chosen on at most this many rows.
_CHOOSING_ROWS = 20_000


@dataclass(frozen=True)
class SpatialTerms(Options):
    spatial_terms: str = option(
        "none",
        "Spatial terms",
        "Take up autocorrelation while fitting. trend: a polynomial of location; eigenvectors: "
        "the spatial patterns that best match the residuals; autologistic: the mean response of "
        "nearby sites. They cannot transfer, so scores and maps hold them at their mean.",
        choices=("none", *METHODS),
        advanced=True,
    )
    trend_degree: int = option(
        2, "Degree of the trend", "1 is a plane.", low=1, high=_HIGHEST_DEGREE, advanced=True
    )
    most_eigenvectors: int = option(
        10,
        "Most eigenvectors",
        "Fewer are used where the rest do not improve BIC.",
        low=1,
        high=50,
        advanced=True,
    )
    autologistic_sites: int = option(
        8, "Sites in the autologistic term", "The nearest ones.", low=1, high=50, advanced=True
    )
    keep_spatial_terms: bool = option(
        False,
        "Keep the spatial terms in maps",
        "For the present, within the surveyed area. Every scenario then gets the same spatial "
        "pattern, which understates change.",
        advanced=True,
    )


@dataclass(frozen=True, eq=False)
class Pattern:
    """Spatial terms as functions of place: `mixing` (terms, features) × (features - `centre`).

    | method | `sites` | `size` | features |
    | trend | the middle, then two axes | degree | products of powers of two coordinates |
    | eigenvectors | knots | range in km | exp(-distance / range) to each knot |
    | autologistic | training sites | neighbours | the ratio of their two sums of `values` |
    """

    method: str
    sites: Places
    size: float
    values: Floats
    centre: Floats
    mixing: Floats

    def features(self, places: Places) -> Floats:
        """The features (features, rows) that the terms are mixed from."""
        if self.method == EIGENVECTORS:
            return np.exp(self.sites.distances_km(places) / -self.size)
        if self.method == AUTOLOGISTIC:
            near = self.sites.nearest_to(places, int(self.size)).T
            sums = np.cumsum(self.values[:, near], axis=1)[:, -1]
            return sums[:1] / sums[1:]
        # The azimuthal equidistant projection has no seam but the far side of the Earth.
        middle, *axes = self.sites.xyz.T[:, :, None]
        x, y = (sum((places.xyz - middle) * axis) for axis in axes)
        km, angle = self.sites.take([0]).distances_km(places)[0], np.arctan2(y, x)
        x, y = km * np.cos(angle), km * np.sin(angle)
        degrees = range(1, int(self.size) + 1)
        return np.array([x ** (d - k) * y**k for d in degrees for k in range(d + 1)])

    def at(self, places: Places) -> Floats:
        """The terms (terms, rows). Over the training rows, each has mean 0 and variance 1."""
        from sdm_engine.kernels.affine import transform

        parts = [np.empty((len(self.mixing), 0))]
        for start in range(0, len(places), _ROWS_AT_ONCE):
            features = self.features(places.take(slice(start, start + _ROWS_AT_ONCE)))
            parts.append(transform(self.mixing, self.centre, features))
        return np.hstack(parts)

    def check(self, n_terms: int) -> None:
        xyz = self.sites.xyz
        require(self.method in METHODS and xyz.ndim == 2 and len(xyz) == 3, "spatial terms")
        require(all_finite(xyz, self.size, self.values, self.centre, self.mixing), "spatial terms")
        count, size = len(self.sites), int(self.size)
        if self.method == TREND:
            require(count == 3 and 1 <= size <= _HIGHEST_DEGREE, "trend")
            count = size * (size + 3) // 2
        elif self.method == AUTOLOGISTIC:
            require(1 <= size < count and self.values.shape == (2, count), "neighbours")
            count = 1
        require(self.size > 0 and self.centre.shape == (count,), "spatial terms")
        require(self.mixing.shape == (n_terms, count), "spatial terms")


def pattern_of(
    options: SpatialTerms, places: Places, response: Floats, weights: Floats, residuals: Floats
) -> Pattern:
    """Build the terms for these training rows. `residuals` are those of a fit without terms."""
    if len(places.spread_out(4)) < 4:
        raise FitError("Spatial terms need records at 4 places or more; add some or use none.")
    if options.spatial_terms == TREND:
        pattern = _trend(places, options.trend_degree)
    elif options.spatial_terms == AUTOLOGISTIC:
        pattern = _autocovariate(places, response, weights, options.autologistic_sites)
    else:
        pattern = _eigenvectors(places)
        rows = slice(None, None, len(places) // _CHOOSING_ROWS + 1)
        vectors = pattern.at(places.take(rows))
        chosen = _select_vectors(vectors, residuals[rows], weights[rows], options.most_eigenvectors)
        pattern = replace(pattern, mixing=pattern.mixing[chosen])
    return _orthonormal(pattern, places, weights)


def _unmixed(method: str, sites: Places, size: float, count: int, values: Floats) -> Pattern:
    return Pattern(method, sites, float(size), values, np.zeros(count), np.eye(count))


def _trend(places: Places, degree: int) -> Pattern:
    """A trend surface (Legendre 1993)."""
    middle, up = places.xyz.mean(axis=1), np.array([0.0, 0.0, 1.0])
    if places.radius_km:
        up = middle / np.linalg.norm(middle) if middle.any() else up
        middle = up * places.radius_km
    axes = np.linalg.svd(up[None])[2][1:]
    frame = Places(np.ascontiguousarray(np.vstack([middle, axes]).T), places.radius_km)
    return _unmixed(TREND, frame, degree, degree * (degree + 3) // 2, np.empty(0))


def _autocovariate(places: Places, response: Floats, weights: Floats, count: int) -> Pattern:
    """The neighbours' mean response (Augustin et al. 1996), never counting a row's own site."""
    sites, where = places.distinct()
    sums = np.array([np.bincount(where, weights * response), np.bincount(where, weights)])
    return _unmixed(AUTOLOGISTIC, sites, min(count, len(sites) - 1), 1, sums)


def _eigenvectors(places: Places) -> Pattern:
    """Moran's eigenvectors with positive autocorrelation (Dray et al. 2006), found on knots and
    extended to any place by Nyström's method, as Murakami & Griffith (2019) do."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    knots = places.take(places.spread_out(MOST_KNOTS))
    distances = knots.distances_km(knots)
    # The usual range is the tree's longest edge, but one remote record would set that.
    range_km = float(np.quantile(minimum_spanning_tree(distances).data, 0.9))
    proximity = np.exp(-distances / range_km)
    means = proximity.mean(axis=1)
    values, vectors = np.linalg.eigh(proximity - means - means[:, None] + means.mean())
    # The diagonal of ones adds 1 to each eigenvalue.
    positive = np.flatnonzero(values > 1)[::-1]
    mixing = np.ascontiguousarray((vectors[:, positive] / values[positive]).T)
    return Pattern(EIGENVECTORS, knots, range_km, np.empty(0), means, mixing)


def _select_vectors(vectors: Floats, residuals: Floats, weights: Floats, most: int) -> list[int]:
    """Forward selection by least squares on the residuals, for as long as BIC falls."""
    rest = np.vstack([vectors, residuals])
    rest = (rest - np.average(rest, 1, weights)[:, None]) * np.sqrt(weights)
    count = weights.sum() ** 2 / (weights @ weights)
    least = 1e-9 * (rest**2).sum(axis=1)
    chosen: list[int] = []
    while len(chosen) < min(most, len(vectors)):
        squares = (rest**2).sum(axis=1)
        usable = squares > least
        gains = (rest[:-1] @ rest[-1]) ** 2 / np.where(usable, squares, np.inf)[:-1]
        best = int(gains.argmax())
        if not usable[-1] or gains[best] <= squares[-1] * (1 - count ** (-1 / count)):
            break
        chosen.append(best)
        rest -= np.outer(rest @ rest[best] / squares[best], rest[best])
    return chosen


def _orthonormal(pattern: Pattern, places: Places, weights: Floats) -> Pattern:
    """Make the terms uncorrelated in turn, with mean 0 and variance 1 over the rows.

    A term with nothing left, as across a straight transect, is dropped.
    """
    shares = weights / weights.sum()
    terms, mixing = pattern.at(places), pattern.mixing.copy()
    means = terms @ shares
    least = np.maximum(1e-6 * np.sqrt(terms**2 @ shares), 1e-9)
    terms -= means[:, None]
    centre = pattern.centre + (np.linalg.lstsq(mixing, means, rcond=None)[0] if means.size else 0)
    kept = []
    for index, term in enumerate(terms):
        if (sd := np.sqrt(term**2 @ shares)) > least[index]:
            kept.append(index)
            term /= sd
            mixing[index] /= sd
            overlaps = terms[index + 1 :] @ (term * shares)
            terms[index + 1 :] -= np.outer(overlaps, term)
            mixing[index + 1 :] -= np.outer(overlaps, mixing[index])
    return replace(pattern, centre=centre, mixing=mixing[kept])
