"""Extra trees (Geurts et al. 2006) with many responses at once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.algorithms.learning.joint import joint_sites, subsample_rows
from sdm_engine.algorithms.learning.rf import export_tree
from sdm_engine.base.options import option
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.trees import Trees, recoded

_TREE_ROWS = 3000
# Leaves are means over many sites, so a score needs fewer trees than in a random forest.
_TESTED_TREES = 30


@dataclass(frozen=True)
class JointForest(Algorithm):
    """Divide the sites into habitats that tell all the target group's species apart.

    A place scores by how often the species was recorded in its habitats. The other species show
    where the habitats' edges are, which a rare species cannot. Give a target group with a column
    that names the species.
    """

    name = "jointforest"
    title = "Joint forest (with the target group's species)"
    remembers_sites = True
    family = MACHINE_LEARNING
    libraries = ("sklearn.tree",)
    calibrated = False
    joint = True

    trees: int = option(
        100,
        "Trees",
        "More trees give a smoother map, and take longer.",
        low=1,
        high=5000,
    )
    leaf_size: int = option(
        15,
        "Fewest sites in a leaf",
        "Larger leaves give smoother responses that follow single sites less.",
        low=1,
        high=1000,
        advanced=True,
    )

    def for_testing(self) -> Self:
        return replace(self, trees=min(self.trees, _TESTED_TREES))

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        sites, records, notes = joint_sites(sample, keep_random=False)
        recodings = class_recodings(sites)
        values = np.ascontiguousarray(recoded(sites.columns, recodings).T)
        state = np.random.RandomState(library_seed(rng))
        trees = []
        leaf_size = max(min(self.leaf_size, len(sites) // 4), 1)
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(self.trees):
                rows = subsample_rows(sites.present, _TREE_ROWS, rng)
                # Dividing by the root gives a rare species as much weight as a common one.
                shares = np.sqrt(np.maximum(records[rows].mean(axis=0), 1 / len(rows)))
                tree = ExtraTreeRegressor(
                    min_samples_leaf=leaf_size, max_features="sqrt", random_state=state
                ).fit(values[rows], records[rows] / shares, check_input=False)
                ratios = export_tree(tree, 1 / shares[0])
                trees.append(ratios._replace(value=ratios.value / (1 + ratios.value) / self.trees))
        return Fit(Trees.of(trees, recodings=recodings), notes)
