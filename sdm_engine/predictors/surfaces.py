"""Response surfaces over a few variables. A local plane can leave 0-1, so scores are clipped."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require

MOST_AXES = 4


class _Surface(Predictor):
    variables: Integers

    def predict(self, columns: Singles) -> Floats:
        return np.clip(self.linear(columns), 0, 1)

    def check(self, n_variables: int) -> None:
        require(0 < self.variables.size <= MOST_AXES, "axes of a surface")
        require(self.variables.ndim == 1, "axes of a surface")
        require(all_within(self.variables, n_variables), "axes of a surface")


@dataclass(frozen=True, eq=False)
class LocalPlanes(_Surface):
    """A local regression at every row. `sites` (axes, records) are already divided by `spreads`."""

    form = "local_planes"

    variables: Integers
    spreads: Floats
    sites: Floats
    response: Floats
    weights: Floats
    span: float

    def at(self, values: Floats, tolerance: float, left_out: Integers | None = None) -> Floats:
        """Heights at values (axes, rows), with the neighbourhood's size found to a tolerance."""
        from sdm_engine.kernels.local import local_fits

        targets = np.ascontiguousarray(values / self.spreads[:, None])
        skipped = np.zeros(0, np.int64) if left_out is None else left_out
        records = self.sites, self.response, self.weights
        return local_fits(*records, self.span, tolerance, targets, skipped)

    def linear(self, columns: Singles) -> Floats:
        return self.at(columns[self.variables].astype(np.float64), tolerance=1e-10)

    def check(self, n_variables: int) -> None:
        super().check(n_variables)
        require(self.response.ndim == 1 and self.response.size > 0, "sites")
        require(self.sites.shape == (self.variables.size, self.response.size), "sites")
        require(self.weights.shape == self.response.shape, "weights")
        require(self.spreads.shape == self.variables.shape and (self.spreads > 0).all(), "spreads")
        require(all_finite(self.spreads, self.sites, self.response, self.weights), "sites")
        require((self.weights >= 0).all() and self.weights.any() and 0 < self.span <= 1, "weights")


@dataclass(frozen=True, eq=False)
class Lattice(_Surface):
    """`heights` at every combination of `axes` (axes, vertices), the last axis varying fastest."""

    form = "lattice"

    variables: Integers
    axes: Floats
    heights: Floats

    def linear(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.local import interpolate

        return interpolate(self.variables, self.axes, self.heights, columns)

    def check(self, n_variables: int) -> None:
        super().check(n_variables)
        require(self.axes.ndim == 2 and len(self.axes) == self.variables.size, "lattice")
        require(self.heights.shape == (self.axes.shape[1] ** len(self.axes),), "lattice")
        require(all_finite(self.axes, self.heights), "lattice")
        require(self.axes.shape[1] > 1 and (np.diff(self.axes) > 0).all(), "lattice")
