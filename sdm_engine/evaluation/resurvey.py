"""A forecast against a resurvey: is it nearer to what was found than the map of before?"""

from dataclasses import asdict, dataclass

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.data import geodesy
from sdm_engine.evaluation.calibration import fit_level, logits
from sdm_engine.evaluation.metrics import auc_of
from sdm_engine.numerics.links import logistic

_RESAMPLES = 1000
# On the log scale: a smaller change in effort, or a smaller spread of it, counts as none.
_SAME_EFFORT = 0.1

UNCHANGED, ALLOWED_FOR, NOT_SEPARABLE, UNKNOWN = "unchanged", "allowed for", "confounded", "unknown"


@dataclass(frozen=True, eq=False)
class Resurvey:
    """Sites that were surveyed twice, and each visit of the second time.

    For each site, `before` is the share of the first visits that found the species, `now` is its
    probability then, and `directions` (sites, 3) place it. For each later visit there is its site,
    its `forecast`, whether it `found` the species, and any `effort` (2, visits): the logarithm of
    its own, and of its site's first mean.
    """

    before: Floats
    now: Floats
    directions: Floats
    site_of_visit: Integers
    forecast: Floats
    found: Flags
    effort: Floats | None = None

    def by_site(self, of_visits: np.ndarray) -> Floats:
        return np.bincount(self.site_of_visit, of_visits) / np.bincount(self.site_of_visit)

    @property
    def later(self) -> Floats:
        return self.by_site(self.forecast)

    @property
    def after(self) -> Floats:
        return self.by_site(self.found)


@dataclass(frozen=True)
class ChangeScores:
    """`skill` is the share of no change's squared error that the forecast removes.

    Unless `effort` is unchanged, both first get the overall level and the effect of effort that fit
    the resurvey best, so more recording cannot pass for a gain that was foreseen. The Brier scores
    and AUCs are of the predictions as they stand.
    """

    sites: int
    skill: float
    skill_low: float
    skill_high: float
    effort: str
    brier: float
    brier_no_change: float
    auc: float
    auc_no_change: float
    gains: float
    losses: float
    gains_caught: float
    losses_caught: float
    predicted_change: float
    observed_change: float
    recorded_change: float
    predicted_north_km: float
    predicted_east_km: float
    observed_north_km: float
    observed_east_km: float

    def row(self) -> dict[str, float | str]:
        return asdict(self)


def score_change(
    data: Resurvey, threshold: float, blocks: Integers, rng: np.random.Generator
) -> ChangeScores:
    """Score a forecast. The 95% interval resamples the spatial `blocks` that the sites lie in."""
    visits, found, before, after = data.site_of_visit, data.found, data.before, data.after
    predictions = data.forecast, data.now[visits]
    effort, covariate, ratio = _effort(data)
    levelled, slope = predictions, 0.0
    if effort != UNCHANGED and 0 < found.mean() < 1:
        fits = [fit_level(found, logits(scores), covariate) for scores in predictions]
        levelled, slope = (logistic(fits[0][0]), logistic(fits[1][0])), fits[1][1]
    errors = np.array([np.bincount(blocks[visits], (p - found) ** 2) for p in levelled])
    resampled = errors[:, rng.integers(errors.shape[1], size=(errors.shape[1], _RESAMPLES))]
    low, high = np.quantile(_skill(resampled.sum(axis=1)), [0.025, 0.975])

    # What the resurvey would have found with the first survey's effort.
    surplus = levelled[1] - logistic(logits(levelled[1]) - slope * ratio)
    comparable = after - data.by_site(surplus)
    # With several visits, a site counts by the chance that one visit of each time differs.
    gains, losses = (1 - before) * after, before * (1 - after)
    rise = (data.later >= threshold).astype(float) - (data.now >= threshold)
    return ChangeScores(
        sites=len(before),
        skill=float(_skill(errors.sum(axis=1))),
        skill_low=float(low),
        skill_high=float(high),
        effort=effort,
        brier=float(np.mean((predictions[0] - found) ** 2)),
        brier_no_change=float(np.mean((predictions[1] - found) ** 2)),
        auc=auc_of(found, predictions[0]),
        auc_no_change=auc_of(found, predictions[1]),
        gains=float(gains.sum()),
        losses=float(losses.sum()),
        gains_caught=_ratio(gains[rise > 0].sum(), gains.sum()),
        losses_caught=_ratio(losses[rise < 0].sum(), losses.sum()),
        predicted_change=_ratio(data.later.sum(), data.now.sum()) - 1,
        observed_change=np.nan
        if effort == NOT_SEPARABLE
        else _ratio(comparable.sum(), before.sum()) - 1,
        recorded_change=_ratio(after.sum(), before.sum()) - 1,
        **_shift("predicted", data.now, data.later, data.directions),
        **_shift("observed", before, comparable, data.directions),
    )


def outcomes(data: Resurvey, threshold: float) -> np.ndarray:
    """For each site, what happened and whether it was forecast. Half the visits make a presence."""
    seen = (data.after >= 0.5).astype(int) - (data.before >= 0.5)
    forecast = (data.later >= threshold).astype(int) - (data.now >= threshold)
    words = {
        "gain caught": (seen > 0) & (forecast > 0),
        "gain missed": seen > 0,
        "loss caught": (seen < 0) & (forecast < 0),
        "loss missed": seen < 0,
        "false alarm": forecast != 0,
    }
    return np.select(list(words.values()), list(words), "no change")


def _effort(data: Resurvey) -> tuple[str, Floats | None, Floats]:
    """How effort can be treated, the covariate that shows its effect, and its log ratio."""
    if data.effort is None:
        return UNKNOWN, None, np.zeros(len(data.found))
    ratio = data.effort[0] - data.effort[1]
    if max(abs(ratio.mean()), ratio.std()) < _SAME_EFFORT:
        return UNCHANGED, None, ratio
    covariate = next((x for x in (ratio, data.effort[0]) if x.std() >= _SAME_EFFORT), None)
    return NOT_SEPARABLE if covariate is None else ALLOWED_FOR, covariate, ratio


def _skill(errors: Floats) -> Floats:
    return 1 - errors[0] / np.where(errors[1] > 0, errors[1], np.nan)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _shift(name: str, first: Floats, second: Floats, directions: Floats) -> dict[str, float]:
    *_, north, east = geodesy.shift_between(np.array([first, second]) @ directions)
    return {f"{name}_north_km": north, f"{name}_east_km": east}
