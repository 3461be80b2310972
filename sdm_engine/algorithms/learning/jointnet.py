"""One network for all of a target group's species, after DeepMaxent (Ryckewaert et al. 2025).

Each species' scores over a batch of sites are normalised as in Maxent, so only how its records
differ from the others' is learned. It is fitted by Adam; the libraries that have this loss are too
large to ask of a QGIS user.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.terms import class_terms, mean_and_sd
from sdm_engine.algorithms.learning.joint import joint_sites, subsample_rows
from sdm_engine.base.arrays import Singles
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.kernels.codes import LINEAR
from sdm_engine.numerics.links import log_sum_exp
from sdm_engine.predictors.basis import Basis, Factor, term
from sdm_engine.predictors.rectifiers import DenseLayer, Rectifiers

_MOST_ROWS = 20_000
_BATCH = 256
_TESTED_STEPS = 300
_LEARNING_RATE = 0.01
# How much of Adam's running mean of the gradient, and of its square, a step keeps.
_BETA1, _BETA2 = 0.9, 0.99


@dataclass(frozen=True)
class JointNetwork(Algorithm):
    """Fit one neural network to all the target group's species, and keep this species' output.

    The species share the gradients that the network finds, so a rare one borrows from the rest.
    Give a target group with a column that names the species.
    """

    name = "jointnet"
    title = "Joint network (with the target group's species)"
    family = MACHINE_LEARNING
    calibrated = False
    joint = True

    hidden_units: int = option(
        64,
        "Units in each of two layers",
        "More allow more intricate responses.",
        low=2,
        high=256,
        advanced=True,
    )
    decay: float = option(
        0.01,
        "Weight decay",
        "For 1,000 records; it falls with the root of their number. Higher values give smoother "
        "responses.",
        low=0,
        high=1,
    )
    steps: int = option(
        600,
        "Steps",
        "More steps of training fit the records more closely, and take longer.",
        low=10,
        high=10_000,
        advanced=True,
    )

    def for_testing(self) -> Self:
        return replace(self, steps=min(self.steps, _TESTED_STEPS))

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        # Random points keep its slopes from running on into conditions where nobody looked.
        sites, records, notes = joint_sites(sample, keep_random=True)
        rows = subsample_rows(sites.present, _MOST_ROWS, rng)
        sites = sites.take(rows)
        terms = class_terms(sites)
        for variable in np.flatnonzero(~sites.categorical).tolist():
            mean, sd = mean_and_sd(sites.values[:, variable], sites.weights)
            scale = 1 / sd if np.ptp(sites.columns[variable]) else 0.0
            terms.append(term(Factor(variable, LINEAR, mean, scale)))
        basis = Basis.of(terms)
        inputs = np.ascontiguousarray(basis.expand(sites.columns).T, np.float32)
        *hidden, last = self._train(inputs, records[rows].astype(np.float32), rng)
        links = activations([*hidden, last], inputs)[-1][:, 0].astype(np.float64)
        # The score is then r / (1 + r), where r is the density relative to the sites' mean.
        log_mean = log_sum_exp(links)
        output = DenseLayer(last.weights[:, :1], last.biases[:1] - np.float32(log_mean))
        return Fit(Rectifiers.pruned(basis, [*hidden, output]), notes)

    def _train(
        self, inputs: Singles, records: Singles, rng: np.random.Generator
    ) -> list[DenseLayer]:
        widths = inputs.shape[1], self.hidden_units, self.hidden_units, records.shape[1]
        shapes = [shape for a, b in pairwise(widths) for shape in ((a, b), (b,))]
        starts = [rng.uniform(-1, 1, s) / np.sqrt(s[0]) * (len(s) > 1) for s in shapes]
        # One vector, of which the layers are views, so that a step is a few large operations.
        flat = np.concatenate([start.ravel() for start in starts], dtype=np.float32)
        parts = np.split(flat, np.cumsum([start.size for start in starts])[:-1])
        views = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        layers = list(map(DenseLayer, views[::2], views[1::2]))

        total = float(records.sum())
        decay = self.decay * (1000 / total) ** 0.5
        records = records * (len(records) / total)
        mean, square = np.zeros_like(flat), np.zeros_like(flat)
        for step, batch in enumerate(rng.integers(len(inputs), size=(self.steps, _BATCH)), 1):
            by_layer = gradients(layers, inputs[batch], records[batch], decay)
            gradient = np.concatenate([item.ravel() for item in by_layer])
            # Weights that decay for ever would become subnormal numbers, which are very slow.
            gradient += np.float32(1e-12)
            mean += (1 - _BETA1) * (gradient - mean)
            square += (1 - _BETA2) * (gradient * gradient - square)
            rate = _LEARNING_RATE * (1 - step / (self.steps + 1))
            rate *= (1 - _BETA2**step) ** 0.5 / (1 - _BETA1**step)
            flat -= rate * mean / (np.sqrt(square) + 1e-8)
        return layers


def activations(layers: list[DenseLayer], inputs: Singles) -> list[Singles]:
    """The inputs (rows, terms), each hidden layer's units, and the links (rows, species)."""
    outputs = [inputs]
    for layer in layers:
        links = outputs[-1] @ layer.weights + layer.biases
        outputs.append(links if layer is layers[-1] else np.maximum(links, 0))
    return outputs


def gradients(
    layers: list[DenseLayer], inputs: Singles, records: Singles, decay: float
) -> list[Singles]:
    """The gradients of mean(-records × log softmax over the rows) + decay × weights² / 2."""
    *units, links = activations(layers, inputs)
    shares = np.exp(links - links.max(axis=0))
    shares *= records.sum(axis=0) / shares.sum(axis=0)
    errors = (shares - records) / len(inputs)
    by_layer: list[Any] = []
    for layer, below in zip(layers[::-1], units[::-1], strict=True):
        by_layer[:0] = below.T @ errors + decay * layer.weights, errors.sum(axis=0)
        if below is not inputs:
            errors = (errors @ layer.weights.T) * (below > 0)
    return by_layer
