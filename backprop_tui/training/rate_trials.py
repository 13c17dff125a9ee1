"""A short run that shows whether a rate suits the ground that it crosses."""

import math

import numpy as np

from backprop_tui.training.bottom import alike, bend_at
from backprop_tui.training.curvature import Curvature
from backprop_tui.training.history import State
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rows import Vector, array_length
from backprop_tui.training.run import Run
from backprop_tui.training.stalls import has_corners
from backprop_tui.waiting import go_on

_TRIAL_STEPS = 30
ROUNDING = {"float64": 1e-9, "float32": 1e-5}
"""By precision: a change of less than this share may be rounding alone."""


def trial_steps(settings: Settings) -> int:
    """Momentum's first swings are wide at any rate, and take their time to die down."""
    momentum = settings.constants.get("momentum", 0.0)
    return max(_TRIAL_STEPS, min(1000, round(12 / (1 - momentum))))


def descends(run: Run, steps: int, limit: float, bowl: Curvature | None) -> bool:
    """Take the steps. The run stops at one that shows its rate to be too high.

    `limit` is the most that rate times curvature may be, and `bowl` the curvature at the bottom,
    if it is much the same here.
    """
    memory = run.settings.optimizer.memory
    fine = _swings_die_down(run, steps, limit, bowl) if memory else _falls_steadily(run, steps)
    # A loss with no bottom is no fault of the rate.
    return run.failure.loss < -run.limit if run.failure else fine


def _height(run: Run, decay: float) -> float:
    size = run.length(run.state.weights) if decay else 0.0
    return run.state.loss + decay * size * size / 2


def _falls_steadily(run: Run, steps: int) -> bool:
    """At 95% of 2/λmax, each plain step gains at least 5% of what its slope promises.

    One that gains less has crossed sharper ground, or has leapt and come down lower by luck.
    """
    decay, rate = run.objective.decay, run.rate
    height = _height(run, decay)
    rounding = ROUNDING[run.problem.precision] * abs(height)
    for _ in range(steps):
        go_on()
        now, before, slope = run.state, height, run.state.steepness
        if decay:
            slope = run.length(np.multiply(decay, now.weights) + now.gradient)
        run.step()
        height = _height(run, decay)
        if run.failure or height > before - 0.04 * rate * slope * slope + rounding:
            return run.status == "converged" and run.state.step > 1
    return True


def _swings_die_down(run: Run, steps: int, limit: float, bowl: Curvature | None) -> bool:
    """In one even bowl they may first climb above the start. Elsewhere, luck decides their end."""
    problem, rate, decay = run.problem, run.rate, run.objective.decay
    heights = [first := _height(run, decay)]
    sharpest = math.inf if has_corners(problem) else limit / rate
    rounding = ROUNDING[problem.precision] * abs(first)
    peak, highest = None, first + rounding
    for _ in range(steps):
        go_on()
        before = run.state
        run.step()
        if run.failure or _too_sharp(run, before, sharpest):
            return False
        heights.append(now := _height(run, decay))
        if now > highest:
            if not bowl:
                return False
            peak, highest = run.state.weights, now
    if peak is not None and not alike(bend_at(run.objective, peak), bowl):
        return False
    late, lowest = max(heights[-steps // 10 :]), min(heights)
    calm = late <= lowest + (highest - lowest) / 4 + rounding
    return (calm and late <= first + rounding) or run.status == "converged"


def _too_sharp(run: Run, before: State, sharpest: float) -> bool:
    """Whether the curvature along the last step is above `sharpest`."""
    now = run.state
    distance = math.dist if isinstance(now.weights, tuple) else _distance
    move, turn = distance(now.weights, before.weights), distance(now.gradient, before.gradient)
    if not turn > sharpest * move or move <= 1e-5 * run.length(now.weights):  # or rounding
        return False
    return bool(
        np.subtract(now.weights, before.weights) @ np.subtract(now.gradient, before.gradient) > 0
    )


def _distance(a: Vector, b: Vector) -> float:
    return array_length(np.subtract(a, b))
