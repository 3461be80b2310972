"""A neural network of rectified linear units, with one output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.predictor import MOST_COLUMNS, LogOdds, all_finite, require

# Weight decay leaves many units with no weight above this, and they add nothing to a score.
_NEGLIGIBLE_WEIGHT = 1e-4


@dataclass(frozen=True, eq=False)
class DenseLayer:
    """A fully connected layer, whose `weights` are (inputs, units)."""

    weights: Singles
    biases: Singles


@dataclass(frozen=True, eq=False)
class Rectifiers(LogOdds):
    """Layers on the terms of a basis. The last has one unit, and is not rectified."""

    form = "rectifiers"

    basis: Basis
    layers: tuple[DenseLayer, ...]

    @classmethod
    def pruned(cls, basis: Basis, layers: Sequence[DenseLayer]) -> "Rectifiers":
        """Build the network without the units that the next layer does not use."""
        kept = [layers[-1]]
        for layer in layers[-2::-1]:
            used = np.abs(kept[0].weights).max(axis=1, initial=0) > _NEGLIGIBLE_WEIGHT
            kept[:1] = (
                DenseLayer(np.ascontiguousarray(layer.weights[:, used]), layer.biases[used]),
                DenseLayer(np.ascontiguousarray(kept[0].weights[used]), kept[0].biases),
            )
        return cls(basis, tuple(kept))

    def linear(self, columns: Singles) -> Floats:
        from sdm_engine.kernels.affine import layer_of

        links = np.empty(columns.shape[1])
        # Short chunks keep every layer's units in the processor's cache.
        for first in range(0, len(links), 2048):
            chunk = slice(first, first + 2048)
            units = self.basis.expand(np.ascontiguousarray(columns[:, chunk])).astype(np.float32)
            for layer in self.layers:
                floor = np.float32(-np.inf if layer is self.layers[-1] else 0)
                units = layer_of(layer.weights, layer.biases, floor, units)
            links[chunk] = units[0]
        # Far beyond the training range, single precision can overflow.
        return np.nan_to_num(links, posinf=1e30, neginf=-1e30)

    def check(self, n_variables: int) -> None:
        self.basis.check(n_variables)
        width = len(self.basis)
        for layer in self.layers:
            require(layer.biases.ndim == 1, "layers of a network")
            inputs, width = width, len(layer.biases)
            require(width <= MOST_COLUMNS, "layers of a network")
            require(layer.weights.shape == (inputs, width), "layers of a network")
            require(all_finite(layer.weights, layer.biases), "weights of a network")
        require(bool(self.layers) and width == 1, "layers of a network")
