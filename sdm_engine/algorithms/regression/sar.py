"""The simultaneous autoregressive error model (Ord 1975; Kissling & Carl 2008)."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.regression.correlated_errors import (
    CorrelatedErrors,
    ErrorStructure,
    Whitened,
)
from sdm_engine.base.arrays import Floats
from sdm_engine.base.options import option
from sdm_engine.base.progress import check_this_thread
from sdm_engine.data.places import Places

_LIMIT = 0.999


@dataclass(frozen=True)
class Sar(CorrelatedErrors):
    """Fit a regression to a measurement whose error at a site follows those of its neighbours.

    Its standard errors allow for that, where a GLM's would be too small. Maps and scenarios show
    the response to the variables alone. It takes up to 50,000 rows.
    """

    name = "sar"
    title = "SAR (spatial autoregression)"
    libraries = (
        "scipy.optimize",
        "scipy.sparse.linalg",
        "scipy.spatial",
        "scipy.special",
        "sdm_engine.kernels.pairs",
    )
    most_rows = 50_000
    beyond_limit = "thin the records"

    neighbours: int = option(
        8,
        "Neighbours",
        "Two rows are neighbours if either is among this many nearest to the other.",
        low=1,
        high=30,
    )

    def errors(self, places: Places, data: Floats) -> ErrorStructure:
        """Fit error = λ × the neighbours' mean error + noise, by maximum likelihood."""
        from scipy import sparse
        from scipy.optimize import minimize_scalar
        from scipy.sparse.linalg import splu

        count = len(places)
        near = places.neighbours(min(self.neighbours, count - 1))
        rows = np.repeat(np.arange(count), near.shape[1])
        links = sparse.csc_matrix((np.ones(near.size), (rows, near.ravel())), (count, count))
        links = links.maximum(links.T)
        degrees = links @ np.ones(count)
        lagged = links @ data / degrees[:, None]

        def whitened(strength: float) -> Whitened:
            check_this_thread()
            # Scaled by the degrees, I - λW is positive definite and needs no pivoting.
            factors = splu(
                (sparse.diags(degrees) - strength * links).tocsc(),
                "MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
            log_determinant = np.log(factors.U.diagonal()).sum() - np.log(degrees).sum()
            return Whitened.of(data - strength * lagged, -2 * log_determinant)

        best = minimize_scalar(
            lambda strength: whitened(strength).deviance(),
            bounds=(-_LIMIT, _LIMIT),
            method="bounded",
        )
        ratio = Whitened.of(data, 0).deviance() - float(best.fun)
        measures = {
            "Lambda": float(best.x),
            "Likelihood ratio against independent errors": max(ratio, 0.0),
        }
        note = "Lambda reached its limit; look for a missing variable, or change the neighbours."
        notes = (note,) if abs(best.x) > _LIMIT - 1e-4 else ()
        return ErrorStructure(whitened(best.x), measures, notes)
