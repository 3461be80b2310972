"""A score that holds only inside a convex hull."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require


@dataclass(frozen=True, eq=False)
class Hull:
    """The part of a box where `normals` × (some variables - `centre`) + `offsets` <= 0."""

    box: Box
    variables: Integers
    normals: Floats
    centre: Floats
    offsets: Floats

    def holds(self, columns: Singles) -> Flags:
        from sdm_engine.kernels.affine import largest

        inside = self.box.predict(columns) > 0
        candidates = columns[self.variables].compress(inside, axis=1)
        inside[inside] = largest(self.normals, self.centre, self.offsets, candidates) <= 0
        return inside


@dataclass(frozen=True, eq=False)
class WithinHull(Predictor):
    form = "hull"

    hull: Hull
    inner: Predictor

    def predict(self, columns: Singles) -> Floats:
        inside = self.hull.holds(columns)
        score = np.zeros(columns.shape[1])
        score[inside] = self.inner.predict(columns.compress(inside, axis=1))
        return score

    def check(self, n_variables: int) -> None:
        hull = self.hull
        hull.box.check(n_variables)
        self.inner.check(n_variables)
        require(hull.variables.ndim == 1 and all_within(hull.variables, n_variables), "hull")
        require(hull.variables.size <= n_variables, "hull")
        require(hull.offsets.ndim == 1 and hull.centre.shape == hull.variables.shape, "hull")
        require(hull.normals.shape == (len(hull.offsets), len(hull.variables)), "hull")
        require(all_finite(hull.normals, hull.centre, hull.offsets), "hull")
