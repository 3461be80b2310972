"""The settings of a fit that every algorithm shares."""

from dataclasses import dataclass

from sdm_engine.base.options import option, seed_option, threads_option
from sdm_engine.models.tuning_table import TUNING_RULES
from sdm_engine.predictors.spatial_terms import SpatialTerms
from sdm_engine.prepare.collinearity import Collinearity


@dataclass(frozen=True)
class Fitting(SpatialTerms, Collinearity):
    tune: str = option(
        "",
        "Settings to try",
        "Such as: maxent.regularisation = 0.5, 1, 2; rf.trees = 1000. Each fold picks the best "
        "combination by a test within its own rows. One value simply sets it. Separate values "
        "that hold commas with |.",
        advanced=True,
    )
    tuning_rule: str = option(
        "auc",
        "Rule that picks among the settings",
        "; ".join(f"{name}: {meaning}" for name, meaning in TUNING_RULES.items())
        + ". AICc is for Maxent and GLM.",
        choices=TUNING_RULES,
        advanced=True,
    )
    small_models: bool = option(
        False,
        "Average small models",
        "For rare species: fits every pair of variables, and weights the pairs by their skill.",
        advanced=True,
    )
    replicates: int = option(
        1,
        "Replicates",
        "Above 1, each algorithm gives that many members, fitted to random 70% shares of the rows, "
        "so that forecasts show the uncertainty that comes from the records.",
        low=1,
        high=100,
        advanced=True,
    )
    raw_scores: bool = option(
        False,
        "Keep the algorithm's own scale",
        "With absences, or in an ensemble, scores that are not probabilities are normally "
        "calibrated to become so.",
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()
