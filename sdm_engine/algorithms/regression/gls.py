"""Generalised least squares with an exponential covariance (Pinheiro & Bates 2000, chapter 5)."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sdm_engine.algorithms.regression.correlated_errors import (
    CorrelatedErrors,
    ErrorStructure,
    Whitened,
)
from sdm_engine.base.arrays import Floats
from sdm_engine.base.progress import check_this_thread
from sdm_engine.data.places import Places

# Of the greatest distance between rows.
_RANGES = 1e-4, 2.0
_LEAST_NUGGET = 1e-6
_STRIP_ROWS = 16


@dataclass(frozen=True)
class Gls(CorrelatedErrors):
    """Fit a regression to a measurement whose errors are more alike the nearer the sites are.

    Its standard errors allow for that, where a GLM's would be too small. Maps and scenarios show
    the response to the variables alone. It takes up to 3,000 rows.
    """

    name = "gls"
    title = "GLS (generalised least squares)"
    libraries = ("scipy.linalg", "scipy.optimize", "scipy.special", "sdm_engine.kernels.pairs")
    most_rows = 3000
    beyond_limit = "use sar, or thin the records"

    def errors(self, places: Places, data: Floats) -> ErrorStructure:
        """Fit the correlation (1 - nugget) × exp(-distance / range) by restricted likelihood."""
        from scipy.linalg import cholesky, solve_triangular
        from scipy.optimize import minimize

        distances = places.distances_km(places)
        span = distances.max()
        matrix = np.zeros_like(distances)

        def whitened(point: Floats) -> Whitened:
            check_this_thread()
            # Only one triangle is read, and a strip of it stays in the processor's cache.
            for first in range(0, len(distances), _STRIP_ROWS):
                strip = np.s_[first : first + _STRIP_ROWS, first:]
                # Correlations far below rounding become subnormal numbers, which are very slow.
                powers = np.maximum(distances[strip] * (-np.exp(-point[0]) / span), -60)
                matrix[strip] = np.exp(powers) * (1 - point[1])
            np.fill_diagonal(matrix, 1)
            root = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            white = solve_triangular(root, data, lower=True, check_finite=False)
            return Whitened.of(white, 2 * np.log(np.diag(root)).sum())

        def deviance(point: Floats) -> float:
            return whitened(point).deviance(restricted=True) - independent

        independent = Whitened.of(data, 0).deviance(restricted=True)
        # The likelihood is flat at very short ranges, so the start matters.
        starts = np.array(list(product(np.log([0.003, 0.02, 0.1, 0.4]), [0.2, 0.7])))
        bounds = tuple(np.log(_RANGES)), (_LEAST_NUGGET, 1)
        best = minimize(
            deviance,
            min(starts, key=deviance),
            method="L-BFGS-B",
            bounds=bounds,
            options={"eps": 1e-6, "ftol": 1e-7, "gtol": 1e-3, "maxfun": 200},
        )
        measures = {
            "Range (km)": float(np.exp(best.x[0]) * span),
            "Nugget, as a share of the variance": float(best.x[1]),
            "Likelihood ratio against independent errors": max(-float(best.fun), 0.0),
        }
        notes = []
        if best.x[0] >= bounds[0][1] and best.x[1] < 0.99:
            notes.append(
                "The errors stay correlated across the whole area, so the range is a lower limit; "
                "look for a missing variable, or add a trend."
            )
        if best.status == 1:
            notes.append("The range and nugget did not converge; compare the result with sar.")
        return ErrorStructure(whitened(best.x), measures, tuple(notes))
