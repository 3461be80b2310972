"""A neural network with one hidden layer of logistic units."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.numerics.links import logistic
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.predictor import LogOdds, all_finite, require


@dataclass(frozen=True, eq=False)
class Network(LogOdds):
    """The weights, biases first: `hidden` is (units, 1 + terms) and `output` is (1 + units,)."""

    form = "network"

    basis: Basis
    hidden: Floats
    output: Floats

    def linear(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.basis import combine

        link = np.full(columns.shape[1], self.output[0])
        for unit, weight in zip(self.hidden, self.output[1:], strict=True):
            link += weight * logistic(combine(self.basis.arrays, unit[1:], unit[0], columns))
        return link

    def check(self, n_variables: int) -> None:
        self.basis.check(n_variables)
        require(self.hidden.shape[1:] == (1 + len(self.basis),), "hidden units")
        require(self.output.shape == (1 + len(self.hidden),), "hidden units")
        require(all_finite(self.hidden, self.output), "weights of a network")
