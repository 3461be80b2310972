"""HABITAT: the presences' convex hull, divided by a tree (Walker & Cocks 1991).

A hull in many dimensions has too many faces and holds almost nothing, so it is taken on the few
variables that a first tree finds most useful; the others limit by their ranges.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Finding, Fit
from sdm_engine.algorithms.envelope.limits import presence_values
from sdm_engine.algorithms.learning.rf import export_tree
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.hull import Hull, WithinHull
from sdm_engine.predictors.trees import Trees

# In standard deviations: it keeps the presences on the hull's faces inside.
_MARGIN = 1e-6


@dataclass(frozen=True)
class Habitat(EnvelopeAlgorithm):
    """Wrap the presences in a convex hull, and score its parts by their share of presences.

    It is tighter than a box where variables are correlated. Outside the hull the score is 0.
    """

    name = "habitat"
    title = "HABITAT"
    remembers_sites = True
    libraries = ("sklearn.tree", "scipy.spatial")
    calibrated = True
    least_records = 10

    dimensions: int = option(
        3,
        "Variables that form the hull",
        "More variables give a tighter hull, and need more presences.",
        low=1,
        high=4,
    )
    parts: int = option(
        8,
        "Most parts",
        "The hull is divided into at most this many, each with its own score.",
        low=2,
        high=200,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        importance = self._grow_tree(sample, np.ones(len(sample), bool), rng).feature_importances_
        chosen = np.argsort(-importance, kind="stable")[: self.dimensions]
        hull = _hull(presence_values(sample), chosen)
        tree = self._grow_tree(sample, hull.holds(sample.columns), rng)
        rows = tuple((sample.names[index], float(importance[index])) for index in hull.variables)
        return Fit(
            WithinHull(hull, Trees.of([export_tree(tree, 1)])),
            findings=(Finding("Variables of the hull", ("Variable", "Importance"), rows),),
        )

    def _grow_tree(self, sample: Sample, rows: np.ndarray, rng: np.random.Generator) -> Any:
        from sklearn.tree import DecisionTreeRegressor

        tree = DecisionTreeRegressor(
            max_leaf_nodes=self.parts, min_weight_fraction_leaf=0.04, random_state=library_seed(rng)
        )
        return tree.fit(sample.columns.T[rows], sample.response[rows], sample.fit_weights[rows])


def _hull(values: Floats, ranked: Integers) -> Hull:
    """The hull on those of the ranked variables that add a dimension to the presences."""
    from scipy.spatial import ConvexHull, QhullError

    centre, sd = values.mean(axis=1), values.std(axis=1)
    standard = (values - centre[:, None]) / np.where(sd > 0, sd, 1)[:, None]
    chosen: list[int] = []
    for index in ranked.tolist():
        if np.linalg.matrix_rank(standard[[*chosen, index]], tol=1e-3) > len(chosen):
            chosen.append(index)
    faces = np.empty((0, len(chosen) + 1))
    try:
        if len(chosen) > 1:
            faces = ConvexHull(standard[chosen].T).equations
    except QhullError as error:
        raise FitError("The presences lie too nearly in a plane; use fewer dimensions.") from error
    box = Box.sharp(values.min(axis=1), values.max(axis=1))
    normals = np.ascontiguousarray(faces[:, :-1] / sd[chosen])
    offsets = faces[:, -1] - _MARGIN
    return Hull(box, np.array(chosen, np.int64), normals, centre[chosen], offsets)
