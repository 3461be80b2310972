import numpy as np
import pytest

import sdm_engine as sdm
from sdm_engine.evaluation.calibration import logits, miller
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.metrics import metrics_at
from sdm_engine.evaluation.thresholds import ScoredRows, Thresholding, choose_threshold
from sdm_engine.numerics.links import logistic
from sdm_engine.prepare.collinearity import Collinearity, correlations, inflation_factors, reduce

CASES = ["gulo", "bradypus", "gulo_tied", "tiny_tied", "two_optima"]
SEARCHED = ["SeSpeql", "TSS", "Kappa", "OPS", "PredPrevObs", "ROC", "Fmeasure", "PRplot"]


def evidence_of(reference, case):
    rows = reference.table("evaluation_inputs").query("case == @case")
    return ScoredRows(rows["obs"].to_numpy() == 1, rows["score"].to_numpy())


@pytest.mark.parametrize("case", CASES)
def test_searched_thresholds_give_an_optimal_table(reference, case):
    evidence, optima = evidence_of(reference, case), reference.table("thresholds_exact")
    for rule in SEARCHED:
        counts = evidence.sweep.at(choose_threshold(evidence, Thresholding(rule.lower())))
        best = optima.query("case == @case and method == @rule")[["tp", "fp", "fn", "tn"]]
        assert [counts.tp, counts.fp, counts.fn, counts.tn] in best.to_numpy().tolist(), rule


@pytest.mark.parametrize("case", CASES)
def test_closed_form_thresholds(reference, case):
    evidence, table = evidence_of(reference, case), reference.table("thresholds_grid")
    for rule in ["Fixed", "ObsPrev", "AvgProb", "MidptProb"]:
        expected = table.query("case == @case and method == @rule")["threshold"].item()
        found = choose_threshold(evidence, Thresholding(rule.lower()))
        assert found == pytest.approx(expected, abs=1e-9), rule


@pytest.mark.parametrize("case", CASES)
def test_auc_and_confusion_metrics(reference, case):
    evidence, expected = evidence_of(reference, case), reference.json("evaluation")[case]
    sweep = Sweep.of(evidence.present, evidence.scores)
    assert sweep.auc == pytest.approx(expected["auc"], abs=1e-9)
    for key, cut in (("at_0.5_greater_or_equal", 0.5), ("at_0.5_greater", np.nextafter(0.5, 1))):
        for name, value in expected[key].items():
            found = getattr(sweep.at(cut), {"pcc": "accuracy", "f1": "f_measure"}.get(name, name))
            assert found == pytest.approx(value, abs=1e-9), name


@pytest.mark.parametrize("case", CASES)
def test_other_metrics(reference, case):
    evidence, expected = evidence_of(reference, case), reference.json("evaluation")[case]
    found = metrics_at(evidence.present, evidence.scores, 0.5)
    for ours, theirs in (
        ("auc_se", "auc_se_delong"),
        ("correlation", "pearson"),
        ("brier", "brier"),
    ):
        assert getattr(found, ours) == pytest.approx(expected[theirs], abs=1e-9)
    assert found.boyce == pytest.approx(expected["boyce"]["definition"], abs=1e-6)
    line, theirs = miller(evidence.present, evidence.scores), expected["miller"]
    wanted = [
        theirs["intercept"],
        theirs["slope"],
        *theirs["se"],
        theirs["lr_chisq_2df"],
        theirs["p"],
    ]
    ours = [line.intercept, line.slope, line.intercept_se, line.slope_se, line.chi2, line.p]
    assert ours == pytest.approx(wanted, abs=1e-5)
    if abs(theirs["intercept_at_slope_1"]) < 100:
        assert line.intercept_at_slope_1 == pytest.approx(theirs["intercept_at_slope_1"], abs=1e-5)
    else:  # R diverged here; the right intercept makes the expected presences the observed ones
        expected_presences = logistic(logits(evidence.scores) + line.intercept_at_slope_1).sum()
        assert expected_presences == pytest.approx(evidence.present.sum())


def test_harrells_bootstrap(reference):
    expected, repeats = reference.json("bootstrap"), 200
    glm = sdm.algorithm("glm", terms="bio3 + bio7 + bio11 + bio11^2 + bio12", ridge=0)
    settings = {"predictor_fields": reference.GULO_4, "repeats": repeats}
    apparent, corrected = (
        sdm.fit(reference.table("gulo"), None, glm, design=design, **settings).metrics
        for design in ("resubstitution", "bootstrap")
    )
    margin = 4 * np.sqrt(1 / repeats + 1 / 2000)
    assert apparent.auc == pytest.approx(expected["auc_apparent"], abs=1e-9)
    assert corrected.auc == pytest.approx(
        expected["auc_corrected"], abs=margin * expected["optimism_sd_per_resample"]
    )
    assert corrected.calibration_slope == pytest.approx(
        expected["calibration_slope"], abs=margin * expected["slope_sd_per_resample"]
    )


@pytest.mark.parametrize("table", ["bradypus", "gulo"])
@pytest.mark.parametrize("limit", [10, 2])
def test_variance_inflation(reference, table, limit):
    expected = reference.json("vif")[table]
    sample, steps = reference.sample(table, list(expected["vif"])), expected[f"cutoff_{limit}"]
    assert list(inflation_factors(correlations(sample.values))) == pytest.approx(
        list(expected["vif"].values()), rel=1e-6
    )
    found = reduce(sample, Collinearity("vif", limit))
    assert [sample.names[index] for index in found.dropped] == [
        step["dropped"] for step in steps["steps"]
    ]
    left = inflation_factors(correlations(found.apply(sample).values))
    assert list(left) == pytest.approx(list(steps["kept"].values()), rel=1e-6)
