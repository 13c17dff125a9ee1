"""Whether a run has come to rest at a minimum."""

from collections.abc import Callable, Sequence
from math import dist, hypot
from typing import NamedTuple

import numpy as np

from backprop_tui.training.budget import COMMAND, KEY, affords, seeks_minimum
from backprop_tui.training.history import State
from backprop_tui.training.minimum import CLOSE, Objective, shortfall
from backprop_tui.training.rows import Vector, array_length


class _Short(NamedTuple):
    """Over `steps`, a run has not converged while one parameter stays between `low` and `high`."""

    steps: range
    parameter: int
    low: float
    high: float


class Convergence:
    """For one run under one optimizer. It remembers what spares it the next test."""

    def __init__(self, objective: Objective, start: Vector, leaps: bool) -> None:
        """With `leaps`, a step that changes the loss a lot may still end at the minimum."""
        self._objective, self._start, self._leaps = objective, start, leaps
        self._short = _Short(range(0), 0, 0.0, 0.0)
        self._verdict: tuple[State, bool] | None = None
        self._rest: Vector | None = None
        """Where a heavy run was found to have converged, so that no later step need ask again."""

    def holds(
        self, state: State, losses: Sequence[float], propose: Callable[[], tuple[Vector, object]]
    ) -> bool:
        """A run that is left to settle asks after every step, so the cheap answers come first."""
        steep = state.steepness > 1e-4 * state.steepest
        steps, parameter, low, high = self._short
        moving = steep and len(losses) > 1 and abs(losses[-2] - state.loss) > 1e-9 * abs(state.loss)
        if (
            moving
            or (state.step in steps and state.steepness and low <= state.weights[parameter] <= high)
        ) and not self._leaps:
            return False
        if not self._verdict or self._verdict[0] is not state:
            # One that leaps never leaves a minimum.
            at_rest = self._leaps or self._at_rest(state.weights, propose()[0])
            self._verdict = state, at_rest and self._arrived(state.step, state.weights)
        return self._verdict[1]

    def _at_rest(self, here: Vector, there: Vector) -> bool:
        """Whether the next step is as nothing beside the weights, or the way that they came."""
        if isinstance(here, tuple):
            return dist(here, there) <= CLOSE * max(hypot(*here), dist(here, self._start))
        with np.errstate(all="ignore"):
            move, way = (array_length(np.subtract(here, end)) for end in (there, self._start))
        return move <= CLOSE * max(array_length(here), way)

    def _arrived(self, step: int, weights: Vector) -> bool:
        problem = self._objective.problem
        # A network is to predict well, and a proof that it is at a minimum is worth no seconds.
        network = not seeks_minimum(problem) and problem.model.products > 1
        if network and not affords(problem, COMMAND // 10):
            return False
        if self._rest is not None:
            way = np.maximum(np.abs(weights), np.abs(np.subtract(weights, self._start)))
            if (np.abs(np.subtract(weights, self._rest)) <= CLOSE * way).all():
                return True
        missing = shortfall(self._objective, weights, self._start)
        if not missing.any():
            self._rest = None if affords(problem, KEY) else weights
            return True
        k = int(missing.argmax())
        place, margin = float(weights[k]), 0.9 * float(missing[k])
        self._short = _Short(range(step, step + 50 + step // 4), k, place - margin, place + margin)
        return False
