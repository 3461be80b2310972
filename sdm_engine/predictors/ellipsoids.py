"""A score from the straight-line distance to a centre, or to the nearest site, on new axes."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.nearest import least_distances
from sdm_engine.predictors.predictor import MOST_COLUMNS, Predictor, all_finite, require


@dataclass(frozen=True, eq=False)
class Ellipsoids(Predictor):
    """`axes` (axes, variables) turn differences from `centre` into units of standard deviation.

    With no `sites`, the score is the share of a normal niche that lies further from the centre.
    With sites (variables, sites), it is exp(-D² / 2) for the nearest.
    """

    form = "ellipsoids"

    axes: Floats
    centre: Floats
    sites: Singles | None = None

    def squared_distances(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.affine import transform

        rows = transform(self.axes, self.centre, columns)
        if self.sites is None:
            return sum(rows**2, np.zeros(rows.shape[1]))
        sites = transform(self.axes, self.centre, self.sites)
        return least_distances(sites, np.ones(len(sites)), rows, squared=True)

    def linear(self, columns: Singles) -> Floats:
        return -np.sqrt(self.squared_distances(columns))

    def predict(self, columns: Singles) -> Floats:
        from scipy.special import gammaincc

        half = self.squared_distances(columns) / 2
        return gammaincc(len(self.axes) / 2, half) if self.sites is None else np.exp(-half)

    def check(self, n_variables: int) -> None:
        require(self.axes.shape[1:] == self.centre.shape == (n_variables,), "axes")
        require(self.axes.size > 0 and all_finite(self.axes, self.centre), "axes")
        require(len(self.axes) <= max(n_variables, MOST_COLUMNS), "axes")
        if self.sites is not None:
            require(self.sites.ndim == 2 and len(self.sites) == n_variables, "sites")
            require(self.sites.size > 0 and all_finite(self.sites), "sites")
