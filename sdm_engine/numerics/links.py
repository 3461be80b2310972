"""From a sum of terms or leaves to a score."""

from collections.abc import Callable

import numpy as np

from sdm_engine.base.arrays import Floats

# Keeps a score finite in float32, however far a model is extrapolated.
_LARGEST_EXPONENT = 80.0


def _exp(link: Floats) -> Floats:
    return np.exp(np.minimum(link, _LARGEST_EXPONENT))


def logistic(link: Floats) -> Floats:
    return 1 / (1 + _exp(-link))


def logit(chance: Floats) -> Floats:
    return np.log(chance / (1 - chance))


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
