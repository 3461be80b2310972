"""A neural network with one hidden layer and weight decay (Ripley 1996), fitted by scipy's L-BFGS.

scikit-learn's network takes no weights before release 1.7, and warns whenever it stops at its limit
of iterations, which is the usual way for a network to stop.
"""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.terms import polynomial_terms
from sdm_engine.base.arrays import Floats
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.numerics.links import logistic
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.network import Network

# Ripley's range of starting weights for standardised inputs.
_START_RANGE = 0.7


@dataclass(frozen=True)
class NeuralNetwork(Algorithm):
    """Fit a small neural network, which blends a few smooth steps across the variables.

    It finds smooth interactions, and does best with a hundred records or more.
    """

    name = "ann"
    title = "ANN (artificial neural network)"
    family = MACHINE_LEARNING
    libraries = ("scipy.optimize",)
    least_records = 15

    hidden_units: int = option(
        8, "Hidden units", "More allow more intricate responses.", low=1, high=100
    )
    decay: float = option(
        0.1, "Weight decay", "Higher values give smoother responses.", low=0, high=100
    )
    iterations: int = option(
        200,
        "Most iterations",
        "Training stops after this many. More fit the records more closely.",
        low=1,
        high=10_000,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        from scipy.optimize import minimize

        basis = Basis.of(polynomial_terms(sample))
        inputs = np.vstack([np.ones(len(sample)), basis.expand(sample.columns)])
        start = rng.uniform(-_START_RANGE, _START_RANGE, self.hidden_units * (len(inputs) + 1) + 1)
        data = inputs, sample.response, sample.fit_weights, self.decay
        options = {"maxiter": self.iterations}
        result = minimize(penalised_loss, start, data, "L-BFGS-B", jac=True, options=options)
        return Fit(Network(basis, *_layer_weights(result.x, len(inputs))))


def _layer_weights(parameters: Floats, n_inputs: int) -> tuple[Floats, Floats]:
    n_units = (len(parameters) - 1) // (n_inputs + 1)
    return parameters[n_units + 1 :].reshape(n_units, n_inputs), parameters[: n_units + 1]


def penalised_loss(
    parameters: Floats, inputs: Floats, response: Floats, weights: Floats, decay: float
) -> tuple[float, Floats]:
    """Weighted cross-entropy plus decay times the squared parameters, and its gradient.

    `inputs` are (1 + terms, rows). The output's bias comes first and is free, so that the mean
    prediction is the prevalence.
    """
    hidden, output = _layer_weights(parameters, len(inputs))
    units = logistic(hidden @ inputs)
    link = output[0] + output[1:] @ units
    errors = weights * (logistic(link) - response)
    entropy = weights @ (np.maximum(link, 0) + np.log1p(np.exp(-np.abs(link))) - response * link)
    weighted_units = units * errors
    hidden_gradient = output[1:, None] * ((weighted_units - weighted_units * units) @ inputs.T)
    gradient = np.concatenate([[errors.sum()], weighted_units.sum(axis=1), hidden_gradient.ravel()])
    gradient[1:] += 2 * decay * parameters[1:]
    return float(entropy + decay * parameters[1:] @ parameters[1:]), gradient
