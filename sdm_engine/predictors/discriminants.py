"""The chance of presence when each class is a mixture of normals with one covariance."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.predictor import LogOdds, Predictor, require


@dataclass(frozen=True, eq=False)
class Discriminants(LogOdds):
    """Subclasses that each give log(share × density), without the quadratic part they share."""

    form = "discriminants"

    presence: tuple[Predictor, ...]
    absence: tuple[Predictor, ...]

    def linear(self, columns: Singles) -> Floats:
        present, absent = (
            reduce(np.logaddexp, (subclass.linear(columns) for subclass in subclasses))
            for subclasses in (self.presence, self.absence)
        )
        return present - absent

    def check(self, n_variables: int) -> None:
        require(bool(self.presence and self.absence), "subclasses")
        for subclass in self.presence + self.absence:
            subclass.check(n_variables)
