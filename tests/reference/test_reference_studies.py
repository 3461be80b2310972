"""A study's statistics against R's glm, lm, lme4 and nlme."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from sdm_engine.study.analyses.linear import anova, compare_means, deviance_shares
from sdm_engine.study.analyses.mixed import MixedModel
from sdm_engine.study.analysis import analyse_study

FACTORS = ["gcm", "hypothesis", "collinearity", "threshold"]


def factorial(reference, design):
    frame = reference.table("factorial").assign(y=lambda t: np.log(t.future / t.current))
    dropped = (frame.index % 7 == 6) | ((frame.gcm == "g4") & (frame.hypothesis == "h1"))
    return frame if design == "balanced" else frame[~dropped]


def same(found, expected, columns, **tolerance):
    found, expected = pd.DataFrame(found), pd.DataFrame(expected)
    for name in columns:
        wanted = pytest.approx(expected[name].astype(float).tolist(), nan_ok=True, **tolerance)
        assert found[name].tolist() == wanted, name


def same_fit(model, fit, expected):
    rows = pd.DataFrame(model.coefficients(fit)[1:])
    theirs = pd.DataFrame(expected["fixed"]).set_index("term")
    theirs = theirs.loc[["(Intercept)", *(rows.term + rows.level)]]
    assert fit.fixed == pytest.approx(theirs.estimate.to_numpy(), abs=1e-6)
    assert fit.se == pytest.approx(theirs.se.to_numpy(), rel=1e-4)
    assert rows.lower.tolist() == pytest.approx(theirs.wald_lower.tolist()[1:], abs=1e-5)
    variances = expected["var_species"], expected["var_residual"]
    assert (fit.var_group, fit.var_residual) == pytest.approx(variances, rel=1e-4)
    assert fit.minus2loglik == pytest.approx(expected["minus2loglik"], abs=1e-4)
    effects = dict(zip(model.groups, fit.effects, strict=True))
    assert effects == pytest.approx(expected["blup"], abs=1e-5)


@pytest.mark.parametrize("design", ["balanced", "unbalanced"])
def test_deviance_and_mixed_models(reference, design):
    frame, expected = factorial(reference, design), reference.json("factorial")[design]
    shares = [deviance_shares(rows, "y", FACTORS) for _, rows in frame.groupby("species")]
    shares = pd.DataFrame(shares).rename(columns={"remainder": "residual"})
    same(shares, expected["deviance_partition"], [*FACTORS, "residual"], abs=1e-8)
    model = MixedModel(frame, "y", FACTORS, references={"threshold": "ObsPrev"})
    same_fit(model, model.fit(), expected["lmer_reml"])
    same_fit(model, model.fit(reml=False), expected["lmer_ml"])


def test_a_table_from_elsewhere(reference, tmp_path):
    done = analyse_study(reference.folder / "factorial.csv", tmp_path)
    found = {name: pd.read_csv(path) for name, path in done.tables.items()}
    expected = reference.json("factorial")
    same(found["deviance_shares"], expected["balanced"]["deviance_partition"], FACTORS, abs=1e-8)
    same(found["influence"], expected["influence"], ["rvc_species", "rvc_residual"], abs=1e-4)
    counts = found["vulnerability_ranks"].pivot_table("count", "rank", "species", fill_value=0)
    assert counts.to_dict("list") == expected["rank_counts"]
    medians = found["rci_by_species"].set_index("level")["median"].to_dict()
    assert medians == pytest.approx(expected["median_rci"], abs=1e-8)


def test_two_way_anova_and_lsd(reference):
    frame = reference.table("factorial")
    frame = frame.query("gcm == 'g2' and collinearity == 'c1' and threshold == 'ObsPrev'")
    expected = reference.json("factorial")["two_way"]
    table = anova(frame, "rci", ["hypothesis", "species"])
    same(table, expected["table"], ["df", "ss", "ms", "F", "p"], abs=1e-8)
    levels, pairs = compare_means(frame, "rci", "hypothesis", table[-1])
    same(pairs, expected["pairs"], ["difference", "p"], abs=1e-8)
    assert pairs[0]["lsd"] == pytest.approx(expected["lsd_0.05"], abs=1e-8)
    assert {r["level"]: r["mean"] for r in levels} == pytest.approx(expected["means"], abs=1e-8)


@pytest.mark.parametrize("design", ["lme_bout", "lme_bout_in_species", "lme_bout_unbalanced"])
def test_repeated_measures(reference, tmp_path, design):
    frame = reference.table("accuracy")
    frame = frame[frame.index % 7 != 6] if "unbalanced" in design else frame
    frame.to_csv(tmp_path / "scores.csv", index=False)
    done = analyse_study(tmp_path / "scores.csv", tmp_path, bouts_within_species="_in_" in design)
    found = pd.read_csv(done.tables["accuracy_anova"])
    expected = reference.json("accuracy_anova")[design]["table"][1:]
    same(found, expected, ["num_df", "den_df"], abs=0)
    same(found, expected, ["F"], rel=1e-3)


@pytest.mark.parametrize(
    ("design", "terms"),
    [
        ("fixed_blocks", ["bout", "model", "species"]),
        ("two_way_interaction", ["model", "species", "model:species"]),
    ],
)
def test_fixed_anova(reference, design, terms):
    found = anova(reference.table("accuracy"), "auc", terms)
    same(found, reference.json("accuracy_anova")[design], ["df", "ss", "F", "p"], rel=1e-8)


def test_transferability(reference, tmp_path):
    expected = reference.json("transferability")
    frame = pd.DataFrame(expected["data"])
    term = "qlogis(auc_cv)"
    logits = frame.assign(y=logit(frame.auc_extrapolation), **{term: logit(frame.auc_cv)})
    model = MixedModel(logits, "y", [term])
    same_fit(model, model.fit(), expected["lmer_reml"])
    frame = frame.rename(columns={"auc_cv": "random", "auc_extrapolation": "holdout"})
    long = frame.melt(["species", *FACTORS[1:3]], var_name="test", value_name="auc")
    long.to_csv(tmp_path / "accuracy.csv", index=False)
    row = pd.read_csv(analyse_study(tmp_path, tmp_path).tables["transferability"]).iloc[0]
    found = row.rho_fitted, row.rho_raw, row.rho_within_species, row.rho_species_only
    names = "fitted_with_species", "raw", "within_species", "species_mean_only"
    assert found == pytest.approx([expected[f"spearman_{name}"] for name in names], abs=1e-6)
