"""Sums over all pairs of places, a strip at a time, so that no matrix of pairs is ever held.

Places are (3, rows) in km: on a sphere of the given `radius`, or on a plane if that is 0.
"""

import math

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.kernels.compiler import reducing_kernel

# A millimetre: 180° east and 180° west differ only by rounding.
SAME_PLACE_KM = 1e-6

_STRIP = 512
# The series of arcsin(h) / h in h², highest power first; good to 1e-12 up to h = 1/2. Unlike the
# library's arcsine, it compiles to vector instructions.
_ARCSINE = np.array([math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(15, -1, -1)])


@reducing_kernel
def _fill_distances(places: Floats, first: int, site: Floats, radius: float, out: Floats) -> None:
    """The distances from a site to the places from `first` on."""
    x, y, z = places[0][first:], places[1][first:], places[2][first:]
    x0, y0, z0 = site[0], site[1], site[2]
    for j in range(len(out)):
        chord = np.sqrt((x[j] - x0) ** 2 + (y[j] - y0) ** 2 + (z[j] - z0) ** 2)
        out[j] = chord if chord > SAME_PLACE_KM else 0.0
    if radius:
        per_km = 0.5 / radius
        for j in range(len(out)):
            sine = out[j] * per_km
            far = sine > 0.5
            small = np.sqrt(abs(1 - sine) / 2) if far else sine
            series = 0.0
            for k in range(len(_ARCSINE)):
                series = series * (small * small) + _ARCSINE[k]
            out[j] = 2 * radius * (np.pi / 2 - 2 * small * series if far else small * series)


@reducing_kernel
def distances(sites: Floats, places: Floats, radius: float) -> Floats:
    """The distances (sites, places) in km."""
    out = np.empty((sites.shape[1], places.shape[1]))
    for i in range(len(out)):
        _fill_distances(places, 0, sites[:, i], radius, out[i])
    return out


@reducing_kernel
def class_sums(
    places: Floats, radius: float, values: Floats, edges: Floats, start: int, stop: int
) -> tuple[Floats, np.ndarray, Floats]:
    """Sum over the pairs of the rows from `start` to `stop` with later rows, by distance class.

    Returns each row's sum of inverse distances; its pairs in each class (classes, rows); and each
    class's sums of products of values and of distances (2, classes).
    """
    count, classes = len(values), len(edges) - 1
    totals, degrees = np.zeros(count), np.zeros((classes, count), np.int32)
    sums, buffer = np.zeros((2, classes)), np.empty(_STRIP)
    for strip in range(start, count, _STRIP):
        end = min(strip + _STRIP, count)
        for i in range(start, min(stop, end - 1)):
            first = max(strip, i + 1)
            km, their_totals, others = buffer[: end - first], totals[first:end], values[first:end]
            _fill_distances(places, first, places[:, i], radius, km)
            total = 0.0
            for j in range(len(km)):
                weight = 1 / km[j] if km[j] > 0 else 0.0
                total += weight
                their_totals[j] += weight
            totals[i] += total
            # Distances rank as their bits do, and only integers' extremes are vectorised.
            bits, limits = km.view(np.int64), edges.view(np.int64)
            least = most = bits[0]
            for j in range(len(bits)):
                least, most = min(least, bits[j]), max(most, bits[j])
            for k in range(classes):
                if most <= limits[k] or least > limits[k + 1]:
                    continue
                low, high, tally = edges[k], edges[k + 1], degrees[k][first:end]
                pairs, lagged, length = 0, 0.0, 0.0
                for j in range(len(km)):
                    inside = (km[j] > low) & (km[j] <= high)
                    pairs += inside
                    tally[j] += inside
                    lagged += others[j] * inside
                    length += km[j] * inside
                degrees[k, i] += pairs
                sums[0, k] += values[i] * lagged
                sums[1, k] += length
    return totals, degrees, sums


@reducing_kernel
def weight_sums(
    places: Floats, radius: float, values: Floats, shares: Floats, start: int, stop: int
) -> tuple[Floats, Floats]:
    """Sum inverse-distance weights over the same pairs as `class_sums`.

    With w = 1 / distance and v = w × (the sum of the two rows' `shares`), it returns each row's sum
    of v, and the sums of w × product of values, w², v × that product, and v².
    """
    count = len(values)
    totals, sums, buffer = np.zeros(count), np.zeros(4), np.empty(_STRIP)
    for strip in range(start, count, _STRIP):
        end = min(strip + _STRIP, count)
        for i in range(start, min(stop, end - 1)):
            first = max(strip, i + 1)
            km, their_totals = buffer[: end - first], totals[first:end]
            others, other_shares, share = values[first:end], shares[first:end], shares[i]
            _fill_distances(places, first, places[:, i], radius, km)
            total = lagged = squares = shared_lagged = shared_squares = 0.0
            for j in range(len(km)):
                weight = 1 / km[j] if km[j] > 0 else 0.0
                shared = weight * (share + other_shares[j])
                their_totals[j] += shared
                total += shared
                lagged += weight * others[j]
                squares += weight * weight
                shared_lagged += shared * others[j]
                shared_squares += shared * shared
            totals[i] += total
            sums[0] += values[i] * lagged
            sums[1] += squares
            sums[2] += values[i] * shared_lagged
            sums[3] += shared_squares
    return totals, sums
