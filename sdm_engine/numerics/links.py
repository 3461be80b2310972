"""Link functions and their inverses, which turn a linear predictor into a score."""

from collections.abc import Callable

import numpy as np

from sdm_engine.base.arrays import Floats

# Keeps a score finite in float32, however far a model is extrapolated.
_LARGEST_EXPONENT = 80.0


def _exp(link: Floats) -> Floats:
    return np.exp(np.minimum(link, _LARGEST_EXPONENT))


def logistic(link: Floats) -> Floats:
    return 1 / (1 + _exp(-link))


def logit(probability: Floats) -> Floats:
    return np.log(probability / (1 - probability))


def log_sum_exp(link: Floats, weights: Floats | None = None) -> float:
    """log Σ weight × exp(link), without overflow. By default each weight is 1 / n."""
    scaled = np.exp(link - link.max())
    return float(link.max() + np.log(scaled.mean() if weights is None else weights @ scaled))


def expected_class(link: Floats, offsets: Floats, classes: Floats) -> Floats:
    """The mean of ordered classes, where logit P(class > classes[j]) = link + offsets[j]."""
    expected = np.full(len(link), classes[0])
    for offset, rise in zip(offsets, np.diff(classes), strict=True):
        expected += rise * logistic(link + offset)
    return expected


INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda link: link,
    "logit": logistic,
    "log": _exp,
    "cloglog": lambda link: -np.expm1(-_exp(link)),
}
