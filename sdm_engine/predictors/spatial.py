"""A predictor that was fitted with spatial terms, which it holds constant or finds by location."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.data.places import MEAN_RADIUS_KM, Places
from sdm_engine.numerics.links import logistic
from sdm_engine.predictors.nested import Nested
from sdm_engine.predictors.predictor import MOST_COLUMNS, Predictor, all_finite, all_within, require
from sdm_engine.predictors.spatial_terms import Pattern


@dataclass(frozen=True)
class Level:
    """A shift of scores that keeps them between `low` and `high`: on the logit scale if both are
    finite, on the log scale if only `low` is, and else on their own."""

    shift: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    def apply(self, scores: Floats) -> Floats:
        if not self.shift or np.isinf(self.low):
            return scores + self.shift
        if np.isinf(self.high):
            return np.minimum(self.low + (scores - self.low) * np.exp(self.shift), 1e38)
        shares = np.clip((scores - self.low) / (self.high - self.low), 0, 1)
        with np.errstate(divide="ignore"):
            moved = logistic(np.log(shares) - np.log1p(-shares) + self.shift)
        return self.low + (self.high - self.low) * np.where(shares == 0, 0, moved)


@dataclass(frozen=True, eq=False)
class Spatial(Nested):
    """A predictor on some `variables` among the columns followed by the spatial terms.

    Without a `pattern` the terms are 0, their mean. With one, the last two columns are longitude
    and latitude, and the terms, held between `low` and `high`, take their place.
    """

    form = "spatial"

    inner: Predictor
    variables: Integers
    low: Singles
    high: Singles
    pattern: Pattern | None = None
    level: Level = Level()

    def inputs(self, columns: Singles) -> Singles:
        if self.pattern is None:
            terms = np.zeros((len(self.low), columns.shape[1]))
        else:
            terms = self.pattern.at(Places.at(*columns[-2:]))
            columns = columns[:-2]
            terms = np.clip(terms, self.low[:, None], self.high[:, None])
        return np.vstack([columns, terms], dtype=np.float32)[self.variables]

    def predict(self, columns: Singles) -> Floats:
        return self.level.apply(super().predict(columns))

    def unclamped(self) -> Self:
        return replace(self, inner=self.inner.unclamped())

    def check(self, n_variables: int) -> None:
        require(self.low.ndim == 1 and self.low.shape == self.high.shape, "spatial terms")
        require(all_finite(self.low, self.high, self.level.shift), "spatial terms")
        require(self.level.low < self.level.high, "spatial terms")
        if self.pattern is not None:
            n_variables -= 2
            self.pattern.check(len(self.low))
            require(n_variables >= 0 and self.pattern.sites.radius_km == MEAN_RADIUS_KM, "places")
        require(self.variables.ndim == 1 and len(self.low) <= MOST_COLUMNS, "spatial terms")
        require(self.variables.size <= n_variables + len(self.low), "spatial terms")
        require(all_within(self.variables, n_variables + len(self.low)), "spatial terms")
        self.inner.check(len(self.variables))
