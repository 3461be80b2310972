"""A weighted mean of predictors that each see a few of the variables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.evaluation.calibration import Calibration
from sdm_engine.predictors.predictor import Predictor, all_finite, all_within, require


def scores_of(predictor: Predictor, calibration: Calibration | None, columns: Singles) -> Floats:
    if calibration is None:
        return predictor.predict(columns)
    return calibration.apply(predictor.linear(columns))


@dataclass(frozen=True, eq=False)
class Part:
    predictor: Predictor
    variables: Integers
    calibration: Calibration | None
    weight: float


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """A weighted mean of parts. With `rivals`, a weight is the belief that its part is best."""

    form = "blend"

    parts: tuple[Part, ...]
    rivals: bool = False

    def predict(self, columns: Singles) -> Floats:
        total = np.zeros(columns.shape[1])
        for part in self.parts:
            scores = scores_of(part.predictor, part.calibration, columns[part.variables])
            total += part.weight * scores
        return total / sum(part.weight for part in self.parts)

    def unclamped(self) -> Self:
        parts = tuple(replace(part, predictor=part.predictor.unclamped()) for part in self.parts)
        return replace(self, parts=parts)

    def check(self, n_variables: int) -> None:
        require(bool(self.parts), "small models")
        for part in self.parts:
            variables = part.variables
            require(variables.ndim == 1 and 0 < variables.size <= n_variables, "small models")
            require(all_within(variables, n_variables), "small models")
            require(part.weight > 0 and all_finite(part.weight), "weights of small models")
            part.predictor.check(len(part.variables))
