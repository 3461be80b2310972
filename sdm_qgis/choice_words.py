"""The words that a dialog shows for each choice. Scripts and stored models give its value."""

from typing import Any

import sdm_engine as sdm

_TEMPERATURES = {
    "auto": "As the files state, or by the values",
    "celsius": "°C",
    "celsius x 10": "°C × 10",
    "celsius x 100": "°C × 100",
    "kelvin x 10": "Kelvin × 10",
    "fahrenheit": "°F",
}
# By parameter. A value that is not listed reads well enough with a capital.
_WORDS = {
    "ADD_RANDOM": {"auto": "When an ensemble is fitted"},
    "ALGORITHMS": {name: x.title[0].upper() + x.title[1:] for name, x in sdm.ALGORITHMS.items()},
    "BACKGROUND_STRATEGY": {
        "random": "At random, by area",
        "outside_envelope": "Only beyond the presences' conditions",
        "stratified": "Equally from each kind of environment",
    },
    "BASELINE_TEMPERATURE_UNITS": _TEMPERATURES,
    "BURDEN": {"absence": "That a place is unsuitable", "presence": "That a place is suitable"},
    "COLLINEARITY": {
        "none": "Keep every variable",
        "vif": "Drop by variance inflation (VIF)",
        "correlation": "Drop one of each correlated pair",
        "pca": "Use principal components",
        "sequential": "Keep what earlier variables do not explain",
    },
    "COUNTS": {"auto": "By whether they are overdispersed"},
    "CRITERION": {"aic": "AIC", "aicc": "AICc, for small samples", "bic": "BIC, for fewer terms"},
    "DATED_LAYERS": {
        "own": "Each record takes its own year",
        "separate": "Each layer is a variable",
    },
    "DESIGN": {
        "blocks": "Spatial blocks",
        "random": "Random folds",
        "repeated": "Repeated random splits",
        "jackknife": "Leave out each record (jackknife)",
        "bootstrap": "Bootstrap correction for optimism",
        "squares": "Squares as wide as the autocorrelation",
        "buffered": "Leave out each record and its neighbours",
        "environmental": "Blocks of similar conditions",
        "groups": "Folds that keep groups together",
        "holdout": "One test on the rows that you choose",
        "column": "The folds in the fold field",
        "resubstitution": "The training rows themselves",
    },
    "EFFORT": {"cells": "Visited cells"},
    "EQUIVALENCY": {
        "simulated": "Simulate one niche in both regions",
        "pooled": "Shuffle the records, as published",
    },
    "LINK": {
        "identity": "The score itself",
        "logit": "The logit of a probability",
        "log": "The logarithm of the score",
        "cloglog": "The complementary log-log of a probability",
    },
    "LOGIT": {"clip": "Clip to 0.001-0.999", "rescale": "Rescale to (x + 1) / 2"},
    "METHOD": {
        "auto": "Whichever suits the inputs",
        "distance": "Distance on the ground",
        "cell": "One record in each cell",
        "environment": "Distance among the predictors' values",
        "buffer": "Within a distance of the presences",
        "hull": "The convex outline of the presences",
        "polygons": "Your polygons that hold a presence",
        "link": "The regression's standard errors",
        "bootstrap": "Refit to resamples (bootstrap)",
        "model": "The rule that the model was fitted with",
        "weighted": "Mean, weighted by held-out TSS",
        "frequency": "Share of members above the cut-off",
        "committee": "Share of members at their own thresholds",
        "best": "The member of highest held-out AUC",
        "pca": "Median of the most typical members",
        "pcaweighted": "Mean, weighted by the first component",
        "cluster": "Mean of the largest cluster of like maps",
    },
    "NULL": {"random": "Their own random records", "withheld": "Withheld real records"},
    "OUTSIDE_RANGE": {"unknown": "Unknown (background)", "absence": "Known absences"},
    "PRECIPITATION_UNITS": {
        "auto": "As the files state, or mm a month",
        "mm": "mm a month",
        "mm x 100": "mm a month × 100",
        "mm/day": "mm a day",
        "kg/m2/s": "kg per m² per second",
        "m": "Metres a month",
        "m/day": "Metres a day",
        "inches": "Inches a month",
    },
    "PRESET": {
        "general": "One ensemble for each species",
        "zhang": "Zhang et al. (2015)",
        "steen": "Steen et al. (2017)",
    },
    "REACH": {
        "limited": "Suitable ground linked to the records",
        "anywhere": "Every suitable cell",
    },
    "REGION": {"records": "The ground around the records", "layers": "Every cell with data"},
    "RESPONSE_TYPE": {
        "presence": "Presence or absence",
        "count": "Counts of individuals",
        "ordinal": "Ordered classes",
        "continuous": "Any measurement",
    },
    "RULE": {
        "tss": "Highest sensitivity plus specificity (TSS)",
        "kappa": "Highest kappa",
        "ops": "Highest overall prediction success",
        "fmeasure": "Highest F-measure",
        "sespeql": "Sensitivity equals specificity",
        "roc": "Nearest the corner of the ROC plot",
        "prplot": "Nearest the corner of precision-recall",
        "predprevobs": "Predicted prevalence equals observed",
        "obsprev": "The observed prevalence",
        "avgprob": "The mean score",
        "midptprob": "Midway between presences and the rest",
        "fixed": "A value that you give",
        "mtp": "Minimum training presence",
        "p10": "10th-percentile training presence",
        "sensitivity": "A sensitivity that you give",
        "range": "The edge of the range",
    },
    "SCORES": {"held_out": "From fits that did not see the row", "fitted": "From the final model"},
    "SOURCE": {"chelsa": "CHELSA", "worldclim": "WorldClim"},
    "SPATIAL_TERMS": {
        "trend": "A trend with location",
        "eigenvectors": "Spatial eigenvectors",
        "autologistic": "The response nearby (autologistic)",
    },
    "STACKING": {
        "auto": "Probabilities if all maps hold them",
        "binary": "Each species' range",
        "probability": "Each species' scores",
    },
    "STEPWISE": {"p": "By P values", "aic": "By AIC"},
    "TEMPERATURE_UNITS": _TEMPERATURES,
    "TUNING_RULE": {
        "auc": "Highest AUC, or share explained",
        "aicc": "Lowest AICc",
        "omission": "Lowest 10% omission, then highest AUC",
        "boyce": "Highest Boyce index",
    },
    "YEARS": {
        "all": "A field for each band",
        "own": "The row's own year",
        "nearest": "The row's own year, or the nearest",
    },
}


def words_of(parameter: Any) -> dict[str, str]:
    """The English words for each of a drop-down list's values."""
    words = _WORDS.get(parameter.name(), {})
    return {
        value: words.get(value) or value[0].upper() + value[1:].replace("_", " ")
        for value in parameter.options()
    }
