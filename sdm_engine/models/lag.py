"""Where a species is expected some decades on, which lags behind where the climate suits it.

Forests rank today's places best, because they remember them, but then overstate change. So the
forecast starts from today's map, and adds part of the change that the other members see.
"""

import numpy as np

from sdm_engine.algorithms.table import REFITTABLE
from sdm_engine.base.arrays import Singles
from sdm_engine.models.member import Member
from sdm_engine.models.model import PROBABILITY, Model
from sdm_engine.numerics.links import logistic, logit

# `make accuracy` scores this on resurveys made 6 to 28 years later.
_SHARE_OF_CHANGE = 0.4
_SUREST = 1e-3


def has_lagged_forecast(model: Model) -> bool:
    """It is for probabilities of presence, the only scores that it was tested on."""
    return model.sample.has_range and model.scale == PROBABILITY


def trend_scores(model: Model, columns: Singles, clamp: bool = True) -> Singles:
    """The mean score of the members that follow the climate smoothly, or else of all."""
    members = [member for member in model.members if not _remembers_sites(member)] or model.members
    return np.mean([member.predict(columns, clamp) for member in members], axis=0)


def lagged(today: np.ndarray, trend_before: np.ndarray, trend_after: np.ndarray) -> np.ndarray:
    """Move today's probabilities by part of the change in `trend_scores`, on the logit scale."""
    start, before, after = (
        logit(np.clip(scores, _SUREST, 1 - _SUREST))
        for scores in (today, trend_before, trend_after)
    )
    step = logistic(start + _SHARE_OF_CHANGE * (after - before)) - logistic(start)
    return np.clip(today + step, 0, 1)


def _remembers_sites(member: Member) -> bool:
    kind = member.unstorable or REFITTABLE.get(member.algorithm)
    return kind is not None and kind.remembers_sites
