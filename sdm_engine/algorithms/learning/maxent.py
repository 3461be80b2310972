"""Maxent (Phillips et al. 2006, 2017), solved to convergence.

Hinges and thresholds sit at a limited number of knots rather than at every value.
"""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.likelihood import background_rows, presence_likelihood
from sdm_engine.algorithms.learning.gibbs import fit_gibbs
from sdm_engine.algorithms.learning.maxent_features import (
    default_classes,
    features,
    means_and_penalties,
)
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.basis import Basis

OUTPUT_LINKS = {"cloglog": "cloglog", "logistic": "logit", "raw": "log"}


@dataclass(frozen=True)
class Maxent(Algorithm):
    """Find the most even distribution whose climate matches that of the presences.

    This is the method of the Maxent program, with its default features and regularisation, and it
    needs no Java. It works from very few records.
    """

    name = "maxent"
    title = "Maxent"
    paper = "Phillips et al. 2006"
    family = MACHINE_LEARNING
    calibrated = False
    has_likelihood = True

    features: str = option(
        "auto",
        "Feature classes",
        "Any of the letters l (linear), q (quadratic), p (product), h (hinge) and t (threshold). "
        "auto adds q from 10 presences, h from 15 and p from 80.",
    )
    regularisation: float = option(
        1.0, "Regularisation multiplier", "Higher values give simpler models.", low=0.01, high=100
    )
    output_format: str = option(
        "cloglog",
        "Output format",
        "The three rank places alike. raw sums to 1 over the background.",
        choices=OUTPUT_LINKS,
    )
    knots: int = option(
        50,
        "Knots for each variable",
        "The places along a variable at which a hinge or a threshold may bend its response.",
        low=4,
        high=500,
        advanced=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"auto|[lqpht, ]*[lqpht][, ]*", self.features.lower()):
            raise InputError(
                f"The feature classes are '{self.features}'; use auto, or letters among lqpht."
            )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        classes = self.features.lower()
        classes = default_classes(sample.n_presences) if classes == "auto" else classes
        terms, letters = features(sample, classes, self.knots)
        presences = sample.take(sample.present).columns
        targets, penalties = means_and_penalties(Basis.of(terms), letters, presences)
        background = sample.take(background_rows(sample))
        gibbs = fit_gibbs(
            terms, targets, penalties * self.regularisation, background.columns, background.weights
        )
        entropy = -(background.weights * np.exp(gibbs.log_density)) @ gibbs.log_density
        intercept = (0 if self.output_format == "raw" else entropy) - gibbs.log_normaliser
        basis = Basis.of(terms[index] for index in gibbs.chosen)
        link = OUTPUT_LINKS[self.output_format]
        predictor = Additive(basis, gibbs.coefficients, float(intercept), link)
        return Fit(
            predictor,
            () if gibbs.converged else ("The fit did not converge; raise the regularisation.",),
            scale=f"Maxent {self.output_format} score",
            likelihood=partial(presence_likelihood, sample, predictor, len(basis)),
        )
