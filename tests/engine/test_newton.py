"""Newton's method, on objectives whose minimum is known."""

import numpy as np
from numpy.testing import assert_allclose

from sdm_engine.numerics import newton


def hyperbola(at):
    return float(np.sqrt(1 + at @ at))


def slopes_of_hyperbola(at):
    return at / hyperbola(at), np.eye(1) / hyperbola(at) ** 3


def test_one_step_reaches_the_minimum_of_a_quadratic():
    curvature, best = np.array([[2.0, 1.0], [1.0, 3.0]]), np.array([4.0, -1.0])
    step = next(
        newton.steps(
            lambda at: (at - best) @ curvature @ (at - best) / 2,
            lambda at: (curvature @ (at - best), curvature),
            np.zeros(2),
        )
    )
    assert_allclose(step.end, best)
    assert_allclose(step.gain, 2 * step.value)


def test_halving_tames_steps_that_would_diverge():
    """A whole step takes x to -x³."""
    steps = list(newton.steps(hyperbola, slopes_of_hyperbola, np.array([5.0])))
    assert_allclose(steps[0].end, -125)
    assert (np.diff([step.value for step in steps]) <= 1e-8).all()
    assert_allclose(steps[-1].at, 0, atol=1e-12)


def test_the_steps_end_where_none_helps():
    def undefined_elsewhere(at):
        return 1.0 if at[0] == 5 else np.nan

    assert len(list(newton.steps(undefined_elsewhere, slopes_of_hyperbola, np.array([5.0])))) == 1
