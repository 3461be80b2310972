"""Newton's method with step halving, for convex objectives (Nocedal & Wright 2006, chapter 3).

SciPy's optimisers take no lasso, and allow no change of the penalty between steps.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats

_MOST_STEPS = 100
_STEP_LENGTHS = 0.5 ** np.arange(40)
# A sum over many rows is rounded, so a relative rise this small is no rise.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class NewtonStep:
    """A proposed `change` from the point `at`, where the objective has this `value`."""

    at: Floats
    value: float
    curvature: Floats
    change: Floats

    @property
    def end(self) -> Floats:
        return self.at + self.change

    @property
    def gain(self) -> float:
        """The squared Newton decrement: twice the fall that the whole step promises."""
        return float(self.change @ self.curvature @ self.change)


def _newton_change(at: Floats, gradient: Floats, curvature: Floats) -> Floats:
    return np.linalg.solve(curvature, -gradient)


def steps(
    objective: Callable[[Floats], float],
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    *,
    propose: Callable[[Floats, Floats, Floats], Floats] = _newton_change,
    least_size: float = 0.0,
    retuned: bool = False,
) -> Iterator[NewtonStep]:
    """Yield each Newton step before it is taken, so that the caller can stop at convergence.

    The steps end after 100, or when halving one does not help. `derivatives` gives the gradient and
    curvature, and if `retuned` may alter the objective. `propose` turns the point and these two
    into a change. Rounding is judged against the objective's size, or `least_size` if that is more.
    """
    at, value = start, None
    for _ in range(_MOST_STEPS):
        gradient, curvature = derivatives(at)
        if value is None or retuned:
            value = objective(at)
        step = NewtonStep(at, value, curvature, propose(at, gradient, curvature))
        yield step
        ceiling = value + _ROUNDING * max(abs(value), least_size)
        if (accepted := line_search(objective, at, step.change, ceiling)) is None:
            return
        at, value, _ = accepted


def line_search(
    objective: Callable[[Floats], float], at: Floats, change: Floats, ceiling: float
) -> tuple[Floats, float, float] | None:
    """Halve a change until the objective is at most `ceiling`: the point, its value, the length."""
    for length in _STEP_LENGTHS:
        trial = at + length * change
        if (value := objective(trial)) <= ceiling:
            return trial, value, length
    return None
