"""The search for a best cut gives what trying every cut gives."""

import numpy as np
import pytest

from sdm_engine.evaluation.thresholds import ScoredRows, Thresholding, choose_threshold

MERITS = {
    "tss": lambda c: c.tss,
    "kappa": lambda c: c.kappa,
    "ops": lambda c: c.accuracy,
    "fmeasure": lambda c: c.f_measure,
    "sespeql": lambda c: -abs(c.sensitivity - c.specificity),
    "roc": lambda c: -np.hypot(1 - c.sensitivity, 1 - c.specificity),
    "prplot": lambda c: -np.hypot(1 - c.sensitivity, 1 - c.precision),
    "predprevobs": lambda c: -abs(c.fp - c.fn) / c.total,
}


@pytest.mark.parametrize("seed", range(40))
def test_every_rule_finds_the_middle_one_of_its_best_cuts(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([5, 300, 2049, 9000, 80_000]))
    present = np.r_[True, False, rng.random(count - 2) < rng.choice([0.002, 0.3, 0.9])]
    scores = rng.normal(rng.choice([-1, 0, 1, 9]) * present).round(rng.choice([0, 2, 9]))
    scores = np.maximum(scores, rng.choice([0, -np.inf])).astype("float32")
    evidence = ScoredRows(present, scores)
    cuts, counts = evidence.sweep.scores, evidence.sweep.confusion()
    for rule, merit in MERITS.items():
        merits = merit(counts)
        if cuts[0] == 0 and len(cuts) > 1:
            merits[0] = -np.inf
        best = np.flatnonzero(merits >= merits.max() - 1e-12)
        found = np.float32(choose_threshold(evidence, Thresholding(rule)))
        expected = cuts[best[(len(best) - 1) // 2]]
        expected = expected if cuts.any() else np.finfo("float32").tiny
        assert (scores >= found).sum() == (scores >= expected).sum(), rule
