"""How often confidence limits cover a known truth, and how often null models reject a true null.

Run it with `python -m benchmarks.coverage`. It prints the figures of docs/how-to/inference.md.
"""

import sys
from collections.abc import Sequence

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.regression.candidates import Candidates
from sdm_engine.algorithms.table import algorithm
from sdm_engine.analysis.intervals import ConfidenceOptions, intervals_of
from sdm_engine.analysis.null_scores import NullOptions, null_test
from sdm_engine.base.arrays import Floats
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample, as_columns
from sdm_engine.fitting.ensemble import fit_over_splits
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.consensus import Consensus
from sdm_engine.models.model import Model
from sdm_engine.numerics.links import logistic
from sdm_engine.prepare.folds.designs import FoldOptions
from sdm_engine.prepare.training import Training

NAMES = ("heat", "rain", "noise")

_QUIET = Progress(warn=lambda text: None)


def truth(values: Floats) -> Floats:
    """A hump in the first variable and a slope in the second."""
    return logistic(0.8 - 0.7 * values[:, 0] ** 2 + 0.8 * values[:, 1])


def _model(method: Algorithm, sample: Sample, folds: int) -> Model:
    options = Fitting(threads=1), FoldOptions(folds=folds)
    return fit_over_splits(Training("virtual", sample), [method], *options).model(Consensus())


def coverage(method: Algorithm, limits: str, surveys: int, rows: int = 400) -> Floats:
    """For each survey, the share of 300 new places whose 95% limits hold the truth."""
    found = []
    for seed in range(surveys):
        rng = np.random.default_rng(seed)
        values, places = rng.uniform(-2, 2, (rows, 3)), rng.uniform(-2, 2, (300, 3))
        model = _model(method, Sample.of(NAMES, values, rng.random(rows) < truth(values)), 2)
        columns = as_columns(places[:, [NAMES.index(name) for name in model.sample.names]])
        options = ConfidenceOptions(method=limits, threads=1)
        lower, upper = intervals_of(model, options, _QUIET).limits(columns)
        found.append(np.mean((lower <= truth(places)) & (truth(places) <= upper)))
    return np.array(found)


def null_p_values(method: Algorithm, null: str, species: int) -> Floats:
    """For species whose 30 records are as random as their 150 background points."""
    found = []
    for seed in range(species):
        values = np.random.default_rng(seed).normal(size=(180, 3))
        model = _model(method, Sample.of(NAMES, values, np.arange(180) < 30, background=True), 3)
        found.append(null_test(model, NullOptions(null, 19, seed, threads=1), _QUIET).p)
    return np.array(found)


_CASES = {
    "glm": (algorithm("glm"), "link", 300),
    "gam": (algorithm("gam"), "link", 200),
    "candidates": (Candidates(subsets="heat + heat^2 + rain + noise"), "link", 200),
    "stepwise": (algorithm("glm", selection="aic", direction="backward"), "link", 100),
    "bootstrap": (algorithm("glm"), "bootstrap", 100),
    "straight": (algorithm("glm", degree=1), "link", 50),
    "bioclim": (algorithm("bioclim"), "bootstrap", 5),
    "brt": (algorithm("brt"), "bootstrap", 3),
    "rf": (algorithm("rf", trees=50), "bootstrap", 3),
}


def main(cases: Sequence[str]) -> None:
    for name in cases or (*_CASES, "random", "withheld"):
        if name in _CASES:
            shares, more = coverage(*_CASES[name]), "covered"
        else:
            values = null_p_values(algorithm("glm"), name, 200)
            shares, more = (values <= 0.05) * 1.0, f"with P <= 0.05, mean P {values.mean():.3f}"
        error = shares.std(ddof=1) / len(shares) ** 0.5
        sys.stdout.write(f"{name}: {shares.mean():.1%} ± {error:.1%} {more} (n = {len(shares)})\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
