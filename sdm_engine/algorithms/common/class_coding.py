"""Coding classes as numbers, so that one split of a tree can separate good classes from bad."""

import numpy as np

from sdm_engine.data.sample import Sample
from sdm_engine.predictors.trees import Recoding

# In rows' worth of weight. It pulls rare classes towards the mean.
_PRIOR_WEIGHT = 2.0


def class_recodings(sample: Sample) -> list[Recoding]:
    """Code each class by its mean response (Breiman et al. 1984), or if unseen by the mean."""
    weights = sample.fit_weights
    overall = np.average(sample.response, weights=weights)
    recodings = []
    for variable in np.flatnonzero(sample.categorical):
        classes, members = np.unique(sample.columns[variable], return_inverse=True)
        sums = np.bincount(members, weights * sample.response) + _PRIOR_WEIGHT * overall
        means = sums / (np.bincount(members, weights) + _PRIOR_WEIGHT)
        recodings.append(Recoding(int(variable), classes, np.r_[means, overall].astype(np.float32)))
    return recodings
